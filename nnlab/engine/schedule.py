"""Learning-rate schedules."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnlab.array_types import Array

# The factor after the warm-up, as a function of the progress from 0 to 1.
DECAY_CURVES: dict[str, Callable[[Array], Array]] = {
    "constant": np.ones_like,
    "linear": lambda progress: 1 - progress,
    "cosine": lambda progress: 0.5 * (1 + np.cos(np.pi * progress)),
}


@dataclass(frozen=True)
class Schedule:
    """A factor on each update Δw and on the decoupled decay ε. It has no state.

    Attributes:
        kind: A key of `DECAY_CURVES`.
        epochs: The length of the schedule.
        warmup: The fraction of that length in which the factor rises linearly from 0 to 1.
    """

    kind: str
    epochs: int
    warmup: float = 0.0

    def compute_factors(self, epochs: Array, batch_count: int) -> Array:
        """Return the (epochs, batch_count) factors of each update of the given epochs."""
        # Each update is evaluated at its midpoint, so the first and last factors are not 0.
        progress = (epochs[:, None] + (np.arange(batch_count) + 0.5) / batch_count) / self.epochs
        decay = DECAY_CURVES[self.kind]((progress - self.warmup) / (1 - self.warmup))
        if not self.warmup:
            return decay
        return np.where(progress < self.warmup, progress / self.warmup, decay)
