"""Dual numbers."""

import numpy as np
import pytest

from nnlab.engine import dual


@pytest.mark.parametrize(
    "function", dual.PARTIAL_DERIVATIVES, ids=lambda function: function.__name__
)
def test_dual_derivatives_match_finite_differences(function):
    values, slopes = np.random.default_rng(0).uniform(0.3, 2, (2, function.nin, 6))
    actual = function(*(dual.Dual(v, s[None]) for v, s in zip(values, slopes, strict=True)))
    change = function(*(values + 1e-6 * slopes)) - function(*(values - 1e-6 * slopes))
    np.testing.assert_allclose(actual.slopes[0], change / 2e-6, atol=1e-7)
