"""Stopping rules, the metrics log and stages."""

import numpy as np
import pytest
from pytest import approx

from nnlab.engine import OPTIMIZERS
from nnlab.engine.training.config import Stage

from ..helpers import (
    TrainingRun,
    build_network,
    build_trainer,
    create_parity_patterns,
    create_patterns,
    specify_layer,
)

LINEAR_NETWORK = build_network((1,), specify_layer(activation="linear"))
XOR = build_network((2,), specify_layer(size=2), specify_layer())
# With η = 0.1 and a start at 0, the bias is 1 − 0.9ⁿ after n epochs.
CONSTANT_TARGET = create_patterns([[0]], [1])


@pytest.mark.parametrize(("margin", "epochs"), [(0, 7), (0.3, 16)])
def test_solved_rule_stops_at_first_epoch_past_margin(margin, epochs):
    run = TrainingRun(
        build_trainer(LINEAR_NETWORK, CONSTANT_TARGET, epochs=99, stop="solved", margin=margin),
        [0],
        [0, 0],
    )
    assert (run.status, run.epochs[0]) == (["solved"], epochs)
    assert run.weights[0, 1] == approx(1 - 0.9**epochs)


@pytest.mark.parametrize(
    ("limit", "status", "epochs"), [(99, "stopped_early", 12), (9, "epoch_limit", 9)]
)
def test_early_stopping_returns_best_weights(limit, status, epochs):
    validation = create_patterns([[0]], [1 - 0.9**7])
    early = build_trainer(
        LINEAR_NETWORK,
        CONSTANT_TARGET,
        epochs=limit,
        stop="validation",
        early_stopping_timeout=5,
        validation=validation,
    )
    run = TrainingRun(early, weights=[0, 0])
    assert (run.status, run.epochs[0]) == ([status], epochs)
    assert run.weights[0, 1] == approx(1 - 0.9**7)
    assert run.objective[0] == approx(0.5 * 0.9**14)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_zero_epochs_return_initial_weights(optimizer):
    run = TrainingRun(build_trainer(XOR, create_parity_patterns(2), optimizer, 0))
    np.testing.assert_array_equal(run.weights, run.initial_weights)
    assert (run.status, list(run.curves[:, 1])) == (["epoch_limit"], [0])


def test_default_log_is_sparse_and_includes_endpoints():
    run = TrainingRun(
        build_trainer(LINEAR_NETWORK, CONSTANT_TARGET, epochs=1000), weights=[0, 0], eta=0.001
    )
    epochs, errors = run.curves[:, 1], run.curves[:, 3]
    assert (epochs[0], epochs[-1]) == (0, 1000)
    assert len(set(epochs)) == len(epochs) < 40
    assert errors == approx(0.5 * 0.999 ** (2 * epochs))


def test_stages_train_on_subsets_then_all_patterns():
    stages = Stage(1, np.array([0])), Stage(3, np.array([1]))
    staged = build_trainer(
        LINEAR_NETWORK, create_patterns([[0], [0]], [1, 4]), epochs=4, stages=stages
    )
    # b goes 0 → 0.1 → 0.49 → 0.841, and the last stage uses both patterns.
    assert TrainingRun(staged, weights=[0, 0]).weights[0, 1] == approx(
        0.841 + 0.1 * (5 - 2 * 0.841)
    )


@pytest.mark.parametrize("optimizer", ["lbfgs", "scaled_conjugate_gradient"])
def test_convergence_in_early_stage_continues_training(optimizer):
    stages = (Stage(20, np.array([0])),)
    run = TrainingRun(
        build_trainer(
            LINEAR_NETWORK, create_patterns([[0], [0]], [1, 4]), optimizer, 50, stages=stages
        )
    )
    assert run.weights[0, 1] == approx(2.5)


def test_stages_can_span_all_epochs():
    stages = (Stage(2, np.array([0])),)
    run = TrainingRun(
        build_trainer(LINEAR_NETWORK, create_patterns([[0], [0]], [1, 4]), epochs=2, stages=stages),
        [0],
        [0, 0],
    )
    assert (run.weights[0, 1], run.curves[-1, 1]) == (approx(0.19), 2)
