"""The default model: which one the data gets, and how well it does."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nnlab

pytestmark = pytest.mark.usefixtures("isolated_directory")


def get_ensemble_scores(run):
    return run.info["summary"]["ensemble"]


def create_sine_table():
    x = np.random.default_rng(0).uniform(0, 25, 500)
    return pd.DataFrame({"x": x, "y": np.sin(x)})


def test_truth_table_holds_nothing_out():
    table = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]})
    run = nnlab.train(data=table, target="y")
    assert run.info["data"]["sizes"] == {"train": 4}
    assert run.predict(table)["prediction"].tolist() == [0, 1, 1, 0]


def test_init_and_api_train_same_model_on_sine(invoke_cli, run_to_completion):
    create_sine_table().to_csv("sine.csv", index=False)
    Path("sine.yaml").write_text(invoke_cli("init", "sine.csv", "--target", "y").stdout)
    cli_run = run_to_completion("train", "sine.yaml")
    api_run = nnlab.train(data="sine.csv", target="y")
    np.testing.assert_equal(cli_run.weights, api_run.weights)
    assert get_ensemble_scores(cli_run)["test_rmse"] < 0.03


def test_two_spirals_are_separated():
    angle = np.tile(np.linspace(0.5, 3 * np.pi, 150), 2)
    sign = np.repeat([1, -1], 150)
    table = pd.DataFrame(
        {"a": sign * angle * np.cos(angle), "b": sign * angle * np.sin(angle), "y": sign > 0}
    )
    scores = get_ensemble_scores(nnlab.train(data=table, target="y"))
    assert scores["train_accuracy"] == 1
    assert scores["test_accuracy"] > 0.85


def test_skewed_input_is_learned():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.lognormal(4, 2.5, 400), "b": rng.normal(size=400)})
    table["y"] = np.log(table["size"]) + 0.2 * rng.normal(size=400)
    assert get_ensemble_scores(nnlab.train(data=table, target="y"))["test_rmse"] < 0.3


def test_wide_linear_target_matches_least_squares():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2500, 100))
    y = x @ rng.normal(size=100) + 0.1 * rng.normal(size=2500)
    run = nnlab.train(data=x[:2000], target=y[:2000])
    residuals = run.predict(x[2000:])["prediction"] - y[2000:]
    expected_residuals = x[2000:] @ np.linalg.lstsq(x[:2000], y[:2000])[0] - y[2000:]
    assert np.std(residuals) < 1.1 * np.std(expected_residuals)


def test_test_rows_change_neither_choice_nor_weights():
    table = create_sine_table()[:120]
    first = nnlab.train(data=table, target="y", epochs=5)
    predictions = pd.read_csv(first.path / "predictions.csv")
    is_test = np.isin(table["y"].round(9), predictions.query("split == 'test'")["actual"].round(9))
    assert is_test.sum() == 24
    table.loc[is_test, "y"] += 5
    np.testing.assert_equal(nnlab.train(data=table, target="y", epochs=5).weights, first.weights)


def test_given_keys_override_default_model():
    run = nnlab.train(data="circle", hidden=[5], repeats=2, epochs=3)
    assert [layer["size"] for layer in run.config["architecture"]] == [3, 5, 1]
    assert run.results["epochs"].tolist() == [3, 3]


def test_classic_optimizer_gets_one_tanh_layer():
    run = nnlab.train(data="circle", optimizer="lbfgs", epochs=3)
    assert [layer["activation"] for layer in run.config["architecture"]] == ["tanh", "sigmoid"]
    assert len(run.results) == 1


def test_initial_run_supplies_architecture():
    table = create_sine_table()
    first = nnlab.train(data=table, target="y", hidden=[7], epochs=3)
    second = nnlab.train(
        data=table[:100], target="y", init={"kind": "file", "path": first.path}, epochs=0
    )
    pd.testing.assert_frame_equal(second.predict(table), first.predict(table))


def test_sweep_scores_one_network_per_fold_and_refits_ensemble(invoke_cli, write_config):
    file = write_config(data={"kind": "circle", "patterns": 150}, training={"epochs": 2})
    result = invoke_cli("sweep", file, "--grid", "gamma=0,1", "--out", "run")
    run = nnlab.load("run")
    assert "Training 10 networks. Expected time: about" in result.stderr
    assert len(run.results) == 10
    assert len(run.best.results) == 8


def test_sweep_over_hidden_sizes_keeps_default_model():
    run = nnlab.sweep(data="circle", grid={"hidden": [[4], [6, 6]]}, epochs=2)
    assert run.results["weights"].nunique() == 2
    assert run.best.config["architecture"][0]["unit"] == "embedding"


def test_noisy_target_does_not_hide_linear_one():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"])
    table["cost"] = 5000 + 1000 * table["a"] + 10 * rng.normal(size=200)
    table["share"] = rng.random(200)
    run = nnlab.train(data=table[:150], target=["share", "cost"])
    assert (run.predict(table[150:])["prediction_cost"] - table["cost"][150:]).std() < 15


def test_out_of_fold_score_is_not_inflated_on_random_labels():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(120, 4))).add_prefix("x")
    table["y"] = rng.permutation(["a", "b"] * 60)
    run = nnlab.train(data=table, target="y", overrides={"data.test": 0})
    assert get_ensemble_scores(run)["validation_accuracy"] < 0.6


def test_augmentation_is_dropped_where_class_depends_on_position():
    labels = np.arange(400) % 2
    images = np.random.default_rng(0).normal(0, 0.1, (400, 24, 24))
    images[np.arange(400), :, 11 + labels] += 1
    run = nnlab.train(data=images, target=labels, repeats=1, epochs=10)
    assert "augment" not in run.config["training"]
    assert get_ensemble_scores(run)["test_accuracy"] == 1
