"""Blurring and translating images, shaped (patterns, height, width, …)."""

import numpy as np

from nnlab.array_types import Array


def apply_gaussian_blur(x: Array, sigma: float, axes: tuple[int, ...]) -> Array:
    """Blur `x` along `axes` with standard deviation `sigma`, repeating the edge values."""
    from scipy.ndimage import gaussian_filter

    x = x.astype(np.result_type(x, np.float32), copy=False)
    return gaussian_filter(x, sigma, mode="nearest", axes=axes)


def translate_images(x: Array, offsets: Array) -> Array:
    """Move each image by its `offsets` (patterns, 2): whole pixels down and right.

    The edge pixels are repeated.
    """
    height, width = x.shape[1:3]
    rows = (np.arange(height) - offsets[:, :1]).clip(0, height - 1)
    columns = (np.arange(width) - offsets[:, 1:]).clip(0, width - 1)
    return x[np.arange(len(x))[:, None, None], rows[:, :, None], columns[:, None, :]]
