from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnlab.config.schema.data import Data
from nnlab.data import Dataset, make_folds, split_holdout
from nnlab.data.splits import assign_splits
from nnlab.errors import InputError


def create_series(times, groups=None, **keys):
    x = np.zeros((len(times), 1))
    spec = Data.model_construct(kind="table", **keys)
    return Dataset("series", x, "values", spec, t=x, times=np.array(times, float), groups=groups)


def test_latest_rows_are_the_test_split_and_validation_precedes_them(rng):
    dataset = assign_splits(create_series(rng.permutation(100)))
    times = {name: sorted(dataset.times[rows]) for name, rows in dataset.splits.items()}
    assert times == {
        "train": list(range(65)),
        "validation": list(range(65, 80)),
        "test": list(range(80, 100)),
    }


def test_train_size_keeps_the_latest_training_rows():
    dataset = assign_splits(create_series(range(100), train_size=5))
    assert dataset.splits["train"].tolist() == [60, 61, 62, 63, 64]


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(
    times=st.lists(st.integers(0, 30), min_size=8, max_size=60).filter(lambda t: len(set(t)) > 6),
    fraction=st.floats(0.05, 0.95),
    folds=st.integers(2, 6) | st.just("leave_one_out"),
)
def test_scored_rows_are_always_later_than_training_rows(times, fraction, folds):
    dataset = create_series(times)
    rows = np.arange(len(times))
    fold_rows = list(make_folds(dataset, rows, folds, 1, 0))
    assert len(fold_rows) == (len(set(times)) // 2 if folds == "leave_one_out" else folds)
    for earlier, later in [split_holdout(dataset, rows, fraction, 0), *fold_rows]:
        assert dataset.times[earlier].max() < dataset.times[later].min()
        assert set(earlier) == set(rows[dataset.times < dataset.times[later].min()])
    scored = np.concatenate([later for _, later in fold_rows])
    assert sorted([*fold_rows[0][0], *scored]) == list(rows)


def test_groups_stay_undivided_and_are_ordered_by_mean_time():
    groups = np.arange(40) % 10
    dataset = create_series(np.arange(40) // 10 - groups, groups)
    _, held_out = split_holdout(dataset, np.arange(40), 0.2, 0)
    assert sorted(groups[held_out]) == [0] * 4 + [1] * 4


def test_times_are_part_of_the_fingerprint():
    dataset = create_series(range(10))
    assert dataset.fingerprint != replace(dataset, times=dataset.times[::-1]).fingerprint


def test_invalid_time_splits_are_rejected():
    with pytest.raises(InputError, match="too few distinct times"):
        assign_splits(create_series([1] * 20))
    with pytest.raises(InputError, match=r"rounds must be 1 with data\.time"):
        make_folds(create_series(range(20)), np.arange(20), 3, 2, 0)
    with pytest.raises(InputError, match=r"at least 6 distinct times .* there are 3"):
        make_folds(create_series([1, 2, 3] * 5), np.arange(15), 5, 1, 0)
