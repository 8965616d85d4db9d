"""Integer arithmetic for sizes and offsets."""

CACHE_LINE_BYTES = 64


def divide_rounding_up(count: int, divisor: int) -> int:
    return (count + divisor - 1) // divisor


def round_up(count: int, multiple: int) -> int:
    return divide_rounding_up(count, multiple) * multiple


def get_balanced_size(count: int, max_size: int) -> int:
    """Return the size of the fewest equal parts, of at most `max_size`, that hold `count`."""
    return divide_rounding_up(count, divide_rounding_up(count, max_size))


def get_conflict_free_stride(count: int, item_bytes: int) -> int:
    """Round `count` items up to an odd number of cache lines, so that rows use all cache sets."""
    items_per_line = max(CACHE_LINE_BYTES // item_bytes, 1)
    return (divide_rounding_up(count, items_per_line) | 1) * items_per_line


class Allocator:
    """Hands out consecutive, aligned ranges of offsets. `size` is the total so far."""

    def __init__(self, alignment: int) -> None:
        self.alignment = alignment
        self.size = 0

    def allocate(self, count: int) -> int:
        offset = self.size
        self.size += round_up(count, self.alignment)
        return offset
