"""`nnlab resume`: finish an interrupted run, or train a finished one for more epochs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nnlab.config import get_canonical_key, get_config_value, load_config
from nnlab.errors import InputError
from nnlab.execution.options import ExecutionOptions
from nnlab.experiment.sweep import run_sweep
from nnlab.experiment.train import run_training
from nnlab.runs.format import RunFile
from nnlab.runs.reader import RunReader
from nnlab.runs.writer import RunWriter

EPOCHS_KEY = "training.epochs"
# The keys that name files, which may have moved since the run began.
PATH_KEYS = (
    *("data.path", "data.validation_path", "data.test_path", "init.path"),
    *("data.lists.train", "data.lists.validation", "data.lists.test"),
)


def resume_run(
    run: RunReader, overrides: Sequence[str] | Mapping[str, Any], options: ExecutionOptions
) -> Path:
    """Continue a run in place, and return its directory.

    Args:
        run: a run or a sweep.
        overrides: `KEY=VALUE` strings or a mapping; only `EPOCHS_KEY` and `PATH_KEYS` are allowed.
        options: how to execute.
    """
    config_path = run.path / RunFile.CONFIG
    keys = {get_canonical_key(override.partition("=")[0].strip()) for override in overrides}
    if fixed_keys := sorted(keys - {EPOCHS_KEY, *PATH_KEYS}):
        raise InputError(
            f"Resuming cannot change {fixed_keys[0]}: only {EPOCHS_KEY}, or the path of data that "
            f"has moved. For a new run: nnlab train {config_path} {fixed_keys[0]}=VALUE"
        )
    config = load_config(config_path, overrides)
    epochs = config.experiment.training.epochs
    previous_epochs = run.config["training"].get("epochs")
    if epochs != previous_epochs:
        _check_extension(run, epochs or 0, previous_epochs or 0)
    elif run.is_complete:
        hint = "" if run.is_sweep else f" To train it for longer, add {EPOCHS_KEY}=N."
        options.observer.on_message(f"{run.path} has already finished.{hint}")
        return run.path
    for key in PATH_KEYS:
        path = get_config_value(config.experiment, key)
        if path and not path.exists():
            raise InputError(
                f"Cannot resume {run.path}: {key} is {path}, which does not exist. "
                f"If it has moved, add {key}=PATH."
            )
    with RunWriter.reopen(run) as writer:
        writer.require_unedited_config()
        return (run_sweep if run.is_sweep else run_training)(config, options, writer)


def _check_extension(run: RunReader, epochs: int, previous_epochs: int) -> None:
    if run.is_sweep:
        raise InputError(
            "A sweep cannot be extended, but its winner can: "
            f"nnlab resume {run.path / RunFile.BEST_RUN} {EPOCHS_KEY}={epochs}"
        )
    if epochs < previous_epochs:
        raise InputError(
            f"{EPOCHS_KEY} must be at least {previous_epochs:,} to resume {run.path}; "
            f"got {epochs:,}."
        )
