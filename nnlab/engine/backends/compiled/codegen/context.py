"""The state that every emitter shares while one function of a kernel is generated."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from nnlab.engine.backends.compiled.layer_layout import OffsetTable
from nnlab.engine.backends.compiled.memory_layout import MemoryLayout
from nnlab.engine.backends.compiled.signature import KernelFlags
from nnlab.engine.backends.compiled.simd.control_flow import (
    INT32,
    INT64,
    POINTER,
    VOID,
    Index,
    Integer,
    Pointer,
)
from nnlab.engine.backends.compiled.simd.ir_builder import VectorFormat, VectorIRBuilder
from nnlab.engine.backends.compiled.simd.tracing import VectorPointer
from nnlab.engine.backends.compiled.sizes import divide_rounding_up
from nnlab.engine.dual import Dual, DualBase, TensorLike

# Elementwise loops interleave this many vectors, to hide the latency of their formulas.
ELEMENTWISE_UNROLL = 4


class IndexRange(NamedTuple):
    start: Index
    stop: Index


class UnitGroup(NamedTuple):
    """Consecutive units that fill whole vectors."""

    first_unit: Index
    unit_count: int


class FunctionContext:
    """A function under construction, whose first parameter is the kernel's argument array.

    Attributes:
        parameters: The function's other parameters.
        task_index: Which of `task_count` shares of a stage this call computes.
    """

    def __init__(self, function: ir.Function, layout: MemoryLayout) -> None:
        spec = layout.spec
        self.layout = layout
        self.spec = spec
        vector_format = VectorFormat(spec.dtype, spec.lane_count, spec.network_count)
        self.builder = VectorIRBuilder(function, vector_format)
        self.parameters = function.args[1:]
        self.task_index: Index = 0
        self.task_count: Index = 1
        self.arguments = self.builder.create_pointer(function.args[0], INT64)
        self.workspace = self.load_slot_pointer("workspace")
        self.shared_workspace = self.workspace
        if spec.is_sharded:
            self.shared_workspace = self.load_slot_pointer("shared_workspace")
        self.indices = self.load_pointer("indices", INT32)
        self.records = self.workspace + layout.records_offset

    def load_argument(self, name: str) -> Integer:
        return self.arguments[self.layout.argument_indices[name]]

    def store_argument(self, name: str, value: Index) -> None:
        self.arguments[self.layout.argument_indices[name]] = value

    def load_pointer(self, name: str, element_type: ir.Type | None = None) -> Pointer:
        """Load an address argument; by default that of an array of the kernel's dtype."""
        element_type = element_type or self.builder.scalar_type
        return self.builder.create_pointer(self.load_argument(name), element_type)

    def load_slot_pointer(self, name: str) -> VectorPointer:
        return VectorPointer(self.builder, self.load_pointer(name).value)

    def is_nonzero(self, name: str) -> ir.Value:
        return self.builder.compare(self.load_argument(name), "!=", 0)

    def has_flag(self, flag: KernelFlags) -> ir.Value:
        return self.builder.compare(self.load_argument("flags") & flag, "!=", 0)

    def get_array(self, name: str) -> VectorPointer:
        """Return the start of a parameter array, such as "weights"."""
        workspace = self.workspace if name == "gradient" else self.shared_workspace
        return workspace + self.layout.get_array_offset(name)

    def get_scalar(self, name: str) -> VectorPointer:
        """Return the slot of a per-network scalar, such as "eta"."""
        scalar_index = self.layout.signature.scalar_names.index(name)
        return self.shared_workspace + (self.layout.scalars_offset + scalar_index)

    def get_record(self, pattern: Index) -> VectorPointer:
        """Return the first record of a pattern of the block."""
        return self.records + pattern * self.layout.pattern_stride

    def get_field(self, record: VectorPointer, name: str) -> VectorPointer:
        field = self.layout.record.fields[name]
        return record + (field.offset + field.record_index * self.layout.record.stride)

    def get_offset(self, table: OffsetTable, index: Index) -> Index:
        if table.table_start is not None:
            return (self.indices + table.table_start)[index]
        return index * table.stride + table.first if table.stride else table.first

    def get_entries(
        self, base: VectorPointer, table: OffsetTable, first_index: Index, count: int
    ) -> list[VectorPointer]:
        """Return `base` plus each of `count` consecutive offsets of `table`."""
        if table.table_start is not None:
            return [base + self.get_offset(table, first_index + index) for index in range(count)]
        first = base + self.get_offset(table, first_index)
        return [first + index * table.stride for index in range(count)]

    def get_block_length(self) -> Index:
        return 1 if self.layout.block_size == 1 else self.load_argument("block_length")

    def get_task_range(self, count: Index) -> IndexRange:
        """Return this task's share of `count` independent items."""
        if self.task_count == 1:
            return IndexRange(0, count)
        start = self.task_index * count // self.task_count
        return IndexRange(start, (self.task_index + 1) * count // self.task_count)

    def get_data_row(self, position: Index, lane: Index = 0) -> Integer:
        """Return the row of the data arrays that a network visits at `position` of the epoch."""
        builder = self.builder
        network_count = self.load_argument("network_count")
        # Lanes past the last network repeat it.
        network = builder.minimum_index(
            self.load_argument("first_network") + lane, network_count - 1
        )
        rows = [builder.create_integer(position)]
        with builder.if_then(self.is_nonzero("pattern_orders"), carry=rows):
            order = self.load_argument("epoch") * network_count + network
            order_start = order * self.load_argument("pattern_count")
            rows[0] = self.load_pointer("pattern_orders", INT64)[order_start + position]
        return rows[0] + network * self.load_argument("set_stride")

    def iterate_unit_groups(
        self, padded_size: int, max_vector_count: int = ELEMENTWISE_UNROLL
    ) -> Iterator[UnitGroup]:
        """Cover `padded_size` units with groups of whole vectors, in at most two group sizes.

        Each item is yielded inside a run-time loop over all the groups of its size.
        """
        units_per_vector = self.spec.units_per_vector
        vector_count = padded_size // units_per_vector
        group_count = divide_rounding_up(vector_count, max_vector_count)
        small_size, large_count = divmod(vector_count, group_count)
        boundary = large_count * (small_size + 1) * units_per_vector
        for start, stop, size in [
            (0, boundary, small_size + 1),
            (boundary, padded_size, small_size),
        ]:
            if start < stop:
                with self.builder.for_range(start, stop, size * units_per_vector) as first_unit:
                    yield UnitGroup(first_unit, size * units_per_vector)

    def load_signal(
        self, pointer: VectorPointer, unit_count: int, dual_type: type[DualBase] = Dual
    ) -> TensorLike:
        """Load a pattern's values, with their slopes if the kernel trains slopes."""
        stride = self.layout.record.stride
        value, *slopes = (
            (pointer + index * stride).load(unit_count)
            for index in range(self.spec.records_per_pattern)
        )
        return dual_type(value, np.array(slopes, object)) if slopes else value  # type: ignore[arg-type]

    def store_signal(self, pointer: VectorPointer, signal: TensorLike) -> None:
        parts: list[TensorLike] = (
            [signal.value, *signal.slopes] if isinstance(signal, DualBase) else [signal]
        )
        for index, part in enumerate(parts):
            (pointer + index * self.layout.record.stride).store(part)

    def call_function(self, name: str, *parameters: ir.Value) -> None:
        function = self.builder.function.module.get_global(name)
        self.builder.instructions.call(function, [self.arguments.value, *parameters])


@contextmanager
def define_function(
    module: ir.Module, layout: MemoryLayout, name: str, *parameter_types: ir.Type
) -> Iterator[FunctionContext]:
    """Emit the block as the body of `void name(arguments, *parameters)`."""
    function = ir.Function(module, ir.FunctionType(VOID, [POINTER, *parameter_types]), name)
    function.attributes.add("nounwind")
    context = FunctionContext(function, layout)
    yield context
    context.builder.instructions.ret_void()
