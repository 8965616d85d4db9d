"""The workspace: where a kernel keeps scalars, weights and records. Offsets count slots."""

from functools import cached_property

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.backends.compiled.layer_layout import (
    Algorithm,
    InputGradientLayout,
    LayerLayout,
    MatrixLayout,
    OffsetTable,
)
from nnlab.engine.backends.compiled.record_layout import (
    RecordLayout,
)
from nnlab.engine.backends.compiled.signature import MAILBOX_STRIDE, KernelSignature
from nnlab.engine.backends.compiled.sizes import (
    CACHE_LINE_BYTES,
    Allocator,
    divide_rounding_up,
    get_balanced_size,
    get_conflict_free_stride,
    round_up,
)
from nnlab.engine.backends.compiled.spec import SHARD_COUNT, KernelSpec
from nnlab.engine.backends.compiled.tiling import (
    MAX_TILE_HEIGHT,
    Tiling,
    select_block_size,
    select_tiling,
)

# An online layer holds all its deltas in vectors, and sums this many vectors of units at once.
MAX_ONLINE_VECTORS = 32
ONLINE_TILE_WIDTH = 8
# The vectors of inputs that one iteration of a transposed layer covers.
TRANSPOSED_UNROLL = 4
# The inputs of a sparse layer that are updated by one call.
SPARSE_TILE_HEIGHT = 4
# The vectors of sums that a sparse layer holds in registers.
MAX_SPARSE_WIDTH = 12


class MemoryLayout:
    """In order: transposed weights; per-network scalars; parameter arrays; a block's records.

    The parameter arrays are the weights, their gradient and the optimizer's arrays, all with the
    same layout. A second array, of int32, holds the offset tables and a sparse layer's buckets.
    """

    def __init__(self, spec: KernelSpec) -> None:
        self.spec = spec
        self.signature = KernelSignature(spec)
        self.record = RecordLayout(spec)
        self.argument_indices = self.signature.get_argument_indices(list(self.record.fields))
        # Copies of the arguments lie this far apart, so that they share no cache line.
        self.argument_stride = len(self.argument_indices) + MAILBOX_STRIDE
        self.pattern_stride = self.record.stride * spec.records_per_pattern
        weight_count = sum(layer.size * (layer.fan_in + 1) for layer in spec.layers)
        self.block_size = select_block_size(
            spec, self.pattern_stride * spec.slot_bytes, weight_count * spec.slot_bytes
        )

        line_slots = max(CACHE_LINE_BYTES // spec.slot_bytes, 1)
        self._workspace = Allocator(line_slots)
        self._parameters = Allocator(line_slots)
        self._indices = Allocator(1)
        self._tables: list[Array] = []
        self.layers = [self._create_layer(index) for index in range(len(spec.layers))]

        first = self.layers[0]
        # An embedding has three tables with the shape of its weights. A lookup may pass their end.
        table_size = first.weights.row_count * first.weights.row_stride
        table_count = 3 if first.algorithm is Algorithm.EMBEDDING else 0
        self.embedding_tables_offset = self._workspace.allocate(
            table_count * table_size + first.spec.dimension - 1
        )
        self.scalars_offset = self._workspace.allocate(len(self.signature.scalar_names))
        self.array_stride = get_conflict_free_stride(self._parameters.size, spec.slot_bytes)
        array_count = len(self.signature.array_names)
        self.arrays_offset = self._workspace.allocate(array_count * self.array_stride)
        # The last tile of a weight gradient may read past the last input.
        record_slots = self.block_size * self.pattern_stride + MAX_TILE_HEIGHT * spec.lane_count
        self.records_offset = self._workspace.allocate(record_slots)
        self.slot_count = self._workspace.size

        bucket_count = first.weights.row_count if spec.is_sparse else 0
        # A bucket has two numbers for each pattern.
        self.bucket_stride = get_conflict_free_stride(2 * self.block_size, item_bytes=4)
        # Each task has its own copy: the buckets' sizes, and then the buckets.
        self.task_buckets_stride = bucket_count * (1 + self.bucket_stride)
        task_count = SHARD_COUNT if spec.is_threaded else 1
        self.buckets_offset = self._indices.allocate(task_count * self.task_buckets_stride)

    def get_array_offset(self, name: str) -> int:
        return self.arrays_offset + self.signature.array_names.index(name) * self.array_stride

    def create_index_array(self) -> Array:
        indices = np.zeros(self._indices.size, np.int32)
        tables = np.concatenate([np.zeros(0, int), *self._tables])
        indices[: len(tables)] = tables
        return indices

    @cached_property
    def weight_offsets(self) -> Array:
        """The offset in a parameter array of each of the engine's flat weights, as int32."""
        return np.concatenate(
            [self._get_weight_offsets(layer).ravel() for layer in self.layers], dtype=np.int32
        )

    def _get_weight_offsets(self, layer: LayerLayout) -> Array:
        """Return the offsets of a layer's (size, fan_in + 1) matrix."""
        matrix = layer.weights
        units, inputs = np.ogrid[: layer.spec.size, : layer.spec.fan_in]
        is_transposed = layer.algorithm is Algorithm.TRANSPOSED
        rows, columns = (units, inputs) if is_transposed else (inputs, units)
        panels, columns = np.divmod(columns, matrix.tiling.width * self.spec.units_per_vector)
        weights = matrix.offset + panels * matrix.panel_stride + rows * matrix.row_stride + columns
        return np.hstack([weights, layer.bias_offset + units])

    def _create_layer(self, index: int) -> LayerLayout:
        spec, signals = self.spec, self.record.layers[index]
        algorithm = self._select_algorithm(index)
        positions = signals.position_offsets.ravel()
        rows_per_pattern = spec.records_per_pattern * len(positions)
        row_count = self.block_size * rows_per_pattern
        records = self.record.stride * np.arange(row_count // len(positions))[:, None]
        net_offsets = signals.net_offset + np.arange(len(positions)) * signals.padded_size

        weights = self._allocate_weights(index, algorithm)
        forward_height = rows_per_pattern
        if algorithm is Algorithm.BLOCKED:
            forward_height = select_tiling(spec, weights.tiling.vector_count, row_count).height
        input_gradient = self._create_input_gradient(index, algorithm, row_count) if index else None
        return LayerLayout(
            index=index,
            spec=spec.layers[index],
            signals=signals,
            algorithm=algorithm,
            rows_per_pattern=rows_per_pattern,
            inputs=self._create_table(signals.input_offsets),
            input_rows=self._create_table((records + positions).ravel()),
            net_rows=self._create_table((records + net_offsets).ravel()),
            outputs=self._create_table(signals.output_offsets),
            weights=weights,
            bias_offset=self._parameters.allocate(signals.padded_size),
            forward_height=forward_height,
            input_gradient=input_gradient,
        )

    def _select_algorithm(self, index: int) -> Algorithm:
        spec, layer = self.spec, self.spec.layers[index]
        if layer.kind == "embedding":
            return Algorithm.EMBEDDING
        if index == 0 and spec.is_sparse:
            return Algorithm.SPARSE
        if index == 0 and self.record.has_transposed_first_layer:
            return Algorithm.TRANSPOSED
        is_narrow = layer.size <= MAX_ONLINE_VECTORS * spec.units_per_vector
        is_dense = layer.kind != "radial" and layer.window is None
        if spec.is_online and is_narrow and is_dense and not spec.direction_count:
            return Algorithm.ONLINE
        return Algorithm.BLOCKED

    def _allocate_weights(self, index: int, algorithm: Algorithm) -> MatrixLayout:
        spec, layer = self.spec, self.spec.layers[index]
        vector_count = divide_rounding_up(layer.size, spec.units_per_vector)
        match algorithm:
            case Algorithm.BLOCKED:
                tiling = select_tiling(spec, vector_count, layer.fan_in)
            case Algorithm.SPARSE:
                # With slopes, a panel's deltas take several times the space in the L1 cache.
                max_width = MAX_SPARSE_WIDTH // 2 if spec.direction_count else MAX_SPARSE_WIDTH
                width = get_balanced_size(vector_count, max_width)
                tiling = Tiling(vector_count, width, SPARSE_TILE_HEIGHT)
            case Algorithm.ONLINE | Algorithm.EMBEDDING:
                width = get_balanced_size(vector_count, ONLINE_TILE_WIDTH)
                return self._allocate_rows(layer.fan_in, Tiling(vector_count, width, 1))
            case Algorithm.TRANSPOSED:
                vector_count = divide_rounding_up(layer.fan_in, spec.units_per_vector)
                tiling = Tiling(round_up(vector_count, TRANSPOSED_UNROLL), TRANSPOSED_UNROLL, 1)
                return self._allocate_rows(layer.size, tiling)
        return self._allocate_panels(
            self._parameters, round_up(layer.fan_in, tiling.height), tiling
        )

    def _allocate_rows(self, row_count: int, tiling: Tiling) -> MatrixLayout:
        """Allocate a matrix whose rows are contiguous."""
        row_stride = tiling.vector_count * self.spec.units_per_vector
        return MatrixLayout(
            offset=self._parameters.allocate(row_count * row_stride),
            row_count=row_count,
            row_stride=row_stride,
            panel_stride=tiling.width * self.spec.units_per_vector,
            tiling=tiling,
        )

    def _allocate_panels(
        self, allocator: Allocator, row_count: int, tiling: Tiling
    ) -> MatrixLayout:
        """Allocate a matrix whose panels are contiguous."""
        row_stride = tiling.width * self.spec.units_per_vector
        return MatrixLayout(
            offset=allocator.allocate(tiling.panel_count * row_count * row_stride),
            row_count=row_count,
            row_stride=row_stride,
            panel_stride=row_count * row_stride,
            tiling=tiling,
        )

    def _create_input_gradient(
        self, index: int, algorithm: Algorithm, row_count: int
    ) -> InputGradientLayout:
        signals = self.record.layers[index]
        is_online = algorithm is Algorithm.ONLINE
        vector_size = 1 if is_online else self.spec.units_per_vector
        # The network's own inputs need no gradient.
        inputs = np.flatnonzero(signals.input_offsets >= self.record.output_ranges[0].start)
        input_vectors, lanes = np.divmod(signals.input_offsets[inputs], vector_size)
        vectors, vector_indices = np.unique(input_vectors, return_inverse=True)
        weight_rows = np.zeros((len(vectors), vector_size), int)
        weight_rows[vector_indices, lanes] = inputs
        tiling = select_tiling(self.spec, len(vectors), row_count)
        transposed_row_count = 0 if is_online else signals.padded_size
        return InputGradientLayout(
            vectors=self._create_table(vectors * vector_size),
            weight_rows=self._create_table(weight_rows.ravel()),
            transposed_weights=self._allocate_panels(self._workspace, transposed_row_count, tiling),
            accumulates=self.has_accumulated_gradient(index - 1),
        )

    def has_accumulated_gradient(self, index: int) -> bool:
        """Return whether ∂E/∂output of layer `index` is a sum, which must start from zero."""
        next_layer, *later_layers = self.spec.layers[index + 1 :]
        return (
            next_layer.window is not None
            or (next_layer.is_direct and index > 0)
            or (bool(later_layers) and later_layers[0].is_direct)
        )

    def has_fused_deltas(self, index: int) -> bool:
        """Return whether the next layer turns ∂E/∂output of layer `index` into its deltas."""
        layer = self.layers[index]
        return (
            layer is not self.layers[-1]
            and layer.algorithm is not Algorithm.EMBEDDING
            and layer.rows_per_pattern == 1
            and layer.spec.window is None
            and not self.has_accumulated_gradient(index)
        )

    def _create_table(self, offsets: Array) -> OffsetTable:
        steps = np.diff(offsets)
        stride = int(steps[0]) if len(steps) else 0
        if stride >= 0 and (steps == stride).all():
            return OffsetTable(len(offsets), first=int(offsets[0]), stride=stride)
        # A tile may start at the last entry.
        table = np.pad(offsets, (0, MAX_TILE_HEIGHT), "edge")
        self._tables.append(table)
        return OffsetTable(len(offsets), table_start=self._indices.allocate(len(table)))
