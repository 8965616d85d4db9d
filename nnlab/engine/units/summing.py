"""The summing unit: Σ w x + b."""

from typing import Any

from nnlab.array_types import Array
from nnlab.engine import linalg
from nnlab.engine.dual import TensorLike
from nnlab.engine.units.base import Unit


class Sum(Unit):
    """Also the base of units that sum other features: override `features` and `features_back`."""

    def precompute_features(self, x: TensorLike) -> TensorLike:
        return linalg.append_bias_input(self.features(x))

    def features_back(self, x: TensorLike, delta: TensorLike) -> TensorLike:
        """Return ∂E/∂x, shaped like `x`, from `delta` = ∂E/∂features."""
        return delta

    def forward(self, w: Array, features: TensorLike) -> tuple[TensorLike, None]:
        return linalg.compute_net_input(w, features), None

    def backward(
        self,
        w: Array,
        x: TensorLike | None,
        features: TensorLike,
        forward_cache: Any,
        delta: TensorLike,
    ) -> tuple[Array, TensorLike | None]:
        gradient = linalg.compute_weight_gradient(w, delta, features)
        if x is None:
            return gradient, None
        grad_features = linalg.batched_matmul_transposed(w[..., :-1], delta)
        return gradient, self.features_back(x, grad_features)
