"""From a user's file to predictions, through the commands."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

import nnlab
from nnlab.config import load_config
from nnlab.experiment.examples import list_example_names
from nnlab.experiment.starter_data import format_data_section, infer_data_section


@pytest.fixture
def houses(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": range(120), "area": rng.uniform(30, 200, 120).round(1)})
    frame["town"] = rng.choice(["Bern", "NA", "Zürich"], 120)
    frame["price"] = 9000 * frame.area + 500_000 * (frame.town == "Zürich")
    frame["dear"] = np.where(frame.price > 1.2e6, "yes", "no")
    frame["part"] = np.repeat(["train", "validation", "test"], [80, 20, 20])
    frame.to_csv(tmp_path / "houses.csv", index=False)
    return frame


def run_init(invoke_cli, tmp_path, *arguments):
    result = invoke_cli("init", *arguments)
    assert result.exit_code == 0, result.stderr
    (tmp_path / "start.yaml").write_bytes(result.stdout_bytes)
    return yaml.safe_load(result.stdout_bytes)["data"], result.stdout


def write_data_section(tmp_path, path, *targets):
    """Write what `init` infers from the data, with a model that trains quickly."""
    lines = format_data_section(infer_data_section(path, targets, []))
    text = "\n".join([*lines, "optimizer: lbfgs"])
    (tmp_path / "start.yaml").write_text(text, encoding="utf-8")
    return text


def train_starter(invoke_cli, tmp_path):
    result = invoke_cli("train", tmp_path / "start.yaml", "repeats=2", "--out", tmp_path / "run")
    assert result.exit_code == 0, result.stderr
    return tmp_path / "run"


def test_regression_from_init_to_prediction(
    invoke_cli, predict_rows, houses, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    data, text = run_init(
        invoke_cli, tmp_path, "houses.csv", "--target", "price", "data.ignore=dear"
    )
    assert Path(data["path"]) == (tmp_path / "houses.csv").resolve() and data["split"] == "part"
    assert "town (3)" in text and "Left out 'id'" in text
    run, new = train_starter(invoke_cli, tmp_path), houses[::-1]
    (tmp_path / "houses.csv").unlink()
    new[["town", "dear", "area"]].to_csv("new.csv", sep=";", decimal=",", encoding="cp1252")
    predicted = [float(row["prediction"]) for row in predict_rows(run, "new.csv")[0]]
    assert np.sqrt(np.mean((predicted - new.price) ** 2)) < 0.15 * new.price.std()


@pytest.fixture
def data(houses, tmp_path):
    keys = {"target": "dear", "ignore": "price", "split": "part"}
    return {"kind": "table", "path": str(tmp_path / "houses.csv"), **keys}


def test_predict_keeps_rows_and_names_new_categories(
    invoke_cli, train_briefly, predict_rows, data, tmp_path
):
    run, new = train_briefly(data, optimizer="lbfgs")[0], tmp_path / "new.csv"
    new.write_text("Town,AREA,dear\nbern,31,no\nBasel,199,\nNA,,maybe\n", encoding="utf-8")
    rows, messages = predict_rows(run, new)
    assert [row["prediction"] for row in rows[:2]] == ["no", "yes"] and len(rows) == 3
    assert "'town' has 'Basel'" in messages and "'maybe'" in messages and "1 pattern" in messages
    new.write_text("size,dear\n1,no\n")
    result = invoke_cli("predict", run, new)
    assert result.exit_code == 2 and "'area', 'town'" in " ".join(result.stderr.split())


def test_changing_test_rows_changes_no_weight(train_briefly, houses, data):
    before = np.load(train_briefly(data, optimizer="lbfgs")[0] / "weights.npz")
    houses.loc[100:, ["area", "town", "dear"]] = [1e6, "Aarau", "yes"]
    houses.loc[110, "area"] = np.nan
    houses.to_csv(data["path"], index=False)
    after = np.load(train_briefly(data, optimizer="lbfgs")[0] / "weights.npz")
    assert all(np.array_equal(before[name], after[name]) for name in before)


def test_sequences_from_init_to_prediction(invoke_cli, predict_rows, tmp_path):
    rng = np.random.default_rng(0)

    def write_clips(name, lengths):
        rows = [
            f"s{number},{t},{(-1) ** (t * (number % 2)) * rng.uniform(1, 2)},{'ab'[number % 2]}\n"
            for number, length in enumerate(lengths)
            for t in range(length)
        ]
        (tmp_path / name).write_text("clip_id,frame,level,kind\n" + "".join(rows))
        return tmp_path / name

    data, _ = run_init(
        invoke_cli, tmp_path, write_clips("a.csv", rng.integers(4, 9, 60)), "--target", "kind"
    )
    assert (data["sequence"], data["time"]) == ("clip_id", "frame")
    rows, _ = predict_rows(
        train_starter(invoke_cli, tmp_path), write_clips("new.csv", [20, 30, 4, 5])
    )
    assert [row["prediction"] for row in rows] == ["a", "b", "a", "b"]


def test_resampled_sequences_suit_any_unit(load_csv, train_briefly, predict_rows, tmp_path):
    text = "n,x,y\n" + "".join(f"short,{x},a\n" for x in (1, 2))
    text += "".join(f"long,{x},b\n" for x in range(10, 18))
    resampled = load_csv(text, sequence="n", frames=4)
    assert resampled.x[..., 0].tolist() == [[1, 1, 2, 2], [11, 13, 15, 17]]

    data = {"kind": "table", "path": str(tmp_path / "table.csv"), "target": "y", "sequence": "n"}
    run, _ = train_briefly(data | {"frames": 4, "validation": 0, "test": 0}, architecture=["sum"])
    (tmp_path / "new.csv").write_text("n,x\np,15\n" + "q,1\n" * 9)
    assert [row["prediction"] for row in predict_rows(run, tmp_path / "new.csv")[0]] == ["b", "a"]


def test_longer_test_sequence_changes_no_weight(train_briefly, tmp_path):
    rng, path, weights = np.random.default_rng(0), tmp_path / "clips.csv", []
    rows = [f"{n},{rng.normal()},train,{n % 2}\n" for n in range(12) for _ in range(3 + n % 4)]
    data = {"kind": "table", "path": str(path), "target": "y", "sequence": "n", "split": "s"}
    layers = [{"unit": "time_delay", "size": 3, "window": 2, "pool": "mean"}, {"unit": "sum"}]
    for frames in (3, 40):
        path.write_text("n,level,s,y\n" + "".join(rows) + "99,1,test,0\n" * frames)
        run, _ = train_briefly(data, architecture=layers, training={"epochs": 5})
        weights.append(np.load(run / "weights.npz")["layer0.weights"])
    np.testing.assert_allclose(*weights, rtol=1e-8)


def test_slope_column_is_in_table_units(train_briefly, predict_rows, tmp_path):
    path = tmp_path / "line.csv"
    # The targets alone are fitted best by a slope of 0.
    path.write_text("x,slope,y\n100,30,500.5\n200,30,900.5\n300,,500.5\n")
    data = {"kind": "table", "path": str(path), "target": "y", "slopes": {"x": "slope"}}
    layers = [{"unit": "sum", "activation": "linear"}]
    data |= {"validation": 0, "test": 0}
    run, _ = train_briefly(data, architecture=layers, hyperparameters={"mu": 1e4})
    predicted = [float(row["prediction"]) for row in predict_rows(run, path)[0]]
    assert np.diff(predicted) / 100 == pytest.approx([30, 30], rel=1e-3)


def test_image_directory_from_init_to_prediction(invoke_cli, predict_rows, tmp_path):
    rng = np.random.default_rng(0)
    for number in range(40):
        name = ("across", "down")[number % 2]
        pixels = rng.integers(60, size=(8, 8), dtype=np.uint8)
        (pixels.T if number % 2 else pixels)[3] = 250
        (tmp_path / "bars" / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / "bars" / name / f"{number}.png")
    write_data_section(tmp_path, tmp_path / "bars")
    run = train_starter(invoke_cli, tmp_path)
    rows, messages = predict_rows(run, tmp_path / "bars")
    assert [row["prediction"] for row in rows] == ["across"] * 20 + ["down"] * 20
    assert "40 patterns" in messages
    Image.fromarray(pixels).resize((50, 50)).convert("RGB").save(tmp_path / "photo.jpg")
    np.save(tmp_path / "pixels.npy", pixels)
    for file in ("photo.jpg", "pixels.npy"):
        assert [row["prediction"] for row in predict_rows(run, tmp_path / file)[0]] == ["down"]


def test_arrays_from_init_to_prediction(invoke_cli, predict_rows, tmp_path):
    x = np.random.default_rng(0).normal(size=(80, 2))
    np.savez(tmp_path / "data.npz", x=x, t=np.where(x[:, 0] > 0, "right", "left"))
    write_data_section(tmp_path, tmp_path / "data.npz")
    np.savez(tmp_path / "new.npz", x=[[2, 0], [-2, 0]], t=["right", "left"])
    rows, messages = predict_rows(train_starter(invoke_cli, tmp_path), tmp_path / "new.npz")
    assert [row["prediction"] for row in rows] == ["right", "left"] and "100" in messages


@pytest.mark.parametrize("text", ["1,1\n-1,1\n", "a,b\n1,1\n0,1\n", "1,1,1\n0,1,0\n"])
def test_boolean_run_predicts_from_plain_numbers(train_briefly, predict_rows, tmp_path, text):
    layers = [{"unit": "sigma_pi", "orders": [2]}]
    run, _ = train_briefly({"kind": "parity", "bits": 2}, architecture=layers)
    (tmp_path / "new.csv").write_text(text)
    assert [row["prediction"] for row in predict_rows(run, tmp_path / "new.csv")[0]] == ["1", "0"]


@pytest.mark.parametrize("name", ["no", "1e3", "a: b # c", "010"])
def test_init_quotes_awkward_names(houses, tmp_path, name):
    houses.rename(columns={"dear": name}).to_csv(tmp_path / "my #1.csv", index=False)
    write_data_section(tmp_path, tmp_path / "my #1.csv", name)
    data = load_config(tmp_path / "start.yaml").experiment.data
    assert (data.target, data.path.name) == (name, "my #1.csv")


def test_every_example_loads_from_another_directory(invoke_cli, tmp_path):
    assert "parity" in list_example_names()
    for name in list_example_names():
        _, text = run_init(invoke_cli, tmp_path, "--example", name)
        path = getattr(load_config(tmp_path / "start.yaml").experiment.data, "path", None)
        user_file = tmp_path / "japanese_vowels.csv"
        assert "#" in text and (path in (None, user_file) or path.exists()), name


def test_examples_are_found_in_wheel_layout(tmp_path):
    root = Path(__file__).parents[2]
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))
    included = project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    for source, destination in {"nnlab": "nnlab", **included}.items():
        shutil.copytree(root / source, tmp_path / destination)
    (tmp_path / "nnlab/shipped/configs/new.yaml").write_text("data: {path: ../datasets/loans.csv}")
    script = "from nnlab.cli import main; main()"
    command = [sys.executable, "-c", script, "init", "--example", "new"]
    output = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": "."})
    path = Path(yaml.safe_load(output)["data"]["path"])
    assert path.is_file() and path.is_relative_to(tmp_path.resolve())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "parity"),
        (["--example", "parrity"], "Did you mean parity?"),
        (["houses.csv"], "'price'"),
        (["houses.csv", "--target", "prize"], "Did you mean 'price'?"),
        (["absent.csv", "--target", "y"], "no file"),
    ],
)
def test_init_usage_error(invoke_cli, houses, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = invoke_cli("init", *arguments)
    assert result.exit_code == 2 and message in " ".join(result.stderr.split())
    assert not result.stdout


def test_init_out_writes_relative_path(invoke_cli, houses, tmp_path, monkeypatch):
    project = tmp_path / "project"
    (project / "configs").mkdir(parents=True)
    shutil.move(tmp_path / "houses.csv", project)
    monkeypatch.chdir(project)
    result = invoke_cli("init", "houses.csv", "--target", "dear", "--out", "configs/houses.yaml")
    assert result.exit_code == 0, result.stderr
    assert not result.stdout
    assert (
        invoke_cli("init", "houses.csv", "--target", "dear", "--out", "houses.csv").exit_code == 2
    )
    monkeypatch.chdir(tmp_path)
    project.rename(tmp_path / "moved")
    assert "path: ../houses.csv" in (tmp_path / "moved/configs/houses.yaml").read_text("utf-8")
    assert invoke_cli("check", "moved/configs/houses.yaml").exit_code == 0


def test_init_writes_ambiguous_task(tmp_path):
    path = tmp_path / "kinds.csv"
    path.write_text("x,class\n" + "".join(f"{n / 8},{n % 12 + 1}\n" for n in range(60)))
    text = write_data_section(tmp_path, path, "class")
    assert yaml.safe_load(text)["data"]["task"] == "classification"
    assert "as 12 classes" in text and "# or regression" in text


def test_predict_puts_identifiers_first(invoke_cli, train_briefly, predict_rows, data, tmp_path):
    run, _ = train_briefly(data, optimizer="lbfgs")
    path = tmp_path / "new.csv"
    path.write_text("area,agent,town,ID\n31.50,Ann,Bern,007\n199,Bo,Bern,1e3\n")
    rows, _ = predict_rows(run, path)
    assert [next(iter(row.items())) for row in rows] == [("ID", "007"), ("ID", "1e3")]
    lines = invoke_cli(
        "predict", run, path, "--keep", "agent", "--keep", "area"
    ).stdout.splitlines()
    assert lines[0].startswith("ID,agent,area,prediction,")
    assert lines[1].startswith("007,Ann,31.50,")
    result = invoke_cli("predict", run, path, "--keep", "agnet")
    assert result.exit_code == 2 and "'agent'" in result.stderr
    frame = pd.DataFrame({"id": [7], "area": [31.5], "town": ["Bern"]})
    predictions = nnlab.load(run).predict(frame, keep="area")
    assert predictions.iloc[0, :2].to_dict() == {"id": 7, "area": 31.5}
