import runpy
from pathlib import Path

import numpy as np
import pytest

from nnlab.data.loading import SOURCES

DATASETS = Path(__file__).resolve().parents[3] / "datasets"


def test_circle_covers_half_of_the_square(load_data):
    dataset = load_data("circle", patterns=4000)
    radii = np.hypot(*dataset.x.T)
    assert radii[dataset.labels == 1].max() < radii[dataset.labels == 0].min()
    assert dataset.labels.mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("data", "shape"),
    [
        ({"kind": "drawn_faces"}, [30, 32]),
        ({"kind": "drawn_faces", "target": "eyes"}, [30, 32]),
        ({"kind": "drawn_digits"}, [16, 16]),
    ],
)
def test_generated_images_are_learnable_and_marked_as_generated(train_briefly, data, shape):
    _, run = train_briefly(
        data,
        architecture=[{"size": 16, "activation": "tanh"}, {}],
        backend="numpy",
        hyperparameters={"gamma": 0.1},
    )
    assert run["data"]["generated"] and "generated" in run["data"]["description"]
    assert run["data"]["picture"] == shape
    assert run["summary"]["means"]["test_accuracy"] > 0.8


def test_loan_files_match_their_generator(tmp_path):
    runpy.run_path(DATASETS / "make_loans.py")["write_loans"](tmp_path)
    for name in ("loans.csv", "loans_truth.csv"):
        assert (tmp_path / name).read_text() == (DATASETS / name).read_text()


def test_too_many_faces_for_memory_are_refused_before_generation(
    invoke_cli, write_config, monkeypatch
):
    monkeypatch.setattr("nnlab.execution.memory_estimate.get_memory_limit", lambda: 2 * 10**9)
    monkeypatch.delitem(SOURCES, "drawn_faces")
    result = invoke_cli("train", write_config(data={"kind": "drawn_faces", "patterns": 100_000}))
    assert result.exit_code == 2
    assert "100,000 patterns need about 2.3 GB" in " ".join(result.stderr.split())
