"""Runs whose report could mislead: imbalance, no skill, several targets, ties, omitted runs."""

import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from nnlab.report.builder import build_report
from nnlab.report.figures.rendering import FigureRenderer

OLD_RUNS = Path(__file__).parents[1] / "fixtures" / "format_1" / "finished"
NETWORK = {"architecture": [{"unit": "tanh", "size": 3}, {"unit": "sum"}], "optimizer": "lbfgs"}
PRODUCT = {"architecture": [{"unit": "product", "size": 1}, {"activation": "linear"}]}


@pytest.fixture
def inputs():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)).round(3), columns=["a", "b"])


@pytest.fixture
def train_table(write_config, run_to_completion):
    def train(table, target="y", data=None, **sections):
        table.to_csv("table.csv", index=False)
        data = {"kind": "table", "path": "table.csv", "target": target} | (data or {})
        config = write_config(data=data, **NETWORK | {"training": {"epochs": 60}} | sections)
        return run_to_completion("train", config, "--jobs", 1)

    return train


@pytest.fixture
def read_records(invoke_cli):
    def read(*arguments):
        result = invoke_cli("report", *arguments, "--format", "json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return read


def read_test_predictions(run):
    return pd.read_csv(run.path / "predictions.csv").query("split == 'test'")


def test_headline_is_ensemble_score_with_wilson_interval(train_table, inputs):
    noise = np.random.default_rng(1).normal(size=500)
    run = train_table(inputs.assign(y=np.where(inputs.a + noise > 0, "up", "down")), repeats=3)
    predictions = read_test_predictions(run)
    test = stats.binomtest(int((predictions.actual == predictions.predicted).sum()), 100)
    numbers = re.search(r"Test accuracy (.+)% \(95% interval (.+)% to (.+?)%\)", run.summary())
    expected = 100 * np.array([test.statistic, *test.proportion_ci(method="wilson")])
    np.testing.assert_allclose(list(map(float, numbers.groups())), expected, atol=0.3)
    assert "better than the baseline" not in run.summary()


def test_unpredicted_rare_class_leads_with_balanced_accuracy(train_table, inputs):
    table = inputs.assign(y=np.where(np.arange(500) % 25 == 0, "fraud", "fine"))
    summary = train_table(table, hyperparameters={"gamma": 10}).summary()
    assert "Test balanced accuracy 50.0%" in summary
    assert re.search(r"fraud +4 +0\.0%", summary)
    assert "No better than the baseline" in summary


def test_ranking_without_skill_at_default_threshold_suggests_decision(train_table, inputs):
    table = inputs.assign(y=np.where(inputs.a > 1.3, "fraud", "fine"))
    summary = train_table(table, hyperparameters={"gamma": 30}, architecture=["sum"]).summary()
    assert "No better than the baseline" in summary
    assert "Try decision.metric=balanced_accuracy" in summary


def test_random_target_is_reported_as_no_better(train_table, inputs):
    summary = train_table(inputs.assign(y=np.random.default_rng(1).normal(size=500))).summary()
    assert re.search("better than the baseline, a constant prediction.* [Tt]ry", summary)


def test_forecast_far_below_baseline_rmse_is_not_unclear(train_table, inputs):
    days = np.arange(500)
    table = inputs.assign(day=days, y=days / 10 + 6 * (days >= 400) + inputs.a / 10)
    run = train_table(table, data={"time": "day"}, architecture=[{"activation": "linear"}])
    predictions = read_test_predictions(run)
    assert metrics.r2_score(predictions["actual"], predictions["predicted"]) < 0
    assert "better than the baseline" not in run.summary()


def test_each_target_has_its_own_score(train_table, inputs):
    share = np.random.default_rng(1).uniform(size=500).round(3)
    run = train_table(inputs.assign(share=share, cost=5000 + 900 * inputs.a), ["share", "cost"])
    predictions = read_test_predictions(run)
    for target in ("share", "cost"):
        r2 = metrics.r2_score(predictions[f"actual_{target}"], predictions[f"predicted_{target}"])
        assert re.search(rf"{target} .* {r2:.3f}|{target} .* 0.999", run.summary())
    assert "Not clearly better than a constant prediction: share." in run.summary()


@pytest.mark.parametrize(
    ("compute_target", "expected"),
    [
        (lambda x, y: x**2 * y, "z ≈ x²·y\n"),
        (lambda x, y: 7 - 250 * x**0.5 / y, "z ≈ −250·x^0.50·y⁻¹ + 7\n"),
    ],
)
def test_product_formula_is_in_data_units(train_table, invoke_cli, compute_target, expected):
    x, y = np.random.default_rng(0).uniform(0.3, 2, (2, 200)) * [[1], [30]]
    table = pd.DataFrame({"x": x, "y": y, "z": compute_target(x, y)})
    run = train_table(table, "z", repeats=20, training={"epochs": 200}, **PRODUCT)
    assert expected in invoke_cli("report", run.path).stdout


@pytest.mark.parametrize("metric", ["rmse", "loss"])
def test_scores_differing_by_rounding_are_tied(train_table, read_records, inputs, metric):
    table = inputs.assign(y=2 * inputs.a - inputs.b)
    options = {"data": {"scale": "standard"}, "architecture": ["linear"], "repeats": 3}
    runs = [train_table(table, seed=seed, **options).path for seed in (0, 1)]
    first, second = read_records(*runs, "--by", metric)
    assert first["test_rmse"] < 1e-11 and first["test_rmse"] != second["test_rmse"]
    assert [(record["verdict"], record["rank"]) for record in (first, second)] == [("tie", 1)] * 2


def test_runs_differing_in_inputs_are_paired(train_table, read_records, inputs):
    table = inputs.assign(y=inputs.a + 0.5 * inputs.b)
    full = train_table(table, repeats=3)
    reduced = train_table(table, data={"ignore": ["b"]}, repeats=3)
    other_target = train_table(inputs.assign(y=inputs.a), repeats=3)
    best, worse, unranked = read_records(full.path, reduced.path, other_target.path)
    assert (best["run"], best["verdict"]) == (full.path.name, "best")
    assert (worse["verdict"], worse["paired"]) == ("worse", True)
    assert unranked["rank"] is None


def test_test_file_scores_and_pairs_runs(train_table, read_records, invoke_cli, inputs):
    table = inputs.assign(y=np.where(inputs.a + inputs.b > 0, "up", "down"))
    runs = [train_table(table[:300]), train_table(table[:200].drop(columns="b"))]
    new_rows = table[300:]
    new_rows.to_csv("new.csv", index=False)
    records = read_records(*(run.path for run in runs), "--test", "new.csv", "--by", "auc")
    for run, record in zip(runs, records, strict=True):
        expected = metrics.roc_auc_score(new_rows.y, run.predict(new_rows).p_up)
        assert record["test_auc"] == pytest.approx(expected)
    assert [record["verdict"] for record in records] == ["best", "worse"]

    # Figures describe the run's own test split, which has 60 rows.
    (entry,) = FigureRenderer(build_report(runs[0], test="new.csv"), "svg").entries
    assert len(entry.scores.get_predictions()) == 60

    new_rows.drop(columns="y").to_csv("new.csv", index=False)
    result = invoke_cli("report", runs[0].path, "--test", "new.csv")
    assert result.exit_code == 2
    assert "no rows with a known target" in result.stderr


def test_old_run_gets_metrics_from_its_stored_predictions(read_records):
    arrays = np.load(OLD_RUNS / "table" / "evidence.npz")
    probabilities = arrays["probabilities"]
    ranking = probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities
    (record,) = read_records(OLD_RUNS / "table", "--by", "auc")
    expected = metrics.roc_auc_score(arrays["actual"], ranking, multi_class="ovr")
    assert record["test_auc"] == pytest.approx(expected)
    assert record["test_auc_low"] < expected


def test_zipped_and_deep_runs_are_read(copy_run, invoke_cli, tmp_path):
    copy_run("circle", "a/b/c/d/e/deep")
    (tmp_path / "runs" / "a" / "loop").symlink_to(tmp_path / "runs")
    sweep = copy_run("gamma", "zipped")
    shutil.make_archive(tmp_path / "runs" / "student", "zip", sweep.parent, sweep.name)
    shutil.rmtree(sweep)
    (tmp_path / "runs" / "torn.zip").write_bytes(b"PK")
    (tmp_path / "runs" / "other.tar.gz").write_bytes(b"")
    with zipfile.ZipFile(tmp_path / "runs" / "data.zip", "w") as archive:
        archive.writestr("table.csv", "a,b\n")
    result = invoke_cli("report", tmp_path / "runs", "--format", "json")
    assert sorted(record["run"] for record in json.loads(result.stdout)) == ["deep", "zipped"]
    assert "torn.zip cannot be read" in result.stderr
    assert "other.tar.gz was not searched" in result.stderr


def test_edited_results_are_named_and_not_ranked(copy_run, invoke_cli):
    copy_run("circle")
    edited = copy_run("circle-flat")
    results = pd.read_csv(edited / "results.csv")
    results.assign(test_accuracy=1.0).to_csv(edited / "results.csv", index=False)
    result = invoke_cli("report", edited.parent, "--format", "json")
    assert [record["run"] for record in json.loads(result.stdout)] == ["circle"]
    assert str(edited) in result.stderr and "run.json" in result.stderr


@pytest.fixture
def long_latex_table(copy_run, invoke_cli, tmp_path):
    for name in ["β≥1", "λ-é", "模型", *map(str, range(77))]:
        copy_run("parity-brief", name)
    return invoke_cli("report", tmp_path / "runs", "--format", "latex").stdout


def test_long_latex_table_is_ascii_and_paginated(long_latex_table):
    assert long_latex_table.isascii()
    assert r"$\beta${}$\geq$1 &" in long_latex_table
    assert long_latex_table.count(r"\begin{table}") == 3


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_long_latex_table_compiles(long_latex_table, tmp_path):
    preamble = r"\documentclass{article}\usepackage{booktabs,adjustbox}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{long_latex_table}\\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert result.returncode == 0, result.stdout
    assert not re.search(r"Float too large|Overfull \\vbox", result.stdout)
