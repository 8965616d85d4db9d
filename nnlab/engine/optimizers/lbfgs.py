"""L-BFGS: a quasi-Newton direction, with the curvature estimated from the last few steps.

This is the compact representation of Byrd, Nocedal and Schnabel, which replaces the two-loop
recursion with a few matrix products. S holds the weight differences, Y the gradient differences,
and R the triangular matrix of the products s·y in which s is no newer than y.
"""

from dataclasses import dataclass

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.optimizers.line_search import LineSearch, LineSearchState, TrialResult
from nnlab.engine.task import TrainingTask


class LbfgsState(LineSearchState):
    weight_differences: Array  # (networks, memory, weights): S, a ring buffer
    gradient_differences: Array  # (networks, memory, weights): Y
    r_inverse: Array  # (networks, memory, memory); zero in the rows and columns of unused slots
    curvature: Array  # (networks, memory): s·y
    scale: Array  # (networks, 1): the initial inverse Hessian, s·y / y·y
    next_slot: Array  # (networks,)


@dataclass(frozen=True)
class Lbfgs(LineSearch):
    options = ("memory",)
    curvature_tolerance = 0.9
    requires_interpolation = False

    memory: int = 10

    def start(self, task: TrainingTask) -> LbfgsState:
        network_count, weight_count = task.state.weights.shape
        dtype = task.state.weights.dtype
        return LbfgsState(
            **super().start(task),
            weight_differences=np.zeros((network_count, self.memory, weight_count), dtype),
            gradient_differences=np.zeros((network_count, self.memory, weight_count), dtype),
            r_inverse=np.zeros((network_count, self.memory, self.memory), dtype),
            curvature=np.zeros((network_count, self.memory), dtype),
            scale=np.ones((network_count, 1), dtype),
            next_slot=np.zeros(network_count, int),
        )

    def compute_direction(self, state: LbfgsState, trial: TrialResult) -> Array:
        gradient = trial.gradient
        clears_history = trial.ended & (~trial.moved | state["is_steepest_descent"])
        state["r_inverse"][clears_history] = 0
        self._store_pair(state, trial.weight_change, gradient - state["gradient"], trial.moved)

        s = state["weight_differences"]
        y = state["gradient_differences"]
        r_inverse = state["r_inverse"]
        q = _multiply_vectors(r_inverse, _multiply_vectors(s, gradient))
        residual = state["scale"] * (gradient - _multiply_vectors(y.mT, q))
        p = _multiply_vectors(r_inverse.mT, state["curvature"] * q - _multiply_vectors(y, residual))
        return -residual - _multiply_vectors(s.mT, p)

    def guess_initial_step(self, state: LineSearchState, last_step: Array, slope: Array) -> Array:
        return np.ones_like(slope)

    def _store_pair(self, state: LbfgsState, s: Array, y: Array, moved: Array) -> None:
        """Replace the oldest pair with (s, y), for the networks where s·y is safely positive."""
        curvature = np.vecdot(s, y)
        squared_y_norm = np.vecdot(y, y)
        rounding_error = np.finfo(s.dtype).eps * np.sqrt(np.vecdot(s, s)) * np.sqrt(squared_y_norm)
        rows = np.flatnonzero(moved & (curvature > rounding_error) & (squared_y_norm > 0))
        slots = state["next_slot"][rows]

        r_inverse = state["r_inverse"]
        r_inverse[rows, slots] = 0
        r_inverse[rows, :, slots] = 0
        column = _multiply_vectors(r_inverse, _multiply_vectors(state["weight_differences"], y))
        r_inverse[rows, :, slots] = -column[rows] / curvature[rows, None]
        r_inverse[rows, slots, slots] = 1 / curvature[rows]

        state["weight_differences"][rows, slots] = s[rows]
        state["gradient_differences"][rows, slots] = y[rows]
        state["curvature"][rows, slots] = curvature[rows]
        state["scale"][rows, 0] = curvature[rows] / squared_y_norm[rows]
        state["next_slot"][rows] = (slots + 1) % self.memory


def _multiply_vectors(matrices: Array, vectors: Array) -> Array:
    """Return the batched product of (networks, m, n) and (networks, n)."""
    return (matrices @ vectors[..., None])[..., 0]
