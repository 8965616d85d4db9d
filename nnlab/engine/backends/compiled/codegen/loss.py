"""The network's outputs, each pattern's error, and the deltas that start backpropagation."""

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.activations import ACTIVATIONS
from nnlab.engine.backends.compiled.codegen.context import FunctionContext, IndexRange
from nnlab.engine.backends.compiled.signature import KernelFlags
from nnlab.engine.backends.compiled.simd.control_flow import Index
from nnlab.engine.backends.compiled.simd.tracing import VectorPointer
from nnlab.engine.backends.compiled.spec import KernelSpec
from nnlab.engine.dual import Dual, DualCotangent, TensorLike, get_primal
from nnlab.engine.error_functions import ERRORS
from nnlab.engine.objective import compute_slope_cotangent


def is_output_activation_fused(spec: KernelSpec) -> bool:
    """Return whether the loss applies the last layer's activation, to all its units at once.

    Softmax and cross-entropy need that. Otherwise the last layer is emitted like a hidden one.
    """
    return spec.layers[-1].kind == "sum" and spec.layers[-1].window is None


class LossEmitter:
    """Emits the counterpart of `Objective.compute_data_gradient` for the last layer."""

    def __init__(self, context: FunctionContext) -> None:
        self.context = context
        self.builder = context.builder
        self.layer = context.layout.layers[-1]
        self.output_count = self.layer.spec.size
        self.is_fused = is_output_activation_fused(context.spec)
        activation_name = self.layer.spec.activation if self.is_fused else "linear"
        self.activation = ACTIVATIONS[activation_name]
        self.error = ERRORS[context.spec.error].for_output(activation_name)

    def emit_loss(self, patterns: IndexRange) -> None:
        context, builder, signals = self.context, self.builder, self.layer.signals
        flags = {flag: context.has_flag(flag) for flag in KernelFlags}
        with builder.for_range(*patterns) as pattern:
            record = context.get_record(pattern)
            output_pointer = record + int(signals.output_offsets[0])
            if self.is_fused:
                delta_pointer = record + signals.net_offset
                bias = (context.get_array("weights") + self.layer.bias_offset).load(
                    self.output_count
                )
                net = context.load_signal(delta_pointer, self.output_count) + bias
            else:
                delta_pointer = output_pointer + context.layout.record.gradient_shift
                net = output_pointer.load(self.output_count)
            output = self.activation.apply(net)

            with builder.if_then(flags[KernelFlags.OUTPUTS]):
                output_pointer.store(get_primal(output))  # type: ignore[arg-type]
                destination = self._get_result_pointer("outputs", pattern, self.output_count)
                byte_count = self.output_count * context.spec.slot_bytes
                builder.copy_bytes(destination, output_pointer, byte_count)
            with builder.if_then(flags[KernelFlags.LOSS]):
                error = self._compute_error(record, net, output)
                self._get_result_pointer("errors", pattern, 1).store_slot(error)
            with builder.if_then(flags[KernelFlags.GRADIENT]):
                delta = self._compute_delta(record, net, output)
                if context.spec.has_pattern_weights:
                    delta *= context.get_field(record, "pattern_weights").load_broadcast()
                context.store_signal(delta_pointer, delta)

    def _compute_error(self, record: VectorPointer, net: TensorLike, out: TensorLike) -> TensorLike:
        targets = self._load_field(record, "targets")
        error = self.error.value(get_primal(net), get_primal(out), targets)
        if isinstance(out, Dual):
            mu = self.context.get_scalar("mu").load_broadcast()
            error += mu * np.square(self._compute_slope_residuals(record, out)).sum()
        return error.sum()

    def _compute_delta(self, record: VectorPointer, net: TensorLike, out: TensorLike) -> TensorLike:
        targets = self._load_field(record, "targets")
        delta = self.error.derivative(get_primal(net), get_primal(out), targets)
        if not self.error.activations:
            delta = self.activation.backward(get_primal(net), get_primal(out), delta)
        if not isinstance(out, Dual):
            return delta
        mu = self.context.get_scalar("mu").load_broadcast()
        cotangent = compute_slope_cotangent(self._compute_slope_residuals(record, out), mu)
        slope_delta = self.activation.backward(net, out, cotangent)
        return DualCotangent(slope_delta.value + delta, slope_delta.slopes)

    def _compute_slope_residuals(self, record: VectorPointer, out: Dual) -> Array:
        residuals = [
            self._load_field(record, f"is_known.{direction}")
            * (self._load_field(record, f"targets.{direction}") - slope)
            for direction, slope in enumerate(out.slopes)
        ]
        return np.array(residuals, object)

    def _load_field(self, record: VectorPointer, name: str) -> TensorLike:
        return self.context.get_field(record, name).load(self.output_count)

    def _get_result_pointer(self, name: str, pattern: Index, width: int) -> VectorPointer:
        """Return a pattern's entry in a (network groups, patterns, width) array of slots."""
        context = self.context
        group = context.load_argument("first_network") // context.spec.network_count
        row = group * context.load_argument("pattern_count") + context.load_argument("block_start")
        return context.load_slot_pointer(name) + (row + pattern) * width
