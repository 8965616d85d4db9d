"""The records in which `MemoryLayout` describes one layer. Offsets count slots."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from nnlab.engine.backends.compiled.record_layout import LayerSignals
from nnlab.engine.backends.compiled.spec import LayerSpec
from nnlab.engine.backends.compiled.tiling import Tiling


class Algorithm(Enum):
    """How a layer's products are computed."""

    BLOCKED = auto()  # matrix products over a block of patterns
    ONLINE = auto()  # matrix-vector products, and a rank-one update after each pattern
    TRANSPOSED = auto()  # as ONLINE, with a row of weights for each unit
    SPARSE = auto()  # as BLOCKED, over the nonzero inputs only
    EMBEDDING = auto()  # table lookups


class OffsetTable(NamedTuple):
    """Offsets `first + stride × index`, or else those at `table_start` in the index array."""

    length: int
    first: int = 0
    stride: int = 0
    table_start: int | None = None


class MatrixLayout(NamedTuple):
    """A matrix in panels. `row_count` includes the padding up to whole tiles."""

    offset: int
    row_count: int
    row_stride: int
    panel_stride: int
    tiling: Tiling


class InputGradientLayout(NamedTuple):
    """What backpropagation through a layer needs.

    Attributes:
        vectors: The vectors of the record that hold inputs with a gradient. An online layer
            lists single slots instead.
        weight_rows: The row of the weight matrix for each lane of those vectors.
        transposed_weights: A copy of the weights with a row for each unit; empty if online.
        accumulates: Whether other positions or layers add to the same gradients.
    """

    vectors: OffsetTable
    weight_rows: OffsetTable
    transposed_weights: MatrixLayout
    accumulates: bool


@dataclass(frozen=True, kw_only=True)
class LayerLayout:
    """One layer's addresses. A row is one position of one record of a block.

    Attributes:
        inputs: The input of each weight, relative to an entry of `input_rows`.
        input_rows: Each row's inputs, relative to the first record.
        net_rows: Each row's net inputs, relative to the first record.
        outputs: The pooled outputs within a record.
        weights: Relative to a parameter array, as is `bias_offset`.
        forward_height: The rows in a tile of the forward product.
        input_gradient: None in the first layer.
    """

    index: int
    spec: LayerSpec
    signals: LayerSignals
    algorithm: Algorithm
    rows_per_pattern: int
    inputs: OffsetTable
    input_rows: OffsetTable
    net_rows: OffsetTable
    outputs: OffsetTable
    weights: MatrixLayout
    bias_offset: int
    forward_height: int
    input_gradient: InputGradientLayout | None
