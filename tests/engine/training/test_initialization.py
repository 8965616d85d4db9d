"""Initial weights."""

import numpy as np
import pytest
from pytest import approx

from nnlab.engine import UNITS

from ..helpers import (
    build_network,
    build_trainer,
    create_noisy_classes,
    create_parity_patterns,
    create_patterns,
    create_state,
    specify_layer,
)

XOR = build_network((2,), specify_layer(size=2), specify_layer())


@pytest.mark.parametrize("scale", [0.01, 100])
@pytest.mark.parametrize("unit", [name for name, unit in UNITS.items() if unit.has_activation])
def test_default_weights_scale_net_inputs_near_one(unit, scale):
    net = build_network((5, 5), specify_layer(unit, 8), specify_layer())
    data = create_patterns(scale * np.random.default_rng(0).normal(size=(50, 5, 5)), np.zeros(50))
    weights = create_state(build_trainer(net, data), range(10))["weights"]
    for cache in net.forward(weights, net.prepare_block(data)):
        assert 0.7 < np.sqrt(np.mean(cache.net**2)) < 1.4


def test_radial_centers_start_on_distinct_patterns():
    net, data = (
        build_network((4,), specify_layer("radial", 6), specify_layer()),
        create_noisy_classes(),
    )
    centers = net.to_named_arrays(create_state(build_trainer(net, data))["weights"])[
        "layer0.weights"
    ][0]
    assert len({*map(tuple, centers)} & {*map(tuple, data.x[0])}) == 6


def test_uniform_weights_cover_range():
    weights = create_state(
        build_trainer(XOR, create_parity_patterns(2), init_range=3.0), range(300)
    )["weights"]
    assert weights.min(0) == approx(-3, abs=0.2)
    assert weights.max(0) == approx(3, abs=0.2)
