"""A feed-forward sequence of layers, with one flat weight vector for each network."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.activations import ACTIVATIONS, Activation
from nnlab.engine.dual import Dual, TensorLike, apply_linear_map
from nnlab.engine.patterns import Patterns
from nnlab.engine.rng import RandomStreams
from nnlab.engine.units import Unit
from nnlab.engine.units.convolution import SlidingWindowUnit


@dataclass(frozen=True)
class Layer:
    """Units of one type, and their activation.

    Attributes:
        direct: Whether it has skip connections. Its inputs are then the previous layer's outputs
            followed by that layer's inputs.
        has_bias: If False, the bias column of its matrix stays 0.
        dropout: The probability with which training zeroes each of its outputs, after pooling.
    """

    unit: Unit
    activation_name: str = "linear"
    direct: bool = False
    has_bias: bool = True
    dropout: float = 0.0

    @property
    def activation(self) -> Activation:
        return ACTIVATIONS[self.activation_name]

    @property
    def weight_count(self) -> int:
        """The size of its matrix, which has a bias column even without `has_bias`."""
        return self.unit.size * (self.unit.fan_in + 1)

    @property
    def trainable_weight_count(self) -> int:
        return self.weight_count if self.has_bias else self.weight_count - self.unit.size

    @property
    def bounds(self) -> tuple[float, float]:
        """The range of the layer's outputs."""
        if not self.unit.has_activation:
            return self.unit.bounds
        return self.activation.low, self.activation.high


class Block(NamedTuple):
    """Patterns in the layout of a network's signals, with the first layer's features."""

    x: TensorLike  # (sets, inputs, patterns)
    features: Any
    t: Array  # (sets, outputs, patterns)
    lengths: Array | None  # (sets, patterns)
    slopes: Array | None  # (directions, sets, outputs, patterns)
    pattern_weights: Array | None = None  # (sets, 1, patterns)


class LayerInput(NamedTuple):
    x: TensorLike
    lengths: Array | None
    features: Any


class LayerCache(NamedTuple):
    """The values of one layer's forward pass that its backward pass needs."""

    x: TensorLike
    lengths: Array | None
    features: Any
    forward_cache: Any  # from `Unit.forward`
    net: TensorLike
    out: TensorLike
    result: TensorLike  # `out` after pooling and dropout: the next layer's input
    dropout_mask: Array | None = None


class Network:
    """A network's architecture. The weights of a population are passed to each method.

    Shape:
        - Flat weights and gradients: (networks, weight_count)
        - A layer's matrix: (networks, size, fan_in + 1), with the bias in the last column
        - Signals: (networks, features, patterns), where a shared signal has a leading axis of 1
    """

    def __init__(self, layers: list[Layer]) -> None:
        self.layers = layers
        self.output_count = prod(layers[-1].unit.output_shape)
        self.weight_count = 0
        self._layer_slices: list[slice] = []
        for layer in layers:
            self._layer_slices.append(
                slice(self.weight_count, self.weight_count + layer.weight_count)
            )
            self.weight_count += layer.weight_count

    @property
    def max_width(self) -> int:
        """The largest number of values that a layer computes for one pattern and network."""
        units = [layer.unit for layer in self.layers]
        output_widths = [unit.size * unit.position_count for unit in units]
        feature_widths = [unit.fan_in * unit.position_count for unit in units[1:]]
        return max(output_widths + feature_widths)

    @property
    def multiplication_count(self) -> int:
        """The multiplications in the forward pass of one pattern."""
        return sum(layer.weight_count * layer.unit.position_count for layer in self.layers)

    @cached_property
    def decay_mask(self) -> Array:
        """(weight_count,): True for the weights that γ, ε and pruning apply to."""
        mask = np.zeros((1, self.weight_count), bool)
        for layer, matrix in self._iterate_layers(mask):
            matrix[..., :-1] = layer.unit.is_decayed
        return mask[0]

    @property
    def has_dropout(self) -> bool:
        return any(layer.dropout for layer in self.layers)

    @property
    def trainable_weight_count(self) -> int:
        return sum(layer.trainable_weight_count for layer in self.layers)

    def zero_disabled_biases(self, weights: Array) -> Array:
        """Zero, in place, the bias of each layer without `has_bias`, and return `weights`."""
        for layer, matrix in self._iterate_layers(weights):
            if not layer.has_bias:
                matrix[..., -1] = 0
        return weights

    def get_layer_matrices(self, weights: Array) -> list[Array]:
        """Return a view of each layer's matrix."""
        return [
            weights[:, layer_slice].reshape(len(weights), layer.unit.size, -1)
            for layer, layer_slice in zip(self.layers, self._layer_slices, strict=True)
        ]

    def to_named_arrays(self, weights: Array) -> dict[str, Array]:
        """Split flat weights into the arrays of weights.npz."""
        arrays = {}
        for index, (layer, matrix) in enumerate(self._iterate_layers(weights)):
            shape = (*matrix.shape[:2], *layer.unit.weight_shape)
            arrays[f"layer{index}.weights"] = matrix[..., :-1].reshape(shape)
            arrays[f"layer{index}.{layer.unit.bias_name}"] = matrix[..., -1]
        return arrays

    def from_named_arrays(self, arrays: Mapping[str, Array]) -> Array:
        """Join the arrays of weights.npz into flat weights."""
        parts = []
        for index, layer in enumerate(self.layers):
            bias = arrays[f"layer{index}.{layer.unit.bias_name}"]
            weights = arrays[f"layer{index}.weights"].reshape(*bias.shape, -1)
            matrix = np.concatenate([weights, bias[..., None]], axis=2)
            parts.append(matrix.reshape(len(matrix), -1))
        return np.concatenate(parts, axis=1)

    def count_weight_shares(self, lengths: Array | None) -> Array:
        """Count the positions that share each weight, averaged over sequences of these lengths."""
        counts = np.ones((1, self.weight_count))
        for layer, matrix in self._iterate_layers(counts):
            unit = layer.unit
            if isinstance(unit, SlidingWindowUnit):
                if lengths is None:
                    matrix[:] = unit.position_count
                else:
                    matrix[:] = unit.count_valid_positions(lengths).mean()
            lengths = unit.get_output_lengths(lengths)
        return counts[0]

    def prepare_block(
        self, patterns: Patterns, *, slopes: bool = False, reused: bool = True
    ) -> Block:
        """Transpose patterns into signals, and compute the first layer's features.

        Args:
            patterns: The patterns of the block.
            slopes: Whether to propagate the tangents.
            reused: Whether the block serves many passes, which repays extra precomputation.
        """
        x: TensorLike = _move_patterns_last(patterns.x)
        target_slopes = None
        if slopes and patterns.tangents is not None:
            x = Dual(x, _move_directions_first(patterns.tangents))
            if patterns.slopes is not None:
                target_slopes = _move_directions_first(patterns.slopes)
        unit = self.layers[0].unit
        return Block(
            x=x,
            features=unit.precompute_features(x) if reused else unit.features(x),
            t=np.ascontiguousarray(_move_patterns_last(patterns.t)),
            lengths=patterns.lengths,
            slopes=target_slopes,
            pattern_weights=None if patterns.weights is None else patterns.weights[:, None],
        )

    def forward(
        self, weights: Array, block: Block, dropout_masks: Mapping[int, Array] | None = None
    ) -> list[LayerCache]:
        """Run the forward pass. The network's outputs are the `result` of the last cache.

        Args:
            weights: The flat weights.
            block: The patterns.
            dropout_masks: By layer index, a signal that multiplies that layer's result.
        """
        caches: list[LayerCache] = []
        for index, (layer, matrix) in enumerate(self._iterate_layers(weights)):
            cache = _apply_layer(layer, matrix, self._get_next_input(block, caches))
            if dropout_masks and (mask := dropout_masks.get(index)) is not None:
                cache = cache._replace(result=cache.result * mask, dropout_mask=mask)
            caches.append(cache)
        return caches

    def backward(self, weights: Array, caches: list[LayerCache], delta: TensorLike) -> Array:
        """Backpropagate `delta`, the last layer's ∂E/∂net, and return the flat gradient."""
        matrices = self.get_layer_matrices(weights)
        gradients = []
        grad_skip = None  # ∂E/∂x of this layer through the skip connections of the next one
        for index in reversed(range(len(caches))):
            layer, cache = self.layers[index], caches[index]
            x = cache.x if index > 0 else None
            gradient, grad_input = layer.unit.backward(
                matrices[index], x, cache.features, cache.forward_cache, delta
            )
            if not layer.has_bias:
                gradient[..., -1] = 0
            gradients.append(gradient.reshape(len(weights), -1))
            if index == 0:
                break
            if grad_skip is not None:
                grad_input = grad_input + grad_skip
            previous = caches[index - 1]
            grad_skip = None
            if layer.direct:
                grad_input, grad_skip = _split_features(grad_input, previous.result.shape[1])
            delta = self.compute_net_delta(index - 1, previous, grad_input)
        return np.concatenate(gradients[::-1], axis=1)

    def compute_net_delta(
        self, index: int, cache: LayerCache, grad_result: TensorLike
    ) -> TensorLike:
        """Return ∂E/∂net of layer `index` from `grad_result` = ∂E/∂result."""
        layer = self.layers[index]
        if cache.dropout_mask is not None:
            grad_result = grad_result * cache.dropout_mask
        grad_output = layer.unit.backward_pooling(grad_result, cache.out, cache.lengths)
        return layer.activation.backward(cache.net, cache.out, grad_output)

    def initialize_weights(self, streams: RandomStreams, sample: Patterns) -> Array:
        """Draw flat weights, scaling each layer to the inputs that it receives on `sample`."""
        weights = np.empty((len(streams.keys), self.weight_count), sample.x.dtype)
        block = self.prepare_block(sample)
        caches: list[LayerCache] = []
        for index, (layer, matrix) in enumerate(self._iterate_layers(weights)):
            inputs = self._get_next_input(block, caches)
            matrix[:] = layer.unit.initialize_weights(
                streams.fold_in(index), inputs.x, inputs.lengths
            )
            if not layer.has_bias:
                matrix[..., -1] = 0
            caches.append(_apply_layer(layer, matrix, inputs))
        return weights

    def _iterate_layers(self, weights: Array) -> Iterator[tuple[Layer, Array]]:
        return zip(self.layers, self.get_layer_matrices(weights), strict=True)

    def _get_next_input(self, block: Block, caches: list[LayerCache]) -> LayerInput:
        """Return the input of the layer that follows those in `caches`."""
        if not caches:
            return LayerInput(block.x, block.lengths, block.features)
        index = len(caches)
        layer, previous = self.layers[index], caches[-1]
        x = previous.result
        if layer.direct:
            x = apply_linear_map(_concatenate_features, x, previous.x)
        lengths = self.layers[index - 1].unit.get_output_lengths(previous.lengths)
        return LayerInput(x, lengths, layer.unit.features(x))


def _apply_layer(layer: Layer, matrix: Array, inputs: LayerInput) -> LayerCache:
    net, forward_cache = layer.unit.forward(matrix, inputs.features)
    out = layer.activation.apply(net)
    return LayerCache(
        x=inputs.x,
        lengths=inputs.lengths,
        features=inputs.features,
        forward_cache=forward_cache,
        net=net,
        out=out,
        result=layer.unit.pool_and_flatten(out, inputs.lengths),
    )


def _move_patterns_last(array: Array) -> Array:
    """(sets, patterns, ...) to (sets, features, patterns)."""
    return array.reshape(*array.shape[:2], -1).mT


def _move_directions_first(array: Array) -> Array:
    """(sets, patterns, directions, ...) to (directions, sets, features, patterns)."""
    return array.reshape(*array.shape[:3], -1).transpose(2, 0, 3, 1)


def _concatenate_features(outputs: Array, inputs: Array) -> Array:
    inputs = np.broadcast_to(inputs, (len(outputs), *inputs.shape[1:]))
    return np.concatenate([outputs, inputs], axis=1)


def _split_features(signal: TensorLike, count: int) -> tuple[TensorLike, TensorLike]:
    """Split a signal after its first `count` features."""
    head = apply_linear_map(lambda part: part[:, :count], signal)
    tail = apply_linear_map(lambda part: part[:, count:], signal)
    return head, tail
