"""Interrupting a run, resuming it, and extending it."""

import itertools
import os
import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nnlab import load, resume, train
from nnlab.config import load_config
from nnlab.execution.options import ExecutionOptions
from nnlab.experiment.train import run_training

# Sends a signal during a write, just before the given occurrence of renaming a file.
SIGNAL_PLUGIN = """
import itertools, multiprocessing, os, signal, sys
name, occurrence, number = os.environ["STOP_AT"].split()
renames = itertools.count(1)
# A shell starts a background job with SIGINT ignored, and its children inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

def send_signal_at_rename(event, arguments):
    if event == "os.rename" and name in str(arguments[1]) and next(renames) == int(occurrence):
        print("workers:", len(multiprocessing.active_children()), flush=True)
        # A terminal sends Ctrl-C to the workers too.
        (os.killpg if int(number) == signal.SIGINT else os.kill)(os.getpid(), int(number))

sys.addaudithook(send_signal_at_rename)
"""
KILL_WORKER_PLUGIN = """
import multiprocessing, sys

def kill_worker_at_checkpoint(event, arguments):
    if event == "os.rename" and "tile-" in str(arguments[1]):
        for worker in multiprocessing.active_children()[:1]:
            worker.kill()

sys.addaudithook(kill_worker_at_checkpoint)
"""
CIRCLE = {"kind": "circle", "patterns": 200}
NOISY = {"epochs": 40, "update": 16, "noise": {"weights": 0.01}, "patience": 15}

pytestmark = pytest.mark.usefixtures("isolated_directory")
requires_linux = pytest.mark.skipif(
    sys.platform != "linux", reason="needs Linux's signals and fork"
)


@pytest.fixture
def run_until_signal(run_process):
    """Run until the signal. A worker that outlived it would hold the pipes, and time this out."""
    Path("signal_plugin.py").write_text(SIGNAL_PLUGIN)

    def run(arguments, file, occurrence, number):
        options = ["--plugin", "signal_plugin.py", "--checkpoint-seconds", 0, "--jobs", 2]
        result = run_process(
            *arguments, *options, env={"STOP_AT": f"{file} {occurrence} {int(number)}"}
        )
        assert result.returncode == (-9 if number == signal.SIGKILL else 130), result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run


def get_checkpoint_times(run):
    return {path.name: path.stat().st_mtime_ns for path in Path(run).glob("checkpoint/tile-*")}


@requires_linux
def test_resume_after_repeated_signals_reproduces_weights(
    invoke_cli, write_config, run_to_completion, run_until_signal, assert_same_files
):
    file = write_config(data=CIRCLE, repeats=200, training=NOISY)
    uninterrupted = run_to_completion("train", file)
    first = run_until_signal(["train", file, "--out", "run"], "tile-", 5, signal.SIGKILL)
    assert "workers: 2" in first.stdout
    assert load("run").status == "running"
    saved = get_checkpoint_times("run")
    assert saved
    assert "nnlab resume run" in invoke_cli("predict", "run", file).stderr

    result = run_until_signal(["resume", "run"], "tile-", 7, signal.SIGINT)
    assert "nnlab resume run" in result.stderr
    assert load("run").status == "interrupted"
    assert get_checkpoint_times("run") != saved
    run_until_signal(["resume", "run"], "tile-", 3, signal.SIGTERM)
    run_until_signal(["resume", "run"], "results.csv", 1, signal.SIGKILL)
    assert not Path("run/results.csv").exists()

    assert invoke_cli("resume", "run", "--jobs", 1).exit_code == 0
    assert_same_files("run", uninterrupted.path)
    assert not list(Path("run").rglob(".*"))


@requires_linux
def test_resumed_sweep_skips_finished_tiles(
    invoke_cli, write_config, run_to_completion, run_until_signal, assert_same_files
):
    grid = {"gamma": [0, 0.1], "optimizer": ["lbfgs", "conjugate_gradient", "rprop"]}
    file = write_config(
        data=CIRCLE, repeats=3, training={"epochs": 12}, sweep={"grid": grid, "folds": 3}
    )
    uninterrupted = run_to_completion("sweep", file)
    run_until_signal(["sweep", file, "--out", "run"], "tile-", 30, signal.SIGKILL)
    run_until_signal(["resume", "run"], "best/checkpoint/tile-", 2, signal.SIGKILL)
    saved = get_checkpoint_times("run")
    assert invoke_cli("resume", "run").exit_code == 0
    assert get_checkpoint_times("run") == saved != {}
    assert_same_files(
        "run", uninterrupted.path, ["sweep.csv", "results.csv", "best.yaml", "best/weights.npz"]
    )


@pytest.mark.parametrize(
    "settings",
    [
        ["optimizer=lbfgs", "training.stop=never"],
        ["optimizer=conjugate_gradient", "training.patience=5"],
        ["optimizer=scaled_conjugate_gradient", "training.restart={every: 4, improvement: 0.2}"],
        ["optimizer={kind: gradient_descent, rate: adaptive}", "training.prune={every: 5}"],
        ["optimizer=adam", "hidden=[4]", "training.schedule=cosine", "training.stop=never"],
        [
            "optimizer=adam",
            "architecture=[{size: 4}, sum]",
            "training.update=16",
            "training.noise={inputs: 0.1, half_life: 9}",
        ],
    ],
)
def test_extended_run_matches_longer_run(invoke_cli, write_config, run_to_completion, settings):
    file = write_config(data=CIRCLE, repeats=4)
    short, long = (
        run_to_completion("train", file, *settings, f"training.epochs={n}") for n in (10, 25)
    )
    assert invoke_cli("resume", short.path, "training.epochs=25").exit_code == 0
    extended = load(short.path)
    assert extended.config == long.config
    assert extended.results["epochs"].max() == 25
    # Networks that search wait for each other at the shorter run's end, which alters rounding.
    pd.testing.assert_frame_equal(extended.results, long.results, rtol=1e-7)
    for name, array in long.weights.items():
        np.testing.assert_allclose(extended.weights[name], array, atol=1e-8)


def test_default_model_resumes_to_same_files(write_config, assert_same_files, monkeypatch):
    def interrupt_at_third_call(*arguments):
        if next(call_numbers) == 3:
            raise KeyboardInterrupt

    call_numbers = itertools.count(1)
    config = load_config(write_config(data=CIRCLE, training={"epochs": 6}))
    options = ExecutionOptions(out=Path("run"), jobs=1, checkpoint_seconds=0)
    monkeypatch.setattr(options.observer, "on_progress", interrupt_at_third_call)
    with pytest.raises(KeyboardInterrupt):
        run_training(config, options)
    assert get_checkpoint_times("run")
    names = ["config.yaml", "results.csv", "metrics.csv", "weights.npz", "evidence.npz"]
    assert_same_files(resume("run").path, train("job.yaml").path, names)


def test_tile_with_damaged_checkpoint_is_retrained(
    invoke_cli, write_config, run_to_completion, assert_same_files
):
    file = write_config(data=CIRCLE, repeats=4, optimizer="rprop")
    short, long = (run_to_completion("train", file, f"training.epochs={n}") for n in (5, 9))
    os.truncate(short.path / "checkpoint/tile-0.npz", 100)
    assert invoke_cli("resume", short.path, "training.epochs=9").exit_code == 0
    assert_same_files(short.path, long.path, ["weights.npz"])


def test_resume_rejects_changed_data_but_accepts_moved_data(
    invoke_cli, write_config, run_to_completion, write_linear_dataset
):
    data, x, t = write_linear_dataset()
    run = run_to_completion(
        "train", write_config(data=data, optimizer="lbfgs", training={"epochs": 3})
    )
    before = {path: path.read_bytes() for path in run.path.rglob("*.*")}
    Path("data.npz").rename("moved.npz")
    assert "data.path=" in invoke_cli("resume", run.path, "training.epochs=6").stderr
    t[7] += 1e-9
    np.savez("data.npz", x=x, t=t)
    result = invoke_cli("resume", run.path, "training.epochs=6")
    assert result.exit_code == 2
    assert "data has changed" in result.stderr
    assert before == {path: path.read_bytes() for path in run.path.rglob("*.*")}
    assert invoke_cli("resume", run.path, "training.epochs=6", "data.path=moved.npz").exit_code == 0
    assert load(run.path).results["epochs"].tolist() == [6]


def test_resume_rejects_changed_initial_weights(invoke_cli, write_config, run_to_completion):
    file = write_config(data=CIRCLE, optimizer="lbfgs", training={"epochs": 2})
    one, other = (run_to_completion("train", file, f"seed={seed}") for seed in (1, 2))
    run = run_to_completion("train", file, f"init={{kind: file, path: {one.path}}}")
    result = invoke_cli("resume", run.path, "training.epochs=4", f"init.path={other.path}")
    assert "starting weights have changed" in result.stderr


def test_resume_rejects_changes_other_than_more_epochs(invoke_cli, write_config, run_to_completion):
    run = run_to_completion(
        "train", write_config(data=CIRCLE, optimizer="lbfgs", training={"epochs": 5})
    )
    assert "already finished" in invoke_cli("resume", run.path).stderr
    assert "cannot change hyperparameters.gamma" in invoke_cli("resume", run.path, "gamma=1").stderr
    assert "at least 5 to resume" in invoke_cli("resume", run.path, "training.epochs=2").stderr
    saved = run.path / "config.yaml"
    saved.write_text(saved.read_text().replace("gamma: 0.0", "gamma: 1.0"))
    assert "was edited" in invoke_cli("resume", run.path, "training.epochs=9").stderr


@requires_linux
def test_write_failure_leaves_no_partial_file(
    invoke_cli, write_config, run_to_completion, run_process, assert_same_files
):
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    file = write_config(data=CIRCLE, optimizer="lbfgs", repeats=20, training={"epochs": 5})
    result = run_process("train", file, "--out", "run", preexec_fn=limit_file_size)
    assert result.returncode == 1
    assert "cannot be written" in result.stderr
    assert not list(Path("run").rglob("*.npz*"))
    assert invoke_cli("resume", "run").exit_code == 0
    assert_same_files("run", run_to_completion("train", file).path)


@requires_linux
def test_killed_worker_leaves_resumable_run(
    invoke_cli, write_config, run_to_completion, run_process, assert_same_files
):
    Path("killer.py").write_text(KILL_WORKER_PLUGIN)
    file = write_config(data=CIRCLE, repeats=200, training=NOISY)
    options = ["--plugin", "killer.py", "--checkpoint-seconds", 0, "--jobs", 2]
    result = run_process("train", file, "--out", "run", *options)
    assert result.returncode == 1
    assert "A worker process was killed" in result.stderr
    assert invoke_cli("resume", "run").exit_code == 0
    assert_same_files("run", run_to_completion("train", file).path)
