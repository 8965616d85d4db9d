"""Loops, branches, integers and pointers, emitted as LLVM IR.

Python code that uses these classes runs once, at compile time. A Python `for` or `if` is therefore
unrolled or resolved statically, while `for_range` and `if_then` become run-time control flow.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, Protocol, Self

from llvmlite import ir

BOOL = ir.IntType(1)
INT32 = ir.IntType(32)
INT64 = ir.IntType(64)
POINTER = ir.PointerType()
VOID = ir.VoidType()

# A Python value is a compile-time constant, and is folded without emitting an instruction.
type Index = Integer | int
type Condition = ir.Value | bool


class Carried(Protocol):
    """A variable that a loop or a branch can reassign."""

    @property
    def values(self) -> list[ir.Value]: ...

    def with_values(self, values: list[ir.Value]) -> Self: ...


class Integer:
    """A run-time 64-bit integer. Division and remainder assume non-negative operands."""

    def __init__(self, instructions: ir.IRBuilder, value: ir.Value) -> None:
        self.instructions = instructions
        self.value = value

    @property
    def values(self) -> list[ir.Value]:
        return [self.value]

    def with_values(self, values: list[ir.Value]) -> Integer:
        return Integer(self.instructions, values[0])

    def _apply(self, operation: str, left: Index, right: Index) -> Integer:
        emit = getattr(self.instructions, operation)
        return self.with_values([emit(to_ir_value(left), to_ir_value(right))])

    def __add__(self, other: Index) -> Integer:
        return self if other == 0 else self._apply("add", self, other)

    def __sub__(self, other: Index) -> Integer:
        return self if other == 0 else self._apply("sub", self, other)

    def __rsub__(self, other: int) -> Integer:
        return self._apply("sub", other, self)

    def __mul__(self, other: Index) -> Integer:
        return self if other == 1 else self._apply("mul", self, other)

    def __floordiv__(self, other: Index) -> Integer:
        return self if other == 1 else self._apply("udiv", self, other)

    def __rfloordiv__(self, other: int) -> Integer:
        return self._apply("udiv", other, self)

    def __mod__(self, other: Index) -> Integer:
        return self._apply("urem", self, other)

    def __rmod__(self, other: int) -> Integer:
        return self._apply("urem", other, self)

    def __and__(self, other: Index) -> Integer:
        return self._apply("and_", self, other)

    __radd__ = __add__
    __rmul__ = __mul__


def to_ir_value(index: Index) -> ir.Value:
    return index.value if isinstance(index, Integer) else INT64(int(index))


class Pointer:
    """An address in an array of `element_type`. Adding an index advances it by whole elements."""

    def __init__(self, instructions: ir.IRBuilder, value: ir.Value, element_type: ir.Type) -> None:
        self.instructions = instructions
        self.value = value
        self.element_type = element_type

    def with_address(self, value: ir.Value) -> Self:
        pointer = copy(self)
        pointer.value = value
        return pointer

    def __add__(self, offset: Index) -> Self:
        if offset == 0:
            return self
        indices = [to_ir_value(offset)]
        address = self.instructions.gep(self.value, indices, source_etype=self.element_type)
        return self.with_address(address)

    def load_element(self) -> ir.Value:
        return self.instructions.load(self.value, typ=self.element_type)

    def store_element(self, value: ir.Value) -> None:
        self.instructions.store(value, self.value)

    def __getitem__(self, offset: Index) -> Integer:
        """Load an element of an array of integers."""
        value = (self + offset).load_element()
        return Integer(self.instructions, self.instructions.sext(value, INT64))

    def __setitem__(self, offset: Index, index: Index) -> None:
        value = self.instructions.trunc(to_ir_value(index), self.element_type)
        (self + offset).store_element(value)


class ControlFlowBuilder:
    """Emits the body of one function. `instructions` is the underlying llvmlite builder."""

    def __init__(self, function: ir.Function) -> None:
        self.function = function
        self.is_x86 = function.module.triple.startswith("x86")
        self.instructions = ir.IRBuilder(function.append_basic_block())

    def create_integer(self, index: Index) -> Integer:
        return Integer(self.instructions, to_ir_value(index))

    def wrap_integer(self, value: ir.Value) -> Integer:
        return Integer(self.instructions, value)

    def create_pointer(self, address: Integer | ir.Value, element_type: ir.Type) -> Pointer:
        if isinstance(address, Integer):
            address = self.instructions.inttoptr(address.value, POINTER)
        return Pointer(self.instructions, address, element_type)

    def compare(self, left: Index, operator: str, right: Index) -> ir.Value:
        """Compare two signed integers; `operator` is one of `<`, `<=`, `==`, `!=`, `>=`, `>`."""
        return self.instructions.icmp_signed(operator, to_ir_value(left), to_ir_value(right))

    def select_index(self, condition: Condition, if_true: Index, if_false: Index) -> Integer:
        choices = to_ir_value(if_true), to_ir_value(if_false)
        value = self.instructions.select(_to_ir_condition(condition), *choices)
        return Integer(self.instructions, value)

    def minimum_index(self, left: Index, right: Index) -> Index:
        if isinstance(left, int) and isinstance(right, int):
            return min(left, right)
        return self.select_index(self.compare(left, "<", right), left, right)

    def call_intrinsic(self, name: str, return_type: ir.Type, *arguments: ir.Value) -> ir.Value:
        module = self.function.module
        if name not in module.globals:
            signature = ir.FunctionType(return_type, [argument.type for argument in arguments])
            ir.Function(module, signature, name)
        return self.instructions.call(module.globals[name], arguments)

    def allocate_stack(self, element_type: ir.Type, count: int = 1) -> ir.Value:
        """Reserve an array in the function's stack frame, and return its address."""
        with self.instructions.goto_entry_block():
            address = self.instructions.alloca(ir.ArrayType(element_type, count))
        address.type = POINTER  # llvmlite still gives `alloca` a typed pointer
        return address

    def copy_bytes(self, destination: Pointer, source: Pointer, byte_count: int) -> None:
        arguments = destination.value, source.value, INT64(byte_count), BOOL(False)
        self.call_intrinsic("llvm.memcpy.p0.p0.i64", VOID, *arguments)

    def clear_bytes(self, destination: Pointer, byte_count: int) -> None:
        arguments = destination.value, ir.IntType(8)(0), INT64(byte_count), BOOL(False)
        self.call_intrinsic("llvm.memset.p0.i64", VOID, *arguments)

    @contextmanager
    def for_range(
        self, start: Index, stop: Index, step: Index = 1, *, carry: list[Any] | None = None
    ) -> Iterator[Index]:
        """Emit the block as the body of `for index in range(start, stop, step)`.

        Args:
            start: The first index.
            stop: The exclusive upper bound.
            step: A positive increment.
            carry: `Carried` variables. The block reassigns elements of this list; afterwards the
                list holds their values from the last iteration.
        """
        carry = [] if carry is None else carry
        if isinstance(start, int) and isinstance(stop, int) and isinstance(step, int):
            if start < stop <= start + step:
                yield start
                return
            is_entered: Condition = start < stop
        else:
            is_entered = self.compare(start, "<", stop)

        instructions = self.instructions
        with self.if_then(is_entered, carry=carry):
            entry_block = instructions.block
            body_block = self.function.append_basic_block()
            instructions.branch(body_block)
            instructions.position_at_end(body_block)
            index, *carry[:] = self._create_phis([self.create_integer(start), *carry], entry_block)
            phis = _flatten([index, *carry])
            yield index
            next_index = index + step
            for phi, value in zip(phis, _flatten([next_index, *carry]), strict=True):
                phi.add_incoming(value, instructions.block)
            exit_block = self.function.append_basic_block()
            instructions.cbranch(self.compare(next_index, "<", stop), body_block, exit_block)
            instructions.position_at_end(exit_block)

    @contextmanager
    def while_loop(self, emit_condition: Callable[[Integer], ir.Value]) -> Iterator[Integer]:
        """Repeat the block while `emit_condition(iteration)` holds.

        The yielded integer counts the iterations, and is their total after the loop.
        """
        instructions = self.instructions
        entry_block = instructions.block
        test_block, body_block, exit_block = (self.function.append_basic_block() for _ in range(3))
        instructions.branch(test_block)
        instructions.position_at_end(test_block)
        (iteration,) = self._create_phis([self.create_integer(0)], entry_block)
        instructions.cbranch(emit_condition(iteration), body_block, exit_block)
        instructions.position_at_end(body_block)
        yield iteration
        iteration.value.add_incoming((iteration + 1).value, instructions.block)
        instructions.branch(test_block)
        instructions.position_at_end(exit_block)

    @contextmanager
    def if_then(self, condition: Condition, *, carry: list[Any] | None = None) -> Iterator[None]:
        """Emit the block under `condition`. `carry` is as in `for_range`."""
        if condition is True:
            yield
            return
        carry = [] if carry is None else carry
        skipping_block = self.instructions.block
        skipping_values = _flatten(carry)
        with self.instructions.if_then(_to_ir_condition(condition)):
            yield
            taken_block = self.instructions.block
        carry[:] = self._create_phis(carry, taken_block)
        for phi, value in zip(_flatten(carry), skipping_values, strict=True):
            phi.add_incoming(value, skipping_block)

    def if_else(self, condition: ir.Value) -> Any:
        """Return a context manager that yields the context managers `(then, otherwise)`."""
        return self.instructions.if_else(condition)

    def _create_phis(self, variables: Sequence[Carried], predecessor: ir.Block) -> list[Any]:
        def create_phi(value: ir.Value) -> ir.Value:
            phi = self.instructions.phi(value.type)
            phi.add_incoming(value, predecessor)
            return phi

        return [
            item.with_values([create_phi(value) for value in item.values]) for item in variables
        ]


def _flatten(variables: Sequence[Carried]) -> list[ir.Value]:
    return [value for variable in variables for value in variable.values]


def _to_ir_condition(condition: Condition) -> ir.Value:
    return BOOL(condition) if isinstance(condition, bool) else condition
