import json
import shutil

import numpy as np
import pytest

PARITY = (
    "{data: {kind: parity, bits: 4}, repeats: 30, architecture: [{unit: product, size: 1}, sum]}"
)
CIRCLE = (
    "{data: {kind: circle, patterns: 120}, repeats: 5, optimizer: lbfgs, training: {epochs: 25}}"
)
DIGITS = """
data: {kind: drawn_digits, patterns: 100, tangents: shift}
architecture: [{unit: tanh, size: 3}, sum]
hyperparameters: {mu: 0.1}
training: {epochs: 8}
"""
PRICES = (
    "{data: {kind: table, path: prices.csv, target: price}, repeats: 4, optimizer: lbfgs, "
    "training: {epochs: 30}}"
)
MARKUP = """
name: <script>alert(1)</script>
data: {kind: table, path: markup.csv, target: label}
repeats: 3
architecture: [{unit: tanh, size: 2}, sum]
training: {epochs: 5}
"""

# The command, the config and the overrides of each run.
RUN_COMMANDS = {
    "parity": ("train", PARITY),
    "parity-brief": ("train", PARITY, "training.epochs=2"),
    "parity-seed": ("train", PARITY, "seed=1"),
    "circle": ("train", CIRCLE),
    "circle-flat": ("train", CIRCLE, "gamma=100"),
    "circle-squared": ("train", CIRCLE, "error=squared"),
    "circle-other-points": ("train", CIRCLE, "data.seed=1"),
    "circle-other-split": ("train", CIRCLE, "data.test=0.3"),
    "circle-alone": ("train", CIRCLE, "repeats=1", "seed=1"),
    "digits": ("train", DIGITS),
    "digits-untrained": ("train", DIGITS, "training.epochs=0", "repeats=3"),
    "prices": ("train", PRICES),
    "prices-exploded": ("train", PRICES, "optimizer=gradient_descent", "eta=100"),
    "markup": ("train", MARKUP),
    "gamma": ("sweep", CIRCLE, "repeats=1", "sweep.folds=3", "--grid", "gamma=0.01,0.011,100"),
    "two-keys": (
        *("sweep", CIRCLE, "repeats=1", "sweep={folds: 2, refit: false}"),
        *("--grid", "gamma=0.01,1", "--grid", "error=squared,cross_entropy"),
    ),
    "optimizers": (
        *("sweep", PARITY, "training.epochs=60", "sweep.refit=false"),
        *("--grid", "optimizer=lbfgs,rprop"),
    ),
}


@pytest.fixture(scope="session")
def get_cached_run(invoke_cli, tmp_path_factory):
    """Return the directory of a run in RUN_COMMANDS, which is trained on first use.

    `get_cached_run.stdout[name]` holds the output of its command.
    """
    directory = tmp_path_factory.mktemp("report")
    points = np.random.default_rng(0).uniform(size=(2, 80)).round(3).T
    prices = [f"{x},{y},{1000 * (x + y * y):.1f}" for x, y in points]
    (directory / "prices.csv").write_text("\n".join(["area,age,price", *prices]))
    labels = [f"{x},{y},{'=1+1' if x > y else '<b>$x$'}" for x, y in points]
    (directory / "markup.csv").write_text("\n".join(["<img src=x>,y,label", *labels]))

    def get_run(name):
        if name not in get_run.stdout:
            command, config, *overrides = RUN_COMMANDS[name]
            config_file = directory / "experiment.yaml"
            config_file.write_text(config)
            arguments = [config_file, *overrides, "--out", directory / name, "--jobs", 1]
            result = invoke_cli(command, *arguments)
            assert (directory / name / "results.csv").exists(), result.output
            get_run.stdout[name] = result.stdout
        return directory / name

    get_run.stdout = {}
    return get_run


@pytest.fixture
def copy_run(get_cached_run, tmp_path):
    """Copy a cached run into `tmp_path/runs`, where a test may modify it."""

    def copy(name, destination=None):
        return shutil.copytree(get_cached_run(name), tmp_path / "runs" / (destination or name))

    return copy


@pytest.fixture
def compare_runs(invoke_cli, get_cached_run):
    """Report the space-separated runs as JSON; return each run's record, in the report's order."""

    def get_records(names, *options):
        runs = map(get_cached_run, names.split())
        result = invoke_cli("report", *runs, "--format", "json", *options)
        assert result.exit_code == 0, result.stderr
        return {record["run"]: record for record in json.loads(result.stdout)}

    return get_records
