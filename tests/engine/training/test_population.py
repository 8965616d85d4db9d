"""A network's result depends on its index, but not on other networks, pauses or logging."""

import numpy as np
import pytest

from nnlab.engine import OPTIMIZERS
from nnlab.engine.optimizers.learning_rates import RATES
from nnlab.engine.patterns import Patterns
from nnlab.engine.task import BatchConfig
from nnlab.engine.training.config import PruneConfig, RestartConfig, Stage

from ..helpers import (
    TrainingRun,
    build_network,
    build_trainer,
    create_noisy_classes,
    create_state,
    specify_layer,
)

NET = build_network((4,), specify_layer(size=3), specify_layer())
OPTIMIZER_VARIANTS = {name: optimizer() for name, optimizer in OPTIMIZERS.items()} | {
    rate: OPTIMIZERS["gradient_descent"](rate=rate) for rate in RATES if rate != "fixed"
}
SCENARIOS = {
    "default": {},
    "interventions": {
        "restart": RestartConfig(4, 0.15),
        "prune": PruneConfig(3, 0.1),
        "stages": (Stage(3, np.arange(5)), Stage(5, np.arange(3, 10))),
    },
    "early_stopping": {
        "stop": "validation",
        "early_stopping_timeout": 3,
        "validation": create_noisy_classes(9, seed=1),
    },
}


def build_stochastic_trainer(method, epochs=16, data=None, **training_config):
    """Use noise and shuffled mini-batches if the optimizer supports them."""
    optimizer = OPTIMIZER_VARIANTS[method]
    noise = 0.02 * ("noise" in optimizer.uses)
    update = (1 if method == "per_pattern" else 5) if "update" in optimizer.uses else None
    batch_config = BatchConfig(update, True, noise, noise, 10)
    return build_trainer(
        NET,
        data or create_noisy_classes(12),
        optimizer,
        epochs,
        batch_config=batch_config,
        **training_config,
    )


def assert_same_result(single, population, index):
    np.testing.assert_allclose(single.weights[0], population.weights[index], rtol=1e-6, atol=1e-6)
    assert single.status[0] == population.status[index]
    assert single.epochs[0] == population.epochs[index]
    assert single.evaluations[0] == population.evaluations[index]


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("method", OPTIMIZER_VARIANTS)
def test_network_result_is_independent_of_population(method, scenario):
    gamma = np.linspace(0, 0.02, 201)
    population = TrainingRun(
        build_stochastic_trainer(method, **SCENARIOS[scenario]), range(201), gamma=gamma, alpha=0.5
    )
    assert len(np.unique(population.objective)) == 201
    for index in (0, 77, 200):
        single = TrainingRun(
            build_stochastic_trainer(method, **SCENARIOS[scenario]),
            [index],
            gamma=gamma[index],
            alpha=0.5,
        )
        assert_same_result(single, population, index)


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("method", OPTIMIZER_VARIANTS)
def test_pausing_after_every_step_gives_identical_results(method, scenario):
    uninterrupted = TrainingRun(
        build_stochastic_trainer(method, **SCENARIOS[scenario]), range(5), gamma=0.01, alpha=0.5
    )
    resumed, points = build_stochastic_trainer(method, **SCENARIOS[scenario]), []
    state = create_state(resumed, range(5), gamma=0.01, alpha=0.5)
    while resumed.find_unfinished(state).any():
        points.append(resumed.train_until_timeout(state, seconds=0))
        # As with a checkpoint, only the arrays are retained.
        resumed = build_stochastic_trainer(method, **SCENARIOS[scenario])
        state = {name: array.copy() for name, array in state.items()}
    assert len(points) > 3
    np.testing.assert_array_equal(resumed.get_final_result(state)[0], uninterrupted.weights)
    np.testing.assert_array_equal(state["evaluations"], uninterrupted.evaluations)
    np.testing.assert_array_equal(np.concatenate(points), uninterrupted.curves)


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("method", OPTIMIZER_VARIANTS)
def test_extended_run_matches_uninterrupted_run(method, scenario):
    state = TrainingRun(
        build_stochastic_trainer(method, 12, **SCENARIOS[scenario]), range(4), alpha=0.5
    ).state
    longer = build_stochastic_trainer(method, 18, **SCENARIOS[scenario])
    longer.train_until_timeout(state)
    uninterrupted = TrainingRun(
        build_stochastic_trainer(method, 18, **SCENARIOS[scenario]), range(4), alpha=0.5
    )
    np.testing.assert_allclose(
        longer.get_final_result(state)[0], uninterrupted.weights, rtol=1e-6, atol=1e-6
    )


@pytest.mark.parametrize("method", OPTIMIZER_VARIANTS)
def test_logging_does_not_affect_weights(method):
    sparse_log, dense_log = (
        TrainingRun(build_stochastic_trainer(method, log_every=n), range(3)) for n in (100, 1)
    )
    np.testing.assert_allclose(sparse_log.weights, dense_log.weights, rtol=1e-6, atol=1e-6)
    assert sorted(dense_log.curves[dense_log.curves[:, 0] == 2, 1]) == list(
        range(dense_log.epochs[2] + 1)
    )


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("method", OPTIMIZER_VARIANTS)
def test_per_network_patterns_match_separate_training(method, scenario):
    sets = [create_noisy_classes(12, seed=seed) for seed in range(4)]
    data = Patterns(np.concatenate([s.x for s in sets]), np.concatenate([s.t for s in sets]))
    population = TrainingRun(
        build_stochastic_trainer(method, data=data, **SCENARIOS[scenario]), range(4)
    )
    assert_same_result(
        TrainingRun(build_stochastic_trainer(method, data=sets[2], **SCENARIOS[scenario]), [2]),
        population,
        2,
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("update", [None, 1])
def test_divergence_does_not_affect_other_networks(update, dtype):
    net = build_network(
        (4,), specify_layer(size=3, activation="linear"), specify_layer(activation="linear")
    )

    def train_networks(indices, eta):
        data, batch_config = create_noisy_classes(12, dtype=dtype), BatchConfig(update)
        return TrainingRun(
            build_trainer(net, data, epochs=30, batch_config=batch_config), indices, eta=eta
        )

    population = train_networks(range(3), [0.01, 50, 0.01])
    assert population.status == ["epoch_limit", "diverged", "epoch_limit"]
    assert population.epochs[1] < 30
    np.testing.assert_allclose(
        population.weights[[0, 2]], train_networks([0, 2], 0.01).weights, atol=1e-5
    )
