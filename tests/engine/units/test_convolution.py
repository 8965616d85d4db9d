"""Convolution and pooling, against SciPy and NumPy."""

import numpy as np
import pytest
from pytest import approx
from scipy.signal import correlate

from nnlab.engine import ERRORS, UNITS, objective
from nnlab.engine.objective import Objective
from nnlab.errors import InputError

from ..helpers import build_network, create_patterns, specify_layer


@pytest.mark.parametrize("pooling", ["mean", "max"])
def test_padded_convolution_with_pooling_matches_scipy(pooling):
    rng = np.random.default_rng(0)
    images = rng.normal(size=(3, 5, 7, 2))
    layer = specify_layer("conv", 4, "linear", padding="same", pool=2, pooling=pooling)
    network = build_network(images.shape[1:], layer)
    weights = rng.normal(size=(1, network.weight_count))
    patterns = create_patterns(images, np.zeros((3, network.output_count)))
    actual = Objective(network, ERRORS["squared"], patterns).compute_outputs(weights)

    arrays = network.to_named_arrays(weights)
    padded = np.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)])
    maps = [correlate(padded, kernel[None], "valid") for kernel in arrays["layer0.weights"][0]]
    net = np.concatenate(maps, axis=3) + arrays["layer0.bias"][0]
    expected = getattr(np, pooling)(net[:, :4, :6].reshape(3, 2, 2, 3, 2, 4), axis=(2, 4))
    assert approx(expected.reshape(3, -1)) == actual[0].T


@pytest.mark.parametrize("options", [{"pool": 3, "pooling": "max"}, {"pool": "max"}])
def test_max_pooling_sends_gradient_to_first_of_equal_maxima(options):
    unit = UNITS["time_delay"]((3, 1), 1, window=1, **options)
    out = np.array([[[1.0, 5.0, 5.0]]])
    assert unit.backward_pooling(np.full((1, 1, 1), 2.0), out, None).tolist() == [[[0, 2, 0]]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 4, "padding": "same"}, "needs an odd `window`; got 4"),
        ({"window": 3, "padding": 3}, "less than the window of 3; got 3"),
    ],
)
def test_invalid_padding_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        UNITS["conv"]((8, 8), 1, **options)


def test_recomputed_windows_give_same_gradient_as_cached_windows(monkeypatch):
    rng = np.random.default_rng(0)
    network = build_network((5, 5), specify_layer("conv", 2), specify_layer())
    patterns = create_patterns(rng.normal(size=(70, 5, 5)), rng.random(70))
    weights, zeros = rng.normal(size=(1, network.weight_count)), np.zeros((1, 1))
    monkeypatch.setattr(objective, "BLOCK_VALUES", 1)
    expected = Objective(network, ERRORS["squared"], patterns).evaluate(weights, zeros, zeros)[1]
    monkeypatch.setattr(objective, "MAX_CACHED_WINDOW_VALUES", 0)
    recomputing = Objective(network, ERRORS["squared"], patterns)
    for _ in range(2):
        np.testing.assert_array_equal(recomputing.evaluate(weights, zeros, zeros)[1], expected)
