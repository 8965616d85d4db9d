"""Training patterns with one or two inputs, in the data's own units, for plotting."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from nnlab.array_types import Array
from nnlab.data import Encoder
from nnlab.engine.patterns import Patterns

MAX_POINTS = 2000
# A grid extends beyond the points by this fraction of their range.
GRID_MARGIN = 0.08


def has_plottable_inputs(encoder: Encoder) -> bool:
    """Return whether the data has one or two numeric inputs, none of them constant."""
    is_numeric = all(feature.kind == "number" for feature in encoder.features or ())
    has_plain_columns = len(encoder.features or ()) in (0, encoder.input_shape[0])
    is_small = encoder.input_shape in ((1,), (2,))
    return is_small and is_numeric and has_plain_columns and bool(encoder.input_scale.all())


@dataclass(frozen=True)
class SamplePoints:
    """Up to `MAX_POINTS` training patterns.

    Attributes:
        inputs: (points, 1 or 2).
        targets: (points,) class indices, or (points, targets) values or 0/1 labels.
        slopes: (points, targets): desired derivatives, for regression on one input; NaN if unknown.
    """

    inputs: Array
    targets: Array
    slopes: Array | None = None

    @classmethod
    def from_patterns(cls, encoder: Encoder, patterns: Patterns) -> Self:
        """Decode patterns of an encoder for which `has_plottable_inputs` is true."""
        sample = patterns.sample_evenly(MAX_POINTS)
        inputs = encoder.inverse_transform_inputs(sample.x[0])
        if encoder.task == "classes":
            probabilities = encoder.decode_probabilities(sample.t[0])
            is_on = (probabilities > 0.5).astype(int)
            return cls(inputs, probabilities.argmax(1) if encoder.exclusive else is_on)
        targets = encoder.inverse_transform_targets(sample.t[0])
        if sample.tangents is None or sample.slopes is None or inputs.shape[1] > 1:
            return cls(inputs, targets)
        input_steps = sample.tangents[0, :, 0] / encoder.input_scale
        with np.errstate(all="ignore"):
            return cls(inputs, targets, sample.slopes[0, :, 0] / encoder.target_scale / input_steps)

    @classmethod
    def from_arrays(cls, diagnostics: Mapping[str, Array]) -> Self | None:
        """Return the points in the arrays of evidence.npz, if it has any."""
        if "points" not in diagnostics or "point_targets" not in diagnostics:
            return None
        return cls(
            inputs=diagnostics["points"],
            targets=diagnostics["point_targets"],
            slopes=diagnostics.get("point_slopes"),
        )

    def to_arrays(self) -> dict[str, Array]:
        arrays = {"points": self.inputs, "point_targets": self.targets}
        return arrays if self.slopes is None else arrays | {"point_slopes": self.slopes}

    def compute_grid(self, size: int) -> Array:
        """Return (inputs, size): evenly spaced values of each input, a little beyond its range."""
        low, high = self.inputs.min(0).astype(float), self.inputs.max(0).astype(float)
        margin = GRID_MARGIN * (high - low)
        return np.linspace(low - margin, high + margin, size).T
