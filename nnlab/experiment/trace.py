"""`nnlab trace`: the intermediate values of a network's first weight updates.

Nothing is recomputed here. The real trainer runs with a task and a network that record what
passes through them, so a trace shows the arithmetic that `nnlab train` does.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nnlab import limits
from nnlab.array_types import Array
from nnlab.config import Config
from nnlab.engine.backends.selection import ExecutionPlan
from nnlab.engine.dual import TensorLike, get_primal
from nnlab.engine.network import LayerCache, Network
from nnlab.engine.task import TrainingTask
from nnlab.engine.training.trainer import Trainer
from nnlab.engine.units.embedding import Embedding
from nnlab.engine.units.product import ProductCache
from nnlab.execution.tiles import NetworkGroup, Tile, select_initial_weights
from nnlab.execution.worker import create_initial_state, get_validation_objective
from nnlab.experiment.check import build_validated_setup
from nnlab.model.training_setup import TrainingSetup

_SMALL_NETWORK_HINT = "For a small network, add 'architecture=[{size: 3}, sum]'"


class LayerValues(NamedTuple):
    """One layer's signals for one pattern. Except `inputs`, each has the shape (units,)."""

    inputs: Array
    net: Array
    output: Array
    delta: Array  # δ = −∂E/∂net, so that Δw = η δ x
    log_magnitude: Array | None  # product units: U
    phase: Array | None  # product units: V


class PatternValues(NamedTuple):
    pattern_index: int  # among the training patterns
    target: Array  # (outputs,)
    error: float
    layers: list[LayerValues]


@dataclass(frozen=True)
class Update:
    """One weight update. Each array is flat, with the shape (weights,).

    Attributes:
        epoch: counted from 1.
        pattern_count: the size of the batch.
        patterns: the values of its first few patterns.
        error: the batch's error before the update, without the weight penalty.
        data_gradient: the derivative of that error.
        gradient: what the optimizer received, which adds the derivative of the penalty.
        momentum: α Δw(previous), or None if the optimizer has no such term.
        change: Δw.
        new_weights: (1 − ε) w + Δw.
        schedule_factor: multiplies ε and the optimizer's step; `change` includes it.
    """

    epoch: int
    pattern_count: int
    patterns: list[PatternValues]
    error: float
    weights: Array
    data_gradient: Array
    gradient: Array
    momentum: Array | None
    change: Array
    new_weights: Array
    schedule_factor: float = 1.0


@dataclass(frozen=True)
class Trace:
    """The updates are fewer than `requested_count` if training stopped first."""

    setup: TrainingSetup
    updates: list[Update]
    requested_count: int


def trace_updates(
    config: Config, *, update_count: int, max_pattern_count: int, network_index: int = 0
) -> Trace:
    """Train one network for its first updates, and return their intermediate values.

    Args:
        config: the experiment. Its optimizer must compute each update from one gradient.
        update_count: the number of updates.
        max_pattern_count: the number of patterns in each batch whose signals are retained.
        network_index: which of the config's `repeats` to train.
    """
    setup = build_validated_setup(config)
    _check_traceable(setup, network_index)
    repeats = np.array([network_index])
    plan = ExecutionPlan(backend="numpy", tile_size=1, seconds=0)
    tile = Tile(0, NetworkGroup(config), plan, repeats, select_initial_weights(setup, repeats))
    objective = copy(setup.get_objective("train", repeats))
    objective.network = _RecordingNetwork(setup.network.layers)
    updates: list[Update] = []

    class RecordingTask(_RecordingTask):
        pattern_limit = max_pattern_count

        def on_update(self, update: Update) -> None:
            updates.append(update)
            if len(updates) == update_count:
                raise _TraceComplete

    validation = get_validation_objective(setup, tile)
    trainer = Trainer(setup.training_config, objective, validation, RecordingTask)
    with suppress(_TraceComplete):
        trainer.train_until_timeout(create_initial_state(trainer, setup, tile))
    return Trace(setup, updates, update_count)


class _TraceComplete(Exception):
    """Ends training in the middle of an epoch."""


class _BackwardPass(NamedTuple):
    caches: list[LayerCache]
    deltas: list[TensorLike]  # ∂E/∂net, from the last layer to the first
    gradient: Array


class _RecordingNetwork(Network):
    """Retains the signals of each backward pass. A large batch takes several passes."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.passes: list[_BackwardPass] = []
        self._deltas: list[TensorLike] = []

    def backward(self, weights: Array, caches: list[LayerCache], delta: TensorLike) -> Array:
        self._deltas = [delta]
        gradient = super().backward(weights, caches, delta)
        self.passes.append(_BackwardPass(caches, list(self._deltas), gradient.copy()))
        return gradient

    def compute_net_delta(
        self, index: int, cache: LayerCache, grad_result: TensorLike
    ) -> TensorLike:
        delta = super().compute_net_delta(index, cache, grad_result)
        self._deltas.append(delta)
        return delta


class _RecordingTask(TrainingTask, ABC):
    """Records each gradient that the optimizer obtains, and the update that follows it."""

    pattern_limit: int
    _pending_update: Update

    @abstractmethod
    def on_update(self, update: Update) -> None: ...

    def gradients(
        self, *, spread_penalty: bool = False, measure: bool = False
    ) -> Iterator[tuple[Array | slice, Array, Array]]:
        self._passes.clear()
        for rows, error, gradient in super().gradients(spread_penalty=spread_penalty, measure=True):
            self._record_gradient(rows, float(error[0]), gradient)
            yield rows, error, gradient
            self._passes.clear()

    def evaluate(self, weights: Array) -> tuple[Array, Array]:
        self._passes.clear()
        value, gradient = super().evaluate(weights)
        penalty = self.state.gamma[0, 0] * np.square(weights * self._decay_mask).sum()
        self._record_gradient(slice(None), float(value[0] - penalty), gradient)
        return value, gradient

    def move(self, update: Array) -> None:
        super().move(update)
        factor = float(self._get_schedule_factor()) if self.schedule else 1.0
        self.on_update(
            replace(
                self._pending_update,
                change=factor * update[0],
                new_weights=self.state.weights[0].copy(),
                schedule_factor=factor,
            )
        )

    @property
    def _passes(self) -> list[_BackwardPass]:
        assert isinstance(self.objective.network, _RecordingNetwork)
        return self.objective.network.passes

    def _record_gradient(self, rows: Array | slice, error: float, gradient: Array) -> None:
        state = self.state
        pattern_indices = np.arange(self.pattern_count)[rows].ravel()
        velocity = state.optimizer.get("velocity")
        weights = state.weights[0].copy()
        self._pending_update = Update(
            epoch=int(state.epoch[0]) + 1,
            pattern_count=len(pattern_indices),
            patterns=self._select_pattern_values(pattern_indices),
            error=error,
            weights=weights,
            data_gradient=np.sum([each.gradient[0] for each in self._passes], axis=0),
            gradient=gradient[0].copy(),
            momentum=None if velocity is None else (state.alpha * velocity)[0],
            change=np.zeros_like(weights),
            new_weights=weights,
        )

    def _select_pattern_values(self, pattern_indices: Array) -> list[PatternValues]:
        caches, deltas, _ = self._passes[0]
        outputs = get_primal(caches[-1].result)
        pattern_indices = pattern_indices[: outputs.shape[2]]
        targets = self.objective.patterns.t[:, pattern_indices].mT
        errors = self.objective.error.value(get_primal(caches[-1].net), outputs, targets)
        return [
            PatternValues(
                pattern_index=int(pattern_index),
                target=targets[0, :, column],
                error=float(errors[0, :, column].sum()),
                layers=[
                    _select_layer_values(cache, delta, column)
                    for cache, delta in zip(caches, reversed(deltas), strict=True)
                ],
            )
            for column, pattern_index in enumerate(pattern_indices[: self.pattern_limit])
        ]


def _check_traceable(setup: TrainingSetup, network_index: int) -> None:
    config, experiment = setup.config, setup.experiment
    assert experiment.optimizer
    if "update" not in setup.training_config.optimizer.uses:
        raise config.create_error(
            "optimizer",
            f"must be gradient_descent or adam for a trace; got {experiment.optimizer.kind}. "
            "Add optimizer=gradient_descent",
        )
    for index, layer in enumerate(setup.network.layers):
        if layer.unit.shares_weights:
            raise config.create_error(
                f"architecture.{index}.unit", "shares weights, which a trace cannot tabulate"
            )
        if isinstance(layer.unit, Embedding):
            raise config.create_error(
                f"architecture.{index}.unit",
                f"is an embedding, which a trace cannot tabulate. {_SMALL_NETWORK_HINT}",
            )
    if setup.network.weight_count > limits.MAX_TRACED_WEIGHTS:
        raise config.create_error(
            "architecture",
            f"must have at most {limits.MAX_TRACED_WEIGHTS:,} weights for a trace, which has a "
            f"row for each; got {setup.network.weight_count:,}. {_SMALL_NETWORK_HINT}",
        )
    if network_index >= experiment.repeats:
        raise config.create_error(
            "repeats", f"must exceed --network {network_index}; got {experiment.repeats}"
        )


def _select_layer_values(cache: LayerCache, delta: TensorLike, column: int) -> LayerValues:
    def select_pattern(signal: TensorLike) -> Array:
        return get_primal(signal)[0, :, column].copy()

    log_magnitude = phase = None
    if isinstance(cache.forward_cache, ProductCache):
        magnitude, angle, _ = cache.forward_cache
        phase = select_pattern(angle) / np.pi
        log_magnitude = 0 * phase if magnitude is None else np.log(select_pattern(magnitude))
    return LayerValues(
        inputs=select_pattern(cache.x),
        net=select_pattern(cache.net),
        output=select_pattern(cache.result),
        delta=-select_pattern(delta),
        log_magnitude=log_magnitude,
        phase=phase,
    )
