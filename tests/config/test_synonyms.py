"""Other libraries' names: those that are accepted, and the hints for the rest."""

import numpy as np
import pytest

from nnlab.config import dump_config

CANONICAL = """
data: {kind: arrays, path: a.npz, task: classification}
architecture: [{size: 3}, sum]
error: squared
optimizer: gradient_descent
hyperparameters: {eta: 0.1, alpha: 0.5}
training: {epochs: 7, update: 8}
"""
FLAT = """
data: {kind: arrays, path: a.npz}
task: Classes
layers: [{size: 3}, sum]
loss: squared
optimizer: gradient_descent
LR: 1e-1
momentum: 0.5
epochs: 7
batch-size: 8
"""
NESTED = """
data: {kind: arrays, path: a.npz, task: classes}
layers: [{size: 3}, sum]
optimizer: {kind: gradient_descent, learning_rate: 0.1, momentum: 0.5}
hyperparameters: {epochs: 7}
training: {batch_size: 8, loss: squared}
"""


@pytest.mark.parametrize("text", [FLAT, NESTED])
def test_synonyms_are_saved_in_canonical_spelling(load_text, text):
    assert dump_config(load_text(text).experiment) == dump_config(load_text(CANONICAL).experiment)


@pytest.mark.parametrize("text", [CANONICAL, FLAT, NESTED])
def test_synonym_override_replaces_any_spelling(load_text, text):
    overrides = ("optimizer.lr=2", "training.epochs=3", "layers.0.size=9", "task=values")
    experiment = load_text(text, *overrides).experiment
    assert experiment.hyperparameters.eta == 2
    assert experiment.training.epochs == 3
    assert experiment.architecture[0].size == 9
    assert experiment.data.task == "regression"


def test_section_override_may_contain_synonyms(load_text):
    experiment = load_text("lr: 1", "optimizer={kind: adam, lr: 0.5}").experiment
    assert (experiment.optimizer.kind, experiment.hyperparameters.eta) == ("adam", 0.5)


def test_synonyms_are_canonical_in_grid(load_text):
    config = load_text("sweep: {grid: {lr: [1, 2], hidden: [[], [4, 4]]}}")
    assert config.experiment.sweep.grid == {"hyperparameters.eta": [1, 2], "hidden": [[], [4, 4]]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lr: 1\nhyperparameters: {eta: 2}", "line 2: hyperparameters.eta: given twice"),
        ("lr: 1\nlearning_rate: 2", "line 2: hyperparameters.eta: given twice (first on line 1)"),
        ("name: a\nbatch_size: 0", "line 2: training.update: must be at least 1; got 0"),
        ("hidden: [8]\narchitecture: [sum]", "hidden: has no effect"),
        ("layers: [64, 64]", "write hidden: [64, 64]"),
        ("test_size: 0.2", "Did you mean data.test?"),
        ("optimizer: {name: adam}", "Did you mean optimizer.kind?"),
        ("learningrate: 1", "Did you mean learning_rate?"),
    ],
)
def test_misused_synonym_reports_cause(get_error_message, text, expected):
    assert expected in get_error_message(text)


@pytest.mark.parametrize(
    "key", ["version", "n_iter", "net", "size", "file", "training.steps", "optimizer.epsilon"]
)
def test_unrelated_key_gets_no_suggestion(get_error_message, key):
    assert "Did you mean" not in get_error_message("optimizer: adam", f"{key}=1")


@pytest.mark.parametrize(("hidden", "sizes"), [("[5,3]", [5, 3, 1]), ("4", [4, 1]), ("[]", [1])])
def test_hidden_override_is_saved_as_architecture(run_to_completion, write_config, hidden, sizes):
    file = write_config(data="circle", architecture=[{"size": 2}, "sum"], epochs=1)
    run = run_to_completion("train", file, f"hidden={hidden}")
    assert "hidden" not in run.config
    assert [layer["size"] for layer in run.config["architecture"]][-len(sizes) :] == sizes


def test_swept_hidden_gives_same_layers_as_override(run_to_completion, write_config):
    file = write_config(data="circle", architecture=[{"size": 2}, "sum"], epochs=1, repeats=1)
    sweep = run_to_completion("sweep", file, "--grid", "hidden=[[3]]", "sweep.folds=2")
    run = run_to_completion("train", file, "hidden=[3]")
    assert sweep.best.config["architecture"] == run.config["architecture"]


@pytest.mark.parametrize("kind", ["table", "arrays"])
def test_task_overrides_inference(run_to_completion, write_config, kind):
    x = np.arange(60.0) % 7
    t = np.arange(60) % 3
    np.savez("data.npz", x=x[:, None], t=t)
    np.savetxt("data.csv", np.c_[x, t], "%g", ",", header="x,t", comments="")
    data = {"path": "data.csv", "target": "t"} if kind == "table" else {"path": "data.npz"}
    file = write_config(data={"kind": kind} | data, optimizer="lbfgs", epochs=1)
    assert "train_rmse" in run_to_completion("train", file, "task=regression").results
    assert "train_accuracy" in run_to_completion("train", file, "task=classification").results
