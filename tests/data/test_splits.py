import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnlab.data import Dataset, make_folds, split_holdout
from nnlab.errors import InputError


def create_labelled_dataset(counts, groups=None):
    """Sorted by label."""
    labels = np.repeat(np.arange(len(counts)), counts)
    names = [f"class{number}" for number in range(len(counts))]
    return Dataset("test", labels[:, None], classes=names, labels=labels, groups=groups)


@pytest.fixture
def sorted_rows():
    return {"x": np.arange(200.0), "t": np.repeat(["a", "b", "c"], [120, 60, 20])}


def test_splits_are_stratified_and_disjoint(load_npz, sorted_rows):
    dataset = load_npz(sorted_rows, validation=0.15, test=0.2)
    counts = {name: np.bincount(dataset.labels[r]).tolist() for name, r in dataset.splits.items()}
    assert counts == {"train": [78, 39, 13], "validation": [18, 9, 3], "test": [24, 12, 4]}
    assert sorted(np.concatenate(list(dataset.splits.values()))) == list(range(200))


def test_test_split_depends_only_on_seed_and_fraction(load_npz, sorted_rows):
    def get_test_rows(**keys):
        return load_npz(sorted_rows, test=0.2, **keys).splits["test"].tolist()

    assert (
        get_test_rows()
        == get_test_rows(validation=0.3)
        == get_test_rows(validation=0.1, train_size=9)
    )
    assert get_test_rows() != get_test_rows(seed=1)


def test_train_size_subsets_are_stratified_and_nested(load_npz, sorted_rows):
    tiny, small, large = (load_npz(sorted_rows, train_size=size) for size in (3, 20, 100))
    assert tiny.labels[tiny.splits["train"]].tolist() == [0, 1, 2]
    assert np.bincount(small.labels[small.splits["train"]]).tolist() == [12, 6, 2]
    assert set(small.splits["train"]) < set(large.splits["train"])


def test_merge_validation_adds_rows_to_training(load_npz, sorted_rows):
    splits = load_npz(sorted_rows, validation=0.2, test=0.2, merge_validation=True).splits
    assert {name: len(rows) for name, rows in splits.items()} == {"train": 160, "test": 40}


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"validation": 0.5, "test": 0.5}, "nothing to train on"), ({"train_size": 201}, "has 200")],
)
def test_impossible_splits_are_rejected(load_npz, sorted_rows, keys, message):
    with pytest.raises(InputError, match=message):
        load_npz(sorted_rows, **keys)


@pytest.mark.parametrize("seed", range(20))
def test_holdout_keeps_every_class_in_training(seed):
    dataset = create_labelled_dataset([30, 2, 1])
    retained, held_out = split_holdout(dataset, np.arange(33), 0.7, seed)
    assert set(dataset.labels[retained]) == {0, 1, 2} and len(held_out) == 23


@pytest.mark.parametrize("seed", range(10))
def test_groups_are_not_divided_between_splits_or_folds(seed):
    groups = np.random.default_rng(seed).integers(30, size=300)
    dataset, rows = create_labelled_dataset([200, 100], groups), np.arange(20, 300)
    retained, held_out = split_holdout(dataset, rows, 0.25, seed)
    assert abs(len(held_out) - 70) < 12
    for retained, held_out in [(retained, held_out), *make_folds(dataset, rows, 4, 2, seed)]:  # noqa: B020
        assert not set(groups[retained]) & set(groups[held_out])
        assert sorted([*retained, *held_out]) == list(rows) and abs(len(held_out) - 70) < 20


def test_folds_are_stratified_and_score_each_row_once_per_round():
    dataset = create_labelled_dataset([50, 25, 5])
    folds = pickle.loads(pickle.dumps(make_folds(dataset, np.arange(80), 5, 2, 0)))
    scored = [rows for _, rows in folds]
    assert len(folds) == 10 and not folds.messages
    assert all(np.bincount(dataset.labels[rows]).tolist() == [10, 5, 1] for rows in scored)
    assert sorted(np.concatenate(scored[:5])) == sorted(np.concatenate(scored[5:])) == [*range(80)]
    assert {tuple(rows) for rows in scored[:5]}.isdisjoint(map(tuple, scored[5:]))
    assert folds[2][1].tolist() == scored[2].tolist()


def test_leave_one_out_scores_one_row_or_group():
    rows = np.arange(6)
    by_row = make_folds(create_labelled_dataset([3, 3]), rows, "leave_one_out", 1, 0)
    by_group = make_folds(create_labelled_dataset([3, 3], rows % 3), rows, "leave_one_out", 1, 0)
    assert [scored.tolist() for _, scored in by_row] == [[row] for row in rows]
    assert [scored.tolist() for _, scored in by_group] == [[0, 3], [1, 4], [2, 5]]


def test_class_with_fewer_rows_than_folds_is_reported():
    messages = make_folds(create_labelled_dataset([20, 3, 1]), np.arange(24), 5, 1, 0).messages
    assert "'class2' has one pattern" in messages[0] and "'class1' has 3 patterns" in messages[1]
    with pytest.raises(InputError, match="which is 4"):
        make_folds(create_labelled_dataset([2, 2]), np.arange(4), 5, 1, 0)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(
    class_sizes=st.lists(st.integers(1, 30), min_size=1, max_size=4),
    group_count=st.none() | st.integers(1, 20),
    fraction=st.floats(0.05, 0.95),
    fold_count=st.integers(2, 6),
    seed=st.integers(0, 2**32),
)
def test_split_invariants_hold_for_random_labels_and_groups(
    class_sizes, group_count, fraction, fold_count, seed
):
    rows = np.arange(sum(class_sizes))
    groups = rows
    if group_count:
        groups = np.random.default_rng(seed).integers(group_count, size=len(rows))
    dataset = create_labelled_dataset(class_sizes, groups if group_count else None)
    distinct_group_count = len(set(groups))

    partitions = [split_holdout(dataset, rows, fraction, seed)]
    np.testing.assert_array_equal(partitions[0][1], split_holdout(dataset, rows, fraction, seed)[1])
    if distinct_group_count >= fold_count:
        folds = list(make_folds(dataset, rows, fold_count, 1, seed))
        assert sorted(np.concatenate([scored for _, scored in folds])) == list(rows)
        partitions += folds
    for retained, held_out in partitions:
        assert sorted([*retained, *held_out]) == list(rows)
        assert set(groups[retained]).isdisjoint(groups[held_out])
        assert len(retained) > 0
        assert len(held_out) > 0 or distinct_group_count == 1
    if not group_count and max(class_sizes) > 1:
        assert set(dataset.labels[partitions[0][0]]) == set(dataset.labels)
