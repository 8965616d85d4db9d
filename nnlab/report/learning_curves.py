"""The learning curves of a population, summarized as quartiles."""

from typing import NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.runs.reader import RunReader

MAX_CURVE_POINTS = 150
# Replaces the loss of a diverged network, because quantiles cannot interpolate towards infinity.
_DIVERGED_LOSS = 1e300


class Band(NamedTuple):
    """Quartiles over networks, each of shape (points,); NaN where that quantile had diverged."""

    x: Array
    low: Array
    median: Array
    high: Array


def compute_band(run: RunReader, metric: str, x_axis: str = "epochs") -> Band:
    """Interpolate each network's learning curve onto a common grid, and take the quartiles.

    A network that has stopped keeps its last value; otherwise the late part of the band would
    describe only the slowest networks.

    Args:
        run: A run with metrics.csv.
        metric: A column of metrics.csv.
        x_axis: `epochs` or `evaluations`.
    """
    log = run.metrics_log
    results = run.network_results
    order = np.lexsort((log.epoch, log.network))
    x = (log.epoch if x_axis == "epochs" else log.evaluations)[order]
    y = log.scores[metric][order]
    y = np.where(np.isfinite(y), y, _DIVERGED_LOSS)
    grid = _create_grid(x)
    diverged_networks = set(results.network[~results.not_diverged].tolist())
    networks, offsets = np.unique(log.network[order], return_index=True)
    curves = [
        np.interp(
            grid,
            network_x,
            network_y,
            right=_DIVERGED_LOSS if network in diverged_networks else None,
        )
        for network, network_x, network_y in zip(
            networks.tolist(), np.split(x, offsets[1:]), np.split(y, offsets[1:]), strict=True
        )
    ]
    quartiles = np.quantile(curves, [0.25, 0.5, 0.75], axis=0)
    low, median, high = np.where(quartiles < _DIVERGED_LOSS**0.5, quartiles, np.nan)
    return Band(x=grid, low=low, median=median, high=high)


def get_lower_axis_limit(validation: Band) -> float:
    """Return a lower limit that stops a training loss near 0 from flattening `validation`."""
    return float(np.fmin.reduce(validation.median)) / 50


def get_logged_errors(run: RunReader) -> list[str]:
    """Return the names of the loss columns in metrics.csv."""
    return [name for name in ("train_error", "validation_error") if name in run.metrics_log.scores]


def spans_decades(values: Array) -> bool:
    """Return whether the finite `values` are positive and vary enough for a logarithmic axis."""
    values = values[np.isfinite(values)]
    return bool(values.size and values.min() > 0 and values.max() > 20 * values.min())


def _create_grid(x: Array) -> Array:
    """Return at most MAX_CURVE_POINTS values that suit both a linear and a logarithmic axis."""
    grid = np.unique(x)
    if len(grid) <= MAX_CURVE_POINTS:
        return grid
    count = MAX_CURVE_POINTS // 2
    points = np.concatenate([np.geomspace(1, grid[-1], count), np.linspace(0, grid[-1], count)])
    return np.unique(points.round())
