"""The base of the tasks that train for many epochs in one call."""

from abc import ABC, abstractmethod

from nnlab.array_types import Array
from nnlab.engine.optimizers import Optimizer
from nnlab.engine.task import SupportsStep, TrainingTask, find_diverged

# This takes a fraction of a second, so training can still be paused promptly.
MAX_MULTIPLICATIONS_PER_CALL = 4e9
EPOCH_GROWTH_FACTOR = 4


class MultiEpochTask(TrainingTask, ABC):
    """A task whose results do not depend on how the epochs are divided among calls."""

    # It grows from call to call, so that an early divergence wastes little work.
    _epochs_per_call = 1

    @abstractmethod
    def train_epochs(self, optimizer: Optimizer, epochs: int) -> None:
        """Apply the optimizer's elementwise rule for `epochs` epochs, without advancing `epoch`."""

    @property
    def max_epochs_per_call(self) -> int:
        per_pattern = self.state.network_count * self.objective.network.multiplication_count
        return int(MAX_MULTIPLICATIONS_PER_CALL // (per_pattern * self.pattern_count)) + 1

    def run_optimizer(self, optimizer: SupportsStep, max_epochs: int) -> Array | int:
        if not isinstance(optimizer, Optimizer) or optimizer.elementwise is None:
            return optimizer.step(self)
        epochs = min(max_epochs, self._epochs_per_call)
        snapshot = self.state.copy() if epochs > 1 else None
        self.train_epochs(optimizer, epochs)
        if snapshot is not None and find_diverged(self.state.weights).any():
            # Roll back and repeat in shorter calls, to find the exact epoch of the divergence.
            self.state.restore(snapshot)
            self._epochs_per_call = 1
            return self.run_optimizer(optimizer, 1)
        if epochs == self._epochs_per_call:
            self._epochs_per_call *= EPOCH_GROWTH_FACTOR
        self._epochs_per_call = min(self._epochs_per_call, self.max_epochs_per_call)
        return epochs
