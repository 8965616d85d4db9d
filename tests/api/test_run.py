"""What the API returns and reports: label types, warnings, in-memory runs and notebooks."""

import pickle
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import nnlab
from nnlab.api import notebook

pytestmark = pytest.mark.usefixtures("isolated_directory")

CONFIG = {
    "backend": "numpy",
    "architecture": [{"size": 4, "activation": "tanh"}, "sum"],
    "training": {"epochs": 30},
}
# Two clusters, so that every prediction is right.
INDICES = np.arange(60) % 2
INPUTS = pd.DataFrame({"u": 10 * INDICES + np.random.default_rng(0).normal(size=60)})


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series([-3, 10]),
        pd.Series([False, True]),
        pd.Series([0.5, 2.0], dtype="category"),
        pd.Series([1.0, 2.0]),
        pd.Series(["1", "2"]),
        pd.Series(pd.Categorical([7, 3], categories=[7, 5, 3])),
        pd.Series(pd.Categorical(["low", "high"], ["low", "unused", "high"], ordered=True)),
    ],
    ids=lambda labels: str(labels.tolist()),
)
def test_predictions_have_type_of_frame_labels(labels):
    y = labels[INDICES].reset_index(drop=True).rename("prediction")
    run = nnlab.train(CONFIG, data=INPUTS.assign(y=y), target="y")
    pd.testing.assert_series_equal(run.predict(INPUTS)["prediction"], y)
    # Resuming reads the data from the run's Parquet file.
    nnlab.resume(run, epochs=31)
    pd.testing.assert_series_equal(nnlab.load(run.path).predict(INPUTS)["prediction"], y)


@pytest.mark.parametrize("labels", [[4, 9], [False, True], [1.0, 2.0], ["1", "2"]], ids=str)
def test_predictions_have_type_of_array_labels(labels):
    y = np.array(labels)[INDICES]
    run = nnlab.load(nnlab.train(CONFIG, data=INPUTS.to_numpy(), target=y).path)
    predictions = run.predict(INPUTS.to_numpy())["prediction"]
    pd.testing.assert_series_equal(predictions, pd.Series(y, name="prediction"))


@pytest.mark.parametrize("labels", [[0, 1], [False, True], ["no", "yes"]], ids=str)
def test_predictions_have_read_csv_type_of_file_labels(labels):
    INPUTS.assign(y=np.array(labels)[INDICES]).to_csv("data.csv", index=False)
    frame = pd.read_csv("data.csv")
    predictions = nnlab.train(CONFIG, data="data.csv", target="y").predict(frame)["prediction"]
    pd.testing.assert_series_equal(predictions, frame["y"], check_names=False)


@pytest.mark.parametrize("source", ["frame", "path", "section"])
def test_dropped_column_gives_one_warning_and_summary_line(source):
    frame = INPUTS.assign(y=INDICES, remark=[f"call number {index} back" for index in range(60)])
    frame.to_csv("data.csv", index=False)
    data = {"frame": frame, "path": "data.csv", "section": {"kind": "table", "path": "data.csv"}}
    with pytest.warns(nnlab.NnlabWarning, match="remark") as records:
        run = nnlab.train(CONFIG, data=data[source], target="y")
    (record,) = [record for record in records if "remark" in str(record.message)]
    assert record.filename == __file__
    assert str(record.message) in nnlab.load(run.path).summary()


def test_changed_optimizer_gives_warning():
    with pytest.warns(nnlab.NnlabWarning, match="changes the optimizer"):
        nnlab.train(CONFIG, data="parity", lr=0.1, save=False)


def test_in_memory_run_equals_saved_run_and_pickles():
    arguments = {"config": CONFIG, "data": INPUTS, "target": INDICES, "repeats": 2}
    run = pickle.loads(pickle.dumps(nnlab.train(**arguments, save=False)))
    predictions = run.predict(INPUTS)
    assert list(Path().iterdir()) == []
    saved_run = nnlab.train(**arguments)
    np.testing.assert_equal(run.weights, saved_run.weights)
    pd.testing.assert_frame_equal(predictions, saved_run.predict(INPUTS))
    with pytest.raises(nnlab.InputError, match="save=False"):
        nnlab.resume(run, epochs=40)


def test_checkpoint_seconds_sets_save_interval(monkeypatch):
    from nnlab.runs.checkpoints import Checkpoints

    saved_tiles = []
    monkeypatch.setattr(Checkpoints, "save_tile", lambda self, *tile: saved_tiles.append(tile))
    overrides = {"training.stop": "never", "optimizer": "adam"}
    nnlab.train(CONFIG, overrides, data="parity")
    assert len(saved_tiles) == 1
    nnlab.train(CONFIG, overrides, data="parity", checkpoint_seconds=0)
    assert len(saved_tiles) > 3


@pytest.mark.parametrize(
    ("arguments", "keywords", "expected"),
    [
        ((np.eye(4), np.arange(4)), {}, "nnlab.train(data=X, target=y)"),
        ((INPUTS, "u"), {}, "nnlab.train(data=X, target='u')"),
        ((), {"X": INPUTS, "y": INDICES}, "nnlab.train(data=X, target=y)"),
        (("a.csv", "y"), {}, "nnlab.train(data='a.csv', target=\"COLUMN\")"),
        ((CONFIG, ["epochs=1"]), {}, "overrides must be a dict"),
        ((CONFIG,), {"checkpoint_seconds": -1}, "checkpoint_seconds must be at least 0; got -1"),
    ],
)
def test_wrong_call_shows_correct_call(arguments, keywords, expected):
    with pytest.raises(nnlab.InputError, match=re.escape(expected)):
        nnlab.train(*arguments, **keywords)


def test_repr_html_has_escaped_summary_and_figures():
    html = nnlab.train(CONFIG, data="parity", name="<b>a", save=False)._repr_html_()
    assert html.startswith("<pre>&lt;b&gt;a: ")
    assert html.count('<img src="data:image/svg+xml;base64,') >= 2


def test_notebook_shows_progress_and_erases_it(monkeypatch):
    outputs = []

    def display(content, **options):
        outputs.append(content["text/html"])
        return SimpleNamespace(update=display)

    shell = SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    monkeypatch.setattr(notebook, "PROGRESS_INTERVAL_SECONDS", 0)
    nnlab.train(CONFIG, data="parity", repeats=2, save=False)
    assert outputs[-2:] == [
        '<progress value="1.000"></progress> 100%: 2 of 2 networks finished',
        "",
    ]
