"""Data parallelism: each shard of a batch has a workspace of its own, and the gradients are added.

The shards are the same for any number of threads, and so are the results. Threads exchange only
weights and gradients, once for each batch.
"""

from nnlab.engine.backends.compiled.codegen.context import FunctionContext, IndexRange
from nnlab.engine.backends.compiled.codegen.weight_update import (
    emit_update_call,
    get_parameter_group,
)
from nnlab.engine.backends.compiled.signature import KernelFlags
from nnlab.engine.backends.compiled.simd.control_flow import Index, Pointer
from nnlab.engine.backends.compiled.simd.tracing import VectorPointer
from nnlab.engine.backends.compiled.spec import SHARD_COUNT

# Defined as `shard(shard's arguments, first pattern, end)`.
SHARD_FUNCTION = "shard"


def emit_shard_calls(context: FunctionContext) -> None:
    """Compute the gradient of this task's shards of the batch."""
    builder, indices = context.builder, context.layout.argument_indices
    batch_start = context.load_argument("batch_start")
    batch_length = context.load_argument("batch_stop") - batch_start
    with builder.for_range(*context.get_task_range(SHARD_COUNT)) as shard:
        arguments = _get_shard_arguments(context, shard)
        for name in ("first_network", "epoch"):
            arguments[indices[name]] = context.load_argument(name)
        bounds = (batch_start + batch_length * (shard + end) // SHARD_COUNT for end in (0, 1))
        function = builder.function.module.get_global(SHARD_FUNCTION)
        builder.instructions.call(function, [arguments.value, *(bound.value for bound in bounds)])


def emit_empty_shard_clearing(context: FunctionContext, patterns: IndexRange) -> None:
    with context.builder.if_then(context.builder.compare(patterns.start, "==", patterns.stop)):
        byte_count = context.layout.array_stride * context.spec.slot_bytes
        context.builder.clear_bytes(context.get_array("gradient"), byte_count)


def emit_shard_reduction(context: FunctionContext) -> None:
    """Add the other shards' gradients to the first's, and update this task's share of weights."""
    builder, layout, step = context.builder, context.layout, context.spec.units_per_vector
    total = context.get_array("gradient")
    other_gradients = [_get_shard_gradient(context, shard) for shard in range(1, SHARD_COUNT)]
    for layer in layout.layers:
        ranges = [(layer.weights.offset, layer.bias_offset - layer.weights.offset, False)]
        if layer.spec.has_bias:
            ranges.append((layer.bias_offset, layer.signals.padded_size, True))
        for offset, slot_count, is_bias in ranges:
            vectors = context.get_task_range(slot_count // step)
            start, stop = (offset + vector * step for vector in vectors)
            with builder.for_range(start, stop, step) as slot:
                terms = ((gradient + slot).load(step) for gradient in other_gradients)
                (total + slot).store(sum(terms, (total + slot).load(step)))
            if layout.signature.rule:
                with builder.if_then(context.has_flag(KernelFlags.UPDATE)):
                    group = get_parameter_group(layer, is_bias=is_bias)
                    emit_update_call(context, group, start, total + start, stop - start)


def _get_shard_arguments(context: FunctionContext, shard: Index) -> Pointer:
    """Each shard's copy of the arguments follows the kernel's own."""
    return context.arguments + (shard + 1) * context.layout.argument_stride


def _get_shard_gradient(context: FunctionContext, shard: int) -> VectorPointer:
    builder = context.builder
    address = _get_shard_arguments(context, shard)[context.layout.argument_indices["workspace"]]
    workspace = VectorPointer(builder, builder.create_pointer(address, builder.scalar_type).value)
    return workspace + context.layout.get_array_offset("gradient")
