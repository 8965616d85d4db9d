"""Levenberg-Marquardt: Δw = −(H + λI)⁻¹ g, where H is the Gauss-Newton matrix of E.

The damping λ follows Nielsen's rule: it shrinks while the quadratic model predicts the decrease of
E well, and grows at an increasing rate until a step decreases E.
"""

from typing import TypedDict

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.gauss_newton import compute_gauss_newton_matrix, count_jacobian_rows
from nnlab.engine.optimizers.base import GRADIENT_TOLERANCE, Optimizer
from nnlab.engine.task import TrainingTask

# Both are relative to the largest diagonal element of H. A large initial λ keeps the first steps
# from saturating units, and the minimum keeps H + λI invertible.
INITIAL_DAMPING = 1.0
MIN_DAMPING = 1e-15
# Networks are processed in chunks whose matrices have about this many elements in total.
MAX_MATRIX_VALUES = 2**22


class LevenbergMarquardtState(TypedDict):
    gradient: Array  # (networks, weights)
    # (networks,)
    value: Array
    damping: Array  # λ; NaN until the initial weights have been evaluated


class LevenbergMarquardt(Optimizer):
    """Each step tries values of λ until E decreases, so it needs no H from an earlier step."""

    def start(self, task: TrainingTask) -> LevenbergMarquardtState:
        weights = task.state.weights
        return LevenbergMarquardtState(
            gradient=np.zeros_like(weights),
            value=np.zeros(len(weights)),
            damping=np.full(len(weights), np.nan),
        )

    def step(self, task: TrainingTask) -> Array:
        state: LevenbergMarquardtState = task.state.optimizer
        weights = task.state.weights
        if len(new := np.flatnonzero(np.isnan(state["damping"]))):
            state["value"][new], state["gradient"][new] = _evaluate_networks(
                task, new, weights[new]
            )
        gradient_norm = np.abs(state["gradient"]).max(1)
        # NaN weights mark a network whose gradient overflows as diverged.
        weights[~np.isfinite(gradient_norm)] = np.nan
        task.state.converged |= gradient_norm <= GRADIENT_TOLERANCE

        active = np.flatnonzero(np.isfinite(gradient_norm) & ~task.state.converged)
        moved = np.zeros(len(weights), bool)
        chunk_size = max(1, MAX_MATRIX_VALUES // weights.shape[1] ** 2)
        for start in range(0, len(active), chunk_size):
            networks = active[start : start + chunk_size]
            moved[_update_networks(task, state, networks)] = True
        return moved


def _update_networks(task: TrainingTask, state: LevenbergMarquardtState, networks: Array) -> Array:
    """Take a step in each of the `networks` (indices) that has not converged, and return those."""
    weights = task.state.weights
    matrices = _compute_curvature(task, networks)
    is_finite = np.isfinite(matrices).all((1, 2))
    weights[networks[~is_finite]] = np.nan
    networks, matrices = networks[is_finite], matrices[is_finite]

    scale = matrices.diagonal(axis1=1, axis2=2).max(1, initial=np.finfo(float).tiny)
    damping = state["damping"][networks]
    damping = np.where(np.isnan(damping), INITIAL_DAMPING * scale, damping)
    state["damping"][networks] = np.maximum(damping, MIN_DAMPING * scale)

    moved = [networks[:0]]
    damping_growth = 2.0
    while len(networks):
        damping = state["damping"][networks]
        gradient = state["gradient"][networks].astype(float)
        damped = matrices + damping[:, None, None] * np.eye(weights.shape[1])
        update = -np.linalg.solve(damped, gradient[..., None])[..., 0]
        predicted_decrease = 0.5 * np.vecdot(update, damping[:, None] * update - gradient)
        trial_weights = (weights[networks] + update).astype(weights.dtype)
        trial_value, trial_gradient = _evaluate_networks(task, networks, trial_weights)

        value = state["value"][networks]
        accepted = (trial_value < value) & np.isfinite(trial_gradient).all(1)
        gain_ratio = np.clip((value - trial_value) / predicted_decrease, 0, 1)
        success_factor = np.maximum(1 / 3, 1 - (2 * gain_ratio - 1) ** 3)
        state["damping"][networks] *= np.where(accepted, success_factor, damping_growth)
        damping_growth *= 2

        moved.append(networks[accepted])
        weights[moved[-1]] = trial_weights[accepted]
        state["value"][moved[-1]] = trial_value[accepted]
        state["gradient"][moved[-1]] = trial_gradient[accepted]

        # Once the predicted decrease is below the rounding error of E, no larger λ can succeed.
        rounding_error = np.finfo(weights.dtype).eps * np.abs(value)
        retries = ~accepted & (np.abs(predicted_decrease) > rounding_error)
        task.state.converged[networks[~accepted & ~retries]] = True
        networks, matrices = networks[retries], matrices[retries]
    return np.concatenate(moved)


def _evaluate_networks(task: TrainingTask, networks: Array, weights: Array) -> tuple[Array, Array]:
    """Return E and its gradient for some networks, and charge an evaluation to those alone."""
    state = task.state
    state.evaluations[networks] += 1
    objective = task.objective.select_networks(networks)
    value, gradient = objective.evaluate(weights, state.gamma[networks], state.mu[networks])
    if state.prune_mask is not None:
        gradient *= state.prune_mask[networks]
    return value, gradient


def _compute_curvature(task: TrainingTask, networks: Array) -> Array:
    """Return H for some networks. Each backward pass for the Jacobian counts as an evaluation."""
    state = task.state
    objective = task.objective.select_networks(networks)
    state.evaluations[networks] += count_jacobian_rows(objective)
    matrices = compute_gauss_newton_matrix(
        objective, state.weights[networks], state.gamma[networks], state.mu[networks]
    )
    if state.prune_mask is not None:
        mask = state.prune_mask[networks]
        matrices *= mask[:, :, None] & mask[:, None]
    return matrices
