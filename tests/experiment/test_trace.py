"""nnlab trace, against steps worked by hand and against the weights that training saves."""

from math import cos, exp, log, pi, sin
from pathlib import Path

import numpy as np
import pytest

import nnlab
from nnlab.config import load_config
from nnlab.experiment.trace import trace_updates

pytestmark = [
    pytest.mark.usefixtures("isolated_directory"),
    pytest.mark.filterwarnings("ignore:.*is left unused"),
]

CONFIGS = Path(__file__).parents[2] / "configs"
STEP_CONFIG = CONFIGS / "backprop-step.yaml"


def run_trace(config, overrides=(), update_count=2, **options):
    config = load_config(config, overrides)
    return trace_updates(config, update_count=update_count, max_pattern_count=4, **options)


def compute_sigmoid(net):
    return 1 / (1 + exp(-net))


def compute_step_by_hand(w, x1, x2, t):
    """Return net, o and δ of the units h1, h2 and y1 of backprop-step.yaml, and δx by weight."""
    net1 = w[0] * x1 + w[1] * x2 + w[2]
    net2 = w[3] * x1 + w[4] * x2 + w[5]
    h1, h2 = compute_sigmoid(net1), compute_sigmoid(net2)
    net3 = w[6] * h1 + w[7] * h2 + w[8]
    y = compute_sigmoid(net3)
    d3 = y * (1 - y) * (t - y)
    d1 = h1 * (1 - h1) * w[6] * d3
    d2 = h2 * (1 - h2) * w[7] * d3
    products = [d1 * x1, d1 * x2, d1, d2 * x1, d2 * x2, d2, d3 * h1, d3 * h2, d3]
    return [net1, net2, net3], [h1, h2, y], [d1, d2, d3], np.array(products)


@pytest.mark.parametrize(("gamma", "epsilon"), [(0, 0), (0.05, 0.02)])
def test_summing_units_match_steps_worked_by_hand(gamma, epsilon):
    trace = run_trace(STEP_CONFIG, {"gamma": gamma, "epsilon": epsilon})
    eta, alpha = 0.5, 0.9
    weights = np.array([0.4, -0.2, 0.1, -0.6, 0.8, 0.2, 0.5, -1.0, 0.3])
    is_decayed = np.array([1, 1, 0] * 3)
    change = np.zeros(9)
    for update, pattern in zip(trace.updates, [(1, 0.5, 1), (-1, 2, 0)], strict=True):
        net, output, delta, products = compute_step_by_hand(weights, *pattern)
        (actual,) = update.patterns
        for name, expected in {"net": net, "output": output, "delta": delta}.items():
            values = np.concatenate([getattr(layer, name) for layer in actual.layers])
            np.testing.assert_allclose(values, expected, rtol=1e-12)
        assert actual.error == update.error == pytest.approx((pattern[2] - output[2]) ** 2 / 2)
        np.testing.assert_allclose(update.data_gradient, -products)
        np.testing.assert_allclose(update.momentum, alpha * change)
        change = eta * products - 2 * gamma * eta * is_decayed * weights + alpha * change
        weights = (1 - epsilon * is_decayed) * weights + change
        np.testing.assert_allclose(update.change, change)
        np.testing.assert_allclose(update.new_weights, weights)


def test_product_unit_matches_step_worked_by_hand():
    config = {
        "data": {"kind": "patterns", "x": [[-2, 3]], "t": [1.5]},
        "architecture": ["product"],
        "init": {"kind": "values", "layers": [{"weights": [[0.3, 0.5]], "bias": [0.1]}]},
        "optimizer": "gradient_descent",
        "hyperparameters": {"eta": 0.1},
    }
    (update,) = run_trace(config, update_count=1).updates
    u, v = 0.3 * log(2) + 0.5 * log(3), 0.3 + 0.1
    output = exp(u) * cos(pi * v)
    delta = 1.5 - output
    (layer,) = update.patterns[0].layers
    actual = np.concatenate([layer.log_magnitude, layer.phase, layer.output, layer.delta])
    np.testing.assert_allclose(actual, [u, v, output, delta])
    expected_change = [
        0.1 * delta * exp(u) * (log(abs(x)) * cos(pi * v) - (x < 0) * pi * sin(pi * v))
        for x in (-2, 3, -1)
    ]
    np.testing.assert_allclose(update.change, expected_change)


@pytest.mark.parametrize(
    ("name", "overrides", "updates_per_epoch"),
    [
        ("backprop-step", {"gamma": 0.01, "epsilon": 0.01, "architecture.0.unit": "product"}, 2),
        ("xor", {}, 1),
        ("xor", {"training.update": 3, "training.noise.inputs": 0.1}, 2),
        ("xor", {"optimizer": "adam", "architecture.1.direct": True}, 1),
        ("xor", {"optimizer.rate": "adaptive", "architecture.0.unit": "sigma_pi"}, 1),
        ("xor", {"data": "function", "error": "squared", "mu": 1, "training.margin": None}, 1),
    ],
)
def test_last_weights_match_those_that_train_saves(invoke_cli, name, overrides, updates_per_epoch):
    overrides = overrides | {"training.epochs": 3, "repeats": 2, "backend": "numpy"}
    config = CONFIGS / f"{name}.yaml"
    trace = run_trace(config, overrides, update_count=100, network_index=1)
    assert len(trace.updates) == 3 * updates_per_epoch
    run = nnlab.train(config, overrides)
    saved = trace.setup.network.from_named_arrays(run.weights)[1]
    np.testing.assert_allclose(trace.updates[-1].new_weights, saved, rtol=1e-9)
    result = invoke_cli("trace", run.path / "config.yaml", "--network", 1, "--updates", 100)
    assert f"{saved[-1]:.4f}" in result.stdout.rpartition("bias → y1")[2]
    assert result.stdout.endswith(f"Training stops after {len(trace.updates)} updates.\n")


@pytest.mark.parametrize(
    ("output_format", "expected_row"),
    [
        ("table", "y1 0.0993 0.5248 1.0000 0.1185"),
        ("markdown", "| y1 | 0.0993 | 0.5248 | 1.0000 | 0.1185 |"),
        ("latex", r"y1 & 0.0993 & 0.5248 & 1.0000 & 0.1185 \\"),
    ],
)
def test_each_format_has_output_unit_row(invoke_cli, output_format, expected_row):
    result = invoke_cli("trace", STEP_CONFIG, "--format", output_format)
    assert expected_row in [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert not list(Path().iterdir())


def test_latex_output_is_ascii(invoke_cli):
    overrides = ["gamma=0.1", "epsilon=0.1", "architecture.0.unit=product"]
    assert invoke_cli("trace", STEP_CONFIG, *overrides, "--format", "latex").stdout.isascii()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["optimizer=lbfgs"], "Add optimizer=gradient_descent"),
        (["architecture.0.size=400"], "at most 1,000 weights"),
        (["data=circle", "architecture.0.unit=embedding"], "is an embedding"),
        (["--network", 10], "must exceed --network 10; got 10"),
        (["data=drawn_digits", "data.patterns=20", "architecture.0.unit=conv"], "shares weights"),
    ],
)
def test_untraceable_config_is_rejected(invoke_cli, arguments, message):
    result = invoke_cli("trace", CONFIGS / "xor.yaml", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
