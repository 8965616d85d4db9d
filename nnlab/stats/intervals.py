"""Confidence intervals for the scores of one run.

SciPy is imported inside the functions that need it, because its import time would otherwise be
added to every training command.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from nnlab.array_types import Array

SIGNIFICANCE_LEVEL = 0.05


class Estimate(NamedTuple):
    """A point estimate and its confidence interval. The bounds are NaN if there is none."""

    value: float
    low: float = math.nan
    high: float = math.nan


class VarianceComponent(NamedTuple):
    """The contribution of one source of variation to the variance of a mean."""

    variance: float
    degrees_of_freedom: int


def compute_critical_z(significance_level: float = SIGNIFICANCE_LEVEL) -> float:
    """Return the two-sided critical value of the standard normal distribution."""
    return NormalDist().inv_cdf(1 - significance_level / 2)


def compute_critical_t(
    degrees_of_freedom: float, significance_level: float = SIGNIFICANCE_LEVEL
) -> float:
    """Return the two-sided critical value of Student's t distribution."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, 1 - significance_level / 2))


def approximate_critical_t(degrees_of_freedom: float) -> float:
    """Return the 95% critical value to within 0.2%, importing SciPy only for tiny samples."""
    if degrees_of_freedom < 9:
        return compute_critical_t(degrees_of_freedom)
    # The Cornish-Fisher expansion, to second order.
    z = compute_critical_z()
    first_term = (z**3 + z) / 4
    second_term = (5 * z**5 + 16 * z**3 + 3 * z) / 96
    return z + first_term / degrees_of_freedom + second_term / degrees_of_freedom**2


def compute_variance_of_mean(values: Array, groups: Array | None = None) -> VarianceComponent:
    """Estimate the variance of `values.mean()`, with clustering by group.

    Args:
        values: Observations, shape (observations,).
        groups: The group of each observation, such as the person in a photograph. A group counts
            as one independent observation. If None, all observations are independent.
    """
    deviations = values - values.mean()
    if groups is not None:
        _, group_indices = np.unique(groups, return_inverse=True)
        deviations = np.bincount(group_indices, deviations)
    cluster_count = len(deviations)
    if cluster_count < 2:
        return VarianceComponent(variance=0.0, degrees_of_freedom=0)
    with np.errstate(over="ignore"):
        sum_of_squares = float(deviations @ deviations)
    return VarianceComponent(
        variance=sum_of_squares * cluster_count / (cluster_count - 1) / len(values) ** 2,
        degrees_of_freedom=cluster_count - 1,
    )


def compute_wilson_interval(
    success_count: float, trial_count: float, significance_level: float = SIGNIFICANCE_LEVEL
) -> Estimate:
    """Return a proportion with its Wilson score interval. The counts may be fractional."""
    z = compute_critical_z(significance_level)
    proportion = success_count / trial_count
    denominator = trial_count + z * z
    center = (success_count + z * z / 2) / denominator
    margin = z * math.sqrt(trial_count * proportion * (1 - proportion) + z * z / 4) / denominator
    return Estimate(
        value=proportion,
        low=0.0 if proportion == 0 else center - margin,
        high=1.0 if proportion == 1 else center + margin,
    )


def compute_t_interval(
    mean: float,
    components: list[VarianceComponent],
    significance_level: float = SIGNIFICANCE_LEVEL,
) -> Estimate:
    """Return Student's t interval for a mean with independent sources of variation.

    The degrees of freedom of `components` are combined by the Welch-Satterthwaite equation.
    """
    total_variance = sum(component.variance for component in components)
    is_estimable = any(component.degrees_of_freedom for component in components)
    if not math.isfinite(total_variance) or not is_estimable:
        return Estimate(mean)
    if total_variance == 0:
        return Estimate(mean, mean, mean)
    degrees_of_freedom = 1 / sum(
        (component.variance / total_variance) ** 2 / component.degrees_of_freedom
        for component in components
        if component.variance
    )
    margin = compute_critical_t(degrees_of_freedom, significance_level) * math.sqrt(total_variance)
    return Estimate(mean, mean - margin, mean + margin)


def convert_to_wilson_interval(
    proportion: float, margin: float, max_sample_size: float
) -> Estimate:
    """Return the Wilson interval at the effective sample size of a symmetric 95% `margin`.

    The effective sample size is at most `max_sample_size`, so a perfect score, whose measured
    variance is 0, still has an interval of positive width.
    """
    sample_size = max_sample_size
    if margin > 0 and 0 < proportion < 1:
        standard_error = margin / compute_critical_z()
        sample_size = min(sample_size, proportion * (1 - proportion) / standard_error**2)
    interval = compute_wilson_interval(proportion * sample_size, sample_size)
    return interval._replace(value=proportion)


def compute_median(values: Array) -> float:
    """Return the median of `values`, shape (observations,), which may include infinity."""
    ordered = np.sort(values)
    count = len(ordered)
    return float(ordered[(count - 1) // 2] + ordered[count // 2]) / 2


def compute_median_interval(
    values: Array, significance_level: float = SIGNIFICANCE_LEVEL
) -> Estimate:
    """Return the median with its distribution-free interval, bounded by two order statistics."""
    from scipy.special import bdtr

    ordered = np.sort(values)
    count = len(ordered)
    median = compute_median(ordered)
    tail_probabilities = bdtr(np.arange(count // 2), count, 0.5)
    rank = int(np.searchsorted(tail_probabilities, significance_level / 2, "right"))
    if rank == 0:
        return Estimate(median)
    return Estimate(median, float(ordered[rank - 1]), float(ordered[-rank]))
