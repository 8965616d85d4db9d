"""Intervals of one run, against SciPy's."""

import numpy as np
import pytest
from scipy import stats

from nnlab.stats.intervals import (
    approximate_critical_t,
    compute_critical_t,
    compute_median_interval,
    compute_t_interval,
    compute_variance_of_mean,
    compute_wilson_interval,
    convert_to_wilson_interval,
)


@pytest.mark.parametrize(("successes", "trials"), [(0, 5), (1, 1), (7, 20), (98, 100), (50, 50)])
@pytest.mark.parametrize("level", [0.05, 0.005])
def test_wilson_interval_matches_scipy(successes, trials, level):
    expected = stats.binomtest(successes, trials).proportion_ci(1 - level, "wilson")
    assert compute_wilson_interval(successes, trials, level)[1:] == pytest.approx(tuple(expected))


@pytest.mark.parametrize(("degrees_of_freedom", "expected"), [(1, 12.706), (4, 2.776), (9, 2.262)])
def test_critical_t_matches_published_table(degrees_of_freedom, expected):
    assert compute_critical_t(degrees_of_freedom) == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize("degrees_of_freedom", [1, 8, 9, 30, 10**6])
def test_approximate_critical_t_matches_scipy(degrees_of_freedom):
    expected = stats.t.ppf(0.975, degrees_of_freedom)
    assert approximate_critical_t(degrees_of_freedom) == pytest.approx(expected, rel=0.002)


def test_t_interval_ignores_component_with_one_observation():
    losses = np.random.default_rng(0).uniform(1, 2, 40)
    components = [compute_variance_of_mean(losses[:1]), compute_variance_of_mean(losses)]
    expected = stats.ttest_1samp(losses, 0).confidence_interval()
    assert compute_t_interval(losses.mean(), components)[1:] == pytest.approx(tuple(expected))


def test_perfect_proportion_has_positive_interval_width():
    estimate = convert_to_wilson_interval(1.0, margin=0, max_sample_size=20)
    expected = stats.binomtest(20, 20).proportion_ci(method="wilson")
    assert estimate[1:] == pytest.approx(tuple(expected))


@pytest.mark.parametrize("count", [6, 7, 20, 101, 1000])
def test_median_interval_matches_scipy(count):
    epochs = np.random.default_rng(count).lognormal(4, 1, count)
    expected = np.median(epochs), *stats.quantile_test(epochs).confidence_interval()
    assert compute_median_interval(epochs) == pytest.approx(expected)


def test_median_of_five_values_has_no_interval():
    assert np.isnan(compute_median_interval(np.arange(5.0)).low)


def test_variance_of_mean_counts_each_group_once():
    group_means = np.random.default_rng(2).uniform(size=8)
    component = compute_variance_of_mean(np.repeat(group_means, 30), np.repeat(np.arange(8), 30))
    assert component == pytest.approx((stats.sem(group_means) ** 2, 7))
