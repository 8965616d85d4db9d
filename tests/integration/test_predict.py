"""nnlab predict."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def train_on_pets(run_to_completion, write_config, pets):
    def train(target, **sections):
        pets.to_csv("pets.csv", index=False)
        ignore = "price" if target == "pet" else "pet"
        data = {"kind": "table", "path": "pets.csv", "target": target, "ignore": ignore}
        layers = [{"size": 16, "activation": "tanh"}, {}]
        return run_to_completion("train", write_config(data=data, architecture=layers, **sections))

    return train


def parse_output(result):
    assert result.exit_code == 0, result.output
    return pd.read_csv(io.StringIO(result.stdout))


def test_classification_outputs_probabilities_and_scores(invoke_cli, train_on_pets, pets):
    result = invoke_cli("predict", train_on_pets("pet").path, "pets.csv")
    predictions = parse_output(result)
    assert list(predictions) == ["prediction", "p_cat", "p_dog", "p_goat"]
    np.testing.assert_allclose(predictions.iloc[:, 1:].sum(axis=1), 1)
    accuracy = (predictions["prediction"] == pets["pet"]).mean()
    assert accuracy > 0.95
    match = re.search(r"accuracy on 150 patterns with targets: ([\d.]+)%", result.stderr)
    assert float(match[1]) == pytest.approx(100 * accuracy, abs=0.05)
    likelihoods = [predictions[f"p_{pet}"][row] for row, pet in enumerate(pets["pet"])]
    match = re.search(r"cross-entropy on 150 patterns with targets: (\S+)", result.stderr)
    assert float(match[1]) == pytest.approx(-np.log(likelihoods).mean(), rel=0.01)


def test_regression_preserves_units_and_row_order(invoke_cli, train_on_pets, pets):
    run = train_on_pets("price")
    pets[["home", "weight"]].assign(extra=1)[::-1].to_csv("new.csv", index=False)
    result = invoke_cli("predict", run.path, "new.csv")
    np.testing.assert_allclose(parse_output(result)["prediction"][::-1], pets["price"], rtol=0.02)
    assert "with targets" not in result.stderr


def test_ensemble_prediction_is_the_mean_of_its_networks(invoke_cli, train_on_pets):
    run = train_on_pets("price", repeats=3, training={"epochs": 3})
    predictions = [
        parse_output(invoke_cli("predict", run.path, "pets.csv", "--network", n)) for n in range(3)
    ]
    assert not predictions[0].equals(predictions[1])
    np.testing.assert_allclose(
        parse_output(invoke_cli("predict", run.path, "pets.csv")), sum(predictions) / 3
    )
    assert "networks 0 to 2" in invoke_cli("predict", run.path, "pets.csv", "--network", 3).stderr


def test_predictions_match_saved_weights(
    invoke_cli, run_to_completion, write_config, write_linear_dataset
):
    data, x, _ = write_linear_dataset()
    layers = [{"size": 3, "activation": "tanh"}, "linear"]
    run = run_to_completion(
        "train", write_config(data=data, architecture=layers, training={"epochs": 4})
    )
    w = {name: array[0] for name, array in run.weights.items()}
    hidden = np.tanh(x @ w["layer0.weights"].T + w["layer0.bias"])
    expected = hidden @ w["layer1.weights"].T + w["layer1.bias"]
    np.testing.assert_allclose(parse_output(invoke_cli("predict", run.path, "data.npz")), expected)


def test_unseen_category_is_reported_and_missing_column_is_rejected(invoke_cli, train_on_pets):
    run = train_on_pets("pet", training={"epochs": 3})
    Path("new.csv").write_text("weight,home\n3,boat\n")
    result = invoke_cli("predict", run.path, "new.csv")
    assert len(parse_output(result)) == 1
    assert "home" in result.stderr and "boat" in result.stderr
    Path("new.csv").write_text("weight,size\n3,4\n")
    result = invoke_cli("predict", run.path, "new.csv")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "home" in result.stderr
