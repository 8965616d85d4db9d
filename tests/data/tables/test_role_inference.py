"""`init` and the Python API infer the same roles."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import nnlab
from nnlab.experiment.starter_data import infer_data_section

ROLE_KEYS = ("split", "sequence", "group", "time", "ignore")
ROW_COUNT = 120
INDICES = np.arange(ROW_COUNT)
DAYS = pd.date_range("2024-01-01", periods=ROW_COUNT)
RNG = np.random.default_rng(0)
LABELS = RNG.integers(2, size=ROW_COUNT)
WALK = RNG.normal(size=ROW_COUNT).cumsum()
NOISE = RNG.normal(size=ROW_COUNT)
BIRTHDAYS = DAYS[0] - pd.to_timedelta(RNG.integers(20_000, size=ROW_COUNT), "D")
SHUFFLE = RNG.permutation(ROW_COUNT)

CASES = {
    "repeated identifier": (
        {"patient_id": INDICES // 4, "y": LABELS[INDICES // 4]},
        {"group": "patient_id"},
    ),
    "unique identifier": ({"patient_id": INDICES, "y": LABELS}, {}),
    "split": ({"part": np.where(INDICES < 90, "Train", "test"), "y": LABELS}, {"split": "part"}),
    "sequence": (
        {"clip": INDICES // 4, "time": 3 - INDICES % 4, "y": LABELS[INDICES // 4]},
        {"sequence": "clip", "time": "time"},
    ),
    "respelled labels": (
        {"text": np.where(LABELS, "yes", "no"), "y": LABELS},
        {"ignore": ["text"]},
    ),
    "rescaled target": ({"y_cents": 100 * NOISE, "y": NOISE}, {"ignore": ["y_cents"]}),
    "noise-free function": ({"u": NOISE, "y": NOISE**3}, {}),
    "strong predictor": ({"hint": np.where(INDICES == 7, 1 - LABELS, LABELS), "y": LABELS}, {}),
    "time series": ({"date": DAYS, "y": WALK}, {"time": "date"}),
    "shuffled time series": ({"date": DAYS[SHUFFLE], "y": WALK[SHUFFLE]}, {"time": "date"}),
    "years": ({"year": 1900 + INDICES, "y": WALK}, {"time": "year"}),
    "dates of birth": ({"born": BIRTHDAYS, "y": NOISE}, {}),
    "dated visits": (
        {"date": DAYS, "patient_id": INDICES % 30, "y": LABELS[INDICES % 30]},
        {"group": "patient_id"},
    ),
    "panel": ({"date": DAYS, "shop_id": INDICES % 30, "y": WALK}, {"time": "date"}),
}


def create_frame(columns):
    return pd.DataFrame({"x": np.random.default_rng(1).random(ROW_COUNT), **columns})


def select_roles(data_section):
    return {key: data_section[key] for key in ROLE_KEYS if data_section.get(key)}


def train_once(overrides=None, **arguments):
    settings = {"optimizer": "lbfgs", "training.epochs": 1, "data.validation": 0} | (
        overrides or {}
    )
    return nnlab.train(None, settings, target="y", repeats=1, backend="numpy", jobs=1, **arguments)


@pytest.mark.parametrize("case", CASES)
def test_init_infers_roles(tmp_path, case):
    columns, expected = CASES[case]
    create_frame(columns).to_csv(tmp_path / "data.csv", index=False)
    assert select_roles(infer_data_section(tmp_path / "data.csv", ["y"], []).keys) == expected


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(
    "case", ["repeated identifier", "split", "respelled labels", "time series"]
)
def test_api_infers_roles_and_warns(isolated_directory, case, as_file):
    columns, expected = CASES[case]
    frame = create_frame(columns)
    frame.to_csv("data.csv", index=False)
    with pytest.warns(UserWarning) as caught:
        run = train_once(data="data.csv" if as_file else frame)
    assert select_roles(run.config["data"]) == expected
    assert any(repr(next(iter(columns))) in str(warning.message) for warning in caught)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_null_disables_inference(isolated_directory):
    frame = create_frame(CASES["time series"][0])
    assert select_roles(train_once({"data.time": None}, data=frame).config["data"]) == {}
    frame.to_csv("data.csv", index=False)
    assert select_roles(infer_data_section("data.csv", ["y"], ["data.time=null"]).keys) == {}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_datetime_index_orders_rows(isolated_directory):
    frame = create_frame({"y": WALK}).set_index(DAYS)
    run = train_once(data=frame)
    assert select_roles(run.config["data"]) == {"time": "date", "ignore": ["date"]}
    assert len(run.predict(frame.reset_index(drop=True))) == ROW_COUNT


@pytest.mark.parametrize(
    ("case", "keys", "expected"),
    [
        ("repeated identifier", {}, "data.group is not set"),
        ("repeated identifier", {"ignore": ["patient_id"]}, None),
        ("repeated identifier", {"group": "patient_id"}, None),
        ("respelled labels", {}, "'text' maps one-to-one"),
        ("time series", {}, "data.time is not set"),
    ],
)
def test_explicit_architecture_warns_of_role(invoke_cli, write_config, case, keys, expected):
    create_frame(CASES[case][0]).to_csv("data.csv", index=False)
    data = {"kind": "table", "path": "data.csv", "target": "y"} | keys
    config = write_config(
        data=data, architecture=[{"unit": "sum"}], repeats=1, training={"epochs": 1}
    )
    result = invoke_cli("train", config, "--jobs", 1)
    assert result.exit_code == 0, result.output
    messages = " ".join(result.stderr.split())
    assert expected in messages if expected else "may mislead" not in messages


@pytest.mark.parametrize("command", ["train", "sweep"])
@pytest.mark.parametrize(
    ("case", "keys", "role", "expected"),
    [
        ("repeated identifier", {}, "group", "patient_id"),
        ("repeated identifier", {"group": None}, "group", None),
        ("respelled labels", {}, "ignore", ["text"]),
    ],
)
def test_config_without_architecture_infers_roles(
    invoke_cli, write_config, command, case, keys, role, expected
):
    create_frame(CASES[case][0]).to_csv("data.csv", index=False)
    data = {"kind": "table", "path": "data.csv", "target": "y"} | keys
    config = write_config(data=data, optimizer="lbfgs", repeats=1, training={"epochs": 1})
    result = invoke_cli(command, config, "--jobs", 1, "--out", "run")
    assert result.exit_code == 0, result.output
    assert yaml.safe_load(Path("run/config.yaml").read_text())["data"].get(role) == expected
