from functools import cache
from pathlib import Path

import pytest

CONFIGS = Path(__file__).parents[3] / "configs"


@pytest.fixture(scope="session")
def run_example(invoke_cli, tmp_path_factory):
    """Return a function that runs a shipped config once, and returns the run directory."""

    @cache
    def run(command, name, *overrides):
        directory = tmp_path_factory.mktemp("example") / name
        arguments = [CONFIGS / f"{name}.yaml", "backend=numpy", *overrides, "--jobs", 1]
        result = invoke_cli(command, *arguments, "--out", directory)
        assert result.exit_code == 0, result.output
        return directory

    return run
