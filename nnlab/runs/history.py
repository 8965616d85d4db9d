"""history.npz as a typed record: snapshots of the weights during training."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from nnlab.array_types import Array
from nnlab.engine.patterns import Patterns

_LAYER_PREFIX = "layer"
# The stored name of each field of `Patterns`.
_PATTERN_ARRAYS = {
    "x": "patterns.inputs",
    "t": "patterns.targets",
    "lengths": "patterns.lengths",
    "tangents": "patterns.tangents",
    "slopes": "patterns.slopes",
    "weights": "patterns.weights",
}
_COLUMNS = ("path", "epoch", "gamma", "mu")


@dataclass(frozen=True)
class WeightHistory:
    """One row for each snapshot, sorted by path and epoch.

    Attributes:
        path: (snapshots,): the network's number; in a sweep, the setting's number.
        epoch: (snapshots,).
        gamma: (snapshots,): the weight penalty in that path's objective.
        mu: (snapshots,): the slope penalty in that path's objective.
        weights: The arrays of weights.npz, with the snapshot on the leading axis.
        model: `architecture`, `error` and `encoder`, as in config.yaml and encoder.json.
        patterns: The encoded training patterns or a sample of them; None if they are not stored.
        pattern_count: The size of the whole training set.
    """

    path: Array
    epoch: Array
    gamma: Array
    mu: Array
    weights: dict[str, Array]
    model: dict[str, Any]
    patterns: Patterns | None
    pattern_count: int

    def to_arrays(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name) for name in _COLUMNS} | self.weights
        arrays["model"] = json.dumps(self.model).encode()
        arrays["pattern_count"] = self.pattern_count
        for field, name in _PATTERN_ARRAYS.items():
            if (array := getattr(self.patterns, field, None)) is not None:
                arrays[name] = array[0]
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Validate the arrays of history.npz.

        Raises:
            ValueError: An array is missing, or has the wrong shape or type.
        """
        for name in (*_COLUMNS, "model", "pattern_count"):
            if name not in arrays:
                raise ValueError(f"array {name} is missing")
        weights = {name: array for name, array in arrays.items() if name.startswith(_LAYER_PREFIX)}
        snapshot_count = arrays["path"].size
        for name in (*_COLUMNS, *weights):
            array = arrays[name]
            if array.dtype.kind not in "if" or array.shape[:1] != (snapshot_count,):
                raise ValueError(
                    f"array {name} must hold numbers for {snapshot_count} snapshots; "
                    f"got {array.dtype} with shape {array.shape}"
                )
        model = json.loads(arrays["model"].tobytes())
        if not isinstance(model, dict) or not {"architecture", "error", "encoder"} <= model.keys():
            raise ValueError("model must have the keys architecture, error and encoder")
        return cls(
            **{name: arrays[name] for name in _COLUMNS},
            weights=weights,
            model=model,
            patterns=_parse_patterns(arrays),
            pattern_count=int(arrays["pattern_count"].item()),
        )


def _parse_patterns(arrays: Mapping[str, Array]) -> Patterns | None:
    stored = {
        field: arrays[name][None] for field, name in _PATTERN_ARRAYS.items() if name in arrays
    }
    if not stored:
        return None
    if not {"x", "t"} <= stored.keys() or len({array.shape[:2] for array in stored.values()}) > 1:
        raise ValueError("the patterns.* arrays must include inputs and targets, of equal length")
    return Patterns(**stored)
