"""Run directories written by nnlab 0.1.0 give the values that 0.1.0 computed from them.

tests/fixtures/make_format_1.py wrote both. The tolerances allow for another CPU's rounding.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nnlab
from nnlab.engine.rng import RandomStreams
from nnlab.execution.scheduler import Job

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format_1"
FINISHED_RUNS = sorted(path.name for path in (FIXTURES / "finished").iterdir())
INTERRUPTED_RUNS = sorted(path.name for path in (FIXTURES / "interrupted").iterdir())
DATA_PATHS = {"images": "data/images", "arrays": "data/arrays.npz"}
TOLERANCE = {"rtol": 1e-5, "atol": 1e-8}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def copy_run(tmp_path):
    """Copy a stored run, with the data that its config refers to."""

    def copy(status, name):
        shutil.copytree(FIXTURES / "data", tmp_path / "data")
        return shutil.copytree(FIXTURES / status / name, tmp_path / status / name)

    return copy


def read_expected(status, name):
    return json.loads((FIXTURES / "expected" / f"{status}-{name}.json").read_text())


def assert_columns_match(frame, expected_columns):
    for name, expected in expected_columns.items():
        if isinstance(expected[0], str):
            assert frame[name].tolist() == expected, name
        else:
            np.testing.assert_allclose(frame[name], expected, **TOLERANCE, err_msg=name)


def assert_run_matches(run, expected):
    assert run.status == "finished"
    assert_columns_match(run.results, expected["results"])
    weights = {name: array.ravel() for name, array in run.best.weights.items()}
    assert weights.keys() == expected["weights"].keys()
    assert_columns_match(weights, expected["weights"])


@pytest.mark.parametrize("name", FINISHED_RUNS)
def test_load_returns_stored_values(name):
    path = FIXTURES / "finished" / name
    run = nnlab.load(path)
    assert_run_matches(run, read_expected("finished", name))
    assert run.info == json.loads((path / "run.json").read_text())
    expected_metrics = pd.read_csv(run.best.path / "metrics.csv")
    pd.testing.assert_frame_equal(run.best.metrics, expected_metrics)


@pytest.mark.parametrize("name", FINISHED_RUNS)
def test_predict_matches_release(name):
    run = nnlab.load(FIXTURES / "finished" / name)
    predictions = run.predict(FIXTURES / DATA_PATHS.get(name, "data/table.csv"))
    assert_columns_match(predictions, read_expected("finished", name)["predictions"])


@pytest.mark.parametrize("name", FINISHED_RUNS)
def test_report_shows_stored_score(invoke_cli, name):
    run = nnlab.load(FIXTURES / "finished" / name)
    result = invoke_cli("report", run.path)
    assert (result.exit_code, result.stderr) == (0, "")
    results = pd.read_csv(run.best.path / "results.csv")
    if "test_accuracy" in results:
        assert f"{results['test_accuracy'].mean():.1%}" in result.stdout
    else:
        assert f"{results['test_rmse'].mean():.3g}" in result.stdout


@pytest.mark.parametrize("name", ["images", "sweep"])
def test_html_report_has_figures(invoke_cli, tmp_path, name):
    result = invoke_cli("report", FIXTURES / "finished" / name, "--html", tmp_path / "page.html")
    assert result.exit_code == 0
    assert "damaged" not in result.output
    assert (tmp_path / "page.html").read_text(encoding="utf-8").count("<figure") >= 3


def test_export_matches_release(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    model_path = nnlab.load(FIXTURES / "finished/arrays").export(tmp_path / "model.onnx")
    with np.load(FIXTURES / "data/arrays.npz") as arrays:
        (actual,) = onnxruntime.InferenceSession(model_path).run(["prediction"], {"x": arrays["x"]})
    expected = read_expected("finished", "arrays")["predictions"]["prediction"]
    np.testing.assert_allclose(actual[:, 0], expected, **TOLERANCE)


def test_export_keeps_table_metadata(tmp_path):
    onnx = pytest.importorskip("onnx")
    run = nnlab.load(FIXTURES / "finished/table")
    model = onnx.load(run.export(tmp_path / "model.onnx"))
    metadata = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
    assert metadata["features"] == run.info["data"]["inputs"]
    stored_columns = json.loads((run.path / "encoder.json").read_text())["features"]
    for column, stored_column in zip(metadata["columns"], stored_columns, strict=True):
        assert stored_column.items() <= column.items()


@pytest.mark.parametrize("name", INTERRUPTED_RUNS)
def test_resume_continues_from_checkpoint(copy_run, name):
    path, expected = copy_run("interrupted", name), read_expected("interrupted", name)
    if not name.startswith("sweep"):
        # Training from the first epoch would reach the same weights, but lose this offset.
        with np.load(path / "checkpoint/tile-0.npz") as archive:
            arrays = dict(archive)
        arrays["state.evaluations"] += 1000
        np.savez(path / "checkpoint/tile-0.npz", **arrays)
        for network in range(len(arrays["state.evaluations"])):
            expected["results"]["evaluations"][network] += 1000
    assert_run_matches(nnlab.resume(path, jobs=1), expected)


def test_second_resume_keeps_release_defaults(copy_run, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    path = copy_run("interrupted", "sweep_of_default_model")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Job, "train_tiles", interrupt)
        nnlab.resume(path, jobs=1)
    assert nnlab.load(path).info["format"] == 2
    expected = read_expected("interrupted", "sweep_of_default_model")
    assert_run_matches(nnlab.resume(path, jobs=1), expected)


@pytest.mark.parametrize("name", [name for name in FINISHED_RUNS if name != "sweep"])
def test_resume_extends_finished_run(copy_run, name):
    run = nnlab.resume(copy_run("finished", name), epochs=16, jobs=1)
    assert_run_matches(run, read_expected("finished", name)["extended"])


@pytest.mark.parametrize(
    "name", ["table", "counts", "images", "gradient_descent", "stages_noise", "span"]
)
def test_training_reproduces_pinned_splits_and_weights(tmp_path, name):
    stored = nnlab.load(FIXTURES / "interrupted" / name)
    run = nnlab.train(stored.path / "config.yaml", out=tmp_path / "run", jobs=1)
    for key in ("fingerprint", "split_fingerprints"):
        assert run.info["data"][key] == stored.info["data"][key]
    assert_run_matches(run, read_expected("interrupted", name))


def test_random_streams_match_pinned_values():
    streams = RandomStreams.from_seed(7, np.array([0, 5]))
    assert streams.keys.tolist() == [16886114407743784434, 16878020993876923160]
    assert streams.fold_in(2, 3).keys.tolist() == [18065100485298936447, 4150790240756202640]
    assert streams.uniform(2)[1].tolist() == [-0.42134626826801186, 0.07475472799854736]
    np.testing.assert_allclose(streams.normal(2)[0], [1.2146487, 0.2864143], rtol=1e-5)
    assert streams.permutation(6).tolist() == [[1, 5, 0, 2, 3, 4], [3, 4, 0, 1, 5, 2]]
    assert streams.permutation(5000)[:, :3].tolist() == [[2560, 1992, 1579], [1639, 2978, 4624]]
