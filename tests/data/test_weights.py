import numpy as np
import pandas as pd
import pytest

from nnlab.errors import InputError


@pytest.mark.parametrize(
    ("scale", "unit"),
    [
        ("auto", "sum"),
        ("robust", "sum"),
        ("standard", "sum"),
        ("auto", "product"),
        ("robust", "embedding"),
    ],
)
def test_integer_row_weights_equal_repeated_rows(run_to_completion, write_config, rng, scale, unit):
    frame = pd.DataFrame({"a": rng.normal(size=80), "size": rng.lognormal(0, 3, 80)})
    frame["town"] = rng.choice(["Bern", "Chur", "Sion"], 80)
    frame["y"] = 50 + 9 * frame.a + rng.normal(size=80)
    frame["w"] = rng.integers(4, size=80)
    frame.loc[::9, "a"] = np.nan
    frame.loc[1, ["a", "w"]] = [9999, 2]
    frame.to_csv("weighted.csv", index=False)
    frame.loc[frame.index.repeat(frame.w)].to_csv("repeated.csv", index=False)
    data = {"kind": "table", "target": "y", "scale": scale, "validation": 0, "test": 0}
    sections = {
        "architecture": [{"unit": unit, "size": 3}, {}],
        "init": {"kind": "uniform", "range": 0.1},
        "hyperparameters": {"eta": 1e-4, "gamma": 0.1},
        "training": {"epochs": 5, "update": "batch"},
    }
    weighted, repeated = (
        run_to_completion("train", write_config(data=data | keys, **sections))
        for keys in (
            {"path": "weighted.csv", "weight": "w"},
            {"path": "repeated.csv", "ignore": "w"},
        )
    )
    for name, expected in repeated.weights.items():
        np.testing.assert_allclose(weighted.weights[name], expected, rtol=1e-8)
    for column in ("objective", "train_error", "train_rmse"):
        np.testing.assert_allclose(weighted.results[column], repeated.results[column], rtol=1e-8)


@pytest.mark.parametrize(
    ("class_weights", "expected"), [(None, 0.1), ("balanced", 0.5), ({"rare": 3}, 0.25)]
)
def test_class_weights_set_the_learned_prior(
    run_to_completion, write_config, class_weights, expected
):
    np.savez("data.npz", x=np.ones(100), t=np.repeat(["common", "rare"], [90, 10]))
    data = {"kind": "arrays", "path": "data.npz", "validation": 0, "test": 0}
    config = write_config(
        data=data | {"class_weights": class_weights}, architecture=["sigmoid"], optimizer="lbfgs"
    )
    run = run_to_completion("train", config)
    assert run.predict(np.ones((1, 1)))["p_rare"][0] == pytest.approx(expected, abs=1e-3)
    if expected < 0.5:
        assert run.results["train_accuracy"][0] == pytest.approx(0.9)


def test_balanced_class_weights_account_for_row_weights(load_npz, fit_and_encode):
    arrays = {"x": np.arange(4), "t": [0, 0, 0, 1], "weights": [1, 2, 3, 2]}
    encoder, patterns = fit_and_encode(load_npz(arrays, class_weights="balanced"))
    np.testing.assert_allclose(patterns.weights[0], [2 / 3, 4 / 3, 2, 4])
    np.testing.assert_allclose(encoder.get_row_weights(patterns)[0], arrays["weights"])


@pytest.mark.parametrize(
    ("t", "class_weights", "expected"),
    [
        ([0, 1], {1: 5}, [1, 5]),
        (["no", "yes"], {"no": 2}, [2, 1]),
        ([False, True], {"true": 2}, [1, 2]),
    ],
)
def test_class_weight_keys_match_class_names(load_npz, fit_and_encode, t, class_weights, expected):
    _, patterns = fit_and_encode(load_npz({"x": [1, 2], "t": t}, class_weights=class_weights))
    assert patterns.weights[0].tolist() == expected


@pytest.mark.parametrize(
    ("arrays", "class_weights", "message"),
    [
        ({"t": ["a", "b"]}, {"c": 2}, "names the class 'c', but the classes are 'a', 'b'"),
        ({"t": ["a", "b"]}, {"a": 0}, "greater than 0; got 0"),
        ({"t": [0.5, 1.7]}, "balanced", "needs classification"),
        ({"t": [0, 1], "weights": [1, -2]}, None, "not be negative; got -2 in pattern 1"),
        ({"t": [0, 1], "weights": [1]}, None, r"must be \(2,\)"),
        ({"t": [0, 1], "weights": [0, 0]}, "balanced", "has a weight of 0"),
    ],
)
def test_invalid_weights_are_rejected(load_npz, fit_and_encode, arrays, class_weights, message):
    with pytest.raises(InputError, match=message):
        fit_and_encode(load_npz({"x": [1, 2]} | arrays, class_weights=class_weights))
