"""The radial unit: exp(−‖x − c‖² / 2σ²), with center c and σ = exp(log_width)."""

from typing import NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.engine import linalg
from nnlab.engine.dual import TensorLike, apply_linear_map, get_primal
from nnlab.engine.rng import RandomStreams
from nnlab.engine.units.base import Unit


class RadialFeatures(NamedTuple):
    """Inputs relative to their mean, since ‖x‖² − 2 c·x + ‖c‖² loses precision far from 0."""

    mean: Array  # (networks, 1, inputs)
    terms: TensorLike  # (networks, inputs + 2, patterns): x, ‖x‖² and 1


class RadialCache(NamedTuple):
    centers: Array  # relative to the mean input
    precision: Array  # 1 / σ²
    coefficients: Array  # of the terms, in the exponent
    value: TensorLike


class Radial(Unit):
    has_activation = False
    is_decayed = False
    bias_name = "log_width"
    bounds = (0.0, 1.0)

    def features(self, x: TensorLike) -> RadialFeatures:
        mean = get_primal(x).mean(2, keepdims=True)
        x = x - mean
        squared_norm = linalg.sum_over_units(x * x)
        terms = apply_linear_map(lambda *parts: np.concatenate(parts, axis=1), x, squared_norm)
        return RadialFeatures(mean.mT, linalg.append_bias_input(terms))

    def forward(self, w: Array, features: RadialFeatures) -> tuple[TensorLike, RadialCache]:
        centers = w[..., :-1] - features.mean
        precision = np.exp(-2 * w[..., -1:])
        squared_norm = np.square(centers).sum(2, keepdims=True)
        columns = [centers, np.full_like(squared_norm, -0.5), -0.5 * squared_norm]
        coefficients = np.concatenate(columns, axis=2)
        coefficients *= precision
        value = np.exp(linalg.batched_matmul(coefficients, features.terms))
        return value, RadialCache(centers, precision, coefficients, value)

    def backward(
        self,
        w: Array,
        x: TensorLike | None,
        features: RadialFeatures,
        forward_cache: RadialCache,
        delta: TensorLike,
    ) -> tuple[Array, TensorLike | None]:
        centers, precision, coefficients, value = forward_cache
        grad_exponent = delta * value
        grad_coefficients = linalg.sum_outer_products(grad_exponent, features.terms)
        grad_centers = precision * (
            grad_coefficients[..., :-2] - grad_coefficients[..., -1:] * centers
        )
        grad_log_width = -2 * (grad_coefficients * coefficients).sum(2, keepdims=True)
        gradient = np.concatenate([grad_centers, grad_log_width], axis=2)
        if x is None:
            return gradient, None
        # ∂E/∂x = Σ grad_exponent (c − x) / σ², summed over the units.
        centered_x = apply_linear_map(lambda terms: terms[:, :-2], features.terms)
        center_term = linalg.batched_matmul_transposed(coefficients[..., :-2], grad_exponent)
        input_term = linalg.batched_matmul_transposed(precision, grad_exponent) * centered_x
        return gradient, center_term - input_term

    def initialize_weights(self, streams: RandomStreams, x: Array, lengths: Array | None) -> Array:
        """Center the units on distinct patterns, with a width from the variance of the inputs."""
        pattern_count = x.shape[2]
        rows = streams.permutation(pattern_count)[:, np.arange(self.size) % pattern_count]
        centers = np.take_along_axis(x.mT, rows[..., None], axis=1).astype(float)
        deviation = np.sqrt(x.var(2, dtype=float).sum(1))[:, None, None]
        deviation = np.where(deviation > 0, deviation, 1)
        # With more units than patterns, jitter breaks the symmetry of units on the same pattern.
        jitter = (
            streams.fold_in(0).uniform(self.size, self.fan_in) * deviation / np.sqrt(self.fan_in)
        )
        centers[:, pattern_count:] += 0.1 * jitter[:, pattern_count:]
        log_width = np.broadcast_to(np.log(deviation / np.sqrt(2)), (*centers.shape[:2], 1))
        return np.concatenate([centers, log_width], axis=2)
