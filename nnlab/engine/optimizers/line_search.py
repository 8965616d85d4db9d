"""Steepest descent with a line search, and the base of the other line-search optimizers."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.optimizers import strong_wolfe
from nnlab.engine.optimizers.base import GRADIENT_TOLERANCE, Optimizer
from nnlab.engine.task import TrainingTask

MAX_STEP_GROWTH = 100


class LineSearchState(strong_wolfe.WolfeState):
    gradient: Array  # (networks, weights), at the start of the search
    direction: Array  # (networks, weights)
    is_steepest_descent: Array  # (networks,): whether `direction` is the negative gradient


class TrialResult(NamedTuple):
    """The outcome of evaluating each network's trial point."""

    weight_change: Array  # (networks, weights), from the start of the search
    gradient: Array  # (networks, weights), at the trial point
    ended: Array  # (networks,): whether the search ended
    moved: Array  # (networks,): whether it ended with a nonzero step


class LineSearch(Optimizer):
    """Each step makes one evaluation, so that no network waits for the search of another.

    Attributes:
        curvature_tolerance: Wolfe's c₂.
        requires_interpolation: See `strong_wolfe.check_wolfe_conditions`.
    """

    curvature_tolerance: ClassVar[float] = 0.01
    requires_interpolation: ClassVar[bool] = True

    def start(self, task: TrainingTask) -> LineSearchState:
        weights = task.state.weights
        return LineSearchState(
            **strong_wolfe.create_state(len(weights)),
            gradient=np.zeros_like(weights),
            direction=np.zeros_like(weights),
            is_steepest_descent=np.zeros(len(weights), bool),
        )

    def step(self, task: TrainingTask) -> Array:
        state: LineSearchState = task.state.optimizer
        weights = task.state.weights
        trial_step = state["trial_step"].copy()
        weight_change = trial_step[:, None].astype(weights.dtype) * state["direction"]
        trial_weights = weights + weight_change
        value, gradient = task.evaluate(trial_weights)
        ended = strong_wolfe.check_wolfe_conditions(
            state,
            value,
            np.vecdot(gradient, state["direction"]).astype(float),
            curvature_tolerance=self.curvature_tolerance,
            requires_interpolation=self.requires_interpolation,
            machine_epsilon=np.finfo(weights.dtype).eps,
        )
        moved = ended & (trial_step > 0)
        if not ended.any():
            return moved

        stalled = ~moved & state["is_steepest_descent"]
        gradient_norm = np.abs(gradient).max(1)
        task.state.converged |= ended & (stalled | (gradient_norm <= GRADIENT_TOLERANCE))
        # NaN weights mark a network whose initial gradient overflows as diverged.
        trial_weights[~np.isfinite(gradient_norm)] = np.nan
        np.copyto(weights, trial_weights, where=ended[:, None])
        self._start_next_search(
            state, TrialResult(weight_change, gradient, ended, moved), value, trial_step
        )
        return moved

    def compute_direction(self, state: Any, trial: TrialResult) -> Array:
        """Return the next search direction, which is only used for the networks that moved.

        Networks whose search ended without moving restart along the negative gradient.
        """
        return -trial.gradient

    def guess_initial_step(self, state: LineSearchState, last_step: Array, slope: Array) -> Array:
        """Return the step whose first-order decrease equals that of the last search."""
        last_slope = state["initial_point"][:, strong_wolfe.SLOPE]
        return last_step * np.minimum(last_slope / slope, MAX_STEP_GROWTH)

    def _start_next_search(
        self, state: LineSearchState, trial: TrialResult, value: Array, last_step: Array
    ) -> None:
        gradient, ended = trial.gradient, trial.ended
        direction = self.compute_direction(state, trial)
        slope = np.vecdot(gradient, direction).astype(float)
        use_gradient = ~(trial.moved & (slope < 0))
        if (ended & use_gradient).any():
            direction[use_gradient] = -gradient[use_gradient]
            slope = np.vecdot(gradient, direction).astype(float)
        unit_length_step = 1 / np.sqrt(-slope)
        step = np.where(
            use_gradient, unit_length_step, self.guess_initial_step(state, last_step, slope)
        )
        strong_wolfe.start_search(state, ended, value, slope, np.where(np.isfinite(step), step, 0))
        np.copyto(state["gradient"], gradient, where=ended[:, None])
        np.copyto(state["direction"], direction, where=ended[:, None])
        state["is_steepest_descent"][ended] = use_gradient[ended]
