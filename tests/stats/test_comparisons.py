"""Differences between runs, against SciPy's tests."""

import numpy as np
import pytest
from scipy import stats

from nnlab.stats.comparisons import compare_means, compare_proportions, is_significant_difference


@pytest.fixture
def scores():
    rng = np.random.default_rng(1)
    first = rng.normal(2, 0.1, 15)
    return first, first + rng.normal(0.05, 0.3, 15)


def test_unpaired_means_match_welch_interval(scores):
    expected = stats.ttest_ind(*scores, equal_var=False).confidence_interval()
    assert compare_means(*scores, paired=False)[1:] == pytest.approx(tuple(expected))


def test_paired_means_match_paired_t_interval(scores):
    expected = stats.ttest_rel(*scores).confidence_interval(0.99)
    actual = compare_means(*scores, paired=True, significance_level=0.01)
    assert actual[1:] == pytest.approx(tuple(expected))


def test_proportions_combine_corrected_wilson_intervals():
    first = stats.binomtest(56, 70).proportion_ci(method="wilsoncc")
    second = stats.binomtest(48, 80).proportion_ci(method="wilsoncc")
    expected = (
        0.2,
        0.2 - np.hypot(0.8 - first.low, second.high - 0.6),
        0.2 + np.hypot(first.high - 0.8, 0.6 - second.low),
    )
    actual = compare_proportions(np.arange(70) < 56, np.arange(80) < 48, paired=False)
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize(("fold_count", "inflation"), [(0, 1), (5, np.sqrt(1 + 15 / 4))])
def test_significance_boundary_matches_corrected_t_test(scores, fold_count, inflation):
    first, second = scores
    first = first - first.mean() + second.mean()
    margin = inflation * stats.ttest_rel(first, second).confidence_interval().high
    assert is_significant_difference(first + 1.01 * margin, second, fold_count=fold_count)
    assert not is_significant_difference(first + 0.99 * margin, second, fold_count=fold_count)
