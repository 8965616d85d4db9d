"""Noise and shuffling."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from nnlab.engine.patterns import Patterns
from nnlab.engine.task import BatchConfig

from .helpers import TrainingRun, build_network, build_trainer, create_patterns, specify_layer

LINEAR_NETWORK = build_network((1,), specify_layer(activation="linear"))
# With η = 0.1 and a start at 0, the bias is 1 − 0.9ⁿ after n epochs.
CONSTANT_TARGET = create_patterns([[0]], [1])


@pytest.mark.parametrize(("half_life", "variance"), [(None, 3), (1, 1 + 1 / 4 + 1 / 16)])
def test_weight_noise_has_expected_variance_and_half_life(half_life, variance):
    batch_config = BatchConfig(weight_noise=0.5, half_life=half_life)
    run = TrainingRun(
        build_trainer(LINEAR_NETWORK, CONSTANT_TARGET, epochs=3, batch_config=batch_config),
        range(4000),
        eta=0,
    )
    assert np.var(run.weights - run.initial_weights) == approx(0.25 * variance, rel=0.06)


def test_input_noise_affects_training_but_not_final_objective():
    # From zero weights with η = 1, one update sets w to the noisy input.
    noisy = build_trainer(
        LINEAR_NETWORK, CONSTANT_TARGET, batch_config=BatchConfig(input_noise=0.5)
    )
    run = TrainingRun(noisy, range(4000), np.zeros((4000, 2)), eta=1)
    assert run.weights[:, 0].std() == approx(0.5, rel=0.05)
    assert not run.objective.any()


def test_shuffling_differs_by_network_and_epoch():
    # With η = 1 the bias becomes the target of the last pattern.
    data = Patterns(np.zeros((1, 6, 1)), np.arange(6.0).reshape(1, 6, 1))
    net = build_network((1,), specify_layer(activation="linear"))

    def find_last_targets(epochs, batch_config):
        run = TrainingRun(
            build_trainer(net, data, epochs=epochs, batch_config=batch_config), range(600), eta=1
        )
        return run.weights[:, 1].round().astype(int)

    batch_config = BatchConfig(batch_size=1)
    assert np.bincount(find_last_targets(1, batch_config), minlength=6).min() > 65
    assert np.mean(
        find_last_targets(1, batch_config) == find_last_targets(2, batch_config)
    ) == pytest.approx(1 / 6, abs=0.06)
    assert set(find_last_targets(1, replace(batch_config, shuffle=False))) == {5}
