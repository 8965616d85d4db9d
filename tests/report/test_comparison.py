"""`nnlab report` on trained runs: grouping, ranking, filtering and sorting."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from nnlab.report import compare


def read_results(run_directory):
    return pd.read_csv(run_directory / "results.csv")


def get_bounds(record, name):
    return pytest.approx((record[f"{name}_low"], record[f"{name}_high"]))


def test_solved_fraction_counts_every_network(compare_runs, get_cached_run):
    for name, record in compare_runs("parity parity-brief").items():
        test = stats.binomtest(
            int((read_results(get_cached_run(name)).status == "solved").sum()), 30
        )
        assert record["solved"] == test.statistic
        assert tuple(test.proportion_ci(method="wilson")) == get_bounds(record, "solved")


def test_differences_are_paired_only_with_equal_seeds(compare_runs, get_cached_run):
    for other, test in [
        ("parity-brief", stats.ttest_rel),
        ("parity-seed", lambda a, b: stats.ttest_ind(a, b, equal_var=False)),
    ]:
        best, worse = compare_runs(f"parity {other}", "--by", "error").values()
        errors = (
            read_results(get_cached_run(record["run"])).train_error for record in (worse, best)
        )
        assert tuple(test(*errors).confidence_interval()) == get_bounds(worse, "difference")
        assert worse["paired"] == (other == "parity-brief")


@pytest.mark.parametrize(
    ("runs", "verdict"),
    [
        ("parity parity-brief", "worse"),
        ("circle circle-flat", "worse"),
        ("circle circle-alone", "too little evidence"),
        ("prices prices-exploded", "all diverged"),
    ],
)
def test_verdict_matches_difference(compare_runs, runs, verdict):
    assert [record["verdict"] for record in compare_runs(runs).values()] == ["best", verdict]


def test_runs_differing_only_in_seed_are_unclear(compare_runs):
    records = compare_runs("parity parity-seed", "--by", "loss")
    assert [record["verdict"] for record in records.values()] == ["best", "unclear"]


@pytest.mark.parametrize("other", ["circle-other-points", "circle-other-split", "parity"])
def test_runs_with_different_splits_are_not_ranked(compare_runs, invoke_cli, get_cached_run, other):
    records = compare_runs(f"circle circle-flat {other}")
    assert records["circle"]["group"] == records["circle-flat"]["group"] != records[other]["group"]
    assert records[other]["rank"] is None
    assert (
        "Not ranked" in invoke_cli("report", get_cached_run("circle"), get_cached_run(other)).stdout
    )


def test_different_loss_functions_rank_by_accuracy_only(compare_runs, invoke_cli, get_cached_run):
    def get_ranks(*options):
        return [
            record["rank"] for record in compare_runs("circle circle-squared", *options).values()
        ]

    assert get_ranks() in ([1, 2], [1, 1])
    assert get_ranks("--by", "error") == [None, None]
    assert (
        "test loss"
        not in invoke_cli(
            "report", get_cached_run("circle"), get_cached_run("circle-squared")
        ).stdout
    )


def test_diverged_network_scores_as_baseline(invoke_cli, copy_run):
    run = copy_run("prices")
    table = read_results(run)
    table.loc[0, "status"] = "diverged"
    table.loc[0, table.filter(regex="_error|_rmse").columns] = np.nan
    table.to_csv(run / "results.csv", index=False)
    metadata = json.loads((run / "run.json").read_text())
    summary = metadata["summary"]
    summary["statuses"] = table.status.value_counts().to_dict()
    summary["means"] = table[1:][list(summary["means"])].mean().to_dict()
    (run / "run.json").write_text(json.dumps(metadata))
    (record,) = json.loads(invoke_cli("report", run, "--format", "json").stdout)
    assert (record["networks"], record["diverged"]) == (4, 1)
    expected = (table.test_rmse.sum() + record["test_rmse_baseline"]) / 4
    assert record["test_rmse"] == pytest.approx(expected)
    assert "leaves out the 1 of 4 that diverged" in invoke_cli("report", run).stdout


def test_table_shows_only_differing_settings(invoke_cli, get_cached_run):
    header = (
        invoke_cli("report", get_cached_run("circle"), get_cached_run("circle-flat"))
        .stdout.splitlines()[2]
        .split()
    )
    assert header[header.index("run") + 1 : header.index("test")] == ["γ"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--where", "gamma>0"], ["circle-flat"]),
        (["--where", "γ=0", "--where", "error!=squared"], ["circle"]),
        (["--where", "run=*sq*"], ["circle-squared"]),
        (["--where", "accuracy<70%"], ["circle-flat"]),
        (["--sort", "-run"], ["circle-squared", "circle-flat", "circle"]),
        (["--sort", "accuracy", "--top", "1"], ["circle-flat"]),
    ],
)
def test_filter_and_sort_options_select_runs(compare_runs, options, expected):
    assert list(compare_runs("circle circle-flat circle-squared", *options)) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--where", "gama>0"], "Did you mean 'gamma'?"),
        (["--where", "gamma"], "not a condition"),
        (["--where", "gamma>big"], "needs a number"),
        (["--where", "gamma>5"], "No run has gamma>5"),
        (["--by", "rmse"], "These runs have: accuracy"),
        (["--figure-format", "pdf"], "needs --figures"),
    ],
)
def test_invalid_option_is_reported(invoke_cli, get_cached_run, options, message):
    result = invoke_cli("report", get_cached_run("circle"), *options)
    assert result.exit_code == 2
    assert message in result.stderr


def test_compare_function_matches_cli(compare_runs, get_cached_run):
    frame = compare([get_cached_run("circle"), get_cached_run("circle-flat")])
    expected = [record["test_accuracy"] for record in compare_runs("circle circle-flat").values()]
    assert frame.test_accuracy.tolist() == expected
