"""Training, validation and test splits: stratified or in time order, never dividing a group."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import SPLITS, Dataset, format_list
from nnlab.data.outliers import exclude_outlying_targets
from nnlab.data.random_streams import DataStreamId
from nnlab.errors import InputError

DEFAULT_FRACTIONS = {"validation": 0.15, "test": 0.2}

SPLIT_SPELLINGS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "validate", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}

# In the order of drawing, so that the test split does not depend on `data.validation`.
_HOLDOUT_STREAMS = {"test": DataStreamId.TEST_SPLIT, "validation": DataStreamId.VALIDATION_SPLIT}

type Seed = int | Sequence[int]


class SplitGroups(NamedTuple):
    """The sets of rows that a split does not divide. An ungrouped row is a group of one."""

    group_of_row: Array  # (rows,)
    sizes: Array  # (groups,)
    strata: Array  # (groups,)


def find_split_groups(dataset: Dataset, rows: Array) -> SplitGroups:
    """Group `rows` by `dataset.split_groups`, and assign each group to a stratum."""
    single_rows = _create_single_row_groups(dataset, rows)
    if dataset.split_groups is None:
        return single_rows
    labels = single_rows.strata
    _, group_of_row, sizes = np.unique(
        dataset.split_groups[rows], return_inverse=True, return_counts=True
    )
    # The stratum of a group with several classes is its rarest class, which most needs spreading.
    frequency_rank = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    strata = np.full(len(sizes), len(frequency_rank))
    np.minimum.at(strata, group_of_row, frequency_rank[labels])
    return SplitGroups(group_of_row, sizes, strata)


def _create_single_row_groups(dataset: Dataset, rows: Array) -> SplitGroups:
    return SplitGroups(
        group_of_row=np.arange(len(rows)),
        sizes=np.ones(len(rows), int),
        strata=np.zeros(len(rows), int) if dataset.labels is None else dataset.labels[rows],
    )


def _interleave_strata(groups: SplitGroups, seed: Seed) -> Array:
    """Return a random order of the groups in which every suffix has the strata in proportion.

    One group of each stratum comes first, so that no class is held out entirely.
    """
    permutation = np.random.default_rng(seed).permutation(len(groups.sizes))
    by_stratum = np.argsort(groups.strata[permutation], kind="stable")
    strata = groups.strata[permutation][by_stratum]
    sizes = groups.sizes[permutation][by_stratum]
    totals = np.bincount(strata, sizes)
    # The number of rows in the earlier groups of the same stratum.
    preceding = np.cumsum(sizes) - sizes - (np.cumsum(totals) - totals)[strata]
    quantiles = np.empty(len(permutation))
    quantiles[by_stratum] = np.where(preceding == 0, 0, (preceding + sizes / 2) / totals[strata])
    return permutation[np.argsort(quantiles, kind="stable")]


def shuffle_stratified(dataset: Dataset, rows: Array, seed: Seed) -> Array:
    """Return `rows` in a random order in which every prefix has the classes in proportion."""
    return rows[_interleave_strata(_create_single_row_groups(dataset, rows), seed)]


def split_holdout(
    dataset: Dataset, rows: Array, fraction: float, seed: Seed
) -> tuple[Array, Array]:
    """Hold out about `fraction` of `rows`: the latest if they have times, else a random sample.

    Returns:
        The retained rows and the held-out rows. Neither is empty if `fraction` is positive and
        there are at least two groups.
    """
    if dataset.times is not None and fraction > 0:
        return _split_latest(rows, find_time_steps(dataset, rows), fraction)
    groups = find_split_groups(dataset, rows)
    if fraction <= 0 or len(groups.sizes) < 2:
        return rows, rows[:0]
    order = _interleave_strata(groups, seed)[::-1]
    stratum_count = np.count_nonzero(np.bincount(groups.strata))
    max_group_count = len(order) - stratum_count or len(order) - 1
    size_errors = np.abs(np.cumsum(groups.sizes[order[:max_group_count]]) - fraction * len(rows))
    is_held_out = np.isin(groups.group_of_row, order[: size_errors.argmin() + 1])
    return rows[~is_held_out], rows[is_held_out]


def find_time_steps(dataset: Dataset, rows: Array) -> Array:
    """Return the rank in time, from 0, of each of `rows`. Rows of one rank are never divided.

    Rows with equal times share a rank. With `data.group`, each group has a rank of its own, in
    the order of the groups' mean times.
    """
    assert dataset.times is not None
    times = dataset.times[rows]
    if dataset.groups is None:
        return np.unique(times, return_inverse=True)[1]
    groups = find_split_groups(dataset, rows)
    mean_times = np.bincount(groups.group_of_row, times) / groups.sizes
    return np.argsort(np.argsort(mean_times, kind="stable"))[groups.group_of_row]


def _split_latest(rows: Array, time_steps: Array, fraction: float) -> tuple[Array, Array]:
    retained_counts = np.cumsum(np.bincount(time_steps))[:-1]
    if not len(retained_counts):
        return rows, rows[:0]
    is_held_out = time_steps > np.abs(retained_counts - (1 - fraction) * len(rows)).argmin()
    return rows[~is_held_out], rows[is_held_out]


def name_split_units(dataset: Dataset) -> str:
    """Return the singular noun for what a split does not divide, for a message."""
    if dataset.groups is not None:
        return "group"
    if dataset.times is not None:
        return "distinct time"
    return "pattern" if dataset.merged_groups is None else "distinct pattern"


def group_rows_by_split(split_names: Array) -> dict[str, Array]:
    """Convert the split name of each row to the row indices of each split."""
    return {split: np.flatnonzero(split_names == split) for split in SPLITS}


def assign_splits(dataset: Dataset) -> Dataset:
    """Complete the splits that came with the data, if any, as `dataset.spec` requests."""
    spec = dataset.spec
    predefined = {name: rows for name, rows in dataset.splits.items() if len(rows)}
    if dataset.splits and "train" not in predefined:
        raise InputError(f"{dataset.description}: no pattern is marked for training.")
    fractions = _resolve_fractions(dataset, predefined)
    splits = {"train": np.arange(len(dataset))} | predefined
    remaining_fraction = 1.0
    for name, stream in _HOLDOUT_STREAMS.items():
        if not (fraction := fractions.get(name)):
            continue
        splits["train"], splits[name] = split_holdout(
            dataset, splits["train"], fraction / remaining_fraction, (spec.seed, stream)
        )
        remaining_fraction -= fraction
        if not len(splits[name]):
            raise InputError(
                f"{dataset.description} has too few {name_split_units(dataset)}s for a {name} "
                f"split. Add more, or set data.{name} to 0."
            )
    messages = list(dataset.messages)
    if dataset.times is not None and any(fractions.values()):
        messages.append("The splits follow data.time: the latest patterns are held out.")
    if dataset.handles_outliers and not dataset.has_raw_targets:
        splits, outlier_messages = exclude_outlying_targets(dataset, splits)
        messages += outlier_messages
    if spec.merge_validation and "validation" in splits:
        splits["train"] = np.union1d(splits["train"], splits.pop("validation"))
    if spec.train_size:
        splits["train"] = _select_training_subset(dataset, splits["train"], spec.train_size)
    return replace(
        dataset,
        splits={name: splits[name] for name in SPLITS if name in splits},
        messages=messages + _describe_absent_classes(dataset, splits["train"]),
        spec=spec.model_copy(update=fractions),
    )


def _resolve_fractions(dataset: Dataset, predefined: dict[str, Array]) -> dict[str, float]:
    """Return the fraction of each held-out split that the data does not define."""
    fractions = {}
    for name, default in DEFAULT_FRACTIONS.items():
        if name in predefined:
            continue
        fraction = getattr(dataset.spec, name)
        if fraction is None:
            fraction = 0.0 if dataset.boolean or predefined else default
        fractions[name] = fraction
    if (total := sum(fractions.values())) >= 1:
        raise InputError(
            f"data.validation + data.test must be less than 1; got {total:g}, which leaves "
            "nothing to train on."
        )
    return fractions


def _select_training_subset(dataset: Dataset, rows: Array, size: int) -> Array:
    if size > len(rows):
        raise InputError(
            f"data.train_size is {size:,}, but the training split has {len(rows):,} patterns."
        )
    if dataset.times is not None:
        return np.sort(rows[np.argsort(dataset.times[rows], kind="stable")[-size:]])
    seed = (dataset.spec.seed, DataStreamId.TRAIN_SUBSET)
    return np.sort(shuffle_stratified(dataset, rows, seed)[:size])


def _describe_absent_classes(dataset: Dataset, training_rows: Array) -> list[str]:
    if dataset.labels is None or dataset.classes is None:
        return []
    counts = np.bincount(dataset.labels[training_rows], minlength=len(dataset.classes))
    if counts.all():
        return []
    names = format_list(dataset.classes[label] for label in np.flatnonzero(counts == 0))
    return [f"No training pattern has the class {names}, so it cannot be learned."]
