"""How matrix products are cut into tiles that fit the registers, and patterns into blocks."""

from typing import NamedTuple

from nnlab.engine.backends.compiled.sizes import divide_rounding_up, get_balanced_size, round_up
from nnlab.engine.backends.compiled.spec import SHARD_COUNT, KernelSpec

# Each row of a tile needs an address register.
MAX_TILE_HEIGHT = 8
# With fewer independent sums, a multiply-add would wait for the previous one's result.
MIN_INDEPENDENT_SUMS = 8
# A multiple of the usual tile heights, so that a full block has no partial tile.
BLOCK_MULTIPLE = 12
MAX_BLOCK_SIZE = 96
MIN_BLOCK_SIZE = 4
# A sparse layer reads its deltas in random order, so they must fit the L1 cache.
MAX_SPARSE_BLOCK_SIZE = 60
L1_BUDGET_BYTES = 24_000
L2_BUDGET_BYTES = 200_000


class Tiling(NamedTuple):
    """A matrix with `vector_count` vectors in each row, cut into tiles of `height` × `width`.

    The tiles of one range of columns form a panel. The last panel may be narrower.
    """

    vector_count: int
    width: int
    height: int

    @property
    def panel_count(self) -> int:
        return divide_rounding_up(self.vector_count, self.width)

    @property
    def last_width(self) -> int:
        return self.vector_count - (self.panel_count - 1) * self.width


def select_tiling(spec: KernelSpec, vector_count: int, row_count: int) -> Tiling:
    """Return tiles whose sums, with one row of each operand, fit the registers."""
    register_count = spec.processor.register_count
    max_width = min(3 if register_count < 32 else 4, vector_count)

    def create_tiling(width: int) -> Tiling:
        max_height = min((register_count - width - 1) // width, MAX_TILE_HEIGHT)
        return Tiling(vector_count, width, get_balanced_size(row_count, max_height))

    def estimate_cost(tiling: Tiling) -> tuple[float, bool]:
        """Return the multiply-add slots for each row, and whether a second width is needed."""
        widths = [tiling.width] * (tiling.panel_count - 1) + [tiling.last_width]
        slot_count = sum(max(tiling.height * width, MIN_INDEPENDENT_SUMS) for width in widths)
        return slot_count / tiling.height, tiling.last_width != tiling.width

    # Tiles one vector wide would need more loads than multiply-adds.
    widths = range(max_width, 1, -1) or [1]
    return min(map(create_tiling, widths), key=estimate_cost)


def select_block_size(spec: KernelSpec, pattern_bytes: int, weight_bytes: int) -> int:
    """Return the number of patterns that pass through the layers together.

    Args:
        spec: The kernel.
        pattern_bytes: The size of one pattern's records.
        weight_bytes: The size of the weights, which are read once for each block.
    """
    if spec.vectorize_networks:
        size = max(L1_BUDGET_BYTES // pattern_bytes, BLOCK_MULTIPLE)
    else:
        size = max(L2_BUDGET_BYTES, 2 * weight_bytes) // pattern_bytes
    size = min(size, MAX_SPARSE_BLOCK_SIZE if spec.is_sparse else MAX_BLOCK_SIZE)
    multiple = BLOCK_MULTIPLE if size >= BLOCK_MULTIPLE else MIN_BLOCK_SIZE
    size = max(size - size % multiple, multiple)
    if spec.batch_size is None:
        return size
    pattern_count = divide_rounding_up(spec.batch_size, SHARD_COUNT if spec.is_sharded else 1)
    if pattern_count <= size + size // 3:
        return pattern_count
    return round_up(get_balanced_size(pattern_count, size), multiple)
