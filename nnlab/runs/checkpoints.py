"""checkpoint/: the execution plans of a run, and the last saved state of each tile."""

import json
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.backends.selection import ExecutionPlan
from nnlab.files import open_atomic
from nnlab.runs.format import RunFile
from nnlab.runs.migration import FORMAT_1_PLAN_FIELDS
from nnlab.runs.reader import PARSE_ERRORS
from nnlab.runs.storage import DirectoryStorage, Storage

PLAN_FILE = "plan.json"
TILE_FILE = "tile-{}.npz"

# The stored name of each field of ExecutionPlan.
PLAN_FIELD_NAMES = {
    "backend": "backend",
    "tile_size": "tile_size",
    "seconds": "seconds",
    "threaded": "threaded",
    "vectorize_networks": "vectorize_networks",
    "sparse": "sparse",
}

# The stored names of a tile's arrays.
_STATE_PREFIX = "state."
_RESULTS_PREFIX = "results."
_CURVE_POINTS = "curves.points"
_SNAPSHOTS = "curves.snapshots"
_BEST_EPOCHS = "finished.best_epochs"
_EPOCH_LIMIT = "finished.epochs"
_FINAL_WEIGHTS = "finished.weights"


@dataclass
class TileCheckpoint:
    """A tile's progress. Except in `curve_points` and `snapshots`, the leading axis is the network.

    Attributes:
        curve_points: (points, columns), the learning curves so far.
        state: the trainer's arrays; empty once no network can be trained further.
        results: the tile's columns of results.csv; empty until it has finished.
        epoch_limit: the value of `training.epochs` with which it finished.
        weights: the final weights, which a sweep does not retain.
        best_epochs: with early stopping, the epoch of each network's final weights.
        snapshots: (snapshots, columns), the weight history so far.
    """

    curve_points: Array
    state: dict[str, Array] = field(default_factory=dict)
    results: dict[str, Array] = field(default_factory=dict)
    epoch_limit: int | None = None
    weights: Array | None = None
    best_epochs: Array | None = None
    snapshots: Array | None = None

    @property
    def is_finished(self) -> bool:
        return self.epoch_limit is not None

    def prepend_logs(self, earlier: TileCheckpoint) -> None:
        """Insert the curve points and snapshots of the preceding time slices."""
        self.curve_points = np.concatenate([earlier.curve_points, self.curve_points])
        parts = [rows for rows in (earlier.snapshots, self.snapshots) if rows is not None]
        self.snapshots = np.concatenate(parts) if parts else None

    def to_arrays(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {_STATE_PREFIX + name: array for name, array in self.state.items()}
        arrays |= {_RESULTS_PREFIX + name: array for name, array in self.results.items()}
        optional = {
            _EPOCH_LIMIT: self.epoch_limit,
            _FINAL_WEIGHTS: self.weights,
            _BEST_EPOCHS: self.best_epochs,
            _SNAPSHOTS: self.snapshots,
        }
        arrays |= {name: value for name, value in optional.items() if value is not None}
        return arrays | {_CURVE_POINTS: self.curve_points}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        if _CURVE_POINTS not in arrays:
            raise ValueError(f"array {_CURVE_POINTS} is missing")
        return cls(
            curve_points=arrays[_CURVE_POINTS],
            state=_select_by_prefix(arrays, _STATE_PREFIX),
            results=_select_by_prefix(arrays, _RESULTS_PREFIX),
            epoch_limit=int(arrays[_EPOCH_LIMIT]) if _EPOCH_LIMIT in arrays else None,
            weights=arrays.get(_FINAL_WEIGHTS),
            best_epochs=arrays.get(_BEST_EPOCHS),
            snapshots=arrays.get(_SNAPSHOTS),
        )


class Checkpoints:
    """The checkpoints of a run directory. A run in memory saves none.

    Training is deterministic, so a tile whose file is missing or damaged starts again. For the
    same reason these files are not synced to disk, which would slow a job of many small tiles.

    Attributes:
        plans: by population. A resumed run reuses them: they say which networks a tile holds.
        is_resumed: whether plans had been saved before.
    """

    def __init__(self, storage: Storage) -> None:
        self._directory = None
        if isinstance(storage, DirectoryStorage):
            self._directory = storage.get_child(RunFile.CHECKPOINTS)
        self.plans = self._load_plans()
        self.is_resumed = bool(self.plans)

    def discard(self) -> None:
        """Delete every plan and tile, so that training starts from the first epoch."""
        self._delete_files()
        self.plans = {}
        self.is_resumed = False

    def save_plans(self) -> None:
        if self._directory is None:
            return
        self._directory.create_directory()
        stored_plans = {
            key: {name: getattr(plan, attribute) for attribute, name in PLAN_FIELD_NAMES.items()}
            for key, plan in self.plans.items()
        }
        with open_atomic(self._directory.path / PLAN_FILE, durable=False) as file:
            file.write(json.dumps(stored_plans, indent=1).encode() + b"\n")

    def save_tile(self, tile_index: int, checkpoint: TileCheckpoint) -> None:
        if self._directory is None:
            return
        path = self._directory.path / TILE_FILE.format(tile_index)
        with open_atomic(path, durable=False) as file:
            np.savez(file, **checkpoint.to_arrays())

    def load_tile(self, tile_index: int) -> TileCheckpoint | None:
        if self._directory is None or not self.is_resumed:
            return None
        try:
            with self._directory.open_for_reading(TILE_FILE.format(tile_index)) as file:
                archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
                return TileCheckpoint.from_arrays(dict(archive))
        except PARSE_ERRORS:
            return None

    def _load_plans(self) -> dict[str, ExecutionPlan]:
        if self._directory is None:
            return {}
        try:
            stored_plans = json.loads(self._directory.read_bytes(PLAN_FILE))
            return {key: _parse_plan(stored) for key, stored in dict(stored_plans).items()}
        except (*PARSE_ERRORS, TypeError):
            # New plans could assign other networks to the same tile indices.
            self._delete_files()
            return {}

    def _delete_files(self) -> None:
        if self._directory is not None:
            self._directory.delete_file(PLAN_FILE)
            for path in self._directory.path.glob(TILE_FILE.format("*")):
                path.unlink()


def _parse_plan(stored: dict[str, Any] | list[Any]) -> ExecutionPlan:
    if isinstance(stored, list):
        stored = dict(zip(FORMAT_1_PLAN_FIELDS, stored, strict=True))
    fields = {key: stored[name] for key, name in PLAN_FIELD_NAMES.items() if name in stored}
    return ExecutionPlan(**fields)


def _select_by_prefix(arrays: dict[str, Array], prefix: str) -> dict[str, Array]:
    return {
        name.removeprefix(prefix): array
        for name, array in arrays.items()
        if name.startswith(prefix)
    }
