"""Adam (Kingma and Ba): Δw = −η m̂ / (√v̂ + 10⁻⁸), from moving averages of g and g²."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from nnlab.engine.dual import TensorLike
from nnlab.engine.optimizers.base import Optimizer, flush_denormals
from nnlab.engine.task import TrainingTask
from nnlab.engine.update_rule import ElementwiseRule

DENOMINATOR_EPSILON = 1e-8


class AdamState(TypedDict):
    # (networks, weights)
    first_moment: TensorLike
    second_moment: TensorLike
    # (networks, 1). The last two fold the bias corrections into 10⁻⁸ and into −η.
    bias_correction1: TensorLike  # 1 − β₁ᵗ
    bias_correction2: TensorLike  # 1 − β₂ᵗ
    scaled_epsilon: TensorLike
    step_size: TensorLike


class AdamVariables(AdamState):
    """The state and the hyperparameter that the formulas read."""

    eta: TensorLike


@dataclass(frozen=True)
class Adam(Optimizer):
    options = ("beta1", "beta2", "spread_penalty")
    uses = frozenset({"eta", "epsilon", "update", "noise"})

    beta1: float = 0.9
    beta2: float = 0.999
    spread_penalty: bool = False

    @property
    def elementwise(self) -> ElementwiseRule:
        return ElementwiseRule(
            weight_state_keys=("first_moment", "second_moment"),
            scalar_state_keys=(
                "eta",
                "bias_correction1",
                "bias_correction2",
                "scaled_epsilon",
                "step_size",
            ),
            compute_update=self.compute_update,
            update_step_scalars=self.update_step_scalars,
            spread_penalty=self.spread_penalty,
        )

    def start(self, task: TrainingTask) -> AdamState:
        state = task.state
        return AdamState(
            first_moment=np.zeros_like(state.weights),
            second_moment=np.zeros_like(state.weights),
            bias_correction1=np.zeros_like(state.eta),
            bias_correction2=np.zeros_like(state.eta),
            scaled_epsilon=np.zeros_like(state.eta),
            step_size=np.zeros_like(state.eta),
        )

    def step(self, task: TrainingTask) -> int:
        rule = self.elementwise
        for _, _, gradient in task.gradients(spread_penalty=self.spread_penalty):
            rule.update_step_scalars(task.state)
            task.move(rule.compute_update(task.state, gradient))
        state: AdamState = task.state.optimizer
        flush_denormals(state["first_moment"], task.state.epoch[0])
        return 1

    def update_step_scalars(self, state: AdamVariables) -> None:
        """Advance the bias corrections. Each is the moving average of 1, starting from 0."""
        state["bias_correction1"] += (1 - self.beta1) * (1 - state["bias_correction1"])
        state["bias_correction2"] += (1 - self.beta2) * (1 - state["bias_correction2"])
        root_correction = np.sqrt(state["bias_correction2"])
        state["scaled_epsilon"] = DENOMINATOR_EPSILON * root_correction
        state["step_size"] = -state["eta"] * root_correction / state["bias_correction1"]

    def compute_update(self, state: AdamVariables, gradient: TensorLike) -> TensorLike:
        """Update the moments and return Δw, which reuses the memory of `gradient`."""
        state["first_moment"] *= self.beta1
        state["first_moment"] += (1 - self.beta1) * gradient
        gradient *= gradient
        gradient *= 1 - self.beta2
        state["second_moment"] *= self.beta2
        state["second_moment"] += gradient
        denominator = np.sqrt(state["second_moment"], out=gradient)
        denominator += state["scaled_epsilon"]
        update = np.divide(state["first_moment"], denominator, out=denominator)
        update *= state["step_size"]
        return update
