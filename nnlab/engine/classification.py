"""The rule that decides whether a network's outputs classify a pattern correctly."""

from dataclasses import dataclass

import numpy as np

from nnlab.array_types import Array


@dataclass(frozen=True)
class ClassificationRule:
    """Compares outputs with class targets.

    Attributes:
        midpoint: The decision threshold, halfway between the off and on targets.
        one_of_many: Whether the largest output is the predicted class. Otherwise each output is
            compared with the threshold.

    Shape:
        - outputs: (networks, outputs, patterns)
        - t: (sets, patterns, outputs)
    """

    midpoint: float
    one_of_many: bool

    def find_correct(self, outputs: Array, t: Array) -> Array:
        """Return a (networks, patterns) mask of the correctly classified patterns."""
        if self.one_of_many:
            return outputs.argmax(1) == t.argmax(2)
        return ((outputs > self.midpoint) == (t > self.midpoint).mT).all(1)

    def find_solved(
        self, outputs: Array, t: Array, margin: float, pattern_weights: Array | None = None
    ) -> Array:
        """Return a (networks,) mask: whether every output is correct by more than `margin`.

        Patterns whose (sets, patterns) `pattern_weights` are 0 are ignored.
        """
        target_signs = np.where(t > self.midpoint, 1, -1).astype(outputs.dtype).mT
        margins = (outputs - self.midpoint) * target_signs
        if pattern_weights is not None:
            margins = np.where(pattern_weights[:, None] > 0, margins, np.inf)
        return margins.min((1, 2)) > margin
