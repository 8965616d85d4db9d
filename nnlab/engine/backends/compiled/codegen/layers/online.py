"""Layers that are updated after every pattern. Each weight's gradient is used at once."""

from collections.abc import Callable
from functools import reduce
from operator import add

from nnlab.engine.backends.compiled.codegen.context import IndexRange
from nnlab.engine.backends.compiled.codegen.layers.blocked import BlockedLayer
from nnlab.engine.backends.compiled.codegen.weight_update import (
    InlineUpdater,
    emit_with_updater,
    get_parameter_group,
)
from nnlab.engine.backends.compiled.signature import KernelFlags
from nnlab.engine.backends.compiled.simd.control_flow import Index
from nnlab.engine.backends.compiled.simd.tracing import TracedVector, VectorPointer, create_constant


class OnlineLayer(BlockedLayer):
    """Weights have a contiguous row for each input, and are never transposed."""

    @property
    def deltas(self) -> VectorPointer:
        return self.context.records + self.layer.signals.net_offset

    def emit_preparation(self) -> None:
        pass

    def emit_input_gradient(self, patterns: IndexRange) -> None:
        assert self.layer.input_gradient
        context, layer = self.context, self.layer
        slots, weight_rows, _, _ = self.layer.input_gradient
        deltas = self.deltas.load(layer.spec.size)
        with self.builder.for_range(0, slots.length) as index:
            row = self.weights + context.get_offset(weight_rows, index) * layer.weights.row_stride
            destination, gradient = self.combine_input_gradient(
                context.records + context.get_offset(slots, index),
                (row.load(layer.spec.size) * deltas).sum(),
                VectorPointer.load_broadcast,
            )
            destination.store_slot(gradient)

    def emit_weight_gradient(self) -> None:
        context, layer = self.context, self.layer
        padded_size = layer.signals.padded_size
        positions = layer.signals.position_offsets.ravel().tolist()

        def emit_updates(updater: InlineUpdater) -> None:
            with self.builder.for_range(*context.get_task_range(layer.spec.fan_in)) as index:
                first_input = context.records + context.get_offset(layer.inputs, index)
                inputs = [(first_input + position).load_broadcast() for position in positions]
                weights = self.weights + index * layer.weights.row_stride
                for first_unit, unit_count in context.iterate_unit_groups(padded_size):
                    terms = (
                        x * (self.deltas + row * padded_size + first_unit).load(unit_count)
                        for row, x in enumerate(inputs)
                    )
                    updater.emit_update(weights + first_unit, reduce(add, terms))

        emit_with_updater(context, get_parameter_group(layer), emit_updates)

    def emit_bias_gradient(self) -> None:
        context = self.context
        updater = InlineUpdater(context, get_parameter_group(self.layer, is_bias=True))
        biases = context.get_array("weights") + self.layer.bias_offset
        for first_unit, unit_count in context.iterate_unit_groups(self.layer.signals.padded_size):
            updater.emit_update(biases + first_unit, (self.deltas + first_unit).load(unit_count))


class TransposedLayer(OnlineLayer):
    """A wide first layer, with a contiguous row of weights for each unit.

    Its speed is bound by the cache, so it passes over the weights only once for each pattern: the
    loop that updates them also computes the next pattern's net inputs. The padding of the inputs
    and of the weights is zero.
    """

    def emit_net_inputs(self, patterns: IndexRange) -> None:
        context, builder, signals = self.context, self.builder, self.layer.signals
        is_precomputed = builder.instructions.and_(
            context.has_flag(KernelFlags.UPDATE), context.is_nonzero("block_start")
        )
        with builder.if_else(is_precomputed) as (precomputed, not_precomputed):
            with precomputed:
                byte_count = signals.padded_size * context.spec.slot_bytes
                builder.copy_bytes(
                    self.deltas, context.records + signals.auxiliary_offset, byte_count
                )
            with not_precomputed:
                inputs = self._get_inputs(context.load_argument("block_start"))
                with builder.for_range(0, self.layer.spec.size) as unit:
                    net = self._emit_row_product(
                        unit, inputs, lambda row, start, count: row.load(count)
                    )
                    (self.deltas + unit).store_slot(net)

    def emit_weight_gradient(self) -> None:
        context, builder = self.context, self.builder
        position = context.load_argument("block_start")
        last_position = context.load_argument("pattern_count") - 1
        inputs = self._get_inputs(position)
        next_inputs = self._get_inputs(builder.minimum_index(position + 1, last_position))
        next_net = context.records + self.layer.signals.auxiliary_offset
        units = context.get_task_range(self.layer.spec.size)
        # Alternate directions, to begin with the rows that are still in the L1 cache.
        is_reversed = builder.compare(position & 1, "!=", 0)

        def emit_updates(updater: InlineUpdater) -> None:
            with builder.for_range(*units) as index:
                reversed_index = units.start + units.stop - 1 - index
                unit = builder.select_index(is_reversed, reversed_index, index)
                delta = (self.deltas + unit).load_broadcast()

                def update_weights(row: VectorPointer, start: Index, count: int) -> TracedVector:
                    return updater.emit_update(row, delta * (inputs + start).load(count))

                (next_net + unit).store_slot(
                    self._emit_row_product(unit, next_inputs, update_weights)
                )

        emit_with_updater(context, get_parameter_group(self.layer), emit_updates)

    def _get_inputs(self, position: Index) -> VectorPointer:
        features = self.context.load_slot_pointer("data.padded_features")
        return features + self.context.get_data_row(position) * self.layer.weights.row_stride

    def _emit_row_product(
        self,
        unit: Index,
        inputs: VectorPointer,
        get_weights: Callable[[VectorPointer, Index, int], TracedVector],
    ) -> TracedVector:
        """Return Σ w x. `get_weights` maps (address, first input, count) to some of the w."""
        matrix = self.layer.weights
        row = self.weights + unit * matrix.row_stride
        step = matrix.panel_stride
        sums = [create_constant(self.builder, 0, step)]
        with self.builder.for_range(0, matrix.row_stride, step, carry=sums) as start:
            sums[0] += get_weights(row + start, start, step) * (inputs + start).load(step)
        return sums[0].sum()
