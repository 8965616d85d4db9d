"""Arranging patterns as the arrays that a kernel reads: one row for each pattern."""

from functools import reduce

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.backends.compiled.memory_layout import MemoryLayout
from nnlab.engine.backends.compiled.runtime import KernelData, create_aligned_zeros
from nnlab.engine.backends.compiled.spec import KernelSpec, WindowSpec
from nnlab.engine.dual import Dual, TensorLike
from nnlab.engine.network import Network
from nnlab.engine.patterns import Patterns
from nnlab.engine.units.convolution import SlidingWindowUnit


def create_kernel_data(layout: MemoryLayout, network: Network, patterns: Patterns) -> KernelData:
    """Return the arrays that a kernel reads. One that is already contiguous is not copied."""
    spec, field_names = layout.spec, layout.record.fields.keys()
    shape = patterns.x.shape[:2]
    inputs = [patterns.x.reshape(*shape, -1)]
    fields = {"targets": patterns.t}
    for direction in range(spec.direction_count):
        assert patterns.tangents is not None
        inputs.append(patterns.tangents[:, :, direction].reshape(*shape, -1))
        slopes = np.zeros_like(patterns.t)
        if patterns.slopes is not None:
            slopes = patterns.slopes[:, :, direction]
        fields[f"targets.{direction}"] = np.nan_to_num(slopes)
        fields[f"is_known.{direction}"] = ~np.isnan(slopes)

    features = _compute_features(spec, network, inputs)
    suffixes = ["", *(f".{direction}" for direction in range(spec.direction_count))]
    for suffix, input_array, feature_array in zip(suffixes, inputs, features, strict=True):
        fields[f"inputs{suffix}"] = input_array
        fields[f"features{suffix}"] = feature_array
    if spec.has_pattern_weights:
        weights = np.ones(shape) if patterns.weights is None else patterns.weights
        fields["pattern_weights"] = weights[..., None]
    if "valid_position_counts" in field_names:
        fields["valid_position_counts"] = _count_valid_positions(network, patterns)[..., None]

    arrays = {name: np.ascontiguousarray(fields[name], spec.dtype) for name in field_names}
    if spec.is_sparse:
        arrays |= _compress_rows(features, spec.dtype)
    if layout.record.has_transposed_first_layer:
        padded = create_aligned_zeros((*shape, layout.layers[0].weights.row_stride), spec.dtype)
        padded[..., : spec.layers[0].fan_in] = features[0]
        arrays["padded_features"] = padded
    named_arrays = {f"data.{name}": array for name, array in arrays.items()}
    return KernelData(arrays=named_arrays, set_count=shape[0], pattern_count=shape[1])


def _compute_features(spec: KernelSpec, network: Network, inputs: list[Array]) -> list[Array]:
    """Map the inputs and their tangents, each (sets, patterns, inputs), to first-layer features."""
    first = spec.layers[0]
    if first.window:
        return [_pad_inputs(inputs[0], first.window)]
    if first.kind == "radial":
        return inputs
    value, *tangents = (array.swapaxes(1, 2) for array in inputs)
    x: TensorLike = Dual(value, np.stack(tangents)) if tangents else value
    features = network.layers[0].unit.features(x)
    if first.kind == "product":
        parts = [np.concatenate(features, 1) if first.has_magnitudes else features.is_negative]
    elif first.kind == "embedding":
        parts = [np.concatenate([features.bin_index, features.fraction], 1, dtype=spec.dtype)]
    else:
        parts = [features.value, *features.slopes] if tangents else [features]
    return [part.swapaxes(1, 2) for part in parts]


def _pad_inputs(x: Array, window: WindowSpec) -> Array:
    if not window.padding:
        return x
    grid = x.reshape(*x.shape[:2], *window.extent, window.channel_count)
    widths = [(0, 0), (0, 0), *[(window.padding, window.padding)] * len(window.extent), (0, 0)]
    return np.pad(grid, widths).reshape(*x.shape[:2], -1)


def _count_valid_positions(network: Network, patterns: Patterns) -> Array:
    """Return (sets, patterns) counts of the positions that global pooling covers."""
    lengths = patterns.lengths
    for layer in network.layers:
        unit = layer.unit
        assert isinstance(unit, SlidingWindowUnit)
        if isinstance(unit.pool, str):
            break
        lengths = unit.get_output_lengths(lengths)
    assert isinstance(unit, SlidingWindowUnit)
    if lengths is None:
        return np.full(patterns.x.shape[:2], unit.position_count)
    return unit.count_valid_positions(lengths)


def _compress_rows(features: list[Array], dtype: str) -> dict[str, Array]:
    """Return compressed sparse rows, with an entry wherever any of the arrays is not zero."""
    is_nonzero = reduce(np.logical_or, (array != 0 for array in features))
    row_starts = np.concatenate([[0], np.count_nonzero(is_nonzero, axis=2).cumsum()])
    assert row_starts[-1] <= np.iinfo(np.int32).max
    positions = np.flatnonzero(is_nonzero)
    return {
        "row_starts": row_starts.astype(np.int64),
        "entry_inputs": (positions % is_nonzero.shape[2]).astype(np.int32),
        "entry_values": np.stack([array.take(positions) for array in features], 1, dtype=dtype),
    }
