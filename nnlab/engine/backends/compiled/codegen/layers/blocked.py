"""A layer's three matrix products over a block of patterns, for dense and shared weights alike."""

from collections.abc import Callable
from functools import partial

from nnlab.engine.backends.compiled.codegen.context import FunctionContext, IndexRange
from nnlab.engine.backends.compiled.codegen.matmul import (
    Operands,
    TermFormula,
    emit_for_panel_width,
    emit_tile_product,
    multiply_operands,
    store_tile_row,
)
from nnlab.engine.backends.compiled.codegen.weight_update import (
    GradientRange,
    get_parameter_group,
    open_gradient_range,
)
from nnlab.engine.backends.compiled.layer_layout import LayerLayout, MatrixLayout
from nnlab.engine.backends.compiled.signature import KernelFlags
from nnlab.engine.backends.compiled.simd.control_flow import Index
from nnlab.engine.backends.compiled.simd.tracing import TracedVector, VectorPointer, create_constant
from nnlab.engine.backends.compiled.tiling import MIN_INDEPENDENT_SUMS

# Maps the row and the column of a tile to an address.
type CellPointers = Callable[[int, int], VectorPointer]


class BlockedLayer:
    """Emits one layer's products into the function of `context`.

    The methods that take `patterns` compute those patterns of the block. The others compute the
    context's task's share of the weights. No sum is split between tasks, so the results do not
    depend on the number of threads.
    """

    def __init__(self, context: FunctionContext, layer: LayerLayout) -> None:
        self.context = context
        self.builder = context.builder
        self.layer = layer
        self.units_per_vector = context.spec.units_per_vector
        self.weights = context.get_array("weights") + layer.weights.offset

    def emit_preparation(self) -> None:
        """Transpose the weights for backpropagation, once for each batch."""
        if self.layer.input_gradient is None:
            return
        context, builder = self.context, self.builder
        vectors, weight_rows, transposed, _ = self.layer.input_gradient
        side = self.units_per_vector
        is_needed = builder.instructions.and_(
            context.has_flag(KernelFlags.GRADIENT), context.is_nonzero("is_first_block")
        )
        with (
            builder.if_then(is_needed),
            builder.for_range(*context.get_task_range(vectors.length)) as input_vector,
        ):
            row_offsets = [
                context.get_offset(weight_rows, input_vector * side + lane)
                * self.layer.weights.row_stride
                for lane in range(side)
            ]
            destination = context.workspace + transposed.offset
            destination += self._get_column_offset(transposed, input_vector)
            with builder.for_range(0, self.layer.weights.tiling.vector_count) as unit_vector:
                source = self.weights + self._get_column_offset(self.layer.weights, unit_vector)
                rows = [(source + offset).load(side) for offset in row_offsets]
                columns = builder.transpose_vectors([row.values[0] for row in rows])
                first_row = destination + unit_vector * (side * transposed.row_stride)
                for lane, column in enumerate(columns):
                    (first_row + lane * transposed.row_stride).store(rows[0].with_values([column]))

    def emit_net_inputs(self, patterns: IndexRange) -> None:
        """Compute Σ w x. The bias is added with the activation."""
        context, layer, matrix = self.context, self.layer, self.layer.weights
        rows = self._get_row_range(patterns)

        def emit_panel(panel: Index, width: int) -> None:
            weights = self.weights + panel * matrix.panel_stride
            net = context.records + panel * (matrix.tiling.width * self.units_per_vector)
            with self.builder.for_range(*rows, layer.forward_height) as first_row:
                tile_rows = self._get_tile_rows(first_row, layer.forward_height, rows)
                inputs = [self._get_row_inputs(row) for row in tile_rows]

                def get_operands(step: Index) -> Operands:
                    offset = context.get_offset(layer.inputs, step)
                    return Operands(
                        [x + offset for x in inputs], weights + step * matrix.row_stride
                    )

                tile = emit_tile_product(
                    context,
                    height=len(tile_rows),
                    width=width,
                    steps=IndexRange(0, layer.spec.fan_in),
                    get_operands=get_operands,
                    compute_term=self.get_forward_term(),
                )
                for row, sums in zip(tile_rows, tile, strict=True):
                    store_tile_row(net + context.get_offset(layer.net_rows, row), sums)

        with self.builder.for_range(0, matrix.tiling.panel_count) as panel:
            emit_for_panel_width(context, matrix.tiling, panel, partial(emit_panel, panel))

    def emit_input_gradient(self, patterns: IndexRange) -> None:
        """Compute ∂E/∂x = Σ w δ."""
        assert self.layer.input_gradient
        context, layer = self.context, self.layer
        vectors, _, matrix, accumulates = self.layer.input_gradient
        rows = self._get_row_range(patterns)

        def emit_panel(panel: Index, width: int) -> None:
            weights = context.workspace + matrix.offset + panel * matrix.panel_stride
            columns = context.get_entries(
                context.records, vectors, panel * matrix.tiling.width, width
            )
            with self.builder.for_range(*rows, matrix.tiling.height) as first_row:
                tile_rows = self._get_tile_rows(first_row, matrix.tiling.height, rows)
                deltas = [self._get_row_deltas(row) for row in tile_rows]

                def get_input(row: int, column: int) -> VectorPointer:
                    return columns[column] + row_offsets[row]

                row_offsets = [context.get_offset(layer.input_rows, row) for row in tile_rows]
                tile = emit_tile_product(
                    context,
                    height=len(tile_rows),
                    width=width,
                    steps=IndexRange(0, layer.spec.size),
                    get_operands=lambda unit: Operands(
                        [delta + unit for delta in deltas], weights + unit * matrix.row_stride
                    ),
                    compute_term=self.get_input_gradient_term(get_input),
                )
                for row, sums in enumerate(tile):
                    # A repeated last row may be stored twice, but not updated twice.
                    is_stored = True
                    if row and (accumulates or context.layout.has_fused_deltas(layer.index - 1)):
                        is_stored = self.builder.compare(first_row + row, "<", rows.stop)
                    with self.builder.if_then(is_stored):
                        for column, total in enumerate(sums):
                            self._store_input_gradient(get_input(row, column), total)

        with self.builder.for_range(0, matrix.tiling.panel_count) as panel:
            emit_for_panel_width(context, matrix.tiling, panel, partial(emit_panel, panel))

    def _store_input_gradient(self, inputs: VectorPointer, gradient: TracedVector) -> None:
        destination, gradient = self.combine_input_gradient(
            inputs, gradient, lambda pointer: pointer.load(self.units_per_vector)
        )
        destination.store(gradient)

    def combine_input_gradient(
        self,
        inputs: VectorPointer,
        gradient: TracedVector,
        load: Callable[[VectorPointer], TracedVector],
    ) -> tuple[VectorPointer, TracedVector]:
        """Return where to store the gradient of `inputs`, and its value after reading that slot."""
        assert self.layer.input_gradient
        layout = self.context.layout
        previous = layout.layers[self.layer.index - 1]
        destination = inputs + layout.record.gradient_shift
        if layout.has_fused_deltas(previous.index):
            destination = inputs + (previous.signals.net_offset - previous.outputs.first)
            gradient *= load(destination)
        elif self.layer.input_gradient.accumulates:
            gradient += load(destination)
        return destination, gradient

    def emit_weight_gradient(self) -> None:
        """Compute ∂E/∂w = Σ x δ over the block, and update the weights if the batch is complete."""
        context, matrix = self.context, self.layer.weights
        height = matrix.tiling.height
        tiles_per_panel = matrix.row_count // height
        tiles = context.get_task_range(matrix.tiling.panel_count * tiles_per_panel)
        with self.builder.for_range(*tiles) as tile_index:
            panel = tile_index // tiles_per_panel
            first_input = tile_index % tiles_per_panel * height
            offset = matrix.offset + tile_index * (height * matrix.row_stride)
            deltas = context.records + panel * matrix.row_stride
            group = get_parameter_group(self.layer)
            with open_gradient_range(
                context, group, offset, height * matrix.row_stride
            ) as gradient:
                emit_tile = partial(self.emit_gradient_tile, gradient, offset, first_input, deltas)
                emit_for_panel_width(context, matrix.tiling, panel, emit_tile)

    def emit_gradient_tile(
        self,
        gradient: GradientRange,
        weights_offset: Index,
        first_input: Index,
        deltas: VectorPointer,
        width: int,
    ) -> None:
        """Sum one tile of the gradient. `deltas` is the first record, offset to the panel."""
        context, layer, matrix = self.context, self.layer, self.layer.weights
        height = matrix.tiling.height
        inputs = context.get_entries(context.records, layer.inputs, first_input, height)

        def get_operands(row: Index) -> Operands:
            offset = context.get_offset(layer.input_rows, row)
            return Operands(
                [x + offset for x in inputs], deltas + context.get_offset(layer.net_rows, row)
            )

        def get_cell_offset(row: int, column: int) -> int:
            return row * matrix.row_stride + column * self.units_per_vector

        weights = context.get_array("weights") + weights_offset
        tile = emit_tile_product(
            context,
            height=height,
            width=width,
            steps=IndexRange(0, context.get_block_length() * layer.rows_per_pattern),
            get_operands=get_operands,
            compute_term=self.get_weight_gradient_term(
                lambda row, column: weights + get_cell_offset(row, column)
            ),
        )
        offsets = [get_cell_offset(row, column) for row in range(height) for column in range(width)]
        gradient.add_block_sums(offsets, [total for sums in tile for total in sums])

    def emit_bias_gradient(self) -> None:
        """Compute ∂E/∂b = Σ δ over the block, and update the biases if the batch is complete."""
        context, builder, signals = self.context, self.builder, self.layer.signals
        position_count = signals.position_offsets.size if self.layer.spec.window else 1
        group = get_parameter_group(self.layer, is_bias=True)
        for units in context.iterate_unit_groups(signals.padded_size, MIN_INDEPENDENT_SUMS):
            sums = [create_constant(builder, 0, units.unit_count)]
            with builder.for_range(0, context.get_block_length(), carry=sums) as pattern:
                record = context.get_record(pattern) + units.first_unit
                with builder.for_range(0, position_count, carry=sums) as position:
                    delta = record + signals.net_offset + position * signals.padded_size
                    sums[0] += self.compute_bias_term(record, delta.load(units.unit_count))
            offset = self.layer.bias_offset + units.first_unit
            with open_gradient_range(context, group, offset, units.unit_count) as gradient:
                gradient.add_block_sums([0], sums)

    # The terms of the sums, for units that replace them.

    def get_forward_term(self) -> TermFormula:
        return multiply_operands

    def get_input_gradient_term(self, get_input: CellPointers) -> TermFormula:
        return multiply_operands

    def get_weight_gradient_term(self, get_weight: CellPointers) -> TermFormula:
        return multiply_operands

    def compute_bias_term(self, record: VectorPointer, delta: TracedVector) -> TracedVector:
        return delta

    def _get_row_range(self, patterns: IndexRange) -> IndexRange:
        return IndexRange(*(bound * self.layer.rows_per_pattern for bound in patterns))

    def _get_tile_rows(self, first_row: Index, height: int, rows: IndexRange) -> list[Index]:
        """Return a tile's rows. A tile that would pass the end of `rows` repeats the last one."""
        later_rows = (first_row + index for index in range(1, height))
        return [first_row, *(self.builder.minimum_index(row, rows.stop - 1) for row in later_rows)]

    def _get_row_inputs(self, row: Index) -> VectorPointer:
        return self.context.records + self.context.get_offset(self.layer.input_rows, row)

    def _get_row_deltas(self, row: Index) -> VectorPointer:
        return self.context.records + self.context.get_offset(self.layer.net_rows, row)

    def _get_column_offset(self, matrix: MatrixLayout, vector: Index) -> Index:
        """Return the offset of vector `vector` of a matrix's first row."""
        width = matrix.tiling.width
        return vector // width * matrix.panel_stride + vector % width * self.units_per_vector
