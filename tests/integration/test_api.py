"""The Python API, and plugins."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nnlab

SHORT_TRAINING = {"backend": "numpy", "optimizer": "lbfgs", "training": {"epochs": 20}}


def test_train_matches_cli_for_path_dict_and_arrays(
    run_to_completion, write_config, write_linear_dataset, assert_same_files
):
    _, x, t = write_linear_dataset()
    data = {"kind": "arrays", "path": "data.npz"}
    file = write_config(data=data, **SHORT_TRAINING)
    expected = run_to_completion("train", file, "gamma=0.1", "data.seed=3").path
    for arguments in (
        {"config": file},
        {"config": SHORT_TRAINING | {"data": data}},
        {"config": SHORT_TRAINING, "data": "data.npz"},
        {"config": SHORT_TRAINING, "data": x, "target": t},
        {"config": file, "data": x.tolist(), "target": t.tolist()},
    ):
        assert_same_files(
            nnlab.train(**arguments, overrides={"data.seed": 3}, gamma=0.1).path, expected
        )


def test_train_dataframe_matches_csv_file(pets, assert_same_files):
    pets = pets.drop(columns="price").set_axis(range(500, 650))
    pets.to_csv("pets.csv", index=False)
    expected = nnlab.train(SHORT_TRAINING, data="pets.csv", target="pet")
    inputs = pets.drop(columns="pet")
    for data, target in [(pets, "pet"), (inputs, pets["pet"]), (inputs, list(pets["pet"]))]:
        assert_same_files(nnlab.train(SHORT_TRAINING, data=data, target=target).path, expected.path)
    predictions = nnlab.load(expected.path).predict(pets[::-1])
    assert predictions.index.equals(pets.index[::-1])
    assert (
        predictions.attrs["accuracy"]
        == (predictions["prediction"][::-1] == pets["pet"]).mean()
        > 0.9
    )


def test_train_dataframe_with_categories_and_several_targets(pets):
    inputs = pd.DataFrame({0: pets["weight"], "zone [a]": pd.Categorical(np.arange(150) % 3)})
    targets = pd.DataFrame({"price": pets["price"], "double": 2 * pets["weight"]})
    run = nnlab.train(SHORT_TRAINING, data=inputs, target=targets)
    assert len(run.info["data"]["inputs"]) == 4
    assert list(run.predict(inputs)) == ["prediction_price", "prediction_double"]


def test_sweep_on_arrays_predicts_and_best_resumes(pets):
    x, labels = pets[["weight", "price"]].to_numpy(), pets["pet"]
    run = nnlab.sweep(SHORT_TRAINING, data=x, target=labels, grid={"gamma": np.logspace(-2, 2, 3)})
    assert run.sweep["gamma"].tolist() == [0.01, 1, 100]
    assert (run.predict(x)["prediction"] == labels).mean() > 0.9
    with pytest.raises(nnlab.InputError, match="its winner can"):
        nnlab.resume(run, epochs=30)
    assert nnlab.resume(run.best, epochs=30).results["epochs"].tolist() == [30]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": np.eye(9)}, "target must be an array"),
        ({"data": np.eye(9), "target": np.arange(8)}, "9 patterns"),
        ({"data": np.eye(3), "target": ["a", None, "b"]}, "missing for pattern 1"),
        ({"data": [[1, 2], [3]], "target": [0, 1]}, "array of numbers"),
        ({"data": np.eye(9), "target": np.ones(9), "gama": 1}, "gamma"),
        ({"data": pd.DataFrame({"a": range(9)})}, "target"),
        ({"data": pd.DataFrame({"a": range(9)}), "target": np.ones(8)}, "9 rows"),
        ({"data": pd.DataFrame({"target": range(9)}), "target": np.ones(9)}, "already has"),
    ],
)
def test_invalid_input_leaves_no_files(arguments, message):
    Path("mine").mkdir()
    for out in ("mine", None):
        with pytest.raises(nnlab.InputError, match=message):
            nnlab.train(**arguments, out=out)
    assert [path for path in Path().rglob("*") if path.name != "runs"] == [Path("mine")]


def test_plugins_are_checked_trained_and_used(
    invoke_cli, run_to_completion, write_config, plugin_arguments
):
    file = write_config(
        data={"kind": "circle", "patterns": 200}, repeats=4, training={"epochs": 150}
    )
    checked = invoke_cli("check", file, *plugin_arguments)
    assert "E = Σ ln cosh(o − t)" in checked.stdout
    assert "Gradient check passed" in checked.stdout
    run = run_to_completion("train", file, *plugin_arguments, "eta=0.03", "--jobs", 2)
    assert run.results["test_accuracy"].mean() > 0.85
    assert run.predict([[0, 0], [1, 1]])["prediction"].nunique() == 2


def test_check_detects_wrong_derivative(invoke_cli, write_config):
    nnlab.register(
        "cube", nnlab.Activation(lambda net: net * net * net, lambda net, out: 2 * net * net)
    )
    result = invoke_cli(
        "check", write_config(data="parity", architecture=[{"unit": "cube", "size": 2}, "sum"])
    )
    assert result.exit_code == 1
    assert "A derivative is wrong" in result.stderr


def test_opening_run_loads_no_plugin(
    run_to_completion, write_config, write_linear_dataset, plugin_arguments, run_process
):
    run = run_to_completion(
        "train",
        write_config(data=write_linear_dataset()[0], training={"epochs": 2}),
        *plugin_arguments,
    )
    result = run_process("predict", run.path, "data.npz")
    assert result.returncode == 2
    assert "--plugin" in result.stderr
    assert (
        run_process("predict", run.path, "data.npz", *plugin_arguments[:2]).stdout.count("\n") == 61
    )
