"""Copying between the caller's arrays and the workspace."""

from collections.abc import Sequence
from typing import Literal

from nnlab.engine.backends.compiled.codegen.context import FunctionContext, IndexRange
from nnlab.engine.backends.compiled.simd.control_flow import INT32, Index, Pointer

_MAX_UNROLLED_LOADS = 16


def emit_state_transfer(context: FunctionContext, direction: Literal["read", "write"]) -> None:
    """Copy the current networks' parameter arrays and scalars into the workspace, or out of it."""
    builder, layout, lane_count = context.builder, context.layout, context.spec.network_count
    signature = layout.signature
    workspace = builder.create_pointer(context.workspace.value, builder.scalar_type)
    weight_offsets = context.load_pointer("weight_offsets", INT32)
    first_network = context.load_argument("first_network")
    remaining_count = context.load_argument("network_count") - first_network
    network_count = builder.minimum_index(remaining_count, lane_count)

    def emit_copies(names: list[str], start: int, stride: int, *, is_per_weight: bool) -> None:
        width = len(layout.weight_offsets) if is_per_weight else 1
        addresses = context.arguments + layout.argument_indices[f"{direction}.{names[0]}"]
        with builder.for_range(0, len(names)) as name_index:
            address = addresses[name_index]
            with (
                builder.if_then(builder.compare(address, "!=", 0)),
                builder.for_range(0, network_count) as lane,
            ):
                row = builder.create_pointer(address, builder.scalar_type)
                row += (first_network + lane) * width
                array = workspace + ((start + name_index * stride) * lane_count + lane)
                with builder.for_range(0, width) as column:
                    slot = array + (weight_offsets[column] * lane_count if is_per_weight else 0)
                    if direction == "read":
                        slot.store_element((row + column).load_element())
                    else:
                        (row + column).store_element(slot.load_element())

    if direction == "read" and layout.record.has_transposed_first_layer:
        # That layer sums over its padding, where a diverged network may have left NaN.
        byte_count = len(signature.array_names) * layout.array_stride * context.spec.slot_bytes
        builder.clear_bytes(context.workspace + layout.arrays_offset, byte_count)
    emit_copies(
        signature.array_names, layout.arrays_offset, layout.array_stride, is_per_weight=True
    )
    emit_copies(signature.scalar_names, layout.scalars_offset, 1, is_per_weight=False)


def emit_pattern_loading(context: FunctionContext, patterns: IndexRange) -> None:
    """Copy the data fields of these patterns of the block into their records."""
    builder = context.builder
    block_start = context.load_argument("block_start")
    if not context.spec.vectorize_networks:
        with builder.for_range(*patterns) as pattern:
            _emit_row_copies(context, pattern, block_start + pattern)
        return

    differs_by_lane = builder.instructions.or_(
        context.is_nonzero("pattern_orders"), context.is_nonzero("set_stride")
    )
    with builder.if_else(differs_by_lane) as (gathered, broadcast):
        with gathered, builder.for_range(*patterns) as pattern:
            lanes = range(builder.lane_count)
            rows = [context.get_data_row(block_start + pattern, lane) for lane in lanes]
            _emit_lane_loads(context, pattern, rows)
        with broadcast, builder.for_range(*patterns) as pattern:
            _emit_lane_loads(context, pattern, [block_start + pattern])


def _emit_row_copies(context: FunctionContext, pattern: Index, position: Index) -> None:
    record = context.get_record(pattern)
    row = context.get_data_row(position)
    for name, field in context.layout.record.fields.items():
        source = _get_data_pointer(context, name, row)
        byte_count = field.width * context.spec.slot_bytes
        context.builder.copy_bytes(context.get_field(record, name), source, byte_count)


def _emit_lane_loads(context: FunctionContext, pattern: Index, rows: Sequence[Index]) -> None:
    """Fill each lane from its entry of `rows`, or all lanes from a single row."""
    builder = context.builder
    record = context.get_record(pattern)

    def emit_column(destination: Pointer, sources: list[Pointer], column: Index) -> None:
        first_value, *other_values = ((source + column).load_element() for source in sources)
        vector = builder.broadcast_scalar(first_value)
        for lane, value in enumerate(other_values, start=1):
            vector = builder.instructions.insert_element(vector, value, INT32(lane))
        (destination + column).store_element(vector)

    for name, field in context.layout.record.fields.items():
        sources = [_get_data_pointer(context, name, row) for row in rows]
        destination = context.get_field(record, name)
        if len(rows) * field.width <= _MAX_UNROLLED_LOADS:
            for index in range(field.width):
                emit_column(destination, sources, index)
        else:
            with builder.for_range(0, field.width) as column:
                emit_column(destination, sources, column)


def _get_data_pointer(context: FunctionContext, name: str, row: Index) -> Pointer:
    return context.load_pointer(f"data.{name}") + row * context.layout.record.fields[name].width
