"""The product unit (Durbin and Rumelhart): the real part of Π xᵖ.

It equals e^U cos πV, where U = Σ p ln |x|, and V is the sum of p over the negative inputs. The
bias is the exponent of a constant input of −1.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.engine import linalg
from nnlab.engine.dual import Dual, TensorLike, get_primal
from nnlab.engine.rng import RandomStreams
from nnlab.engine.units.base import Unit


def compute_product(magnitude: TensorLike | None, angle: TensorLike) -> TensorLike:
    """Return e^U cos πV, which is also its derivative with respect to U.

    Args:
        magnitude: e^U, or None for U = 0.
        angle: πV.
    """
    return np.cos(angle) if magnitude is None else magnitude * np.cos(angle)


def compute_product_phase_derivative(magnitude: TensorLike | None, angle: TensorLike) -> TensorLike:
    """Return the derivative of `compute_product` with respect to V."""
    derivative = np.sin(angle)
    derivative *= -np.pi
    return derivative if magnitude is None else magnitude * derivative


class ProductFeatures(NamedTuple):
    is_negative: Array  # 1 where x < 0, otherwise 0; a `ZeroGuard` interpolates near 0
    log_magnitude: TensorLike | None  # ln |x|; None if it is 0 throughout, as for inputs of ±1


class ProductCache(NamedTuple):
    magnitude: TensorLike | None
    angle: TensorLike
    value: TensorLike


def interpolate_cosine(angle: Any, terms: Sequence[tuple[Array, Any]]) -> Any:
    """Return cos πV, interpolated linearly between the two signs of each input in `terms`.

    Interpolating V itself would overshoot wherever two units nearly cancel.

    Args:
        angle: πV, in which an input counts by its `is_negative`, from 0 to 1.
        terms: For each input, its exponent and its `is_negative`. Both broadcast to `angle`.
    """
    for exponent, is_negative in terms:
        angle = angle - is_negative * (np.pi * exponent)
    real, imaginary = np.cos(angle), np.sin(angle)
    for exponent, is_negative in terms:
        factor_real = 1 + is_negative * (np.cos(np.pi * exponent) - 1)
        factor_imaginary = is_negative * np.sin(np.pi * exponent)
        real, imaginary = (
            real * factor_real - imaginary * factor_imaginary,
            real * factor_imaginary + imaginary * factor_real,
        )
    return real


class ZeroGuard(NamedTuple):
    """Makes a first layer of product units bounded and continuous where an input changes sign.

    At 0 a negative exponent has a pole, and the phase has a step. The guard changes only inputs
    that are closer to 0 than those of any training pattern.

    Attributes:
        min_magnitude: (inputs,). Smaller magnitudes are raised to this, and the output is
            interpolated linearly across that interval. It is 0 for an input that is not guarded.
        max_log_deficit: The upper bound of Σ max(−ln |x|, 0) over the guarded inputs.
    """

    min_magnitude: Array
    max_log_deficit: float

    def compute_features(self, x: Any, dtype: np.dtype[Any], axis: int) -> ProductFeatures:
        """Return the features of x, whose inputs lie along the negative index `axis`.

        Only NumPy functions that the ONNX exporter can trace are applied to x.
        """
        bounds = self.min_magnitude.reshape(-1, *[1] * (-axis - 1)).astype(dtype)
        widths = np.maximum(bounds, np.sqrt(np.finfo(dtype).tiny))
        clipped = np.minimum(np.maximum(get_primal(x), -widths), widths)
        log_magnitude = np.log(np.maximum(np.abs(x), widths))
        deficits = np.maximum(-get_primal(log_magnitude), 0) * np.sign(bounds)
        total = np.maximum(np.sum(deficits, axis=(axis,), keepdims=True), self.max_log_deficit)
        return ProductFeatures(
            is_negative=0.5 - 0.5 * (clipped / widths),
            log_magnitude=log_magnitude + deficits * (1 - self.max_log_deficit / total),
        )


class Product(Unit):
    has_activation = False
    zero_guard: ZeroGuard | None = None

    def features(self, x: TensorLike) -> ProductFeatures:
        if self.zero_guard is not None:
            return self.zero_guard.compute_features(x, x.dtype, axis=-2)
        return ProductFeatures((x < 0).astype(x.dtype), np.log(np.abs(_replace_zeros(x))))

    def precompute_features(self, x: TensorLike) -> ProductFeatures:
        is_negative, log_magnitude = self.features(x)
        if not isinstance(log_magnitude, Dual) and not np.any(log_magnitude):
            log_magnitude = None
        return ProductFeatures(linalg.append_bias_input(is_negative), log_magnitude)

    def forward(self, w: Array, features: ProductFeatures) -> tuple[TensorLike, ProductCache]:
        angle = linalg.compute_net_input(np.pi * w, features.is_negative)
        magnitude = None
        if features.log_magnitude is not None:
            magnitude = np.exp(linalg.batched_matmul(w[..., :-1], features.log_magnitude))
        if self.zero_guard is None:
            value = compute_product(magnitude, angle)
        else:
            cosine = _compute_guarded_cosine(w, features.is_negative, get_primal(angle))
            value = cosine if magnitude is None else magnitude * cosine
        return value, ProductCache(magnitude, angle, value)

    def backward(
        self,
        w: Array,
        x: TensorLike | None,
        features: ProductFeatures,
        forward_cache: ProductCache,
        delta: TensorLike,
    ) -> tuple[Array, TensorLike | None]:
        magnitude, angle, value = forward_cache
        grad_v = delta * compute_product_phase_derivative(magnitude, angle)
        gradient = linalg.compute_weight_gradient(w, grad_v, features.is_negative)
        if features.log_magnitude is None:
            return gradient, None
        grad_u = delta * value
        gradient[..., :-1] += linalg.sum_outer_products(grad_u, features.log_magnitude)
        if x is None:
            return gradient, None
        return gradient, linalg.batched_matmul_transposed(w[..., :-1], grad_u) / _replace_zeros(x)

    def initialize_weights(self, streams: RandomStreams, x: Array, lengths: Array | None) -> Array:
        """Draw exponents within ±1, which covers every phase, or smaller if U would be large."""
        log_magnitude: Any = self.features(x).log_magnitude
        power = np.square(log_magnitude, dtype=float).sum(1).mean(1)
        w = streams.uniform(self.size, self.fan_in + 1)
        w[..., :-1] /= np.sqrt(np.maximum(power, 1))[:, None, None]
        return w


def _compute_guarded_cosine(w: Array, is_negative: Array, angle: Array) -> Array:
    """Return cos πV, interpolated for the few patterns that have an input inside the guard."""
    cosine = np.cos(angle)
    is_inside = ((is_negative > 0) & (is_negative < 1)).any(axis=0)
    patterns = np.flatnonzero(is_inside.any(axis=0))
    if len(patterns):
        terms = [
            (w[..., index, None], is_negative[:, index, None][..., patterns])
            for index in np.flatnonzero(is_inside.any(axis=1))
        ]
        cosine[..., patterns] = interpolate_cosine(angle[..., patterns], terms)
    return cosine


def _replace_zeros(x: TensorLike) -> TensorLike:
    """Replace 0, which has no logarithm, by a tiny value. A saturated output can round to 0."""
    is_zero = get_primal(x) == 0
    if not is_zero.any():
        return x
    return x + np.where(is_zero, np.sqrt(np.finfo(x.dtype).tiny), 0)
