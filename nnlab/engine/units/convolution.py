"""Convolution: summing units whose weights are shared by every window of a sequence or image."""

from functools import cached_property
from math import prod
from typing import Any, ClassVar

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.dual import TensorLike, apply_linear_map, get_primal
from nnlab.engine.units.pooling import GlobalMeanPooling, create_pooling, list_tap_slices
from nnlab.engine.units.summing import Sum
from nnlab.errors import InputError


class SlidingWindowUnit(Sum):
    """A convolution by im2col: within the layer, each position of each pattern is a column.

    Args:
        window: The side of the window.
        stride: The distance between windows.
        pool: "mean" or "max" pools over all positions, and an integer over blocks with that side.
        pooling: The function of block pooling: "mean" or "max".
        padding: The zeros added at both ends of each axis. "same" adds (window − 1) / 2.

    Attributes:
        axes: The names of the input's spatial axes.
        extent: The input's size along those axes, without padding.
        grid: The number of window positions along them.
    """

    options = ("window", "stride", "pool", "pooling", "padding")
    shares_weights = True
    axes: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        input_shape: tuple[int, ...],
        size: int,
        window: int = 3,
        stride: int = 1,
        pool: str | int | None = None,
        pooling: str = "mean",
        padding: str | int = 0,
    ) -> None:
        super().__init__(input_shape, size)
        rank = len(self.axes)
        if len(input_shape) not in (rank, rank + 1):
            raise InputError(
                f"this unit needs inputs shaped ({', '.join(self.axes)}, channels); "
                f"got {input_shape}"
            )
        self.extent = input_shape[:rank]
        self.channels = prod(input_shape[rank:])
        self.window = window
        self.stride = stride
        self.pool = pool
        self.pooling = pooling
        self.padding = _resolve_padding(padding, window)
        self._padded_extent = tuple(length + 2 * self.padding for length in self.extent)
        self.grid = tuple((length - window) // stride + 1 for length in self._padded_extent)
        if min(self.grid) < 1:
            raise InputError(f"a window of {window} does not fit in inputs of {self.extent}")
        if isinstance(pool, int) and pool > min(self.grid):
            raise InputError(f"a pool of {pool} does not fit in outputs of {self.grid}")
        self.position_count = prod(self.grid)
        self.weight_shape = (*[window] * rank, self.channels)
        if not isinstance(pool, str):
            self.output_shape = (*(length // (pool or 1) for length in self.grid), size)
        self._pooling = create_pooling(pool, pooling)

    def features(self, x: TensorLike) -> TensorLike:
        """Return (networks, fan_in, positions * patterns): the inputs of each window."""
        return apply_linear_map(self._gather_windows, x)

    def features_back(self, x: TensorLike, delta: TensorLike) -> TensorLike:
        return apply_linear_map(self._scatter_windows, delta)

    def pool_and_flatten(self, out: TensorLike, lengths: Array | None) -> TensorLike:
        out = apply_linear_map(self._split_positions, out)
        if self._pooling:
            out = self._pooling.forward(out, self._get_valid_counts(lengths))
        return apply_linear_map(_flatten_channels_last, out)

    def backward_pooling(
        self, grad_result: TensorLike, out: TensorLike, lengths: Array | None
    ) -> TensorLike:
        primal = self._split_positions(get_primal(out))

        def unpool_positions(part: Array) -> Array:
            part = _unflatten_channels_first(part, self.output_shape)
            if self._pooling:
                part = self._pooling.backward(part, primal, self._get_valid_counts(lengths))
            return part.reshape(len(part), self.size, -1)

        return apply_linear_map(unpool_positions, grad_result)

    def count_valid_positions(self, lengths: Array) -> Array:
        """Count the windows of each sequence that end within it."""
        return (lengths - self.window) // self.stride + 1

    def get_output_lengths(self, lengths: Array | None) -> Array | None:
        if lengths is None or isinstance(self.pool, str):
            return None
        return self.count_valid_positions(lengths) // (self.pool or 1)

    def compute_input_power(self, x: Array, lengths: Array | None) -> Array:
        squares = np.square(x, dtype=float)
        if lengths is None:
            squares = squares.mean(2, keepdims=True)
        power = self.features(squares).sum(1).reshape(len(x), 1, self.position_count, -1)
        weights = GlobalMeanPooling().compute_weights(power, self._get_valid_counts(lengths))
        return (power * weights)[:, 0].sum(1).mean(1)

    def _get_valid_counts(self, lengths: Array | None) -> Array | None:
        return None if lengths is None else self.count_valid_positions(lengths)

    def _split_positions(self, signal: Array) -> Array:
        return signal.reshape(len(signal), self.size, *self.grid, -1)

    @cached_property
    def _tap_indices(self) -> list[tuple[Any, ...]]:
        return list_tap_slices(self.grid, self.window, self.stride)

    @cached_property
    def _unpadded_index(self) -> tuple[Any, ...]:
        slices = (slice(self.padding, self.padding + length) for length in self.extent)
        return (..., *slices, slice(None))

    def _gather_windows(self, x: Array) -> Array:
        network_count, _, pattern_count = x.shape
        # With channels first, a row of positions is contiguous, which makes the copy below fast.
        padded = np.zeros(
            (network_count, self.channels, *self._padded_extent, pattern_count), x.dtype
        )
        padded[self._unpadded_index] = _unflatten_channels_first(x, (*self.extent, self.channels))
        # A view of shape (networks, *taps, channels, *grid, patterns). Constructing it directly is
        # much faster than `sliding_window_view`, which matters for small batches.
        network_stride, channel_stride, *axis_strides, pattern_stride = padded.strides
        grid_strides = [self.stride * stride for stride in axis_strides]
        windows = np.ndarray(
            shape=(network_count, *self.weight_shape, *self.grid, pattern_count),
            dtype=x.dtype,
            buffer=padded,
            strides=(network_stride, *axis_strides, channel_stride, *grid_strides, pattern_stride),
        )
        return windows.copy().reshape(network_count, self.fan_in, -1)

    def _scatter_windows(self, grad_features: Array) -> Array:
        network_count = len(grad_features)
        taps = self._tap_indices
        grad_taps = grad_features.reshape(network_count, len(taps), self.channels, *self.grid, -1)
        shape = (network_count, self.channels, *self._padded_extent, grad_taps.shape[-1])
        grad_padded = np.zeros(shape, grad_features.dtype)
        for index, tap in enumerate(taps):
            grad_padded[tap] += grad_taps[:, index]
        return _flatten_channels_last(grad_padded[self._unpadded_index])


class TimeDelay(SlidingWindowUnit):
    axes = ("time",)


class Conv(SlidingWindowUnit):
    axes = ("height", "width")


def _resolve_padding(padding: str | int, window: int) -> int:
    if isinstance(padding, str):
        if window % 2 == 0:
            raise InputError(f"`padding: same` needs an odd `window`; got {window}")
        return window // 2
    if padding >= window:
        raise InputError(f"`padding` must be less than the window of {window}; got {padding}")
    return padding


def _flatten_channels_last(signal: Array) -> Array:
    """(networks, channels, *positions, patterns) to (networks, features, patterns)."""
    position_axes = range(2, signal.ndim - 1)
    return signal.transpose(0, *position_axes, 1, -1).reshape(len(signal), -1, signal.shape[-1])


def _unflatten_channels_first(signal: Array, shape: tuple[int, ...]) -> Array:
    """The inverse of `_flatten_channels_last`, where `shape` is (*positions, channels)."""
    position_axes = range(1, len(shape))
    return signal.reshape(len(signal), *shape, -1).transpose(0, -2, *position_axes, -1)
