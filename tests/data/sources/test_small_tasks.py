"""Tasks that need no files: patterns in the config, the encoder, spirals and functions."""

import numpy as np
import pytest

import nnlab
from nnlab.config import load_config
from nnlab.data import load_dataset
from nnlab.data.sources.function import FUNCTIONS

pytestmark = pytest.mark.usefixtures("isolated_directory")

XOR = {"kind": "patterns", "x": [[0, 0], [0, 1], [1, 0], [1, 1]], "t": [0, 1, 1, 0]}
LINE = {"kind": "patterns", "x": [1, 2, 3], "t": [3, 5, 7]}


def load_data(**section):
    return load_dataset(load_config({"data": section}).experiment.data)


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        ([0, 1, 1, 0], ["0", "1", "1", "0"]),
        ([-1, 1, 1, -1], ["-1", "1", "1", "-1"]),
        (["no", "yes", "yes", "maybe"], ["no", "yes", "yes", "maybe"]),
        ([[1, 0], [0, 1], [0, 1], [1, 0]], ["t1", "t2", "t2", "t1"]),
    ],
)
def test_inline_classes_are_learned_with_nothing_held_out(targets, expected):
    run = nnlab.train({"data": XOR | {"t": targets}, "backend": "numpy"})
    assert run.info["data"]["sizes"] == {"train": 4}
    assert run.predict(np.array(XOR["x"]))["prediction"].astype(str).tolist() == expected


def test_inline_values_are_learned_unscaled():
    run = nnlab.train({"data": LINE, "architecture": ["linear"], "backend": "numpy"})
    assert run.weights["layer0.weights"].item() == pytest.approx(2)
    assert run.weights["layer0.bias"].item() == pytest.approx(1)


def test_inline_slopes_determine_line_through_one_point():
    data = {"kind": "patterns", "x": [[1, 1]], "t": [2], "slopes": [[3, -4]]}
    run = nnlab.train({"data": data, "architecture": ["linear"], "backend": "numpy"}, mu=1)
    np.testing.assert_allclose(run.weights["layer0.weights"].ravel(), [3, -4], atol=1e-6)
    assert run.weights["layer0.bias"].item() == pytest.approx(3)


def test_sweep_of_inline_patterns_scores_training_patterns():
    run = nnlab.sweep({"data": LINE, "architecture": ["linear"]}, grid={"gamma": [0, 1]})
    assert run.info["sweep"]["folds"] == 0
    assert run.info["sweep"]["best"]["gamma"] == 0


def test_inline_weights_start_every_network_and_survive_saved_config():
    layers = [{"weights": [[1, 2], [3, 4]], "bias": [5, 6]}, {"weights": [[7, 8]]}]
    config = {
        "data": XOR,
        "architecture": [{"size": 2}, "sigmoid"],
        "init": {"kind": "values", "layers": layers},
        "training": {"epochs": 0},
    }
    run = nnlab.train(nnlab.train(config, repeats=2).path / "config.yaml")
    assert {name: array.tolist() for name, array in run.weights.items()} == {
        "layer0.weights": [[[1, 2], [3, 4]]] * 2,
        "layer0.bias": [[5, 6]] * 2,
        "layer1.weights": [[[7, 8]]] * 2,
        "layer1.bias": [[0]] * 2,
    }


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.t=[0, 1]", "each of the 4 patterns in data.x; got 2"),
        ("data.x=[[0, 0], [1], [1, 0], [1, 1]]", "data.x.1 must have 2 values"),
        ("data.x=[[0, a]]", "got 'a'"),
        ("data.t=[a, [1], b, b]", "data.t must hold only numbers here; got 'a'"),
        ("data.names=[a]", "data.names must have 2 distinct names"),
        ("data.slopes=[1, 2, 3, 4]", "data.slopes must have the shape of data.x"),
        ("data={kind: function, range: [1, 1]}", "low < high"),
        ("init=values", "init.layers: is required"),
        ("init={kind: values, layers: []}", "each of the 1 layers; got 0"),
        ("init={kind: values, layers: [{weights: [[1]]}]}", "1 × 2; got rows of length [1]"),
        ("init={kind: values, layers: [{weights: [[1, 2]], bias: [1, 2]}]}", "unit, 1; got 2"),
    ],
)
def test_invalid_inline_values_are_named(invoke_cli, write_config, override, message):
    result = invoke_cli("check", write_config(data=XOR, architecture=["sigmoid"]), override)
    assert result.exit_code == 2
    assert message in result.stderr


def test_encoder_is_solved_through_three_hidden_units():
    config = {"data": "encoder", "architecture": [{"size": 3}, "sigmoid"], "backend": "numpy"}
    run = nnlab.train(config)
    assert run.weights["layer1.weights"].shape == (1, 8, 3)
    assert run.predict(np.eye(8))["prediction"].astype(int).tolist() == list(range(8))


def test_spirals_follow_classic_formula_and_test_on_midpoints():
    dataset = load_data(kind="spirals")
    for split, steps in {"train": np.arange(97), "test": np.arange(96) + 0.5}.items():
        radii, angles = 6.5 * (104 - steps) / 104, steps * np.pi / 16
        expected = np.stack([radii * np.sin(angles), radii * np.cos(angles)], axis=1)
        rows = dataset.splits[split]
        for label, sign in enumerate((1, -1)):
            actual = dataset.x[rows][dataset.labels[rows] == label]
            np.testing.assert_allclose(actual, sign * expected, atol=1e-12)


@pytest.mark.parametrize("kind", ["spirals", "function"])
@pytest.mark.parametrize(("test", "expected"), [(0, [20]), (0.25, [15, 5])])
def test_test_fraction_replaces_generated_test_points(kind, test, expected):
    splits = load_data(kind=kind, patterns=20, test=test).splits
    assert [len(rows) for rows in splits.values()] == expected


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_slopes_match_finite_differences(name):
    dataset = load_data(kind="function", function=name, noise=0.1)
    x, evaluate = dataset.x[:, 0], FUNCTIONS[name].evaluate
    expected = (evaluate(x + 1e-6) - evaluate(x - 1e-6)) / 2e-6
    np.testing.assert_allclose(dataset.slopes.ravel(), expected, atol=1e-6)
    is_noisy = ~np.isclose(dataset.t[:, 0], evaluate(x))
    assert np.flatnonzero(is_noisy).tolist() == dataset.splits["train"].tolist()


def test_slope_training_reproduces_true_slopes_in_original_units():
    config = {
        "data": {"kind": "function", "patterns": 4},
        "architecture": [{"size": 6, "activation": "tanh"}, "linear"],
        "optimizer": "lbfgs",
        "backend": "numpy",
        "training": {"epochs": 200},
    }
    run = nnlab.train(config, mu=1)
    x = np.linspace(-np.pi, np.pi, 4)[:, None]
    above, below = (run.predict(x + step)["prediction"] for step in (1e-5, -1e-5))
    np.testing.assert_allclose((above - below) / 2e-5, np.cos(x[:, 0]), atol=0.01)
