"""onnxruntime, given an exported run, computes what `nnlab predict` does."""

import csv
import io
import json
import sys

import numpy as np
import pytest
import yaml

import nnlab
from nnlab.engine import ACTIVATIONS, UNITS, Activation

onnx = pytest.importorskip("onnx", reason="needs the onnx extra")
onnxruntime = pytest.importorskip("onnxruntime", reason="needs onnxruntime")

SHAPES = {"time_delay": (9, 2), "conv": (7, 8, 2)}


@pytest.fixture
def train_run(invoke_cli, tmp_path):
    def train(data, layers, **settings):
        config = {"data": data, "architecture": layers, "repeats": 3, "training": {"epochs": 3}}
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config | settings))
        result = invoke_cli("train", tmp_path / "config.yaml", "--out", tmp_path / "run")
        assert result.exit_code == 0, result.stderr
        return tmp_path / "run"

    return train


@pytest.fixture
def write_arrays(tmp_path):
    """Inputs and targets far from the unit scale, so that the scaling matters."""

    def write(shape, targets="classes"):
        rng = np.random.default_rng(0)
        x = rng.normal(3, 8, (45, *shape))
        t = {
            "classes": np.array(["cat", "dog", "émeu"])[np.arange(45) % 3],
            "binary": np.arange(45) % 2,
            "several": rng.integers(0, 2, (45, 3)),
            "values": rng.normal([900, -4], [70, 2], (45, 2)),
        }[targets]
        np.savez(tmp_path / "data.npz", x=x, t=t)
        return {"kind": "arrays", "path": str(tmp_path / "data.npz")}, x

    return write


@pytest.fixture
def assert_export_matches(invoke_cli):
    def compare(run, file, feeds, *options, tolerance=1e-9):
        result = invoke_cli("export", run, run.parent / "model.onnx", *options)
        assert result.exit_code == 0, result.stderr
        onnx.checker.check_model(run.parent / "model.onnx", full_check=True)
        threads = onnxruntime.SessionOptions()
        threads.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(run.parent / "model.onnx", threads)
        metadata = {
            k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()
        }
        prediction, *probabilities = session.run(None, feeds)

        rows = list(csv.DictReader(io.StringIO(invoke_cli("predict", run, file, *options).stdout)))
        prefix = "p_" if probabilities else "prediction"
        expected = [[float(v) for k, v in row.items() if k.startswith(prefix)] for row in rows]
        actual = probabilities[0] if probabilities else prediction
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
        if probabilities:
            names = np.array(metadata["classes"])
            labels = [" ".join(np.atleast_1d(names[index])) for index in prediction]
            assert labels == [row["prediction"] for row in rows]
        return actual, metadata

    return compare


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 2e-4)])
@pytest.mark.parametrize("unit", UNITS)
def test_export_matches_predict_for_each_unit(
    train_run, write_arrays, assert_export_matches, unit, dtype, tolerance
):
    data, x = write_arrays(SHAPES.get(unit, (4,)))
    run = train_run(data, [{"unit": unit, "size": 3}, {"unit": unit, "size": 2}, {}], dtype=dtype)
    assert_export_matches(run, data["path"], {"x": x.astype(dtype)}, tolerance=tolerance)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_export_matches_predict_for_each_activation(
    train_run, write_arrays, assert_export_matches, activation
):
    data, x = write_arrays((2, 3))
    assert_export_matches(
        train_run(data, [{"unit": activation, "size": 3}, "softmax"]), data["path"], {"x": x}
    )


@pytest.mark.parametrize("targets", ["binary", "several", "values"])
@pytest.mark.parametrize("last", ["sum", "tanh", "radial"])
def test_export_matches_predict_for_each_target_kind(
    train_run, write_arrays, assert_export_matches, targets, last
):
    data, x = write_arrays((4,), targets)
    assert_export_matches(train_run(data, [{"size": 3}, last]), data["path"], {"x": x})


@pytest.mark.parametrize(
    ("shape", "layers"),
    [
        ((11, 12), [{"unit": "conv", "stride": 2, "pool": 2}, {"unit": "conv", "window": 1}]),
        ((6, 7, 2), [{"unit": "conv", "window": 2, "pool": "mean", "activation": "softmax"}]),
        ((5, 7, 2), [{"unit": "conv", "padding": "same", "pool": 2, "pooling": "max"}]),
        ((5, 4), [{"unit": "conv", "padding": 2, "stride": 2, "pool": "max", "bias": False}]),
        ((8, 2), [{"unit": "time_delay", "padding": 1, "pool": "mean"}]),
        ((13,), [{"unit": "time_delay", "stride": 2, "pool": 2}, {"direct": True}]),
        ((6, 2), [{"unit": "time_delay", "pool": "mean"}, {"direct": True}]),
        ((4,), [{}, {"unit": "product", "direct": True}, {"unit": "radial", "direct": True}]),
        ((4,), [{"unit": "sigma_pi", "terms": [[0, 0], [3], [1, 2, 3]]}]),
    ],
)
def test_export_matches_predict_with_layer_options(
    train_run, write_arrays, assert_export_matches, shape, layers
):
    data, x = write_arrays(shape)
    run = train_run(data, [*({"size": 3} | layer for layer in layers), {}])
    assert_export_matches(run, data["path"], {"x": x})


def test_ensemble_export_is_the_mean_of_its_networks(
    train_run, write_arrays, assert_export_matches
):
    data, x = write_arrays((4,), "values")
    run = train_run(data, [{"size": 3}, {}])
    outputs = [
        assert_export_matches(run, data["path"], {"x": x}, "--network", str(n))[0] for n in range(3)
    ]
    ensemble, metadata = assert_export_matches(run, data["path"], {"x": x})
    assert not np.allclose(outputs[0], outputs[1])
    np.testing.assert_allclose(ensemble, np.mean(outputs, axis=0))
    assert metadata["networks"] == 3


def test_export_replaces_zero_input_to_product_unit(
    train_run, write_arrays, assert_export_matches, tmp_path
):
    data, x = write_arrays((4,))
    run = train_run(data, [{"unit": "product", "size": 2}, {}])
    x[::2, 1] = 0
    x[::3, 2:] = [-1e-3, 1e-3]
    np.savez(tmp_path / "new.npz", x=x)
    assert_export_matches(run, tmp_path / "new.npz", {"x": x})


@pytest.mark.parametrize("targets", ["binary", "classes", "several"])
@pytest.mark.filterwarnings("ignore:The input .* is far outside")
def test_saturated_float32_outputs_give_finite_log_loss(
    train_run, write_arrays, assert_export_matches, tmp_path, targets
):
    data, x = write_arrays((4,), targets)
    run = train_run(data, [{}], dtype="float32", repeats=1)
    x = (x * 1e6).astype(np.float32)
    np.savez(tmp_path / "new.npz", x=x)
    exported, _ = assert_export_matches(run, tmp_path / "new.npz", {"x": x}, tolerance=1e-5)
    predicted = nnlab.load(run).predict(x).filter(like="p_").to_numpy()
    for probabilities in (exported, predicted):
        assert 0 < probabilities.min() < 1e-9
        assert 1 - 1e-6 < probabilities.max() < 1


def test_metadata_names_table_features_and_classes(train_run, assert_export_matches, tmp_path):
    ages, colours = 20 + 1.5 * np.arange(30), np.array(["blue", "green", "red"] * 10)
    rows = [f"{a},{c},{'yes' if a > 40 else 'no'}" for a, c in zip(ages, colours, strict=True)]
    (file := tmp_path / "loans.csv").write_text("\n".join(["age,colour,repaid", *rows]))
    run = train_run({"kind": "table", "path": str(file), "target": "repaid"}, [{"size": 2}, {}])
    x = np.column_stack([ages, colours[:, None] == ["blue", "green", "red"]])
    metadata = assert_export_matches(run, file, {"x": x})[1]
    assert metadata["features"] == ["age", "colour=blue", "colour=green", "colour=red"]
    assert metadata["columns"][0] == {
        "name": "age",
        "kind": "number",
        "categories": [],
        "fill": pytest.approx(42, abs=8),
        "gaps": False,
    }
    assert (metadata["classes"], metadata["targets"]) == (["no", "yes"], ["repaid"])


def test_export_ignores_sequence_padding(train_run, assert_export_matches, tmp_path):
    rng = np.random.default_rng(0)
    lengths, x = rng.integers(10, 18, 24), np.full((24, 21, 2), np.nan)
    lines = ["word,a,b,speaker"]
    for word, length in enumerate(lengths):
        x[word, :length] = rng.normal(5, 3, (length, 2))
        lines += [f"w{word:02},{a},{b},{'xyz'[word % 3]}" for a, b in x[word, :length]]
    (file := tmp_path / "speech.csv").write_text("\n".join(lines))
    data = {"kind": "table", "path": str(file), "target": "speaker", "sequence": "word"}
    first = {"unit": "time_delay", "size": 3, "stride": 2, "pool": 2}
    second = {"unit": "time_delay", "size": 2, "window": 2, "pool": "mean"}
    assert_export_matches(train_run(data, [first, second, {}]), file, {"x": x, "lengths": lengths})


def test_plugin_activation_is_traced(train_run, write_arrays, assert_export_matches, monkeypatch):
    softsign = Activation(lambda net: net / (1 + np.abs(net)), lambda n, o: (1 - np.abs(o)) ** 2)
    monkeypatch.setitem(ACTIVATIONS, "softsign", softsign)
    data, x = write_arrays((4,))
    assert_export_matches(
        train_run(data, [{"unit": "softsign", "size": 3}, {}]), data["path"], {"x": x}
    )


@pytest.mark.parametrize(
    ("unit", "message"), [("custom", "plugin unit Custom"), ("kinked", "kinked")]
)
def test_untraceable_plugin_is_rejected(
    invoke_cli, train_run, write_arrays, monkeypatch, unit, message
):
    monkeypatch.setitem(UNITS, "custom", type("Custom", (UNITS["sum"],), {}))
    kinked = Activation(lambda net: np.clip(net, 0, None), lambda net, out: net > 0)
    monkeypatch.setitem(ACTIVATIONS, "kinked", kinked)
    run = train_run(write_arrays((4,))[0], [{"unit": unit, "size": 3}, {}])
    result = invoke_cli("export", run, run.parent / "model.onnx")
    assert (result.exit_code, (run.parent / "model.onnx").exists()) == (2, False)
    assert message in result.stderr


def test_invalid_arguments_are_rejected(invoke_cli, train_run, monkeypatch):
    run = train_run({"kind": "parity", "bits": 2}, [{"size": 2}, {}])
    weights = (run / "weights.npz").read_bytes()

    def get_error_message(*arguments):
        result = invoke_cli("export", run, *arguments)
        assert result.exit_code == 2
        return " ".join(result.stderr.split())

    assert "must end in .onnx" in get_error_message(run / "weights.npz")
    assert (run / "weights.npz").read_bytes() == weights
    assert "no directory" in get_error_message(run / "nowhere" / "m.onnx")
    assert "0 to 2" in get_error_message(run / "m.onnx", "--network", "3")
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "'onnx' extra" in get_error_message(run / "m.onnx")
