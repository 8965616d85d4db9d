"""The objective E = data error + μ Σ (target slope − slope)² + γ Σ w², and its gradient."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.dual import Dual, DualCotangent, TensorLike, get_primal
from nnlab.engine.error_functions import ErrorFunction
from nnlab.engine.network import Block, LayerCache, Network
from nnlab.engine.patterns import Patterns

# Maps pattern indices to the (networks, features, patterns) mask of each layer with dropout.
type MaskSampler = Callable[[range], Mapping[int, Array]]

# The values of one layer, for one network and block, that fit in the CPU cache.
BLOCK_VALUES = 2**16
MIN_BLOCK_SIZE = 32
# A convolution's features repeat each input many times. Past this size they are recomputed.
MAX_CACHED_WINDOW_VALUES = 2**24


def get_block_size(network: Network) -> int:
    """Return the number of patterns that pass through the network at once."""
    return max(MIN_BLOCK_SIZE, BLOCK_VALUES // network.max_width)


class Objective:
    """E on a set of patterns, for a whole population.

    Args:
        network: The architecture.
        error: The data error.
        patterns: One shared set, or one for each network. Their weights multiply their terms of E.
        slopes: Whether E includes the slope error.
        reused: Whether the objective is evaluated many times, which repays extra precomputation.

    Shape:
        - weights and gradients: (networks, weights)
        - gamma and mu: (networks, 1)
        - Values of E: (networks,)
        - Outputs: (networks, outputs, patterns)
        - Pattern errors: (networks, patterns)
    """

    def __init__(
        self,
        network: Network,
        error: ErrorFunction,
        patterns: Patterns,
        *,
        slopes: bool = False,
        reused: bool = True,
    ) -> None:
        self.network = network
        self.error = error.for_output(network.layers[-1].activation_name)
        self.patterns = patterns
        self.slopes = slopes
        self.reused = reused
        self._block_cache: dict[bool, list[Block]] = {}  # by whether they have tangents
        self._last_selection: tuple[bytes, Objective] | None = None

    def with_patterns(self, patterns: Patterns, *, reused: bool = True) -> Objective:
        """Return the same objective on other patterns."""
        return Objective(self.network, self.error, patterns, slopes=self.slopes, reused=reused)

    def select_networks(self, network_indices: Array) -> Objective:
        """Return the objective of some networks, given their distinct, ascending indices."""
        patterns = self.patterns
        if patterns.is_shared or len(patterns.x) == len(network_indices):
            return self
        # The trainer repeats a selection at every epoch, and preparing its blocks is expensive.
        key = network_indices.tobytes()
        selection = self._last_selection
        if selection is None or selection[0] != key:
            selection = key, self.with_patterns(patterns.select_networks(network_indices))
            self._last_selection = selection
        return selection[1]

    @property
    def direction_count(self) -> int:
        """The number of tangents that each pattern is trained on."""
        tangents = self.patterns.tangents
        return tangents.shape[2] if self.slopes and tangents is not None else 0

    @property
    def blocks(self) -> Iterable[Block]:
        """The patterns in cache-sized blocks, with their tangents if E includes slopes."""
        return self._get_blocks(self.slopes)

    def evaluate(self, weights: Array, gamma: Array, mu: Array) -> tuple[Array, Array]:
        """Return E and its gradient."""
        error, gradient = self.compute_data_gradient(weights, mu, measure=True)
        penalized = weights * self.network.decay_mask
        gradient += 2 * gamma * penalized
        return error + gamma[:, 0] * np.vecdot(penalized, penalized), gradient

    def compute_data_gradient(
        self, weights: Array, mu: Array, *, measure: bool
    ) -> tuple[Array, Array]:
        """Return E without the weight penalty (meaningful only if `measure`), and its gradient."""
        return self.compute_dropout_gradient(weights, mu, None, measure=measure)

    def compute_dropout_gradient(
        self, weights: Array, mu: Array, draw_masks: MaskSampler | None, *, measure: bool
    ) -> tuple[Array, Array]:
        """Like `compute_data_gradient`, with the dropout masks that `draw_masks` returns."""
        error = np.zeros(len(weights))
        gradient: Any = None
        start = 0
        for block in self.blocks:
            rows = range(start, start + block.t.shape[2])
            start = rows.stop
            caches = self.network.forward(weights, block, draw_masks(rows) if draw_masks else None)
            if measure:
                error += self._sum_data_error(caches[-1], block)
            delta: TensorLike = self._compute_data_delta(caches[-1], block)
            if isinstance(caches[-1].result, Dual):
                slope_error, slope_delta = self._compute_slope_term(caches[-1], block, mu)
                error += slope_error
                delta = DualCotangent(slope_delta.value + delta, slope_delta.slopes)
            block_gradient = self.network.backward(weights, caches, delta)
            if gradient is None:
                gradient = block_gradient
            else:
                gradient += block_gradient
        return error, gradient

    def compute_outputs_and_errors(self, weights: Array) -> tuple[Array, Array]:
        """Return the outputs, and the data error of each pattern without its pattern weight."""
        outputs, errors = [], []
        for block in self._get_blocks(slopes=False):
            output = self.network.forward(weights, block)[-1]
            outputs.append(output.result)
            errors.append(self._compute_pattern_errors(output, block.t))
        return np.concatenate(outputs, axis=2), np.concatenate(errors, axis=1)

    def compute_outputs(self, weights: Array) -> Array:
        outputs = [
            self.network.forward(weights, block)[-1].result
            for block in self._get_blocks(slopes=False)
        ]
        return np.concatenate(outputs, axis=2)

    def compute_mean_error(self, weights: Array) -> Array:
        """Return the weighted mean data error over the patterns."""
        return self.patterns.average_values(self.compute_outputs_and_errors(weights)[1])

    def _get_blocks(self, slopes: bool) -> Iterable[Block]:
        if slopes not in self._block_cache:
            unit = self.network.layers[0].unit
            feature_count = (
                len(self.patterns.x) * len(self.patterns) * unit.fan_in * unit.position_count
            )
            if unit.position_count > 1 and feature_count > MAX_CACHED_WINDOW_VALUES:
                return self._prepare_blocks(slopes)
            self._block_cache[slopes] = list(self._prepare_blocks(slopes))
        return self._block_cache[slopes]

    def _prepare_blocks(self, slopes: bool) -> Iterator[Block]:
        size = get_block_size(self.network)
        for start in range(0, max(1, len(self.patterns)), size):
            patterns = self.patterns
            if len(patterns) > size:
                patterns = patterns.select_rows(slice(start, start + size))
            yield self.network.prepare_block(patterns, slopes=slopes, reused=self.reused)

    def _compute_pattern_errors(self, output: LayerCache, t: Array) -> Array:
        return self.error.value(get_primal(output.net), get_primal(output.result), t).sum(1)

    def _sum_data_error(self, output: LayerCache, block: Block) -> Array:
        errors = self._compute_pattern_errors(output, block.t)
        if block.pattern_weights is not None:
            errors = errors * block.pattern_weights[:, 0]
        return errors.sum(1, dtype=float)

    def _compute_data_delta(self, output: LayerCache, block: Block) -> Array:
        """Return the derivative of the data error with respect to the output layer's net input."""
        if isinstance(output.net, Dual):
            output = output._replace(
                net=output.net.value, out=output.out.value, result=output.result.value
            )
        derivative = self.error.derivative(output.net, output.result, block.t)
        if block.pattern_weights is not None:
            derivative = derivative * block.pattern_weights
        if self.error.activations:  # fused with the activation, so already ∂E/∂net
            return derivative
        return self.network.compute_net_delta(-1, output, derivative)

    def _compute_slope_term(
        self, output: LayerCache, block: Block, mu: Array
    ) -> tuple[Array, DualCotangent]:
        """Return the slope error, and its derivative with respect to the output's net input."""
        residual = _compute_slope_residual(output.result, block.slopes)
        squares = np.square(residual)
        factor = mu[..., None]
        if block.pattern_weights is not None:
            squares *= block.pattern_weights
            factor = factor * block.pattern_weights
        cotangent = compute_slope_cotangent(residual, factor)
        delta = self.network.compute_net_delta(-1, output, cotangent)
        return mu[:, 0] * squares.sum((0, 2, 3)), delta


def compute_slope_cotangent(residual: Array, mu: TensorLike) -> DualCotangent:
    """Return the derivative of μ Σ residual², where residual = target slope − slope."""
    return DualCotangent(0 * residual[0], -2 * mu * residual)


def _compute_slope_residual(output: Dual, target_slopes: Array | None) -> Array:
    if target_slopes is None:
        return -output.slopes
    return np.where(np.isnan(target_slopes), 0, target_slopes - output.slopes)
