"""Fold ensembles: each network validates on a fold of its own, and trains on the others."""

from dataclasses import replace

import numpy as np

from nnlab.array_types import Array
from nnlab.config import Config
from nnlab.data import Dataset, make_folds
from nnlab.data.splits import find_split_groups
from nnlab.engine.patterns import Patterns


class FoldAssignment:
    """The folds of `training.folds`. Network n validates on fold n modulo their number.

    Args:
        config: An experiment with `training.folds`.
        dataset: The data, whose labels and groups the folds respect.
        rows: The rows to divide.

    Attributes:
        held_out_rows: The rows that at least one of the experiment's networks validates on.
    """

    def __init__(self, config: Config, dataset: Dataset, rows: Array) -> None:
        experiment = config.experiment
        assert experiment.training.folds
        if dataset.per_network:
            raise config.create_error(
                "training.folds", f"{dataset.spec.kind} data differs for each network. Remove it"
            )
        group_count = len(find_split_groups(dataset, rows).sizes)
        if group_count < 2:
            raise config.create_error(
                "training.folds", "needs at least 2 training rows or groups; got 1. Remove it"
            )
        self.rows = rows
        self.fold_count = min(experiment.training.folds, group_count)
        self._fold_of_row = np.full(len(dataset), -1)
        folds = make_folds(dataset, rows, self.fold_count, 1, dataset.spec.seed)
        for fold, (_, validation_rows) in enumerate(folds):
            self._fold_of_row[validation_rows] = fold
        self._fold_sizes = np.bincount(self._fold_of_row[rows])
        self.held_out_rows = rows[self._fold_of_row[rows] < experiment.repeats]

    def get_held_out_mask(self, network_indices: Array, rows: Array) -> Array:
        """Return (networks, rows): whether each row is in each network's validation fold."""
        return self._fold_of_row[rows] == network_indices[:, None] % self.fold_count

    def select_patterns(
        self, patterns: Patterns, network_indices: Array, *, held_out: bool
    ) -> Patterns:
        """Give each network its own training or validation set.

        Args:
            patterns: One set, with a pattern for each of `self.rows`.
            network_indices: (networks,).
            held_out: Whether to select the validation folds, or else their complements.

        Returns:
            One set for each network, padded with patterns of weight 0. The padded size is that
            of the largest set of any fold, so that a network's result is independent of its tile.
        """
        is_selected = self.get_held_out_mask(network_indices, self.rows) == held_out
        size = self._fold_sizes.max() if held_out else len(self.rows) - self._fold_sizes.min()
        indices = np.array([np.resize(np.flatnonzero(mask), size) for mask in is_selected])
        selected = patterns.select_rows(indices)
        weights = (np.arange(size) < is_selected.sum(axis=1)[:, None]).astype(patterns.x.dtype)
        if selected.weights is not None:
            weights *= selected.weights
        return replace(selected, weights=weights)
