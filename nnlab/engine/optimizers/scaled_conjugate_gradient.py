"""Scaled conjugate gradient (Møller): a damped Newton step along d replaces the line search."""

from typing import TypedDict

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.optimizers.base import GRADIENT_TOLERANCE, Optimizer
from nnlab.engine.optimizers.conjugate_gradient import compute_polak_ribiere_beta
from nnlab.engine.task import TrainingTask

INITIAL_DAMPING = 1e-6
MIN_DAMPING = 1e-15
MAX_DAMPING = 1e20
# The length of the finite difference for the curvature. A shorter one amplifies rounding error.
MIN_PROBE_LENGTH = 1e-4


class ScaledConjugateGradientState(TypedDict):
    # (networks, weights)
    gradient: Array
    direction: Array
    # (networks,)
    value: Array
    damping: Array
    cycle_index: Array  # steps since the last steepest-descent direction
    needs_initial_evaluation: Array


class ScaledConjugateGradient(Optimizer):
    def start(self, task: TrainingTask) -> ScaledConjugateGradientState:
        weights = task.state.weights
        return ScaledConjugateGradientState(
            gradient=np.zeros_like(weights),
            direction=np.zeros_like(weights),
            value=np.zeros(len(weights)),
            damping=np.full(len(weights), INITIAL_DAMPING),
            cycle_index=np.zeros(len(weights), int),
            needs_initial_evaluation=np.ones(len(weights), bool),
        )

    def step(self, task: TrainingTask) -> Array:
        state: ScaledConjugateGradientState = task.state.optimizer
        if state["needs_initial_evaluation"].any():
            _evaluate_initial_weights(task, state)
        weights = task.state.weights
        gradient = state["gradient"]
        direction = state["direction"]
        machine_epsilon = np.finfo(weights.dtype).eps

        def displace_weights(step: Array) -> Array:
            return weights + step[:, None].astype(weights.dtype) * direction

        # Minimize a quadratic model along the direction, damped so that it is convex.
        squared_length = np.vecdot(direction, direction)
        slope = np.vecdot(gradient, direction)
        probe_step = max(MIN_PROBE_LENGTH, machine_epsilon ** (1 / 3)) / np.sqrt(squared_length)
        _, probe_gradient = task.evaluate(displace_weights(probe_step))
        curvature = np.vecdot(probe_gradient - gradient, direction) / probe_step
        is_concave = curvature + state["damping"] * squared_length <= 0
        damping = np.where(is_concave, -2 * curvature / squared_length, state["damping"])
        step = -slope / (curvature + damping * squared_length)
        trial_weights = displace_weights(step)
        trial_value, trial_gradient = task.evaluate(trial_weights)

        # Adapt the damping to the ratio of the actual to the predicted decrease of E.
        predicted_decrease = -0.5 * step * slope
        gain_ratio = np.nan_to_num((state["value"] - trial_value) / predicted_decrease, nan=-1.0)
        gain_ratio[~np.isfinite(trial_gradient).all(1)] = -1
        moved = gain_ratio > 0
        increase = (curvature / squared_length + damping) * (1 - np.maximum(gain_ratio, -10))
        damping = np.where(
            gain_ratio >= 0.75,
            damping / 4,
            np.where(gain_ratio < 0.25, damping + increase, damping),
        )
        state["damping"] = np.maximum(damping, MIN_DAMPING)

        # A step below the rounding error ends the cycle or, along the gradient, ends training.
        is_resolvable = predicted_decrease > machine_epsilon * np.abs(state["value"])
        stalled = ~moved & ~(is_resolvable & (damping < MAX_DAMPING))
        is_stationary = np.abs(gradient).max(1) <= GRADIENT_TOLERANCE
        task.state.converged |= (stalled & (state["cycle_index"] == 0)) | is_stationary
        cycle_index = np.where(stalled, 0, (state["cycle_index"] + moved) % weights.shape[1])
        state["cycle_index"] = cycle_index
        beta = np.where(cycle_index > 0, compute_polak_ribiere_beta(trial_gradient, gradient), 0)

        weights[moved] = trial_weights[moved]
        gradient[moved] = trial_gradient[moved]
        state["value"][moved] = trial_value[moved]
        conjugate_direction = beta[:, None] * direction - gradient
        is_descent = np.vecdot(conjugate_direction, gradient) < 0
        next_direction = np.where(is_descent[:, None], conjugate_direction, -gradient)
        np.copyto(direction, next_direction, where=(moved | stalled)[:, None])
        return moved


def _evaluate_initial_weights(task: TrainingTask, state: ScaledConjugateGradientState) -> None:
    mask = state["needs_initial_evaluation"]
    value, gradient = task.evaluate(task.state.weights)
    # The other networks did not need this evaluation, so it is not charged to them.
    task.state.evaluations[~mask] -= 1
    state["value"][mask] = value[mask]
    state["gradient"][mask] = gradient[mask]
    state["direction"][mask] = -gradient[mask]
    # NaN weights mark a network whose gradient overflows as diverged.
    task.state.weights[~np.isfinite(state["gradient"]).all(1)] = np.nan
    mask[:] = False
