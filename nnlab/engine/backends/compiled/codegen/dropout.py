"""Dropout masks, drawn in the kernel. They equal `TrainingTask.draw_dropout_masks` bit for bit."""

from typing import SupportsInt

from llvmlite import ir

from nnlab.engine.backends.compiled.codegen.context import FunctionContext, IndexRange
from nnlab.engine.backends.compiled.layer_layout import LayerLayout
from nnlab.engine.backends.compiled.record_layout import DROPOUT_CHUNK
from nnlab.engine.backends.compiled.simd.control_flow import INT64, Index, to_ir_value
from nnlab.engine.backends.compiled.simd.ir_builder import create_splat
from nnlab.engine.rng import (
    SPLITMIX_FINAL_SHIFT,
    SPLITMIX_INCREMENT,
    SPLITMIX_ROUNDS,
    get_bernoulli_threshold,
)

# Each 64-bit hash decides four features, with 16 bits each.
_FEATURES_PER_WORD = 4
_WORD_COUNT = DROPOUT_CHUNK // _FEATURES_PER_WORD
_WORDS = ir.VectorType(INT64, _WORD_COUNT)
_SAMPLES = ir.VectorType(ir.IntType(16), DROPOUT_CHUNK)


def emit_dropout_masks(context: FunctionContext, layer: LayerLayout, patterns: IndexRange) -> None:
    """Store each pattern's mask in its record; a mask of ones unless the kernel is training."""
    builder, instructions = context.builder, context.builder.instructions
    mask_type = ir.VectorType(builder.scalar_type, DROPOUT_CHUNK)
    feature_count = layer.outputs.length * layer.spec.size
    keep_probability = 1 - layer.spec.dropout
    scale = float(builder.float_info.dtype.type(1 / keep_probability))
    max_kept_sample = get_bernoulli_threshold(keep_probability) - 1
    kept_value = create_splat(mask_type, scale if max_kept_sample >= 0 else 0.0)

    def store_mask(pattern: Index, start: Index, mask: ir.Value) -> None:
        destination = context.get_record(pattern) + layer.signals.mask_offset + start
        instructions.store(mask, destination.value, align=context.spec.item_bytes)

    with builder.if_else(context.is_nonzero("dropout_keys")) as (training, evaluating):
        with training:
            key_index = context.load_argument("epoch") * context.load_argument("network_count")
            key_index += context.load_argument("first_network")
            epoch_key = context.load_pointer("dropout_keys", INT64)[key_index].value
            first_position = context.load_argument("first_position")
            first_position += context.load_argument("block_start")
            with builder.for_range(*patterns) as pattern:
                key = _hash_counter(instructions, epoch_key, to_ir_value(first_position + pattern))
                key = _hash_counter(instructions, key, INT64(layer.index))
                keys = builder.broadcast_scalar(key, _WORD_COUNT)
                with builder.for_range(0, feature_count, DROPOUT_CHUNK) as start:
                    first_word = to_ir_value(start // _FEATURES_PER_WORD)
                    words = builder.broadcast_scalar(first_word, _WORD_COUNT)
                    words = instructions.add(words, _WORDS(list(range(_WORD_COUNT))))
                    samples = instructions.bitcast(
                        _hash_counter(instructions, keys, words), _SAMPLES
                    )
                    limit = create_splat(_SAMPLES, max_kept_sample)
                    is_kept = instructions.icmp_unsigned("<=", samples, limit)
                    mask = instructions.select(is_kept, kept_value, create_splat(mask_type, 0.0))
                    store_mask(pattern, start, mask)
        with (
            evaluating,
            builder.for_range(*patterns) as pattern,
            builder.for_range(0, feature_count, DROPOUT_CHUNK) as start,
        ):
            store_mask(pattern, start, create_splat(mask_type, 1.0))


def _hash_counter(instructions: ir.IRBuilder, key: ir.Value, counter: ir.Value) -> ir.Value:
    """Emit SplitMix64, on 64-bit integers or vectors of them."""

    def create_constant(value: SupportsInt) -> ir.Value:
        return INT64(int(value)) if key.type == INT64 else create_splat(key.type, int(value))

    def mix_bits(state: ir.Value, shift: int) -> ir.Value:
        return instructions.xor(state, instructions.lshr(state, create_constant(shift)))

    step_count = instructions.add(counter, create_constant(1))
    state = instructions.add(key, instructions.mul(step_count, create_constant(SPLITMIX_INCREMENT)))
    for shift, multiplier in SPLITMIX_ROUNDS:
        state = instructions.mul(mix_bits(state, shift), create_constant(multiplier))
    return mix_bits(state, SPLITMIX_FINAL_SHIFT)
