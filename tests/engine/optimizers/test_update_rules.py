"""Each update rule, against values computed independently."""

from math import cos, exp, log, pi, sin

import numpy as np
import pytest
from pytest import approx

from nnlab.engine import OPTIMIZERS
from nnlab.engine.optimizers.gradient_descent import GradientDescent
from nnlab.engine.task import BatchConfig

from ..helpers import (
    TrainingRun,
    build_network,
    build_trainer,
    create_patterns,
    specify_layer,
)

LINEAR_NETWORK = build_network((1,), specify_layer(activation="linear"))  # its weights are [w, b]
# At x = 0 and t = 0, E = b²/2 and its gradient is b.
QUADRATIC = create_patterns([[0]], [0])
UNSHUFFLED_PATTERN_UPDATES = BatchConfig(batch_size=1, shuffle=False)


def train_weights(
    net,
    data,
    weights,
    optimizer="gradient_descent",
    epochs=1,
    *,
    training_config=None,
    **hyperparameters,
):
    run = build_trainer(net, data, optimizer, epochs, **training_config or {})
    return TrainingRun(run, weights=weights, **hyperparameters).weights[0]


def create_ridge_problem(inputs, seed, scale=1.0):
    """Return a linear network and its data, with the Hessian, the minimum and initial weights."""
    rng = np.random.default_rng(seed)
    x, t = rng.normal(size=(30, inputs)) * rng.uniform(0.5, 2, inputs), rng.normal(size=30)
    design = np.c_[scale * x, np.ones(30)]
    hessian = design.T @ design + np.diag([2 * 0.05] * inputs + [0])
    problem = (
        build_network((inputs,), specify_layer(activation="linear")),
        create_patterns(scale * x, t),
    )
    return problem, hessian, np.linalg.solve(hessian, design.T @ t), rng.normal(size=inputs + 1)


def test_weight_penalty_excludes_bias():
    out = 1 / (1 + exp(-(0.5 * 2 - 0.2)))
    delta = (1 - out) * out * (1 - out)
    actual = train_weights(
        build_network((1,), specify_layer()),
        create_patterns([[2]], [1]),
        [0.5, -0.2],
        eta=0.3,
        gamma=0.1,
    )
    assert actual == approx([0.5 * (1 - 2 * 0.1 * 0.3) + 0.3 * delta * 2, -0.2 + 0.3 * delta])


@pytest.mark.parametrize(("spread", "factor"), [(False, 1 - 0.2), (True, 1 - 0.2 / 4)])
def test_weight_penalty_applies_per_batch_without_spread_penalty(spread, factor):
    data, training_config = (
        create_patterns([[0]] * 4, [0] * 4),
        {"batch_config": UNSHUFFLED_PATTERN_UPDATES},
    )
    actual = train_weights(
        LINEAR_NETWORK,
        data,
        [1, 0],
        GradientDescent(spread_penalty=spread),
        training_config=training_config,
        gamma=1,
    )
    assert actual == approx([factor**4, 0])


def test_epsilon_decay_is_decoupled_from_momentum():
    assert train_weights(
        LINEAR_NETWORK, QUADRATIC, [2, 0], epochs=3, epsilon=0.1, alpha=0.9
    ) == approx([2 * 0.9**3, 0])


def test_momentum_accumulates_previous_updates():
    # Δb is −0.1, then −0.09 − 0.05, then −0.076 − 0.07.
    assert train_weights(LINEAR_NETWORK, QUADRATIC, [0, 1], epochs=3, eta=0.1, alpha=0.5)[
        1
    ] == approx(0.614)


@pytest.mark.parametrize(("update", "bias"), [(None, 0.7), (1, 0.661), (2, 0.67)])
def test_batch_size_determines_updates(update, bias):
    training_config = {"batch_config": BatchConfig(update, shuffle=False)}
    assert train_weights(
        LINEAR_NETWORK,
        create_patterns([[0]] * 3, [1, 2, 4]),
        [0, 0],
        training_config=training_config,
    )[1] == approx(bias)


def test_cross_entropy_delta_omits_sigmoid_derivative():
    out, training_config = 1 / (1 + exp(6)), {"error": "cross_entropy"}
    actual = train_weights(
        build_network((1,), specify_layer()),
        create_patterns([[2]], [1]),
        [-3, 0],
        training_config=training_config,
        eta=0.5,
    )
    assert actual == approx([-3 + 0.5 * 2 * (1 - out), 0.5 * (1 - out)])


def test_product_unit_update_matches_formula():
    x, p = [2, -3, -1], [0.4, 0.7, 0.1]  # the last input is the bias unit
    u = sum(p_i * log(abs(x_i)) for p_i, x_i in zip(p, x, strict=True))
    v = 0.7 + 0.1
    output = (2**0.4 * complex(-3) ** 0.7 * complex(-1) ** 0.1).real
    delta = 1 - output
    expected = [
        p_i + 0.01 * delta * exp(u) * (log(abs(x_i)) * cos(pi * v) - (x_i < 0) * pi * sin(pi * v))
        for p_i, x_i in zip(p, x, strict=True)
    ]
    actual = train_weights(
        build_network((2,), specify_layer("product")), create_patterns([x[:2]], [1]), p, eta=0.01
    )
    assert actual == approx(expected)


def test_sigma_pi_update_matches_formula():
    net = build_network((3,), specify_layer("sigma_pi", activation="linear"))
    actual = train_weights(net, create_patterns([[2, 3, 5]], [1]), np.zeros(7), eta=1)
    assert actual == approx([2, 3, 5, 2 * 3, 2 * 5, 3 * 5, 1])


def test_radial_update_matches_formula_without_decay():
    out = exp(-(2**2) / (2 * 2**2))
    pull = (1 - out) * out
    actual = train_weights(
        build_network((1,), specify_layer("radial")),
        create_patterns([[3]], [1]),
        [1, log(2)],
        eta=1,
        gamma=5,
    )
    assert actual == approx([1 + pull * 2 / 2**2, log(2) + pull * 2**2 / 2**2])


def test_shared_weight_update_is_mean_over_positions():
    net = build_network((3, 1), specify_layer("time_delay", activation="linear", window=1))
    x, t = np.array([1.0, 2, 4]), np.array([1.0, 0, 3])
    delta = t - 0.5 * x
    actual = train_weights(net, create_patterns([x[:, None]], [t]), [0.5, 0], eta=0.1, gamma=0.3)
    assert actual == approx(
        [0.5 + 0.1 * (np.mean(delta * x) - 2 * 0.3 * 0.5 / 3), 0.1 * delta.mean()]
    )


def test_adaptive_rate_increases_after_consecutive_decreases():
    optimizer = GradientDescent(rate="adaptive", increase=0.1, streak=2)
    # The rates are 0.2, 0.2 (one decrease), 0.3 (two decreases), 0.4.
    assert train_weights(LINEAR_NETWORK, QUADRATIC, [0, 1], optimizer, 4, eta=0.2)[1] == approx(
        0.8 * 0.8 * 0.7 * 0.6
    )


def test_adaptive_rate_decreases_after_error_increase():
    optimizer = GradientDescent(rate="adaptive", increase=0.1, decrease=0.6, streak=2)
    # The rates are 3, 1.2 (an increase), 1.2 (one decrease), 1.3.
    assert train_weights(LINEAR_NETWORK, QUADRATIC, [0, 1], optimizer, 4, eta=3)[1] == approx(
        -2 * -0.2 * -0.2 * -0.3
    )


def test_per_connection_rate_adapts_each_weight():
    # The gradients are 8w and 2b: w overshoots, so its rate is halved, while b's grows.
    data, optimizer = (
        create_patterns([[2], [-2]], [0, 0]),
        GradientDescent(rate="per_connection", increase=0.05),
    )
    actual = train_weights(LINEAR_NETWORK, data, [1, 1], optimizer, 2, eta=0.2)
    assert actual == approx([(1 - 8 * 0.2) * (1 - 8 * 0.1), (1 - 2 * 0.2) * (1 - 2 * 0.25)])


@pytest.mark.parametrize("decrease", [0.5, 0.9])
def test_per_pattern_rate_is_at_least_half_of_mean(decrease):
    optimizer = GradientDescent(rate="per_pattern", increase=0.1, decrease=decrease, streak=1)
    # b goes 0 → 0.5 → 2.25. Now the first pattern has a higher error, so η = 0.25: b = 1.9375.
    # The second has a lower error, so η = 0.6.
    training_config = {"batch_config": UNSHUFFLED_PATTERN_UPDATES}
    actual = train_weights(
        LINEAR_NETWORK,
        create_patterns([[0], [0]], [1, 4]),
        [0, 0],
        optimizer,
        2,
        training_config=training_config,
        eta=0.5,
    )
    assert actual[1] == approx(1.9375 + 0.6 * (4 - 1.9375))


def test_rprop_step_grows_skips_and_shrinks():
    optimizer = OPTIMIZERS["rprop"](first_step=0.5)
    trajectory = [
        train_weights(LINEAR_NETWORK, QUADRATIC, [0, 1], optimizer, epochs)[1]
        for epochs in (1, 2, 3, 4)
    ]
    assert trajectory == approx([0.5, -0.1, -0.1, 0.2])


def test_adam_matches_reference_formula():
    bias, mean, square = 1.0, 0.0, 0.0
    for step in (1, 2, 3):
        mean, square = 0.9 * mean + 0.1 * bias, 0.999 * square + 0.001 * bias**2
        bias -= 0.3 * mean / (1 - 0.9**step) / ((square / (1 - 0.999**step)) ** 0.5 + 1e-8)
    assert train_weights(LINEAR_NETWORK, QUADRATIC, [0, 1], "adam", 3, eta=0.3)[1] == approx(
        bias, rel=1e-12
    )


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
@pytest.mark.parametrize("seed", range(5))
def test_line_search_finds_minimum_along_gradient(seed, scale):
    problem, hessian, minimum, w = create_ridge_problem(4, seed, scale)
    g = hessian @ (w - minimum)
    actual = train_weights(*problem, w, "line_search", gamma=0.05)
    assert actual == approx(w - g * (g @ g) / (g @ hessian @ g), abs=1e-8)


@pytest.mark.parametrize("formula", ["polak_ribiere", "fletcher_reeves"])
@pytest.mark.parametrize("inputs", range(1, 7))
def test_conjugate_gradient_solves_quadratic_in_exactly_n_steps(inputs, formula):
    problem, _, minimum, w = create_ridge_problem(inputs, seed=inputs)
    optimizer = OPTIMIZERS["conjugate_gradient"](formula)
    assert train_weights(*problem, w, optimizer, inputs + 1, gamma=0.05) == approx(
        minimum, abs=1e-7
    )
    assert train_weights(*problem, w, optimizer, inputs, gamma=0.05) != approx(minimum, abs=1e-5)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_optimizer_finds_ridge_solution(optimizer):
    problem, _, minimum, w = create_ridge_problem(3, seed=0)
    actual = train_weights(
        *problem, w, optimizer, 400, gamma=0.05, eta=0.02 if optimizer == "adam" else 0.005
    )
    assert actual == approx(minimum, abs=1e-4)
