"""Fitting the input transform, to suit the data and the first layer."""

from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.data.input_transform import InputTransform, Interval
from nnlab.data.outliers import INPUT_RULE, find_inlier_range, find_wide_columns, fit_log_scale
from nnlab.data.statistics import (
    compute_mean,
    compute_mean_and_std,
    compute_quantiles,
    compute_range,
)
from nnlab.engine.units.product import ZeroGuard

# At least this many columns with a common range are treated as the pixels of a flattened image.
_MIN_PIXEL_COLUMNS = 40
# An outlier is clipped at this distance from the other values, in multiples of their range, so
# that it remains distinguishable from them.
_CLIP_MARGIN = 0.5
# The slack in the bounds of a `ZeroGuard`, so that rounding changes no training pattern.
_GUARD_MARGIN = 1e-6


class Affine(NamedTuple):
    """The map `encoded = raw * scale + offset`."""

    scale: Array
    offset: Array


IDENTITY = Affine(scale=np.ones(1), offset=np.zeros(1))


@dataclass(frozen=True, eq=False)
class ScalingOptions:
    method: str  # `data.scale`
    handles_outliers: bool
    has_pixels: bool  # pixels are scaled linearly, apart from the clipping of outliers
    takes_logarithms: bool  # the first layer computes ln|x|
    shared_axis_count: int  # leading input axes that are positions, and so are scaled alike
    one_hot_mask: Array  # (features,) for a table, else empty


def fit_standard(x: Array, weights: Array | None = None) -> Affine:
    """Fit mean 0 and standard deviation 1 for each column of x (samples, columns)."""
    mean, std = compute_mean_and_std(x, weights)
    scale = _invert_spread(std, _find_varying(*compute_range(x)), default=1)
    return Affine(scale, -mean * scale)


def fit_min_max(x: Array, low: float, high: float) -> Affine:
    """Fit the map of each column of x (samples, columns) onto [low, high]."""
    minimum, maximum = compute_range(x)
    is_varying = _find_varying(minimum, maximum)
    scale = (high - low) * _invert_spread(maximum - minimum, is_varying, default=1)
    return Affine(scale, (low + high) / 2 - (minimum + maximum) / 2 * scale)


def fit_input_transform(
    x: Array, weights: Array | None, options: ScalingOptions
) -> tuple[InputTransform, Interval]:
    """Fit the transform of the network inputs.

    Args:
        x: The raw training inputs, shaped (patterns, *shape).
        weights: (patterns,): positive row weights.
        options: What the data and the first layer require.

    Returns:
        The transform, and the range of the training inputs without their outliers.
    """
    # A channel is a set of inputs that share their statistics: a column, or all pixels of an image.
    shape = x.shape[1:]
    is_image = len(shape) > 1 and not options.shared_axis_count
    channel_shape = (1,) if is_image else shape[options.shared_axis_count :] or (1,)
    channels = x.reshape(-1, prod(channel_shape))
    channel_weights = None if weights is None else np.repeat(weights, len(channels) // len(x))
    low, high = compute_range(channels)
    has_pixel_columns = _has_pixel_columns(channels, low, high)
    if has_pixel_columns:
        low, high = np.full_like(low, low.min()), np.full_like(high, high.max())

    transform = InputTransform()
    # Eight-bit data is bounded, and the logarithm of a product unit already compresses tails.
    if options.handles_outliers and not (
        has_pixel_columns or x.itemsize == 1 or options.takes_logarithms
    ):
        transform, (low, high) = _fit_tails(
            channels, channel_weights, Interval(low, high), not (is_image or options.has_pixels)
        )
        channels = transform.apply_before_scaling(channels)

    if options.method == "none":
        pass
    elif is_image and options.method == "standard":
        scale, offset = fit_standard(x, weights)
        transform = replace(transform, scale=scale, offset=offset)
    elif options.method == "standard":
        scale, offset = fit_standard(channels, channel_weights)
        transform = replace(transform, scale=scale, offset=offset)
    elif options.takes_logarithms:
        transform = _fit_for_product_units(np.asarray(channels, float), channel_weights)
        if options.handles_outliers:
            transform = _add_zero_guard(transform, channels, prod(shape))
    elif is_image:
        scale, offset = _fit_for_images(channels.reshape(x.shape), weights)
        transform = replace(transform, scale=scale, offset=offset)
    else:
        transform = _fit_for_summing_units(transform, channels, channel_weights, options)
    input_range = Interval(low.reshape(channel_shape), high.reshape(channel_shape))
    if len(channel_shape) > 1 and options.method != "none":
        transform = transform.reshape(channel_shape)
    return transform, input_range


def _fit_tails(
    x: Array, weights: Array | None, input_range: Interval, allows_log_scale: bool
) -> tuple[InputTransform, Interval]:
    """Fit limits for the columns with outliers, and a logarithm for those with heavy tails."""
    low, high = input_range.low.copy(), input_range.high.copy()
    limits = Interval(np.full(x.shape[1], -np.inf), np.full(x.shape[1], np.inf))
    log_center = np.zeros(x.shape[1])
    log_width = np.zeros(x.shape[1])
    for column in find_wide_columns(x, low, high):
        values = x[:, column].astype(float)
        inlier_low, inlier_high = find_inlier_range(values, weights, INPUT_RULE)
        margin = _CLIP_MARGIN * (inlier_high - inlier_low)
        clipped = values.clip(inlier_low - margin, inlier_high + margin)
        if allows_log_scale and (log_scale := fit_log_scale(clipped, weights)):
            # Wide gaps are normal in a heavy tail, and the logarithm closes them.
            log_center[column], log_width[column] = log_scale
            continue
        if inlier_low > low[column]:
            limits.low[column] = inlier_low - margin
        if inlier_high < high[column]:
            limits.high[column] = inlier_high + margin
        low[column], high[column] = inlier_low, inlier_high
    transform = InputTransform(
        limits=limits if np.isfinite(np.stack(limits)).any() else None,
        log_center=log_center if log_width.any() else None,
        log_width=log_width if log_width.any() else None,
    )
    return transform, Interval(low, high)


def _fit_for_summing_units(
    transform: InputTransform, x: Array, weights: Array | None, options: ScalingOptions
) -> InputTransform:
    """Standardize, except that a binary column keeps a fixed step however rare one value is.

    A constant column gets scale 0: its weights learn nothing, and would only add noise later.
    With `scale: robust`, the other columns use the median and the interquartile range, and are
    soft-clipped.
    """
    low, high = compute_range(x)
    center, std = compute_mean_and_std(x, weights)
    is_binary = _find_binary(x, low, high)
    is_one_hot = options.one_hot_mask
    if len(is_one_hot) != x.shape[1]:
        is_one_hot = np.zeros(x.shape[1], bool)
    binary_step = 1 if options.method == "robust" else np.where(is_one_hot, 1, 2)
    spread = np.where(is_binary, (high - low) / binary_step, std)
    if _have_common_range(low[~is_binary], high[~is_binary]):
        # Standardizing a pixel that is nearly always blank would make its other values huge.
        is_mostly_blank = (compute_mean(x == low.astype(x.dtype), weights) > 0.5) & ~is_one_hot
        pooled_std = np.sqrt(np.square(std[~is_binary]).mean())
        spread = np.where(is_mostly_blank, np.maximum(spread, pooled_std), spread)
    else:
        is_mostly_blank = np.zeros(x.shape[1], bool)
    if options.method == "robust" and not is_binary.all():
        for column in np.flatnonzero(~is_binary & ~is_mostly_blank):
            lower, center[column], upper = compute_quantiles(
                x[:, column].astype(float), [0.25, 0.5, 0.75], weights
            )
            spread[column] = upper - lower or (high[column] - low[column]) / 2
        transform = replace(transform, soft_clip_mask=np.where(is_binary, 0.0, 1.0))
    scale = _invert_spread(spread, _find_varying(low, high), default=0)
    return replace(transform, scale=scale, offset=-center * scale)


def _fit_for_product_units(x: Array, weights: Array | None) -> InputTransform:
    """Map a binary column to ±1. Center ln|x| of the others, shifted only to avoid a zero."""
    low, high = compute_range(x)
    is_varying = _find_varying(low, high)
    std = x.std(axis=0) if weights is None else compute_mean_and_std(x, weights)[1]
    shift = np.where((x == 0).any(axis=0), np.where(is_varying, std, 1) - low, 0)
    log_scale = np.exp(-compute_mean(np.log(np.abs(x + shift)), weights))
    signs = fit_min_max(x, -1, 1)
    conditions = [~is_varying, _find_binary(x, low, high)]
    scale = np.select(conditions, [0, signs.scale], log_scale)
    offset = np.select(conditions, [1, signs.offset], shift * log_scale)
    min_magnitude = np.abs(x * scale + offset).min(axis=0)
    return InputTransform(scale=scale, offset=offset, zero_replacement=min_magnitude / 2)


def _add_zero_guard(transform: InputTransform, x: Array, input_count: int) -> InputTransform:
    """Guard the channels of x (samples, channels) whose range includes 0, unless binary."""
    encoded = transform.apply(x)
    low, high = compute_range(encoded)
    is_guarded = (low < 0) & (high > 0) & ~_find_binary(encoded, low, high)
    if not is_guarded.any():
        return transform
    magnitudes = np.abs(encoded)
    min_magnitude = magnitudes.min(axis=0) * (1 - _GUARD_MARGIN) * is_guarded
    deficits = np.maximum(-np.log(magnitudes), 0) * is_guarded
    largest_deficit = deficits.reshape(-1, input_count).sum(axis=1).max()
    guard = ZeroGuard(
        min_magnitude=np.resize(min_magnitude, input_count),
        max_log_deficit=float(largest_deficit) + _GUARD_MARGIN,
    )
    assert transform.zero_replacement is not None
    zero_replacement = np.where(is_guarded, 0, transform.zero_replacement)
    return replace(transform, zero_replacement=zero_replacement, zero_guard=guard)


def _fit_for_images(x: Array, weights: Array | None) -> Affine:
    """Subtract the mean image. All pixels share one scale, so blank corners are not amplified."""
    mean, std = compute_mean_and_std(x, weights)
    spread = np.sqrt(np.square(std).mean(keepdims=True))
    scale = _invert_spread(spread, spread > 0, default=1)
    return Affine(scale, -mean * scale)


def _find_varying(low: Array, high: Array) -> Array:
    """Return a mask of the columns whose range exceeds rounding error."""
    return high - low > 1e-14 * np.maximum(np.abs(low), np.abs(high))


def _find_binary(x: Array, low: Array, high: Array) -> Array:
    """Return a mask of the columns that hold only their minimum and their maximum."""
    return ((x == low.astype(x.dtype)) | (x == high.astype(x.dtype))).all(axis=0)


def _has_pixel_columns(x: Array, low: Array, high: Array) -> bool:
    if x.shape[1] < _MIN_PIXEL_COLUMNS:
        return False
    is_binary = _find_binary(x, low, high)
    return _have_common_range(low[~is_binary], high[~is_binary])


def _have_common_range(low: Array, high: Array) -> bool:
    """Return whether many columns span the same range, as the pixels of a flattened image do."""
    if len(low) < _MIN_PIXEL_COLUMNS:
        return False
    return bool((high - low >= 0.9 * (high.max() - low.min())).mean() > 0.5)


def _invert_spread(spread: Array, is_varying: Array, default: float) -> Array:
    is_invertible = is_varying & (spread > 0)
    return np.where(is_invertible, 1 / np.where(is_invertible, spread, 1), default)
