"""What a worker does: train one tile for a time slice, and score it when it has finished."""

from typing import NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.backends.registry import create_trainer
from nnlab.engine.objective import Objective
from nnlab.engine.rng import RandomStreams
from nnlab.engine.training.config import Status
from nnlab.engine.training.trainer import Trainer
from nnlab.engine.training.weight_history import SnapshotRecorder
from nnlab.execution.setups import SetupCache
from nnlab.execution.tiles import Tile
from nnlab.model.held_out import compute_network_scores
from nnlab.model.training_setup import EARLY_STOPPING, TrainingSetup
from nnlab.runs.checkpoints import TileCheckpoint
from nnlab.runs.format import ResultColumn

HYPERPARAMETER_NAMES = ("eta", "alpha", "gamma", "mu", "epsilon")
# The networks in metrics.csv, unless `training.log_every` asks for all of them.
MAX_LOGGED_NETWORKS = 1000
# Just under glibc's maximum mmap threshold of 32 MiB.
MMAP_THRESHOLD_BYTES = 30_000_000


class TileRequest(NamedTuple):
    tile: Tile
    state: dict[str, Array]  # empty to start from the first epoch
    timeout: float  # in seconds
    thread_count: int = 1  # the cores that a compiled kernel may use


class TileResult(NamedTuple):
    checkpoint: TileCheckpoint  # with only the curve points and snapshots of this time slice
    completed_fraction: float


def train_tile(setups: SetupCache, request: TileRequest) -> TileResult:
    """Train until every network has finished, or until the first step after the timeout."""
    _raise_malloc_mmap_threshold()
    tile = request.tile
    setup = setups.get_setup(tile.group, tile.fold)
    epoch_limit = setup.training_config.epochs
    trainer = create_trainer(
        setup.training_config,
        setup.get_objective("train", tile.repeats),
        get_validation_objective(setup, tile),
        tile.plan,
        request.thread_count,
    )
    if request.state:
        # The caller saves its own arrays if this slice is interrupted.
        state = {name: array.copy() for name, array in request.state.items()}
    else:
        state = create_initial_state(trainer, setup, tile)
    if tile.history_plan:
        trainer.recorder = SnapshotRecorder(tile.history_plan, setup.training_config.log_every)
    curve_points = trainer.train_until_timeout(state, request.timeout)
    snapshots = trainer.recorder.get_rows() if trainer.recorder else None

    is_unfinished = trainer.find_unfinished(state)
    if is_unfinished.any():
        fractions = np.where(is_unfinished, state["epoch"] / epoch_limit, 1)
        checkpoint = TileCheckpoint(curve_points, state, snapshots=snapshots)
        return TileResult(checkpoint, float(fractions.mean()))
    weights, results = _compute_results(trainer, setup, tile, state)
    checkpoint = TileCheckpoint(
        curve_points, results=results, epoch_limit=epoch_limit, snapshots=snapshots
    )
    if not tile.group.is_swept:
        checkpoint.weights = weights
        if setup.training_config.stop == "validation":
            checkpoint.best_epochs = state["best_epoch"]
        # Networks at the epoch limit can be trained further by `nnlab resume`.
        if (state["status"] == Status.RUNNING).any():
            checkpoint.state = state
    return TileResult(checkpoint, completed_fraction=1.0)


def _raise_malloc_mmap_threshold() -> None:
    """Free one large block, after which glibc reuses smaller ones instead of unmapping them.

    Otherwise every step returns its arrays to the OS, and the page faults take longer than the
    arithmetic. The effect lasts for the process.
    """
    np.empty(MMAP_THRESHOLD_BYTES, np.uint8)


def get_validation_objective(setup: TrainingSetup, tile: Tile) -> Objective | None:
    """Return the objective that early stopping monitors, or else the one that is only logged."""
    if setup.training_config.stop == "validation":
        return setup.get_objective(EARLY_STOPPING, tile.repeats)
    if "validation" in setup.splits and not tile.group.is_swept:
        return setup.get_objective("validation", tile.repeats)
    return None


def create_initial_state(trainer: Trainer, setup: TrainingSetup, tile: Tile) -> dict[str, Array]:
    experiment = setup.experiment
    hyperparameters = {
        name: np.full(len(tile), getattr(experiment.hyperparameters, name) or 0.0)
        for name in HYPERPARAMETER_NAMES
    }
    if tile.group.is_swept:
        logged_count = 0
    elif setup.training_config.log_every:
        logged_count = experiment.repeats
    else:
        logged_count = MAX_LOGGED_NETWORKS
    weights = tile.initial_weights
    if weights is not None:
        weights = weights[np.arange(len(tile)) % len(weights)]
    return trainer.create_state(
        RandomStreams.from_seed(experiment.seed, tile.repeats),
        hyperparameters | tile.hyperparameters,
        np.where(tile.repeats < logged_count, tile.repeats, -1),
        weights,
    )


@np.errstate(all="ignore")
def _compute_results(
    trainer: Trainer, setup: TrainingSetup, tile: Tile, state: dict[str, Array]
) -> tuple[Array, dict[str, Array]]:
    """Return the final weights, and the tile's columns of results.csv with status codes."""
    weights, status, objective_value = trainer.get_final_result(state)
    scores = {ResultColumn.OBJECTIVE: objective_value}
    scores |= compute_network_scores(setup, weights, tile.repeats)

    weight_counts = np.full(len(tile), setup.network.trainable_weight_count)
    if setup.training_config.prune:
        weight_counts -= ((weights == 0) & setup.network.decay_mask).sum(axis=1)
    has_diverged = status == Status.DIVERGED
    results = {
        ResultColumn.STATUS: status,
        ResultColumn.EPOCHS: state["epoch"],
        ResultColumn.EVALUATIONS: state["evaluations"],
        **{name: np.where(has_diverged, np.nan, values) for name, values in scores.items()},
        ResultColumn.WEIGHT_COUNT: weight_counts,
    }
    if setup.training_config.restart:
        results[ResultColumn.RESTART_COUNT] = state["restarts"]
    return weights, results
