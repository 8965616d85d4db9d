"""Pattern weights, against training on repeated and omitted patterns."""

from dataclasses import replace

import numpy as np
import pytest

from nnlab.engine import ERRORS
from nnlab.engine.objective import Objective
from nnlab.engine.patterns import Patterns

from .helpers import TrainingRun, build_network, build_trainer, create_noisy_classes, specify_layer

NETWORK = build_network((4,), specify_layer(size=3, activation="silu"), specify_layer())
COUNTS = np.array([[2, 0, 1, 3, 0, 1, 1, 2], [0, 1, 1, 0, 2, 2, 1, 0], [1, 1, 1, 1, 1, 1, 0, 0]])


def create_weighted_sets(patterns):
    """Return one set for each row of COUNTS, with that row as its weights."""
    sets = patterns.with_inputs(patterns.x.repeat(len(COUNTS), axis=0))
    return replace(sets, weights=COUNTS.astype(float))


def repeat_patterns(patterns, counts):
    return patterns.select_rows(np.repeat(np.arange(len(counts)), counts))


@pytest.mark.parametrize("error", ERRORS)
def test_weighted_objective_with_slopes_equals_repeated_patterns(error):
    rng = np.random.default_rng(0)
    patterns = Patterns(
        x=rng.normal(size=(1, 8, 4)),
        t=rng.random((1, 8, 1)),
        tangents=rng.normal(size=(1, 8, 2, 4)),
        slopes=rng.normal(size=(1, 8, 2, 1)),
    )
    weights = rng.normal(size=(3, NETWORK.weight_count))
    penalty = np.full((3, 1), 0.3)
    weighted = Objective(NETWORK, ERRORS[error], create_weighted_sets(patterns), slopes=True)
    value, gradient = weighted.evaluate(weights, penalty, penalty)
    for index, counts in enumerate(COUNTS):
        repeated = weighted.with_patterns(repeat_patterns(patterns, counts))
        expected_value, expected_gradient = repeated.evaluate(weights, penalty, penalty)
        assert value[index] == pytest.approx(expected_value[index])
        assert gradient[index] == pytest.approx(expected_gradient[index])


@pytest.mark.parametrize(
    "stop", [{"stop": "validation", "early_stopping_timeout": 4}, {"stop": "solved"}]
)
@pytest.mark.parametrize("optimizer", ["adam", "lbfgs"])
def test_weighted_training_equals_training_on_repeated_patterns(optimizer, stop):
    train, validation = create_noisy_classes(8), create_noisy_classes(8, seed=1)
    weights = np.random.default_rng(0).normal(size=(3, NETWORK.weight_count))

    def train_networks(indices, train, validation):
        trainer = build_trainer(
            NETWORK, train, optimizer, 200, validation=validation, log_every=1, **stop
        )
        return TrainingRun(trainer, indices, weights[indices], eta=0.05, gamma=1e-4)

    population = train_networks([0, 1, 2], *map(create_weighted_sets, (train, validation)))
    assert population.epochs.min() < population.epochs.max() < 200
    for index, counts in enumerate(COUNTS):
        expected = train_networks(
            [index], repeat_patterns(train, counts), repeat_patterns(validation, counts)
        )
        assert population.status[index] == expected.status[0]
        np.testing.assert_allclose(population.weights[index], expected.weights[0], atol=1e-6)
        curves = population.curves[population.curves[:, 0] == index]
        np.testing.assert_allclose(curves, expected.curves, atol=1e-6)
