"""The Gauss-Newton approximation of the Hessian of E.

It is Σ Jᵀ Λ J over the patterns, plus the Hessian of the weight penalty. J is the Jacobian of a
pattern's outputs and slopes with respect to the weights, and Λ the Hessian of its error with
respect to those outputs and slopes.

Backpropagation sums over the patterns, so J is computed by treating each pair of a network and a
pattern as a network with a single pattern. That works for every unit type, plugins included.
"""

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.dual import DualCotangent, get_primal
from nnlab.engine.linalg import batched_matmul
from nnlab.engine.network import Block, LayerCache
from nnlab.engine.objective import Objective
from nnlab.engine.patterns import Patterns

# A chunk of patterns has about this many Jacobian elements for each network.
MAX_JACOBIAN_VALUES = 2**17
# And the chunks of several networks that are processed at once have about this many.
MAX_BATCHED_VALUES = 2**19
FINITE_DIFFERENCE_STEP = 2**-13


def count_jacobian_rows(objective: Objective) -> int:
    """Return the outputs and slopes of one pattern. Each costs a backward pass."""
    return objective.network.output_count * (1 + objective.direction_count)


def compute_gauss_newton_matrix(
    objective: Objective, weights: Array, gamma: Array, mu: Array
) -> Array:
    """Return the (networks, weights, weights) matrices, in float64.

    Args:
        objective: The objective.
        weights: (networks, weights).
        gamma: (networks, 1).
        mu: (networks, 1).
    """
    network_count, weight_count = weights.shape
    values_per_pattern = count_jacobian_rows(objective) * weight_count
    # Large matrices repay longer chunks, since each chunk makes a pass over the matrix.
    chunk_size = max(MAX_JACOBIAN_VALUES, weight_count**2 // 4) // values_per_pattern + 1
    chunk_size = min(chunk_size, len(objective.patterns))
    group_size = MAX_BATCHED_VALUES // (chunk_size * values_per_pattern) + 1

    matrices = np.zeros((network_count, weight_count, weight_count))
    for first_network in range(0, network_count, group_size):
        group = np.arange(first_network, min(first_network + group_size, network_count))
        group_patterns = objective.patterns.select_networks(group)
        for start in range(0, len(group_patterns), chunk_size):
            patterns = group_patterns.select_rows(slice(start, start + chunk_size))
            matrices[first_network : first_network + group_size] += _sum_pattern_terms(
                objective, patterns, weights[group], mu[group]
            )
    diagonal = np.arange(weight_count)
    matrices[:, diagonal, diagonal] += 2 * gamma * objective.network.decay_mask
    return matrices


def _sum_pattern_terms(
    objective: Objective, patterns: Patterns, weights: Array, mu: Array
) -> Array:
    """Return Σ Jᵀ Λ J over `patterns`."""
    network = objective.network
    network_count, weight_count = weights.shape
    pairs = patterns.split_into_singletons(network_count)
    pair_weights = weights.repeat(len(patterns), axis=0)
    block = network.prepare_block(pairs, slopes=objective.slopes, reused=False)
    caches = network.forward(pair_weights, block)

    jacobian = _compute_jacobian(objective, pair_weights, caches)
    output_count = network.output_count
    weighted = np.empty_like(jacobian)
    hessians = _estimate_error_hessians(objective, caches[-1], block)
    weighted[:, :output_count] = batched_matmul(hessians, jacobian[:, :output_count])
    if objective.direction_count:
        curvature = 2 * mu.repeat(len(patterns), axis=0)
        if pairs.slopes is not None:
            curvature = np.where(np.isnan(pairs.slopes).reshape(len(jacobian), -1), 0, curvature)
        weighted[:, output_count:] = curvature[..., None] * jacobian[:, output_count:]
    if pairs.weights is not None:
        weighted *= pairs.weights[..., None]
    shape = (network_count, -1, weight_count)
    return jacobian.reshape(shape).mT @ weighted.reshape(shape)


def _compute_jacobian(objective: Objective, weights: Array, caches: list[LayerCache]) -> Array:
    """Return (pairs, rows, weights): a row for each output, then for each direction and output.

    If the error function is fused with the output activation, the first rows differentiate the
    output layer's net input, as that function's derivative does.
    """
    network = objective.network
    output_count = network.output_count
    jacobian = np.empty((len(weights), count_jacobian_rows(objective), weights.shape[1]))
    for row in range(jacobian.shape[1]):
        seeds = np.zeros(
            (1 + objective.direction_count, len(weights), output_count, 1), weights.dtype
        )
        seeds[row // output_count, :, row % output_count] = 1
        delta = DualCotangent(seeds[0], seeds[1:]) if objective.direction_count else seeds[0]
        if row >= output_count or not objective.error.activations:
            delta = network.compute_net_delta(-1, caches[-1], delta)
        jacobian[:, row] = network.backward(weights, caches, delta)
    return jacobian


def _estimate_error_hessians(objective: Objective, output: LayerCache, block: Block) -> Array:
    """Return (pairs, outputs, outputs), by central differences of the error's derivative.

    Error functions declare no second derivative. Differences are exact for the squared error, and
    otherwise their error only affects the rate of convergence.
    """
    error = objective.error
    activation = objective.network.layers[-1].activation
    net = get_primal(output.net).astype(float)
    out = get_primal(output.result).astype(float)

    def compute_derivative(displacement: Array) -> Array:
        if error.activations:
            return error.derivative(
                net + displacement, activation.apply(net + displacement), block.t
            )
        return error.derivative(net, out + displacement, block.t)

    # Each displacement is on the pattern axis, which has length 1 here.
    displacements = FINITE_DIFFERENCE_STEP * np.eye(out.shape[1])
    difference = compute_derivative(displacements) - compute_derivative(-displacements)
    return difference / (2 * FINITE_DIFFERENCE_STEP)
