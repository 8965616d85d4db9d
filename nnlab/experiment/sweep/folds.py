"""The rows on which a sweep trains and scores its settings. The test split is never among them."""

import numpy as np

from nnlab.config import Config, schema
from nnlab.data import Dataset, make_folds
from nnlab.execution.tiles import DataSource

DEFAULT_FOLD_COUNT = 5
MAX_INSPECTED_FOLDS = 20


def create_data_source(config: Config, sweep: schema.Sweep, dataset: Dataset) -> DataSource:
    """Return `dataset` with the folds that `sweep` asks for, or with its own splits."""
    splits = {name: rows for name, rows in dataset.splits.items() if name != "test"}
    has_train_size = dataset.spec.train_size is not None
    folds = sweep.folds
    # A truth table, or patterns written in the config, are the whole task: none is held out.
    if folds is None and not (dataset.boolean or dataset.spec.kind == "patterns"):
        # Folds over all the rows would undo `train_size`.
        folds = "validation" if has_train_size and "validation" in splits else DEFAULT_FOLD_COUNT
    if folds == "validation" and "validation" not in splits:
        raise config.create_error(
            "sweep.folds", "there is no validation split to score. Set `data.validation: 0.2`"
        )
    if sweep.rounds > 1 and not isinstance(folds, int):
        raise config.create_error(
            "sweep.rounds", "has no effect unless `sweep.folds` is a number. Remove it"
        )
    if folds is None or folds == "validation":
        return DataSource(dataset, splits)
    rows = splits["train"] if has_train_size else np.sort(np.concatenate(list(splits.values())))
    return DataSource(
        dataset, splits, make_folds(dataset, rows, folds, sweep.rounds, dataset.spec.seed)
    )


def list_folds_to_inspect(source: DataSource) -> list[int]:
    """Return the folds in which to look for a category that is scored but not trained on.

    Each look fits an encoder, so inspecting every fold of leave-one-out would take quadratic time.
    """
    dataset, _, folds = source
    if folds is None:
        return [0]
    group_count = len(folds.groups.sizes)
    if folds.count <= MAX_INSPECTED_FOLDS or folds.count != group_count:
        return list(range(min(folds.count, MAX_INSPECTED_FOLDS)))
    # Fold n scores group n, and so has an unseen category only if no other group has it.
    candidates: set[int] = set()
    for index, column in enumerate(dataset.columns or []):
        if column.kind == "category":
            codes = dataset.x[folds.rows, ..., index].reshape(len(folds.rows), -1)
            row_indices, _ = is_present = np.nonzero(~np.isnan(codes))
            group_indices = folds.groups.group_of_row[row_indices]
            pairs = np.unique(codes[is_present].astype(int) * group_count + group_indices)
            pair_codes, pair_groups = np.divmod(pairs, group_count)
            candidates.update(pair_groups[np.bincount(pair_codes)[pair_codes] == 1].tolist())
    return sorted(candidates)[:MAX_INSPECTED_FOLDS]
