"""Rows of totals or averages, which must not be read as patterns."""

import re

import numpy as np

from nnlab.array_types import Array
from nnlab.data.tables.cells import normalize_text
from nnlab.data.tables.column import TableColumn
from nnlab.data.tables.numbers import find_decimal_marks, parse_numbers

_LABEL_STEMS = ("total", "sum", "gesamt", "average", "avg", "mean")
_LABEL = re.compile(r"(.+ |sub-?)?(totals?|sum|summe|gesamt|average|avg|mean)( .+|:)?")
_STATISTIC = re.compile(
    r"median|(min|max)(imum)?|count|n|sd|(std?|standard)\.? ?(dev\w*)?|variance"
)
_SUM_RTOL = 1e-4
_MEAN_RTOL = 5e-3  # Averages are often displayed rounded.


def find_summary_rows(columns: list[TableColumn]) -> Array:
    """Return a mask of the rows that both a label and the arithmetic identify as summaries.

    Raises:
        InputError: The last row has some signs of a summary, but not both.
    """
    row_count = len(columns[0])
    no_rows = np.zeros(row_count, bool)
    label_masks = {column: mask for column in columns if (mask := _find_labels(column)).any()}
    ends_with_gap = any(_is_empty_in_last_row_only(column) for column in columns)
    if row_count < 3 or not (label_masks or ends_with_gap):
        return no_rows
    numbers = {
        column: values for column in columns if np.isfinite(values := _get_numbers(column)).any()
    }
    last_row = np.arange(row_count) == row_count - 1
    last_labelled = [
        column
        for column, mask in label_masks.items()
        if mask[-1] and column.codes[-1] not in column.codes[:-1]
    ]
    # The last row is also tried alone, because a name such as Total Recall may precede it.
    candidates = [*label_masks.items(), *((column, last_row) for column in last_labelled)]
    for column, mask in candidates if numbers else []:
        statistics_mask = _find_trailing_statistics(column, mask)
        votes = np.array(
            [
                _compare_with_aggregates(np.where(statistics_mask, np.nan, values), mask)
                for values in numbers.values()
            ]
        )
        if (votes.sum(axis=0) >= 0).all() and (votes > 0).any(axis=0).all():
            return mask | statistics_mask
    # One sign is not enough: `total` may be a category, and a sum may be a coincidence.
    summed = [column for column, values in numbers.items() if _ends_with_sum(values)]
    if (last_labelled and (ends_with_gap or summed)) or len(summed) > 1:
        (last_labelled + summed)[0].raise_cell_error(
            -1, "is in a summary row (totals or averages). Remove the row."
        )
    return no_rows


def _find_labels(column: TableColumn) -> Array:
    joined = "".join(column.texts).lower() if column.values is None else ""
    if not any(stem in joined for stem in _LABEL_STEMS):
        return np.zeros(len(column), bool)
    return column.match_texts(lambda text: _LABEL.fullmatch(normalize_text(text)) is not None)


def _find_trailing_statistics(column: TableColumn, label_mask: Array) -> Array:
    """Return the rows such as Max and Std dev that form one final block with a labelled row."""
    start = len(column)
    while start and (
        label_mask[start - 1] or _STATISTIC.fullmatch(normalize_text(column.get_text(start - 1)))
    ):
        start -= 1
    block_mask = np.zeros(len(column), bool)
    # A name that also occurs among the data, as Max may, is data.
    block_mask[start:] = ~np.isin(column.codes[start:], column.codes[:start])
    if not (block_mask & label_mask).any():
        return np.zeros(len(column), bool)
    return block_mask & ~label_mask


def _is_empty_in_last_row_only(column: TableColumn) -> bool:
    return not column.filled_mask[-1] and bool(column.filled_mask[:-1].all())


def _get_numbers(column: TableColumn) -> Array:
    if column.values is not None:
        return column.values
    marks = find_decimal_marks(column.texts)
    return parse_numbers(column.texts, marks[0] if marks else "point").values[column.codes]


def _ends_with_sum(values: Array) -> bool:
    terms = np.nan_to_num(values[:-1])
    is_sum = np.isclose(terms.sum(), values[-1], rtol=_SUM_RTOL, atol=0)
    return bool(np.count_nonzero(terms) > 2 and is_sum)


def _compare_with_aggregates(values: Array, mask: Array) -> Array:
    """Return a vote for each row in `mask`.

    The vote is 1 if the row holds the sum or mean of the data rows above it, or of those since the
    previous row in `mask`; −1 if it holds another number; and 0 if there is no evidence.
    """
    data_mask = ~mask & ~np.isnan(values)
    claimed = values[mask]
    if not data_mask.any() or np.ptp(values[data_mask]) == 0:
        return np.zeros(len(claimed), int)
    cumulative = np.cumsum([np.where(data_mask, values, 0), data_mask], axis=1)[:, mask]
    matches = np.zeros(len(claimed), bool)
    for total, count in (cumulative, np.diff(cumulative, prepend=0)):
        is_sum = np.isclose(claimed, total, rtol=_SUM_RTOL, atol=0)
        is_mean = np.isclose(claimed * count, total, rtol=_MEAN_RTOL, atol=0)
        matches |= (count > 1) & (total != 0) & (is_sum | is_mean)
    return np.where(np.isnan(claimed), 0, np.where(matches, 1, -1))
