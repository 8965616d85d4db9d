"""Builders of small networks, patterns and trainers for the engine's tests."""

from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from nnlab.engine import ERRORS, OPTIMIZERS, UNITS
from nnlab.engine.classification import ClassificationRule
from nnlab.engine.network import Layer, Network
from nnlab.engine.objective import Objective
from nnlab.engine.patterns import Patterns
from nnlab.engine.rng import RandomStreams
from nnlab.engine.training.config import STATUS_NAMES, TrainingConfig
from nnlab.engine.training.trainer import Trainer

DEFAULT_HYPERPARAMETERS = {"eta": 0.1, "alpha": 0.0, "gamma": 0.0, "mu": 0.0, "epsilon": 0.0}


class LayerSpec(NamedTuple):
    unit: str
    size: int
    activation: str
    layer_options: dict
    unit_options: dict


def specify_layer(unit="sum", size=1, activation="sigmoid", **options):
    """Each option goes to the unit if it declares that option, and otherwise to the `Layer`."""
    unit_options = {name: options.pop(name) for name in UNITS[unit].options if name in options}
    return LayerSpec(unit, size, activation, options, unit_options)


def build_network(shape, *specs):
    layers = []
    for spec in specs:
        if spec.layer_options.get("direct"):
            shape = (prod(shape) + prod(layers[-1].unit.input_shape),)
        unit = UNITS[spec.unit](shape, spec.size, **spec.unit_options)
        activation = spec.activation if unit.has_activation else "linear"
        layers.append(Layer(unit, activation, **spec.layer_options))
        shape = unit.output_shape
    return Network(layers)


def create_patterns(x, t, dtype=float):
    x, t = np.asarray(x, dtype), np.asarray(t, dtype)
    return Patterns(x[None], t.reshape(1, len(x), -1))


def create_parity_patterns(bits, dtype=float):
    x = np.array(list(product([-1, 1], repeat=bits)))
    return create_patterns(x, (x > 0).sum(1) % 2 == 0, dtype)


def create_noisy_classes(count=40, inputs=4, seed=0, dtype=float):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, inputs))
    return create_patterns(x, x[:, 0] * x[:, 1] + x[:, 2] + rng.normal(size=count) > 0, dtype)


def build_trainer(
    network,
    train,
    optimizer="gradient_descent",
    epochs=1,
    *,
    error="squared",
    validation=None,
    **settings,
):
    config = TrainingConfig(
        network=network,
        error=ERRORS[error],
        optimizer=OPTIMIZERS[optimizer]() if isinstance(optimizer, str) else optimizer,
        epochs=epochs,
        classification_rule=ClassificationRule(midpoint=0.5, one_of_many=False),
        **settings,
    )
    return Trainer(
        config,
        Objective(network, config.error, train, slopes=config.slopes),
        None if validation is None else Objective(network, config.error, validation),
    )


def create_state(trainer, networks=(0,), weights=None, **hyperparameters):
    indices = np.asarray(networks)
    columns = {
        name: np.broadcast_to(value, len(indices))
        for name, value in (DEFAULT_HYPERPARAMETERS | hyperparameters).items()
    }
    if weights is not None:
        weights = np.array(weights, float, ndmin=2)
    return trainer.create_state(RandomStreams.from_seed(0, indices), columns, indices, weights)


class TrainingRun:
    """Trains the networks with these indices to completion, and holds the results."""

    def __init__(self, trainer, networks=(0,), weights=None, **hyperparameters):
        self.state = create_state(trainer, networks, weights, **hyperparameters)
        self.initial_weights = self.state["weights"].copy()
        self.curves = trainer.train_until_timeout(self.state)
        self.weights, status_codes, self.objective = trainer.get_final_result(self.state)
        self.status = [STATUS_NAMES[code] for code in status_codes]
        self.epochs = self.state["epoch"]
        self.evaluations = self.state["evaluations"]
