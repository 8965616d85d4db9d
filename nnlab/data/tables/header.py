"""The header of a table: whether there is one, where it is, and which rows continue it."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice, pairwise
from statistics import median_high, mode
from typing import NamedTuple

from nnlab.data.tables.cells import is_missing_text, normalize_cell, normalize_name
from nnlab.data.tables.numbers import CURRENCY_SIGNS

type Rows = list[list[str]]

# The layout is inferred from this many non-blank rows.
HEAD_ROW_COUNT = 200
_MAX_HEADER_CANDIDATES = 30
_STARTS_WITH_NUMBER = re.compile(rf"\s*[-+−(]?[{CURRENCY_SIGNS}]? ?[.,]?\d")
_YEAR = re.compile(r"(19|20)\d\d")
_COMMENT_PREFIX = re.compile(r"^# (?!of )")
_ORANGE_TYPE = re.compile(r"c|continuous|s|string|text|t|time|(d|discrete|\S+( \S+)+)")
_ORANGE_FLAGS = re.compile(r"((class|meta|ignore|weight|[cmiw]|\S+=\S+)( |$))*")
_ORANGE_PREFIX = re.compile(r"(?:[cmi]?[CDST]|[cmi])#(?=.)")


class HeaderMatch(NamedTuple):
    row_index: int
    name_count: int  # how many of the expected names the row has


@dataclass(frozen=True)
class Layout:
    names: list[str]
    has_header: bool
    start_index: int  # of the header, or of the first data row if there is no header
    data_index: int  # of the first data row


def list_positional_names(column_count: int) -> list[str]:
    return [f"column {position}" for position in range(1, column_count + 1)]


def find_header(rows: Rows, expected_names: Collection[str]) -> HeaderMatch:
    """Return the first row with the most expected names. Titles fill too few cells to qualify."""
    width = mode(map(len, rows))
    # A cell of data would match a column position.
    keys = {normalize_name(n) for n in expected_names if not (n.isdecimal() and int(n) <= width)}
    filled_counts = [len(row) - row.count("") for row in rows]
    threshold = median_high(filled_counts) / 2
    candidates = (index for index, count in enumerate(filled_counts) if count > threshold)
    best, best_score = HeaderMatch(0, 0), (-1, False)
    for index in islice(candidates, _MAX_HEADER_CANDIDATES):
        names = _list_names(rows[index], rows[index + 1 :])
        name_count = len(keys & set(map(normalize_name, names)))
        is_full = len(names) >= width
        if rows[index][0].startswith("#"):  # Of several comment lines, the last may be a header.
            next_cell = rows[index + 1][0] if index + 1 < len(rows) else ""
            is_full = len(names) == width and not next_cell.startswith("#")
        score = (name_count, is_full)
        if score > best_score:
            best, best_score = HeaderMatch(index, name_count), score
        if is_full and (not keys or name_count > len(keys) / 2):
            break
    return best


def infer_layout(rows: Rows, expected_names: Collection[str], has_header: bool | None) -> Layout:
    """Locate the header and the data among the first rows of a table.

    Args:
        rows: Up to HEAD_ROW_COUNT non-blank rows.
        expected_names: Names that the header should have.
        has_header: The value of `data.header`; None infers it.
    """
    index, name_count = find_header(rows, () if has_header is False else expected_names)
    first_row, below = rows[index], rows[index + 1 :]
    names = _list_names(first_row, below)
    if has_header is None:
        has_header = name_count > 0 or not _is_data_row(first_row, below)
    if not has_header:
        return Layout(list_positional_names(len(first_row)), False, index, index)
    return Layout(names, True, index, index + 1 + _count_annotation_rows(below))


def _list_names(row: list[str], below: Rows) -> list[str]:
    """Return a row as column names, without the marks that NumPy, Orange and R add or omit."""
    names = [normalize_cell(cell) for cell in row]
    width = mode(map(len, below)) if below else len(names)
    if names[0] == "#" and len(names) == width + 1:
        return names[1:]
    names[0] = _COMMENT_PREFIX.sub("", names[0])
    if all(map(_ORANGE_PREFIX.match, names)):
        return [_ORANGE_PREFIX.sub("", name, count=1) for name in names]
    if len(names) == width - 1 and _has_row_names(below, width):
        return ["", *names]
    return names


def _has_row_names(rows: Rows, width: int) -> bool:
    """Return whether each row starts with a name or row number, as R's `write.table` writes."""
    if any(len(row) != width for row in rows) or not any(row[-1] for row in rows):
        return False
    first_cells = [row[0] for row in rows]
    is_unique = len(set(first_cells)) == len(first_cells) > 1
    is_measured = any(_is_number(cell) and not cell.isdecimal() for cell in first_cells)
    # With another order, integers may be the whole parts of unquoted decimal-comma numbers.
    numbers = [int(cell) for cell in first_cells if cell.isdecimal()]
    return is_unique and not is_measured and numbers == sorted(numbers)


def _is_number(text: str) -> bool:
    return bool(_STARTS_WITH_NUMBER.match(text))


def _list_column_cells(rows: Rows, index: int) -> list[str]:
    cells = (row[index].strip() for row in rows if index < len(row))
    return [cell for cell in cells if not is_missing_text(cell)]


def _is_numeric(cells: list[str]) -> bool:
    return sum(map(_is_number, cells)) > len(cells) / 2


def _is_data_row(row: list[str], below: Rows) -> bool:
    """Return whether a first row resembles the rows below it more than it resembles a header."""
    if not below:
        return any(map(_is_number, row))
    similar_count = dissimilar_count = 0
    new_numbers = []
    for index, cell in enumerate(map(str.strip, row)):
        if is_missing_text(cell):
            continue
        column = _list_column_cells(below, index)
        if cell in column:
            similar_count += 1
        elif _is_numeric(column):
            if not _is_number(cell):
                return False
            if _YEAR.fullmatch(cell) and not any(map(_YEAR.fullmatch, column)):
                dissimilar_count += 1
            else:
                similar_count += 1
            new_numbers.append(cell)
        elif len(set(column)) <= len(column) / 2:
            dissimilar_count += 1
    return similar_count > dissimilar_count and not _is_numbered(row, new_numbers)


def _is_numbered(row: list[str], new_numbers: list[str]) -> bool:
    """Return whether a row is a header such as 0,1,2 or 400,402,404."""
    numbers = [int(cell) for cell in row if cell.strip().isdecimal()]
    steps = {second - first for first, second in pairwise(numbers)}
    is_progression = len(numbers) > 2 and len(steps) == 1 and steps.pop() > 0
    return is_progression and (numbers[:2] == [0, 1] or len(new_numbers) > len(numbers) / 2)


def _count_annotation_rows(rows: Rows) -> int:
    """Count the leading rows that hold units, or Orange's types and flags."""
    if not rows:
        return 0
    if _is_orange_type_row(rows[0], rows[2:]):
        has_flags = len(rows) > 1 and all(map(_ORANGE_FLAGS.fullmatch, rows[1]))
        return 2 if has_flags else 1
    return 1 if _is_unit_row(rows[0], rows[1:]) else 0


def _is_orange_type_row(row: list[str], below: Rows) -> bool:
    if not below or not all(map(_ORANGE_TYPE.fullmatch, row)) or all(" " in cell for cell in row):
        return False
    return not any(cell in _list_column_cells(below, index) for index, cell in enumerate(row))


def _is_unit_row(row: list[str], below: Rows) -> bool:
    """Return whether a row has words above numeric columns, and nothing that recurs below."""
    if any(map(_is_number, row)):
        return False
    words = {index: cell.strip() for index, cell in enumerate(row)}
    words = {index: word for index, word in words.items() if not is_missing_text(word)}
    unit_count = 0
    for index, word in words.items():
        column = _list_column_cells(below, index)
        if word in column:
            return False
        if _is_numeric(column):
            unit_count += 1
    # A single word may be a typing error, unless most of the row is empty.
    return unit_count >= (1 if len(words) < len(row) / 2 else 2)
