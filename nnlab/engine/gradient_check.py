"""A comparison of backpropagation with central finite differences."""

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.objective import Objective

TOLERANCE = 1e-5
# Tried in turn: a large step can cross a ReLU's kink, and a small one amplifies rounding error.
STEP_SIZES = (1e-6, 1e-4, 1e-8)


def compute_gradient_error(
    objective: Objective,
    weights: Array,
    gamma: float = 0.0,
    mu: float = 0.0,
    sample_size: int = 24,
) -> float:
    """Return the largest error of the gradient, relative to the gradient of its layer.

    Args:
        objective: An objective on float64 patterns.
        weights: (weights,): the float64 weights of one network.
        gamma: The weight penalty γ.
        mu: The weight μ of the slope error.
        sample_size: The number of weights to check in each layer.
    """

    def evaluate_points(points: Array) -> tuple[Array, Array]:
        ones = np.ones((len(points), 1))
        return objective.evaluate(points, gamma * ones, mu * ones)

    def estimate_derivative(index: int, step: float) -> float:
        points = np.stack([weights, weights])
        points[:, index] += step, -step
        upper_value, lower_value = evaluate_points(points)[0]
        return (upper_value - lower_value) / (2 * step)

    (value,), (gradient,) = evaluate_points(weights[None])
    network = objective.network
    rng = np.random.default_rng(0)
    index_matrices = network.get_layer_matrices(np.arange(network.weight_count)[None])
    max_error = 0.0
    for layer, index_matrix in zip(network.layers, index_matrices, strict=True):
        trainable_indices = index_matrix if layer.has_bias else index_matrix[..., :-1]
        layer_indices = trainable_indices.ravel()
        # Always include the first unit's bias, which a random sample would usually miss.
        first_bias_index = trainable_indices[0, 0, -1]
        scale = np.abs(gradient[layer_indices]).max() + 1e-6 * abs(value) + 1e-300
        for index in np.union1d(rng.permutation(layer_indices)[:sample_size], first_bias_index):
            error = np.nan
            for step in STEP_SIZES:
                error = np.fmin(
                    error, abs(estimate_derivative(index, step) - gradient[index]) / scale
                )
                if error < TOLERANCE / 10:
                    break
            max_error = float(np.maximum(max_error, error))  # propagates NaN
    return max_error
