"""The preprocessing of `nnlab predict`, from the model's input to the first layer's, in ONNX."""

from typing import Any

import numpy as np

from nnlab.data import Encoder
from nnlab.data.image_transforms import apply_gaussian_blur
from nnlab.data.recoding import recode_inputs
from nnlab.export.graph import Tensor


def trace_preprocessing(encoder: Encoder, x: Tensor) -> Tensor:
    """Convert x (patterns, …), laid out like the training file, to (patterns, *input_shape)."""
    options = encoder.read_options
    if options.get("channels_first"):
        x = x.apply("Transpose", perm=[0, 2, 3, 1])
    if options["frames"]:
        x = _trace_resampling(x, options["frames"])
    x = recode_inputs(encoder, x)
    if options["blur"]:
        x = _trace_blur(x, encoder.input_shape, options["blur"])
    return encoder.input_transform.apply(x)


def _trace_resampling(x: Tensor, frame_count: int) -> Tensor:
    """Select the same frames of x (patterns, frames, channels) as `resample_sequences`."""
    length = x.apply("Shape", start=1, end=2)
    midpoints = length.apply("Mul", list(range(1, 2 * frame_count, 2)))
    return x.apply("Gather", midpoints.apply("Div", [2 * frame_count]), axis=1)


def _trace_blur(x: Tensor, shape: tuple[int, ...], sigma: float) -> Tensor:
    """The blur is linear and separable, so blurring an identity matrix gives each axis's matrix."""
    height, width = shape[:2]
    vertical: Any = apply_gaussian_blur(np.eye(height), sigma, axes=(0,))
    horizontal: Any = apply_gaussian_blur(np.eye(width), sigma, axes=(0,))
    x = vertical @ x.reshape(0, height, -1)
    x = horizontal @ x.reshape(0, height, width, -1)
    return x.reshape(0, *shape)
