"""The span backend, against the NumPy backend."""

import numpy as np
import pytest

from nnlab.engine.backends.span import SpanTask, get_unsupported_reason
from nnlab.engine.patterns import Patterns
from nnlab.engine.schedule import Schedule
from nnlab.engine.training.trainer import Trainer

from ..helpers import (
    TrainingRun,
    build_network,
    build_trainer,
    create_noisy_classes,
    create_state,
    specify_layer,
)
from .comparison import (
    HYPERPARAMETERS,
    NETWORKS,
    assert_same_training,
    create_three_classes,
    force_backend,
)


def build_wide_trainer(**settings):
    network = build_network((60,), specify_layer(size=4, activation="tanh"), specify_layer(size=3))
    return build_trainer(network, create_three_classes(25, 60), epochs=70, **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {
            "stop": "validation",
            "early_stopping_timeout": 5,
            "validation": create_three_classes(9, 60, seed=1),
        },
    ],
    ids=["fixed_epochs", "early_stopping"],
)
def test_span_matches_numpy(settings):
    reference = build_wide_trainer(**settings)
    assert_same_training(reference, force_backend(reference, "span"), **HYPERPARAMETERS)


def test_pausing_changes_no_weight():
    trainer = force_backend(build_wide_trainer(), "span")
    state = create_state(trainer, NETWORKS, **HYPERPARAMETERS)
    while trainer.find_unfinished(state).any():
        trainer.train_until_timeout(state, 0)
    expected = TrainingRun(trainer, NETWORKS, **HYPERPARAMETERS)
    np.testing.assert_array_equal(state["weights"], expected.weights)


@pytest.mark.parametrize("set_count", [1, 3])
def test_span_matches_numpy_with_pattern_weights_schedule_and_no_bias(set_count):
    rng = np.random.default_rng(0)
    patterns = Patterns(
        x=rng.normal(size=(set_count, 6, 20)),
        t=rng.random((set_count, 6, 1)),
        weights=rng.random((set_count, 6)),
    )
    network = build_network((20,), specify_layer(size=3, has_bias=False), specify_layer())
    trainer = build_trainer(network, patterns, epochs=30, schedule=Schedule("cosine", 30, 0.2))
    assert get_unsupported_reason(trainer.training_config, trainer.train) is None
    span_trainer = Trainer(trainer.training_config, trainer.train, None, SpanTask)
    expected, actual = (
        TrainingRun(each, range(3), alpha=0.5, gamma=0.01, epsilon=0.01).weights
        for each in (trainer, span_trainer)
    )
    np.testing.assert_allclose(actual, expected, atol=1e-12)


def test_span_declines_dropout():
    network = build_network((20,), specify_layer(size=3, dropout=0.1), specify_layer())
    trainer = build_trainer(network, create_noisy_classes(6, inputs=20))
    assert "dropout" in get_unsupported_reason(trainer.training_config, trainer.train)
