import numpy as np
import pandas as pd
import pytest
from PIL import Image

from nnlab.data import make_folds


def assert_copies_are_undivided(dataset, originals):
    partitions = [list(dataset.splits.values())]
    partitions += make_folds(dataset, np.arange(len(dataset)), 4, 1, 0)
    for parts in partitions:
        assert sum(len(set(originals[rows])) for rows in parts) == len(set(originals))


@pytest.mark.parametrize("copy_count", [3, 240])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_copied_table_rows_stay_in_one_split_and_fold(load_csv, rng, copy_count, task):
    frame = pd.DataFrame(rng.normal(size=(60, 4)).round(2), columns=list("abcy"))
    frame["town"] = rng.choice(["Bern", "Chur"], 60)
    frame.loc[::7, "a"] = np.nan
    if task == "classification":
        frame["y"] = rng.choice(["up", "down"], 60)
    originals = rng.permutation(np.r_[:60, rng.integers(60, size=copy_count)])
    dataset = load_csv(frame.iloc[originals].to_csv(index=False), validation=0.2, test=0.3)
    assert_copies_are_undivided(dataset, originals)
    assert any(message.startswith(f"{copy_count} of the") for message in dataset.messages)


@pytest.mark.parametrize("shape", [(5,), (6, 6)])
def test_copied_array_patterns_stay_in_one_split_and_fold(load_npz, rng, shape):
    originals = rng.permutation(np.arange(150) % 50)
    x = rng.integers(256, size=(50, *shape), dtype=np.uint8)
    dataset = load_npz({"x": x[originals], "t": originals % 2}, test=0.3)
    assert_copies_are_undivided(dataset, originals)


def test_copied_image_files_stay_in_one_split_and_fold(load_data, rng, tmp_path):
    originals = np.arange(60) // 3
    for index, pixels in enumerate(rng.integers(256, size=(20, 4, 4), dtype=np.uint8)[originals]):
        directory = tmp_path / ("a" if index < 30 else "b")
        directory.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(directory / f"{index}.png")
    assert_copies_are_undivided(load_data("images", path=str(tmp_path)), originals)


@pytest.mark.parametrize(("row_count", "column_count"), [(40, 3), (2000, 3), (300, 6), (300, 12)])
@pytest.mark.parametrize("is_deterministic", [False, True])
def test_rows_that_coincide_by_chance_stay_independent(
    load_npz, rng, row_count, column_count, is_deterministic
):
    x = rng.integers(2, size=(row_count, column_count))
    t = x[:, 0] ^ x[:, 1] if is_deterministic else rng.integers(2, size=row_count)
    assert len(np.unique(np.c_[x, t], axis=0)) < row_count
    assert load_npz({"x": x, "t": t}).split_groups is None


@pytest.mark.parametrize("seed", range(5))
def test_rounded_measurements_that_coincide_stay_independent(load_npz, seed):
    t = np.arange(60) % 3
    x = np.random.default_rng(seed).normal(2 * t[:, None], 0.3, (60, 2)).round(1)
    assert len(np.unique(x, axis=0)) < 60
    assert load_npz({"x": x, "t": t}).split_groups is None


def test_correlated_columns_with_varying_labels_stay_independent(load_npz, rng):
    towns = rng.normal(size=(20, 4))[rng.integers(20, size=600)]
    assert load_npz({"x": towns, "t": rng.integers(2, size=600)}).split_groups is None


def test_groups_that_share_a_copy_are_merged(load_csv, rng):
    frame = pd.DataFrame(rng.normal(size=(80, 3)), columns=list("aby"))
    frame.iloc[79] = frame.iloc[0]
    frame["owner"] = np.arange(80) // 2
    groups = load_csv(frame.to_csv(index=False), group="owner").split_groups
    assert len(set(groups[[0, 1, 78, 79]])) == 1
    assert len(set(groups)) == 39


def test_copies_across_predefined_splits_are_reported(load_npz, rng):
    x = rng.normal(size=(40, 3))
    t = np.arange(40) % 2
    dataset = load_npz({"x_train": x[:30], "y_train": t[:30], "x_test": x[26:], "y_test": t[26:]})
    assert len(dataset.splits["test"]) == 14
    assert "test split has 4 copies" in dataset.messages[-1]


def test_random_labels_of_copied_rows_are_not_predictable(train_briefly, rng, tmp_path):
    originals = np.arange(1000) % 200
    x = rng.normal(size=(200, 20))
    np.savez(tmp_path / "data.npz", x=x[originals], t=rng.integers(2, size=200)[originals])
    data = {"kind": "arrays", "path": str(tmp_path / "data.npz"), "test": 0.3}
    model = {"architecture": [{"size": 32, "activation": "tanh"}, {}], "backend": "numpy"}
    accuracies = [
        train_briefly(data | keys, **model)[1]["summary"]["means"]["test_accuracy"]
        for keys in ({}, {"duplicates": "independent"})
    ]
    assert accuracies[0] < 0.7
    assert accuracies[1] > 0.9


@pytest.mark.parametrize(
    ("row_count", "column_count", "copy_count"), [(40, 1, 10), (20, 2, 50), (8, 2, 50), (6, 6, 20)]
)
def test_copies_of_few_rows_or_columns_are_grouped(
    load_npz, rng, row_count, column_count, copy_count
):
    originals = np.arange(row_count * copy_count) % row_count
    x = rng.normal(size=(row_count, column_count))
    dataset = load_npz({"x": x[originals], "t": originals % 2})
    np.testing.assert_array_equal(dataset.split_groups, originals)


def test_one_column_of_regular_levels_stays_independent(load_npz):
    levels = np.arange(400) % 40
    assert load_npz({"x": levels[:, None] / 10, "t": levels // 20}).split_groups is None


def test_copies_of_too_few_rows_are_reported(load_npz, rng):
    originals = np.arange(40) % 4
    dataset = load_npz({"x": rng.normal(size=(4, 20))[originals], "t": originals % 2})
    assert "copies of only 4" in dataset.messages[-1]
