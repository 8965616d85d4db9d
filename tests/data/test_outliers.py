"""Outliers, heavy tails and extrapolation, from training to prediction."""

import numpy as np
import pandas as pd
import pytest

import nnlab

SMALL_MODEL = {"architecture": [{"size": 8, "activation": "tanh"}, {}], "backend": "numpy"}


@pytest.fixture
def train_on_frame(invoke_cli, write_config):
    """Train on a table whose target is y, and return the run and its messages."""

    def train(frame, data=None, **sections):
        frame.to_csv("data.csv", index=False)
        data = {"kind": "table", "path": "data.csv", "target": "y"} | (data or {})
        result = invoke_cli("train", write_config(data=data, **sections), "--out", "run")
        assert result.exit_code == 0, result.output
        return nnlab.load("run"), " ".join(result.stderr.split())

    return train


def predict_values(predict_rows, frame):
    frame.to_csv("new.csv", index=False)
    rows, messages = predict_rows("run", "new.csv")
    return np.array([float(row["prediction"]) for row in rows]), messages


def create_inputs(rng, row_count):
    frame = pd.DataFrame(rng.normal(size=(row_count, 2)), columns=["a", "b"])
    return frame.assign(part=np.where(np.arange(row_count) % 4 == 3, "test", "train"))


@pytest.mark.parametrize("scale", ["auto", "robust"])
def test_outlying_input_does_not_erase_its_column(train_on_frame, rng, scale):
    frame = create_inputs(rng, 500)
    frame["y"] = np.where(frame.a > 0, "high", "low")
    frame.loc[frame.a.idxmax() // 4 * 4, ["a", "y"]] = [9999, "high"]
    run, messages = train_on_frame(frame, {"split": "part", "scale": scale}, **SMALL_MODEL)
    assert run.results["test_accuracy"].mean() >= 0.98
    assert "'a' is far outside its training range" in messages and "9999" in messages


@pytest.mark.parametrize("shape", [(4,), (5, 5)])
@pytest.mark.parametrize("outliers", [[1e6], [-1e4, 1e9], [-999] * 5])
def test_outlying_array_values_barely_change_the_scale(
    load_npz, fit_and_encode, rng, shape, outliers
):
    x = rng.normal(size=(300, *shape))
    t = np.arange(300) % 2
    expected = fit_and_encode(load_npz({"x": x, "t": t}))[0].input_scale
    x.reshape(300, -1)[: len(outliers), 0] = outliers
    encoder, patterns = fit_and_encode(load_npz({"x": x, "t": t}))
    np.testing.assert_allclose(encoder.input_scale, expected, rtol=0.3)
    assert np.abs(patterns.x).max() < 10
    assert fit_and_encode(load_npz({"x": x, "t": t}, outliers="keep"))[0].is_affine


def test_ordinary_distributions_are_scaled_linearly(load_npz, fit_and_encode, rng):
    sparse = rng.uniform(0, 100, 2000) * (rng.random(2000) < 0.03)
    columns = [rng.exponential(size=2000), rng.lognormal(size=2000), rng.poisson(0.05, 2000)]
    x = np.column_stack([*columns, sparse, rng.standard_t(4, 2000)])
    assert fit_and_encode(load_npz({"x": x, "t": np.arange(2000) % 2}))[0].is_affine


@pytest.mark.parametrize("sign", [1, -1])
def test_skewed_input_is_learned_on_a_logarithmic_scale(train_on_frame, rng, sign):
    size = rng.lognormal(3, 2.7, 400)
    frame = pd.DataFrame({"size": sign * size, "y": np.log(size) + rng.normal(0, 0.1, 400)})
    run, messages = train_on_frame(frame, **SMALL_MODEL)
    assert run.results["test_rmse"].mean() <= 0.3
    assert "logarithmic scale: 'size'" in messages


def test_outlying_target_is_named_and_not_learned(train_on_frame, rng):
    frame = create_inputs(rng, 400)
    frame["y"] = frame.a - frame.b + rng.normal(0, 0.1, 400)
    frame.loc[5, "y"] = 999_999
    run, messages = train_on_frame(frame, {"split": "part", "validation": 0.2}, **SMALL_MODEL)
    assert run.results["test_rmse"].mean() < 0.2
    assert "'y' is 999999 in line 7" in messages


def test_outlying_test_target_is_named_and_still_scored(load_npz, rng):
    arrays = {"x": rng.normal(size=200), "t": rng.normal(size=200)}
    splits = load_npz(arrays, test=0.2).splits
    arrays["t"][splits["test"][0]] = 1e6
    dataset = load_npz(arrays, test=0.2)
    np.testing.assert_equal(dataset.splits, splits)
    assert "dominates the test loss" in dataset.messages[-1]


def test_small_cluster_of_large_targets_is_kept(load_npz, rng):
    t = rng.normal(size=1000) + 1000 * (np.arange(1000) < 20)
    assert len(load_npz({"x": rng.normal(size=1000), "t": t}).splits["train"]) == 1000


def test_prediction_names_inputs_far_outside_the_training_range(train_on_frame, predict_rows, rng):
    frame = pd.DataFrame({"metres": rng.uniform(0, 10, 100), "b": rng.normal(size=100)})
    train_on_frame(frame.assign(y=3 * frame.metres), architecture=["linear"])
    new = pd.DataFrame({"metres": [5, 11, 500, 5000], "b": 0.0})
    predictions, messages = predict_values(predict_rows, new)
    np.testing.assert_allclose(predictions, 3 * new.metres, rtol=0.05)
    assert "'metres' is far outside its training range" in messages and "lines 4, 5" in messages
    assert "'b'" not in messages


def test_counts_are_never_predicted_to_be_negative(train_on_frame, predict_rows, rng):
    frame = pd.DataFrame({"a": rng.normal(size=300)})
    train_on_frame(frame.assign(y=rng.poisson(np.exp(2 + frame.a))), architecture=["linear"])
    predictions, _ = predict_values(predict_rows, frame)
    assert predictions.min() == 0 and predictions.max() > 20


def test_product_network_with_negative_exponents_is_bounded_near_zero(
    train_on_frame, predict_rows, rng
):
    frame = pd.DataFrame(rng.choice([-1, 1], (200, 2)) * rng.uniform(0.1, 1, (200, 2)))
    frame.columns = ["u", "v"]
    frame["y"] = 1 / (frame.u * frame.v)
    layers = [{"unit": "product", "size": 2}, {"unit": "sum"}]
    train_on_frame(frame, {"validation": 0, "test": 0}, architecture=layers, repeats=3)
    largest = np.abs(predict_values(predict_rows, frame)[0]).max()
    grid = [(u, v) for u in (0, 1e-9, 1e-4, -1e-9) for v in (0.9, 0, -1e-9)]
    predictions, _ = predict_values(predict_rows, pd.DataFrame(grid, columns=["u", "v"]))
    assert np.abs(predictions).max() < 2 * largest
    np.testing.assert_allclose(predictions[3:6], predictions[:3], atol=1e-4)
    np.testing.assert_allclose(predictions[9:], predictions[:3], atol=1e-4)


def test_product_network_is_continuous_where_an_input_changes_sign(
    train_on_frame, predict_rows, rng
):
    frame = pd.DataFrame({"u": rng.choice([-1, 1], 100) * rng.uniform(0.1, 1, 100)})
    frame["y"] = np.sign(frame.u) + frame.u / 100
    layers = [{"unit": "product", "size": 1}, {"unit": "sum"}]
    train_on_frame(frame, {"validation": 0, "test": 0}, architecture=layers, repeats=3)
    predictions, _ = predict_values(predict_rows, pd.DataFrame({"u": np.arange(-200, 201) / 1000}))
    assert predictions[-1] - predictions[0] > 1.5
    assert np.abs(np.diff(predictions)).max() < 0.1


def test_robust_scaling_follows_its_formula(load_npz, fit_and_encode, rng):
    x = np.c_[rng.exponential(size=101), np.arange(101) % 5 == 0]
    encoder, patterns = fit_and_encode(load_npz({"x": x, "t": np.arange(101) % 2}, scale="robust"))
    lower, median, upper = np.sort(x[:, 0])[[25, 50, 75]]
    z = (x[:, 0] - median) / (upper - lower)
    expected = np.c_[z / np.sqrt(1 + (z / 3) ** 2), x[:, 1] - x[:, 1].mean()]
    np.testing.assert_allclose(patterns.x[0], expected, atol=1e-12)
    np.testing.assert_allclose(encoder.transform_inputs(np.array([1e300, 0]))[0], 3)


def test_nonlinear_transform_has_consistent_inverse_and_derivative(load_npz, fit_and_encode, rng):
    x = np.c_[rng.lognormal(0, 3, 300), rng.normal(size=300)]
    tangents = rng.normal(size=(300, 1, 2))
    dataset = load_npz({"x": x, "t": np.arange(300) % 2, "tangents": tangents}, scale="robust")
    encoder, patterns = fit_and_encode(dataset)
    assert (encoder.input_transform.log_width > 0).tolist() == [True, False]
    np.testing.assert_allclose(encoder.inverse_transform_inputs(patterns.x[0]), x, rtol=1e-6)
    step = 1e-8
    moved = encoder.transform_inputs(x + step * tangents[:, 0])
    differences = (moved - patterns.x[0]) / step
    np.testing.assert_allclose(patterns.tangents[0, :, 0], differences, rtol=1e-3, atol=1e-6)
