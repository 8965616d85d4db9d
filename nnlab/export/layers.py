"""The forward pass of each unit type in ONNX.

Activations are (networks, patterns, *shape). A layer's matrix `w` is (networks, size, fan-in + 1).
"""

from collections.abc import Callable
from functools import reduce
from math import prod
from operator import add, mul
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.engine import UNITS
from nnlab.engine.activations import Softmax
from nnlab.engine.network import Layer, Network
from nnlab.engine.units.convolution import SlidingWindowUnit
from nnlab.engine.units.product import compute_product, interpolate_cosine
from nnlab.errors import InputError
from nnlab.export.graph import Tensor, concatenate_tensors

# As the end of an ONNX Slice, this means the end of the axis.
_SLICE_END = np.iinfo(np.int64).max


def trace_network(network: Network, weights: Array, x: Tensor, lengths: Tensor | None) -> Tensor:
    """Add the forward pass of a population to the graph.

    Args:
        network: The architecture.
        weights: (networks, weights).
        x: The encoded inputs, shaped (patterns, *input_shape).
        lengths: (patterns, 1, 1): the frame count of each sequence, if the counts may differ.

    Returns:
        The outputs, shaped (networks, patterns, outputs).
    """
    x = x.apply("Unsqueeze", [0])
    previous_input = x
    matrices = network.get_layer_matrices(weights)
    for index, (layer, w) in enumerate(zip(network.layers, matrices, strict=True)):
        unit = layer.unit
        if type(unit) not in _TRACERS:
            raise InputError(
                f"Layer {index} has the plugin unit {type(unit).__name__}, and only the built-in "
                "units can be exported. Use this run through nnlab predict."
            )
        if not isinstance(unit, SlidingWindowUnit):
            x = x.reshape(0, 0, -1)
        if layer.direct:
            # Adding zeros broadcasts the network's input along the axis of networks.
            skipped = previous_input.reshape(0, 0, -1) + np.zeros((len(w), 1, 1))
            x = concatenate_tensors([x, skipped])
        previous_input = x
        x = _trace_activation(layer, _TRACERS[type(unit)](unit, w, x))
        if isinstance(unit, SlidingWindowUnit):
            x, lengths = _trace_pooling(unit, x, lengths)
    return x.reshape(0, 0, network.output_count)


def accepts_any_length(network: Network) -> bool:
    """Return whether the time axis is pooled before any layer depends on its length."""
    for layer, next_layer in zip(network.layers, [*network.layers[1:], None], strict=True):
        unit = layer.unit
        if not isinstance(unit, SlidingWindowUnit) or unit.axes != ("time",):
            return False
        if unit.padding or (next_layer and next_layer.direct):
            return False
        if isinstance(unit.pool, str):
            return True
    return False


def _trace_activation(layer: Layer, net: Tensor) -> Tensor:
    if type(layer.activation) is Softmax:
        return net.apply("Softmax", axis=-1)
    try:
        return layer.activation.apply(net)
    except (TypeError, AttributeError) as error:
        raise InputError(
            f"The activation {layer.activation_name} cannot be exported. Write it with arithmetic, "
            "comparisons and NumPy's exp, log, tanh, sin, cos, sqrt, abs, maximum and minimum."
        ) from error


def _apply_weights(x: Tensor, w: Array) -> Tensor:
    return x @ w.swapaxes(-1, -2)


def _trace_summing(unit: Any, w: Array, x: Tensor) -> Tensor:
    return _apply_weights(x, w[..., :-1]) + w[..., None, :, -1]


def _trace_sigma_pi(unit: Any, w: Array, x: Tensor) -> Tensor:
    terms = [
        reduce(mul, (x.apply("Gather", inputs.tolist(), axis=2) for inputs in group.T))
        for group in unit.groups
    ]
    return _trace_summing(unit, w, concatenate_tensors(terms))


def _trace_product(unit: Any, w: Array, x: Tensor) -> Tensor:
    if unit.zero_guard is not None:
        is_negative, log_x = unit.zero_guard.compute_features(x, w.dtype, axis=-1)
    else:
        is_negative = x < 0
        log_x = np.log(np.abs(x + (x == 0) * np.sqrt(np.finfo(w.dtype).tiny)))
    log_magnitude = _apply_weights(log_x, w[..., :-1])
    phase = _trace_summing(unit, np.pi * w, is_negative)
    if unit.zero_guard is None:
        return compute_product(np.exp(log_magnitude), phase)
    terms = [
        (w[:, None, :, index], is_negative.apply("Gather", [index], axis=2))
        for index in np.flatnonzero(unit.zero_guard.min_magnitude).tolist()
    ]
    return np.exp(log_magnitude) * interpolate_cosine(phase, terms)


def _trace_radial(unit: Any, w: Array, x: Tensor) -> Tensor:
    # Relative to the median center, because ‖x‖² − 2 c·x + ‖c‖² cancels badly far from 0.
    origin = np.median(w[..., :-1], axis=1, keepdims=True)
    x = x - origin
    centers = w[..., :-1] - origin
    squared_distance = (x * x).reduce_sum(2, keepdims=True) - _apply_weights(x, 2 * centers)
    squared_distance += np.square(centers).sum(axis=2)[:, None]
    return np.exp(squared_distance * (-0.5 * np.exp(-2 * w[:, None, :, -1])))


def _trace_embedding(unit: Any, w: Array, x: Tensor) -> Tensor:
    """Sum each bin's rise, times the fraction of that bin that lies below the input."""
    numeric_x = x.apply("Gather", unit.numeric_inputs.tolist(), axis=2)
    numeric_x = numeric_x.apply("Transpose", perm=[0, 2, 1]).apply("Unsqueeze", [3])
    # (networks, numeric inputs, patterns, bins)
    fractions: Any = (numeric_x - unit.knots[:, None, :-1]) * unit.inverse_widths[:, None]
    fractions = np.minimum(np.maximum(fractions, 0), 1) - 0.5
    w_by_input = w.reshape(len(w), -1, unit.dimension, unit.bins + 1)
    embedded = _trace_summing(unit, w_by_input, fractions)
    embedded = embedded.apply("Transpose", perm=[0, 2, 1, 3]).reshape(0, 0, -1)
    return concatenate_tensors([x + np.zeros((len(w), 1, 1)), embedded])


def _trace_sliding_window(unit: Any, w: Array, x: Tensor) -> Tensor:
    """Gather the windows, because onnxruntime's Conv does not support float64."""
    rank = len(unit.axes)
    x = x.reshape(0, 0, *[0] * rank, unit.channels)
    if unit.padding:
        x = x.apply("Pad", [0, 0, *[unit.padding] * rank, 0] * 2)
    for axis in reversed(range(2, 2 + rank)):
        x = concatenate_tensors(_slice_taps(x, axis, unit.window, unit.stride))
    return _trace_summing(unit, w.reshape(len(w), *[1] * rank, *w.shape[1:]), x)


def _slice_taps(x: Tensor, axis: int, window: int, stride: int) -> list[Tensor]:
    """Return, for each offset in the window, its values as the window slides along `axis`."""
    return [
        x.apply("Slice", [tap], [tap + 1 - window or _SLICE_END], [axis], [stride])
        for tap in range(window)
    ]


def _trace_pooling(
    unit: SlidingWindowUnit, x: Tensor, lengths: Any
) -> tuple[Tensor, Tensor | None]:
    """Return the pooled outputs, and the frame counts (patterns, 1, 1) after this layer."""
    axes = range(2, 2 + len(unit.axes))
    if lengths is not None:
        lengths = np.floor((lengths - unit.window) / unit.stride) + 1
    if isinstance(unit.pool, str):
        return _trace_global_pooling(unit, x, lengths), None
    if unit.pool:
        for axis in axes:
            taps = _slice_taps(x, axis, unit.pool, unit.pool)
            if unit.pooling == "max":
                x = reduce(lambda left, right: left.apply("Max", right), taps)
            else:
                x = reduce(add, taps) / unit.pool
        lengths = None if lengths is None else np.floor(lengths / unit.pool)
    return x, lengths


def _trace_global_pooling(unit: SlidingWindowUnit, x: Tensor, lengths: Tensor | None) -> Tensor:
    axes = list(range(2, 2 + len(unit.axes)))
    if lengths is not None:
        frame_count = x.apply("Shape", start=2, end=3).apply("Squeeze").cast_to_float()
        frame_indices = x.graph.apply("Range", 0, frame_count, 1).reshape(-1, 1)
        # Where, not a multiplication, so that the padding may hold NaN.
        neutral_value = -np.inf if unit.pool == "max" else 0
        x = frame_indices.apply("Less", lengths).apply("Where", x, neutral_value)
    if unit.pool == "max":
        return x.apply("ReduceMax", axes=axes, keepdims=0)
    return x.reduce_sum(*axes) / (prod(unit.grid) if lengths is None else lengths.reshape(0, 1))


# For each unit class, the function from (unit, w, x) to the net input.
_TRACERS: dict[type, Callable[[Any, Array, Tensor], Tensor]] = {
    UNITS["sum"]: _trace_summing,
    UNITS["sigma_pi"]: _trace_sigma_pi,
    UNITS["product"]: _trace_product,
    UNITS["radial"]: _trace_radial,
    UNITS["time_delay"]: _trace_sliding_window,
    UNITS["conv"]: _trace_sliding_window,
    UNITS["embedding"]: _trace_embedding,
}
