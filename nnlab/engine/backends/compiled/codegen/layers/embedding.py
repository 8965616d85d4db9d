"""A piecewise-linear embedding: a lookup and an interpolation for each numeric input.

The weights have a row for each bin and a column for each function, so the cumulative sums over the
bins are vectorized across functions. The features are each input's bin, and then its fraction.
"""

from typing import NamedTuple

from llvmlite import ir

from nnlab.engine.backends.compiled.codegen.context import FunctionContext, IndexRange
from nnlab.engine.backends.compiled.codegen.layers.blocked import BlockedLayer
from nnlab.engine.backends.compiled.codegen.weight_update import (
    get_parameter_group,
    open_gradient_range,
)
from nnlab.engine.backends.compiled.layer_layout import LayerLayout
from nnlab.engine.backends.compiled.simd.control_flow import INT64, Index
from nnlab.engine.backends.compiled.simd.tracing import TracedVector, VectorPointer, create_constant


class Lookup(NamedTuple):
    """One numeric input of one pattern."""

    table_offset: Index
    fraction: ir.Value
    output: VectorPointer


class EmbeddingLayer(BlockedLayer):
    """It writes its outputs and reads their gradients itself, since it has no activation."""

    def __init__(self, context: FunctionContext, layer: LayerLayout) -> None:
        super().__init__(context, layer)
        self.input_count = layer.spec.size // layer.spec.dimension
        self.row_stride = layer.weights.row_stride
        self.table_size = layer.spec.fan_in * self.row_stride
        self.knot_values = context.workspace + context.layout.embedding_tables_offset
        self.bin_sums = self.knot_values + self.table_size
        self.fraction_sums = self.bin_sums + self.table_size
        # A lookup moves a power of two of values. Those past the input's functions are overwritten
        # by the next input in the forward pass, and are zero in the backward pass.
        self.lookup_width = 1 << (layer.spec.dimension - 1).bit_length()
        self.functions_type = ir.VectorType(self.builder.scalar_type, self.lookup_width)

    def emit_preparation(self) -> None:
        """Emit `Embedding.compute_knot_values`, once for each batch."""
        context, builder = self.context, self.builder
        is_needed = builder.instructions.and_(
            context.is_nonzero("is_first_block"), builder.compare(context.task_index, "==", 0)
        )
        biases = context.get_array("weights") + self.layer.bias_offset
        with builder.if_then(is_needed):
            for first_unit, unit_count in context.iterate_unit_groups(self.row_stride):
                rises = self.weights + first_unit
                total_rise = self._sum_rows(rises, unit_count)
                value = [(biases + first_unit).load(unit_count) - 0.5 * total_rise]
                with builder.for_range(0, self.table_size, self.row_stride, carry=value) as row:
                    (self.knot_values + first_unit + row).store(value[0])
                    value[0] += (rises + row).load(unit_count)

    def emit_net_inputs(self, patterns: IndexRange) -> None:
        with (
            self.builder.for_range(*patterns) as pattern,
            self.builder.for_range(0, self.input_count) as index,
        ):
            offset, fraction, output = self._emit_lookup(pattern, index)
            rise = self.builder.multiply(fraction, self._load_functions(self.weights + offset))
            value = self.builder.add(rise, self._load_functions(self.knot_values + offset))
            self._store_functions(output, value)

    def emit_weight_gradient(self) -> None:
        """Emit `Embedding.backward`, biases included, in the first task."""
        context, builder = self.context, self.builder
        with builder.if_then(builder.compare(context.task_index, "==", 0)):
            builder.clear_bytes(self.bin_sums, 2 * self.table_size * context.spec.slot_bytes)
            dimension, width = self.layer.spec.dimension, self.lookup_width
            lanes = [*range(dimension), *range(width + dimension, 2 * width)]
            # In this order, successive stores to a table never overlap in part.
            with (
                builder.for_range(0, self.input_count) as index,
                builder.for_range(0, context.get_block_length()) as pattern,
            ):
                offset, fraction, output = self._emit_lookup(pattern, index)
                gradient = self._load_functions(output + context.layout.record.gradient_shift)
                gradient = builder.shuffle_lanes(gradient, self.functions_type(None), lanes)
                self._add_functions(self.bin_sums + offset, gradient)
                self._add_functions(
                    self.fraction_sums + offset, builder.multiply(fraction, gradient)
                )
            for first_unit, unit_count in context.iterate_unit_groups(self.row_stride):
                self._emit_rise_gradients(first_unit, unit_count)

    def emit_bias_gradient(self) -> None:
        pass

    def _emit_rise_gradients(self, first_unit: Index, unit_count: int) -> None:
        layer = self.layer

        def emit_gradient(offset: Index, sums: TracedVector, *, is_bias: bool) -> None:
            group = get_parameter_group(layer, is_bias=is_bias)
            with open_gradient_range(
                self.context, group, offset + first_unit, unit_count
            ) as gradient:
                gradient.add_block_sums([0], [sums])

        bias_gradient = self._sum_rows(self.bin_sums + first_unit, unit_count)
        if layer.spec.has_bias:
            emit_gradient(layer.bias_offset, bias_gradient, is_bias=True)
        remainder = [0.5 * bias_gradient]
        with self.builder.for_range(0, self.table_size, self.row_stride, carry=remainder) as row:
            remainder[0] -= (self.bin_sums + first_unit + row).load(unit_count)
            sums = remainder[0] + (self.fraction_sums + first_unit + row).load(unit_count)
            emit_gradient(layer.weights.offset + row, sums, is_bias=False)

    def _sum_rows(self, table: VectorPointer, unit_count: int) -> TracedVector:
        total = [create_constant(self.builder, 0, unit_count)]
        with self.builder.for_range(0, self.table_size, self.row_stride, carry=total) as row:
            total[0] += (table + row).load(unit_count)
        return total[0]

    def _emit_lookup(self, pattern: Index, input_index: Index) -> Lookup:
        builder = self.builder
        record = self.context.get_record(pattern)
        features = self.context.get_field(record, "features") + input_index
        bin_index = builder.wrap_integer(
            builder.instructions.fptosi(features.load_element(), INT64)
        )
        fraction = (features + self.input_count).load_element()
        first_function = input_index * self.layer.spec.dimension
        return Lookup(
            table_offset=bin_index * self.row_stride + first_function,
            fraction=builder.broadcast_scalar(fraction, self.lookup_width),
            output=record + self.layer.outputs.first + first_function,
        )

    def _load_functions(self, pointer: VectorPointer) -> ir.Value:
        alignment = self.context.spec.item_bytes
        return self.builder.instructions.load(
            pointer.value, typ=self.functions_type, align=alignment
        )

    def _store_functions(self, pointer: VectorPointer, values: ir.Value) -> None:
        self.builder.instructions.store(values, pointer.value, align=self.context.spec.item_bytes)

    def _add_functions(self, pointer: VectorPointer, values: ir.Value) -> None:
        self._store_functions(pointer, self.builder.add(self._load_functions(pointer), values))
