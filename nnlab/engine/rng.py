"""Counter-based random numbers: a function of the seed, network index, stream and step.

The numbers are SplitMix64 hashes of those counters. So a whole tile draws in one call, no
network's numbers depend on the other networks, and a checkpoint has no generator state.
"""

from dataclasses import dataclass
from enum import IntEnum
from math import ceil, prod
from typing import Any

import numpy as np

from nnlab.array_types import Array

SPLITMIX_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
SPLITMIX_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))  # (shift, multiplier)
SPLITMIX_FINAL_SHIFT = 31


class RandomStreamId(IntEnum):
    """The use of a random stream. Changing a value changes the results of stored configs."""

    INIT = 1
    SHUFFLE = 2
    WEIGHT_NOISE = 3
    INPUT_NOISE = 4
    DROPOUT = 5
    AUGMENTATION = 6


def _hash_counters(keys: Array, counters: Array | int) -> Array:
    z = keys + (np.atleast_1d(counters).astype(np.uint64) + np.uint64(1)) * SPLITMIX_INCREMENT
    for shift, multiplier in SPLITMIX_ROUNDS:
        z ^= z >> np.uint64(shift)
        z *= np.uint64(multiplier)
    z ^= z >> np.uint64(SPLITMIX_FINAL_SHIFT)
    return z


def get_bernoulli_threshold(probability: float) -> int:
    """Return the bound below which a uniform 16-bit sample counts as True."""
    return round(probability * 2**16)


@dataclass(frozen=True)
class RandomStreams:
    """One stateless stream for each network: repeating a draw repeats its numbers.

    Attributes:
        keys: (networks,) uint64.
    """

    keys: Array

    @classmethod
    def from_seed(cls, seed: int, network_indices: Array) -> RandomStreams:
        seed_key = _hash_counters(np.zeros(1, np.uint64), seed)
        return cls(_hash_counters(seed_key, network_indices))

    def fold_in(self, *counters: Array | int) -> RandomStreams:
        """Derive independent streams. Each counter is an integer, or broadcasts with `keys`."""
        keys = self.keys
        for counter in counters:
            keys = _hash_counters(keys, counter)
        return RandomStreams(keys)

    def uniform(self, *shape: int) -> Array:
        """Draw (networks, *shape) float64 values, uniform between −1 and 1."""
        bits = self._draw_bits(prod(shape)).view(np.int64)
        return (bits * 2.0**-63).reshape(-1, *shape)

    def normal(self, *shape: int) -> Array:
        """Draw (networks, *shape) standard normal float32 values, by the Box-Muller transform."""
        count = prod(shape)
        values = self._draw_bits(ceil(count / 2)).view(np.uint32).astype(np.float32)
        radius = np.sqrt(-2 * np.log((values[:, ::2] + 0.5) * 2.0**-32))
        angle = values[:, 1::2] * (2 * np.pi * 2.0**-32)
        values[:, ::2] = radius * np.cos(angle)
        values[:, 1::2] = radius * np.sin(angle)
        return values[:, :count].reshape(-1, *shape)

    def bernoulli(self, probability: float, count: int) -> Array:
        """Draw (networks, count) booleans. `probability` is rounded to a multiple of 2⁻¹⁶."""
        values = self._draw_bits(ceil(count / 4)).view(np.uint16)[:, :count]
        return values < get_bernoulli_threshold(probability)

    def permutation(self, count: int) -> Array:
        """Draw (networks, count) permutations of range(count)."""
        # Sorting keys with the index in their low bits is several times faster than argsort.
        # 32-bit keys are faster still, and ties are negligible with 20 random bits.
        dtype: Any = np.uint32 if count <= 2**12 else np.uint64
        word_count = ceil(count * np.dtype(dtype).itemsize / 8)
        keys = self._draw_bits(word_count).view(dtype)[:, :count]
        index_mask = dtype(2 ** (count - 1).bit_length() - 1)
        keys &= ~index_mask
        keys |= np.arange(count, dtype=dtype)
        keys.sort(axis=1)
        return (keys & index_mask).astype(np.int64)

    def _draw_bits(self, word_count: int) -> Array:
        return _hash_counters(self.keys[:, None], np.arange(word_count))
