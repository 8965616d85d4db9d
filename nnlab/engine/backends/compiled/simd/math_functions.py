"""exp, tanh, log, sin and cos on vectors.

The C library computes one number at a time. Each function here reduces its argument to a short
interval, and evaluates a polynomial whose degree suits the dtype. Arguments and results are
`TracedVector`s.

A result is within a few units in the last place of the exact value at an argument that is itself
within one rounding of the actual one. A more exact reduction would only cost time.
"""

from collections.abc import Callable
from functools import cache
from itertools import count, takewhile
from math import factorial, pi, sqrt
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from nnlab.engine.dual import TensorLike


class TaylorSeries(NamedTuple):
    """Σ get_coefficient(k) xᵏ, for x within `domain`."""

    get_coefficient: Callable[[int], float]
    domain: tuple[float, float]


LN2 = 0.6931471805599453

# (eˣ − 1) / x; and in x = s², 2 artanh(s) / s, sin(s) / s and cos(s).
_EXPM1_SERIES = TaylorSeries(lambda k: 1 / factorial(k + 1), (-0.347, 0.347))
_ARTANH_SERIES = TaylorSeries(lambda k: 2 / (2 * k + 1), (0, 0.03))
_SIN_SERIES = TaylorSeries(lambda k: (-1) ** k / factorial(2 * k + 1), (0, pi * pi / 4))
_COS_SERIES = TaylorSeries(lambda k: (-1) ** k / factorial(2 * k), (0, pi * pi / 4))


def exp(x: TensorLike) -> TensorLike:
    # At these bounds the power of two is exactly 0 and infinity.
    float_info = x.builder.float_info
    x = _clip(x, (float_info.minexp - 1) * LN2, float_info.maxexp * LN2)
    power, residual, series = _decompose_exp(x)
    return power * residual.multiply_add(series, 1)


def tanh(x: TensorLike) -> TensorLike:
    power, residual, series = _decompose_exp(_clip(x + x, -40, 40))
    expm1 = power.multiply_add(residual * series, power - 1)
    return expm1 / (expm1 + 2)


def log(x: TensorLike) -> TensorLike:
    """For positive x = 2ⁿ m, return n ln 2 + 2 artanh(s), where s = (m − 1) / (m + 1)."""
    mantissa_bits = x.builder.float_info.nmant
    exponent = x.apply_to_bits("sub", sqrt(0.5)).shift_bits("ashr", mantissa_bits)
    mantissa = x.apply_to_bits("sub", exponent.shift_bits("shl", mantissa_bits))
    ratio = (mantissa - 1) / (mantissa + 1)
    zero_or_nan = x - x
    exponent_term = exponent.convert_bits_to_float().multiply_add(LN2, zero_or_nan)
    return ratio.multiply_add(_evaluate_series(_ARTANH_SERIES, ratio * ratio), exponent_term)


def log1p(x: TensorLike) -> TensorLike:
    rounded_sum = x + 1
    rounding_error = x - (rounded_sum - 1)
    return log(rounded_sum) + rounding_error / rounded_sum


def sin(x: TensorLike) -> TensorLike:
    residual, sign = _reduce_angle(x)
    return residual.apply_to_bits("xor", sign) * _evaluate_series(_SIN_SERIES, residual * residual)


def cos(x: TensorLike) -> TensorLike:
    residual, sign = _reduce_angle(x)
    return _evaluate_series(_COS_SERIES, residual * residual).apply_to_bits("xor", sign)


def _reduce_angle(x: TensorLike) -> tuple[TensorLike, TensorLike]:
    """Return r, and the sign bit of (−1)ⁿ, such that x = nπ + r with |r| ≤ π / 2."""
    multiple, bits = _round_to_integer(x * (1 / pi))
    residual = _clip(multiple.multiply_add(-pi, x), -2, 2)
    return residual, bits.shift_bits("shl", x.builder.float_info.bits - 1)


def _decompose_exp(x: TensorLike) -> tuple[TensorLike, TensorLike, TensorLike]:
    """Return 2ⁿ, r and s such that eˣ = 2ⁿ (1 + r s)."""
    exponent, bits = _round_to_integer(x * (1 / LN2))
    residual = exponent.multiply_add(-LN2, x).interleave()
    power = bits.shift_bits("shl", x.builder.float_info.nmant).apply_to_bits("add", 1.0)
    return power, residual, _evaluate_series(_EXPM1_SERIES, residual)


def _round_to_integer(x: TensorLike) -> tuple[TensorLike, TensorLike]:
    """Return the nearest integer, and a number whose low bits hold it in two's complement."""
    # Adding this constant shifts the fraction out of the mantissa.
    magic_constant = 1.5 * 2.0**x.builder.float_info.nmant
    shifted = (x + magic_constant).interleave()
    return shifted - magic_constant, shifted


def _evaluate_series(series: TaylorSeries, x: TensorLike) -> TensorLike:
    total, *coefficients = reversed(_economize_series(series, float(x.builder.float_info.eps) / 2))
    for coefficient in coefficients:
        total = x.multiply_add(total, coefficient).interleave()
    return total


@cache
def _economize_series(series: TaylorSeries, tolerance: float) -> list[float]:
    """Return the coefficients of a polynomial, without its Chebyshev terms below `tolerance`."""
    radius = max(map(abs, series.domain))
    degrees = takewhile(
        lambda k: abs(series.get_coefficient(k)) * radius**k > tolerance / 100, count()
    )
    coefficients = np.array([series.get_coefficient(k) for k in degrees])
    while True:
        basis = Chebyshev.basis(len(coefficients) - 1, series.domain).convert(kind=Polynomial).coef
        amplitude = coefficients[-1] / basis[-1]
        if abs(amplitude) > tolerance:
            return coefficients.tolist()
        coefficients = (coefficients - amplitude * basis)[:-1]


def _clip(x: TensorLike, lower: float, upper: float) -> TensorLike:
    return np.minimum(np.maximum(x, lower), upper)
