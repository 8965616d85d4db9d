"""A tile is the unit of work that a worker receives: some networks of one population."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import uuid4

import numpy as np

from nnlab.array_types import Array
from nnlab.config import Config
from nnlab.data import Dataset, Folds
from nnlab.engine.backends.selection import ExecutionPlan
from nnlab.engine.training.weight_history import HistoryPlan
from nnlab.model.training_setup import TrainingSetup


class DataSource(NamedTuple):
    """A dataset with the splits or folds that a job uses. Each worker receives it once."""

    dataset: Dataset
    splits: dict[str, Array]
    folds: Folds | None = None


@dataclass(frozen=True)
class NetworkGroup:
    """Networks that differ only in their seeds, folds and numeric hyperparameters.

    Attributes:
        config: the experiment that they share.
        source_index: their data, among the job's sources.
        is_swept: whether they belong to a sweep, which retains only their scores, and stops early
            on no pattern that it scores.
        key: identifies the group in other processes too.
    """

    config: Config
    source_index: int = 0
    is_swept: bool = False
    key: bytes = field(default_factory=lambda: uuid4().bytes)


@dataclass(frozen=True)
class Tile:
    """Networks that are trained together, on the leading axis of each array.

    Attributes:
        index: names its checkpoint.
        repeats: (networks,), the index of each network's random streams.
        initial_weights: (1 or networks, weights), from `init.path`, which a remote worker
            cannot read.
        hyperparameters: (networks,) for each hyperparameter that differs from the config's.
        history_plan: the networks whose weights are recorded during training, if any.
    """

    index: int
    group: NetworkGroup
    plan: ExecutionPlan
    repeats: Array
    initial_weights: Array | None
    fold: int = 0
    hyperparameters: dict[str, Array] = field(default_factory=dict)
    history_plan: HistoryPlan | None = None

    def __len__(self) -> int:
        return len(self.repeats)


def split_network_indices(network_count: int, tile_size: int) -> Iterator[Array]:
    for start in range(0, network_count, tile_size):
        yield np.arange(start, min(start + tile_size, network_count))


def select_initial_weights(setup: TrainingSetup, repeats: Array) -> Array | None:
    """Return the weights from `init.path`: one row for all of `repeats`, or a row for each."""
    weights = setup.initial_weights
    return weights if weights is None or len(weights) == 1 else weights[repeats]
