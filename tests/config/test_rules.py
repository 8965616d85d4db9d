"""Keys that contradict each other or have no effect."""

import pytest

from nnlab.config import get_config_value
from nnlab.engine import OPTIMIZERS

FEATURES = {
    "eta": "hyperparameters: {eta: 0.1}",
    "alpha": "hyperparameters: {alpha: 0.5}",
    "epsilon": "hyperparameters: {epsilon: 0.1}",
    "update": "training: {update: pattern}",
    "noise": "training: {noise: {inputs: 0.1}}",
}


@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_optimizer_rejects_unused_feature(load_text, get_error_message, optimizer, feature):
    text = f"optimizer: {optimizer}\n{FEATURES[feature]}"
    if feature in OPTIMIZERS[optimizer].uses:
        assert load_text(text).messages == []
    else:
        assert f".{feature}: has no effect: {optimizer}" in get_error_message(text)


@pytest.mark.parametrize("text", [*FEATURES.values(), "training: {update: batch}"])
def test_gradient_descent_is_implied_by_its_settings(load_text, text):
    config = load_text(text)
    assert config.experiment.optimizer.kind == "gradient_descent"
    (message,) = config.messages
    assert message.startswith(f"Setting {text.partition(':')[0]}.")
    assert "changes the optimizer from the default to gradient_descent" in message


def test_optimizer_stays_unset_without_its_settings(load_text):
    assert load_text("hyperparameters: {gamma: 1, epsilon: 0}").experiment.optimizer is None


@pytest.mark.parametrize(
    "text",
    [
        "optimizer: lbfgs\nhyperparameters: {alpha: 0, mu: 0, epsilon: 0}",
        "optimizer: line_search\ntraining: {update: batch, shuffle: false, noise: {weights: 0}}",
        "training: {stop: never, margin: 0}",
        "architecture: [{unit: product, activation: linear, direct: false}]",
    ],
)
def test_redundant_value_is_accepted(load_text, text):
    assert load_text(text).messages == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("architecture: [sum, sum]", "architecture.0.size: is required"),
        ("architecture: [{window: 2}]", "an option of time_delay or conv, not of sum"),
        ("architecture: [{options: {a: 2}}]", "sum has no such option"),
        ("architecture: [{unit: radial, activation: tanh}]", "has no activation"),
        ("architecture: [{unit: relu, activation: tanh}]", "already names the activation"),
        ("architecture: [{unit: softmax, size: 1}]", "always 1"),
        ("architecture: [{unit: sigma_pi, orders: [1], terms: [[0]]}]", "already listed"),
        ("architecture: [{unit: sigma_pi, orders: [2, 2]}]", "twice"),
        ("architecture: [{unit: sigma_pi, orders: [0]}]", "at least 1"),
        ("architecture: [{direct: true}]", "no previous layer to skip"),
        ("architecture: [{unit: conv, size: 2}, {unit: conv, direct: true}]", "two layers"),
        ("architecture: [{size: 2}, conv]", "needs positions"),
        ("architecture: [{unit: conv, size: 2, pool: mean}, conv]", "needs positions"),
        ("architecture: [{unit: relu, size: 2}, product]", "relu of layer 0"),
        (
            "architecture: [{unit: relu, size: 2}, {size: 2}, {unit: product, direct: true}]",
            "relu of layer 0",
        ),
        ("error: cross_entropy\narchitecture: [tanh]", "needs sigmoid or softmax outputs"),
        ("error: cross_entropy\narchitecture: [product]", "not a product unit"),
        ("error: cross_entropy\narchitecture: [conv]", "not a conv layer"),
        ("optimizer: {kind: adam, memory: 3}", "an option of lbfgs"),
        ("optimizer: {kind: gradient_descent, streak: 3}", "the rate is fixed"),
        ("optimizer: {kind: gradient_descent, rate: per_pattern}", "training.update: pattern"),
        ("optimizer: {kind: rprop, first_step: 2, max_step: 1}", "at most max_step (1); got 2"),
        ("hyperparameters: {mu: 0.9}", "Momentum is alpha"),
        ("hyperparameters: {gamma: 1}\narchitecture: [radial]", "centres or widths"),
        ("init: {range: 2}", "`kind: uniform`"),
        ("init: file", "init.path: is required"),
        ("init: zero\ntraining: {restart: true}", "the same zeros"),
        ("training: {stop: never, patience: 3}", "`stop: validation`"),
        ("training: {stop: validation, margin: 0.1}", "`stop: solved`"),
        ("training: {patience: 3, margin: 0.1}", "Keep one"),
        ("training: {noise: {half_life: 3}}", "no noise to decay"),
        ("training: {epochs: 5, stages: [{epochs: 3}, {epochs: 3}]}", "at least 6"),
        ("sweep: {folds: validation, rounds: 2}", "the same in every round"),
    ],
)
def test_invalid_combination_reports_one_error(get_error_message, text, expected):
    message = get_error_message(text)
    assert expected in message
    assert "\n" not in message


def test_misspelled_name_reports_one_error(get_error_message):
    assert "\n" not in get_error_message("optimizer: adma\nhyperparameters: {eta: 1}")
    assert "\n" not in get_error_message("architecture: [{unit: cnv, window: 2}]")


@pytest.mark.parametrize(
    ("text", "override", "key"),
    [
        ("hyperparameters: {eta: 1}", "optimizer=lbfgs", "hyperparameters.eta"),
        ("optimizer: {kind: lbfgs, memory: 3}", "optimizer.kind=adam", "optimizer.memory"),
        ("training: {patience: 3}", "training.stop=never", "training.patience"),
        ("data: {kind: parity, bits: 3}", "data.kind=circle", "data.bits"),
    ],
)
def test_override_drops_unused_key_with_message(load_text, text, override, key):
    config = load_text(text, override)
    assert get_config_value(config.experiment, key) is None
    assert [message.partition(":")[0] for message in config.messages] == [f"{key} is left unused"]


def test_override_without_effect_is_rejected(get_error_message):
    assert "has no effect" in get_error_message("optimizer: lbfgs", "eta=1")
    assert "or set optimizer=adam" in get_error_message("optimizer: lbfgs", "lr=0.01")
    assert "has no effect" in get_error_message("", "optimizer=lbfgs", "eta=1")
