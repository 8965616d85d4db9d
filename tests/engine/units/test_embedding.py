"""The embedding's values, against NumPy's interpolation."""

import numpy as np

from nnlab.engine.dual import Dual
from nnlab.engine.units.embedding import Embedding, fit_knots

RNG = np.random.default_rng(0)
# A skewed input, a two-valued one, and one whose quantiles mostly coincide.
X = np.column_stack(
    [RNG.lognormal(size=200), RNG.integers(2, size=200), np.maximum(RNG.normal(-1, 1, 200), 0)]
)


def test_knots_follow_quantiles_and_skip_two_valued_inputs():
    knots = fit_knots(X, 4)
    np.testing.assert_allclose(
        knots[0], np.quantile(X[:, 0], [0, 0.25, 0.5, 0.75, 1], method="nearest")
    )
    assert not knots[1].any()
    assert (np.diff(knots[2]) > 0).all()


def test_forward_passes_inputs_on_and_interpolates():
    unit = Embedding((3,), 2, bins=5, knots=fit_knots(X, 5))
    w = np.random.default_rng(1).normal(size=(2, 4, 6))
    x = 3 * X.T[None] - 1  # partly outside the knots
    net, _ = unit.forward(w, unit.features(x))
    np.testing.assert_array_equal(net[:, :3], np.broadcast_to(x, (2, 3, 200)))
    for network, function in np.ndindex(2, 4):
        *rises, bias = w[network, function]
        values = bias - sum(rises) / 2 + np.cumsum([0, *rises])
        expected = np.interp(x[0, [0, 2][function // 2]], unit.knots[function // 2], values)
        np.testing.assert_allclose(net[network, 3 + function], expected, atol=1e-12)


def test_input_on_knot_has_slope_of_next_bin():
    unit = Embedding((1,), 1, bins=2, knots=np.array([[0.0, 1.0, 3.0]]))
    x = Dual(np.array([[[0.0, 1.0, 4.0]]]), np.ones((1, 1, 1, 3)))
    net, _ = unit.forward(np.array([[[5.0, 6.0, 0.0]]]), unit.features(x))
    np.testing.assert_allclose(net.slopes[0, 0, 1], [5, 3, 0])
