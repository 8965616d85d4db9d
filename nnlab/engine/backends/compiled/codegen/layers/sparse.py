"""A first layer that visits only the nonzero inputs, which it reads as compressed sparse rows.

An entry is one input of one pattern, with a value for each of the pattern's records. For the weight
gradient, a block's entries are sorted into a bucket for each input.
"""

from functools import partial, reduce
from operator import add

from nnlab.engine.backends.compiled.codegen.context import IndexRange
from nnlab.engine.backends.compiled.codegen.layers.blocked import BlockedLayer
from nnlab.engine.backends.compiled.codegen.matmul import (
    Operands,
    emit_for_panel_width,
    emit_tile_product,
    store_tile_row,
)
from nnlab.engine.backends.compiled.codegen.weight_update import GradientRange
from nnlab.engine.backends.compiled.memory_layout import MAX_SPARSE_WIDTH
from nnlab.engine.backends.compiled.simd.control_flow import INT32, INT64, Index, Pointer
from nnlab.engine.backends.compiled.simd.tracing import VectorPointer, create_constant
from nnlab.engine.backends.compiled.sizes import get_balanced_size


class SparseLayer(BlockedLayer):
    def emit_preparation(self) -> None:
        """Compute the net inputs, split by panel so that a thread keeps its weights in cache."""
        context, layer, matrix = self.context, self.layer, self.layer.weights
        entry_inputs = context.load_pointer("data.entry_inputs", INT32)
        entry_values = context.load_slot_pointer("data.entry_values")
        record_count = context.spec.records_per_pattern
        # A tile holds one pattern: its sums, and the input in each of its records.
        max_tile_width = (context.spec.processor.register_count - 1) // record_count - 1

        def emit_tile(
            weights: VectorPointer, net: VectorPointer, entries: IndexRange, width: int
        ) -> None:
            def get_operands(entry: Index) -> Operands:
                values = entry_values + entry * record_count
                return Operands(
                    [values + index for index in range(record_count)],
                    weights + entry_inputs[entry] * matrix.row_stride,
                )

            tile = emit_tile_product(
                context, height=record_count, width=width, steps=entries, get_operands=get_operands
            )
            for index, sums in enumerate(tile):
                store_tile_row(net + index * context.layout.record.stride, sums)

        def emit_pattern(panel: Index, pattern: Index, width: int) -> None:
            weights = self.weights + panel * matrix.panel_stride
            net = context.get_record(pattern) + layer.signals.net_offset + panel * matrix.row_stride
            entries = self._get_entry_range(pattern)
            tile_width = get_balanced_size(width, max_tile_width)
            for start in range(0, width, tile_width):
                offset = start * self.units_per_vector
                emit_tile(weights + offset, net + offset, entries, min(tile_width, width - start))

        pattern_count = context.get_block_length()
        items = context.get_task_range(pattern_count * matrix.tiling.panel_count)
        with self.builder.for_range(*items) as item:
            panel = item // pattern_count
            emit_body = partial(emit_pattern, panel, item % pattern_count)
            emit_for_panel_width(context, matrix.tiling, panel, emit_body)

    def emit_net_inputs(self, patterns: IndexRange) -> None:
        """`emit_preparation` has computed them."""

    def emit_weight_gradient(self) -> None:
        """Each task fills buckets of its own, which is faster than reading another core's."""
        context, builder = self.context, self.builder
        entry_inputs = context.load_pointer("data.entry_inputs", INT32)
        bucket_sizes = self._get_bucket_sizes()
        builder.clear_bytes(bucket_sizes, self.layer.weights.row_count * INT32.width // 8)
        with builder.for_range(0, context.get_block_length()) as pattern:
            record_offset = pattern * context.layout.pattern_stride
            with builder.for_range(*self._get_entry_range(pattern)) as entry:
                input_index = entry_inputs[entry]
                size = bucket_sizes[input_index]
                item = self._get_bucket(input_index) + size
                item[0] = entry
                item[1] = record_offset
                bucket_sizes[input_index] = size + 2
        super().emit_weight_gradient()

    def emit_gradient_tile(
        self,
        gradient: GradientRange,
        weights_offset: Index,
        first_input: Index,
        deltas: VectorPointer,
        width: int,
    ) -> None:
        context, builder, matrix = self.context, self.builder, self.layer.weights
        entry_values = context.load_slot_pointer("data.entry_values")
        record_count = context.spec.records_per_pattern
        partial_sum_count = min(record_count, MAX_SPARSE_WIDTH // width)
        unit_count = width * self.units_per_vector
        with builder.for_range(0, matrix.tiling.height) as row:
            bucket = self._get_bucket(first_input + row)
            size = self._get_bucket_sizes()[first_input + row]
            sums = [create_constant(builder, 0, unit_count)] * partial_sum_count
            with builder.for_range(0, size, 2, carry=sums) as item:
                values = entry_values + bucket[item] * record_count
                delta = deltas + self.layer.signals.net_offset + bucket[item + 1]
                for index in range(record_count):
                    record_delta = (delta + index * context.layout.record.stride).load(unit_count)
                    term = (values + index).load_broadcast() * record_delta
                    sums[index % partial_sum_count] += term
            gradient.add_block_sums([row * matrix.row_stride], [reduce(add, sums)])

    def _get_entry_range(self, pattern: Index) -> IndexRange:
        context = self.context
        row = context.get_data_row(context.load_argument("block_start") + pattern)
        row_starts = context.load_pointer("data.row_starts", INT64)
        return IndexRange(row_starts[row], row_starts[row + 1])

    def _get_bucket_sizes(self) -> Pointer:
        layout = self.context.layout
        offset = layout.buckets_offset + self.context.task_index * layout.task_buckets_stride
        return self.context.indices + offset

    def _get_bucket(self, input_index: Index) -> Pointer:
        """Return an input's list of (entry, record offset) pairs."""
        buckets = self._get_bucket_sizes() + self.layer.weights.row_count
        return buckets + input_index * self.context.layout.bucket_stride
