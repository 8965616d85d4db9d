"""The interface of an optimizer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.task import TrainingTask
from nnlab.engine.update_rule import ElementwiseRule

# A gradient component of at most this magnitude counts as zero.
GRADIENT_TOLERANCE = 1e-14
DENORMAL_FLUSH_INTERVAL = 32


class Optimizer(ABC):
    """A training method for a whole tile of networks.

    An instance holds only its options. Everything that changes is in `task.state`, and is
    therefore checkpointed.

    Attributes:
        options: The keyword arguments of the constructor that a config may set.
        uses: The settings that it supports, out of eta, alpha, epsilon, update and noise.

    Shape:
        - `task.state["weights"]`, gradients and updates: (networks, weights)
        - `task.state["eta"]` and the other hyperparameters: (networks, 1)
        - `task.state["converged"]`: (networks,)
        - The arrays that `start` returns: (networks, ...)
    """

    options: ClassVar[tuple[str, ...]] = ()
    uses: ClassVar[frozenset[str]] = frozenset()

    def start(self, task: TrainingTask) -> Mapping[str, Any]:
        """Create the optimizer's initial state.

        This is called before each stage, and again after pruning or a restart.

        Returns:
            Arrays by name, which `step` finds in `task.state`. Any name but "weights" and
            "converged" is allowed: the trainer keeps its own arrays in a separate namespace.
        """
        return {}

    @abstractmethod
    def step(self, task: TrainingTask) -> Array | int:
        """Update `task.state` in place, usually by training for one epoch.

        Set `task.state["converged"]` for the networks that can make no more progress.

        Returns:
            The number of completed epochs: one integer, or a (networks,) array.
        """

    @property
    def elementwise(self) -> ElementwiseRule | None:
        """The formulas of `step` for the fast backends, if it updates weights independently."""
        return None


def flush_denormals(moving_average: Array, epoch: int) -> None:
    """Periodically zero the values that would decay into denormals, which are slow to multiply."""
    if (epoch + 1) % DENORMAL_FLUSH_INTERVAL == 0:
        moving_average *= np.abs(moving_average) > np.finfo(moving_average.dtype).tiny * 1e6
