"""Cross-validation folds: stratified or forward in time, never dividing a group."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import Dataset, format_list
from nnlab.data.random_streams import DataStreamId
from nnlab.data.splits import SplitGroups, find_split_groups, find_time_steps, name_split_units
from nnlab.errors import InputError


@dataclass(eq=False)
class Folds:
    """A sequence of (training rows, scored rows), for each fold of each round.

    The items are computed on demand, so that leave-one-out needs only linear memory.
    """

    rows: Array
    groups: SplitGroups
    count: int  # folds in one round
    rounds: int
    seed: int
    messages: list[str]
    # (rows,): for time-ordered data, the period of each row, from 0 to `count`. Fold k trains on
    # the periods up to k, and scores period k + 1.
    periods: Array | None = None
    # The last round that was used, and the fold of each row in it.
    _cached_round: tuple[int, Array] | None = field(default=None, init=False)

    def __len__(self) -> int:
        return self.count * self.rounds

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> tuple[Array, Array]:
        round_index, fold = divmod(range(len(self))[index], self.count)
        if self.periods is not None:
            return self.rows[self.periods <= fold], self.rows[self.periods == fold + 1]
        cached = self._cached_round
        if cached is None or cached[0] != round_index:
            cached = round_index, self._assign_groups(round_index)[self.groups.group_of_row]
            self._cached_round = cached
        is_scored = cached[1] == fold
        return self.rows[~is_scored], self.rows[is_scored]

    def _assign_groups(self, round_index: int) -> Array:
        """Return the fold of each group."""
        sizes, strata = self.groups.sizes, self.groups.strata
        fold_of_group = np.arange(len(sizes))
        if self.count == len(sizes):
            return fold_of_group
        rng = np.random.default_rng((self.seed, DataStreamId.FOLDS, round_index))
        # Large groups go first, with jitter: a strict order would give every round the same folds.
        order = np.lexsort((-sizes * rng.uniform(0.5, 1.5, len(sizes)), strata))
        if sizes.min() == sizes.max():
            fold_of_group[order] = np.arange(len(order)) % self.count
            return fold_of_group
        fold_sizes = np.zeros(self.count, int)
        stratum_sizes = np.zeros((strata.max() + 1, self.count), int)
        for group in order:
            # The fold with the fewest rows of this stratum; among those, the smallest.
            fold = (stratum_sizes[strata[group]] * len(self.rows) + fold_sizes).argmin()
            fold_of_group[group] = fold
            stratum_sizes[strata[group], fold] += sizes[group]
            fold_sizes[fold] += sizes[group]
        return fold_of_group


def make_folds(
    dataset: Dataset, rows: Array, folds: int | Literal["leave_one_out"], rounds: int, seed: int
) -> Folds:
    """Divide `rows` into cross-validation folds.

    Args:
        dataset: The data, whose labels, groups and times are respected.
        rows: The row indices to divide.
        folds: The number of folds. `leave_one_out` makes one for each group, or for each row.
        rounds: How many times the rows are divided, each time differently.
        seed: `data.seed`.
    """
    groups = find_split_groups(dataset, rows)
    if dataset.times is not None:
        periods = _assign_periods(dataset, rows, folds, rounds)
        return Folds(
            rows=rows,
            groups=groups,
            count=int(periods.max()),
            rounds=1,
            seed=seed,
            messages=[],
            periods=periods,
        )
    group_count = len(groups.sizes)
    noun = name_split_units(dataset)
    fold_count = group_count if folds == "leave_one_out" else folds
    if not 2 <= fold_count <= group_count:
        raise InputError(
            f"sweep.folds is {folds}, but must lie between 2 and the number of {noun}s "
            f"outside the test split, which is {group_count:,}."
        )
    messages = []
    if dataset.labels is not None and dataset.classes is not None:
        pairs = np.unique(dataset.labels[rows].astype(np.int64) * group_count + groups.group_of_row)
        class_sizes = np.bincount(pairs // group_count)  # in groups
        min_size = 2 if folds == "leave_one_out" else fold_count
        for size in np.unique(class_sizes[(class_sizes > 0) & (class_sizes < min_size)]):
            labels = np.flatnonzero(class_sizes == size)
            names = format_list(dataset.classes[label] for label in labels)
            subject = f"The class {names}" if len(labels) == 1 else f"Each of the classes {names}"
            messages.append(
                f"{subject} has one {noun}, so the fold scoring it cannot learn it."
                if size == 1
                else f"{subject} has {size} {noun}s for {fold_count} folds, "
                "so some folds do not score it."
            )
    return Folds(
        rows=rows, groups=groups, count=fold_count, rounds=rounds, seed=seed, messages=messages
    )


def _assign_periods(
    dataset: Dataset, rows: Array, folds: int | Literal["leave_one_out"], rounds: int
) -> Array:
    """Divide time-ordered rows into consecutive periods, one more than there are folds."""
    if rounds > 1:
        raise InputError(
            f"sweep.rounds must be 1 with data.time, whose folds are not random; got {rounds}."
        )
    time_steps = find_time_steps(dataset, rows)
    step_count = int(time_steps.max()) + 1
    fold_count = step_count // 2 if folds == "leave_one_out" else folds
    if not 2 <= fold_count < step_count:
        raise InputError(
            f"sweep.folds is {folds}, but with data.time it needs at least "
            f"{4 if folds == 'leave_one_out' else fold_count + 1} {name_split_units(dataset)}s "
            f"outside the test split; there are {step_count:,}."
        )
    if folds == "leave_one_out":
        # Each step of the later half is predicted from all that precede it.
        return np.maximum(time_steps - (step_count - fold_count) + 1, 0)
    return time_steps * (fold_count + 1) // step_count
