"""nnlab train and check, and the run directory that training writes."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from nnlab import load
from nnlab.runs.format import FORMAT_VERSION

pytestmark = pytest.mark.usefixtures("isolated_directory")

PARITY = {"kind": "parity", "bits": 3}
CIRCLE = {"kind": "circle", "patterns": 80}


def test_summary_of_boolean_task_has_solved_count_and_path(invoke_cli, write_config):
    result = invoke_cli("train", write_config(data=PARITY, repeats=12))
    (path,) = Path("runs").iterdir()
    solved = (load(path).results["status"] == "solved").sum()
    assert result.exit_code == 0
    assert solved >= 10
    assert f"Solved {solved} of 12" in result.stdout
    assert result.stdout.splitlines()[-1].startswith(f"Run: {path} ")


def test_summary_has_accuracy_spread_and_baseline(run_to_completion, write_config):
    run = run_to_completion("train", write_config(data=CIRCLE, optimizer="lbfgs", repeats=4))
    scores = run.results["test_accuracy"]
    assert re.search(rf"test .* {scores.mean():.1%} +{scores.std():.1%}", run.summary())
    assert re.search(r"baseline \d\d\.\d%", run.summary())


def test_run_files_have_expected_contents(run_to_completion, write_config):
    run = run_to_completion(
        "train", write_config(data=CIRCLE, optimizer="lbfgs", repeats=3, training={"epochs": 5})
    )
    scores = [f"{s}_{k}" for s in ("train", "validation", "test") for k in ("error", "accuracy")]
    assert {"network", "status", "epochs", "objective", *scores} <= set(run.results)
    assert {name: array.shape for name, array in run.weights.items()} == {
        "layer0.weights": (3, 16, 2),
        "layer0.bias": (3, 16),
        "layer1.weights": (3, 1, 16),
        "layer1.bias": (3, 1),
    }
    assert run.metrics.groupby("network")["epoch"].max().tolist() == [5, 5, 5]
    assert (run.info["format"], run.status) == (FORMAT_VERSION, "finished")
    assert run.info["data"]["sizes"] == {"train": 52, "validation": 12, "test": 16}
    assert run.info["summary"]["networks"] == 3
    assert run.info["summary"]["means"]["objective"] == pytest.approx(run.results.objective.mean())
    assert run.encoder["input_shape"] == [2]
    assert run.diagnostics["probabilities"].shape == (16, 2)
    ensemble_accuracy = np.mean(run.diagnostics["predicted"] == run.diagnostics["actual"])
    assert run.info["summary"]["ensemble"]["test_accuracy"] == ensemble_accuracy
    assert not list(run.path.rglob(".*"))


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        ["training.update=7", "training.noise.inputs=0.1", "dtype=float32"],
        ["optimizer=adam", "architecture=[{unit: radial, size: 3}, sum]", "data.seed=4"],
    ],
)
def test_saved_config_reproduces_results(
    run_to_completion, write_config, assert_same_files, overrides
):
    file = write_config(data=CIRCLE, repeats=3, training={"epochs": 10})
    first = run_to_completion("train", file, *overrides)
    retrained = run_to_completion("train", first.path / "config.yaml")
    assert_same_files(first.path, retrained.path, ["config.yaml", "results.csv", "weights.npz"])


@pytest.mark.parametrize("command", ["train", "sweep"])
def test_saved_config_warns_of_changed_data(
    invoke_cli, run_to_completion, write_config, write_linear_dataset, command
):
    data, x, t = write_linear_dataset()
    sweep = {"grid": {"gamma": [0, 1]}, "folds": 2}
    run = run_to_completion(
        command, write_config(data=data, optimizer="lbfgs", training={"epochs": 1}, sweep=sweep)
    )
    assert "has changed" not in invoke_cli(command, run.path / "config.yaml").stderr
    t[7] += 1e-9
    np.savez("data.npz", x=x, t=t)
    result = invoke_cli(command, run.path / "config.yaml")
    assert result.exit_code == 0
    assert f"The data has changed since {run.path} was trained" in result.stderr


def test_network_weights_are_independent_of_repeats(run_to_completion, write_config):
    file = write_config(data=CIRCLE, training={"epochs": 5, "update": 9})
    few, many = (run_to_completion("train", file, f"repeats={count}").weights for count in (2, 30))
    np.testing.assert_allclose(few["layer0.weights"], many["layer0.weights"][:2], rtol=1e-9)


def test_nonempty_output_directory_is_rejected(invoke_cli, write_config):
    file = write_config(data=PARITY)
    Path("empty").mkdir()
    assert invoke_cli("train", file, "--out", "empty").exit_code == 0
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    for command, out in [("train", "empty"), ("sweep", "empty"), ("train", "."), ("train", file)]:
        result = invoke_cli(command, file, "seed=1", "--out", out)
        assert (result.exit_code, result.stdout) == (2, "")
    assert before == {path: path.read_bytes() for path in Path().rglob("*.*")}


def test_moved_run_predicts_without_its_data(invoke_cli, write_config, pets):
    Path("project").mkdir()
    pets.drop(columns="price").to_csv("project/pets.csv", index=False)
    file = write_config(
        "project/job.yaml", data={"kind": "table", "path": "pets.csv", "target": "pet"}
    )
    assert invoke_cli("train", file, "--out", "here").exit_code == 0
    shutil.copy("project/pets.csv", "new.csv")
    before = invoke_cli("predict", "here", "new.csv").stdout
    shutil.unpack_archive(shutil.make_archive("zipped", "zip", "here"), "there")
    shutil.rmtree("here")
    shutil.rmtree("project")
    assert invoke_cli("predict", "there", "new.csv").stdout == before != ""
    assert invoke_cli("report", "there").exit_code == 0


def test_divergence_fails_run_with_explanation(invoke_cli, write_config, write_linear_dataset):
    file = write_config(
        data=write_linear_dataset()[0],
        architecture=["linear"],
        repeats=2,
        training={"stop": "never"},
    )
    result = invoke_cli("train", file, "eta=10", "--out", "run")
    assert result.exit_code == 1
    assert re.search(
        r"2 of 2 networks diverged, the first at epoch \d+.*Try eta=1\b", result.stderr
    )
    assert load("run").status == "failed"
    assert invoke_cli("predict", "run", "data.npz").exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "absent.yaml"], "absent.yaml"),
        (["train", "job.yaml", "gama=1"], "gamma"),
        (["train", "job.yaml", "--jobs", "0"], "--jobs"),
        (["train", "job.yaml", "data={kind: arrays, path: absent.npz}"], "absent.npz"),
        (["train", "job.yaml", "architecture=[{unit: sum, size: 5}]"], "targets need 1"),
        (
            ["train", "job.yaml", "architecture=[sigmoid]", "data.targets=[-1, 1]"],
            r"architecture\.0.*sigmoid.*-1",
        ),
        (["sweep", "job.yaml", "--grid", "gamma"], "KEY=VALUES"),
        (["sweep", "job.yaml", "sweep.metric=rmse"], "does not suit"),
        (["sweep", "job.yaml", "gamma=0,1"], "--grid gamma=0,1"),
        (["sweep", "job.yaml", "sweep.budget=3"], "no effect"),
        (["sweep", "job.yaml", "sweep.rounds=3"], "no effect"),
        (["sweep", "job.yaml", "backend=span"], "cannot train"),
        (["train", "job.yaml", "backend=span"], "cannot train"),
        (["check", "job.yaml", "mu=1"], "no slopes"),
        (["resume", "."], "not a run"),
        (["predict", "absent", "job.yaml"], "not a run"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_no_run(invoke_cli, write_config, arguments, message):
    write_config(data=PARITY)
    result = invoke_cli(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert re.search(message, result.stderr)
    assert not list(Path().glob("runs/*"))


def test_check_prints_experiment_without_training(invoke_cli, write_config):
    layers = [{"unit": "sigma_pi", "size": 3}, "sigmoid"]
    result = invoke_cli(
        "check", write_config(data=CIRCLE, architecture=layers, error="squared"), "γ=0.25"
    )
    assert result.exit_code == 0
    for text in ("kind: lbfgs", "train: 52 patterns", "test: 16", "E = ½ Σ (t − o)² + 0.25 Σ w²"):
        assert text in result.stdout
    assert re.search(r"3 sigma_pi.* 2 +3 +12\n", result.stdout)
    assert "Gradient check passed" in result.stdout
    assert [path.name for path in Path().iterdir()] == ["job.yaml"]
