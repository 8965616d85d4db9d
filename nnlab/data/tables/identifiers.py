"""Columns that identify rows or splits instead of measuring something."""

import re

import numpy as np

from nnlab.array_types import Array
from nnlab.data.splits import SPLIT_SPELLINGS
from nnlab.data.tables.cells import MAX_FEW_VALUES, SAMPLE_SIZE, normalize_cell, normalize_text
from nnlab.data.tables.column import TableColumn

ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|guid)|id[ _].*|index|idx|unnamed: \d+|__index_level_\d+__)"
    r"|.*[a-z]I[dD]"
)
# Integers under these names are identifiers if none is repeated.
_SERIAL_NAME = re.compile(
    r"(?i)(.*[ _.-])?(no\.?|nr\.?|number|key|row|#|code|ref|reference|serial|(tele)?phone|invoice)"
    r"|(customer|client|user|member|patient|student|employee|order|account|product|item)(id|no)?"
)
# Consecutive integers under these names are row numbers, however well they predict the target.
_COUNTER_NAME = re.compile(
    r"(?i).*(record|obs|case|sample|subject|instance|entry|row|line|rank|num|no\.?|seq|index).*"
)
# Consecutive integers under these names are measurements.
_AXIS_NAME = re.compile(r"(?i)[a-z]\d*|.*(time|hour|day|week|month|year|step|period|age).*")
_POSTAL_NAME = re.compile(r"(?i)(.*[ _.-])?(zip|plz|(zip|post|postal)[ _.-]?code)")
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*")
_CODE = re.compile(r"(?=.*\d)[\w#/-]{1,40}")
_MIN_COUNTER_ROWS = 10


def count_distinct(column: TableColumn) -> int:
    return len(column.texts) if column.values is None else len(np.unique(column.values))


def is_identifier(column: TableColumn) -> bool:
    """Return whether a column is named as an identifier and has too many values for categories."""
    if not ID_NAME.fullmatch(column.name):
        return False
    if column.values is None:
        has_fractions = any(_FRACTION.fullmatch(normalize_cell(t)) for t in column.texts[:100])
    else:
        has_fractions = bool(np.nansum(column.values[:100] % 1))
    max_category_count = min(MAX_FEW_VALUES, max(len(column) / 10, 2))
    return not has_fractions and count_distinct(column) > max_category_count


def is_row_label(column: TableColumn, *, is_first: bool) -> bool:
    """Return whether a column that is not an input should label the rows of predictions.

    Without an identifier's name, only a table's first column qualifies: others may hold private
    codes, such as phone numbers.
    """
    if not (column.name and column.filled_mask.any()):
        return False
    if ID_NAME.fullmatch(column.name):
        return True
    if not is_first:
        return False
    if column.values is not None:
        return column.kind == "number" and is_row_counter(column.name, column.values)
    is_unique = len(column.texts) == len(column)
    return is_unique and all(map(_CODE.fullmatch, column.texts[:SAMPLE_SIZE]))


def holds_splits(column: TableColumn) -> bool:
    """Return whether every cell is train, validation or test."""
    if column.values is not None or len(column.texts) > MAX_FEW_VALUES:
        return False
    splits = {SPLIT_SPELLINGS.get(normalize_text(text)) for text in column.texts}
    return None not in splits and "train" in splits and len(splits) > 1


def are_codes(name: str, values: Array) -> bool:
    """Return whether numbers are integer codes, such as postal codes, and so categories."""
    has_code_name = ID_NAME.fullmatch(name) or _POSTAL_NAME.fullmatch(name)
    return bool(has_code_name) and not np.nansum(values % 1)


def is_row_counter(name: str, values: Array) -> bool:
    """Return whether numbers are distinct integers, and consecutive or under a serial name."""
    if len(values) < _MIN_COUNTER_ROWS or _AXIS_NAME.fullmatch(name):
        return False
    for sample in (values[:SAMPLE_SIZE], values):
        steps = np.diff(np.sort(sample))
        if not steps.all() or (sample != np.rint(sample)).any():
            return False
    return bool(_SERIAL_NAME.fullmatch(name) or (steps == 1).mean() > 0.9)


def has_counter_name(name: str) -> bool:
    return bool(_SERIAL_NAME.fullmatch(name) or _COUNTER_NAME.fullmatch(name))
