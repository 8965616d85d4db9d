"""Robustness, cost and termination of the optimizers that choose their own step size."""

import numpy as np
import pytest
from scipy.optimize import minimize

from nnlab.engine import OPTIMIZERS

from ..helpers import (
    TrainingRun,
    build_network,
    build_trainer,
    create_noisy_classes,
    create_parity_patterns,
    create_patterns,
    create_state,
    specify_layer,
)

SEARCH_OPTIMIZERS = [name for name, optimizer in OPTIMIZERS.items() if not optimizer.uses]
SECOND_ORDER_OPTIMIZERS = [name for name in SEARCH_OPTIMIZERS if name != "line_search"]
HIDDEN = {
    "sigmoid": specify_layer(size=3),
    "relu": specify_layer(size=3, activation="relu"),
    "product": specify_layer("product", 2),
    "radial": specify_layer("radial", 2),
}


def build_classifier_trainer(hidden, optimizer, epochs, dtype=float, **training_config):
    net = build_network((4,), HIDDEN[hidden], specify_layer())
    return build_trainer(
        net, create_noisy_classes(dtype=dtype), optimizer, epochs, **training_config
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("hidden", HIDDEN)
@pytest.mark.parametrize("optimizer", SEARCH_OPTIMIZERS)
def test_search_decreases_error_monotonically_with_few_evaluations(optimizer, hidden, dtype):
    run = TrainingRun(build_classifier_trainer(hidden, optimizer, 40, dtype, log_every=1), range(8))
    for index in range(8):
        errors = run.curves[run.curves[:, 0] == index, 3]
        assert np.diff(errors).max() <= 1e-6 * errors[0] < errors[0] - errors[-1]
    assert run.weights.dtype == dtype
    assert run.evaluations.sum() / run.epochs.sum() < (2 if optimizer == "lbfgs" else 5)


@pytest.mark.parametrize("hidden", HIDDEN)
def test_lbfgs_matches_scipy_objective_and_evaluations(hidden):
    trainer = build_classifier_trainer(hidden, "lbfgs", 60)
    run = TrainingRun(trainer, range(12), gamma=0.01)

    @np.errstate(all="ignore")
    def evaluate_objective(w):
        value, gradient = trainer.train.evaluate(w[None], np.array([[0.01]]), np.zeros((1, 1)))
        return value[0], gradient[0]

    options = {"maxiter": 60, "ftol": 0, "gtol": 0}
    reference = [
        minimize(evaluate_objective, w, jac=True, method="L-BFGS-B", options=options)
        for w in run.initial_weights
    ]
    assert run.objective.mean() < 1.05 * np.mean([result.fun for result in reference])
    assert run.evaluations.sum() < 1.15 * sum(result.nfev for result in reference)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("optimizer", ["conjugate_gradient", "scaled_conjugate_gradient", "lbfgs"])
def test_search_converges_at_minimum(optimizer, dtype):
    search = build_classifier_trainer("sigmoid", optimizer, 10_000, dtype)
    run = TrainingRun(search, range(6), gamma=0.05)
    assert set(run.status) == {"converged"}
    assert run.evaluations.max() < 1500
    gradient = search.train.evaluate(run.weights, run.state["gamma"], run.state["mu"])[1]
    assert np.abs(gradient).max() < 30 * np.finfo(dtype).eps ** 0.5


@pytest.mark.parametrize("optimizer", [*SECOND_ORDER_OPTIMIZERS, "rprop"])
def test_search_converges_without_finite_minimum(optimizer):
    net = build_network((3,), specify_layer(size=4), specify_layer())
    run = TrainingRun(
        build_trainer(net, create_parity_patterns(3), optimizer, 5000, error="cross_entropy"),
        range(4),
    )
    assert set(run.status) == {"converged"}
    assert run.objective.max() < 1e-10


@pytest.mark.parametrize("optimizer", SEARCH_OPTIMIZERS)
def test_search_converges_immediately_with_zero_gradient(optimizer):
    net = build_network((2,), specify_layer(size=2), specify_layer())
    run = TrainingRun(build_trainer(net, create_parity_patterns(2), optimizer, 100, init_range=0.0))
    assert (run.status, run.epochs[0], run.weights.any()) == (["converged"], 0, False)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("optimizer", SECOND_ORDER_OPTIMIZERS)
def test_search_backtracks_from_overflow(optimizer, dtype):
    x = np.geomspace(1e-6, 1e6, 9)[:, None]
    data = create_patterns(x, x**0.3, dtype)
    run = TrainingRun(
        build_trainer(build_network((1,), specify_layer("product")), data, optimizer, 200),
        weights=[0.0, 0],
    )
    assert run.weights[0, 0] == pytest.approx(0.3, abs=1e-3)


def test_lbfgs_handles_high_curvature_in_float32():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50, 3)) * [1e4, 3e4, 1e5]
    net, data = (
        build_network((3,), specify_layer(activation="linear")),
        create_patterns(x, x @ [1, 2, 3], np.float32),
    )
    run = TrainingRun(build_trainer(net, data, "lbfgs", 20), weights=np.zeros(4))
    assert run.weights[0, :3] == pytest.approx([1, 2, 3], abs=1e-3)


@pytest.mark.parametrize("optimizer", SEARCH_OPTIMIZERS)
def test_search_reports_divergence_if_initial_gradient_overflows(optimizer):
    search = build_classifier_trainer("product", optimizer, 20)
    weights = create_state(search, range(2))["weights"]
    weights[0] = 1e5
    assert TrainingRun(search, range(2), weights).status == ["diverged", "epoch_limit"]


def test_rprop_ignores_gradient_of_dead_unit():
    net = build_network((4,), specify_layer("radial", 4), specify_layer())
    run = TrainingRun(
        build_trainer(net, create_noisy_classes(100), "rprop", 600), range(12), gamma=0.01
    )
    assert "diverged" not in run.status
