"""Records of a workbook (xlsx, xlsm, xlsb, xls or ods), as the spreadsheet displays them."""

import io
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from nnlab.data.dataset import format_list
from nnlab.data.tables.cells import format_cell, normalize_text
from nnlab.data.tables.delimited import Record
from nnlab.data.tables.header import HEAD_ROW_COUNT, find_header
from nnlab.data.tables.table import check_table_size
from nnlab.errors import InputError


def read_workbook_records(
    content: bytes,
    name: str,
    expected_names: Collection[str],
    *,
    sheet_name: str | None,
    require_sheet: bool,
    as_displayed: bool,
) -> list[Record]:
    """Return the non-empty rows of one sheet, with typed cells and "" for an empty cell.

    Args:
        content: The workbook's bytes.
        name: The file, for error messages.
        expected_names: Without a `sheet_name`, the first sheet with most of these is read.
        sheet_name: The sheet to read.
        require_sheet: Whether a workbook without `sheet_name` is an error.
        as_displayed: Whether to prefer visible sheets and to fill merged cells.
    """
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [
            each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        key = normalize_text(sheet_name or "")
        candidates = [each for each in sheets if normalize_text(each.name) == key]
        if sheet_name is not None and require_sheet and not candidates:
            raise InputError(
                f"data.sheet: {name} has no sheet {sheet_name!r}, "
                f"only {format_list(book.sheet_names)}."
            )
        if as_displayed and not candidates:
            candidates = [s for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
        best_records: list[Record] = []
        best_count = -1
        for each in candidates or sheets:
            records = list(_iterate_records(book, each.name, name, as_displayed))
            head = [list(map(format_cell, row)) for _, row in islice(records, HEAD_ROW_COUNT)]
            name_count = find_header(head, expected_names).name_count if head else -1
            if name_count > best_count:
                best_records, best_count = records, name_count
            if name_count == len(expected_names):
                break
        return best_records
    except calamine.CalamineError as error:
        raise InputError(f"{name} is not a readable workbook ({error}). Save it again.") from error


def _iterate_records(book: Any, sheet_name: str, name: str, fill_merged: bool) -> Iterator[Record]:
    from python_calamine import CellError, MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(sheet_name, load_merged_cells=fill_merged)
        merged_ranges = sheet.merged_cell_ranges if fill_merged else []
    except MergedCellsNotSupported:
        sheet, merged_ranges = book.get_sheet_by_name(sheet_name, load_merged_cells=False), []
    if sheet.start is None:
        return
    check_table_size(name, sheet.height, sheet.width)
    rows = sheet.to_python(preserve_errors=True)
    first_row, first_column = sheet.start
    # Values are copied down only: across, a merged title would pass for a header.
    for (top, left), (bottom, _) in merged_ranges:
        top, bottom, left = top - first_row, bottom - first_row, left - first_column
        if 0 <= top < len(rows) and 0 <= left < sheet.width:
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    for row_number, row in enumerate(rows, first_row + 1):
        if CellError in set(map(type, row)):
            row = [cell.value if isinstance(cell, CellError) else cell for cell in row]
        if row.count("") < len(row):
            yield row_number, row
