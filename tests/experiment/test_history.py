"""history.npz: snapshots of the weights during training."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import nnlab
from nnlab.errors import InputError

BASE_CONFIG = {
    "data": {"kind": "parity", "bits": 3},
    "repeats": 3,
    "architecture": [{"unit": "sum", "size": 6}, {"unit": "sum"}],
    "optimizer": "gradient_descent",
    "hyperparameters": {"eta": 0.1, "alpha": 0.5},
    "backend": "numpy",
}


@pytest.fixture
def train(tmp_path):
    def train_run(name, training, **changes):
        config = BASE_CONFIG | {"training": {"epochs": 150, "stop": "never"} | training} | changes
        return nnlab.train(config, out=tmp_path / name, jobs=1)

    return train_run


@pytest.fixture
def wide_data(tmp_path):
    """Fewer patterns than inputs, which the span backend needs."""
    rng = np.random.default_rng(0)
    np.savez(tmp_path / "wide.npz", x=rng.normal(size=(10, 12)), t=rng.normal(size=(10, 1)))
    return {"kind": "arrays", "path": str(tmp_path / "wide.npz"), "validation": 0, "test": 0}


def read_arrays(run, file_name="history.npz"):
    with np.load(run.path / file_name) as archive:
        return dict(archive)


@pytest.mark.parametrize(
    "changes",
    [
        {"backend": "numpy"},
        {"backend": "span"},
        {"backend": "compiled"},
        {"optimizer": "conjugate_gradient", "hyperparameters": {}},
    ],
    ids=["numpy", "span", "compiled", "line-search"],
)
def test_history_changes_no_result(train, wide_data, changes):
    if changes.get("backend") == "compiled" and not find_spec("llvmlite"):
        pytest.skip("needs the fast extra")
    changes = {"data": wide_data, "hyperparameters": {"eta": 0.01}} | changes
    disabled = train("disabled", {"history": False}, **changes)
    dense = train("dense", {"history": True}, **changes)
    assert not (disabled.path / "history.npz").exists()
    for file_name in ("results.csv", "metrics.csv"):
        assert (dense.path / file_name).read_text() == (disabled.path / file_name).read_text()
    history = read_arrays(dense)
    is_last = np.diff(history["path"], append=-1) != 0
    for name, expected in disabled.weights.items():
        np.testing.assert_array_equal(dense.weights[name], expected)
        np.testing.assert_array_equal(history[name][is_last], expected)


def test_snapshot_equals_weights_of_shorter_run(train):
    history = read_arrays(train("long", {"history": True}))
    short = train("short", {"epochs": 66})
    np.testing.assert_array_equal(
        history["layer0.weights"][history["epoch"] == 66], short.weights["layer0.weights"]
    )


def test_default_history_has_logged_epochs(train):
    run = train("default", {})
    history = read_arrays(run)
    np.testing.assert_array_equal(history["path"], run.metrics["network"])
    np.testing.assert_array_equal(history["epoch"], run.metrics["epoch"])


@pytest.mark.parametrize("training", [{"history": True}, {"log_every": 1}])
def test_history_is_thinned(train, training):
    epochs = read_arrays(train("run", {"epochs": 301} | training, repeats=2))["epoch"]
    expected = [*range(64), *range(64, 128, 2), *range(128, 256, 4), *range(256, 301, 8), 301]
    assert epochs.tolist() == 2 * expected


@pytest.mark.parametrize("training", [{}, {"history": True}])
def test_extended_run_has_history_of_uninterrupted_run(train, training):
    expected = read_arrays(train("uninterrupted", training))
    short = train("extended", {"epochs": 71} | training)
    actual = read_arrays(nnlab.resume(short.path, {"training.epochs": 150}))
    np.testing.assert_equal(actual, expected)


def test_history_is_independent_of_time_slices(train, tmp_path):
    expected = train("whole", {"epochs": 70, "history": True})
    sliced = nnlab.train(
        expected.path / "config.yaml", out=tmp_path / "sliced", jobs=1, checkpoint_seconds=0
    )
    np.testing.assert_equal(read_arrays(sliced), read_arrays(expected))


def test_large_network_has_no_history_by_default(train):
    architecture = [{"unit": "sum", "size": 500}, {"unit": "sum"}]
    assert train("run", {"epochs": 1}, architecture=architecture).history is None


def test_large_population_records_first_networks(train):
    history = train("run", {"epochs": 1}, repeats=200).history
    assert np.unique(history.path).tolist() == list(range(4000 // 31))


def test_large_data_is_stored_only_on_request(train):
    data = {"kind": "parity", "bits": 11}
    assert train("default", {"epochs": 1}, data=data).history.patterns is None
    assert len(train("asked", {"epochs": 1, "history": True}, data=data).history.patterns) == 2048


def test_history_above_weight_limit_is_refused(train):
    architecture = [{"unit": "sum", "size": 30_000}, {"unit": "sum"}]
    with pytest.raises(InputError, match="at most 100,000 weights; got 150,001"):
        train("run", {"history": True}, architecture=architecture)


@pytest.mark.parametrize("command", ["check", "sweep"])
def test_history_above_weight_limit_fails_before_training(invoke_cli, write_config, command):
    changes = {
        "architecture": [{"unit": "sum", "size": 30_000}, {"unit": "sum"}],
        "training": {"epochs": 1, "history": True},
    }
    result = invoke_cli(command, write_config(**BASE_CONFIG | changes))
    assert result.exit_code == 2
    assert "training.history: needs a network of at most 100,000 weights" in result.stderr
    assert not Path("runs").exists()


def test_sweep_records_one_path_per_setting(train, tmp_path):
    config = BASE_CONFIG | {
        "training": {"epochs": 20, "stop": "never"},
        "sweep": {"refit": False, "grid": {"eta": [0.05, 0.1]}},
    }
    history = nnlab.sweep(config, out=tmp_path / "sweep", jobs=1).history
    assert history.path.tolist() == [0] * 21 + [1] * 21
    expected = train("single", {"epochs": 20}).weights["layer0.weights"][0]
    np.testing.assert_allclose(history.weights["layer0.weights"][-1], expected, rtol=1e-12)
