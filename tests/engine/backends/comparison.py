"""Helpers that compare a forced backend with the NumPy backend."""

import numpy as np
import pytest

from nnlab.engine.backends.base import ExecutionPlan
from nnlab.engine.backends.compiled.target import detect_processor
from nnlab.engine.backends.registry import create_trainer

from ..helpers import TrainingRun, create_patterns

requires_kernels = pytest.mark.skipif(not detect_processor(), reason="needs the extra `fast`")
# More networks than lanes, and no multiple of them.
NETWORKS = range(19)
HYPERPARAMETERS = {
    "eta": np.linspace(0.01, 0.03, len(NETWORKS)),
    "alpha": 0.7,
    "gamma": 0.02,
    "epsilon": 0.001,
}


def force_backend(reference, backend="compiled", thread_count=1, **plan_options):
    """Return a trainer for the same experiment as `reference`, on another backend."""
    plan = ExecutionPlan(backend=backend, tile_size=1, seconds=1, **plan_options)
    trainer = create_trainer(
        reference.training_config, reference.train, reference.validation, plan, thread_count
    )
    assert backend != "compiled" or trainer.train.kernel
    return trainer


def assert_same_training(reference, trainer, networks=NETWORKS, tolerance=1e-9, **hyperparameters):
    expected = TrainingRun(reference, networks, **hyperparameters)
    actual = TrainingRun(trainer, networks, **hyperparameters)
    assert actual.status == expected.status
    assert list(actual.epochs) == list(expected.epochs)
    assert list(actual.evaluations) == list(expected.evaluations)
    is_finite = np.array(actual.status) != "diverged"
    assert np.abs(expected.weights - expected.initial_weights)[is_finite].max() > 1e-3

    def assert_close(actual_values, expected_values):
        np.testing.assert_allclose(actual_values, expected_values, rtol=tolerance, atol=tolerance)

    assert_close(actual.weights[is_finite], expected.weights[is_finite])
    assert_close(actual.objective[is_finite], expected.objective[is_finite])
    if is_finite.all():
        assert_close(actual.curves, expected.curves)
    return actual


def create_three_classes(count, *input_shape, seed=0, dtype=float):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, *input_shape))
    return create_patterns(x, np.eye(3)[rng.integers(3, size=count)], dtype)
