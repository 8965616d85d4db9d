"""Learning-rate schedules."""

from math import cos, pi, prod

import numpy as np
import pytest
from pytest import approx

from nnlab.engine.schedule import Schedule
from nnlab.engine.task import BatchConfig

from .helpers import TrainingRun, build_network, build_trainer, create_patterns, specify_layer


@pytest.mark.parametrize(
    ("kind", "after_warmup"),
    [
        ("constant", [1, 1]),
        ("linear", [0.75, 0.25]),
        ("cosine", [cos(pi / 8) ** 2, cos(3 * pi / 8) ** 2]),
    ],
)
def test_factors_warm_up_then_decay(kind, after_warmup):
    factors = Schedule(kind, epochs=2, warmup=0.5).compute_factors(np.arange(2), batch_count=2)
    assert factors.tolist() == [approx([0.25, 0.75]), approx(after_warmup)]


def test_factor_multiplies_learning_rate_and_decay():
    # At x = 0 and t = 0, the gradient is 0 for the weight and b for the bias.
    trainer = build_trainer(
        build_network((1,), specify_layer(activation="linear")),
        create_patterns([[0], [0]], [0, 0]),
        epochs=2,
        batch_config=BatchConfig(batch_size=1),
        schedule=Schedule("linear", epochs=2),
    )
    run = TrainingRun(trainer, weights=[1, 1], eta=0.5, epsilon=0.1)
    factors = np.array([7, 5, 3, 1]) / 8
    assert run.weights[0] == approx([prod(1 - 0.1 * factors), prod(1 - 0.5 * factors)])
