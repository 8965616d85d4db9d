"""Validation of a run's files as they are read."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nnlab.engine.backends.selection import ExecutionPlan
from nnlab.engine.training.config import STATUS_NAMES
from nnlab.errors import InputError
from nnlab.files import RUN_MARKER_FILES
from nnlab.runs.checkpoints import PLAN_FIELD_NAMES
from nnlab.runs.format import NetworkStatus, RunFile
from nnlab.runs.reader import RunReader

STORED_RUNS = Path(__file__).parents[1] / "fixtures" / "format_1" / "finished"


@pytest.fixture
def run_directory(tmp_path):
    return shutil.copytree(STORED_RUNS / "table", tmp_path / "run")


@pytest.mark.parametrize("name", ["table", "images", "sweep"])
def test_metadata_round_trips_stored_keys(name):
    stored = json.loads((STORED_RUNS / name / "run.json").read_text())
    assert RunReader(STORED_RUNS / name).metadata.to_json() == stored


@pytest.mark.parametrize(
    ("file_name", "old", "new", "attribute", "message"),
    [
        ("run.json", '"sizes"', '"other"', "metadata", r"data\.sizes is missing"),
        ("run.json", '"finished"', '"done"', "metadata", "status: .* got 'done'"),
        ("run.json", '"summary"', '"other"', "metadata", "summary is missing"),
        ("config.yaml", "architecture:", "other:", "config", "architecture must be a list"),
        ("results.csv", "objective", "other", "network_results", "column objective is missing"),
        ("results.csv", "epoch_limit", "won", "network_results", "status must be .* got 'won'"),
        ("metrics.csv", "\n0,0,", "\n0,x,", "metrics_log", "column epoch must hold integers"),
    ],
)
def test_invalid_contents_name_file_and_key(run_directory, file_name, old, new, attribute, message):
    path = run_directory / file_name
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"is damaged: {file_name} .*{message}"):
        getattr(RunReader(run_directory), attribute)


@pytest.mark.parametrize(
    ("edit_results", "mismatch"),
    [
        (lambda table: table.assign(test_accuracy=0.99), "the mean test_accuracy is 0.99, not"),
        (lambda table: table.assign(test_error=np.nan), "the mean test_error is nan, not"),
        (lambda table: table.assign(test_rmse=0.1), "the mean test_rmse is 0.1, not recorded"),
        (lambda table: table.drop(columns="test_error"), "it has no column test_error"),
        (lambda table: table.assign(status="solved"), "its status counts are"),
        (lambda table: table[:1], "it has 1 networks, not 2"),
    ],
)
def test_edited_results_are_inconsistent(invoke_cli, run_directory, edit_results, mismatch):
    path = run_directory / "results.csv"
    edit_results(pd.read_csv(path)).to_csv(path, index=False)
    result = invoke_cli("report", run_directory, STORED_RUNS / "counts", "--format", "json")
    assert f"results.csv is inconsistent with run.json ({mismatch}" in result.stderr
    assert [record["name"] for record in json.loads(result.stdout)] == ["counts"]


def test_results_saved_by_spreadsheet_are_consistent(run_directory):
    path = run_directory / "results.csv"
    pd.read_csv(path).to_csv(path, index=False, float_format="%.9g", lineterminator="\r\n")
    assert len(RunReader(run_directory).network_results) == 2


def test_edited_sweep_winner_is_inconsistent(tmp_path):
    path = shutil.copytree(STORED_RUNS / "sweep", tmp_path / "run") / "sweep.csv"
    pd.read_csv(path, dtype={"best": str}).assign(mean=0.1).to_csv(path, index=False)
    with pytest.raises(InputError, match=r"sweep\.csv is inconsistent with run\.json"):
        _ = RunReader(path.parent).sweep_results


def test_weights_for_other_network_count_are_rejected(run_directory):
    weights = RunReader(run_directory).weights
    np.savez(run_directory / "weights.npz", **{name: array[:1] for name, array in weights.items()})
    with pytest.raises(InputError, match=r"weights\.npz must hold floats for 2 networks"):
        _ = RunReader(run_directory).weights


def test_stored_names_cover_their_counterparts_in_code():
    assert tuple(NetworkStatus) == STATUS_NAMES
    assert PLAN_FIELD_NAMES.keys() == ExecutionPlan.__annotations__.keys()
    assert set(RUN_MARKER_FILES) <= set(RunFile)
