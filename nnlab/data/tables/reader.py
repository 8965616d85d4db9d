"""From a file or a DataFrame to a typed table."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import batched, chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import format_list
from nnlab.data.io.text import convert_to_utf8, is_workbook, read_uncompressed_bytes
from nnlab.data.tables import delimited
from nnlab.data.tables.cells import format_cell
from nnlab.data.tables.column import RowIndex, TableColumn
from nnlab.data.tables.delimited import Record
from nnlab.data.tables.header import HEAD_ROW_COUNT, Layout, infer_layout
from nnlab.data.tables.non_data_rows import drop_non_data_rows, is_comment, is_footnote
from nnlab.data.tables.table import TypedTable, check_table_size, describe_encoding
from nnlab.data.tables.workbook import read_workbook_records
from nnlab.errors import InputError

# Below this size, the csv module is done before pyarrow has been imported.
MIN_ARROW_BYTES = 1_500_000
_BLOCK_ROWS = 256
_UNSUPPORTED_SUFFIXES = (".numbers", ".json", ".jsonl", ".npz", ".npy", ".pkl", ".feather", ".mat")


@dataclass(frozen=True, kw_only=True)
class ReadRequest:
    """How to read a table file.

    Attributes:
        expected_names: Column names that locate the header, the separator and the sheet.
        has_header: Whether the file has a header; None infers it.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file that is not UTF-8.
        is_training_file: Whether `sheet` and `encoding` describe this very file. For new data they
            are only hints.
        version: The value of `data.inference_version`.
    """

    expected_names: Collection[str] = ()
    has_header: bool | None = None
    sheet: str | None = None
    encoding: str | None = None
    is_training_file: bool = True
    version: int = 2


def read_frame(frame: Any) -> TypedTable:
    from nnlab.data.tables import arrow

    return arrow.convert_arrow_table(arrow.convert_frame_to_arrow(frame), arrow.FRAME_NAME)


def read_table(path: Path, request: ReadRequest) -> TypedTable:
    """Read a table file, whose format is recognized by its content."""
    if path.suffix.lower() in _UNSUPPORTED_SUFFIXES:
        raise InputError(
            f"{path}: a table cannot be read from {path.suffix}. Save it as CSV, xlsx or Parquet."
        )
    name = str(path)
    content = read_uncompressed_bytes(path)
    if is_workbook(content):
        records = read_workbook_records(
            content,
            name,
            request.expected_names,
            sheet_name=request.sheet,
            require_sheet=request.is_training_file,
            as_displayed=request.version > 1,
        )
        return _build_table(name, iter(records), request)
    if request.sheet is not None and request.is_training_file:
        raise InputError(f"data.sheet is {request.sheet!r}, but {path} is not a workbook.")
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        from nnlab.data.tables.arrow import read_parquet

        return read_parquet(content, name)
    return _read_text_table(content, name, request)


def _read_text_table(content: bytes, name: str, request: ReadRequest) -> TypedTable:
    content, encoding = convert_to_utf8(
        content, name, request.encoding, prefer_utf8=not request.is_training_file
    )
    if content.count(b"\0", 0, 200) > 20:
        raise InputError(f"{name} is not a text table. Save it as CSV in UTF-8, or as xlsx.")
    content = content.replace(b"\0", b"")
    if delimited.is_arff(content):
        records = delimited.iterate_arff_records(content, name)
        table = _build_table(name, records, replace(request, has_header=True), ",")
    else:
        separator = delimited.infer_separator(content, request.expected_names, name)
        records = delimited.iterate_records(content, separator, name)
        is_large = len(content) >= MIN_ARROW_BYTES and separator != delimited.WHITESPACE
        table = _build_table(name, records, request, separator, content if is_large else None)
    if encoding is None or request.encoding is not None:
        return replace(table, encoding=encoding)
    return replace(
        table, encoding=encoding, messages=[describe_encoding(encoding), *table.messages]
    )


def _build_table(
    name: str,
    records: Iterator[Record],
    request: ReadRequest,
    separator: str | None = None,
    bulk_content: bytes | None = None,
) -> TypedTable:
    """Build a table from records, or from `bulk_content` if pyarrow can parse all of it."""
    head = list(islice(records, HEAD_ROW_COUNT))
    if not head:
        raise InputError(f"{name} is empty.")
    head_texts = [list(map(format_cell, row)) for _, row in head]
    layout = infer_layout(head_texts, request.expected_names, request.has_header)
    if request.version == 1 and layout.has_header and head_texts[layout.start_index][0][:2] == "# ":
        layout.names[0] = head_texts[layout.start_index][0]
    if layout.data_index == len(head):
        raise InputError(f"{name} has a header on line {head[-1][0]}, but no rows below it.")
    source = f"{name}, {'line' if separator else 'row'}"
    columns = None
    if separator is not None and bulk_content is not None:
        from nnlab.data.tables.arrow import read_regular_csv

        first_line = head[layout.data_index][0]
        columns = read_regular_csv(bulk_content, separator, layout.names, first_line, source)
    skipped_lines = [line for line, _ in head[layout.start_index + 1 : layout.data_index]]
    if columns is None:
        body: Iterable[Record] = chain(head[layout.data_index :], records)
        if separator is not None:
            body = _fit_records(body, layout, source, skipped_lines)
        cells, line_numbers = _collect_cells(body, name, is_text=separator is not None)
        rows = RowIndex.from_source(source, line_numbers)
        pairs = zip(layout.names, cells.T, strict=True)
        columns = [TableColumn.from_cells(key, rows, column) for key, column in pairs]
    table = TypedTable(
        name,
        [column for column in columns if not _is_padding(column, layout)] or columns,
        separator=separator,
        has_header=layout.has_header,
        messages=_describe_layout(layout, head),
    )
    return drop_non_data_rows(table, skipped_lines)


def _is_padding(column: TableColumn, layout: Layout) -> bool:
    """Return whether a column exists only because lines start or end with a separator."""
    if layout.has_header:
        return not column.name and not column.filled_mask.any()
    return column.name == layout.names[-1] and not column.filled_mask.any()


def _describe_layout(layout: Layout, head: list[Record]) -> list[str]:
    messages = []
    line = head[layout.start_index][0]
    if layout.start_index:
        part = "header is" if layout.has_header else "data starts"
        messages.append(f"The {part} on line {line}; what is above it was skipped.")
    if not layout.has_header:
        messages.append(f"There is no header: line {line} is data, and columns go by position.")
    return messages


def _fit_records(
    records: Iterable[Record], layout: Layout, source: str, skipped_lines: list[int]
) -> Iterator[Record]:
    """Yield records of the header's width. Short footnotes are added to `skipped_lines`."""
    names, width = layout.names, len(layout.names)
    footnotes: list[Record] = []
    for line, row in records:
        is_short = len(row) < width and any(names[len(row) :])
        if ((footnotes or is_short) and is_footnote(row)) or (
            len(row) != width and is_comment(row)
        ):
            footnotes.append((line, row))
            continue
        if len(row) != width:
            if "".join(row[width:]).strip() or any(names[len(row) :]):
                raise _create_width_error(source, *(footnotes or [(line, row)])[0], layout)
            row = row[:width] + [""] * (width - len(row))
        if footnotes:  # Data follows, so the line was not a footnote.
            raise _create_width_error(source, *footnotes[0], layout)
        yield line, row
    skipped_lines += [line for line, _ in footnotes]


def _create_width_error(source: str, line: int, row: list[str], layout: Layout) -> InputError:
    reference = "the header" if layout.has_header else "the first row"
    return InputError(
        f"{source} {line} does not have {reference}'s {len(layout.names)} cells, but {len(row)}: "
        f"{format_list(row, 4)}. Put quotation marks around a cell that contains the separator, "
        "and remove any notes from the table."
    )


def _collect_cells(records: Iterable[Record], name: str, *, is_text: bool) -> tuple[Array, Array]:
    """Return the (rows, columns) cells and the (rows,) line numbers."""
    # A NumPy string takes a quarter of the memory of a Python string.
    dtype = np.dtypes.StringDType() if is_text else np.dtype(object)
    blocks = []
    line_numbers: list[int] = []
    for block in batched(records, _BLOCK_ROWS, strict=False):
        block_lines, rows = zip(*block, strict=True)
        line_numbers += block_lines
        check_table_size(name, len(line_numbers), len(rows[0]))
        blocks.append(np.array(rows, dtype))
    if not blocks:
        raise InputError(f"{name} has a header, but no rows below it.")
    return np.concatenate(blocks), np.array(line_numbers)
