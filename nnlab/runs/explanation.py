"""The importance and effects of a run's inputs, and their arrays in evidence.npz."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.runs.reader import RunReader


@dataclass(frozen=True)
class InputEffect:
    """The partial dependence of one output on one input.

    Attributes:
        kind: number, date or category.
        values: The input's values, shape (points,): numbers, days since 1970, or category names.
        output_index: The class or target that is predicted.
        predictions: Its mean probability or value, shape (points,).
    """

    name: str
    kind: str
    values: Array
    output_index: int
    predictions: Array


@dataclass(frozen=True)
class Explanation:
    """The permutation importance of each input, most important first.

    Attributes:
        split: The held-out split on which it was measured.
        row_count: The number of that split's rows that were sampled.
        importances: The increase in cross-entropy or RMSE, shape (inputs,).
        standard_errors: Of `importances`, over rows.
        effects: Those of the most important inputs.
    """

    split: str
    row_count: int
    names: list[str]
    importances: Array
    standard_errors: Array
    effects: list[InputEffect]


def serialize_explanation(explanation: Explanation) -> dict[str, Any]:
    """Return the arrays to store in evidence.npz."""
    arrays = {
        "importance.split": explanation.split,
        "importance.rows": explanation.row_count,
        "importance.inputs": np.array(explanation.names),
        "importance.mean": explanation.importances,
        "importance.stderr": explanation.standard_errors,
    }
    effects = explanation.effects
    if effects:
        # One entry of `effect.points` for each input, and their points one after another.
        arrays |= {
            "effect.inputs": np.array([effect.name for effect in effects]),
            "effect.kinds": np.array([effect.kind for effect in effects]),
            "effect.outputs": np.array([effect.output_index for effect in effects]),
            "effect.points": np.array([len(effect.values) for effect in effects]),
            "effect.values": np.concatenate([effect.values.astype(str) for effect in effects]),
            "effect.predictions": np.concatenate([effect.predictions for effect in effects]),
        }
    return arrays


def read_explanation(run: RunReader) -> Explanation | None:
    """Return the run's stored explanation, or None if it has none."""
    arrays = run.diagnostics or {}
    if "importance.mean" not in arrays:
        return None
    try:
        return Explanation(
            split=str(arrays["importance.split"]),
            row_count=int(arrays["importance.rows"]),
            names=arrays["importance.inputs"].tolist(),
            importances=arrays["importance.mean"],
            standard_errors=arrays["importance.stderr"],
            effects=_parse_effects(arrays) if "effect.inputs" in arrays else [],
        )
    except KeyError as error:
        raise run.create_damage_error(f"evidence.npz has no array {error}") from error


def _parse_effects(arrays: dict[str, Array]) -> list[InputEffect]:
    boundaries = np.cumsum(arrays["effect.points"])[:-1]
    values = np.split(arrays["effect.values"], boundaries)
    predictions = np.split(arrays["effect.predictions"], boundaries)
    return [
        InputEffect(
            name=str(arrays["effect.inputs"][index]),
            kind=kind,
            values=values[index] if kind == "category" else values[index].astype(float),
            output_index=int(arrays["effect.outputs"][index]),
            predictions=predictions[index],
        )
        for index, kind in enumerate(arrays["effect.kinds"].tolist())
    ]
