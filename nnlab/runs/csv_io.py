"""Columns to CSV and back, without pandas, whose import would slow every command."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, Any

import numpy as np

from nnlab.array_types import Array

# Text that a spreadsheet would evaluate as a formula: not a signed number or a lone sign.
# Leading apostrophes match too, so that text which only looks escaped is escaped again and reads
# back unchanged.
_FORMULA = re.compile(
    r"'*(?:[\t\r]| *[=@]| *[+-](?!(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|inf)?\Z))"
)


def format_csv(columns: Mapping[str, Sequence[Any] | Array]) -> str:
    """Return the columns as CSV. Floats keep every digit; NaN and None are empty cells."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([_format_cell(name) for name in columns])
    writer.writerows(zip(*map(_format_column, columns.values()), strict=True))
    return text.getvalue()


def read_columns(file: IO[bytes]) -> dict[str, Array]:
    """Parse the output of `format_csv` into arrays of booleans, integers, floats or text.

    Raises:
        ValueError: if the file is empty, or a row's length differs from the header's.
    """
    with io.TextIOWrapper(file, encoding="utf-8-sig", newline="") as text:
        rows = filter(None, csv.reader(text))
        header = next(rows, None)
        if header is None:
            raise ValueError("it is empty")
        # One flat list: retaining a list for each row would triple the time, in garbage collection.
        cells: list[str] = []
        for row_number, row in enumerate(rows, 2):
            if len(row) != len(header):
                raise ValueError(f"row {row_number} has {len(row)} cells; expected {len(header)}")
            cells += row
    return {
        _unescape_formula(name): _parse_column(cells[index :: len(header)])
        for index, name in enumerate(header)
    }


def _format_column(values: Sequence[Any] | Array) -> list[Any]:
    if not isinstance(values, np.ndarray):
        return [_format_cell(value) for value in values]
    if values.dtype.kind in "iu":
        return values.tolist()
    if values.dtype.kind == "f":
        return [value if value == value else "" for value in values.tolist()]
    cells = values.tolist()
    if values.dtype.kind != "U":
        return [_format_cell(cell) for cell in cells]
    # Labels repeat, so each distinct one is escaped once.
    formatted = {cell: _format_cell(cell) for cell in set(cells)}
    return [formatted[cell] for cell in cells]


def _format_cell(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return value if value == value else ""
    # The csv module would leave a lone carriage return unquoted, and so split the row.
    text = "" if value is None else str(value).replace("\r\n", "\n").replace("\r", "\n")
    return "'" + text if _FORMULA.match(text) else text


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _parse_column(cells: Sequence[str]) -> Array:
    if cells and cells[0] in ("true", "false") and set(cells) <= {"true", "false"}:
        return np.array([cell == "true" for cell in cells])
    # Python parses 1_000 as a number, which no CSV writer intends.
    if "_" not in "".join(cells):
        with suppress(ValueError, OverflowError):
            return np.fromiter(map(int, cells), np.int64, len(cells))
        with suppress(ValueError):
            return np.array([float(cell or "nan") for cell in cells])
    texts = {cell: _unescape_formula(cell) for cell in set(cells)}
    return np.array([texts[cell] for cell in cells])
