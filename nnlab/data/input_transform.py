"""The map from raw inputs to network inputs.

`InputTransform.apply` uses only NumPy functions that the ONNX exporter can trace, so training,
prediction and export share one definition.
"""

from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.units.product import ZeroGuard

# Soft clipping maps z to z / √(1 + (z / bound)²).
SOFT_CLIP_BOUND = 3.0
# Beyond this the square would overflow float32, and the result no longer changes.
_MAX_SOFT_CLIP_INPUT = 1e9


class Interval(NamedTuple):
    low: Array
    high: Array


@dataclass(frozen=True, eq=False)
class InputTransform:
    """Steps that are applied in the order of the fields. None skips a step.

    Every array broadcasts to the input shape.
    """

    # 1. Clip outliers. The limits are infinite for the other inputs.
    limits: Interval | None = None
    # 2. Where `log_width` is positive: u = (x − log_center) / log_width, then sign(u) ln(1 + |u|).
    log_center: Array | None = None
    log_width: Array | None = None
    # 3. x * scale + offset.
    scale: Array = field(default_factory=lambda: np.ones(1))
    offset: Array = field(default_factory=lambda: np.zeros(1))
    # 4. Soft-clip the inputs for which this is 1.
    soft_clip_mask: Array | None = None
    # 5. For product units: replace 0 with this value, which is 0 for the inputs of step 6.
    zero_replacement: Array | None = None
    # 6. For inputs with both signs. The product layer applies this step, and `apply` does not.
    zero_guard: ZeroGuard | None = None

    @property
    def is_affine(self) -> bool:
        """Whether the training inputs are mapped by `scale` and `offset` alone."""
        return self.limits is None and self.log_width is None and self.soft_clip_mask is None

    @property
    def is_identity(self) -> bool:
        is_unscaled = (self.scale == 1).all() and not self.offset.any()
        return bool(self.is_affine and is_unscaled and self.zero_replacement is None)

    def reshape(self, shape: tuple[int, ...]) -> Self:
        """Return the transform with its flat arrays reshaped to `shape`."""
        arrays: dict[str, Any] = {
            entry.name: array.reshape(shape)
            for entry in fields(self)
            if isinstance(array := getattr(self, entry.name), np.ndarray)
        }
        if self.limits is not None:
            arrays["limits"] = Interval(*(limit.reshape(shape) for limit in self.limits))
        return replace(self, **arrays)

    def apply(self, x: Any) -> Any:
        """Transform raw inputs (…, *input_shape): an array, or a tensor of the exporter."""
        x = self.apply_before_scaling(x) * self.scale + self.offset
        if self.soft_clip_mask is not None:
            z = np.minimum(np.maximum(x, -_MAX_SOFT_CLIP_INPUT), _MAX_SOFT_CLIP_INPUT)
            x = z / np.sqrt(1 + np.square(z * (self.soft_clip_mask / SOFT_CLIP_BOUND)))
        if self.zero_replacement is not None:
            x = np.where(x == 0, self.zero_replacement, x)
        return x

    def apply_before_scaling(self, x: Any) -> Any:
        """Apply the steps that precede `scale` and `offset`."""
        if self.limits is not None:
            x = np.minimum(np.maximum(x, self.limits.low), self.limits.high)
        if self.log_width is not None:
            is_logged = self.log_width > 0
            u = (x - self.log_center) / np.where(is_logged, self.log_width, 1)
            x = np.where(is_logged, np.sign(u) * np.log1p(np.abs(u)), x)
        return x

    @np.errstate(all="ignore")
    def invert(self, z: Array) -> Array:
        """Return raw inputs that `apply` maps to z. An input with a scale of 0 gives NaN."""
        if self.soft_clip_mask is not None:
            squared_ratio = np.square(z * (self.soft_clip_mask / SOFT_CLIP_BOUND))
            z = z / np.sqrt(np.maximum(1 - squared_ratio, np.finfo(float).eps))
        x = (z - self.offset) / np.where(self.scale == 0, np.nan, self.scale)
        if self.log_width is not None:
            unlogged = self.log_center + self.log_width * np.sign(x) * np.expm1(np.abs(x))
            x = np.where(self.log_width > 0, unlogged, x)
        return x

    def compute_derivative(self, x: Array) -> Array:
        """Return the elementwise derivative of `apply` at x, as an array that broadcasts to x."""
        derivative = self.scale
        if self.limits is not None:
            derivative = np.where((x < self.limits.low) | (x > self.limits.high), 0, derivative)
        if self.log_width is not None:
            distance = self.log_width + np.abs(x - self.log_center)
            derivative = derivative / np.where(self.log_width > 0, distance, 1)
        if self.soft_clip_mask is not None:
            z = self.apply_before_scaling(x) * self.scale + self.offset
            derivative = (
                derivative * (1 + np.square(z * self.soft_clip_mask / SOFT_CLIP_BOUND)) ** -1.5
            )
        return derivative
