"""Deciding which weight snapshots a run keeps, and writing them to history.npz."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnlab import limits
from nnlab.array_types import Array
from nnlab.config import config_to_dict
from nnlab.engine.patterns import Patterns
from nnlab.engine.training.weight_history import COLUMNS, HistoryPlan
from nnlab.execution.worker import MAX_LOGGED_NETWORKS
from nnlab.model.training_setup import TrainingSetup
from nnlab.runs.encoder_file import serialize_encoder
from nnlab.runs.format import RunFile
from nnlab.runs.history import WeightHistory
from nnlab.runs.writer import RunWriter

# The largest network that is recorded by default. A fold ensemble never is: its networks have no
# common training set.
MAX_DEFAULT_WEIGHTS = 2_000
# By default, the first networks are recorded, up to this many weights in total.
DEFAULT_SNAPSHOT_SIZE = 4_000
# A population with this few weights in total gets the dense schedule by default.
MAX_DEFAULT_DENSE_WEIGHTS = 64
# The total under `training.history: true`. One larger network is recorded at the logged epochs.
REQUESTED_SNAPSHOT_SIZE = 20_000
# A figure has this many colors.
MAX_SWEEP_PATHS = 8
MAX_DEFAULT_SWEEP_WEIGHTS = 200
# The number of values in the stored training patterns: by default, and when history is requested.
MAX_DEFAULT_PATTERN_VALUES = 20_000
MAX_REQUESTED_PATTERN_VALUES = 1_000_000


def check_history_size(setup: TrainingSetup) -> None:
    """Raise a config error if `training.history` is true for a network above the limit."""
    weight_count = setup.network.weight_count
    if setup.experiment.training.history and weight_count > limits.MAX_HISTORY_WEIGHTS:
        raise setup.config.create_error(
            "training.history",
            f"needs a network of at most {limits.MAX_HISTORY_WEIGHTS:,} weights; "
            f"got {weight_count:,}. Remove it, or use smaller layers",
        )


def plan_run_history(setup: TrainingSetup, repeats: Array) -> HistoryPlan | None:
    """Return the plan for the tile of a training run that holds the networks `repeats`."""
    experiment = setup.experiment
    is_requested = experiment.training.history
    weight_count = setup.network.weight_count
    if is_requested:
        network_count = max(REQUESTED_SNAPSHOT_SIZE // weight_count, 1)
        is_dense = weight_count <= REQUESTED_SNAPSHOT_SIZE
    elif is_requested is None and weight_count <= MAX_DEFAULT_WEIGHTS and not setup.folds:
        network_count = DEFAULT_SNAPSHOT_SIZE // weight_count
        is_dense = weight_count * experiment.repeats <= MAX_DEFAULT_DENSE_WEIGHTS
    else:
        return None
    is_recorded = repeats < min(network_count, MAX_LOGGED_NETWORKS)
    return HistoryPlan(np.where(is_recorded, repeats, -1), is_dense) if is_recorded.any() else None


def plan_sweep_history(
    setup: TrainingSetup, repeats: Array, settings: Array, *, is_small_sweep: bool
) -> HistoryPlan | None:
    """Return the plan for a tile of a sweep's first fold: network 0 of each setting.

    Args:
        setup: The setup of the tile's networks.
        repeats: (networks,): each network's number within its setting.
        settings: (networks,): each network's setting.
        is_small_sweep: Whether the sweep has no folds and at most `MAX_SWEEP_PATHS` settings.
    """
    is_requested = setup.experiment.training.history
    weight_count = setup.network.weight_count
    if is_requested is None:
        is_enabled = (
            is_small_sweep and weight_count <= MAX_DEFAULT_SWEEP_WEIGHTS and not setup.folds
        )
    else:
        is_enabled = is_requested and weight_count <= REQUESTED_SNAPSHOT_SIZE
    is_recorded = (repeats == 0) & (settings < MAX_SWEEP_PATHS)
    if not (is_enabled and is_recorded.any()):
        return None
    return HistoryPlan(np.where(is_recorded, settings, -1), is_dense=True)


def write_history(writer: RunWriter, tiles: Sequence[tuple[TrainingSetup, Array | None]]) -> None:
    """Write history.npz, if there are snapshots.

    Args:
        writer: The run.
        tiles: Each tile's setup and snapshot rows. A history has one weight space, so tiles whose
            network, error function or data differ from those of the first are omitted.
    """
    recorded = [(setup, rows) for setup, rows in tiles if rows is not None]
    if not recorded:
        return
    first_setup = recorded[0][0]
    model = _describe_model(first_setup)
    rows = _select_rows(
        np.concatenate(
            [
                rows
                for setup, rows in recorded
                if setup is first_setup
                or (setup.dataset is first_setup.dataset and _describe_model(setup) == model)
            ]
        )
    )
    if not len(rows):
        return
    columns = dict(zip(COLUMNS, rows.T, strict=False))
    weights = rows[:, len(COLUMNS) :].astype(first_setup.experiment.dtype)
    history = WeightHistory(
        path=columns["path"].astype(np.int64),
        epoch=columns["epoch"].astype(np.int64),
        gamma=columns["gamma"],
        mu=columns["mu"],
        weights=first_setup.network.to_named_arrays(weights),
        model=model,
        patterns=_select_patterns(first_setup),
        pattern_count=len(first_setup.splits["train"]),
    )
    writer.write_arrays(RunFile.HISTORY, history.to_arrays())


def _describe_model(setup: TrainingSetup) -> dict[str, Any]:
    experiment = setup.experiment
    return {
        "architecture": [config_to_dict(layer) for layer in experiment.architecture or ()],
        "error": experiment.error,
        "encoder": serialize_encoder(setup.encoder),
    }


def _select_rows(rows: Array) -> Array:
    """Sort the rows by path and epoch, without duplicates, obsolete rows or incomplete paths."""
    rows = rows[np.lexsort((rows[:, COLUMNS.index("epoch")], rows[:, COLUMNS.index("path")]))]
    columns = dict(zip(COLUMNS, rows.T, strict=False))
    path, epoch = columns["path"], columns["epoch"]
    is_last = np.diff(path, append=-1) != 0
    is_selected = (columns["is_scheduled"] > 0) | is_last
    # A run that an earlier version began has no snapshots of its first epochs.
    is_selected &= np.isin(path, path[epoch == 0])
    rows, path, epoch = rows[is_selected], path[is_selected], epoch[is_selected]
    return rows[(np.diff(path, append=-1) != 0) | (np.diff(epoch, append=-1) != 0)]


def _select_patterns(setup: TrainingSetup) -> Patterns | None:
    """Return the encoded training patterns that the error surface needs, if they may be stored."""
    dataset = setup.dataset
    if dataset.per_network:
        return None
    patterns = setup.get_objective("train").patterns
    value_count = patterns.x.size + patterns.t.size
    if not setup.experiment.training.history and value_count > MAX_DEFAULT_PATTERN_VALUES:
        return None
    if dataset.has_tangents and patterns.tangents is None and patterns.x[0, 0].size == 1:
        # The fitted curve shows the desired slopes even where they are not trained on.
        patterns = setup.encoder.encode(
            dataset, setup.splits["train"], patterns.x.dtype, tangents=True
        )
    value_count += 0 if patterns.tangents is None else patterns.tangents.size
    max_count = MAX_REQUESTED_PATTERN_VALUES * len(patterns) // value_count
    return patterns.sample_evenly(max(max_count, 1))
