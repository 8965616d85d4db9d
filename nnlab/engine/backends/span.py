"""A backend for full-batch gradient descent with fewer patterns than inputs.

The gradient of a first summing layer is a linear combination of the patterns, and weight decay
only rescales. So the weights keep the form w = c w₀ + Σ a x, and the same update rule can train
the coefficients c and a, which are far fewer than the weights.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypedDict

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.backends.multi_epoch import MultiEpochTask
from nnlab.engine.dual import TensorLike
from nnlab.engine.linalg import batched_matmul, sum_over_patterns
from nnlab.engine.network import Block, Network
from nnlab.engine.objective import Objective
from nnlab.engine.optimizers import Optimizer
from nnlab.engine.optimizers.gradient_descent import GradientDescent, MomentumState
from nnlab.engine.task import TrainingTask
from nnlab.engine.training.config import TrainingConfig
from nnlab.engine.training.state import TrainerState
from nnlab.engine.units import Unit
from nnlab.engine.units.summing import Sum


def get_unsupported_reason(training_config: TrainingConfig, train: Objective) -> str | None:
    """Return why this backend cannot train the experiment, or None if it can."""
    layers = training_config.network.layers
    patterns = train.patterns
    batch_config = training_config.batch_config
    optimizer = training_config.optimizer
    requirements = {
        "gradient descent at a fixed rate": (
            type(optimizer) is GradientDescent and optimizer.elementwise is not None
        ),
        "batch updates": (batch_config.batch_size or len(patterns)) >= len(patterns),
        "summing units first, with no direct connections": (
            type(layers[0].unit) is Sum and not any(layer.direct for layer in layers)
        ),
        "fewer patterns than inputs": len(patterns) < layers[0].unit.fan_in,
        "training without slopes, noise, stages, restarts or pruning": not (
            training_config.slopes
            or batch_config.has_noise
            or training_config.stages
            or training_config.restart
            or training_config.prune
        ),
        "training without dropout or augmentation": not (
            training_config.network.has_dropout or batch_config.augmentation
        ),
    }
    return next((f"it needs {text}" for text, is_met in requirements.items() if not is_met), None)


class GramFeatures(NamedTuple):
    gram_matrix: Array  # (sets, patterns, patterns): the dot products of the patterns
    initial_net: Array  # (networks, size, patterns): w₀ · x


class GramUnit(Unit):
    """A summing unit whose parameters are each pattern's a, then c, then the bias."""

    def forward(self, w: Array, features: GramFeatures) -> tuple[TensorLike, None]:
        net = batched_matmul(w[..., :-2], features.gram_matrix)
        net += w[..., -2:-1] * features.initial_net
        net += w[..., -1:]
        return net, None

    def backward(
        self, w: Array, x: TensorLike | None, features: Any, forward_cache: Any, delta: TensorLike
    ) -> tuple[Array, None]:
        # Not ∂E/∂a: these are the coefficients of ∂E/∂w = Σ δ x, which has no term in w₀.
        columns = [delta, np.zeros_like(w[..., :1]), sum_over_patterns(delta)]
        return np.concatenate(columns, axis=2), None


class GramObjective(Objective):
    """The objective of a network that begins with a `GramUnit`, on one precomputed block."""

    def __init__(self, network: Network, original: Objective, features: GramFeatures) -> None:
        super().__init__(network, original.error, original.patterns)
        self._features = features

    def _prepare_blocks(self, slopes: bool) -> Iterator[Block]:
        t = np.ascontiguousarray(self.patterns.t.swapaxes(1, 2))
        weights = self.patterns.weights
        pattern_weights = None if weights is None else weights[:, None]
        yield (
            Block(
                x=None,
                features=self._features,
                t=t,
                lengths=None,
                slopes=None,
                pattern_weights=pattern_weights,
            )
        )


class SpanState(TypedDict):
    initial_weights: Array  # (networks, size, fan_in): w₀
    weights: Array  # the flat weights, with coefficients in place of the first layer's
    velocity: Array  # of `weights`


class SpanTask(MultiEpochTask):
    """Trains the coefficients, and reconstructs the weights from them after each call."""

    def train_epochs(self, optimizer: Optimizer, epochs: int) -> None:
        state = self.state
        if not state.backend:
            state.backend = self._create_span_state()
        task = self._coefficient_task
        task.state = self._get_coefficient_state()
        for offset in range(epochs):
            task.state.epoch = state.epoch + offset
            optimizer.step(task)
        self._reconstruct_weights(state.backend)

    @property
    def _inputs(self) -> Array:
        """(sets, patterns, inputs)."""
        x = self.objective.patterns.x
        return x.reshape(*x.shape[:2], -1)

    def _create_span_state(self) -> SpanState:
        weights = self.state.weights
        first_matrix = self.objective.network.get_layer_matrices(weights)[0]
        coefficients = np.zeros((*first_matrix.shape[:2], self.pattern_count + 2), weights.dtype)
        coefficients[..., -2] = 1
        coefficients[..., -1] = first_matrix[..., -1]
        later_layers = weights[:, first_matrix[0].size :]
        span_weights = np.concatenate([coefficients.reshape(len(weights), -1), later_layers], 1)
        return SpanState(
            initial_weights=first_matrix[..., :-1].copy(),
            weights=span_weights,
            velocity=np.zeros_like(span_weights),
        )

    def _get_coefficient_state(self) -> TrainerState:
        """Return a view of the state in which the coefficients are the weights."""
        span: SpanState = self.state.backend
        momentum = MomentumState(velocity=span["velocity"])
        return replace(self.state, weights=span["weights"], optimizer=momentum)

    def _reconstruct_weights(self, span: SpanState) -> None:
        weights = self.state.weights
        first_matrix = self.objective.network.get_layer_matrices(weights)[0]
        span_network = self._coefficient_task.objective.network
        coefficients = span_network.get_layer_matrices(span["weights"])[0]
        first_matrix[..., :-1] = (
            batched_matmul(coefficients[..., :-2], self._inputs)
            + coefficients[..., -2:-1] * span["initial_weights"]
        )
        first_matrix[..., -1] = coefficients[..., -1]
        weights[:, first_matrix[0].size :] = span["weights"][:, coefficients[0].size :]

    @cached_property
    def _coefficient_task(self) -> TrainingTask:
        span: SpanState = self.state.backend
        first_layer, *later_layers = self.objective.network.layers
        unit = GramUnit((self.pattern_count + 1,), first_layer.unit.size)
        network = Network([replace(first_layer, unit=unit), *later_layers])
        transposed_inputs = self._inputs.swapaxes(1, 2)
        features = GramFeatures(
            gram_matrix=self._inputs @ transposed_inputs,
            initial_net=batched_matmul(span["initial_weights"], transposed_inputs),
        )
        objective = GramObjective(network, self.objective, features)
        return TrainingTask(
            self._get_coefficient_state(), objective, self.batch_config, self.schedule
        )
