"""A default learning rate for gradient descent, from the curvature of E at the initial weights."""

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.objective import Objective
from nnlab.engine.rng import RandomStreams

MAX_SAMPLE_SIZE = 128
POWER_ITERATIONS = 8
FINITE_DIFFERENCE_STEP = 1e-2


@np.errstate(all="ignore")
def estimate_learning_rate(
    objective: Objective, weights: Array, batch_size: int, alpha: float, mu: float
) -> float:
    """Estimate a stable η. Gradient descent is unstable above about 2 / curvature.

    Args:
        objective: The training objective.
        weights: (networks, weights): a few typical initial weight vectors.
        batch_size: Patterns in each update.
        alpha: The momentum.
        mu: The weight of the slope error.

    Returns:
        η, rounded to two significant digits.
    """
    curvature = _estimate_max_curvature(objective, weights, batch_size, mu)
    # Momentum accumulates the noise of mini-batches, and saturated units hide curvature.
    safety_factor = 1.0 if batch_size >= len(objective.patterns) else min(0.5, 1 - alpha)
    eta = safety_factor / max(np.nan_to_num(curvature, nan=1e6), 0.1 * batch_size)
    return float(f"{eta:.2g}")


def _estimate_max_curvature(
    objective: Objective, weights: Array, batch_size: int, mu: float
) -> float:
    """Estimate the largest eigenvalue of one batch's Hessian, by power iteration."""
    network_count, weight_count = weights.shape
    sample_size = min(batch_size, MAX_SAMPLE_SIZE)
    streams = RandomStreams.from_seed(0, np.arange(network_count))
    rows = streams.permutation(len(objective.patterns))[:, :sample_size]
    sample = objective.with_patterns(objective.patterns.select_rows(rows))
    mu_column = np.full((network_count, 1), mu, weights.dtype)
    share_counts = objective.network.count_weight_shares(objective.patterns.lengths)

    def compute_gradient(point: Array) -> Array:
        return sample.compute_data_gradient(point, mu_column, measure=False)[1]

    gradient = compute_gradient(weights)
    direction = streams.uniform(weight_count).astype(weights.dtype)
    for _ in range(POWER_ITERATIONS):
        direction /= np.linalg.norm(direction, axis=1, keepdims=True) + 1e-30
        displaced_gradient = compute_gradient(weights + FINITE_DIFFERENCE_STEP * direction)
        direction = (displaced_gradient - gradient) / FINITE_DIFFERENCE_STEP
        # Gradient descent averages a shared weight's gradient over its positions.
        direction /= share_counts.astype(weights.dtype)
    return np.linalg.norm(direction, axis=1).max() * batch_size / sample_size
