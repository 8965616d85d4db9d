"""The preprocessing that is fitted on training patterns and saved with a run."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from nnlab.array_types import Array
from nnlab.data.dataset import Dataset, Task, check_array_size
from nnlab.data.features import (
    Feature,
    describe_unseen_categories,
    get_raw_inputs,
)
from nnlab.data.input_transform import InputTransform, Interval
from nnlab.data.statistics import iterate_blocks
from nnlab.data.tangents import compute_built_in_tangents
from nnlab.data.targets import (
    EncodingSpec,
    compute_probabilities,
    encode_one_hot,
)
from nnlab.data.weights import compute_pattern_weights
from nnlab.engine.patterns import Patterns
from nnlab.errors import InputError


@dataclass(frozen=True, eq=False)
class Encoder:
    """Converts a dataset to the engine's patterns, and network outputs to predictions.

    The raw inputs of a table are its expanded features. For targets,
    `encoded = raw * target_scale + target_offset`, where the raw target of a class is 0 or 1.
    """

    spec: EncodingSpec
    input_shape: tuple[int, ...]
    output_count: int
    task: Task
    exclusive: bool
    classes: list[str] | None
    target_names: list[str]
    levels: tuple[float, float]  # the class targets in use: off and on
    feature_names: list[str] | None  # of the last input axis
    features: list[Feature] | None  # tables only
    input_transform: InputTransform
    target_scale: Array
    target_offset: Array
    read_options: dict[str, Any]  # `Dataset.read_options` of the training data
    input_range: Interval | None = None  # of the raw training inputs, without outliers
    target_minimum: Array | None = None  # (outputs,): the least regression prediction
    class_weights: Array | None = None  # (classes,): needed only in training, and so not stored
    knots: Array | None = None  # (inputs, bins + 1): of a first embedding layer, in encoded units

    @property
    def input_scale(self) -> Array:
        return self.input_transform.scale

    @property
    def input_offset(self) -> Array:
        return self.input_transform.offset

    @property
    def is_affine(self) -> bool:
        """Whether `encoded = raw * input_scale + input_offset` on the training rows."""
        return self.input_transform.is_affine

    def transform_inputs(self, x: Array) -> Array:
        """Convert raw inputs (…, *input_shape) to network inputs."""
        return self.input_transform.apply(x)

    def inverse_transform_inputs(self, x: Array) -> Array:
        """Convert network inputs (…, *input_shape) to raw inputs."""
        return self.input_transform.invert(x)

    def encode(
        self,
        dataset: Dataset,
        rows: Array,
        dtype: DTypeLike,
        *,
        tangents: bool = False,
        seed: int = 0,
        networks: Array | None = None,
    ) -> Patterns:
        """Encode some rows of a dataset.

        Args:
            dataset: The training data, or inference data that was read for this encoder.
            rows: (patterns,): row indices.
            dtype: The floating-point type of the result.
            tangents: Whether to include the dataset's tangents and slopes.
            seed: The experiment's seed, for data that is generated per network.
            networks: Network indices, for data that is generated per network. Default: [0].

        Returns:
            One set of patterns, or one set for each of `networks`. Unknown targets are 0.
        """
        if dataset.generate_patterns is None:
            x = get_raw_inputs(self.features, dataset, rows)[None]
            t = self._encode_targets(dataset, rows)[None]
        else:
            networks = np.zeros(1, int) if networks is None else networks
            x, labels = dataset.generate_patterns(seed, networks)
            x = x[:, rows]
            t = self._apply_levels(encode_one_hot(labels[:, rows], self.output_count))
        lengths = None if dataset.lengths is None else dataset.lengths[None, rows]
        weights = compute_pattern_weights(dataset, rows, self.class_weights)
        patterns = Patterns(
            x=self._encode_inputs(x, lengths, dtype),
            t=_cast_finite(t, dtype, "A target"),
            lengths=lengths,
            weights=None if weights is None else weights[None].astype(dtype),
        )
        if not (tangents and dataset.has_tangents):
            return patterns
        directions, slopes = self._encode_slopes(dataset, rows)
        return replace(
            patterns,
            tangents=np.ascontiguousarray(directions[None], dtype),
            slopes=None if slopes is None else np.ascontiguousarray(slopes[None], dtype),
        )

    def get_row_weights(self, patterns: Patterns) -> Array | None:
        """Return `patterns.weights` without the class weights, which scores do not use."""
        if self.class_weights is None or patterns.weights is None:
            return patterns.weights
        labels = self.decode_probabilities(patterns.t).argmax(axis=-1)
        return patterns.weights / self.class_weights.astype(patterns.weights.dtype)[labels]

    def describe_unseen_categories(self, dataset: Dataset, rows: Array) -> list[str]:
        """Return a message for each column in which `rows` have a category absent from training."""
        if self.features is None:
            return []
        return describe_unseen_categories(self.features, dataset, rows)

    def decode_probabilities(self, outputs: Array) -> Array:
        """Convert network outputs (…, outputs) to class probabilities (…, classes)."""
        return compute_probabilities(outputs, self.levels, self.exclusive)

    def decode_values(self, outputs: Array) -> Array:
        """Convert network outputs (…, outputs) to predictions in the targets' own units."""
        values = self.inverse_transform_targets(outputs)
        return values if self.target_minimum is None else np.maximum(values, self.target_minimum)

    def decode_outputs(self, outputs: Array) -> Array:
        """Apply `decode_probabilities` for classification, or `decode_values` for regression."""
        if self.task == "classes":
            return self.decode_probabilities(outputs)
        return self.decode_values(outputs)

    def inverse_transform_targets(self, t: Array) -> Array:
        """Convert encoded regression targets (…, outputs) to their own units, without bounds."""
        return (t - self.target_offset) / self.target_scale

    def _encode_inputs(self, x: Array, lengths: Array | None, dtype: DTypeLike) -> Array:
        """Encode raw inputs (sets, patterns, *input_shape)."""
        if not self.input_transform.is_identity:
            raw_rows = x.reshape(-1, *x.shape[2:])
            encoded_rows = np.empty(raw_rows.shape, dtype)
            with np.errstate(over="ignore"):
                for block in iterate_blocks(raw_rows):
                    encoded_rows[block] = self.input_transform.apply(raw_rows[block])
            x = encoded_rows.reshape(x.shape)
        x = _cast_finite(x, dtype, "An input")
        padding_mask = None if lengths is None else np.arange(x.shape[2]) >= lengths[..., None]
        if self.spec.takes_logarithms:
            x = self._replace_zeros(x, padding_mask)
        if padding_mask is not None:
            x[padding_mask] = 0
        return x

    def _replace_zeros(self, x: Array, padding_mask: Array | None) -> Array:
        """Replace the zeros that the cast to float32 produced, and reject any others."""
        zero_mask = x == 0
        if padding_mask is not None:
            zero_mask[padding_mask] = False
        if not zero_mask.any():
            return x
        if (replacement := self.input_transform.zero_replacement) is not None:
            return np.where(zero_mask, replacement, x).astype(x.dtype, order="C")
        index = [int(i) for i in np.unravel_index(zero_mask.argmax(), zero_mask.shape)[2:]]
        if self.feature_names:
            name = repr(self.feature_names[index[-1]])
        else:
            name = ", ".join(map(str, index))
        raise InputError(
            f"The input {name} is 0 in some patterns, and a product unit cannot take the "
            "logarithm of 0. Set data.scale to auto, which avoids zeros, or recode that input."
        )

    def _apply_levels(self, on_mask: Array) -> Array:
        off, on = self.levels
        return np.where(on_mask, on, off)

    def _encode_targets(self, dataset: Dataset, rows: Array) -> Array:
        if dataset.values is not None:
            t = dataset.values[rows] * self.target_scale + self.target_offset
        elif dataset.t is not None and dataset.target_levels is not None:
            t = self._apply_levels(dataset.t[rows] == dataset.target_levels[1])
        elif dataset.labels is not None:
            t = self._apply_levels(encode_one_hot(dataset.labels[rows], self.output_count))
        else:
            return np.zeros((len(rows), self.output_count))
        t[~dataset.target_mask[rows]] = 0
        return t

    def _encode_slopes(self, dataset: Dataset, rows: Array) -> tuple[Array, Array | None]:
        """Return the directions in the encoded inputs, and the slopes of the encoded targets."""
        x = get_raw_inputs(self.features, dataset, rows)
        derivative = np.broadcast_to(self.input_transform.compute_derivative(x), x.shape)[:, None]
        directions = []
        slopes = None
        if dataset.slopes is not None:
            off, on = dataset.target_levels or (0, 1)
            slopes = dataset.slopes[rows].astype(float)
            if slopes.shape[-1] != self.output_count:  # two classes, on one output or on two
                slopes = slopes[..., -1:] * (1 if self.output_count == 1 else np.array([-1, 1]))
            slopes *= self.target_scale / (on - off)
        if dataset.tangents is not None:
            directions.append(dataset.tangents[rows] * derivative)
        if dataset.slope_inputs and slopes is not None and self.feature_names:
            # A step of one scaled unit, so that μ is independent of the column's own unit.
            indices = [self.feature_names.index(name) for name in dataset.slope_inputs]
            width = self.input_shape[0]
            check_array_size("The directions of the slopes", len(rows) * len(indices) * width)
            steps = np.arange(width) == np.array(indices)[:, None]
            directions.append(np.broadcast_to(steps, (len(rows), *steps.shape)))
            scales = derivative[:, 0, indices, None]
            slopes /= np.where(scales == 0, np.nan, scales)
        if dataset.tangent_kinds:
            directions.append(compute_built_in_tangents(x, dataset, rows) * derivative)
            if slopes is not None:
                slopes = np.pad(slopes, ((0, 0), (0, directions[-1].shape[1]), (0, 0)))
        if len(directions) == 1:
            return directions[0], slopes
        return np.concatenate(directions, axis=1), slopes


def _cast_finite(array: Array, dtype: DTypeLike, description: str) -> Array:
    with np.errstate(over="ignore"):
        array = np.ascontiguousarray(array, dtype)
    if not np.isfinite(array).all():
        raise InputError(
            f"{description} is too large for {array.dtype}. Check the data, or rescale it."
        )
    return array
