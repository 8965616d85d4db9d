"""The interface of a unit type."""

from abc import ABC, abstractmethod
from math import prod
from typing import Any, ClassVar

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.dual import TensorLike
from nnlab.engine.rng import RandomStreams


class Unit(ABC):
    """How the units of a layer combine their inputs into a net input.

    Code that uses only NumPy's elementwise functions and `nnlab.engine.linalg` also runs on dual
    numbers, and therefore supports slope training.

    Args:
        input_shape: The shape of one pattern's inputs.
        size: The number of units.

    Attributes:
        options: The keyword arguments of the constructor that a config may set.
        has_activation: Whether an activation function follows the net input.
        shares_weights: Whether each weight is applied at several positions.
        is_decayed: Whether γ, ε and pruning apply to the weights.
        bias_name: The name of the matrix's last column in weights.npz.
        bounds: The range of the output, for a unit without an activation.
        weight_shape: The shape of one unit's weights.
        output_shape: The shape of one pattern's outputs.
        position_count: The number of positions at which each unit is applied.

    Shape:
        - x: (networks, inputs, patterns), with the input shape flattened in row-major order.
          The leading axis is 1 if all networks share the inputs.
        - w: (networks, size, fan_in + 1): each unit's weights, then its bias
        - Net input and delta: (networks, size, position_count * patterns)
        - lengths: (networks or 1, patterns), or None unless sequences differ in length
    """

    options: ClassVar[tuple[str, ...]] = ()
    has_activation: ClassVar[bool] = True
    shares_weights: ClassVar[bool] = False
    is_decayed: ClassVar[bool] = True
    bias_name: ClassVar[str] = "bias"
    bounds: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    def __init__(self, input_shape: tuple[int, ...], size: int) -> None:
        self.input_shape = input_shape
        self.size = size
        self.weight_shape: tuple[int, ...] = (prod(input_shape),)
        self.output_shape: tuple[int, ...] = (size,)
        self.position_count = 1

    @property
    def fan_in(self) -> int:
        return prod(self.weight_shape)

    def features(self, x: TensorLike) -> Any:
        """Compute the part of the forward pass that does not depend on the weights."""
        return x

    def precompute_features(self, x: TensorLike) -> Any:
        """Compute `features` for a first layer, which reuses them and needs no ∂E/∂x."""
        return self.features(x)

    @abstractmethod
    def forward(self, w: Array, features: Any) -> tuple[TensorLike, Any]:
        """Compute the net input.

        Args:
            w: The layer's matrix.
            features: The result of `features` or `precompute_features`.

        Returns:
            The net input, and a cache of any values that `backward` can reuse.
        """

    @abstractmethod
    def backward(
        self, w: Array, x: TensorLike | None, features: Any, forward_cache: Any, delta: TensorLike
    ) -> tuple[Array, TensorLike | None]:
        """Backpropagate through the layer.

        Args:
            w: The layer's matrix.
            x: The inputs, or None in a first layer.
            features: The features that `forward` received.
            forward_cache: The cache that `forward` returned.
            delta: ∂E/∂net.

        Returns:
            ∂E/∂w, summed over the patterns, and ∂E/∂x, or None if `x` is None.
        """

    def pool_and_flatten(self, out: TensorLike, lengths: Array | None) -> TensorLike:
        """Convert the activated outputs to the next layer's (networks, inputs, patterns)."""
        return out

    def backward_pooling(
        self, grad_result: TensorLike, out: TensorLike, lengths: Array | None
    ) -> TensorLike:
        """Return ∂E/∂out from the derivative with respect to `pool_and_flatten(out, lengths)`."""
        return grad_result

    def get_output_lengths(self, lengths: Array | None) -> Array | None:
        """Return each sequence's frames after this layer, or None if it has no time axis."""
        return None

    def initialize_weights(self, streams: RandomStreams, x: Array, lengths: Array | None) -> Array:
        """Draw a matrix whose net inputs have a magnitude near 1 on the inputs `x`."""
        power = self.compute_input_power(x, lengths)
        w = streams.uniform(self.size, self.fan_in + 1)
        w[..., :-1] *= np.sqrt(3 / np.where(power > 0, power, 1))[:, None, None]
        w[..., -1] *= 0.5
        return w

    def compute_input_power(self, x: Array, lengths: Array | None) -> Array:
        """Return (networks,): Σ feature² over one unit's inputs, averaged over the patterns."""
        return np.square(self.features(x), dtype=float).sum(1).mean(1)
