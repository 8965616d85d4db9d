"""A sweep's grid, and its settings."""

import pytest

from nnlab.config import ConfigError, dump_config, get_canonical_key, is_integer_key

LAYERS = "architecture: [{size: 3}, sum]\n"


def test_grid_has_canonical_keys_and_typed_values(load_text, tmp_path):
    grid = load_text(
        LAYERS + "data: {kind: arrays, path: a.npz}\nsweep:\n  grid:\n    γ: [1]\n"
        "    optimizer: [LBFGS, {kind: adam, beta1: 5e-1}]\n"
        "    training: {update: [batch, 1e1], epochs: 7}\n    data.path: [b.npz]",
        "sweep.grid.gamma=[0,1e-3]",
        "sweep.grid.architecture.0.size=[2,4]",
    ).experiment.sweep.grid
    assert repr(grid) == repr(
        {
            "hyperparameters.gamma": [0.0, 0.001],
            "optimizer": [{"kind": "lbfgs"}, {"kind": "adam", "beta1": 0.5}],
            "training.update": ["batch", 10],
            "training.epochs": [7],
            "data.path": [str(tmp_path / "b.npz")],
            "architecture.0.size": [2, 4],
        }
    )


def test_grid_range_accepts_override(load_text):
    config = load_text("sweep: {grid: {γ: {low: 1e-3, high: 1}}}", "sweep.grid.gamma.steps=3")
    value_range = config.experiment.sweep.grid[get_canonical_key("γ")]
    assert (value_range.low, value_range.high, value_range.steps, value_range.log) == (
        0.001,
        1,
        3,
        True,
    )
    assert is_integer_key("architecture.0.size")
    assert not is_integer_key("γ")


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("gama: [0]", "Did you mean gamma?"),
        ("training.epoch: [1]", "Did you mean epochs?"),
        ("gamma: [0, -1]", "at least 0"),
        ("gamma: 0, 1", "lists in [brackets]"),
        ("gamma: []", "no values"),
        ("gamma: [0.1, 1e-1]", "a value twice"),
        ("gamma: {low: 0, high: 1}", "must be above 0 when log is true"),
        ("gamma: {low: 2, high: 1}", "below high"),
        ("error: {low: 1, high: 2}", "only numbers"),
        ("name: [a, b]", "cannot be swept"),
        ("optimizer: [adam, lbgfs]", "Did you mean lbfgs?"),
        ("eta: [0.1, 1]", "has no effect: lbfgs"),
        ("architecture.5.size: [1]", "index must be in [0, 1]"),
        ("architecture: [[sum], [sum, sum]]", "size: is required"),
        ("data.address_bits: [1, 2]", "no such key"),
    ],
)
def test_invalid_grid_entry_reports_line(get_error_message, entry, expected):
    message = get_error_message(f"{LAYERS}optimizer: lbfgs\nsweep:\n  grid:\n    {entry}")
    assert "line 5" in message
    assert expected in message


def test_oversized_grid_requires_budget(load_text, get_error_message):
    value_range = "{low: 0.1, high: 0.9, steps: 1000}"
    text = f"sweep: {{grid: {{gamma: {value_range}, alpha: {value_range}}}}}"
    assert "sweep.budget" in get_error_message(text)
    assert load_text(text, "sweep.budget=9").experiment.sweep.budget == 9


def test_with_settings_returns_validated_experiment(load_text):
    config = load_text(LAYERS + "sweep: {grid: {eta: [1, 2]}}")
    setting = {"architecture.0.size": 4.0, "architecture": [{"unit": "tanh"}, {}], "eta": 2}
    actual = config.with_settings(setting).experiment
    assert (actual.sweep, actual.optimizer.kind, actual.name) == (None, "gradient_descent", "trial")
    assert (actual.architecture[0].size, actual.architecture[0].activation) == (4, "tanh")
    assert config.experiment.optimizer is None
    with pytest.raises(ConfigError, match=r"line 2: hyperparameters\.eta: must be above 0"):
        config.with_settings({"eta": 0})


def test_sweep_over_optimizers_keeps_keys_for_those_that_use_them(load_text):
    config = load_text(
        "optimizer: lbfgs\nhyperparameters: {eta: 0.5}\nsweep: {grid: {optimizer: [lbfgs, adam]}}"
    )
    assert config.experiment.hyperparameters.eta is None
    for each in (config, load_text(dump_config(config.sweep_experiment))):
        assert each.with_settings({"optimizer": "adam"}).experiment.hyperparameters.eta == 0.5
        assert "eta is left unused" in each.with_settings({"optimizer": "lbfgs"}).messages[0]
