"""Data augmentation: a random affine transformation of each training image."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.patterns import Patterns
from nnlab.engine.rng import RandomStreams


@dataclass(frozen=True, eq=False)
class Augmentation:
    """The ranges of the transformations. Each parameter is uniform within its range.

    Attributes:
        shift: The largest translation along each axis, in whole pixels.
        rotation: The largest rotation in either direction, in degrees.
        zoom: The largest relative change of size.
        flip_horizontal: Whether to swap left and right, with probability ½.
        flip_vertical: Whether to swap top and bottom, with probability ½.
        input_scale: With `input_offset`, the encoding: input = pixel * scale + offset. It can
            differ between pixels, so it is inverted for the transformation.
    """

    shift: int = 0
    rotation: float = 0.0
    zoom: float = 0.0
    flip_horizontal: bool = False
    flip_vertical: bool = False
    input_scale: Array | float = 1.0
    input_offset: Array | float = 0.0

    def transform_patterns(self, patterns: Patterns, keys: Array) -> Patterns:
        """Transform each image, and its tangents likewise.

        Args:
            patterns: Inputs of shape (sets, patterns, height, width[, channels]).
            keys: (networks, patterns): the random key of each transformation.

        Returns:
            Patterns with one set for each network.
        """
        x = patterns.x
        scale = np.asarray(self.input_scale, x.dtype)
        # A pixel that is constant in the training set can have a scale of 0.
        inverse_scale = np.divide(1, scale, out=np.zeros_like(scale), where=scale != 0)
        offset = np.asarray(self.input_offset, x.dtype)
        resample = self._draw_resampler(keys, x.shape[2], x.shape[3], x.dtype)
        result = patterns.with_inputs(resample((x - offset) * inverse_scale) * scale + offset)
        if patterns.tangents is None:
            return result
        directions = np.unstack(patterns.tangents * inverse_scale, axis=2)
        return replace(result, tangents=np.stack(list(map(resample, directions)), axis=2) * scale)

    def _draw_resampler(
        self, keys: Array, height: int, width: int, dtype: np.dtype
    ) -> Callable[[Array], Array]:
        """Return a linear function that transforms a (sets, patterns, height, width, ...) array."""
        source_row, source_column = self._draw_source_coordinates(keys, height, width, dtype)
        image_start = np.arange(keys.size)[:, None, None] * (height * width)
        top = np.floor(source_row)
        left = np.floor(source_column)
        top_left = image_start + top.astype(np.intp) * width + left.astype(np.intp)
        row_fraction = (source_row - top)[..., None]
        column_fraction = (source_column - left)[..., None]

        def resample(images: Array) -> Array:
            images = np.broadcast_to(images, (*keys.shape, *images.shape[2:]))
            pixels = images.reshape(keys.size * height * width, -1)

            def interpolate_row(indices: Array) -> Array:
                # A neighbor beyond the edge has a weight of 0, so any valid index will do.
                values = pixels.take(indices, axis=0, mode="clip")
                neighbors = pixels.take(indices + 1, axis=0, mode="clip")
                return values + column_fraction * (neighbors - values)

            if not (self.rotation or self.zoom):
                return pixels.take(top_left, axis=0).reshape(images.shape)
            upper = interpolate_row(top_left)
            lower = interpolate_row(top_left + width)
            return (upper + row_fraction * (lower - upper)).reshape(images.shape)

        return resample

    def _draw_source_coordinates(
        self, keys: Array, height: int, width: int, dtype: np.dtype
    ) -> tuple[Array, Array]:
        """Return the (images, height, width) row and column that each output pixel is read from.

        Coordinates outside the image are clamped, which extends its edge pixels.
        """
        draws = RandomStreams(keys.ravel()).uniform(6).T[..., None, None]
        shifts = np.round(draws[:2] * (self.shift + 0.5)).clip(-self.shift, self.shift)
        angle = draws[2] * np.radians(self.rotation)
        magnification = 1 + draws[3] * self.zoom
        row_sign = np.where(self.flip_vertical & (draws[4] < 0), -1, 1)
        column_sign = np.where(self.flip_horizontal & (draws[5] < 0), -1, 1)

        center_row, center_column = (height - 1) / 2, (width - 1) / 2
        rows = row_sign * (np.arange(height)[:, None] - center_row) / magnification
        columns = column_sign * (np.arange(width) - center_column) / magnification
        cos, sin = np.cos(angle), np.sin(angle)
        source_row = np.add(center_row + shifts[0] + cos * rows, -sin * columns, dtype=dtype)
        source_column = np.add(center_column + shifts[1] + sin * rows, cos * columns, dtype=dtype)
        return source_row.clip(0, height - 1), source_column.clip(0, width - 1)
