"""Backpropagation against finite differences, for every built-in component."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from nnlab.engine import ACTIVATIONS, ERRORS, UNITS, Activation, ErrorFunction, dual, objective
from nnlab.engine.gradient_check import TOLERANCE, compute_gradient_error
from nnlab.engine.objective import Objective
from nnlab.engine.patterns import Patterns
from nnlab.engine.rng import RandomStreams

from .helpers import (
    build_network,
    specify_layer,
)

SHAPES = {"time_delay": (9, 2), "conv": (5, 6, 2)}
# A convolution needs spatial axes, which only a convolution of the same rank preserves.
PAIRS = [(a, b) for a, b in product(UNITS, UNITS) if a == b or not UNITS[b].shares_weights]
OUTPUTS = [
    (error, activation)
    for error, function in ERRORS.items()
    for activation in function.activations or ACTIVATIONS
]
PENALTIES = [(0, 0), (0.3, 0.7)]


def create_random_patterns(net, count=5, lengths=None):
    rng, shape = np.random.default_rng(1), net.layers[0].unit.input_shape
    x = rng.uniform(0.4, 1.5, (1, count, *shape)) * rng.choice([-1, 1], (1, count, *shape))
    slopes = rng.normal(0, 0.3, (1, count, 2, net.output_count))
    slopes[0, 1, 0] = np.nan
    t = rng.uniform(0.1, 0.9, (1, count, net.output_count))
    return Patterns(x, t, lengths, rng.normal(0, 0.5, (1, count, 2, *shape)), slopes)


def draw_weights(net, data, networks=1):
    return net.initialize_weights(RandomStreams.from_seed(3, np.arange(networks)), data)


def measure_gradient_error(net, error="squared", gamma=0.3, mu=0.7, data=None):
    data = data or create_random_patterns(net)
    objective_function = Objective(net, ERRORS[error], data, slopes=mu > 0)
    return compute_gradient_error(objective_function, draw_weights(net, data)[0], gamma, mu)


def build_two_layer_network(first, second, *last, direct=False):
    hidden = specify_layer(first, 2, "tanh"), specify_layer(second, 3, "sigmoid", direct=direct)
    return build_network(SHAPES.get(first, (4,)), *hidden, *last)


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_gradient_for_each_unit_pair_and_error_term(first, second, error):
    net = build_two_layer_network(first, second, specify_layer(size=2))
    for gamma, mu in PENALTIES:
        assert measure_gradient_error(net, error, gamma, mu) < TOLERANCE


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_gradient_for_each_output_unit(first, second):
    assert measure_gradient_error(build_two_layer_network(first, second)) < TOLERANCE


@pytest.mark.parametrize(("first", "second"), [p for p in PAIRS if not UNITS[p[1]].shares_weights])
def test_gradient_with_consecutive_direct_connections(first, second):
    assert (
        measure_gradient_error(
            build_two_layer_network(first, second, specify_layer(size=2, direct=True), direct=True)
        )
        < TOLERANCE
    )


@pytest.mark.parametrize(("error", "activation"), OUTPUTS)
def test_gradient_for_each_output_activation(error, activation):
    net = build_network((4,), specify_layer(size=3), specify_layer(size=3, activation=activation))
    for gamma, mu in PENALTIES:
        assert measure_gradient_error(net, error, gamma, mu) < TOLERANCE


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("unit", [name for name, unit in UNITS.items() if unit.has_activation])
def test_gradient_for_each_hidden_activation(unit, activation):
    net = build_network(
        SHAPES.get(unit, (4,)), specify_layer(unit, 3, activation), specify_layer(size=2)
    )
    assert measure_gradient_error(net) < TOLERANCE


@pytest.mark.parametrize("options", [{"orders": [3, 1]}, {"terms": [[0, 0], [2], [1, 2, 0], [1]]}])
def test_gradient_with_sigma_pi_terms(options):
    assert (
        measure_gradient_error(
            build_network((4,), specify_layer(size=3), specify_layer("sigma_pi", 2, **options))
        )
        < TOLERANCE
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pool": 2},
        {"pool": "mean"},
        {"pool": "max"},
        {"pool": 2, "pooling": "max", "padding": 1},
    ],
)
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(("unit", "shape"), [("time_delay", (17, 2)), ("conv", (12, 13))])
def test_gradient_with_stride_and_pooling(unit, shape, stride, options):
    hidden = (
        specify_layer(unit, 2, pool=2),
        specify_layer(unit, 2, window=2, stride=stride, **options),
    )
    assert measure_gradient_error(build_network(shape, *hidden, specify_layer(size=2))) < TOLERANCE


@pytest.mark.parametrize("pool", ["mean", "max"])
@pytest.mark.parametrize("options", [{}, {"stride": 2}, {"pool": 2}, {"pool": 2, "pooling": "max"}])
def test_padded_sequences_match_separate_evaluation(options, pool):
    def build_sequence_network(frames):
        second = specify_layer("time_delay", 2, window=2, pool=pool)
        return build_network(
            (frames, 2), specify_layer("time_delay", 3, **options), second, specify_layer(size=2)
        )

    net, lengths = build_sequence_network(14), np.array([[14, 6, 9, 7, 11]])
    # The padding frames are left as noise, which must not affect the result.
    data = create_random_patterns(net, lengths=lengths)
    assert measure_gradient_error(net, data=data) < TOLERANCE

    w, gamma, mu = draw_weights(net, data), np.zeros((1, 1)), np.ones((1, 1))
    parts = []
    for index, frames in enumerate(lengths[0]):
        one = data.select_rows(slice(index, index + 1))
        one = Patterns(one.x[:, :, :frames], one.t, None, one.tangents[..., :frames, :], one.slopes)
        single = Objective(build_sequence_network(frames), ERRORS["squared"], one, slopes=True)
        parts.append(single.evaluate(w, gamma, mu))
    batched_results = Objective(net, ERRORS["squared"], data, slopes=True).evaluate(w, gamma, mu)
    for batched, each in zip(batched_results, zip(*parts, strict=True), strict=True):
        np.testing.assert_allclose(batched, sum(each), rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_objective_matches_definition(first, second):
    net = build_two_layer_network(first, second, specify_layer(size=2))
    data = create_random_patterns(net)
    w = draw_weights(net, data, networks=2)

    def compute_outputs(x):
        return (
            Objective(net, ERRORS["squared"], replace(data, x=x)).compute_outputs(w).swapaxes(1, 2)
        )

    steps = 1e-6 * np.moveaxis(data.tangents, 2, 0)
    slopes = np.stack(
        [(compute_outputs(data.x + s) - compute_outputs(data.x - s)) / 2e-6 for s in steps], axis=2
    )
    penalized = [
        net.to_named_arrays(w)[f"layer{i}.weights"].reshape(2, -1)
        for i, name in enumerate([first, second, "sum"])
        if name != "radial"
    ]
    gamma, mu = np.array([0.3, 0.1]), np.array([0.7, 2.0])
    expected = (
        0.5 * np.square(data.t - compute_outputs(data.x)).sum((1, 2))
        + mu * np.nansum(np.square(data.slopes - slopes), (1, 2, 3))
        + gamma * np.square(np.hstack(penalized)).sum(1)
    )
    objective_function = Objective(net, ERRORS["squared"], data, slopes=True)
    np.testing.assert_allclose(
        objective_function.evaluate(w, gamma[:, None], mu[:, None])[0], expected, 1e-6
    )


@pytest.mark.parametrize("unit", UNITS)
def test_float32_and_small_blocks_match_float64(unit, monkeypatch):
    net = build_two_layer_network(unit, unit, specify_layer(size=2))
    data = create_random_patterns(net, count=70)
    w, column = draw_weights(net, data, networks=3), np.full((3, 1), 0.1)
    expected = Objective(net, ERRORS["squared"], data, slopes=True).evaluate(w, column, column)[1]

    monkeypatch.setattr(objective, "BLOCK_VALUES", 1)
    monkeypatch.setattr("nnlab.engine.linalg.PATTERN_CHUNK_SIZE", 7)
    single = Patterns(*(a if a is None else a.astype(np.float32) for a in vars(data).values()))
    w, column = w.astype(np.float32), column.astype(np.float32)
    actual = Objective(net, ERRORS["squared"], single, slopes=True).evaluate(w, column, column)[1]
    assert actual.dtype == np.float32
    np.testing.assert_allclose(actual, expected, atol=2e-3 * np.abs(expected).max())


@pytest.mark.parametrize("activation", ["sigmoid", "softmax"])
def test_cross_entropy_is_finite_for_saturated_output(activation):
    net = build_network((1,), specify_layer(size=2, activation=activation))
    data = Patterns(np.ones((1, 1, 1)), np.array([[[0.0, 1.0]]]))
    with np.errstate(over="ignore"):
        value, gradient = Objective(net, ERRORS["cross_entropy"], data).evaluate(
            np.array([[2000.0, 0, -2000, 0]]), np.zeros((1, 1)), np.zeros((1, 1))
        )
    assert value == pytest.approx(4000)
    assert gradient[0] == pytest.approx([1, 1, -1, -1])


class TestGradientCheckDetectsInjectedError:
    def test_activation_derivative(self, monkeypatch):
        incorrect = Activation(np.tanh, lambda net, out: 1 - 0.99 * out * out)
        monkeypatch.setitem(ACTIVATIONS, "tanh", incorrect)
        assert (
            measure_gradient_error(build_two_layer_network("sum", "sum", specify_layer()))
            > 10 * TOLERANCE
        )

    def test_error_derivative(self, monkeypatch):
        incorrect = ErrorFunction(ERRORS["squared"].value, lambda net, out, t: 1.01 * (out - t))
        monkeypatch.setitem(ERRORS, "squared", incorrect)
        assert (
            measure_gradient_error(build_two_layer_network("sum", "sum"), gamma=0, mu=0)
            > 10 * TOLERANCE
        )

    def test_second_derivative(self, monkeypatch):
        incorrect = Activation(np.tanh, lambda net, out: 1 - dual.get_primal(out) ** 2)
        monkeypatch.setitem(ACTIVATIONS, "tanh", incorrect)
        assert (
            measure_gradient_error(build_two_layer_network("sum", "sum"), mu=0)
            < TOLERANCE
            < measure_gradient_error(build_two_layer_network("sum", "sum")) / 10
        )

    @pytest.mark.parametrize("part", ["bias", "inputs"])
    @pytest.mark.parametrize("unit", UNITS)
    def test_unit_backward(self, unit, part, monkeypatch):
        class IncorrectUnit(UNITS[unit]):
            def backward(self, *arguments):
                gradient, grad_input = super().backward(*arguments)
                if part == "bias":
                    gradient[..., -1] *= 1.05
                elif grad_input is not None:
                    grad_input = grad_input * 1.05
                return gradient, grad_input

        monkeypatch.setitem(UNITS, unit, IncorrectUnit)
        assert (
            measure_gradient_error(build_two_layer_network(unit, unit, specify_layer()), gamma=0)
            > 10 * TOLERANCE
        )

    def test_nan_derivative(self, monkeypatch):
        monkeypatch.setitem(ACTIVATIONS, "tanh", Activation(np.tanh, lambda net, out: np.nan))
        assert not measure_gradient_error(build_two_layer_network("sum", "sum"), mu=0) < TOLERANCE


@pytest.mark.parametrize("unit", UNITS)
def test_every_gradient_component_matches_scipy_finite_differences(unit):
    """An oracle that is independent of `compute_gradient_error`, and samples no weights."""
    net = build_two_layer_network(unit, unit, specify_layer(size=2))
    data = create_random_patterns(net)
    objective_function = Objective(net, ERRORS["cross_entropy"], data, slopes=True)
    gamma, mu = np.full((1, 1), 0.3), np.full((1, 1), 0.7)
    weights = draw_weights(net, data)[0]

    expected = approx_fprime(
        weights, lambda point: objective_function.evaluate(point[None], gamma, mu)[0][0]
    )
    actual = objective_function.evaluate(weights[None], gamma, mu)[1][0]
    np.testing.assert_allclose(actual, expected, atol=1e-5 * np.abs(expected).max())
