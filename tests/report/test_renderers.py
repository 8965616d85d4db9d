"""Summaries, terminal tables and the machine-readable formats."""

import csv
import io
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from nnlab.config import load_config
from nnlab.data import load_dataset

MIXED = "parity parity-brief circle circle-flat circle-squared gamma prices prices-exploded markup"


def test_training_summary_shows_score_and_baseline(get_cached_run):
    run = get_cached_run("circle")
    accuracy, output = (
        pd.read_csv(run / "results.csv").test_accuracy,
        get_cached_run.stdout["circle"],
    )
    assert re.search(rf"test .* {accuracy.mean():.1%} +{accuracy.std():.1%}", output)
    dataset = load_dataset(load_config(run / "config.yaml").experiment.data)
    majority_class = np.bincount(dataset.labels[dataset.splits["train"]]).argmax()
    expected = np.mean(dataset.labels[dataset.splits["test"]] == majority_class)
    assert f"baseline {expected:.1%}" in output


def test_boolean_summary_shows_solved_count(get_cached_run):
    solved = (pd.read_csv(get_cached_run("parity") / "results.csv").status == "solved").sum()
    assert f"Solved {solved} of 30" in get_cached_run.stdout["parity"]


def test_sweep_summary_shows_error_bars_and_winner(get_cached_run):
    table = pd.read_csv(get_cached_run("gamma") / "sweep.csv")
    rows = [line for line in get_cached_run.stdout["gamma"].splitlines() if "●" in line]
    assert [row.startswith("→") for row in rows] == table.best.tolist()
    assert rows[-1].index("●") > rows[0].index("●")
    assert "within the noise" in get_cached_run.stdout["gamma"]


def test_summary_imports_no_slow_library(get_cached_run):
    script = (
        "import sys; from nnlab.report.tables.run_summary import RunReader, summarize_run; "
        "[summarize_run(RunReader(path)) for path in sys.argv[1:]]; "
        "print({'pandas', 'scipy', 'matplotlib'} & set(sys.modules))"
    )
    runs = map(get_cached_run, ["parity", "gamma", "optimizers"])
    assert subprocess.check_output([sys.executable, "-c", script, *runs]).strip() == b"set()"


def test_single_run_shows_learning_curve_and_formula(invoke_cli, get_cached_run):
    output = invoke_cli("report", get_cached_run("parity")).stdout
    curve = [line.partition("│")[2] for line in output.splitlines() if "│" in line]
    assert curve[0].index("●") < curve[-1].index("●")
    assert "h1 = Re[" in output


@pytest.mark.parametrize("names", [MIXED, "parity", "digits", "gamma", "two-keys", "optimizers"])
def test_ascii_output_fits_80_columns(get_cached_run, names):
    command = [sys.executable, "-m", "nnlab", "report", *map(get_cached_run, names.split())]
    environment = os.environ | {"PYTHONIOENCODING": "ascii", "COLUMNS": "80"}
    output = subprocess.check_output(command, env=environment, text=True)
    assert 40 < max(map(len, output.splitlines())) <= 80
    assert not set(output) & set("\x1b?\\")


def test_report_defaults_to_runs_directory(invoke_cli, copy_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "There are no runs" in invoke_cli("report").stderr
    copy_run("parity", "first"), copy_run("circle", "week 2/second")
    assert {"first", "second"} <= set(invoke_cli("report").stdout.split())


def test_score_is_equal_in_all_formats(invoke_cli, get_cached_run, compare_runs):
    def render_report(output_format):
        return invoke_cli(
            "report",
            get_cached_run("circle"),
            get_cached_run("circle-flat"),
            "--format",
            output_format,
        ).stdout

    score = compare_runs("circle circle-flat")["circle"]["test_accuracy"]
    assert float(next(csv.DictReader(io.StringIO(render_report("csv"))))["test_accuracy"]) == score
    assert f"| circle | 0 | {score:.1%} [" in render_report("markdown")
    assert rf"circle & 0 & {100 * score:.1f}\% [" in render_report("latex")
    assert render_report("latex").isascii()


@pytest.mark.parametrize(
    ("output_format", "name", "expected"),
    [
        ("csv", "=1+1", "\n'=1+1,"),
        ("csv", "@SUM(A1)", "\n'@SUM(A1),"),
        ("markdown", "<script>|*a*", r"| &lt;script&gt;\|\*a\* |"),
        ("latex", r"\input{a}&5%", r"\textbackslash{}input\{a\}\&5\% &"),
        ("table", "[red]a\x1b[2J", "[red]a [2J"),
    ],
)
def test_run_name_is_escaped(invoke_cli, copy_run, get_cached_run, output_format, name, expected):
    output = invoke_cli(
        "report", copy_run("circle", name), get_cached_run("circle"), "--format", output_format
    ).stdout
    assert expected in output
