"""The matrix products of backpropagation, batched over a population.

Signals are (networks, features, patterns); one that all networks share has a leading axis of 1.
A layer's matrix is (networks, size, fan_in + 1), with the bias in its last column.
"""

from functools import reduce

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.dual import Dual, TensorLike, apply_linear_map, get_primal

# For few units and inputs, BLAS is two to three times faster on chunks of this many patterns.
PATTERN_CHUNK_SIZE = 2048


def batched_matmul(w: Array, x: TensorLike) -> TensorLike:
    """Multiply (networks, units, inputs) by (networks, inputs, patterns)."""
    if not isinstance(x, np.ndarray):
        return apply_linear_map(lambda part: batched_matmul(w, part), x)
    if w.shape[-1] == 1:
        if len(w) < len(x):
            return w * x
        # NumPy is slow to broadcast both factors at once.
        product = w.repeat(x.shape[2], axis=2)
        product *= x
        return product
    if len(x) == 1 and len(w) > 1:
        # One large product is much faster than a small one for each network.
        return (w.reshape(-1, w.shape[-1]) @ x[0]).reshape(*w.shape[:2], -1)
    return w @ x


def batched_matmul_transposed(w: Array, delta: TensorLike) -> TensorLike:
    """Return Σ w δ over the units, as (networks, inputs, patterns)."""
    return batched_matmul(w.mT, delta)


def sum_outer_products(delta: TensorLike, x: TensorLike) -> Array:
    """Return Σ δ x over the patterns and tangents, as (networks, units, inputs)."""
    if isinstance(x, Dual):
        tangent_terms = map(sum_outer_products, delta.slopes, x.slopes, strict=True)
        return sum(tangent_terms, sum_outer_products(delta.value, x.value))
    delta = get_primal(delta)
    set_count, input_count, pattern_count = x.shape
    if pattern_count > 2 * PATTERN_CHUNK_SIZE and delta.shape[1] <= 16 and input_count <= 64:
        starts = range(0, pattern_count, PATTERN_CHUNK_SIZE)
        chunks = (slice(start, start + PATTERN_CHUNK_SIZE) for start in starts)
        return reduce(np.add, (sum_outer_products(delta[..., c], x[..., c]) for c in chunks))
    # BLAS has a faster kernel for small products of contiguous operands.
    is_small = set_count == 1 and input_count < len(delta)
    return batched_matmul(delta, x.mT.copy() if is_small else x.mT)


def sum_over_patterns(delta: TensorLike) -> Array:
    """Return Σ δ over the patterns, as (networks, units, 1)."""
    delta = get_primal(delta)
    return batched_matmul(delta, np.ones((1, delta.shape[-1], 1), delta.dtype))


def sum_over_units(signal: TensorLike) -> TensorLike:
    """Return the sum over the units, as (networks, 1, patterns)."""
    return apply_linear_map(lambda part: part.sum(1, keepdims=True), signal)


def append_bias_input(x: TensorLike) -> TensorLike:
    """Append a constant input of 1, so that one product covers the weights and the bias."""
    if isinstance(x, Dual):
        return Dual(append_bias_input(x.value), np.pad(x.slopes, [(0, 0), (0, 0), (0, 1), (0, 0)]))
    set_count, feature_count, pattern_count = x.shape
    if x.strides[1] < x.strides[2] and feature_count > 64:
        # Wide inputs keep their memory order: transposing them costs more than it saves.
        extended = np.empty((set_count, pattern_count, feature_count + 1), x.dtype).mT
    else:
        extended = np.empty((set_count, feature_count + 1, pattern_count), x.dtype)
    extended[:, :-1] = x
    extended[:, -1] = 1
    return extended


def compute_net_input(w: Array, x: TensorLike) -> TensorLike:
    """Return Σ w x + b. The inputs `x` may already include the bias input."""
    if x.shape[1] == w.shape[2]:
        return batched_matmul(w, x)
    net = batched_matmul(w[..., :-1], x)
    net += w[..., -1:]
    return net


def compute_weight_gradient(w: Array, delta: TensorLike, x: TensorLike) -> Array:
    """Return ∂E/∂w for `compute_net_input(w, x)`, given `delta` = ∂E/∂net."""
    if x.shape[1] == w.shape[2]:
        return sum_outer_products(delta, x)
    return np.concatenate([sum_outer_products(delta, x), sum_over_patterns(delta)], axis=2)
