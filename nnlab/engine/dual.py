"""Dual numbers (forward-mode differentiation), which extend backpropagation to slope training.

Given a `Dual`, a layer's forward code also computes its directional derivatives (slopes) along
each tangent. Given a `DualCotangent`, its backward code computes the gradient of an error that
depends on those slopes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nnlab.array_types import Array

# An array, a Dual or a DualCotangent; or a traced value of the compiled backend or ONNX export.
type TensorLike = Any

# The partial derivative for each argument, as a function of the result y and the arguments.
PARTIAL_DERIVATIVES: dict[np.ufunc, tuple[Callable[..., Any], ...]] = {
    np.add: (lambda y, a, b: 1, lambda y, a, b: 1),
    np.subtract: (lambda y, a, b: 1, lambda y, a, b: -1),
    np.multiply: (lambda y, a, b: b, lambda y, a, b: a),
    np.divide: (lambda y, a, b: 1 / b, lambda y, a, b: -y / b),
    np.power: (lambda y, a, b: b * a ** (b - 1), lambda y, a, b: y * np.log(a)),
    np.maximum: (lambda y, a, b: a > b, lambda y, a, b: a <= b),
    np.minimum: (lambda y, a, b: a < b, lambda y, a, b: a >= b),
    np.negative: (lambda y, a: -1,),
    np.absolute: (lambda y, a: np.sign(a),),
    np.square: (lambda y, a: 2 * a,),
    np.sqrt: (lambda y, a: 0.5 / y,),
    np.exp: (lambda y, a: y,),
    np.expm1: (lambda y, a: y + 1,),
    np.log: (lambda y, a: 1 / a,),
    np.log1p: (lambda y, a: 1 / (1 + a),),
    np.tanh: (lambda y, a: 1 - y * y,),
    np.sin: (lambda y, a: np.cos(a),),
    np.cos: (lambda y, a: -np.sin(a),),
}
# Functions whose derivative is 0 almost everywhere.
_PIECEWISE_CONSTANT = {
    np.greater,
    np.greater_equal,
    np.less,
    np.less_equal,
    np.equal,
    np.not_equal,
    np.sign,
}


class DualBase(np.lib.mixins.NDArrayOperatorsMixin):
    """A primal value, with an array of the same shape for each tangent direction."""

    def __init__(self, value: Array, slopes: Array) -> None:
        self.value = value
        self.slopes = slopes  # (directions, *value.shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.value.dtype


class Dual(DualBase):
    """A signal with its derivatives along the tangents."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or any(isinstance(each, DualCotangent) for each in inputs):
            return NotImplemented
        values = [get_primal(operand) for operand in inputs]
        if ufunc in _PIECEWISE_CONSTANT:
            return ufunc(*values)
        if ufunc not in PARTIAL_DERIVATIVES:
            return NotImplemented
        y = ufunc(*values)
        terms = [
            operand.slopes * derivative(y, *values)
            for operand, derivative in zip(inputs, PARTIAL_DERIVATIVES[ufunc], strict=True)
            if isinstance(operand, Dual)
        ]
        slopes = sum(terms[1:], terms[0])
        return Dual(y, np.broadcast_to(slopes, (len(slopes), *y.shape)))


class DualCotangent(DualBase):
    """The derivatives of E with respect to a Dual's value and slopes.

    Backward code is linear in its delta, so only sums and scalings are defined.
    """

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        is_cotangent = [isinstance(operand, DualCotangent) for operand in inputs]
        if ufunc in (np.add, np.subtract, np.negative) and all(is_cotangent):
            return apply_linear_map(ufunc, *inputs)
        if ufunc is np.divide and is_cotangent == [True, False]:
            return self * (1 / inputs[1])
        if ufunc is not np.multiply or all(is_cotangent):
            return NotImplemented
        factor = inputs[is_cotangent.index(False)]
        value = self.value * get_primal(factor)
        if isinstance(factor, Dual):
            value += (self.slopes * factor.slopes).sum(0)
        return DualCotangent(value, self.slopes * get_primal(factor))


def get_primal(signal: TensorLike) -> Array:
    """Return the signal without its slopes."""
    return signal.value if isinstance(signal, DualBase) else signal


def apply_linear_map(function: Callable[..., Array], *signals: TensorLike) -> TensorLike:
    """Apply a linear function of arrays (a sum, a reshape, a selection) to any kind of signal."""
    if not isinstance(signals[0], DualBase):
        return function(*signals)
    value = function(*(signal.value for signal in signals))
    directions = zip(*(signal.slopes for signal in signals), strict=True)
    return type(signals[0])(value, np.stack([function(*slopes) for slopes in directions]))
