"""A kernel's functions: the loops over networks, epochs, batches and blocks, and the stages."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from llvmlite import ir

from nnlab.engine.backends.compiled.codegen import shards, threads
from nnlab.engine.backends.compiled.codegen.activation import ActivationEmitter
from nnlab.engine.backends.compiled.codegen.context import (
    FunctionContext,
    IndexRange,
    define_function,
)
from nnlab.engine.backends.compiled.codegen.data_transfer import (
    emit_pattern_loading,
    emit_state_transfer,
)
from nnlab.engine.backends.compiled.codegen.dropout import emit_dropout_masks
from nnlab.engine.backends.compiled.codegen.layers import create_layer_emitter
from nnlab.engine.backends.compiled.codegen.loss import LossEmitter, is_output_activation_fused
from nnlab.engine.backends.compiled.codegen.weight_update import emit_scalar_update
from nnlab.engine.backends.compiled.layer_layout import Algorithm
from nnlab.engine.backends.compiled.memory_layout import MemoryLayout
from nnlab.engine.backends.compiled.signature import HELPER_SYMBOL, KERNEL_SYMBOL, KernelFlags
from nnlab.engine.backends.compiled.simd.control_flow import INT32, INT64, VOID, Index

# The flush-to-zero and denormals-are-zero bits of x86's MXCSR register.
_FLUSH_DENORMALS = 0x8040


class Stage(NamedTuple):
    """A function `name(arguments, task_index, task_count)`, whose tasks are independent."""

    name: str
    emit_body: Callable[[FunctionContext], None]
    is_parallel: bool


def build_kernel_module(layout: MemoryLayout, target_triple: str) -> ir.Module:
    """Return the LLVM module that defines `KERNEL_SYMBOL`, and `HELPER_SYMBOL` if threaded."""
    module = ir.Module()
    module.triple = target_triple
    is_threaded, is_sharded = layout.spec.is_threaded, layout.spec.is_sharded
    splits_stages = is_threaded and not is_sharded
    stages = [
        Stage("prepare", _emit_preparation, splits_stages and layout.block_size > 1),
        Stage("propagate", _emit_propagation, splits_stages and layout.block_size > 1),
        Stage("learn", _emit_learning, splits_stages),
    ]
    _define_stages(module, layout, stages)
    if is_sharded:
        with define_function(module, layout, shards.SHARD_FUNCTION, INT64, INT64) as context:
            patterns = IndexRange(*map(context.builder.wrap_integer, context.parameters))
            shards.emit_empty_shard_clearing(context, patterns)
            _emit_blocks(context, stages, patterns)
        stages = [
            Stage("run_shards", shards.emit_shard_calls, is_parallel=True),
            Stage("reduce_shards", shards.emit_shard_reduction, is_parallel=True),
        ]
        _define_stages(module, layout, stages)

    with define_function(module, layout, KERNEL_SYMBOL) as context, _flush_denormals(context):
        _emit_network_loop(context, stages)
        if is_threaded:
            threads.emit_helper_dismissal(context)
    if is_threaded:
        with (
            define_function(module, layout, HELPER_SYMBOL, INT64) as context,
            _flush_denormals(context),
        ):
            task_index = context.builder.wrap_integer(context.parameters[0])
            threads.emit_helper_loop(context, [stage.name for stage in stages], task_index)
    return module


def _define_stages(module: ir.Module, layout: MemoryLayout, stages: list[Stage]) -> None:
    for stage in stages:
        with define_function(module, layout, stage.name, INT64, INT64) as context:
            if stage.is_parallel:
                task = map(context.builder.wrap_integer, context.parameters)
                context.task_index, context.task_count = task
            stage.emit_body(context)


def _emit_stage_call(context: FunctionContext, stages: list[Stage], index: int) -> None:
    if stages[index].is_parallel:
        threads.emit_parallel_stage(context, [stage.name for stage in stages], index)
    else:
        context.call_function(stages[index].name, INT64(0), INT64(1))


def _emit_network_loop(context: FunctionContext, stages: list[Stage]) -> None:
    builder = context.builder
    network_count = context.load_argument("network_count")
    pattern_count = context.load_argument("pattern_count")
    batch_size = context.load_argument("batch_size")
    batch_count = (pattern_count + batch_size - 1) // batch_size

    with builder.for_range(0, network_count, context.spec.network_count) as first_network:
        context.store_argument("first_network", first_network)
        emit_state_transfer(context, "read")
        with builder.for_range(0, context.load_argument("epoch_count")) as epoch:
            context.store_argument("epoch", epoch)
            with builder.for_range(0, batch_count) as batch_index:
                batch_start = batch_index * batch_size
                batch_stop = builder.minimum_index(batch_start + batch_size, pattern_count)
                if context.layout.signature.rule:
                    with builder.if_then(context.has_flag(KernelFlags.UPDATE)):
                        emit_scalar_update(context, epoch * batch_count + batch_index)
                emit_batch = _emit_sharded_batch if context.spec.is_sharded else _emit_blocks
                emit_batch(context, stages, IndexRange(batch_start, batch_stop))
        emit_state_transfer(context, "write")


def _emit_sharded_batch(context: FunctionContext, stages: list[Stage], batch: IndexRange) -> None:
    context.store_argument("batch_start", batch.start)
    context.store_argument("batch_stop", batch.stop)
    _emit_stage_call(context, stages, 0)
    with context.builder.if_then(context.has_flag(KernelFlags.GRADIENT)):
        _emit_stage_call(context, stages, 1)


def _emit_blocks(context: FunctionContext, stages: list[Stage], batch: IndexRange) -> None:
    with context.builder.for_range(*batch, context.layout.block_size) as block_start:
        _emit_block(context, stages, batch, block_start)


def _emit_block(
    context: FunctionContext, stages: list[Stage], batch: IndexRange, block_start: Index
) -> None:
    builder, layout = context.builder, context.layout
    block_stop = builder.minimum_index(block_start + layout.block_size, batch.stop)
    is_first_block = builder.compare(block_start, "==", batch.start)
    applies_update = builder.instructions.and_(
        builder.compare(block_stop, "==", batch.stop), context.has_flag(KernelFlags.UPDATE)
    )
    context.store_argument("block_start", block_start)
    context.store_argument("block_length", block_stop - block_start)
    context.store_argument("is_first_block", builder.select_index(is_first_block, 1, 0))
    context.store_argument("applies_update", builder.select_index(applies_update, 1, 0))

    if {layer.algorithm for layer in layout.layers} - {Algorithm.ONLINE, Algorithm.TRANSPOSED}:
        _emit_stage_call(context, stages, 0)
    _emit_stage_call(context, stages, 1)
    with builder.if_then(context.has_flag(KernelFlags.GRADIENT)):
        _emit_stage_call(context, stages, 2)


def _emit_preparation(context: FunctionContext) -> None:
    """The work before the forward pass that is split by weights."""
    for layer in context.layout.layers:
        create_layer_emitter(context, layer).emit_preparation()


def _emit_propagation(context: FunctionContext) -> None:
    """The forward pass and the deltas, split by patterns."""
    layers = context.layout.layers
    patterns = context.get_task_range(context.get_block_length())
    has_activation = [layer.algorithm is not Algorithm.EMBEDDING for layer in layers]
    has_activation[-1] = not is_output_activation_fused(context.spec)

    emit_pattern_loading(context, patterns)
    for layer in layers:
        create_layer_emitter(context, layer).emit_net_inputs(patterns)
        if layer.spec.dropout:
            emit_dropout_masks(context, layer, patterns)
        if has_activation[layer.index]:
            ActivationEmitter(context, layer).emit_outputs(patterns)
    LossEmitter(context).emit_loss(patterns)

    with context.builder.if_then(context.has_flag(KernelFlags.GRADIENT)):
        _emit_gradient_clearing(context, patterns)
        for layer in reversed(layers):
            if has_activation[layer.index] and not context.layout.has_fused_deltas(layer.index):
                ActivationEmitter(context, layer).emit_deltas(patterns)
            if layer.input_gradient:
                create_layer_emitter(context, layer).emit_input_gradient(patterns)


def _emit_gradient_clearing(context: FunctionContext, patterns: IndexRange) -> None:
    layout, record_layout = context.layout, context.layout.record
    records = (bound * context.spec.records_per_pattern for bound in patterns)
    record_range = IndexRange(*records)
    for index, outputs in enumerate(record_layout.output_ranges[:-1]):
        if layout.has_accumulated_gradient(index):
            gradients = context.records + (outputs.start + record_layout.gradient_shift)
            byte_count = len(outputs) * context.spec.slot_bytes
            with context.builder.for_range(*record_range) as record:
                context.builder.clear_bytes(gradients + record * record_layout.stride, byte_count)


def _emit_learning(context: FunctionContext) -> None:
    """The gradients and the updates, split by weights."""
    builder = context.builder
    is_last_task = builder.compare(context.task_index + 1, "==", context.task_count)
    for layer in reversed(context.layout.layers):
        emitter = create_layer_emitter(context, layer)
        if layer.spec.has_bias:
            with builder.if_then(is_last_task):
                emitter.emit_bias_gradient()
        emitter.emit_weight_gradient()


@contextmanager
def _flush_denormals(context: FunctionContext) -> Iterator[None]:
    """Treat denormal numbers as zero. Decaying momentum ends in them, and x86 is slow on them."""
    builder = context.builder
    if not builder.is_x86:
        yield
        return
    register = builder.create_pointer(builder.allocate_stack(INT32), INT32)
    builder.call_intrinsic("llvm.x86.sse.stmxcsr", VOID, register.value)
    previous_mode = register.load_element()
    register.store_element(builder.instructions.or_(previous_mode, INT32(_FLUSH_DENORMALS)))
    builder.call_intrinsic("llvm.x86.sse.ldmxcsr", VOID, register.value)
    yield
    register.store_element(previous_mode)
    builder.call_intrinsic("llvm.x86.sse.ldmxcsr", VOID, register.value)
