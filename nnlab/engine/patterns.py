"""Encoded patterns, the input of the engine."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nnlab.array_types import Array

_INVERSE_GOLDEN_RATIO = 0.6180339887498949


@dataclass(frozen=True)
class Patterns:
    """One set of patterns that all networks share, or one set for each network.

    Attributes:
        x: (sets, patterns, *input shape). Sequences are padded with zeros.
        t: (sets, patterns, outputs): the targets.
        lengths: (sets, patterns): the frames of each sequence, if their lengths differ.
        tangents: (sets, patterns, directions, *input shape).
        slopes: (sets, patterns, directions, outputs): the target slopes along the tangents, with
            NaN where unknown. None means 0 throughout.
        weights: (sets, patterns): a factor on each pattern's error, with the dtype of `x`. None
            means 1 throughout. A pattern of weight 0 is padding, and must still be finite.
    """

    x: Array
    t: Array
    lengths: Array | None = None
    tangents: Array | None = None
    slopes: Array | None = None
    weights: Array | None = None

    def __len__(self) -> int:
        return int(self.x.shape[1])

    @property
    def is_shared(self) -> bool:
        return len(self.x) == 1

    def select_rows(self, rows: Array | slice) -> Self:
        """Select patterns: the same in every set, or with a 2-D index, a row for each network."""
        if isinstance(rows, slice) or rows.ndim == 1:
            return self._map_arrays(lambda array: array[:, rows])
        set_index = 0 if self.is_shared else np.arange(len(rows))[:, None]
        return self._map_arrays(lambda array: array[set_index, rows])

    def average_values(self, values: Array) -> Array:
        """Return the (networks,) weighted mean of (networks, patterns) values, in float64."""
        if self.weights is None:
            return values.mean(1, dtype=float)
        weighted_sum = np.sum(values * self.weights, 1, dtype=float, where=self.weights > 0)
        return weighted_sum / self.weights.sum(1, dtype=float)

    def select_networks(self, network_indices: Array) -> Self:
        """Select the sets of these networks."""
        return self if self.is_shared else self._map_arrays(lambda array: array[network_indices])

    def sample_evenly(self, max_count: int) -> Self:
        """Select at most `max_count` patterns, evenly distributed over the rows."""
        if len(self) <= max_count:
            return self
        # A golden-ratio stride cannot alias with the periodic order of a truth table.
        fractions = np.arange(max_count) * _INVERSE_GOLDEN_RATIO % 1
        return self.select_rows(np.unique((fractions * len(self)).astype(int)))

    def with_inputs(self, x: Array) -> Self:
        """Replace the inputs. `x` may have a set for each network, even if these are shared."""
        broadcast = self._map_arrays(
            lambda array: np.broadcast_to(array, (len(x), *array.shape[1:]))
        )
        return replace(broadcast, x=x)

    def split_into_singletons(self, network_count: int) -> Self:
        """Return a set of one pattern for each network and pattern, in row-major order."""

        def split_array(array: Array) -> Array:
            array = np.broadcast_to(array, (network_count, *array.shape[1:]))
            return array.reshape(-1, 1, *array.shape[2:])

        return self._map_arrays(split_array)

    def _map_arrays(self, function: Callable[[Array], Array]) -> Self:
        arrays = {name: function(array) for name, array in vars(self).items() if array is not None}
        return type(self)(**arrays)
