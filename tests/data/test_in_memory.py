import numpy as np
import pandas as pd
import pytest

import nnlab
from nnlab.config import load_config
from nnlab.data import load_dataset, read_inference_data
from nnlab.data.in_memory import convert_in_memory_data

TIMESTAMPS = pd.to_datetime(["1970-01-02 12:00", None, "1970-02-01 00:00", "1970-01-01 00:00"])
COLUMNS = {
    "float": ([0.1 + 0.2, 1.234, np.nan, 1e-300], [0.1 + 0.2, 1.234, np.nan, 1e-300]),
    "nullable": (pd.array([1, None, 3, 4], "Int64"), [1, np.nan, 3, 4]),
    "text": (["NA", 'a,"b"\nc', None, "NA"], [1, 0, np.nan, 1]),
    "mixed": (np.array([1, "2.5", None, 1.234], object), [1, 2.5, np.nan, 1.234]),
    "flag": ([True, False, None, True], [1, 0, np.nan, 1]),
    "code": (pd.Categorical([30, 4, None, 30]), [1, 0, np.nan, 1]),
    "bin": (pd.cut([1, 7, 7, 1], [0, 5, 10]), [0, 1, 1, 0]),
    "timestamp": (TIMESTAMPS, [1.5, np.nan, 31, 0]),
    "zoned": (TIMESTAMPS.tz_localize("Etc/GMT-6"), [1.25, np.nan, 30.75, -0.25]),
    "period": (TIMESTAMPS.to_period("M"), [0, np.nan, 31, 0]),
    "clock": (TIMESTAMPS.time, [12, np.nan, 0, 0]),
    "duration": (pd.to_timedelta([90, None, 1800, 0], "min"), [1.5, np.nan, 30, 0]),
    "sparse": (pd.arrays.SparseArray([0.0, 2, 0, 0], fill_value=0), [0, 2, 0, 0]),
}


def test_frame_keeps_types_in_memory_saved_and_predicted(fit_and_encode, tmp_path):
    frame = pd.DataFrame({name: cells for name, (cells, _) in COLUMNS.items()})
    frame["y"] = [True, False, True, False]
    data = convert_in_memory_data(frame, "y")
    path = tmp_path / "data.parquet"
    overrides = data.overrides | {"data.path": path, "data.validation": 0, "data.test": 0}
    spec = load_config({}, overrides).experiment.data
    dataset = data.load(spec)
    np.testing.assert_array_equal(dataset.x.T, [values for _, values in COLUMNS.values()])
    assert dataset.read_options["label_type"] == "bool"

    data.save(path, dataset)
    assert load_dataset(spec).fingerprint == dataset.fingerprint

    encoder, patterns = fit_and_encode(dataset)
    new_data = read_inference_data(encoder, frame[frame.columns[::-1]])
    encoded = encoder.encode(new_data, np.arange(4), float)
    np.testing.assert_array_equal(encoded.x, patterns.x)
    np.testing.assert_array_equal(encoded.t, patterns.t)


@pytest.fixture
def people(rng):
    return pd.DataFrame(
        {
            "name": [f"Secret{n}" for n in range(40)],
            "salary": 987654000.5 + np.arange(40),
            "x": rng.random(40),
            "y": rng.integers(2, size=40),
        }
    )


def test_unused_columns_are_not_stored(isolated_directory, people):
    settings = {
        "data.ignore": "salary",
        "optimizer": "lbfgs",
        "training.epochs": 1,
        "repeats": 1,
        "backend": "numpy",
    }
    with pytest.warns(UserWarning) as caught:
        run = nnlab.train(None, settings, data=people, target="y", jobs=1)
    assert any("Left out 'name'" in str(warning.message) for warning in caught)
    stored = pd.read_parquet(run.path / "data.parquet")
    assert stored.count().to_dict() == {"name": 0, "salary": 0, "x": 40, "y": 40}
    for file in run.path.rglob("*.*"):
        assert b"Secret" not in file.read_bytes(), file
    again = load_dataset(load_config(run.path / "config.yaml").experiment.data)
    assert again.fingerprint == run.info["data"]["fingerprint"]
    assert again.dropped_columns == ["name"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_swept_columns_are_stored(isolated_directory, people):
    settings = {
        "data.ignore": "salary",
        "optimizer": "lbfgs",
        "training.epochs": 1,
        "sweep.folds": 2,
    }
    grid = {"data.ignore": ["salary", "x"]}
    run = nnlab.sweep(
        None, settings, grid=grid, data=people, target="y", repeats=1, backend="numpy", jobs=1
    )
    stored = pd.read_parquet(run.path / "data.parquet")
    assert stored.count().to_dict() == {"name": 0, "salary": 40, "x": 40, "y": 40}


def test_retyped_columns_are_reported(rng):
    frame = pd.DataFrame({"zip": [8001, 8002] * 6, "size": ["1", "2.5"] * 6, "y": rng.random(12)})
    data = convert_in_memory_data(frame, "y")
    spec = load_config({}, data.overrides | {"data.path": "data.parquet"}).experiment.data
    messages = data.load(spec).column_warnings
    assert "as categories" in messages["zip"]
    assert "as numbers" in messages["size"]
