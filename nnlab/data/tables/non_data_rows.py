"""Rows below the header that are not data: blank rows, repeated headers and footnotes."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from nnlab.array_types import Array
from nnlab.data.tables.cells import is_blank_text, normalize_name
from nnlab.data.tables.numbers import parse_plain_numbers
from nnlab.data.tables.summary_rows import find_summary_rows
from nnlab.data.tables.table import TypedTable, describe_dropped_rows
from nnlab.errors import InputError

_PROSE = re.compile(r"\s*([#*©(].*\w|.*\w: |\S+ \S+ \S)")
_COMMENT_START = re.compile(r"[#*©]( |$)|[^\W\d]+:( |$)")


def is_comment(cells: list[str]) -> bool:
    """Return whether a line starts as a note does. Its text may contain the separator."""
    return bool(_COMMENT_START.match(cells[0]))


def is_footnote(cells: list[str]) -> bool:
    filled_cells = [cell for cell in cells if cell]
    return len(filled_cells) == 1 and bool(_PROSE.match(filled_cells[0]))


def drop_non_data_rows(table: TypedTable, skipped_lines: list[int]) -> TypedTable:
    """Return the data rows. `skipped_lines` were already removed, and join the same message."""
    table = table.drop_rows(_match_rows(table, lambda _, text: is_blank_text(text)))
    mask = _find_repeated_headers(table) | _find_footnotes(table)
    skipped_lines = sorted(skipped_lines + table.rows.numbers[mask].tolist())
    table = table.drop_rows(mask)
    if not len(table):
        raise InputError(f"{table.name} has a header, but no rows below it.")
    if skipped_lines:
        message = describe_dropped_rows("of headings, units or notes", skipped_lines)
        table = replace(table, messages=[*table.messages, message])
    return table.drop_rows(find_summary_rows(table.columns), "of totals or averages")


def _match_rows(table: TypedTable, predicate: Callable[[str, str], bool]) -> Array:
    """Return the rows in which `predicate(column name, text)` holds for every cell.

    Rows with a typed value that is not the column's name are ruled out first, which usually leaves
    no text to load.
    """
    mask = np.ones(len(table), bool)
    for column in table.columns:
        if column.values is not None and mask.any():
            name_as_number = parse_plain_numbers([column.name], "point")
            is_name = False if name_as_number is None else column.values == name_as_number
            mask &= ~column.filled_mask | is_name
    for column in table.columns:
        if mask.any():
            mask &= column.match_texts(partial(predicate, column.name))
    return mask


def _find_repeated_headers(table: TypedTable) -> Array:
    return _match_rows(table, lambda name, text: normalize_name(text) == normalize_name(name))


def _find_footnotes(table: TypedTable) -> Array:
    """Return the trailing rows that hold one cell of prose."""
    mask = np.zeros(len(table), bool)
    if len(table.columns) > 2:
        for row in reversed(range(len(table))):
            filled_columns = [column for column in table.columns if column.filled_mask[row]]
            if len(filled_columns) != 1 or not is_footnote([filled_columns[0].get_text(row)]):
                break
            mask[row] = True
    return mask
