"""Error (loss) functions, for each output and pattern. The caller sums them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnlab.engine.dual import TensorLike

# A function of the output layer's net input, its output and the target.
type ErrorFormula = Callable[[TensorLike, TensorLike, TensorLike], TensorLike]


@dataclass(frozen=True)
class ErrorFunction:
    """An elementwise error function.

    Attributes:
        value: Maps (net, out, t) to the error.
        derivative: Maps (net, out, t) to ∂E/∂out or, if `activations` is set, to ∂E/∂net.
        formula: The text that reports show.
        activations: The output activations that the function is fused with; None allows any.
        on_softmax: A variant to use if the output activation is softmax.

    Shape:
        - net, out, t and both results: (networks, outputs, patterns)
    """

    value: ErrorFormula
    derivative: ErrorFormula
    formula: str = "Σ error(t, o)"
    activations: tuple[str, ...] | None = None
    on_softmax: ErrorFunction | None = None

    def for_output(self, activation: str) -> ErrorFunction:
        """Return the variant for an output layer with this activation."""
        return self.on_softmax if self.on_softmax and activation == "softmax" else self


def compute_squared_error(net: TensorLike, out: TensorLike, t: TensorLike) -> TensorLike:
    return 0.5 * (t - out) * (t - out)


def compute_residual(net: TensorLike, out: TensorLike, t: TensorLike) -> TensorLike:
    return out - t


def compute_cross_entropy(net: TensorLike, out: TensorLike, t: TensorLike) -> TensorLike:
    # Computed from the net input, so that a saturated output cannot overflow.
    return np.maximum(net, 0) - t * net + np.log1p(np.exp(-np.abs(net)))


def compute_softmax_cross_entropy(net: TensorLike, out: TensorLike, t: TensorLike) -> TensorLike:
    # The largest of k outputs is at least 1/k, so its logarithm is finite. The other logarithms
    # differ from it by the differences of the net inputs.
    return t * (np.max(net, 1, keepdims=True) - net - np.log(np.max(out, 1, keepdims=True)))


def compute_softmax_residual(net: TensorLike, out: TensorLike, t: TensorLike) -> TensorLike:
    # Smoothed targets need not sum to 1.
    return out * np.sum(t, 1, keepdims=True) - t


ERRORS: dict[str, ErrorFunction] = {
    "squared": ErrorFunction(compute_squared_error, compute_residual, formula="½ Σ (t − o)²"),
    "cross_entropy": ErrorFunction(
        compute_cross_entropy,
        compute_residual,
        formula="−Σ [t ln o + (1 − t) ln(1 − o)]",
        activations=("sigmoid", "softmax"),
        on_softmax=ErrorFunction(
            compute_softmax_cross_entropy,
            compute_softmax_residual,
            formula="−Σ t ln o",
            activations=("softmax",),
        ),
    ),
}
