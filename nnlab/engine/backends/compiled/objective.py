"""The engine's objective and task, with their loops replaced by a kernel."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.backends.base import ExecutionPlan
from nnlab.engine.backends.compiled.kernel_data import create_kernel_data
from nnlab.engine.backends.compiled.lowering import create_kernel_spec
from nnlab.engine.backends.compiled.runtime import (
    Epochs,
    Kernel,
    KernelData,
    KernelResult,
    get_kernel,
)
from nnlab.engine.backends.compiled.signature import KernelFlags
from nnlab.engine.backends.multi_epoch import MultiEpochTask
from nnlab.engine.objective import Objective
from nnlab.engine.optimizers import Optimizer
from nnlab.engine.patterns import Patterns
from nnlab.engine.rng import RandomStreamId
from nnlab.engine.training.config import TrainingConfig

# Pattern orders and schedule factors are computed before a call, and should stay in the cache.
MAX_DRAWN_VALUES_PER_CALL = 2**17
MAX_AUGMENTED_VALUES_PER_CALL = 2**18


class CompiledObjective(Objective):
    def __init__(
        self,
        training_config: TrainingConfig,
        patterns: Patterns,
        plan: ExecutionPlan,
        thread_count: int = 1,
    ) -> None:
        super().__init__(
            training_config.network, training_config.error, patterns, slopes=training_config.slopes
        )
        self.training_config = training_config
        self.plan = plan
        self.thread_count = thread_count
        self._has_pattern_weights = patterns.weights is not None

    def with_patterns(self, patterns: Patterns, *, reused: bool = True) -> CompiledObjective:
        objective = CompiledObjective(self.training_config, patterns, self.plan, self.thread_count)
        # Weights of 1 let patterns that have none share this objective's kernel.
        objective._has_pattern_weights |= self._has_pattern_weights
        return objective

    @cached_property
    def kernel(self) -> Kernel:
        spec = create_kernel_spec(self.training_config, self, self.plan)
        return get_kernel(replace(spec, has_pattern_weights=self._has_pattern_weights))

    @cached_property
    def kernel_data(self) -> KernelData:
        return create_kernel_data(self.kernel.layout, self.network, self.patterns)

    def compute_data_gradient(
        self, weights: Array, mu: Array, *, measure: bool
    ) -> tuple[Array, Array]:
        if self.kernel.spec.is_online:  # it never stores a gradient
            return super().compute_data_gradient(weights, mu, measure=measure)
        gradient = np.empty(weights.shape, weights.dtype)
        result = self.kernel.run(
            KernelFlags.GRADIENT | KernelFlags.LOSS if measure else KernelFlags.GRADIENT,
            self.kernel_data,
            read={"weights": np.ascontiguousarray(weights), "mu": np.ascontiguousarray(mu)},
            write={"gradient": gradient},
            thread_count=self.thread_count,
        )
        errors = result.errors
        if measure and self.patterns.weights is not None:
            errors = errors * self.patterns.weights
        return errors.sum(1, dtype=float), gradient

    def compute_outputs_and_errors(self, weights: Array) -> tuple[Array, Array]:
        if self.slopes:  # the kernel's error would include the slope error
            return super().compute_outputs_and_errors(weights)
        return self._run_forward(KernelFlags.OUTPUTS | KernelFlags.LOSS, weights)

    def compute_outputs(self, weights: Array) -> Array:
        if self.slopes:
            return super().compute_outputs(weights)
        return self._run_forward(KernelFlags.OUTPUTS, weights).outputs

    def _run_forward(self, flags: KernelFlags, weights: Array) -> KernelResult:
        read = {"weights": np.ascontiguousarray(weights)}
        return self.kernel.run(flags, self.kernel_data, read=read, thread_count=self.thread_count)


class CompiledTask(MultiEpochTask):
    """Trains whole epochs inside the kernel, which applies the optimizer's elementwise rule."""

    objective: CompiledObjective

    @property
    def max_epochs_per_call(self) -> int:
        if self.batch_config.augmentation:
            return 1
        values_per_epoch = self.batch_count
        if self.is_shuffled:
            values_per_epoch = self.state.network_count * self.pattern_count
        return min(MAX_DRAWN_VALUES_PER_CALL // values_per_epoch + 1, super().max_epochs_per_call)

    def train_epochs(self, optimizer: Optimizer, epochs: int) -> None:
        has_dropout = self.objective.network.has_dropout
        passes = Epochs(
            epoch_count=epochs,
            batch_size=self.batch_size,
            pattern_orders=self.draw_pattern_orders(epochs),
            schedule_factors=self.compute_schedule_factors(epochs),
            dropout_keys=self.get_epoch_keys(RandomStreamId.DROPOUT, epochs)
            if has_dropout
            else None,
        )
        if self.batch_config.augmentation:
            self._train_augmented_epoch(optimizer, passes)
        else:
            self._run_kernel(optimizer, self.objective, passes)
        self.state.evaluations += epochs

    def _train_augmented_epoch(self, optimizer: Optimizer, epoch: Epochs) -> None:
        """Transform a few batches at a time with NumPy, and train on them in order."""
        orders, factors = epoch.pattern_orders, epoch.schedule_factors
        input_count = self.objective.kernel.spec.input_count
        batch_values = self.state.network_count * self.batch_size * input_count
        chunk_size = max(MAX_AUGMENTED_VALUES_PER_CALL // batch_values, 1)
        for first_batch in range(0, self.batch_count, chunk_size):
            batches = slice(first_batch, first_batch + chunk_size)
            rows = slice(batches.start * self.batch_size, batches.stop * self.batch_size)
            patterns = self.objective.patterns.select_rows(
                rows if orders is None else orders[0, :, rows]
            )
            objective = self.objective.with_patterns(self.augment_patterns(patterns, rows.start))
            part = epoch._replace(
                pattern_orders=None,
                schedule_factors=None if factors is None else factors[:, batches],
                first_position=rows.start,
            )
            self._run_kernel(optimizer, objective, part)

    def _run_kernel(
        self, optimizer: Optimizer, objective: CompiledObjective, epochs: Epochs
    ) -> None:
        state, kernel = self.state, objective.kernel
        flags = KernelFlags.GRADIENT | KernelFlags.UPDATE
        if state.gamma.any() or state.epsilon.any():
            flags |= KernelFlags.DECAY
        updated = {name: state[name] for name in kernel.layout.signature.updated_names}
        kernel.run(
            flags,
            objective.kernel_data,
            read=updated | self._get_constant_state(optimizer),
            write=updated,
            epochs=epochs,
            thread_count=objective.thread_count,
        )

    def _get_constant_state(self, optimizer: Optimizer) -> dict[str, Array]:
        """Return the arrays that the kernel reads and does not change."""
        state, rule, network = self.state, optimizer.elementwise, self.objective.network
        assert rule
        constants = {
            "mu": state.mu,
            "epsilon": state.epsilon,
            "penalty": 2 * state.gamma / (self.batch_count if rule.spread_penalty else 1),
        }
        if state.prune_mask is not None:
            constants["prune_mask"] = state.prune_mask.astype(state.weights.dtype)
        for index, layer in enumerate(network.layers):
            if layer.unit.shares_weights:
                counts = network.get_layer_matrices(self.weight_share_counts[None])[index]
                count = counts.flat[0] if rule.averages_shared_gradients else 1
                constants[f"share_count.{index}"] = np.full_like(state.mu, count)
        return constants
