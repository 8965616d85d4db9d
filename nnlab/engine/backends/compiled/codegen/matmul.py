"""The register-blocked inner loop that all matrix products share."""

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import NamedTuple

from nnlab.engine.backends.compiled.codegen.context import FunctionContext, IndexRange
from nnlab.engine.backends.compiled.simd.control_flow import Index
from nnlab.engine.backends.compiled.simd.tracing import TracedVector, VectorPointer, create_constant
from nnlab.engine.backends.compiled.tiling import MIN_INDEPENDENT_SUMS, Tiling

MIN_STEPS_PER_PARTIAL_SUM = 4


class Operands(NamedTuple):
    """One step of a product: a slot for each row of the tile, and a vector for each column."""

    row_slots: list[VectorPointer]
    column_vectors: VectorPointer


# Maps a row's value, a column's value, and the indices of both in the tile, to a term of the sum.
type TermFormula = Callable[[TracedVector, TracedVector, int, int], TracedVector]
# A tile's sums, by row and then by column.
type Tile = list[list[TracedVector]]


def multiply_operands(
    row_value: TracedVector, column_value: TracedVector, row: int, column: int
) -> TracedVector:
    return row_value * column_value


def emit_tile_product(
    context: FunctionContext,
    *,
    height: int,
    width: int,
    steps: IndexRange,
    get_operands: Callable[[Index], Operands],
    compute_term: TermFormula = multiply_operands,
) -> Tile:
    """Emit a loop that sums outer products in registers.

    Args:
        context: The function being generated.
        height: The rows of the tile.
        width: The vectors in a row of the tile.
        steps: The range of the index that is summed over.
        get_operands: Emits the addresses of one step's operands.
        compute_term: The term that a step adds to each sum.
    """
    builder = context.builder
    units_per_vector = builder.units_per_vector
    tile_size = height * width
    partial_sum_count = 1
    loop_stop = steps.stop
    remaining_steps = range(0)
    if isinstance(steps.start, int) and isinstance(steps.stop, int):
        step_count = steps.stop - steps.start
        limit = min(MIN_INDEPENDENT_SUMS // tile_size, step_count // MIN_STEPS_PER_PARTIAL_SUM)
        partial_sum_count = max(limit, 1)
        loop_stop = steps.stop - step_count % partial_sum_count
        remaining_steps = range(loop_stop, steps.stop)
    sums = [create_constant(builder, 0, units_per_vector)] * (partial_sum_count * tile_size)

    def emit_step(step: Index, first_sum: int) -> None:
        row_slots, column_vectors = get_operands(step)
        columns = [
            (column_vectors + column * units_per_vector).load(units_per_vector)
            for column in range(width)
        ]
        rows = [slot.load_broadcast() for slot in row_slots]
        cells = [(row, column) for row in range(height) for column in range(width)]
        if width > height:
            # The operand with fewer values stays in registers while the other is streamed.
            cells.sort(key=lambda cell: cell[1])
        for row, column in cells:
            term = compute_term(rows[row], columns[column], row, column)
            sums[first_sum + row * width + column] += term

    with builder.for_range(steps.start, loop_stop, partial_sum_count, carry=sums) as step:
        for index in range(partial_sum_count):
            emit_step(step + index, first_sum=index * tile_size)
    for index, step in enumerate(remaining_steps):
        emit_step(step, first_sum=index * tile_size)

    totals = [reduce(add, sums[cell::tile_size]) for cell in range(tile_size)]
    return [totals[row * width : (row + 1) * width] for row in range(height)]


def emit_for_panel_width(
    context: FunctionContext, tiling: Tiling, panel: Index, emit_body: Callable[[int], None]
) -> None:
    """Call `emit_body(width)` under a branch for each width that panel `panel` can have."""
    if tiling.last_width == tiling.width:
        emit_body(tiling.width)
        return
    is_full = context.builder.compare(panel, "<", tiling.panel_count - 1)
    with context.builder.if_else(is_full) as (full_panel, last_panel):
        with full_panel:
            emit_body(tiling.width)
        with last_panel:
            emit_body(tiling.last_width)


def store_tile_row(destination: VectorPointer, sums: list[TracedVector]) -> None:
    for column, total in enumerate(sums):
        (destination + column * destination.builder.units_per_vector).store(total)
