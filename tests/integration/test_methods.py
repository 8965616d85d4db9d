"""Schedules, dropout, augmentation, padding and disabled biases, through the command line."""

import pytest

from nnlab.engine.training.trainer import Trainer

SECTIONS = {
    "data": {"kind": "drawn_digits", "patterns": 60, "tangents": ["shift"]},
    "repeats": 2,
    "architecture": [
        {"unit": "conv", "size": 2, "padding": "same", "pool": 4, "pooling": "max"},
        {"size": 5, "activation": "silu", "dropout": 0.3, "bias": False},
        {"activation": "softmax"},
    ],
    "optimizer": "adam",
    "hyperparameters": {"eta": 0.01, "epsilon": 0.001, "mu": 0.1},
    "training": {
        "epochs": 4,
        "update": 16,
        "stop": "never",
        "schedule": {"kind": "cosine", "warmup": 0.2},
        "augment": {"shift": 1, "rotate": 10, "zoom": 0.1, "flip": "vertical"},
    },
}


@pytest.fixture
def config_file(write_config):
    return write_config(**SECTIONS)


def test_pausing_after_every_epoch_gives_identical_files(
    config_file, run_to_completion, assert_same_files, monkeypatch
):
    expected = run_to_completion("train", config_file, "--jobs", 1)
    train_until_timeout = Trainer.train_until_timeout
    calls = []

    def train_one_epoch(self, arrays, seconds):
        calls.append(seconds)
        return train_until_timeout(self, arrays, 0)

    monkeypatch.setattr(Trainer, "train_until_timeout", train_one_epoch)
    actual = run_to_completion("train", config_file, "--jobs", 1)
    assert len(calls) >= 4
    assert_same_files(actual.path, expected.path)


def test_disabled_biases_are_stored_as_zero_and_not_counted(config_file, run_to_completion):
    run = run_to_completion("train", config_file, "training.epochs=1")
    assert run.weights["layer1.bias"].tolist() == [[0] * 5] * 2
    stored_count = sum(array[0].size for array in run.weights.values())
    assert list(run.results["weights"]) == [stored_count - 5] * 2


def test_sweep_shows_that_each_setting_affects_training(config_file, run_to_completion):
    grid = {
        "architecture.1.dropout": "0,0.3",
        "training.schedule.kind": "linear,cosine",
        "training.augment.rotate": "0,10",
    }
    options = [f"--grid={key}={values}" for key, values in grid.items()]
    overrides = ["sweep.folds=validation", "sweep.refit=false", "repeats=1"]
    run = run_to_completion("sweep", config_file, *options, *overrides, "--jobs", 1)
    assert run.sweep["mean"].nunique() == 8


def test_augment_setting_keeps_default_image_model(write_config, invoke_cli):
    config_file = write_config(data="drawn_digits", training={"augment": {}})
    output = invoke_cli("check", config_file).stdout
    assert "unit: conv" in output
    assert "augment: {shift: 0, rotate: 0.0, zoom: 0.0}" in output


def test_check_passes_gradient_check(config_file, invoke_cli):
    assert "Gradient check passed" in invoke_cli("check", config_file).stdout


def test_line_search_override_drops_stochastic_settings(config_file, invoke_cli):
    result = invoke_cli("check", config_file, "optimizer=levenberg_marquardt")
    assert result.exit_code == 0
    for key in ("architecture.1.dropout", "training.augment", "training.schedule"):
        assert f"{key} is left unused" in result.stderr


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"architecture": [{"size": 3}, {"dropout": 0.5}]}, "Put it on a hidden layer"),
        (
            {"architecture": [{"size": 3, "dropout": 0.5}, {"unit": "product"}]},
            "the dropout of layer 0 gives zeros",
        ),
        ({"architecture": [{"unit": "radial", "bias": False}]}, "a radial unit has no bias"),
        (
            {"architecture": [{"unit": "conv", "size": 2, "pooling": "max"}, {}]},
            "as in `pool: 2`",
        ),
        ({"training": {"augment": {"shift": 16}}}, "must be less than 16"),
        ({"data": "circle", "training": {"augment": {"shift": 1}}}, "needs images"),
        ({"optimizer": "lbfgs", "training": {"schedule": "cosine"}}, "computes its own step size"),
    ],
)
def test_invalid_setting_is_rejected(write_config, invoke_cli, sections, message):
    defaults = {"data": "drawn_digits", "architecture": [{}], "optimizer": "adam"}
    result = invoke_cli("check", write_config(**defaults | sections))
    assert result.exit_code == 2
    assert message in " ".join(result.stderr.split())
