"""Differences between two sets of networks, with intervals and significance tests.

Every difference is `first - second`. Its bounds are NaN if there are too few observations.
Reports use the `compare_*` functions, and sweeps use `is_significant_difference`.
"""

import math
from typing import NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.stats.intervals import (
    SIGNIFICANCE_LEVEL,
    Estimate,
    compute_critical_t,
    compute_median_interval,
    compute_t_interval,
    compute_variance_of_mean,
    compute_wilson_interval,
)

MIN_NETWORKS = 3
MIN_PATTERNS = 10
MIN_GROUPS = 3
# Sums of the same scores in a different order differ in their last bits.
ROUNDING_TOLERANCE = 1e-14


class PatternDifferences(NamedTuple):
    """The difference between two runs' scores on each held-out pattern.

    Attributes:
        values: Shape (patterns,).
        groups: The group of each pattern, shape (patterns,), or None if they are independent.
        is_proportion: Whether the scores lie in [0, 1], as accuracy does.
    """

    values: Array
    groups: Array | None = None
    is_proportion: bool = False


def correct_significance_level(run_count: int) -> float:
    """Apply the Bonferroni correction over all pairs of runs: any pair might include the best."""
    return SIGNIFICANCE_LEVEL / max(math.comb(run_count, 2), 1)


def excludes_zero(difference: Estimate) -> bool:
    """Return whether the interval excludes 0 by more than rounding error."""
    return difference.low > ROUNDING_TOLERANCE or difference.high < -ROUNDING_TOLERANCE


def compare_means(
    first: Array,
    second: Array,
    *,
    paired: bool,
    patterns: PatternDifferences | None = None,
    significance_level: float = SIGNIFICANCE_LEVEL,
    min_network_count: int = MIN_NETWORKS,
) -> Estimate:
    """Return the difference of two means, with a paired t interval or Welch's interval.

    Args:
        first: The score of each network of one run, shape (networks,).
        second: The same for the other run.
        paired: Whether element n of `first` and of `second` share their random streams.
        patterns: If given, the interval also covers the sampling of the held-out patterns.
        significance_level: One minus the confidence level.
        min_network_count: With fewer networks in either run, there is no interval.
    """
    difference = float(first.mean()) - float(second.mean())
    if min(len(first), len(second)) < min_network_count or math.isnan(difference):
        return Estimate(difference)
    if paired:
        components = [compute_variance_of_mean(first - second)]
    else:
        components = [compute_variance_of_mean(first), compute_variance_of_mean(second)]
    if patterns is not None:
        pattern_count = len(patterns.values)
        component = compute_variance_of_mean(patterns.values, patterns.groups)
        if pattern_count < MIN_PATTERNS or component.degrees_of_freedom + 1 < MIN_GROUPS:
            return Estimate(difference)
        if patterns.is_proportion:
            # A few discordant patterns can all favor one run by chance, which underestimates
            # the variance. Add half a discordant pattern in each direction.
            component = component._replace(variance=component.variance + pattern_count**-2)
        components.append(component)
    return compute_t_interval(difference, components, significance_level)


def compare_proportions(
    first: Array, second: Array, *, paired: bool, significance_level: float = SIGNIFICANCE_LEVEL
) -> Estimate:
    """Return the difference of two proportions, with Newcombe's hybrid score interval.

    `first` and `second` hold 0 or 1 for each network. See `compare_means` for the other arguments.
    """
    if _has_too_few_networks(first, second):
        return Estimate(float(first.mean() - second.mean()))
    return _combine_intervals(
        _compute_corrected_wilson_interval(first, significance_level),
        _compute_corrected_wilson_interval(second, significance_level),
        correlation=_compute_phi_coefficient(first > 0, second > 0) if paired else 0,
    )


def compare_medians(
    first: Array, second: Array, *, paired: bool, significance_level: float = SIGNIFICANCE_LEVEL
) -> Estimate:
    """Return the difference of two medians, with an interval combined from their own intervals.

    `first` and `second` may include infinity. See `compare_means` for the other arguments.
    """
    first_median = compute_median_interval(first, significance_level)
    second_median = compute_median_interval(second, significance_level)
    difference = first_median.value - second_median.value
    if _has_too_few_networks(first, second):
        return Estimate(difference)
    if not np.isfinite([*first_median, *second_median]).all():
        # Margins are undefined if a bound is infinite, so subtract the bounds themselves.
        low = first_median.low - second_median.high
        high = first_median.high - second_median.low
        if math.isnan(low) or math.isnan(high):
            return Estimate(difference)
        return Estimate(difference, low, high)
    correlation = 0.0
    if paired:
        correlation = _compute_phi_coefficient(
            first > first_median.value, second > second_median.value
        )
    return _combine_intervals(first_median, second_median, correlation)


def compute_standard_error(scores: Array, round_count: int = 1) -> float:
    """Return the standard error of `scores.mean()`, or NaN for a single score.

    Repeated rounds of cross-validation reuse the same patterns, so the sample size is
    `len(scores) / round_count`.
    """
    if len(scores) < 2:
        return math.nan
    return float(scores.std(ddof=1) / np.sqrt(len(scores) / round_count))


def is_significant_difference(
    first: Array, second: Array, *, fold_count: int = 0, min_standard_error: float = 0.0
) -> bool:
    """Apply a t test to two settings' scores, which is paired if their lengths are equal.

    Args:
        first: A score for each fold or, without folds, for each repeat.
        second: The same for the other setting.
        fold_count: If positive, apply Nadeau and Bengio's correction for the training patterns
            that this many folds share.
        min_standard_error: A lower bound on the standard error of the difference.
    """
    if len(first) == len(second):
        standard_error = compute_standard_error(first - second)
    else:
        standard_error = math.hypot(compute_standard_error(first), compute_standard_error(second))
    standard_error = max(standard_error, min_standard_error)
    overlap_factor = math.sqrt(1 + len(first) / (fold_count - 1)) if fold_count else 1
    margin = compute_critical_t(len(first) - 1) * overlap_factor * standard_error
    return bool(abs(first.mean() - second.mean()) > margin)


def _has_too_few_networks(first: Array, second: Array) -> bool:
    return min(len(first), len(second)) < MIN_NETWORKS


def _compute_corrected_wilson_interval(outcomes: Array, significance_level: float) -> Estimate:
    """Return the Wilson interval with a continuity correction.

    Without the correction, the false-positive rate for runs of 8 networks is up to 8%.
    """
    success_count = float(outcomes.sum())
    trial_count = len(outcomes)
    lower_count = max(success_count - 0.5, 0)
    upper_count = min(success_count + 0.5, trial_count)
    return Estimate(
        value=success_count / trial_count,
        low=compute_wilson_interval(lower_count, trial_count, significance_level).low,
        high=compute_wilson_interval(upper_count, trial_count, significance_level).high,
    )


def _combine_intervals(first: Estimate, second: Estimate, correlation: float) -> Estimate:
    """Bound `first - second` by the method of variance estimates recovery (MOVER)."""

    def combine_margins(a: float, b: float) -> float:
        return math.sqrt(max(a * a + b * b - 2 * correlation * a * b, 0))

    difference = first.value - second.value
    return Estimate(
        value=difference,
        low=difference - combine_margins(first.value - first.low, second.high - second.value),
        high=difference + combine_margins(first.high - first.value, second.value - second.low),
    )


def _compute_phi_coefficient(first: Array, second: Array) -> float:
    """Correlate two Boolean arrays, with a continuity correction that keeps the result below 1."""
    count = len(first)
    first_count = int(first.sum())
    second_count = int(second.sum())
    numerator: float = count * int((first & second).sum()) - first_count * second_count
    if numerator > 0:
        numerator = max(numerator - count / 2, 0)
    marginal_product = first_count * (count - first_count) * second_count * (count - second_count)
    return numerator / math.sqrt(marginal_product) if marginal_product else 0.0
