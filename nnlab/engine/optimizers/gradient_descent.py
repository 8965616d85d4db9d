"""Gradient descent with momentum, at a fixed or adaptive learning rate."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypedDict

import numpy as np

from nnlab.engine.dual import TensorLike
from nnlab.engine.optimizers.base import Optimizer, flush_denormals
from nnlab.engine.optimizers.learning_rates import RATES, FixedRate
from nnlab.engine.task import TrainingTask
from nnlab.engine.update_rule import ElementwiseRule


class MomentumState(TypedDict):
    velocity: TensorLike  # (networks, weights): the previous Δw


class MomentumVariables(MomentumState):
    """The state and the hyperparameters that the formula reads."""

    eta: TensorLike
    alpha: TensorLike


def compute_momentum_update(state: MomentumVariables, gradient: TensorLike) -> TensorLike:
    """Return Δw = −η g + α Δw(previous). Overwrites `gradient`."""
    state["velocity"] *= state["alpha"]
    gradient *= state["eta"]
    state["velocity"] -= gradient
    return state["velocity"]


@dataclass(frozen=True)
class GradientDescent(Optimizer):
    """`rate` names a rule in `RATES`, which documents `increase`, `decrease` and `streak`."""

    options = ("rate", "increase", "decrease", "streak", "spread_penalty")
    uses = frozenset({"eta", "alpha", "epsilon", "update", "noise"})

    rate: str = "fixed"
    increase: float | None = None
    decrease: float = 0.5
    streak: int = 3
    spread_penalty: bool = False

    @cached_property
    def rate_rule(self) -> FixedRate:
        return RATES[self.rate](increase=self.increase, decrease=self.decrease, streak=self.streak)

    @property
    def elementwise(self) -> ElementwiseRule | None:
        if self.rate != "fixed":
            return None
        return ElementwiseRule(
            weight_state_keys=("velocity",),
            scalar_state_keys=("eta", "alpha"),
            compute_update=compute_momentum_update,
            spread_penalty=self.spread_penalty,
            averages_shared_gradients=True,
        )

    def start(self, task: TrainingTask) -> Mapping[str, Any]:
        momentum = MomentumState(velocity=np.zeros_like(task.state.weights))
        return {**momentum, **self.rate_rule.create_state(task)}

    def step(self, task: TrainingTask) -> int:
        state: MomentumState = task.state.optimizer
        shares_weights = any(layer.unit.shares_weights for layer in task.objective.network.layers)
        for eta, gradient in self.rate_rule.iterate_batches(task, self.spread_penalty):
            if shares_weights:
                gradient /= task.weight_share_counts  # the mean over the positions
            # The velocity array is updated in place.
            variables = MomentumVariables(
                velocity=state["velocity"], eta=eta, alpha=task.state.alpha
            )
            task.move(compute_momentum_update(variables, gradient))
        flush_denormals(state["velocity"], task.state.epoch[0])
        return 1
