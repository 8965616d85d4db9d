"""iRPROP⁻ (Igel and Hüsken): a step size for each weight, adapted to the gradient's sign."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.optimizers.base import GRADIENT_TOLERANCE, Optimizer
from nnlab.engine.task import TrainingTask
from nnlab.engine.training.state import TrainerState

INCREASE_FACTOR = 1.2
DECREASE_FACTOR = 0.5
MIN_STEP = 1e-12


class RpropState(TypedDict):
    """Each array is (networks, weights)."""

    step_sizes: Array
    previous_signs: Array


@dataclass(frozen=True)
class Rprop(Optimizer):
    options = ("first_step", "max_step")
    uses = frozenset({"epsilon", "noise"})

    first_step: float = 0.1
    max_step: float = 50.0

    def start(self, task: TrainingTask) -> RpropState:
        weights = task.state.weights
        return RpropState(
            step_sizes=np.full_like(weights, self.first_step), previous_signs=np.zeros_like(weights)
        )

    def step(self, task: TrainingTask) -> int:
        state: RpropState = task.state.optimizer
        step_sizes = state["step_sizes"]
        for _, _, gradient in task.gradients():
            # Following the sign of a dead unit's vanishing gradient would end in overflow.
            # The negated comparison lets NaN through, so that divergence is detected.
            is_significant = ~(np.abs(gradient) <= GRADIENT_TOLERANCE)
            signs = np.where(is_significant, np.sign(gradient), 0)
            agreement = signs * state["previous_signs"]
            step_sizes *= np.where(
                agreement > 0, INCREASE_FACTOR, np.where(agreement < 0, DECREASE_FACTOR, 1)
            )
            np.clip(step_sizes, MIN_STEP, self.max_step, out=step_sizes)
            # A weight whose gradient changed sign skips one update.
            signs[agreement < 0] = 0
            state["previous_signs"] = signs
            task.move(-signs * step_sizes)
            if not (task.batch_config.has_noise or task.perturbs_batches):
                largest_step = step_sizes.max(1, where=is_significant, initial=0)
                task.state.converged |= self._find_converged(task.state, largest_step)
        return 1

    def _find_converged(self, state: TrainerState, largest_step: Array) -> Array:
        """A network has converged if its steps have shrunk to rounding error and ε is 0."""
        rounding_error = 4 * np.finfo(state.weights.dtype).eps * np.abs(state.weights).max(1)
        below_precision = largest_step <= np.maximum(rounding_error, 4 * MIN_STEP)
        return below_precision & (largest_step < self.first_step / 2) & (state.epsilon[:, 0] == 0)
