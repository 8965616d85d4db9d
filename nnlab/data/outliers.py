"""Detecting the values that would dominate a column's scale: outliers and heavy tails."""

from typing import NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import Dataset, describe_rows
from nnlab.data.statistics import compute_mean_and_std, compute_quantiles


class OutlierRule(NamedTuple):
    """Outliers are a few values that a wide gap separates from all others."""

    max_fraction: float  # of the values that differ from the median; one value is always allowed
    min_gap: float  # in multiples of the range of the remaining values


INPUT_RULE = OutlierRule(max_fraction=0.05, min_gap=5)
# Stricter, because a row with an outlying target is excluded, and a small class of large targets
# may be predictable.
TARGET_RULE = OutlierRule(max_fraction=0.005, min_gap=10)

# With fewer values that differ from the median, a gap is no evidence.
_MIN_VALUE_COUNT = 10
# The standard deviation of a heavy-tailed column, in multiples of its median absolute deviation.
# That ratio is 1.5 for a normal distribution.
_HEAVY_TAIL_RATIO = 15
# A column is bounded on one side if its extreme lies this close to its median, in the same unit.
_BOUNDED_SIDE_RATIO = 3
_SAMPLE_SIZE = 1024


class LogScale(NamedTuple):
    """The map sign(u) ln(1 + |u|), with u = (x − center) / width."""

    center: float
    width: float


def find_wide_columns(x: Array, low: Array, high: Array) -> Array:
    """Return the indices of the columns of x (samples, columns) that may have extreme values.

    This is a cheap filter: the range of any other column is under five times that of its
    central 80%.
    """
    sample = np.sort(x[:: len(x) // _SAMPLE_SIZE + 1], axis=0).astype(float)
    trimmed_count = len(sample) // 10
    bulk_range = sample[-1 - trimmed_count] - sample[trimmed_count]
    return np.flatnonzero(high - low > 5 * bulk_range)


def find_inlier_range(
    values: Array, weights: Array | None, rule: OutlierRule
) -> tuple[float, float]:
    """Return the least and the greatest of the 1-D `values` that are not outliers."""
    counts: Array
    if weights is None or (weights % 1).any():
        distinct, counts = np.unique(values, return_counts=True)
    else:
        distinct, inverse = np.unique(values, return_inverse=True)
        counts = np.bincount(inverse, weights)
    distinct = distinct.astype(float)
    cumulative = np.cumsum(counts)
    total = cumulative[-1]
    # In a sparse column, the nonzero values are compared only with each other.
    value_count = total - counts[np.searchsorted(cumulative, total / 2)]
    if value_count < _MIN_VALUE_COUNT:
        return distinct[0], distinct[-1]
    max_outlier_count = max(1, int(rule.max_fraction * value_count))
    first = np.searchsorted(cumulative, max_outlier_count, side="right")
    last = np.searchsorted(cumulative, total - max_outlier_count, side="left")
    high = _find_last_inlier(distinct[last:], distinct[first], rule)
    low = -_find_last_inlier(-distinct[first::-1], -distinct[last], rule)
    return low, high


def _find_last_inlier(tail: Array, opposite_end: float, rule: OutlierRule) -> float:
    """Return the value before the first wide gap in the ascending `tail`, or its last value."""
    remaining_range = tail[:-1] - opposite_end
    is_gap = (np.diff(tail) > rule.min_gap * remaining_range) & (remaining_range > 0)
    return float(tail[is_gap.argmax()] if is_gap.any() else tail[-1])


def fit_log_scale(values: Array, weights: Array | None) -> LogScale | None:
    """Return a logarithmic scale for 1-D `values` if they are heavy-tailed, else None."""
    (median,) = compute_quantiles(values, [0.5], weights)
    deviation = _compute_distance_quantile(values, median, 0.5, weights)
    _, std = compute_mean_and_std(values, weights)
    if deviation is None or std <= _HEAVY_TAIL_RATIO * deviation:
        return None
    for bound in (values.min(), values.max()):
        if abs(bound - median) <= _BOUNDED_SIDE_RATIO * deviation:
            # Nearly a plain logarithm of the distance from that bound.
            width = _compute_distance_quantile(values, bound, 0.02, weights)
            return LogScale(float(bound), width or deviation)
    return LogScale(float(median), deviation)


def _compute_distance_quantile(
    values: Array, origin: float, level: float, weights: Array | None
) -> float | None:
    """Return a quantile of the nonzero distances from `origin`, or None if all are zero."""
    differs = values != origin
    if not differs.any():
        return None
    distances = np.abs(values[differs] - origin)
    return float(
        compute_quantiles(distances, [level], None if weights is None else weights[differs])[0]
    )


def exclude_outlying_targets(
    dataset: Dataset, splits: dict[str, Array]
) -> tuple[dict[str, Array], list[str]]:
    """Remove the rows with an outlying regression target from training and validation.

    One such row would dominate the squared error, and so both the fit and early stopping. The
    test split is neither consulted nor changed.

    Returns:
        The new splits, and messages that name the rows.
    """
    if dataset.values is None:
        return splits, []
    rows = np.concatenate([rows for name, rows in splits.items() if name != "test"])
    weights = None
    if dataset.weights is not None and (dataset.weights[rows] > 0).any():
        rows = rows[dataset.weights[rows] > 0]
        weights = dataset.weights[rows]
    is_test = np.zeros(len(dataset), bool)
    is_test[splits.get("test", rows[:0])] = True
    is_excluded = np.zeros(len(dataset), bool)
    messages = []
    for name, values in zip(dataset.target_names, dataset.values.T, strict=True):
        low, high = find_inlier_range(values[rows], weights, TARGET_RULE)
        margin = TARGET_RULE.min_gap * (high - low)
        if not margin or fit_log_scale(values[rows].clip(low, high), weights):
            continue  # wide gaps are normal in a heavy tail
        is_outlier = (values < low - margin / 2) | (values > high + margin / 2)
        is_excluded |= is_outlier & ~is_test
        consequences = [
            (
                ~is_test,
                "Such rows are not trained or validated on; `data.outliers: keep` uses them.",
            ),
            (is_test, "That is in the test split, so it dominates the test loss."),
        ]
        for mask, consequence in consequences:
            if len(outliers := np.flatnonzero(is_outlier & mask)):
                messages.append(
                    f"The target {name!r} is {values[outliers[0]]:g} in "
                    f"{describe_rows(dataset, outliers)}, and otherwise between {low:g} and "
                    f"{high:g}. {consequence}"
                )
    remaining = {name: rows[~is_excluded[rows]] for name, rows in splits.items()}
    return {name: rows for name, rows in remaining.items() if len(rows)}, messages
