"""Nonlinear conjugate gradient: d = −g + β d(previous), with a line search along each d."""

from dataclasses import dataclass

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.optimizers.line_search import LineSearch, LineSearchState, TrialResult
from nnlab.engine.task import TrainingTask


def compute_polak_ribiere_beta(gradient: Array, previous_gradient: Array) -> Array:
    """Return β, clamped at 0, which restarts along the negative gradient."""
    numerator = np.vecdot(gradient, gradient - previous_gradient)
    return np.maximum(numerator / np.vecdot(previous_gradient, previous_gradient), 0)


def compute_fletcher_reeves_beta(gradient: Array, previous_gradient: Array) -> Array:
    return np.vecdot(gradient, gradient) / np.vecdot(previous_gradient, previous_gradient)


BETA_FORMULAS = {
    "polak_ribiere": compute_polak_ribiere_beta,
    "fletcher_reeves": compute_fletcher_reeves_beta,
}


class ConjugateGradientState(LineSearchState):
    cycle_index: Array  # (networks,): searches since the last steepest-descent direction


@dataclass(frozen=True)
class ConjugateGradient(LineSearch):
    options = ("formula",)
    curvature_tolerance = 0.1

    formula: str = "polak_ribiere"

    def start(self, task: TrainingTask) -> ConjugateGradientState:
        cycle_index = np.zeros(task.state.network_count, int)
        return ConjugateGradientState(**super().start(task), cycle_index=cycle_index)

    def compute_direction(self, state: ConjugateGradientState, trial: TrialResult) -> Array:
        # At most n directions can be conjugate in n dimensions, so a cycle has n searches.
        weight_count = trial.gradient.shape[1]
        cycle_index = np.where(trial.moved, (state["cycle_index"] + 1) % weight_count, 0)
        state["cycle_index"][trial.ended] = cycle_index[trial.ended]
        beta = BETA_FORMULAS[self.formula](trial.gradient, state["gradient"])
        return np.where(cycle_index > 0, beta, 0)[:, None] * state["direction"] - trial.gradient
