"""What a run stores about its held-out rows, against `predict` and scikit-learn."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nnlab.report.run_scores import RunScores
from nnlab.runs.explanation import read_explanation

INPUTS = ["strong", "weak", "noise"]
NETWORK = {"architecture": [{"unit": "tanh", "size": 4}, {"unit": "sum"}], "optimizer": "lbfgs"}


def create_table(row_count=600, seed=0):
    """`value` is linear in the inputs with growing noise; `label` is bad in about 20% of rows."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(row_count, 3)).round(3), columns=INPUTS)
    signal = 3 * table.strong + table.weak
    table["value"] = (signal + np.exp(signal / 6) * rng.normal(size=row_count)).round(3)
    table["label"] = np.where(0.6 * signal + rng.logistic(size=row_count) > 2.2, "bad", "good")
    table["kind"] = pd.cut(table.value, [-np.inf, -1, 1, np.inf], labels=["a", "b", "c"])
    return table


@pytest.fixture
def train_table(write_config, run_to_completion):
    def train(target, table=None, data=None, folds=None, command="train", **sections):
        table = create_table() if table is None else table
        table.drop(columns=list({"value", "label", "kind"} - {target})).to_csv("t.csv", index=False)
        data = {"kind": "table", "path": "t.csv", "target": target} | (data or {})
        training = {"epochs": 40} | ({"folds": folds} if folds else {})
        config = write_config(data=data, training=training, **NETWORK | sections)
        return run_to_completion(command, config, "--jobs", 1)

    return train


def read_predictions(run, split=None):
    predictions = pd.read_csv(run.path / "predictions.csv")
    return predictions[predictions.split == split] if split else predictions


def get_table_rows(predictions):
    """The header is line 1 of the file."""
    return create_table().iloc[predictions.row - 2]


def test_classification_columns_match_scikit_learn(train_table):
    run = train_table("label", repeats=2)
    rows = get_table_rows(read_predictions(run, "test"))
    for network in range(2):
        output = run.predict(rows, network=network)
        expected = {
            "test_accuracy": metrics.accuracy_score(rows.label, output.prediction),
            "test_balanced_accuracy": metrics.balanced_accuracy_score(
                rows.label, output.prediction
            ),
            "test_f1": metrics.f1_score(rows.label, output.prediction, average="macro"),
            "test_auc": metrics.roc_auc_score(rows.label, output.p_good),
        }
        assert run.results.loc[network, list(expected)].to_dict() == pytest.approx(expected)


def test_regression_columns_match_scikit_learn(train_table):
    run = train_table("value", repeats=1)
    rows = get_table_rows(read_predictions(run, "test"))
    predicted = run.predict(rows).prediction
    assert run.results.test_mae[0] == pytest.approx(
        metrics.mean_absolute_error(rows.value, predicted)
    )
    assert run.results.test_r2[0] == pytest.approx(metrics.r2_score(rows.value, predicted))


def test_predictions_file_traces_held_out_rows(train_table):
    table = create_table().assign(id=[f"{number:04}" for number in range(600)])
    run = train_table("label", table, repeats=2)
    predictions = pd.read_csv(run.path / "predictions.csv", dtype={"id": str})
    rows = table.iloc[predictions.row - 2]
    assert list(predictions)[:5] == ["row", "id", "split", "actual", "predicted"]
    assert predictions.split.value_counts().to_dict() == {"test": 120, "validation": 90}
    assert predictions.id.tolist() == rows.id.tolist()
    assert predictions.actual.tolist() == rows.label.tolist()
    expected = run.predict(rows)
    assert predictions.predicted.tolist() == expected.prediction.tolist()
    np.testing.assert_allclose(predictions.p_bad, expected.p_bad, atol=1e-6)


def test_stored_probabilities_are_never_zero_or_one(train_table):
    table = create_table()
    table["label"] = np.where(table.strong > 0, "bad", "good")
    table["strong"] += np.sign(table.strong)
    predictions = read_predictions(train_table("label", table, repeats=1))
    assert (predictions.p_bad.min(), predictions.p_bad.max()) == (1e-6, 0.999999)


def test_out_of_fold_prediction_is_one_networks(train_table):
    run = train_table("value", folds=3, repeats=3, data={"validation": 0})
    predictions = read_predictions(run, "validation")
    rows = get_table_rows(predictions)
    outputs = np.array([run.predict(rows, network=network).prediction for network in range(3)])
    matches = np.isclose(outputs, predictions.predicted.to_numpy(), rtol=0, atol=1e-9)
    assert matches.sum(axis=1).tolist() == [160, 160, 160]
    assert matches.any(axis=0).all()
    for network, mask in enumerate(matches):
        expected = metrics.r2_score(rows.value[mask], outputs[network, mask])
        assert run.results.validation_r2[network] == pytest.approx(expected)


@pytest.mark.parametrize("target", ["value", "label", "kind"])
def test_linear_baseline_matches_scikit_learn(train_table, target):
    run = train_table(target)
    test_rows = get_table_rows(read_predictions(run, "test"))
    train_rows = create_table().drop(get_table_rows(read_predictions(run)).index)
    model = make_pipeline(StandardScaler(), Ridge() if target == "value" else LogisticRegression())
    model.fit(train_rows[INPUTS], train_rows[target])
    metric = "test_r2" if target == "value" else "test_accuracy"
    expected = model.score(test_rows[INPUTS], test_rows[target])
    tolerance = 1e-9 if target == "value" else 0.01
    assert run.result_summary.linear_baseline[metric] == pytest.approx(expected, abs=tolerance)


def test_linear_baseline_is_cross_validated_without_test_split(train_table):
    rng = np.random.default_rng(0)
    table = create_table(60)
    noise = pd.DataFrame(rng.normal(size=(60, 35))).add_prefix("n")
    table = table.join(noise).assign(value=rng.normal(size=60))
    run = train_table("value", table, folds=2, repeats=2, data={"validation": 0, "test": 0})
    inputs = table[[*INPUTS, *noise]]
    assert Ridge().fit(inputs, table.value).score(inputs, table.value) > 0.4
    assert metrics.r2_score(table.value, cross_val_predict(Ridge(), inputs, table.value)) < 0
    assert run.result_summary.linear_baseline["validation_r2"] < 0


@pytest.mark.parametrize("folds", [None, 2])
def test_importance_and_effect_match_linear_model(train_table, folds):
    table = create_table(1500)
    table["value"] = 3 * table.strong + table.weak
    data = {"scale": "standard"} | ({"validation": 0} if folds else {})
    run = train_table("value", table, data, folds, architecture=["linear"], repeats=2)
    explanation = read_explanation(run)
    assert explanation.names == INPUTS
    # Shuffling a standard normal input with coefficient c adds an error of c·√2.
    np.testing.assert_allclose(explanation.importances, [3 * 2**0.5, 2**0.5, 0], 0.15, atol=0.01)
    effect = explanation.effects[0]
    assert np.polyfit(effect.values, effect.predictions, 1)[0] == pytest.approx(3, abs=0.01)


def compute_cost(labels, predictions):
    is_wrong = labels.to_numpy() != predictions.to_numpy()
    return np.mean(is_wrong * np.where(labels == "bad", 5, 1))


def test_cost_threshold_applies_to_predict_scores_and_onnx(train_table):
    onnxruntime = pytest.importorskip("onnxruntime")
    decision = {"costs": {"bad": 5}}
    run = train_table("label", folds=3, repeats=3, data={"validation": 0}, decision=decision)
    threshold = run.result_summary.threshold
    # With calibrated probabilities the optimum is 5/6.
    assert 0.72 < threshold < 0.92

    rows = get_table_rows(read_predictions(run, "test"))
    output = run.predict(rows)
    assert (output.prediction == "good").tolist() == (output.p_good > threshold).tolist()
    assert ((output.p_good > 0.5) != (output.p_good > threshold)).any()
    cost = compute_cost(rows.label, output.prediction)
    assert run.result_summary.ensemble["test_cost"] == pytest.approx(cost)
    assert run.result_summary.baseline["test_cost"] == pytest.approx((rows.label == "good").mean())
    assert f"Test cost {cost:.3f}" in run.summary()
    network_cost = compute_cost(rows.label, run.predict(rows, network=1).prediction)
    assert run.results.test_cost[1] == pytest.approx(network_cost)

    session = onnxruntime.InferenceSession(run.export("model.onnx"))
    dtype = run.weights["layer0.weights"].dtype
    (classes,) = session.run(["prediction"], {"x": rows[INPUTS].to_numpy(dtype)})
    assert classes.tolist() == (output.prediction == "good").tolist()


def test_linear_baseline_selects_its_own_threshold(train_table):
    options = {"decision": {"metric": "balanced_accuracy"}, "repeats": 1}
    runs = [
        train_table("label", hyperparameters={"gamma": gamma}, **options) for gamma in (0.01, 1e4)
    ]
    scores = [RunScores(run).get_linear_baseline("test_balanced_accuracy") for run in runs]
    assert runs[0].result_summary.threshold != pytest.approx(runs[1].result_summary.threshold)
    assert scores[0] == scores[1] > 0.7


def test_threshold_ignores_test_labels(train_table):
    table = create_table().assign(part=np.repeat(["train", "validation", "test"], 200))
    options = {"data": {"split": "part"}, "decision": {"metric": "balanced_accuracy"}}
    threshold = train_table("label", table, **options).result_summary.threshold
    table.loc[400:, "label"] = table.label[400:].to_numpy()[::-1]
    assert train_table("label", table, **options).result_summary.threshold == threshold
    assert threshold > 0.6


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["decision.costs={ugly: 2}"], "must be a class ('bad', 'good'); got 'ugly'"),
        (["decision.metric=f1", "data.validation=0"], "there are none"),
        (["decision.metric=f1", "data.target=kind"], "two classes; got 3 classes"),
        (["decision={metric: f1, threshold: 0.2}"], "excludes costs and threshold"),
    ],
)
def test_invalid_decision_is_refused(invoke_cli, write_config, overrides, message):
    create_table().to_csv("t.csv", index=False)
    config = write_config(data={"kind": "table", "path": "t.csv", "target": "label"}, **NETWORK)
    result = invoke_cli("train", config, *overrides)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize("command", ["check", "sweep"])
def test_invalid_decision_is_refused_before_any_training(invoke_cli, write_config, command):
    create_table().to_csv("t.csv", index=False)
    config = write_config(data={"kind": "table", "path": "t.csv", "target": "label"}, **NETWORK)
    result = invoke_cli(command, config, "decision.costs={ugly: 2}")
    assert result.exit_code == 2
    assert not list(Path("runs").glob("*/sweep.csv"))


def test_sweep_winner_has_decision_threshold(train_table):
    sweep = {"folds": 2, "grid": {"gamma": [0.1, 1]}}
    run = train_table("label", command="sweep", sweep=sweep, decision={"costs": {"bad": 5}})
    assert run.best.result_summary.threshold > 0.6


def test_costs_beat_refusing_every_german_loan(shared_data, write_config, run_to_completion):
    data = {"kind": "table", "path": str(shared_data / "german_credit.csv"), "target": "repaid"}
    run = run_to_completion("train", write_config(data=data, decision={"costs": {"no": 5}}))
    predictions = read_predictions(run, "test")
    is_wrong = predictions.actual != predictions.predicted
    cost = (is_wrong * np.where(predictions.actual == "no", 5, 1)).mean()
    assert cost < (predictions.actual == "yes").mean()


def test_interval_covers_new_rows_and_follows_noise(train_table, invoke_cli):
    run = train_table("value", create_table(2500), folds=2, repeats=2, data={"validation": 0})
    new_rows = create_table(4000, seed=1)
    new_rows.to_csv("new.csv", index=False)
    stdout = invoke_cli("predict", run.path, "new.csv", "--interval", 0.9).stdout
    output = pd.read_csv(io.StringIO(stdout))
    is_covered = new_rows.value.between(output.lower, output.upper)
    for half in (output.prediction > 0, output.prediction <= 0):
        assert 0.87 <= is_covered[half].mean() <= 0.93
    np.testing.assert_allclose(run.predict(new_rows, interval=0.9).upper, output.upper)


@pytest.mark.parametrize(
    ("target", "coverage", "message"),
    [
        ("value", 90, "between 0 and 1"),
        ("value", 0.999, "needs at least 999 held-out rows"),
        ("label", 0.9, "applies to regression"),
    ],
)
def test_invalid_interval_is_refused(train_table, invoke_cli, target, coverage, message):
    result = invoke_cli("predict", train_table(target).path, "t.csv", "--interval", coverage)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(("target", "metric"), [("label", "f1"), ("value", "r2"), ("value", "mae")])
def test_sweep_selects_by_metric(train_table, target, metric):
    sweep = {"metric": metric, "folds": 3, "grid": {"gamma": [1000, 0.01]}, "refit": False}
    run = train_table(target, command="sweep", sweep=sweep)
    assert run.sweep.best.tolist() == [False, True]
    expected = run.results.groupby("setting")[f"validation_{metric}"].mean()
    np.testing.assert_allclose(run.sweep["mean"], expected)
