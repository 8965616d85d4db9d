"""Learning-rate rules for gradient descent.

The adaptive rules share one formula: Δη = +a after consistent improvement, −bη after a
deterioration, and 0 otherwise.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.task import TrainingTask

# Pairs of a learning rate and a gradient.
type BatchIterator = Iterator[tuple[Array, Array]]


class ErrorTrendState(TypedDict):
    """Each array is (networks, rates), with one rate for a network or for each of its patterns."""

    learning_rate: Array
    previous_error: Array
    decrease_count: Array  # consecutive decreases of the error


class DeltaBarDeltaState(TypedDict):
    """Each array is (networks, weights)."""

    learning_rate: Array
    gradient_average: Array


@dataclass(frozen=True)
class FixedRate:
    """A constant η, and the base of the adaptive rules.

    Attributes:
        increase: The additive increase a; None means a tenth of the initial η.
        decrease: The fractional decrease b.
        streak: The consecutive decreases of the error that count as consistent improvement.
    """

    increase: float | None
    decrease: float
    streak: int

    def create_state(self, task: TrainingTask) -> Mapping[str, Any]:
        return {}

    def iterate_batches(self, task: TrainingTask, spread_penalty: bool) -> BatchIterator:
        """Yield η and the gradient for each batch of one epoch."""
        for _, _, gradient in task.gradients(spread_penalty=spread_penalty):
            yield task.state.eta, gradient

    def _adapt_rate(
        self, task: TrainingTask, eta: Array, improved: Array, worsened: Array
    ) -> Array:
        increase = np.asarray(self.increase or 0.1 * task.state.eta, eta.dtype)
        return np.where(
            worsened, eta * (1 - self.decrease), np.where(improved, eta + increase, eta)
        )

    def _track_error(
        self, task: TrainingTask, index: tuple[Array | slice, ...], error: Array
    ) -> Array:
        """Record the (networks,) `error` for the rates at `index`, and return their new values."""
        state: ErrorTrendState = task.state.optimizer
        error_change = error[:, None] - state["previous_error"][index]
        decrease_count = np.where(error_change < 0, state["decrease_count"][index] + 1, 0)
        eta = self._adapt_rate(
            task,
            state["learning_rate"][index],
            improved=decrease_count >= self.streak,
            worsened=error_change > 0,
        )
        state["learning_rate"][index] = eta
        state["decrease_count"][index] = decrease_count
        state["previous_error"][index] = error[:, None]
        return eta


def _create_error_trend_state(task: TrainingTask, rate_count: int) -> ErrorTrendState:
    shape = (task.state.network_count, rate_count)
    return ErrorTrendState(
        learning_rate=np.repeat(task.state.eta, rate_count, axis=1),
        previous_error=np.full(shape, np.nan),
        decrease_count=np.zeros(shape, int),
    )


class AdaptiveRate(FixedRate):
    """One η for each network, adapted to the change of E between epochs."""

    def create_state(self, task: TrainingTask) -> ErrorTrendState:
        return _create_error_trend_state(task, rate_count=1)

    def iterate_batches(self, task: TrainingTask, spread_penalty: bool) -> BatchIterator:
        if task.batch_count == 1 and not task.perturbs_batches:
            error, gradient = task.evaluate(task.state.weights)
            yield self._track_error(task, (), error), gradient
            return
        eta = self._track_error(task, (), task.compute_objective())
        for _, gradient in super().iterate_batches(task, spread_penalty):
            yield eta, gradient


class PerPatternRate(FixedRate):
    """One η for each pattern, adapted to the change of that pattern's error between epochs."""

    MIN_FRACTION_OF_MEAN = 0.5

    def create_state(self, task: TrainingTask) -> ErrorTrendState:
        return _create_error_trend_state(task, rate_count=task.pattern_count)

    def iterate_batches(self, task: TrainingTask, spread_penalty: bool) -> BatchIterator:
        state: ErrorTrendState = task.state.optimizer
        rates = state["learning_rate"]
        network_indices = np.arange(task.state.network_count)[:, None]
        # A low rate lets its pattern's error rise, which lowers the rate again without a bound.
        min_rate = self.MIN_FRACTION_OF_MEAN * rates.mean(1, keepdims=True)
        for rows, error, gradient in task.gradients(spread_penalty=spread_penalty, measure=True):
            index = (slice(None) if isinstance(rows, slice) else network_indices, rows)
            rates[index] = np.maximum(self._track_error(task, index, error), min_rate)
            yield rates[index], gradient


class PerConnectionRate(FixedRate):
    """Delta-bar-delta (Jacobs): a weight's η grows while its gradient keeps its average sign."""

    AVERAGE_DECAY = 0.7

    def create_state(self, task: TrainingTask) -> DeltaBarDeltaState:
        zeros = np.zeros_like(task.state.weights)
        return DeltaBarDeltaState(learning_rate=zeros + task.state.eta, gradient_average=zeros)

    def iterate_batches(self, task: TrainingTask, spread_penalty: bool) -> BatchIterator:
        state: DeltaBarDeltaState = task.state.optimizer
        average = state["gradient_average"]
        for _, gradient in super().iterate_batches(task, spread_penalty):
            agreement = np.sign(average) * gradient
            state["learning_rate"] = self._adapt_rate(
                task, state["learning_rate"], improved=agreement > 0, worsened=agreement < 0
            )
            average += (1 - self.AVERAGE_DECAY) * (gradient - average)
            yield state["learning_rate"], gradient


RATES: dict[str, type[FixedRate]] = {
    "fixed": FixedRate,
    "adaptive": AdaptiveRate,
    "per_pattern": PerPatternRate,
    "per_connection": PerConnectionRate,
}

# The options of gradient descent that these rules do not read.
UNUSED_RATE_OPTIONS = {"fixed": ("increase", "decrease", "streak"), "per_connection": ("streak",)}
