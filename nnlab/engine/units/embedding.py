"""A learned piecewise-linear embedding of numeric inputs (Gorishniy et al., 2022)."""

from math import prod
from typing import NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.dual import TensorLike, apply_linear_map, get_primal
from nnlab.engine.rng import RandomStreams
from nnlab.engine.units.base import Unit

DEFAULT_BIN_COUNT = 48
# Without fitted knots, the bins divide the range from minus this to plus this evenly.
DEFAULT_KNOT_RANGE = 3.5
# The standard deviation of the initial rise of a function from its first knot to its last.
INITIAL_RISE = 2.0


def fit_knots(x: Array, bin_count: int) -> Array:
    """Place knots at the quantiles of each input.

    Args:
        x: (patterns, inputs).
        bin_count: The number of bins.

    Returns:
        (inputs, bin_count + 1), increasing in each row. The row of an input with at most two
        distinct values is zero, since any function of such an input is linear.
    """
    knots = np.zeros((x.shape[1], bin_count + 1))
    levels = np.linspace(0, 1, bin_count + 1)
    sorted_x = np.sort(x.T)
    quantiles = sorted_x[:, np.rint(levels * (len(x) - 1)).astype(int)]
    for index in np.flatnonzero(np.count_nonzero(np.diff(sorted_x), axis=1) > 1):
        # Where quantiles coincide, the bins are spread over the distinct ones.
        distinct = np.unique(quantiles[index])
        knots[index] = np.interp(levels, np.linspace(0, 1, len(distinct)), distinct)
    return knots


class EmbeddingFeatures(NamedTuple):
    x: TensorLike  # (sets, inputs, patterns)
    bin_index: Array  # (sets, numeric inputs, patterns)
    fraction: TensorLike  # the position within that bin, from 0 to 1
    is_inside: Array  # whether the input lies between the first and last knots


class Embedding(Unit):
    """Passes every input on, and adds `size` learned functions of each numeric input.

    A function's weights are its rises over the bins, and its bias is the mean of its values at
    the two ends. It is constant outside the knots.

    Args:
        input_shape: The shape of one pattern's inputs.
        size: The number of functions of each numeric input.
        bins: The number of bins.
        knots: (inputs, bins + 1), from `fit_knots`. Default: evenly spaced, for every input.

    Shape:
        - w: (networks, numeric inputs * dimension, bins + 1), input by input
        - Output: (networks, inputs + numeric inputs * dimension, patterns)
    """

    options = ("bins",)
    has_activation = False

    def __init__(
        self,
        input_shape: tuple[int, ...],
        size: int,
        bins: int = DEFAULT_BIN_COUNT,
        knots: Array | None = None,
    ) -> None:
        self.input_count = prod(input_shape)
        if knots is None or not knots.any():
            even_knots = np.linspace(-DEFAULT_KNOT_RANGE, DEFAULT_KNOT_RANGE, bins + 1)
            knots = np.tile(even_knots, (self.input_count, 1))
        self.numeric_inputs = np.flatnonzero(knots.any(axis=1))
        self.knots = knots[self.numeric_inputs]
        self.inverse_widths = 1 / np.diff(self.knots)
        self.dimension = size
        self.bins = bins
        super().__init__(input_shape, len(self.numeric_inputs) * size)
        self.weight_shape = (bins,)
        self.output_shape = (self.input_count + self.size,)

    def features(self, x: TensorLike) -> EmbeddingFeatures:
        numeric_x = apply_linear_map(lambda part: part[:, self.numeric_inputs], x)
        values = get_primal(numeric_x)
        bin_index = np.empty(values.shape, np.intp)
        for index, knots in enumerate(self.knots):
            bin_index[:, index] = knots[1:-1].searchsorted(values[:, index], side="right")
        offset = numeric_x - self._look_up_bins(self.knots[:, :-1], bin_index, values.dtype)
        fraction = offset * self._look_up_bins(self.inverse_widths, bin_index, values.dtype)
        # Unlike np.clip, this keeps the slope of an input that lies exactly on a knot.
        is_above = get_primal(fraction) > 1
        is_inside = (get_primal(fraction) >= 0) & ~is_above
        return EmbeddingFeatures(x, bin_index, fraction * is_inside + is_above, is_inside)

    def compute_knot_values(self, w: Array) -> Array:
        """Return (networks, functions, bins): each function's value at each bin's lower knot."""
        rises = w[..., :-1]
        totals = rises.cumsum(axis=2)
        return totals - rises + (w[..., -1:] - 0.5 * totals[..., -1:])

    def forward(
        self, w: Array, features: EmbeddingFeatures
    ) -> tuple[TensorLike, tuple[Array, Array]]:
        network_count = len(w)
        index_shape = (network_count, -1, self.dimension, 1)
        function_index = np.arange(network_count * self.size).reshape(index_shape)
        # (networks, numeric inputs, dimension, patterns), into the flattened rises.
        table_index = function_index * self.bins + features.bin_index[:, :, None]
        rises = w[..., :-1].take(table_index)
        embedded = _add_dimension_axis(features.fraction) * rises
        embedded += self.compute_knot_values(w).take(table_index)

        def concatenate_outputs(x: Array, functions: Array) -> Array:
            x = np.broadcast_to(x, (network_count, *x.shape[1:]))
            return np.concatenate([x, functions.reshape(network_count, self.size, -1)], axis=1)

        return apply_linear_map(concatenate_outputs, features.x, embedded), (table_index, rises)

    def backward(
        self,
        w: Array,
        x: TensorLike | None,
        features: EmbeddingFeatures,
        forward_cache: tuple[Array, Array],
        delta: TensorLike,
    ) -> tuple[Array, TensorLike | None]:
        table_index, rises = forward_cache
        grad_embedded = apply_linear_map(
            lambda part: part[:, self.input_count :].reshape(table_index.shape), delta
        )

        def sum_by_bin(values: TensorLike) -> Array:
            shape = (len(w), self.size, self.bins)
            sums = np.bincount(table_index.ravel(), get_primal(values).ravel(), prod(shape))
            return sums.reshape(shape)

        # A rise lowers the patterns in earlier bins by half of itself, and lifts the later ones.
        cumulative = sum_by_bin(grad_embedded).cumsum(axis=2)
        grad_bias = cumulative[..., -1:]
        grad_rises = sum_by_bin(grad_embedded * _add_dimension_axis(features.fraction))
        grad_rises += 0.5 * grad_bias - cumulative
        gradient = np.concatenate([grad_rises, grad_bias], axis=2, dtype=w.dtype)
        if x is None:
            return gradient, None

        slope = self._look_up_bins(self.inverse_widths, features.bin_index, w.dtype)
        slope *= features.is_inside

        def compute_input_gradient(grad_output: Array, grad_functions: Array) -> Array:
            grad_input = grad_output[:, : self.input_count].copy()
            grad_input[:, self.numeric_inputs] += (grad_functions * rises).sum(axis=2) * slope
            return grad_input

        return gradient, apply_linear_map(compute_input_gradient, delta, grad_embedded)

    def initialize_weights(self, streams: RandomStreams, x: Array, lengths: Array | None) -> Array:
        """Start each function as a random walk over the bins."""
        w = streams.uniform(self.size, self.bins + 1) * INITIAL_RISE * np.sqrt(3 / self.bins)
        w[..., -1] = 0
        return w

    def _look_up_bins(self, table: Array, bin_index: Array, dtype: np.dtype) -> Array:
        """Select from a (numeric inputs, bins) table, for each set, numeric input and pattern."""
        return table.astype(dtype).take(bin_index + self.bins * np.arange(len(table))[:, None])


def _add_dimension_axis(values: TensorLike) -> TensorLike:
    return apply_linear_map(lambda part: part[:, :, None], values)
