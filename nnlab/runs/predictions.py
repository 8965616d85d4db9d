"""The ensemble's predictions on each split, as evidence.npz stores them.

The arrays of the run's last split have no prefix. If that split is `test`, those of the
validation split have the prefix `validation.`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.runs.reader import RunReader
from nnlab.stats.metrics import ClassPredictions, Predictions, ValuePredictions

_PATTERN_SCORES = ("error", "accuracy", "square")
_ARRAY_NAMES = (
    *("actual", "predicted", "probabilities", "groups", "weights"),
    *(f"pattern_{name}" for name in _PATTERN_SCORES),
)


@dataclass(frozen=True)
class StoredSplit:
    """What evidence.npz holds about one split.

    Attributes:
        predictions: The ensemble's. None for a validation split that an earlier version stored.
        pattern_scores: `error`, and `accuracy` or `square`, averaged over the networks.
        groups: The group of each pattern, if the data has groups.
    """

    predictions: Predictions | None
    pattern_scores: dict[str, Array]
    groups: Array | None


def serialize_split(predictions: Predictions, pattern_scores: dict[str, Array]) -> dict[str, Any]:
    """Return one split's arrays for evidence.npz, without a prefix."""
    arrays: dict[str, Any] = {
        "actual": predictions.actual.T,
        "predicted": predictions.predicted.T,
        "groups": predictions.groups,
        "weights": predictions.weights,
        **{f"pattern_{name}": values for name, values in pattern_scores.items()},
    }
    if isinstance(predictions, ClassPredictions):
        arrays["probabilities"] = predictions.probabilities.T
        for name in ("actual", "predicted"):
            indicators = arrays[name]
            arrays[name] = indicators.argmax(1) if predictions.is_exclusive else indicators * 1
    return {name: array for name, array in arrays.items() if array is not None}


def read_splits(run: RunReader) -> dict[str, StoredSplit]:
    """Return the splits that the run's evidence.npz holds; none if it has no such file."""
    prefixed_names = [f"validation.{name}" for name in _ARRAY_NAMES]
    arrays = run.read_diagnostics("split", *_ARRAY_NAMES, *prefixed_names)
    if not arrays:
        return {}
    prefixes = {"validation": "validation."} if "validation.pattern_error" in arrays else {}
    prefixes[str(arrays["split"])] = ""
    return {
        split: _parse_split(
            run, {name: arrays[prefix + name] for name in _ARRAY_NAMES if prefix + name in arrays}
        )
        for split, prefix in prefixes.items()
    }


def _parse_split(run: RunReader, arrays: dict[str, Array]) -> StoredSplit:
    if len({array.shape[:1] for array in arrays.values()}) != 1:
        raise run.create_damage_error("the arrays of a split in evidence.npz differ in length")
    return StoredSplit(
        predictions=_parse_predictions(run, arrays) if "actual" in arrays else None,
        pattern_scores={
            name: arrays[f"pattern_{name}"].astype(float)
            for name in _PATTERN_SCORES
            if f"pattern_{name}" in arrays
        },
        groups=arrays.get("groups"),
    )


def _parse_predictions(run: RunReader, arrays: dict[str, Array]) -> Predictions:
    actual = arrays["actual"]
    predicted = arrays["predicted"]
    weights = arrays.get("weights")
    groups = arrays.get("groups")
    if "probabilities" not in arrays:
        return ValuePredictions(
            actual=actual.T.astype(float), predicted=predicted.T, weights=weights, groups=groups
        )
    probabilities = arrays["probabilities"].T
    is_exclusive = actual.ndim == 1
    classes = np.arange(len(probabilities))[:, None]
    costs = run.result_summary.costs
    return ClassPredictions(
        actual=actual == classes if is_exclusive else actual.T > 0,
        predicted=predicted == classes if is_exclusive else predicted.T > 0,
        probabilities=probabilities,
        is_exclusive=is_exclusive,
        costs=None if costs is None else np.array(costs),
        weights=weights,
        groups=groups,
    )
