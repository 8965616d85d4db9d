"""Vector registers that behave like arrays, so that NumPy formulas are compiled unchanged.

Calling a formula on a `TracedVector` computes nothing: it emits the equivalent instructions.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from llvmlite import ir

from nnlab.engine.backends.compiled.simd import math_functions
from nnlab.engine.backends.compiled.simd.control_flow import INT32, Pointer
from nnlab.engine.backends.compiled.simd.ir_builder import VectorIRBuilder
from nnlab.engine.dual import DualBase

type VectorFunction = Callable[..., ir.Value]

_UFUNC_EMITTERS: dict[np.ufunc, VectorFunction] = {
    np.add: VectorIRBuilder.add,
    np.subtract: VectorIRBuilder.subtract,
    np.multiply: VectorIRBuilder.multiply,
    np.divide: VectorIRBuilder.divide,
    np.negative: VectorIRBuilder.negative,
    np.absolute: VectorIRBuilder.absolute,
    np.square: VectorIRBuilder.square,
    np.sqrt: VectorIRBuilder.sqrt,
    np.maximum: VectorIRBuilder.maximum,
    np.minimum: VectorIRBuilder.minimum,
    np.greater: VectorIRBuilder.greater,
    np.less: VectorIRBuilder.less,
}
_COMPOSITE_UFUNCS: dict[np.ufunc, Callable[[Any], Any]] = {
    np.exp: math_functions.exp,
    np.tanh: math_functions.tanh,
    np.log: math_functions.log,
    np.log1p: math_functions.log1p,
    np.sin: math_functions.sin,
    np.cos: math_functions.cos,
}


class TracedVector(np.lib.mixins.NDArrayOperatorsMixin):
    """One pattern's values in `unit_count` units, held in the LLVM vectors `values`.

    Lanes past `unit_count` are padding and may hold any value, NaN included. An operand with one
    vector is broadcast to the others. In-place operators rebind the name, and mutate nothing.
    """

    shape = ()  # lets it be an element of a Dual's array of slopes

    def __init__(self, builder: VectorIRBuilder, values: list[ir.Value], unit_count: int) -> None:
        self.builder = builder
        self.values = values
        self.unit_count = unit_count

    def with_values(self, values: list[ir.Value]) -> TracedVector:
        return TracedVector(self.builder, values, self.unit_count)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(operand, DualBase) for operand in inputs):
            return NotImplemented
        if any(isinstance(operand, np.ndarray) and operand.ndim for operand in inputs):
            return ufunc(*(np.array(operand, object) for operand in inputs))
        if ufunc in _COMPOSITE_UFUNCS:
            return _COMPOSITE_UFUNCS[ufunc](self)
        return map_vectors(partial(_UFUNC_EMITTERS[ufunc], self.builder), *inputs)

    def multiply_add(self, factor: Any, addend: Any) -> TracedVector:
        """Return self × factor + addend, rounded once."""
        return map_vectors(self.builder.multiply_add, self, factor, addend)

    def apply_to_bits(self, operation: str, other: Any) -> TracedVector:
        """Apply an LLVM integer operation, such as "xor", to the bit patterns of two floats."""
        builder = self.builder
        emit = getattr(builder.instructions, operation)
        return map_vectors(
            lambda *pair: builder.from_bits(emit(*map(builder.to_bits, pair))), self, other
        )

    def shift_bits(self, operation: str, count: int) -> TracedVector:
        """Shift the bit patterns; `operation` is "shl" or "ashr"."""
        counts = self.builder.from_bits(self.builder.create_integer_vector(count))
        return self.apply_to_bits(operation, counts)

    def convert_bits_to_float(self) -> TracedVector:
        """Return the values of the bit patterns as signed integers."""
        builder = self.builder
        convert = partial(builder.instructions.sitofp, typ=builder.vector_type)
        return self.with_values([convert(builder.to_bits(value)) for value in self.values])

    def interleave(self) -> TracedVector:
        """Return the same values, all computed before any instruction that uses one of them."""
        return self.with_values(self.builder.join_values(self.values))

    def sum(self, axis: int = 1, **options: Any) -> TracedVector:
        """Sum over the units. The result is in every lane of its network."""
        return self._reduce_units(self.builder.add, identity=0.0)

    def max(self, axis: int = 1, **options: Any) -> TracedVector:
        return self._reduce_units(self.builder.maximum, identity=-np.inf)

    def fill_padding(self, fill_value: float) -> TracedVector:
        """Return the same units, with `fill_value` in the padding lanes."""
        lane_count = self.builder.lane_count
        *full_vectors, last_vector = self.values
        used_count = self.unit_count * self.builder.network_count - len(full_vectors) * lane_count
        if used_count < lane_count:
            lanes = [*range(used_count), *range(lane_count + used_count, 2 * lane_count)]
            last_vector = self.builder.shuffle_lanes(last_vector, fill_value, lanes)
        values = [*full_vectors, last_vector]
        return TracedVector(self.builder, values, len(values) * self.builder.units_per_vector)

    def _reduce_units(self, combine: VectorFunction, identity: float) -> TracedVector:
        builder = self.builder
        total = reduce(combine, self.fill_padding(identity).values)
        distance = builder.network_count
        while distance < builder.lane_count:
            swapped_lanes = [lane ^ distance for lane in range(builder.lane_count)]
            total = combine(total, builder.shuffle_lanes(total, total, swapped_lanes))
            distance *= 2
        return TracedVector(builder, [total], 1)


def map_vectors(function: VectorFunction, *operands: Any) -> TracedVector:
    """Apply `function` vector by vector to traced vectors and Python numbers."""
    traced = (operand for operand in operands if isinstance(operand, TracedVector))
    widest = max(traced, key=lambda operand: operand.unit_count)

    def broadcast_operand(operand: Any) -> list[Any]:
        values = operand.values if isinstance(operand, TracedVector) else [operand]
        return values * (len(widest.values) // len(values))

    columns = zip(*map(broadcast_operand, operands), strict=True)
    return widest.with_values([function(*arguments) for arguments in columns])


def create_constant(builder: VectorIRBuilder, value: float, unit_count: int) -> TracedVector:
    vector_count = len(range(0, unit_count, builder.units_per_vector))
    return TracedVector(builder, [builder.to_vector(value)] * vector_count, unit_count)


class VectorPointer(Pointer):
    """An address in an array of slots. A slot holds one number for each network in a vector."""

    def __init__(self, builder: VectorIRBuilder, address: ir.Value) -> None:
        slot_type = builder.vector_type if builder.network_count > 1 else builder.scalar_type
        super().__init__(builder.instructions, address, slot_type)
        self.builder = builder
        self._alignment = builder.float_info.dtype.itemsize

    def load(self, unit_count: int) -> TracedVector:
        """Load `unit_count` consecutive slots, and the padding up to a whole vector."""
        offsets = range(0, unit_count, self.builder.units_per_vector)
        values = [
            self.instructions.load(
                (self + offset).value, typ=self.builder.vector_type, align=self._alignment
            )
            for offset in offsets
        ]
        return TracedVector(self.builder, values, unit_count)

    def load_broadcast(self) -> TracedVector:
        """Load one slot, as an operand that combines with any number of units."""
        if self.builder.network_count > 1:
            return self.load(1)
        return TracedVector(self.builder, [self.builder.broadcast_scalar(self.load_element())], 1)

    def store(self, vector: TracedVector) -> None:
        """Store whole vectors, padding included."""
        for index, value in enumerate(vector.values):
            address = (self + index * self.builder.units_per_vector).value
            self.instructions.store(value, address, align=self._alignment)

    def store_slot(self, vector: TracedVector) -> None:
        """Store the first unit only."""
        if self.builder.network_count > 1:
            self.store(vector)
        else:
            self.store_element(self.instructions.extract_element(vector.values[0], INT32(0)))
