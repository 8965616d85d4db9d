"""Dropout, and layers without a bias."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import approx_fprime

from nnlab.engine import ERRORS, OPTIMIZERS
from nnlab.engine.gradient_check import TOLERANCE, compute_gradient_error
from nnlab.engine.objective import Objective
from nnlab.engine.task import BatchConfig
from nnlab.engine.training.config import RestartConfig

from .helpers import (
    TrainingRun,
    build_network,
    build_trainer,
    create_noisy_classes,
    create_patterns,
    specify_layer,
)


@pytest.mark.parametrize("mu", [0, 0.7])
def test_dropout_gradient_matches_finite_differences(mu):
    network = build_network(
        (4,),
        specify_layer(size=3, activation="silu", dropout=0.5),
        specify_layer(size=3, activation="tanh", dropout=0.5),
        specify_layer(direct=True),
    )
    rng = np.random.default_rng(0)
    patterns = replace(create_noisy_classes(6), tangents=rng.normal(size=(1, 6, 2, 4)))
    objective = Objective(network, ERRORS["cross_entropy"], patterns, slopes=mu > 0)
    masks = {index: 2.0 * rng.integers(2, size=(1, 3, 6)) for index in (0, 1)}
    weights = rng.normal(size=network.weight_count)

    def evaluate_objective(point):
        return objective.compute_dropout_gradient(
            point[None], np.full((1, 1), mu), lambda rows: masks, measure=True
        )

    expected = approx_fprime(weights, lambda point: evaluate_objective(point)[0][0])
    assert evaluate_objective(weights)[1][0] == approx(expected, abs=1e-5)


@pytest.mark.parametrize("rate", ["fixed", "adaptive"])
def test_dropout_masks_are_unbiased_and_independent_and_only_apply_in_training(rate):
    # The hidden output is 1 and the network's output 0, so with η = 1 one update sets the
    # output weight to the sum of the masks of the patterns.
    network = build_network(
        (1,), specify_layer(activation="linear", dropout=0.2), specify_layer(activation="linear")
    )
    optimizer = OPTIMIZERS["gradient_descent"](rate=rate)
    trainer = build_trainer(network, create_patterns([[0]] * 3, [1] * 3), optimizer)
    run = TrainingRun(trainer, range(4000), np.tile([0, 1, 0, 0], (4000, 1)), eta=1)
    kept_counts = np.rint(run.weights[:, 2] * 0.8).astype(int)
    assert run.weights[:, 2] == approx(kept_counts / 0.8)
    assert np.bincount(kept_counts) / 4000 == approx([0.008, 0.096, 0.384, 0.512], abs=0.025)
    assert run.objective == approx(1.5 * (run.weights[:, 2] + 3 - 1) ** 2)


@pytest.mark.parametrize("init_range", [None, 1.0])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_disabled_bias_stays_zero(optimizer, init_range):
    network = build_network((4,), specify_layer(size=3, has_bias=False), specify_layer())
    noise = 0.01 if "noise" in OPTIMIZERS[optimizer].uses else 0
    trainer = build_trainer(
        network,
        create_noisy_classes(),
        optimizer,
        epochs=8,
        init_range=init_range,
        restart=RestartConfig(3, 1.0),
        batch_config=BatchConfig(weight_noise=noise),
    )
    run = TrainingRun(trainer, range(2), eta=0.01)
    arrays = network.to_named_arrays(run.weights)
    assert not arrays.pop("layer0.bias").any()
    assert all(array.all() for array in arrays.values())
    assert compute_gradient_error(trainer.train, run.weights[0], gamma=0.1) < TOLERANCE
