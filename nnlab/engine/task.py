"""The interface that optimizers train through: flat weights and an objective, without layers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil, prod
from typing import Any, Protocol

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.augmentation import Augmentation
from nnlab.engine.objective import Objective
from nnlab.engine.patterns import Patterns
from nnlab.engine.rng import RandomStreamId, RandomStreams
from nnlab.engine.schedule import Schedule
from nnlab.engine.training.state import TrainerState
from nnlab.engine.update_rule import apply_update, penalize_gradient

# A network has diverged once Σ w² exceeds this, which is well within the range of float32.
MAX_SQUARED_NORM = 1e30


@dataclass(frozen=True)
class BatchConfig:
    """How training patterns are batched and perturbed.

    Attributes:
        batch_size: Patterns in each update; None means all of them.
        shuffle: Whether each epoch draws a new order of the patterns.
        weight_noise: Standard deviation of the noise added to the weights before each epoch.
        input_noise: Standard deviation of the noise added to the inputs in each epoch.
        half_life: Epochs after which both kinds of noise have halved; None means never.
        augmentation: Random transformations of the images, drawn anew in each epoch.
    """

    batch_size: int | None = None
    shuffle: bool = True
    weight_noise: float = 0.0
    input_noise: float = 0.0
    half_life: float | None = None
    augmentation: Augmentation | None = None

    @property
    def has_noise(self) -> bool:
        return self.weight_noise > 0 or self.input_noise > 0


class SupportsStep(Protocol):
    """The part of `Optimizer` that a task calls."""

    def step(self, task: TrainingTask) -> Array | int: ...


class TrainingTask:
    """The networks of a tile that are still training, and the objective that they minimize.

    Attributes:
        state: The weights, hyperparameters, counters and optimizer arrays.
        objective: The objective of the current epoch, including any input noise.
        clean_objective: The objective without noise.
        batch_count: Updates in one epoch.

    Shape:
        - Weights, gradients and updates: (networks, weights)
        - Hyperparameters: (networks, 1)
        - Objective values: (networks,)
    """

    def __init__(
        self,
        state: TrainerState,
        objective: Objective,
        batch_config: BatchConfig,
        schedule: Schedule | None = None,
    ) -> None:
        self.state = state
        self.objective = objective
        self.clean_objective = objective
        self.batch_config = batch_config
        self.schedule = schedule
        self.pattern_count = len(objective.patterns)
        self.batch_size = min(batch_config.batch_size or self.pattern_count, self.pattern_count)
        self.batch_count = ceil(self.pattern_count / self.batch_size)
        self.is_shuffled = self.batch_count > 1 and batch_config.shuffle
        self._batch_index = 0  # within the epoch, of the gradient that was yielded last
        self._schedule_cache: dict[int, Any] = {}  # the factors of the current epoch

    @property
    def perturbs_batches(self) -> bool:
        """Whether `gradients` applies augmentation or dropout."""
        return self.batch_config.augmentation is not None or self.objective.network.has_dropout

    def gradients(
        self, *, spread_penalty: bool = False, measure: bool = False
    ) -> Iterator[tuple[Array | slice, Array, Array]]:
        """Iterate over the batches of one epoch. The epoch counts as one evaluation.

        Each gradient is computed on demand, at the current weights.

        Args:
            spread_penalty: Whether to divide the weight penalty among the batches.
            measure: Whether to compute the batch's error.

        Yields:
            The batch's pattern indices (a slice, or (networks, batch_size) if shuffled), its error
            without the weight penalty (meaningful only if `measure`), and the gradient of E.
        """
        state = self.state
        state.evaluations += 1
        orders = self.draw_pattern_orders()
        penalty = self._penalty
        if spread_penalty and penalty is not None:
            penalty = penalty / self.batch_count
        for batch_index, start in enumerate(range(0, self.pattern_count, self.batch_size)):
            self._batch_index = batch_index
            batch = slice(start, start + self.batch_size)
            rows = batch if orders is None else orders[0, :, batch]
            error, gradient = self._compute_batch_gradient(rows, start, measure)
            yield rows, error, penalize_gradient(gradient, state.weights, penalty, state.prune_mask)

    def move(self, update: Array) -> None:
        """Apply w ← (1 − ε) w + Δw in place, where `update` is Δw.

        A schedule's factor multiplies both Δw and ε.
        """
        decay_factor = self._decay_factor
        if self.schedule:
            factor = self._get_schedule_factor()
            update = factor * update
            if decay_factor is not None:
                decay_factor = 1 - (factor * self.state.epsilon) * self._decay_mask
        apply_update(self.state.weights, update, decay_factor)

    def evaluate(self, weights: Array) -> tuple[Array, Array]:
        """Return E and its gradient on the whole training set. Counts as one evaluation.

        It includes input noise, but neither augmentation nor dropout.
        """
        state = self.state
        state.evaluations += 1
        value, gradient = self.objective.evaluate(weights, state.gamma, state.mu)
        return value, self._zero_pruned(gradient)

    def compute_objective(self) -> Array:
        """Return E at the current weights, without noise. Does not count as an evaluation."""
        state = self.state
        return self.clean_objective.evaluate(state.weights, state.gamma, state.mu)[0]

    def run_optimizer(self, optimizer: SupportsStep, max_epochs: int) -> Array | int:
        """Take one optimizer step, and return the epochs that each network completed.

        A subclass may train for up to `max_epochs` epochs in one call.
        """
        return optimizer.step(self)

    def draw_pattern_orders(self, epochs: int = 1) -> Array | None:
        """Return the next permutations as (epochs, networks, patterns), or None if unshuffled."""
        if not self.is_shuffled:
            return None
        keys = self.get_epoch_keys(RandomStreamId.SHUFFLE, epochs)
        return RandomStreams(keys.ravel()).permutation(self.pattern_count).reshape(*keys.shape, -1)

    def get_epoch_keys(self, stream_id: RandomStreamId, epochs: int) -> Array:
        """Return the (epochs, networks) random keys of the next epochs."""
        return self._get_streams(stream_id, np.arange(epochs)[:, None]).keys

    def compute_schedule_factors(self, epochs: int = 1) -> Array | None:
        """Return the factors of the next updates as (epochs, batch_count), or None if constant."""
        if self.schedule is None:
            return None
        epoch_indices = self.state.epoch[0] + np.arange(epochs)
        factors = self.schedule.compute_factors(epoch_indices, self.batch_count)
        return factors.astype(self.state.weights.dtype)

    def draw_dropout_masks(self, layer_index: int, positions: range, epochs: int = 1) -> Array:
        """Draw a layer's masks for the next epochs, scaled so that their mean is 1.

        Args:
            layer_index: A layer with dropout.
            positions: Indices into each epoch's order of the patterns.
            epochs: The number of epochs.

        Returns:
            (epochs, networks, positions, features).
        """
        layer = self.objective.network.layers[layer_index]
        keys = self._get_pattern_keys(RandomStreamId.DROPOUT, positions, epochs)
        streams = RandomStreams(keys.ravel()).fold_in(layer_index)
        keep_probability = 1 - layer.dropout
        is_kept = streams.bernoulli(keep_probability, prod(layer.unit.output_shape))
        masks = np.multiply(is_kept, 1 / keep_probability, dtype=self.state.weights.dtype)
        return masks.reshape(*keys.shape, -1)

    def augment_patterns(self, patterns: Patterns, start: int = 0) -> Patterns:
        """Transform the patterns that begin at index `start` of the current epoch's order."""
        assert self.batch_config.augmentation
        positions = range(start, start + len(patterns))
        keys = self._get_pattern_keys(RandomStreamId.AUGMENTATION, positions, epochs=1)[0]
        return self.batch_config.augmentation.transform_patterns(patterns, keys)

    def add_noise(self) -> None:
        """Perturb the weights and the inputs for the next epoch."""
        config = self.batch_config
        weights = self.state.weights
        annealing = 0.5 ** (int(self.state.epoch[0]) / (config.half_life or np.inf))
        if config.weight_noise:
            noise = self._get_streams(RandomStreamId.WEIGHT_NOISE).normal(weights.shape[1])
            self.objective.network.zero_disabled_biases(noise)
            weights += self._zero_pruned(noise * (config.weight_noise * annealing))
        if config.input_noise:
            patterns = self.clean_objective.patterns
            # Frames are the outer axis of the draw, so padding does not affect a frame's noise.
            frame_major_shape = np.moveaxis(patterns.x, 1, 2).shape[1:]
            noise = self._get_streams(RandomStreamId.INPUT_NOISE).normal(*frame_major_shape)
            x = patterns.x + np.moveaxis(noise, 2, 1) * (config.input_noise * annealing)
            self.objective = self.clean_objective.with_patterns(
                patterns.with_inputs(x), reused=False
            )

    @cached_property
    def weight_share_counts(self) -> Array:
        """(weights,): the number of positions that share each weight."""
        counts = self.objective.network.count_weight_shares(self.objective.patterns.lengths)
        return counts.astype(self.state.weights.dtype)

    @cached_property
    def _decay_mask(self) -> Array:
        """(weights,): 1 for the weights that γ and ε apply to, otherwise 0."""
        return self.objective.network.decay_mask.astype(self.state.weights.dtype)

    @cached_property
    def _decay_factor(self) -> Array | None:
        """1 − ε for each weight, or None if every ε is 0."""
        epsilon = self.state.epsilon
        return 1 - epsilon * self._decay_mask if epsilon.any() else None

    @cached_property
    def _penalty(self) -> Array | None:
        """2γ for each weight, or None if every γ is 0."""
        gamma = self.state.gamma
        return 2 * gamma * self._decay_mask if gamma.any() else None

    def _compute_batch_gradient(
        self, rows: Array | slice, start: int, measure: bool
    ) -> tuple[Array, Array]:
        """Return the data error and gradient of the batch at index `start` of the epoch's order."""
        state = self.state
        objective = self.objective
        if self.batch_count > 1 or self.batch_config.augmentation:
            patterns = objective.patterns.select_rows(rows)
            if self.batch_config.augmentation:
                patterns = self.augment_patterns(patterns, start)
            objective = objective.with_patterns(patterns, reused=False)
        if not objective.network.has_dropout:
            return objective.compute_data_gradient(state.weights, state.mu, measure=measure)

        def draw_masks(block_rows: range) -> dict[int, Array]:
            positions = range(start + block_rows.start, start + block_rows.stop)
            return {
                index: self.draw_dropout_masks(index, positions)[0].mT.copy()
                for index, layer in enumerate(objective.network.layers)
                if layer.dropout
            }

        return objective.compute_dropout_gradient(
            state.weights, state.mu, draw_masks, measure=measure
        )

    def _get_schedule_factor(self) -> Array:
        epoch = int(self.state.epoch[0])
        if epoch not in self._schedule_cache:
            self._schedule_cache = {epoch: self.compute_schedule_factors()}
        return self._schedule_cache[epoch][0, self._batch_index]

    def _get_pattern_keys(self, stream_id: RandomStreamId, positions: range, epochs: int) -> Array:
        """Return (epochs, networks, positions) random keys."""
        keys = self.get_epoch_keys(stream_id, epochs)
        indices = np.arange(positions.start, positions.stop)
        return RandomStreams(keys[..., None]).fold_in(indices).keys

    def _get_streams(
        self, stream_id: RandomStreamId, epoch_offset: Array | int = 0
    ) -> RandomStreams:
        streams = RandomStreams(self.state.random_key)
        return streams.fold_in(stream_id, self.state.epoch + epoch_offset)

    def _zero_pruned(self, array: Array) -> Array:
        if self.state.prune_mask is not None:
            array *= self.state.prune_mask
        return array


def find_diverged(weights: Array) -> Array:
    """Return a (networks,) mask of the networks whose weights are too large, or NaN."""
    return ~(np.vecdot(weights, weights) < MAX_SQUARED_NORM)
