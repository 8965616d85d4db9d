"""The commands of docs/teaching.md run, shortened."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
COMMANDS = re.findall(r"\| `nnlab ([^`]*)` \| `", (ROOT / "docs/teaching.md").read_text("utf-8"))


# The shipped configs without overrides have their own test.
@pytest.mark.parametrize("command", [command for command in COMMANDS if "=" in command])
def test_teaching_command_succeeds(run_to_completion, command):
    name, config, *overrides = shlex.split(command)
    shortened = ["repeats=1", "training.epochs=2", "backend=numpy"]
    run = run_to_completion(name, ROOT / config, *overrides, *shortened)
    assert run.history.epoch.min() == 0
