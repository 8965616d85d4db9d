"""Levenberg-Marquardt and its Gauss-Newton matrix."""

from dataclasses import replace

import numpy as np
import pytest
import yaml
from pytest import approx
from scipy.optimize import approx_fprime

import nnlab
from nnlab.engine import ERRORS, gauss_newton
from nnlab.engine.objective import Objective
from nnlab.engine.patterns import Patterns
from nnlab.engine.rng import RandomStreams

from ..helpers import TrainingRun, build_network, build_trainer, create_noisy_classes, specify_layer

# NIST Statistical Reference Datasets, Rat42: y = b1 / (1 + exp(b2 − b3 x)).
RAT42_X = [9, 14, 21, 28, 42, 57, 63, 70, 79]
RAT42_Y = [8.93, 10.8, 18.59, 22.33, 39.35, 56.11, 61.73, 64.62, 67.08]
RAT42_CERTIFIED = [72.462237576, 2.6180768402, 0.067359200066]
RAT42_RESIDUAL_SUM_OF_SQUARES = 8.0565229338


@pytest.mark.parametrize("start", [(100, 1, 0.1), (75, 2.5, 0.07)])
def test_rat42_matches_certified_values(start, tmp_path):
    b1, b2, b3 = start
    initial = {
        "layer0.weights": [[[b3]]],
        "layer0.bias": [[-b2]],
        "layer1.weights": [[[b1]]],
        "layer1.bias": [[0]],
    }
    np.savez(tmp_path / "start.npz", **initial)
    np.savez(tmp_path / "rat42.npz", x=np.c_[RAT42_X], t=np.c_[RAT42_Y])
    config = yaml.safe_load(f"""
        data: {{kind: arrays, path: {tmp_path}/rat42.npz, scale: none, validation: 0, test: 0}}
        architecture: [{{size: 1, activation: sigmoid}}, {{activation: linear, bias: false}}]
        optimizer: levenberg_marquardt
        init: {{kind: file, path: {tmp_path}/start.npz}}
        backend: numpy
    """)
    run = nnlab.train(config, out=tmp_path / "run")
    weights = {name: array.item() for name, array in run.weights.items()}
    fitted = [weights["layer1.weights"], -weights["layer0.bias"], weights["layer0.weights"]]
    assert fitted == approx(RAT42_CERTIFIED, rel=1e-8)
    assert weights["layer1.bias"] == 0
    assert 2 * run.results["objective"][0] == approx(RAT42_RESIDUAL_SUM_OF_SQUARES, rel=1e-10)
    assert list(run.results["status"]) == ["converged"]


@pytest.mark.parametrize("has_slopes", [False, True])
@pytest.mark.parametrize(
    ("unit", "shape", "activation", "error"),
    [
        ("sum", (3,), "tanh", "squared"),
        ("radial", (3,), "sigmoid", "cross_entropy"),
        ("product", (3,), "softmax", "squared"),
        ("conv", (4, 3), "softmax", "cross_entropy"),
    ],
)
def test_gauss_newton_matrix_is_hessian_at_zero_residual(
    unit, shape, activation, error, has_slopes, monkeypatch
):
    monkeypatch.setattr(gauss_newton, "MAX_JACOBIAN_VALUES", 1)
    monkeypatch.setattr(gauss_newton, "MAX_BATCHED_VALUES", 1)
    network = build_network(
        shape, specify_layer(unit, 2), specify_layer(size=3, activation=activation)
    )
    rng = np.random.default_rng(0)
    patterns = Patterns(
        x=rng.uniform(0.5, 1.5, (2, 7, *shape)),
        t=np.zeros((2, 7, 3)),
        tangents=rng.normal(size=(2, 7, 2, *shape)),
        weights=rng.random((2, 7)),
    )
    weights = network.initialize_weights(RandomStreams.from_seed(0, np.arange(2)), patterns)
    output = network.forward(weights, network.prepare_block(patterns, slopes=True))[-1].result
    slopes = output.slopes.transpose(1, 3, 0, 2).copy()
    slopes[:, 0, 1] = np.nan
    patterns = replace(patterns, t=output.value.mT, slopes=slopes)
    objective = Objective(network, ERRORS[error], patterns, slopes=has_slopes)
    gamma, mu = np.array([[0.1], [0.2]]), np.array([[0.7], [0.4]])

    actual = gauss_newton.compute_gauss_newton_matrix(objective, weights, gamma, mu)
    for index in range(2):

        def compute_gradient(point, index=index):
            return objective.evaluate(np.stack([point, point]), gamma, mu)[1][index]

        expected = approx_fprime(weights[index], compute_gradient)
        np.testing.assert_allclose(actual[index], expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_logistic_regression_converges_in_few_steps(dtype):
    network = build_network((4,), specify_layer())
    patterns = create_noisy_classes(dtype=dtype)
    expected, actual = (
        TrainingRun(
            build_trainer(network, patterns, optimizer, 500, error="cross_entropy"),
            range(4),
            gamma=0.05,
        )
        for optimizer in ("lbfgs", "levenberg_marquardt")
    )
    assert set(actual.status) == {"converged"}
    assert actual.epochs.max() < 20
    np.testing.assert_allclose(
        actual.weights, expected.weights, atol=20 * np.finfo(dtype).eps ** 0.5
    )


def test_large_network_is_rejected(tmp_path):
    config = {"data": "circle", "hidden": [100, 100], "optimizer": "levenberg_marquardt"}
    with pytest.raises(nnlab.InputError, match=r"at most 3,000 weights.* has 10,501.*lbfgs"):
        nnlab.train(config, out=tmp_path / "run")
