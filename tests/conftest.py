import os
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from nnlab import load, plugins
from nnlab.cli import commands

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def isolated_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache of compiled kernels."""
    directory = tmp_path_factory.getbasetemp()
    # Parallel workers share one, so that each kernel is compiled once.
    directory = directory.parent if "PYTEST_XDIST_WORKER" in os.environ else directory
    os.environ["NNLAB_CACHE"] = str(directory / "cache")


@pytest.fixture(scope="session")
def invoke_cli():
    """Run the command in this process. A traceback fails the test."""

    def run(*arguments):
        return CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture
def isolated_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def isolated_plugins():
    yield
    plugins.REGISTRY.reset()


@pytest.fixture
def write_config(isolated_directory):
    """Write an experiment file. Compiling kernels would take longer than these small jobs."""

    def write(file="job.yaml", **sections):
        Path(file).write_text(yaml.safe_dump({"backend": "numpy"} | sections, sort_keys=False))
        return file

    return write


@pytest.fixture
def run_to_completion(isolated_directory, invoke_cli):
    """Run `train` or `sweep`, which must succeed, and open its run."""
    numbers = count()

    def run(*arguments):
        out = f"run{next(numbers)}"
        result = invoke_cli(*arguments, "--out", out)
        assert result.exit_code == 0, result.output
        return load(out)

    return run


@pytest.fixture
def run_process():
    """Run the command as a process. This returns once it and all its workers have ended."""

    def run(*arguments, env=None, python=(), **options):
        return subprocess.run(
            [sys.executable, *python, "-m", "nnlab", *map(str, arguments)],
            env=os.environ | (env or {}),
            capture_output=True,
            encoding="utf-8",
            timeout=60,
            start_new_session=True,
            **options,
        )

    return run


@pytest.fixture
def assert_same_files():
    def compare(one, other, names=("results.csv", "metrics.csv", "weights.npz")):
        for name in names:
            first, second = Path(one) / name, Path(other) / name
            if name.endswith(".npz"):
                with np.load(first) as a, np.load(second) as b:
                    np.testing.assert_equal(dict(a), dict(b))
            else:
                assert first.read_text() == second.read_text(), name

    return compare


@pytest.fixture
def write_linear_dataset(isolated_directory):
    """Save points near a plane as data.npz, and return its data section with x and t."""

    def save(patterns=60, inputs=4, noise=0.5, slope=1.0):
        rng = np.random.default_rng(1)
        x = rng.normal(size=(patterns, inputs))
        t = slope * x @ rng.normal(size=(inputs, 1)) + noise * rng.normal(size=(patterns, 1))
        np.savez("data.npz", x=x, t=t)
        return {"kind": "arrays", "path": "data.npz", "scale": "none", "test": 0}, x, t

    return save


@pytest.fixture
def pets():
    """A table whose `pet` and `price` follow from a number and a category."""
    import pandas as pd

    rng = np.random.default_rng(2)
    weight, home = rng.uniform(1, 20, 150).round(2), rng.choice(["flat", "farm"], 150)
    pet = np.where(weight < 7, "cat", np.where(home == "farm", "goat", "dog"))
    price = 1e6 + 5e4 * weight + 2e5 * (home == "farm")
    return pd.DataFrame({"weight": weight, "home": home, "pet": pet, "price": price})


@pytest.fixture
def plugin_arguments(isolated_directory):
    """The manual's plugin, with one component of each kind, and the overrides that use them."""
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
    Path("mine.py").write_text(page.split("```python")[-1].split("```")[0], encoding="utf-8")
    layers = "[{unit: squares, size: 4, activation: softsign}, {unit: sum}]"
    return ["--plugin", "mine.py", f"architecture={layers}", "error=log_cosh", "optimizer=signs"]
