"""Shell completion, through the protocol that Click's shell scripts use."""

import pytest
from click.testing import CliRunner

from nnlab.cli import commands


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("nnlab train a.yaml training.epo", "training.epochs="),
        ("nnlab train a.yaml seed=1 learn", "learning_rate="),
        ("nnlab check a.yaml optimizer=lbf", "optimizer=lbfgs"),
        ("nnlab train a.yaml task=reg", "task=regression"),
        ("nnlab sweep a.yaml --grid gam", "gamma="),
        ("nnlab init --example parity-le", "parity-leerink"),
    ],
)
def test_completion_offers_expected_word(line, expected):
    environment = {
        "_NNLAB_COMPLETE": "bash_complete",
        "COMP_WORDS": line,
        "COMP_CWORD": str(line.count(" ")),
    }
    result = CliRunner().invoke(commands, env=environment, prog_name="nnlab")
    assert result.stdout.split() == [f"plain,{expected}"]
