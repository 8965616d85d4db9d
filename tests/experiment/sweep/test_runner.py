"""What a sweep scores, what it may see, and how it chooses."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy import stats

from nnlab import load
from nnlab.config import load_config
from nnlab.data import load_dataset, make_folds

pytestmark = pytest.mark.usefixtures("isolated_directory")

LINEAR = {"architecture": ["linear"]}
PARITY = {"kind": "parity", "bits": 3}
CIRCLE = {"kind": "circle", "patterns": 80}
SHORT_TRAINING = {"epochs": 8}


def join_messages(run):
    return " ".join(run.info["sweep"]["notes"])


def load_config_dataset(file):
    return load_dataset(load_config(file).experiment.data)


def solve_ridge(x, t, gamma):
    """The minimum of ½ Σ (t − o)² + γ Σ w², with a free bias."""
    centered = x - x.mean(0)
    w = np.linalg.solve(centered.T @ centered + 2 * gamma * np.eye(x.shape[1]), centered.T @ t)
    return w, t.mean(0) - x.mean(0) @ w


def test_linear_sweep_matches_ridge_regression(
    run_to_completion, write_config, write_linear_dataset
):
    data, x, t = write_linear_dataset(patterns=14)
    gammas = [0, 0.3, 10]
    sweep = {"folds": "leave_one_out", "grid": {"gamma": gammas}}
    run = run_to_completion("sweep", write_config(data=data, sweep=sweep, **LINEAR))
    expected = np.empty((3, 14))
    for setting, fold in np.ndindex(expected.shape):
        w, bias = solve_ridge(np.delete(x, fold, 0), np.delete(t, fold, 0), gammas[setting])
        expected[setting, fold] = 0.5 * np.sum((x[fold] @ w + bias - t[fold]) ** 2)
    scores = run.results["validation_error"].to_numpy().reshape(3, 14)
    np.testing.assert_allclose(scores, expected, rtol=1e-4, atol=1e-7)
    np.testing.assert_allclose(run.sweep["mean"], expected.mean(1), rtol=1e-5)
    np.testing.assert_allclose(run.sweep["stderr"], stats.sem(expected, 1), rtol=1e-5)
    best = expected.mean(1).argmin()
    assert run.sweep["best"].tolist() == [setting == best for setting in range(3)]
    refitted = run.best.weights["layer0.weights"][0].T
    np.testing.assert_allclose(refitted, solve_ridge(x, t, gammas[best])[0], atol=1e-6)


def test_selection_ignores_test_rows(
    run_to_completion, write_config, write_linear_dataset, assert_same_files
):
    data, x, t = write_linear_dataset()
    file = write_config(data=data | {"test": 0.3, "scale": "standard"}, training=SHORT_TRAINING)
    first, rows = run_to_completion("sweep", file), load_config_dataset(file).splits["test"]
    x[rows], t[rows] = 50 * x[rows], -t[rows]
    np.savez("data.npz", x=x, t=t)
    second = run_to_completion("sweep", file)
    assert_same_files(first.path, second.path, ["sweep.csv", "results.csv", "best/weights.npz"])
    assert second.best.results["test_error"][0] > first.best.results["test_error"][0]
    assert "test_error" not in first.results


def test_fold_networks_ignore_scored_rows(run_to_completion, write_config, pets):
    """With scaling, imputation, categories, radial centres, a default η and early stopping."""
    pets = pets.drop(columns="pet")
    pets.loc[::9, "weight"] = np.nan
    pets.to_csv("pets.csv", index=False)
    data = {"kind": "table", "path": "pets.csv", "target": "price", "test": 0}
    file = write_config(
        # Some rows are equal. If they were grouped, editing one would change the folds.
        data=data | {"duplicates": "independent"},
        architecture=[{"unit": "radial", "size": 3}, "sum"],
        optimizer="gradient_descent",
        training={"epochs": 30, "patience": 3},
        sweep={"folds": 3, "grid": {"gamma": [0, 0.1]}, "refit": False},
    )
    before = run_to_completion("sweep", file).results
    scored = make_folds(load_config_dataset(file), np.arange(len(pets)), 3, 1, 0)[1][1]
    pets.loc[scored, ["weight", "price"]] *= 3
    pets.loc[scored[::2], "home"] = "boat"
    pets.to_csv("pets.csv", index=False)
    after = run_to_completion("sweep", file).results
    in_fold = before["fold"] == 1
    training_columns = ["objective", "train_error", "epochs", "weights"]
    assert before.loc[in_fold, training_columns].equals(after.loc[in_fold, training_columns])
    assert (before["validation_error"] != after["validation_error"]).all()
    assert (before["objective"] != after["objective"])[~in_fold].all()


def test_settings_share_folds_and_seeds(run_to_completion, write_config):
    sweep = {"folds": 3, "rounds": 2, "grid": {"optimizer": ["lbfgs", "rprop"]}, "refit": False}
    run = run_to_completion(
        "sweep", write_config(data=CIRCLE, repeats=2, training={"epochs": 0}, sweep=sweep)
    )
    one, other = run.results["validation_error"].to_numpy().reshape(2, 12)
    np.testing.assert_array_equal(one, other)
    assert len(set(one)) == 12


def test_diverged_fold_disqualifies_setting(run_to_completion, write_config, write_linear_dataset):
    data, x, t = write_linear_dataset(patterns=12, inputs=1)
    # Long steps are stable only in the fold that leaves out this point.
    x[0] = 12
    np.savez("data.npz", x=x, t=t)
    sweep = {"folds": "leave_one_out", "grid": {"eta": [1e-6, 0.05]}}
    file = write_config(data=data, sweep=sweep, training={"stop": "never", "epochs": 40}, **LINEAR)
    run = run_to_completion("sweep", file, "alpha=0")
    assert run.sweep["diverged"].tolist() == [0, 11]
    assert run.sweep["best"].tolist() == [True, False]
    assert np.isnan(run.sweep["mean"][1])
    assert "cannot win" in join_messages(run)


def test_sweep_fails_when_all_settings_diverge(invoke_cli, write_config, write_linear_dataset):
    file = write_config(data=write_linear_dataset()[0], training={"stop": "never"}, **LINEAR)
    result = invoke_cli("sweep", file, "--grid", "eta=10,100", "--out", "run")
    assert result.exit_code == 1
    assert "Try eta=1." in result.stderr
    assert not load("run").sweep["best"].any()
    assert "no winner" in invoke_cli("predict", "run", "data.npz").stderr


def test_default_grid_includes_zero_and_extends_past_edge(
    invoke_cli, write_config, write_linear_dataset
):
    data, *_ = write_linear_dataset(patterns=40, inputs=10, slope=0)
    result = invoke_cli("sweep", write_config(data=data, **LINEAR), "--out", "run")
    table = load("run").sweep
    assert "grid's edge. Adding γ = 3 and γ = 10." in result.stderr
    assert table["gamma"][0] == 0
    assert table["gamma"].is_monotonic_increasing
    assert table["gamma"][table["best"]].item() == table["gamma"][table["mean"].idxmin()] > 1


def test_default_grid_scales_with_batch_count(run_to_completion, write_config):
    file = write_config(data=CIRCLE, training={"epochs": 0}, sweep={"refit": False})
    batch, pattern = (
        run_to_completion("sweep", file, f"training.update={update}", "eta=0.01")
        .sweep["gamma"]
        .max()
        for update in ("batch", "pattern")
    )
    assert 30 <= batch / pattern <= 100  # 51 updates an epoch


def test_one_standard_error_rule_selects_largest_penalty(
    run_to_completion, write_config, write_linear_dataset
):
    file = write_config(
        data=write_linear_dataset()[0], sweep={"rule": "one_standard_error"}, **LINEAR
    )
    run = run_to_completion("sweep", file, "--grid", "gamma=0,0.1,0.5,1,100")
    table = run.sweep
    best_row = table.loc[table["mean"].idxmin()]
    largest = table["gamma"][table["mean"] <= best_row["mean"] + best_row["stderr"]].max()
    assert best_row["gamma"] < largest < 100
    assert table["gamma"][table["best"]].item() == largest
    assert load_config(run.path / "best.yaml").experiment.hyperparameters.gamma == largest


def test_messages_report_significance_and_grid_edge(
    run_to_completion, write_config, write_linear_dataset
):
    file = write_config(data=write_linear_dataset(noise=0.1, patterns=200)[0], **LINEAR)
    close, far = (
        run_to_completion("sweep", file, "--grid", f"gamma={g}") for g in ("0,1e-3", "1,100,1e3")
    )
    assert "within the noise" in join_messages(close)
    assert "The lead of γ = 1 over γ = 100 is beyond the noise" in join_messages(far)
    assert "γ = 1 lies at the edge of the grid: a smaller value" in join_messages(far)


def test_random_search_draws_budget_within_ranges(run_to_completion, write_config):
    grid = {"gamma": {"low": 1e-4, "high": 1}, "architecture.0.size": {"low": 2, "high": 4}}
    sweep = {"grid": grid, "budget": 7, "folds": 2, "refit": False}
    layers = [{"size": 2}, "sum"]
    file = write_config(data=CIRCLE, architecture=layers, training={"epochs": 2}, sweep=sweep)
    table, again, other = (
        run_to_completion("sweep", file, f"seed={seed}").sweep for seed in (0, 0, 1)
    )
    assert table["gamma"].nunique() == len(table) == 7
    assert table["gamma"].between(1e-4, 1).all()
    assert set(table["architecture.0.size"]) <= {2, 3, 4}
    assert table.equals(again)
    assert set(table["gamma"]).isdisjoint(other["gamma"])


def test_boolean_sweep_ranks_by_solved_fraction_and_cost(run_to_completion, write_config):
    shapes = "[[sigmoid], [{size: 8, activation: tanh}, sigmoid]]"
    file = write_config(data=PARITY, repeats=10, training={"epochs": 60})
    run = run_to_completion("sweep", file, "--grid", f"architecture={shapes}")
    solved = (run.results["status"] == "solved").groupby(run.results["setting"]).mean()
    assert len(run.results) == 20
    assert run.sweep["mean"].tolist() == solved.tolist() == [0, 1]
    assert run.sweep["epochs"].tolist() == [np.inf, run.results["epochs"][10:].median()]
    assert run.sweep["best"].tolist() == [False, True]
    with_folds = run_to_completion(
        "sweep", file, "--grid", "gamma=0,1", "sweep.folds=2", "repeats=1"
    )
    assert with_folds.results["fold"].tolist() == [0, 1, 0, 1]


def test_mixed_error_functions_use_common_metric(invoke_cli, run_to_completion, write_config):
    file = write_config(
        data=CIRCLE,
        training=SHORT_TRAINING,
        sweep={"grid": {"error": ["squared", "cross_entropy"]}},
    )
    run = run_to_completion("sweep", file)
    accuracy = run.results.groupby("setting")["validation_accuracy"].mean()
    np.testing.assert_allclose(run.sweep["mean"], accuracy)
    assert "Use accuracy" in invoke_cli("sweep", file, "sweep.metric=error").stderr


def test_grid_option_accepts_any_key(invoke_cli, write_config):
    file = write_config(data=CIRCLE, training={"epochs": 2}, hyperparameters={"alpha": 0.5})
    axes = ["γ=1e-4..1", "optimizer=lbfgs,gradient_descent", "data.scale=none,standard"]
    grids = [word for axis in axes for word in ("--grid", axis)]
    result = invoke_cli("sweep", file, *grids, "sweep.folds=2", "--out", "run")
    table = load("run").sweep
    assert sorted(set(table["gamma"])) == [1e-4, 1e-3, 1e-2, 0.1, 1]
    assert table["mean"].nunique() == len(table) == 20
    assert "alpha is left unused" in result.stderr


def test_sweep_configs_reproduce_run_and_predict(
    invoke_cli, run_to_completion, write_config, write_linear_dataset, assert_same_files
):
    data, *_ = write_linear_dataset()
    run = run_to_completion(
        "sweep", write_config(data=data | {"test": 0.2}, training=SHORT_TRAINING), "--grid", "γ=0,1"
    )
    assert_same_files(
        run.path, run_to_completion("sweep", run.path / "config.yaml").path, ["results.csv"]
    )
    assert_same_files(run.best.path, run_to_completion("train", run.path / "best.yaml").path)
    assert Path(yaml.safe_load((run.path / "best.yaml").read_text())["data"]["path"]).is_absolute()
    predictions = [
        invoke_cli("predict", path, "data.npz").stdout for path in (run.path, run.best.path)
    ]
    assert predictions[0] == predictions[1] != ""
    unfitted = run_to_completion("sweep", run.path / "config.yaml", "sweep.refit=false")
    assert "nnlab train" in invoke_cli("predict", unfitted.path, "data.npz").stderr


def test_unseen_category_in_scored_fold_is_reported(invoke_cli, write_config, pets):
    pets.loc[[3, 4, 5], "home"] = ["boat", "tent", "cave"]
    pets.to_csv("pets.csv", index=False)
    data = {"kind": "table", "path": "pets.csv", "target": "price", "test": 0}
    result = invoke_cli(
        "sweep", write_config(data=data, training={"epochs": 1}), "--grid", "gamma=0,1"
    )
    messages = "".join(line for line in result.stderr.splitlines() if "scored fold" in line)
    assert result.exit_code == 0
    assert all(word in messages for word in ("home", "boat", "tent", "cave"))


def test_grid_accepts_data_kind(run_to_completion, write_config):
    file = write_config(data={"kind": "parity", "bits": 4}, training=SHORT_TRAINING)
    run = run_to_completion("sweep", file, "--grid", "data.kind=parity,symmetry")
    assert run.sweep["data.kind"].tolist() == ["parity", "symmetry"]
    assert run.results["objective"].nunique() == 2
