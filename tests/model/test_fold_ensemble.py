"""`training.folds`: what each network trains on, and which networks predict each row."""

import numpy as np
import pandas as pd
import pytest

import nnlab

pytestmark = pytest.mark.usefixtures("isolated_directory")

LINEAR = {"architecture": ["linear"], "optimizer": "lbfgs", "backend": "numpy"}


def create_table(row_count):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(row_count, 2)), columns=["a", "b"])
    return table.assign(y=table["a"] - 2 * table["b"] + rng.normal(size=row_count))


def train_folds(table, folds, repeats, **overrides):
    overrides |= {"training.folds": folds, "data.test": 0, "data.scale": "none"}
    return nnlab.train(LINEAR, overrides, data=table, target="y", repeats=repeats)


def test_out_of_fold_predictions_match_leave_one_out_least_squares():
    table = create_table(9)
    run = train_folds(table, 9, 9, **{"training.stop": "never"})
    design = np.column_stack([table["a"], table["b"], np.ones(9)])
    expected = [
        design[row] @ np.linalg.lstsq(np.delete(design, row, 0), table["y"].drop(row))[0]
        for row in range(9)
    ]
    predictions = pd.read_csv(run.path / "predictions.csv")
    np.testing.assert_allclose(predictions["actual"], table["y"])
    np.testing.assert_allclose(predictions["predicted"], expected, atol=1e-5)


def test_padding_of_unequal_folds_has_no_weight():
    table = create_table(11)
    run = train_folds(table, 3, 3, **{"training.stop": "never"})
    squared_errors = (run.results["validation_rmse"] ** 2 * [4, 4, 3]).sum()
    predictions = pd.read_csv(run.path / "predictions.csv")
    expected = ((predictions["predicted"] - predictions["actual"]) ** 2).sum()
    assert squared_errors == pytest.approx(expected)


def test_network_is_independent_of_repeats():
    table = create_table(50)
    few, many = (train_folds(table, 4, repeats).weights["layer0.weights"] for repeats in (2, 6))
    np.testing.assert_allclose(few, many[:2], rtol=1e-9)


def test_fewer_networks_than_folds_score_only_their_folds():
    run = train_folds(create_table(40), 4, 1)
    assert run.info["data"]["sizes"] == {"train": 40, "validation": 10}


def test_explicit_validation_split_stays_held_out():
    run = train_folds(create_table(40), 4, 4, **{"data.validation": 0.25})
    assert run.info["data"]["sizes"] == {"train": 30, "validation": 10}
