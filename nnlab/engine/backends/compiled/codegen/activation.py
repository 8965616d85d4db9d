"""The elementwise half of a layer: bias, activation, pooling and dropout, and their derivatives.

The forward pass stores ∂out/∂net, times any dropout mask, over the net input, since the two
formulas share most of their work. The backward pass then needs only a product. Slope training keeps
the net input instead.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from nnlab.engine.activations import ACTIVATIONS
from nnlab.engine.backends.compiled.codegen.context import FunctionContext, IndexRange, UnitGroup
from nnlab.engine.backends.compiled.layer_layout import LayerLayout
from nnlab.engine.backends.compiled.simd.tracing import (
    TracedVector,
    VectorPointer,
    create_constant,
    map_vectors,
)
from nnlab.engine.dual import DualCotangent, TensorLike, get_primal
from nnlab.engine.units.product import compute_product, compute_product_phase_derivative


class OutputSite(NamedTuple):
    """The addresses of a group of units, at one pooled output of one pattern."""

    record: VectorPointer
    net: VectorPointer
    auxiliary: VectorPointer
    output: VectorPointer
    mask: VectorPointer
    unit_count: int


class ActivationEmitter:
    """Emits one layer's elementwise loops into the function of `context`."""

    def __init__(self, context: FunctionContext, layer: LayerLayout) -> None:
        self.context = context
        self.builder = context.builder
        self.layer = layer
        self.activation = ACTIVATIONS[layer.spec.activation]
        self.window = layer.spec.window
        self.member_count = layer.signals.position_offsets.shape[1]
        self.member_stride = layer.signals.padded_size

    def emit_outputs(self, patterns: IndexRange) -> None:
        context = self.context
        biases = context.get_array("weights") + self.layer.bias_offset
        for units in context.iterate_unit_groups(self.layer.signals.padded_size):
            bias: TensorLike = (biases + units.first_unit).load(units.unit_count)
            is_radial = self.layer.spec.kind == "radial"
            precision = np.exp(-2 * bias) if is_radial else None
            with self._for_output_sites(patterns, units) as site:
                if context.spec.direction_count:
                    net = context.load_signal(site.net, site.unit_count) + bias
                    site.net.store(get_primal(net))  # type: ignore[arg-type]
                    output = self.activation.apply(net)
                elif is_radial:
                    output = self._emit_radial_output(site, precision)
                elif self.layer.spec.kind == "product":
                    output = self._emit_product_output(site, bias)
                elif self.window and self.window.pool_kind == "max":
                    output = self._emit_max_pooling(site, bias)
                elif self.member_count > 1:
                    output = self._emit_mean_pooling(site, bias)
                else:
                    output = self._emit_sum_output(site, site.net, bias)
                context.store_signal(site.output, self._apply_dropout(site, output))

    def emit_deltas(self, patterns: IndexRange) -> None:
        """Turn ∂E/∂output into ∂E/∂net."""
        context = self.context
        for units in context.iterate_unit_groups(self.layer.signals.padded_size):
            with self._for_output_sites(patterns, units) as site:
                gradient_pointer = site.output + context.layout.record.gradient_shift
                gradient = context.load_signal(gradient_pointer, site.unit_count, DualCotangent)
                if context.spec.direction_count:
                    gradient = self._apply_dropout(site, gradient)
                    net = context.load_signal(site.net, site.unit_count)
                    if self.layer.spec.dropout:  # the stored output has been masked
                        output = self.activation.apply(net)
                    else:
                        output = context.load_signal(site.output, site.unit_count)
                    context.store_signal(site.net, self.activation.backward(net, output, gradient))
                else:
                    self._emit_member_deltas(site, gradient)

    def _apply_dropout(self, site: OutputSite, signal: TensorLike) -> TensorLike:
        return signal * site.mask.load(site.unit_count) if self.layer.spec.dropout else signal

    def _emit_member_deltas(self, site: OutputSite, gradient: TensorLike) -> None:
        is_max = self.window is not None and self.window.pool_kind == "max"
        if self.window and self.member_count > 1 and not is_max:
            gradient *= 1 / self._get_valid_count(site)
        with self._for_members(site, []) as (net, member):
            delta = gradient * net.load(site.unit_count)
            if is_max:
                argmax = site.auxiliary.load(site.unit_count)
                delta = self._select_where(argmax, "==", member, delta, 0)
            net.store(self._mask_padding_frames(site, member, delta, fill_value=0))

    def _emit_sum_output(
        self, site: OutputSite, net_pointer: VectorPointer, bias: TracedVector
    ) -> TracedVector:
        net = net_pointer.load(bias.unit_count) + bias
        output = self.activation.apply(net)
        derivative = self.activation.derivative(net, output)
        if not isinstance(derivative, TracedVector):
            derivative = create_constant(self.builder, derivative, bias.unit_count)
        net_pointer.store(self._apply_dropout(site, derivative))
        return output

    def _emit_radial_output(self, site: OutputSite, precision: TensorLike) -> TracedVector:
        squared_distance = site.net.load(site.unit_count)
        site.auxiliary.store(squared_distance)
        output = np.exp(-0.5 * precision * squared_distance)
        site.net.store(self._apply_dropout(site, output * precision))
        return output

    def _emit_product_output(self, site: OutputSite, bias: TracedVector) -> TracedVector:
        """The first position's net input is the phase V, and the second's the log magnitude U."""
        angle = np.pi * (site.net.load(site.unit_count) + bias)
        log_magnitude: TensorLike = site.net + self.member_stride
        has_magnitudes = self.layer.spec.has_magnitudes
        magnitude = np.exp(log_magnitude.load(site.unit_count)) if has_magnitudes else None
        output = compute_product(magnitude, angle)
        site.net.store(
            self._apply_dropout(site, compute_product_phase_derivative(magnitude, angle))
        )
        if has_magnitudes:
            log_magnitude.store(self._apply_dropout(site, output))
        return output

    def _emit_mean_pooling(self, site: OutputSite, bias: TracedVector) -> TracedVector:
        total = [create_constant(self.builder, 0, site.unit_count)]
        with self._for_members(site, total) as (net, member):
            output = self._emit_sum_output(site, net, bias)
            total[0] += self._mask_padding_frames(site, member, output, fill_value=0)
        return total[0] * (1 / self._get_valid_count(site))

    def _emit_max_pooling(self, site: OutputSite, bias: TracedVector) -> TracedVector:
        best = [create_constant(self.builder, value, site.unit_count) for value in (-np.inf, 0)]
        with self._for_members(site, best) as (net, member):
            maximum, argmax = best[:2]
            output = self._emit_sum_output(site, net, bias)
            output = self._mask_padding_frames(site, member, output, fill_value=-np.inf)
            best[0] = self._select_where(output, ">", maximum, output, maximum)
            best[1] = self._select_where(output, ">", maximum, member, argmax)
        site.auxiliary.store(best[1])
        return best[0]

    def _get_valid_count(self, site: OutputSite) -> TensorLike:
        """Return the number of members of a pooling region that hold no padding frames."""
        if self.window and self.window.pool_size is None:
            return self.context.get_field(site.record, "valid_position_counts").load_broadcast()
        return self.member_count

    def _mask_padding_frames(
        self, site: OutputSite, member: TracedVector, value: TracedVector, fill_value: float
    ) -> TracedVector:
        valid_count = self._get_valid_count(site)
        if isinstance(valid_count, int):
            return value
        return self._select_where(member, "<", valid_count, value, fill_value)

    def _select_where(self, left: TensorLike, operator: str, *operands: TensorLike) -> TracedVector:
        def select_lanes(left: TensorLike, *operands: TensorLike) -> TensorLike:
            return self.builder.select_where(left, operator, *operands)

        return map_vectors(select_lanes, left, *operands)

    @contextmanager
    def _for_output_sites(self, patterns: IndexRange, units: UnitGroup) -> Iterator[OutputSite]:
        context, layer, signals = self.context, self.layer, self.layer.signals
        with (
            self.builder.for_range(*patterns) as pattern,
            self.builder.for_range(0, layer.outputs.length) as index,
        ):
            record = context.get_record(pattern)
            group = record + units.first_unit
            yield OutputSite(
                record=record,
                net=group + signals.net_offset + index * (self.member_count * self.member_stride),
                auxiliary=group + signals.auxiliary_offset + index * self.member_stride,
                output=group + context.get_offset(layer.outputs, index),
                mask=group + signals.mask_offset + index * layer.spec.size,
                unit_count=units.unit_count,
            )

    @contextmanager
    def _for_members(
        self, site: OutputSite, carry: list[TracedVector]
    ) -> Iterator[tuple[VectorPointer, TracedVector]]:
        """Loop over a pooling region, and yield each member's net input and its index."""
        carry.append(create_constant(self.builder, 0, 1))
        with self.builder.for_range(0, self.member_count, carry=carry) as member:
            yield site.net + member * self.member_stride, carry[-1]
            carry[-1] += 1
        carry.pop()
