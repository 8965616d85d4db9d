"""Building the training setup of each group and fold, and caching the most recent ones."""

import threading
from collections import OrderedDict

from nnlab.data import split_holdout
from nnlab.data.random_streams import DataStreamId
from nnlab.data.splits import DEFAULT_FRACTIONS
from nnlab.execution.tiles import DataSource, NetworkGroup
from nnlab.model.training_setup import TrainingSetup

# A population's tiles are consecutive, and each setup holds an encoded copy of the data.
MAX_CACHED_SETUPS = 3


class SetupCache:
    """A job's data, and the setups built from it most recently. It is thread-safe."""

    def __init__(self, sources: list[DataSource]) -> None:
        self.sources = sources
        self._setups = OrderedDict[tuple[bytes, int], TrainingSetup]()
        self._lock = threading.Lock()

    def get_setup(self, group: NetworkGroup, fold: int = 0) -> TrainingSetup:
        key = group.key, fold
        with self._lock:
            if key not in self._setups:
                self._setups[key] = build_setup(self.sources[group.source_index], group, fold)
            self._setups.move_to_end(key)
            if len(self._setups) > MAX_CACHED_SETUPS:
                self._setups.popitem(last=False)
            return self._setups[key]


def build_setup(source: DataSource, group: NetworkGroup, fold: int = 0) -> TrainingSetup:
    """Fit the encoder and build the network on the training rows of one fold."""
    dataset, splits, folds = source
    if folds is not None:
        train_rows, scored_rows = folds[fold]
        splits = {"train": train_rows, "validation": scored_rows}
    if not group.is_swept or "validation" not in splits:
        return TrainingSetup(group.config, dataset, splits, splits.get("validation"))
    training = group.config.experiment.training
    if training.stop != "validation" or training.folds:
        return TrainingSetup(group.config, dataset, splits, None)
    # A sweep scores the validation rows, so early stopping takes rows from the training split.
    fraction = dataset.spec.validation or DEFAULT_FRACTIONS["validation"]
    seed = (dataset.spec.seed, DataStreamId.EARLY_STOPPING_SPLIT)
    train_rows, held_out_rows = split_holdout(dataset, splits["train"], fraction, seed)
    early_stopping_rows = held_out_rows if len(held_out_rows) else None
    return TrainingSetup(group.config, dataset, splits | {"train": train_rows}, early_stopping_rows)
