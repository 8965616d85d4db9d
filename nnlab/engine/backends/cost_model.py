"""Rough costs of the NumPy backends: accurate enough to choose a backend and a tile size."""

from nnlab.engine.backends.base import Workload
from nnlab.engine.network import Network
from nnlab.engine.objective import get_block_size

# The signals, or the weights, of a tile that stays in the cache.
TILE_VALUES = 100_000
# With fewer rows, a product with wide inputs is bound by reading them.
MIN_PRODUCT_ROWS = 128

# Nanoseconds with float32 and vectors of this width. Half the lanes take twice as long.
REFERENCE_VECTOR_BYTES = 64
LARGE_PRODUCT_NS = 0.012  # a multiplication in one large matrix product
SMALL_PRODUCT_NS = 0.04  # a multiplication in a small product for each network
UNIT_NS = 2.8  # the forward and backward passes over one unit's signals
WEIGHT_NS = 1.0  # the passes over one weight in an update
LAYER_CALLS_NS = 40_000  # the calls for one layer and update, whatever the tile size


def get_cache_sized_tile(network: Network, batch_size: int) -> int:
    """Return the number of networks whose signals and weights stay in the cache together."""
    first_unit = network.layers[0].unit
    signal_count = network.max_width * min(batch_size, get_block_size(network))
    tile_size = TILE_VALUES // max(signal_count, network.weight_count // 2)
    if first_unit.fan_in > MIN_PRODUCT_ROWS and batch_size > 16:
        tile_size = max(tile_size, MIN_PRODUCT_ROWS // first_unit.size)
    return max(1, tile_size)


def estimate_numpy_epoch(workload: Workload, tile_size: int, fan_in: int | None = None) -> float:
    """Return the nanoseconds of one network's epoch. `fan_in` replaces the first layer's."""
    config, train = workload.training_config, workload.train
    first, *later_layers = layers = config.network.layers
    first_weight_count = first.unit.size * (fan_in or first.unit.fan_in)
    is_shuffled = workload.batch_count > 1 and config.batch_config.shuffle

    # A product with few rows or columns is bound by reading its other factor.
    row_count = first.unit.size * (1 if is_shuffled else tile_size)
    multiplication_ns = LARGE_PRODUCT_NS * (1 + 16 / row_count + 16 / workload.batch_size)
    pattern_ns = 2 * first_weight_count * first.unit.position_count * multiplication_ns
    for layer in later_layers:
        pattern_ns += 3 * layer.weight_count * layer.unit.position_count * SMALL_PRODUCT_NS
    pattern_ns += sum(layer.unit.size * layer.unit.position_count for layer in layers) * UNIT_NS

    weight_count = first_weight_count + sum(layer.weight_count for layer in later_layers)
    arithmetic_ns = workload.pattern_count * (1 + train.direction_count) * pattern_ns
    arithmetic_ns += workload.batch_count * weight_count * WEIGHT_NS
    arithmetic_ns *= train.patterns.x.itemsize / 4 * REFERENCE_VECTOR_BYTES / workload.vector_bytes
    return arithmetic_ns + workload.batch_count * len(layers) * LAYER_CALLS_NS / tile_size
