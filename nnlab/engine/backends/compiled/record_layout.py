"""The record: all the values that a kernel holds for one pattern, at fixed offsets.

A layer addresses its inputs as `position offset + input offset` within the record. Dense layers,
direct connections and convolutions then differ only in those two arrays. Offsets count slots.
"""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.backends.compiled.sizes import Allocator, get_conflict_free_stride, round_up
from nnlab.engine.backends.compiled.spec import KernelSpec, LayerSpec, WindowSpec

# A first layer with this many inputs is stored transposed in online training.
MIN_TRANSPOSED_FAN_IN = 100
# A dropout mask is drawn this many features at a time.
DROPOUT_CHUNK = 16


class DataField(NamedTuple):
    """Where a row of a data array is copied to, in record `record_index` of its pattern."""

    offset: int
    width: int
    record_index: int = 0


@dataclass(frozen=True, kw_only=True)
class LayerSignals:
    """One layer's part of the record.

    Attributes:
        padded_size: The units, rounded up to whole vectors.
        input_offsets: (fan_in,) The input of each weight, relative to a position.
        position_offsets: (pooled outputs, pool members) The positions at which units are applied.
        output_offsets: (pooled outputs,) The first unit of each output.
        net_offset: (positions, padded_size) net inputs. The activation replaces them with the
            derivatives of the outputs, and backpropagation replaces those with the deltas.
        auxiliary_offset: (pooled outputs, padded_size) values that some layers keep for later.
        mask_offset: (pooled outputs, size) the dropout mask, if the layer has one.
    """

    padded_size: int
    input_offsets: Array
    position_offsets: Array
    output_offsets: Array
    net_offset: int
    auxiliary_offset: int
    mask_offset: int


class RecordLayout:
    """In order: the data fields; the layers' outputs; their gradients; the net inputs.

    Attributes:
        fields: The data arrays that are copied into the record, by name.
        layers: Each layer's offsets.
        output_ranges: The slots of each layer's outputs, with any zero padding around them.
        gradient_shift: The distance from an output to ∂E/∂output.
        stride: The distance between records.
    """

    def __init__(self, spec: KernelSpec) -> None:
        self.spec = spec
        self._allocator = Allocator(spec.units_per_vector)
        self.fields: dict[str, DataField] = {}
        self._allocate_fields()

        self.output_ranges: list[range] = []
        output_grids = [self._allocate_outputs(index) for index in range(len(spec.layers))]
        self.gradient_shift = self._allocator.size - self.output_ranges[0].start
        self._allocator.allocate(self.gradient_shift)

        self.layers: list[LayerSignals] = []
        for layer, output_grid in zip(spec.layers, output_grids, strict=True):
            self.layers.append(self._allocate_layer(layer, output_grid.ravel()))
        self.stride = get_conflict_free_stride(self._allocator.size, spec.slot_bytes)

    @property
    def has_transposed_first_layer(self) -> bool:
        """Whether the first layer's vectors run along its inputs, which needs no unit padding."""
        spec, first = self.spec, self.spec.layers[0]
        return (
            spec.is_online
            and not (spec.vectorize_networks or spec.direction_count or spec.is_sparse)
            and first.kind == "sum"
            and first.window is None
            and first.fan_in >= MIN_TRANSPOSED_FAN_IN
        )

    def _allocate_fields(self) -> None:
        spec, first = self.spec, self.spec.layers[0]
        feature_count = first.fan_in * _count_feature_sets(first)
        if first.window:
            feature_count = prod(_get_padded_extent(first.window)) * first.window.channel_count
        elif first.kind == "embedding":
            feature_count = 2 * first.size // first.dimension
        # These two kinds of layer read their features from the data arrays directly.
        if not (spec.is_sparse or self.has_transposed_first_layer):
            self._allocate_field("features", feature_count)
        if first.kind == "embedding" or any(layer.is_direct for layer in spec.layers[1:2]):
            self._allocate_field("inputs", spec.input_count)
        self._allocate_field("targets", spec.layers[-1].size)

        # A direction's record holds the slope of each value, at the same offset as that value.
        slope_fields = dict(self.fields)
        if spec.direction_count:
            output_count = spec.layers[-1].size
            slope_fields["is_known"] = DataField(
                self._allocator.allocate(output_count), output_count
            )
        for direction in range(spec.direction_count):
            for name, field in slope_fields.items():
                self.fields[f"{name}.{direction}"] = field._replace(record_index=1 + direction)

        if spec.has_pattern_weights:
            self._allocate_field("pattern_weights", 1)
        if any(layer.window and layer.window.pool_size is None for layer in spec.layers):
            self._allocate_field("valid_position_counts", 1)

    def _allocate_field(self, name: str, width: int) -> None:
        self.fields[name] = DataField(self._allocator.allocate(width), width)

    def _allocate_outputs(self, index: int) -> Array:
        """Return the offset of each pooled output, inside the padding that the next layer needs."""
        layer, *later_layers = self.spec.layers[index:]
        padded_size = round_up(layer.size, self.spec.units_per_vector)
        shape = _get_pooled_shape(layer.window) if layer.window else [1]
        next_window = later_layers[0].window if later_layers else None
        padding = next_window.padding if next_window else 0
        grid = _create_grid([length + 2 * padding for length in shape]) * padded_size
        # An embedding's last lookup may write past its outputs, by less than its dimension.
        start = self._allocator.allocate(grid.size * padded_size + layer.dimension - 1)
        self.output_ranges.append(range(start, self._allocator.size))
        return start + grid[tuple(slice(padding, padding + length) for length in shape)]

    def _allocate_layer(self, layer: LayerSpec, output_offsets: Array) -> LayerSignals:
        index = len(self.layers)
        if layer.window:
            input_offsets, position_offsets = self._get_window_offsets(index, layer.window)
        elif index == 0:
            start = self.fields["features"].offset if "features" in self.fields else 0
            input_offsets = start + np.arange(layer.fan_in)
            position_offsets = np.arange(_count_feature_sets(layer))[None] * layer.fan_in
        else:
            input_offsets = self._get_dense_input_offsets(index)
            position_offsets = np.zeros((1, 1), int)

        padded_size = round_up(layer.size, self.spec.units_per_vector)
        has_auxiliary = (
            layer.kind == "radial"
            or (layer.window is not None and layer.window.pool_kind == "max")
            or (index == 0 and self.has_transposed_first_layer)
        )
        auxiliary_size = len(output_offsets) * padded_size if has_auxiliary else 0
        mask_size = len(output_offsets) * padded_size if layer.dropout else 0
        return LayerSignals(
            padded_size=padded_size,
            input_offsets=input_offsets,
            position_offsets=position_offsets,
            output_offsets=output_offsets,
            net_offset=self._allocator.allocate(position_offsets.size * padded_size),
            auxiliary_offset=self._allocator.allocate(auxiliary_size),
            mask_offset=self._allocator.allocate(round_up(mask_size, DROPOUT_CHUNK)),
        )

    def _get_dense_input_offsets(self, index: int) -> Array:
        """Return where layer `index` finds its inputs, in the engine's order."""
        if index == 0:
            return self.fields["inputs"].offset + np.arange(self.spec.input_count)
        units = np.arange(self.spec.layers[index - 1].size)
        offsets = (self.layers[index - 1].output_offsets[:, None] + units).ravel()
        if self.spec.layers[index - 1].kind == "embedding":  # it also passes its inputs on
            offsets = np.concatenate([self._get_dense_input_offsets(0), offsets])
        if self.spec.layers[index].is_direct:
            return np.concatenate([offsets, self._get_dense_input_offsets(index - 1)])
        return offsets

    def _get_window_offsets(self, index: int, window: WindowSpec) -> tuple[Array, Array]:
        """Return the input offsets and position offsets of a sliding-window layer."""
        if index == 0:
            start, pixel_stride = self.fields["features"].offset, window.channel_count
        else:
            start = self.output_ranges[index - 1].start
            pixel_stride = self.layers[index - 1].padded_size
        pixels = _create_grid(_get_padded_extent(window)) * pixel_stride
        rank = pixels.ndim
        taps = pixels[(slice(window.size),) * rank].reshape(-1, 1)
        input_offsets = (start + taps + np.arange(window.channel_count)).ravel()

        positions = pixels[
            tuple(slice(0, length - window.size + 1, window.stride) for length in pixels.shape)
        ]
        if window.pool_size is None:
            return input_offsets, positions.reshape(1, -1)
        # Positions outside every pooling region reach no output, and are never computed.
        side = window.pool_size
        regions = np.lib.stride_tricks.sliding_window_view(positions, (side,) * rank)
        return input_offsets, regions[(slice(None, None, side),) * rank].reshape(-1, side**rank)


def count_positions(layer: LayerSpec) -> int:
    """Return how many times a layer applies its weights to one pattern."""
    if layer.window is None:
        return _count_feature_sets(layer)
    return prod(_get_position_shape(layer.window))


def _count_feature_sets(layer: LayerSpec) -> int:
    """A product unit applies its weights to the inputs' signs, and to their log magnitudes."""
    return 2 if layer.has_magnitudes else 1


def _create_grid(shape: list[int]) -> Array:
    return np.arange(prod(shape)).reshape(shape)


def _get_padded_extent(window: WindowSpec) -> list[int]:
    return [length + 2 * window.padding for length in window.extent]


def _get_position_shape(window: WindowSpec) -> list[int]:
    return [(length - window.size) // window.stride + 1 for length in _get_padded_extent(window)]


def _get_pooled_shape(window: WindowSpec) -> list[int]:
    if window.pool_size is None:
        return [1]
    return [length // window.pool_size for length in _get_position_shape(window)]
