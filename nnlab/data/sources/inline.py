"""`kind: patterns`: inputs and targets that are written in the config itself."""

from dataclasses import replace
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.config.schema.tasks import InlinePatterns
from nnlab.data.dataset import Dataset
from nnlab.data.labels import assign_indicator_classes, check_classes, encode_labels
from nnlab.errors import InputError

# The off and on values of each `inputs` option of the Boolean tasks.
_BINARY_LEVELS = {"zero_one": (0.0, 1.0), "plus_minus": (-1.0, 1.0)}


def load_inline_patterns(spec: InlinePatterns) -> Dataset:
    x = _convert_to_matrix("data.x", spec.x)
    pattern_count, input_count = x.shape
    if len(spec.t) != pattern_count:
        raise InputError(
            f"data.t must have a target for each of the {pattern_count} patterns in data.x; "
            f"got {len(spec.t)}."
        )
    if spec.names and (len(spec.names) != input_count or len(set(spec.names)) != input_count):
        raise InputError(
            f"data.names must have {input_count} distinct names, one for each input; "
            f"got {spec.names}."
        )
    names = spec.names or [f"x{index + 1}" for index in range(input_count)]
    dataset = _attach_targets(Dataset("patterns in the config", x, input_names=names), spec)
    if spec.slopes is not None:
        dataset = _attach_slopes(dataset, spec.slopes)
    input_coding = _find_binary_coding(x)
    if dataset.task == "classes" and input_coding:
        return replace(dataset, boolean=True, read_options={"inputs": input_coding})
    return dataset


def _convert_to_matrix(key: str, rows: list[Any]) -> Array:
    """Return (patterns, values). A bare number is a row of one value."""
    rows = [row if isinstance(row, list) else [row] for row in rows]
    for index, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise InputError(
                f"{key}.{index} must have {len(rows[0])} values, like {key}.0; got {len(row)}."
            )
    return np.array(rows, float)


def _find_binary_coding(array: Array) -> str | None:
    values = tuple(np.unique(array).tolist())
    return next((name for name, levels in _BINARY_LEVELS.items() if values == levels), None)


def _attach_targets(dataset: Dataset, spec: InlinePatterns) -> Dataset:
    if labels := [target for target in spec.t if isinstance(target, str)]:
        if spec.dataset_task == "values" or any(isinstance(target, list) for target in spec.t):
            raise InputError(f"data.t must hold only numbers here; got {labels[0]!r}.")
        return _attach_labels(dataset, np.array(spec.t, object).astype(str))
    t = _convert_to_matrix("data.t", spec.t)
    output_count = t.shape[1]
    coding = _find_binary_coding(t)
    is_classification = spec.dataset_task == "classes" if spec.task else coding is not None
    if is_classification and coding is None:
        if output_count > 1:
            raise InputError(
                "For classification with several outputs, data.t must hold 0 and 1, or −1 and 1."
            )
        return _attach_labels(dataset, t[:, 0])

    names = ["t"] if output_count == 1 else [f"t{index + 1}" for index in range(output_count)]
    dataset = replace(dataset, t=t, target_names=names, exclusive=False)
    if not is_classification or coding is None:
        return replace(dataset, task="values")
    levels = _BINARY_LEVELS[coding]
    dataset = replace(dataset, target_levels=levels, has_raw_targets=True)
    dataset = assign_indicator_classes(dataset, t == levels[1], names)
    return (
        replace(dataset, classes=[f"{level:g}" for level in levels])
        if output_count == 1
        else dataset
    )


def _attach_labels(dataset: Dataset, targets: Array) -> Dataset:
    classes, labels = encode_labels(targets)
    check_classes(classes, "data.t")
    return replace(dataset, classes=classes, labels=labels, target_names=["t"])


def _attach_slopes(dataset: Dataset, rows: list[Any]) -> Dataset:
    if dataset.t is None or dataset.t.shape[1] != 1:
        raise InputError("data.slopes needs one numeric target for each pattern in data.t.")
    slopes = _convert_to_matrix("data.slopes", rows)
    pattern_count, input_count = dataset.x.shape
    if slopes.shape != dataset.x.shape:
        raise InputError(
            f"data.slopes must have the shape of data.x, {dataset.x.shape}; got {slopes.shape}."
        )
    # The directions are the input axes.
    tangents = np.tile(np.eye(input_count), (pattern_count, 1, 1))
    return replace(dataset, tangents=tangents, slopes=slopes[..., None])
