"""The directions in which a pattern moves under a small shift, rotation or scaling."""

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import Dataset, check_array_size
from nnlab.data.image_transforms import apply_gaussian_blur

DEFAULT_SMOOTHING = 1.0


def compute_built_in_tangents(x: Array, dataset: Dataset, rows: Array) -> Array:
    """Compute the tangents that `data.tangents` requests.

    Args:
        x: The unscaled inputs of `rows`, shaped (patterns, *shape).
        dataset: The data that `x` comes from.
        rows: (patterns,): row indices.

    Returns:
        The tangents, shaped (patterns, directions, *shape).
    """
    kinds = dataset.tangent_kinds
    smoothing = getattr(dataset.spec, "smoothing", DEFAULT_SMOOTHING)
    direction_count = sum(2 if kind == "shift" else 1 for kind in kinds)
    check_array_size("The tangents", x.size * direction_count)
    if not dataset.sequence:
        return _compute_image_tangents(x, kinds, smoothing)
    lengths = np.full(len(x), x.shape[1]) if dataset.lengths is None else dataset.lengths[rows]
    tangents = np.zeros(x.shape)
    for length in np.unique(lengths):
        has_length = lengths == length
        smoothed = apply_gaussian_blur(x[has_length, :length], smoothing, axes=(1,))
        tangents[has_length, :length] = _compute_derivative(smoothed, axis=1)
    return tangents[:, None]


def _compute_derivative(x: Array, axis: int) -> Array:
    return np.gradient(x, axis=axis) if x.shape[axis] > 1 else np.zeros_like(x)


def _compute_image_tangents(x: Array, kinds: list[str], smoothing: float) -> Array:
    smoothed = apply_gaussian_blur(x, smoothing, axes=(1, 2))
    vertical = _compute_derivative(smoothed, axis=1)
    horizontal = _compute_derivative(smoothed, axis=2)
    row, column = np.indices(x.shape[1:3], float)
    if x.ndim == 4:
        row, column = row[..., None], column[..., None]
    row = row - row.mean()
    column = column - column.mean()
    # A unit step of any kind has a root-mean-square displacement of one pixel, so one μ suits all.
    radius = np.sqrt(np.mean(row**2 + column**2)) or 1
    directions = []
    for kind in kinds:
        if kind == "shift":
            directions += [horizontal, vertical]
        elif kind == "rotate":
            directions.append((row * horizontal - column * vertical) / radius)
        else:
            directions.append((column * horizontal + row * vertical) / radius)
    return np.stack(directions, axis=1)
