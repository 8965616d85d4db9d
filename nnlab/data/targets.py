"""Targets as the network learns them, and its outputs as probabilities."""

from dataclasses import dataclass

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import Dataset, check_array_size
from nnlab.data.scaling import IDENTITY, Affine, fit_min_max, fit_standard
from nnlab.engine import UNITS
from nnlab.errors import InputError

# The lower bound of a probability. It keeps the log loss of a saturated output finite, and lets
# outputs that are all below `off` be normalized.
MIN_PROBABILITY = 1e-12


@dataclass(frozen=True)
class EncodingSpec:
    """What a network requires of its encoded data."""

    first_unit: str = "sum"  # the registered name of the first layer's unit
    levels: tuple[float, float] = (0.0, 1.0)  # class targets: off and on
    one_output: bool = True  # two classes share one output
    value_range: tuple[float, float] | None = None  # of regression targets; None standardizes

    @property
    def takes_logarithms(self) -> bool:
        """Whether the first layer computes ln|x|, and so cannot take an input of 0."""
        return issubclass(UNITS[self.first_unit], UNITS["product"])

    @property
    def shared_axes(self) -> tuple[str, ...]:
        """The leading input axes along which the first layer shares its weights."""
        return getattr(UNITS[self.first_unit], "axes", ())


def count_outputs(dataset: Dataset, spec: EncodingSpec) -> int:
    if dataset.t is not None:
        return int(dataset.t.shape[1])
    class_count = len(dataset.classes or [])
    return 1 if class_count == 2 and spec.one_output else class_count


def get_class_levels(dataset: Dataset, spec: EncodingSpec) -> tuple[float, float]:
    """Return the targets (off, on): from `data.targets`, else the data, else the output layer."""
    data_levels = dataset.target_levels if dataset.has_raw_targets else None
    off, on = dataset.spec.targets or data_levels or spec.levels
    if off >= on:
        raise InputError(f"data.targets must be [off, on] with off < on; got [{off:g}, {on:g}].")
    return float(off), float(on)


def fit_target_scaling(dataset: Dataset, rows: Array, spec: EncodingSpec) -> Affine:
    """Fit the map from regression targets, or from class indicators, to the network's targets.

    Returns:
        A scale and an offset, each shaped (outputs,).
    """
    if dataset.values is None:
        off, on = get_class_levels(dataset, spec)
        scaling = Affine(scale=np.array([on - off]), offset=np.array([off]))
    elif dataset.has_raw_targets or dataset.spec.scale == "none":
        scaling = IDENTITY
    elif spec.value_range is None:
        scaling = fit_standard(
            dataset.values[rows], None if dataset.weights is None else dataset.weights[rows]
        )
    else:
        scaling = fit_min_max(dataset.values[rows], *spec.value_range)
    output_count = count_outputs(dataset, spec)
    return Affine(
        scale=np.broadcast_to(scaling.scale, output_count).copy(),
        offset=np.broadcast_to(scaling.offset, output_count).copy(),
    )


def fit_target_minimum(dataset: Dataset, rows: Array) -> Array | None:
    """Return the least prediction (outputs,) for each regression target, or None if unbounded.

    Counts are never predicted to be negative. With `scale: robust`, nor is any other target that
    is non-negative in `rows`.
    """
    if dataset.values is None or not dataset.handles_outliers:
        return None
    values = dataset.values[rows]
    is_bounded = (values >= 0).all(axis=0)
    if dataset.spec.scale != "robust":
        is_bounded &= (values % 1 == 0).all(axis=0)
    return np.where(is_bounded, 0, -np.inf) if is_bounded.any() else None


def encode_one_hot(labels: Array, output_count: int) -> Array:
    """Return a mask (…, outputs) of the outputs that are on. A single output stands for class 1."""
    check_array_size("With an output for each class, the targets", labels.size * output_count)
    return labels[..., None] == (np.arange(output_count) if output_count > 1 else 1)


def compute_probabilities(outputs: Array, levels: tuple[float, float], exclusive: bool) -> Array:
    """Convert network outputs (…, outputs) to class probabilities (…, classes)."""
    off, on = levels
    scores = (np.asarray(outputs, float) - off) / (on - off)
    if not exclusive:
        return scores.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    if scores.shape[-1] == 1:
        return np.concatenate([1 - scores, scores], axis=-1).clip(
            MIN_PROBABILITY, 1 - MIN_PROBABILITY
        )
    # The largest score gets a slightly higher bound, so that clipping creates no tie.
    is_largest = scores == scores.max(axis=-1, keepdims=True)
    scores = np.maximum(scores, np.where(is_largest, 1 + 1e-4, 1) * MIN_PROBABILITY)
    return scores / scores.sum(axis=-1, keepdims=True)
