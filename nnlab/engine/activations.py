"""Activation functions. Each formula runs on arrays, on dual numbers and on traced values."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnlab.engine.dual import TensorLike, get_primal
from nnlab.engine.linalg import sum_over_units

SILU_MINIMUM = -0.278464542761074


@dataclass(frozen=True)
class Activation:
    """An elementwise activation function.

    Attributes:
        apply: Maps the net input to the output.
        derivative: Maps (net input, output) to ∂out/∂net.
        low: The lower bound of the output.
        high: The upper bound of the output.

    Shape:
        - Net inputs and outputs: (networks, units, patterns)
    """

    apply: Callable[[TensorLike], TensorLike]
    derivative: Callable[[TensorLike, TensorLike], TensorLike]
    low: float = -np.inf
    high: float = np.inf

    def backward(self, net: TensorLike, out: TensorLike, grad_output: TensorLike) -> TensorLike:
        """Return ∂E/∂net from `grad_output` = ∂E/∂out, which it may overwrite."""
        grad_output *= self.derivative(net, out)
        return grad_output


class Softmax(Activation):
    """Each output depends on all net inputs, so the backward pass also sums over the units."""

    def backward(self, net: TensorLike, out: TensorLike, grad_output: TensorLike) -> TensorLike:
        return (grad_output - sum_over_units(grad_output * out)) * self.derivative(net, out)


def sigmoid(net: TensorLike) -> TensorLike:
    denominator = np.exp(-net)
    denominator += 1
    return 1 / denominator


def compute_sigmoid_derivative(net: TensorLike, out: TensorLike) -> TensorLike:
    derivative = 1 - out
    derivative *= out
    return derivative


def compute_silu_derivative(net: TensorLike, out: TensorLike) -> TensorLike:
    return out + sigmoid(net) * (1 - out)


def softmax(net: TensorLike) -> TensorLike:
    exponentials = np.exp(net - get_primal(net).max(1, keepdims=True))
    return exponentials / sum_over_units(exponentials)


ACTIVATIONS: dict[str, Activation] = {
    "sigmoid": Activation(sigmoid, compute_sigmoid_derivative, low=0, high=1),
    "tanh": Activation(lambda net: np.tanh(net), lambda net, out: 1 - out * out, low=-1, high=1),
    "gaussian": Activation(
        lambda net: np.exp(-net * net), lambda net, out: -2 * net * out, low=0, high=1
    ),
    "linear": Activation(lambda net: net, lambda net, out: 1),
    "relu": Activation(lambda net: np.maximum(net, 0), lambda net, out: net > 0, low=0),
    "silu": Activation(lambda net: net * sigmoid(net), compute_silu_derivative, low=SILU_MINIMUM),
    "softmax": Softmax(softmax, lambda net, out: out, low=0, high=1),
}
