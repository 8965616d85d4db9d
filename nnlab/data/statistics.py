"""Column statistics with optional row weights. An integer weight equals that many repeated rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from nnlab.array_types import Array

# Sums are computed in float64 on cache-sized blocks, so that large inputs are never copied whole.
_BLOCK_SIZE = 32_768


def iterate_blocks(x: Array) -> Iterator[slice]:
    """Yield slices of the first axis that each hold about `_BLOCK_SIZE` values."""
    step = _BLOCK_SIZE * len(x) // max(x.size, 1) + 1
    return (slice(start, start + step) for start in range(0, len(x), step))


def compute_range(x: Array) -> tuple[Array, Array]:
    return x.min(axis=0).astype(float), x.max(axis=0).astype(float)


def compute_mean(x: Array, weights: Array | None) -> Array:
    """Return the mean over the first axis."""
    if weights is None:
        return x.mean(axis=0, dtype=float)
    total = sum(np.tensordot(weights[block], x[block], 1) for block in iterate_blocks(x))
    return total / weights.sum()


def compute_mean_and_std(x: Array, weights: Array | None) -> tuple[Array, Array]:
    """Return the mean and the population standard deviation over the first axis."""
    mean = compute_mean(x, weights)
    sum_of_squares = np.zeros(mean.shape)
    for block in iterate_blocks(x):
        squares = np.square(x[block] - mean)
        if weights is None:
            sum_of_squares += squares.sum(axis=0)
        else:
            sum_of_squares += np.tensordot(weights[block], squares, 1)
    return mean, np.sqrt(sum_of_squares / (len(x) if weights is None else weights.sum()))


def compute_quantiles(values: Array, levels: Sequence[float], weights: Array | None) -> Array:
    """Return quantiles of 1-D `values`: the inverse of their CDF, averaged where it is flat.

    Unlike NumPy's default method, this does not depend on the scale of the weights.
    """
    if weights is None:
        return np.quantile(values, levels, method="averaged_inverted_cdf")
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    thresholds = np.asarray(levels) * cumulative[-1]
    below = np.searchsorted(cumulative, thresholds, side="left")
    above = np.searchsorted(cumulative, thresholds, side="right").clip(max=len(values) - 1)
    return (values[order[below]] + values[order[above]]) / 2
