"""Accepting inference data in another common coding than that of the training data.

Each pattern is recoded alone, so no row affects the prediction for another. Only NumPy functions
that the ONNX exporter can trace are used, so prediction and export share one definition.
"""

from typing import Any

import numpy as np

from nnlab.data.encoder import Encoder


def recode_inputs(encoder: Encoder, x: Any) -> Any:
    """Convert floats x (patterns, *input_shape) to the coding that the run was trained on.

    A Boolean task accepts both 0/1 and ±1. Images with pixels from 0 to 1 also accept bytes.
    """
    axes = tuple(range(1, 1 + len(encoder.input_shape)))

    def find_all_zero(values: Any) -> Any:
        return np.sum(np.abs(values), axis=axes, keepdims=True) == 0

    coding = encoder.read_options.get("inputs")
    if coding == "plus_minus":
        return np.where(find_all_zero(x * (x - 1)), 2 * x - 1, x)
    if coding == "zero_one":
        return np.where(find_all_zero(x * x - 1), (x + 1) / 2, x)
    if accepts_byte_pixels(encoder):
        is_byte = find_all_zero(x - np.floor(np.minimum(np.maximum(x, 0), 255)))
        exceeds_one = np.sum(np.maximum(x - 1, 0), axis=axes, keepdims=True) > 0
        return np.where(is_byte * exceeds_one, x / 255, x)
    return x


def accepts_byte_pixels(encoder: Encoder) -> bool:
    """Return whether the run was trained on pixels from 0 to 1."""
    has_unit_range = encoder.input_range is None or encoder.input_range.high.max() < 2
    return encoder.read_options["white"] == 1 and bool(has_unit_range)


def get_source_shape(encoder: Encoder) -> tuple[int, ...]:
    """Return the shape of a pattern in the axis order of the training file."""
    shape = encoder.input_shape
    return (shape[-1], *shape[:-1]) if encoder.read_options.get("channels_first") else shape
