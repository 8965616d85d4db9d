"""The vector instructions that the engine's formulas reduce to."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from nnlab.engine.backends.compiled.simd.control_flow import INT32, ControlFlowBuilder

# A product and a sum may become one instruction. Nothing else is reordered or approximated.
_FAST_MATH_FLAGS = ("contract",)

MAX_JOINED_VECTORS = 4

# An LLVM vector, or a Python number that stands for a vector of its copies.
type Operand = Any


class VectorFormat(NamedTuple):
    """How a vector's lanes are used.

    Attributes:
        dtype: "float32" or "float64".
        lane_count: The numbers in a vector.
        network_count: `lane_count` if each lane is a network; 1 if each lane is a unit.
    """

    dtype: str
    lane_count: int
    network_count: int


class VectorIRBuilder(ControlFlowBuilder):
    """Emits arithmetic on vectors of one `VectorFormat`."""

    def __init__(self, function: ir.Function, vector_format: VectorFormat) -> None:
        super().__init__(function)
        self.lane_count = vector_format.lane_count
        self.network_count = vector_format.network_count
        self.units_per_vector = self.lane_count // self.network_count
        self._results: dict[tuple[Any, ...], Any] = {}
        self.float_info = np.finfo(vector_format.dtype)
        self.scalar_type = ir.FloatType() if self.float_info.bits == 32 else ir.DoubleType()
        self.vector_type = ir.VectorType(self.scalar_type, self.lane_count)
        self.integer_vector_type = ir.VectorType(ir.IntType(self.float_info.bits), self.lane_count)

    def to_vector(self, operand: Operand) -> ir.Value:
        if isinstance(operand, ir.Value):
            return operand
        return create_splat(self.vector_type, float(self.float_info.dtype.type(operand)))

    def create_integer_vector(self, value: int) -> ir.Value:
        return create_splat(self.integer_vector_type, value)

    def add(self, left: Operand, right: Operand) -> ir.Value:
        return self._apply("fadd", left, right)

    def subtract(self, left: Operand, right: Operand) -> ir.Value:
        return self._apply("fsub", left, right)

    def multiply(self, left: Operand, right: Operand) -> ir.Value:
        return self._apply("fmul", left, right)

    def divide(self, left: Operand, right: Operand) -> ir.Value:
        return self._apply("fdiv", left, right)

    def multiply_add(self, left: Operand, right: Operand, addend: Operand) -> ir.Value:
        """Return left × right + addend, rounded once."""
        return self._call_vector_intrinsic("fma", left, right, addend)

    def negative(self, x: ir.Value) -> ir.Value:
        return self._emit_once(self.instructions.fneg, x)

    def absolute(self, x: ir.Value) -> ir.Value:
        return self._call_vector_intrinsic("fabs", x)

    def square(self, x: ir.Value) -> ir.Value:
        return self.multiply(x, x)

    def sqrt(self, x: ir.Value) -> ir.Value:
        return self._call_vector_intrinsic("sqrt", x)

    def maximum(self, x: Operand, bound: Operand) -> ir.Value:
        """NaN in `x` is propagated, here and in `minimum`."""
        return self.select_where(bound, ">", x, bound, x)

    def minimum(self, x: Operand, bound: Operand) -> ir.Value:
        return self.select_where(bound, "<", x, bound, x)

    def greater(self, left: Operand, right: Operand) -> ir.Value:
        """Return 1 where left > right, and 0 elsewhere."""
        return self.select_where(left, ">", right, 1, 0)

    def less(self, left: Operand, right: Operand) -> ir.Value:
        return self.select_where(left, "<", right, 1, 0)

    def select_where(
        self, left: Operand, operator: str, right: Operand, if_true: Operand, if_false: Operand
    ) -> ir.Value:
        """Choose lane by lane. A comparison with NaN is false."""
        left, right, *choices = map(self.to_vector, (left, right, if_true, if_false))
        mask = self._emit_once(self.instructions.fcmp_ordered, operator, left, right)
        return self._emit_once(self.instructions.select, mask, *choices)

    def to_bits(self, x: Operand) -> ir.Value:
        return self.instructions.bitcast(self.to_vector(x), self.integer_vector_type)

    def from_bits(self, bits: ir.Value) -> ir.Value:
        return self.instructions.bitcast(bits, self.vector_type)

    def shuffle_lanes(self, first: Operand, second: Operand, lanes: list[int]) -> ir.Value:
        """Gather `lanes` from the concatenation of two vectors."""
        mask = _create_shuffle_mask(tuple(lanes))
        return self.instructions.shuffle_vector(self.to_vector(first), self.to_vector(second), mask)

    def broadcast_scalar(self, scalar: ir.Value, lane_count: int | None = None) -> ir.Value:
        """Return a vector of copies; by default as many as the format has lanes."""
        lane_count = lane_count or self.lane_count
        empty = ir.VectorType(scalar.type, lane_count)(ir.Undefined)
        vector = self.instructions.insert_element(empty, scalar, INT32(0))
        return self.shuffle_lanes(vector, vector, [0] * lane_count)

    def transpose_vectors(self, rows: list[ir.Value]) -> list[ir.Value]:
        """Transpose a square matrix of `lane_count` vectors. A single vector is returned as is."""
        rows = list(rows)
        lane_count = self.lane_count
        distance = 1
        while distance < len(rows):
            # Swap the off-diagonal blocks of every submatrix of side 2 × distance.
            upper_lanes = [
                lane_count + lane - distance if lane & distance else lane
                for lane in range(lane_count)
            ]
            lower_lanes = [lane + distance for lane in upper_lanes]
            for index in range(len(rows)):
                if not index & distance:
                    pair = rows[index], rows[index + distance]
                    rows[index] = self.shuffle_lanes(*pair, upper_lanes)
                    rows[index + distance] = self.shuffle_lanes(*pair, lower_lanes)
            distance *= 2
        return rows

    def join_values(self, values: list[ir.Value]) -> list[ir.Value]:
        """Pass vectors through an empty assembly statement, which costs no instruction.

        With only the 16 registers of AVX2, LLVM would finish one vector's chain of dependent
        instructions before starting the next. The processor could then not hide their latency.
        """
        is_avx2 = self.is_x86 and self.lane_count * self.float_info.bits == 256
        if not (is_avx2 and 1 < len(values) <= MAX_JOINED_VECTORS):
            return values
        return self._emit_once(self._emit_join, *values)

    def _emit_join(self, *values: ir.Value) -> list[ir.Value]:
        count = len(values)
        constraints = ",".join(["=x"] * count + [str(index) for index in range(count)])
        types = [self.vector_type] * count
        signature = ir.FunctionType(ir.LiteralStructType(types), types)
        results = self.instructions.asm(signature, "", constraints, values, side_effect=False)
        return [self.instructions.extract_value(results, index) for index in range(count)]

    def _apply(self, operation: str, left: Operand, right: Operand) -> ir.Value:
        emit = getattr(self.instructions, operation)
        operands = self.to_vector(left), self.to_vector(right)
        return self._emit_once(emit, *operands, flags=_FAST_MATH_FLAGS)

    def _emit_once(self, emit: Callable[..., Any], *operands: Any, **options: Any) -> Any:
        """Reuse the result of the same operation earlier in the basic block.

        An activation and its derivative often share an exponential, and LLVM cannot merge
        expressions that contain `join_values`.
        """
        key = (self.instructions.block, emit, *operands)
        if key not in self._results:
            self._results[key] = emit(*operands, **options)
        return self._results[key]

    def _call_vector_intrinsic(self, name: str, *operands: Operand) -> ir.Value:
        full_name = f"llvm.{name}.v{self.lane_count}f{self.float_info.bits}"
        vectors = map(self.to_vector, operands)
        return self._emit_once(self.call_intrinsic, full_name, self.vector_type, *vectors)


@cache
def create_splat(vector_type: ir.VectorType, value: float) -> ir.Value:
    return ir.Constant(vector_type, [value] * vector_type.count)


@cache
def _create_shuffle_mask(lanes: tuple[int, ...]) -> ir.Value:
    return ir.VectorType(INT32, len(lanes))(list(lanes))
