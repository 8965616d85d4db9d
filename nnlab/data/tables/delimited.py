"""Records of delimited text: CSV, TSV, whitespace-separated columns and ARFF."""

import csv
import io
import re
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from statistics import multimode
from typing import Any

from nnlab.data.tables.cells import is_blank_text
from nnlab.data.tables.header import HEAD_ROW_COUNT, find_header
from nnlab.errors import InputError

type Record = tuple[int, list[Any]]  # a line number and that line's cells

WHITESPACE = " "
# In ascending priority, for files that several separators fit equally well.
_SEPARATORS = (WHITESPACE, ",", "|", ";", "\t")
_DELIMITED_TOKEN = re.compile(r"[;|]|,$|,.*,|[^\d,],|,[^\d,]")
_SPACED_NUMBERS = re.compile(r"[\d.] {2,}[-.\d]")
_ARFF_START = re.compile(rb"(?:\s*%[^\r\n]*[\r\n])*+\s*@relation\b", re.IGNORECASE)
_ARFF_ATTRIBUTE = re.compile(r"""@attribute\s+('(?:[^'\\]|\\.)*'|"[^"]*"|[^\s{]+)""", re.IGNORECASE)
_ARFF_CELL = re.compile(r"""(?:^|,)\s*('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^,]*)""")


def _iterate_lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def iterate_records(content: bytes, separator: str, name: str) -> Iterator[Record]:
    """Yield the non-blank records of UTF-8 text. `name` is the file, for error messages."""
    if len(content) > csv.field_size_limit():
        csv.field_size_limit(len(content))
    lines = _iterate_lines(content)
    if separator == WHITESPACE:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    record_lines: list[str] = []
    unread_lines: deque[str] = deque()

    def track_lines() -> Iterator[str]:
        while line := (unread_lines.popleft() if unread_lines else next(lines, "")):
            record_lines.append(line)
            yield line

    def create_reader() -> Iterator[list[str]]:
        return csv.reader(track_lines(), delimiter=separator, skipinitialspace=True, strict=True)

    reader = create_reader()
    line_number = 1
    while True:
        try:
            row = next(reader)
        except StopIteration:
            return
        except csv.Error:
            row = _split_unescaped_line(record_lines[0], separator, f"{name}, line {line_number}")
            unread_lines.extendleft(reversed(record_lines[1:]))
            del record_lines[1:]
            reader = create_reader()
        if row and not (is_blank_text(row[0]) and is_blank_text("".join(row))):
            yield line_number, row
        line_number += len(record_lines)
        record_lines.clear()


@cache
def _compile_cell_pattern(separator: str) -> re.Pattern[str]:
    escaped = re.escape(separator)
    quoted = rf'"((?:[^"\\]|\\.|"")*+)" *(?={escaped}|$)'
    return re.compile(rf"(?:^|{escaped}) *(?:{quoted}|([^{escaped}]*))")


def _split_unescaped_line(line: str, separator: str, location: str) -> list[str]:
    """Split a line whose quotation marks break RFC 4180, as those in `"Big" widget` do."""
    cells = []
    for quoted, unquoted in _compile_cell_pattern(separator).findall(line.rstrip("\r\n")):
        # TSV has no quoting of its own, so there a lone quotation mark is text.
        if separator != "\t" and unquoted.startswith('"') and unquoted.count('"') % 2:
            raise InputError(
                f"{location}: the cell that starts with {unquoted[:40]!r} is never closed. "
                "Check its quotation marks."
            )
        cells.append(unquoted or quoted.replace('""', '"').replace('\\"', '"'))
    return cells


def _read_head(content: bytes, separator: str) -> list[list[str]]:
    rows = []
    # An error is raised again if this separator is selected.
    with suppress(InputError):
        for _, row in islice(iterate_records(content, separator, ""), HEAD_ROW_COUNT):
            rows.append(row)
    return rows


def infer_separator(content: bytes, expected_names: Collection[str], name: str) -> str:
    """Return the separator that finds the most expected names and the most regular rows."""
    heads = {
        separator: _read_head(content, separator)
        for separator in _SEPARATORS
        if separator == "," or separator.encode() in content
    }
    _check_other_formats(heads.get(WHITESPACE, []), name)

    def score_separator(separator: str) -> tuple[int, ...]:
        rows = heads[separator]
        if not rows:
            return (-1,)
        index, name_count = find_header(rows, expected_names)
        widths = [len(row) for row in rows[index + 1 :] or rows]
        width = len(rows[index])
        if separator == WHITESPACE and _has_delimited_tokens(rows):
            return (-1,)
        is_regular = any(abs(width - each) <= 1 < each for each in multimode(widths))
        is_aligned = separator == "\t" and _is_aligned(rows[index:], heads[WHITESPACE])
        is_exact = width in multimode(widths) or separator == WHITESPACE
        priority = _SEPARATORS.index(separator)
        return name_count, width > 1, is_regular, is_exact, not is_aligned, priority

    if "\t" in heads and WHITESPACE not in heads:
        heads[WHITESPACE] = _read_head(content, WHITESPACE)
    return max(heads, key=score_separator)


def _is_aligned(tab_rows: list[list[str]], whitespace_rows: list[list[str]]) -> bool:
    """Return whether tabs only align columns: their number varies, or spaces separate some."""
    if len({len(row) for row in whitespace_rows}) != 1:
        return False
    is_ragged = len({len(row) for row in tab_rows[1:]}) > 1
    return is_ragged or all(any(map(_SPACED_NUMBERS.search, row)) for row in tab_rows)


def _has_delimited_tokens(rows: list[list[str]]) -> bool:
    """Return whether most whitespace-separated rows contain another separator."""
    return sum(any(map(_DELIMITED_TOKEN.search, row)) for row in rows) > 0.9 * len(rows)


def _check_other_formats(rows: list[list[str]], name: str) -> None:
    """Refuse the whitespace-separated formats that are not tables."""
    if len(rows) < 5:
        return
    if len(rows[0]) == 3 and all(cell.isdecimal() for cell in rows[0]):
        widths = [int(cell) for cell in rows[0][1:]]
        if widths != [3, 3] and [len(row) for row in rows[1:5]] == widths * 2:
            raise InputError(
                f"{name} is a FANN training file, which nnlab does not read. Remove its first "
                "line, and put each pattern's inputs and outputs on one line."
            )
    tokens = [cell for row in rows for cell in row[1:]]
    if len(tokens) > len(rows) and all(re.fullmatch(r"\d+:[-+\d.eE]+", cell) for cell in tokens):
        raise InputError(
            f"{name} is in LIBSVM's sparse format, which nnlab does not read. Save it as CSV."
        )


def is_arff(content: bytes) -> bool:
    return bool(_ARFF_START.match(content))


def _unquote_arff(cell: str) -> str:
    cell = cell.strip()
    if cell[:1] in ("'", '"'):
        return re.sub(r"\\(.)", r"\1", cell[1:-1])
    return "" if cell == "?" else cell


def iterate_arff_records(content: bytes, name: str) -> Iterator[Record]:
    """Yield the attribute names of a Weka file as a header, and then its data.

    SciPy's reader is not used: it rejects string attributes and non-ASCII nominal values.
    """
    names = []
    is_data = False
    for line_number, line in enumerate(map(str.strip, _iterate_lines(content)), 1):
        if not line or line.startswith("%"):
            continue
        if is_data and line.startswith("{"):
            raise InputError(f"{name}, line {line_number}: sparse ARFF is not supported. Use CSV.")
        if is_data:
            yield line_number, [_unquote_arff(cell) for cell in _ARFF_CELL.findall(line)]
        elif match := _ARFF_ATTRIBUTE.match(line):
            names.append(_unquote_arff(match[1]))
        elif line.lower().startswith("@data") and names:
            is_data = True
            yield line_number, names
