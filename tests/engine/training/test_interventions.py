"""Pruning and restarts."""

import numpy as np
import pytest
from pytest import approx

from nnlab.engine import OPTIMIZERS
from nnlab.engine.task import BatchConfig
from nnlab.engine.training.config import PruneConfig, RestartConfig

from ..helpers import (
    TrainingRun,
    build_network,
    build_trainer,
    create_noisy_classes,
    create_parity_patterns,
    create_patterns,
    specify_layer,
)

LINEAR_NETWORK = build_network((1,), specify_layer(activation="linear"))
XOR = build_network((2,), specify_layer(size=2), specify_layer())
# With η = 0.1 and a start at 0, the bias is 1 − 0.9ⁿ after n epochs.
CONSTANT_TARGET = create_patterns([[0]], [1])


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_pruned_weights_stay_zero(name):
    net, optimizer = build_network((4,), specify_layer(size=3), specify_layer()), OPTIMIZERS[name]()
    batch_config = BatchConfig(weight_noise=0.01 * ("noise" in optimizer.uses))

    def find_zero_weights(epochs):
        pruning = PruneConfig(5, 0.3)
        run = build_trainer(
            net, create_noisy_classes(), optimizer, epochs, prune=pruning, batch_config=batch_config
        )
        return TrainingRun(run, range(4), gamma=0.02, alpha=0.5).weights == 0

    early, late = find_zero_weights(7), find_zero_weights(23)
    assert not find_zero_weights(4).any()
    assert early.any()
    assert late[early].all()
    assert not late[:, ~net.decay_mask].any()


def test_pruning_removes_irrelevant_input():
    x = np.random.default_rng(0).normal(size=(40, 2))
    net = build_network((2,), specify_layer(activation="linear"))
    pruning = build_trainer(
        net, create_patterns(x, x[:, 0]), "lbfgs", 100, prune=PruneConfig(50, 0.01)
    )
    run = TrainingRun(pruning, gamma=0.1)
    assert run.weights[0, 0] == approx(1, abs=0.02)
    assert (run.weights[0, 1], run.status) == (0, ["converged"])


@pytest.mark.parametrize("optimizer", ["gradient_descent", "lbfgs"])
def test_restarts_solve_stalled_networks(optimizer):
    def count_solved(**training_config):
        run = build_trainer(
            XOR,
            create_parity_patterns(2),
            optimizer,
            600,
            stop="solved",
            init_range=4.0,
            **training_config,
        )
        return TrainingRun(run, range(40), eta=1, alpha=0.9).status.count("solved")

    assert count_solved(restart=RestartConfig(20, 0.05)) >= max(38, count_solved() + 5)


def test_restarts_return_best_attempt():
    run = TrainingRun(
        build_trainer(
            LINEAR_NETWORK, CONSTANT_TARGET, epochs=40, restart=RestartConfig(1, 1.0), log_every=1
        ),
        range(5),
    )
    assert run.state["restarts"].min() >= 19
    for index in range(5):
        errors = run.curves[run.curves[:, 0] == index, 3]
        assert run.objective[index] == approx(errors[1:].min())
