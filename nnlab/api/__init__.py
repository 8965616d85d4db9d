"""The Python API. It calls the same functions as the CLI, in `nnlab.experiment`."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from nnlab.api.observer import ApiObserver, create_execution_options
from nnlab.api.run import PathLike, Run
from nnlab.data.in_memory import ArrayData, convert_in_memory_data
from nnlab.errors import InputError
from nnlab.execution.options import ExecutionOptions
from nnlab.experiment.data_arguments import (
    create_file_config,
    list_swept_columns,
    load_in_memory_data,
)
from nnlab.experiment.resume import EPOCHS_KEY, resume_run
from nnlab.experiment.sweep import run_sweep
from nnlab.experiment.train import run_training
from nnlab.runs.format import RunFile
from nnlab.runs.reader import RunReader
from nnlab.runs.storage import MemoryStorage
from nnlab.runs.writer import RunWriter

__all__ = ["Run", "load", "resume", "sweep", "train"]

type ConfigSource = PathLike | Mapping[str, Any] | None

DEFAULT_CHECKPOINT_SECONDS = ExecutionOptions.checkpoint_seconds
_DATA_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".npz")


def load(path: PathLike) -> Run:
    """Open the run directory at `path`."""
    return Run(path)


def train(
    config: ConfigSource = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    data: Any = None,
    target: Any = None,
    out: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    checkpoint_seconds: float = DEFAULT_CHECKPOINT_SECONDS,
    save: bool = True,
    **settings: Any,
) -> Run:
    """Train an experiment, and return its run.

    Args:
        config: The path of a YAML file, or a dict. It may be omitted if `data` is given.
        overrides: Values by dotted key, such as `{"training.epochs": 100}`.
        data: A DataFrame, an array of shape (patterns, ...), a path, a kind such as `"circle"`,
            or a whole `data` section.
        target: Column names of `data`, or the target values, matched by position.
        out: A new or empty directory for the run. Default: a new one under `runs/`.
        jobs: The number of cores to use. Default: all.
        scheduler: The address of a Dask scheduler to train on.
        checkpoint_seconds: The time between checkpoints.
        save: If false, the run is kept in memory: it writes no directory and cannot be resumed.
        **settings: Overrides whose keys have no dots, such as `repeats` or `gamma`.

    Raises:
        InputError: If the config or the data is invalid.
    """
    if not save and out is not None:
        raise InputError(f"out must be None when save=False; got {str(out)!r}.")
    source = _get_config_source("train", config, overrides, settings)
    changes = {**(overrides or {}), **settings}
    with ApiObserver() as observer:
        options = create_execution_options(observer, out, jobs, scheduler, checkpoint_seconds)
        return _start_run(run_training, source, changes, data, target, options, save=save)


def sweep(
    config: ConfigSource = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    grid: Mapping[str, Any] | None = None,
    data: Any = None,
    target: Any = None,
    out: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    checkpoint_seconds: float = DEFAULT_CHECKPOINT_SECONDS,
    **settings: Any,
) -> Run:
    """Compare settings by cross-validation, and train the best into `Run.best`.

    Args:
        grid: Values by dotted key. Default: the config's `sweep.grid`, or else values of γ.

    The other arguments are those of `train`.
    """
    source = _get_config_source("sweep", config, overrides, settings)
    changes = {**(overrides or {}), **settings}
    if grid:
        changes["sweep.grid"] = grid
    with ApiObserver() as observer:
        options = create_execution_options(observer, out, jobs, scheduler, checkpoint_seconds)
        return _start_run(run_sweep, source, changes, data, target, options)


def resume(
    run: PathLike | RunReader,
    overrides: Mapping[str, Any] | None = None,
    *,
    epochs: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    checkpoint_seconds: float = DEFAULT_CHECKPOINT_SECONDS,
) -> Run:
    """Finish an interrupted run, or extend a finished one to this many `epochs`."""
    changes = dict(overrides or {})
    if epochs is not None:
        changes[EPOCHS_KEY] = epochs
    if isinstance(run, RunReader) and isinstance(run.storage, MemoryStorage):
        raise InputError(
            "Cannot resume a run that was trained with save=False: it has no checkpoint."
        )
    reopened_run = Run(run.path if isinstance(run, RunReader) else run)
    with ApiObserver() as observer:
        options = create_execution_options(observer, None, jobs, scheduler, checkpoint_seconds)
        return Run(resume_run(reopened_run, changes, options))


def _get_config_source(
    function_name: str, config: Any, overrides: Any, settings: Mapping[str, Any]
) -> Path | Mapping[str, Any]:
    """Return `config` as a path or a mapping. Data in its place gets the correct call as a hint."""
    call = f"nnlab.{function_name}"
    is_path = isinstance(config, str | os.PathLike)
    if is_path and Path(config).suffix.lower() in _DATA_SUFFIXES:
        arguments = "" if Path(config).suffix.lower() == ".npz" else ', target="COLUMN"'
        raise InputError(
            f"config must be a YAML file; got {str(config)!r}. "
            f"To train on that file, call {call}(data={str(config)!r}{arguments})."
        )
    is_config = is_path or config is None or isinstance(config, Mapping)
    if not is_config or settings.keys() & {"X", "x", "y"}:
        example = f"target={overrides!r}" if isinstance(overrides, str) else "target=y"
        raise InputError(
            f"{call} takes a config first, and its data by keyword: {call}(data=X, {example}). "
            "For fit(X, y), use NetworkClassifier or NetworkRegressor from nnlab.estimators."
        )
    if not isinstance(overrides, Mapping | None):
        raise InputError(
            'overrides must be a dict, such as {"training.epochs": 100}; '
            f"got {type(overrides).__name__}."
        )
    return Path(config) if is_path else config or {}


def _start_run(
    run_job: Callable[..., Path],
    source: Path | Mapping[str, Any],
    changes: dict[str, Any],
    data: Any,
    target: Any,
    options: ExecutionOptions,
    *,
    save: bool = True,
) -> Run:
    observer = options.observer
    if data is None or isinstance(data, str | Mapping | os.PathLike):
        config = create_file_config(source, changes, data, target, observer)
        for message in config.messages:
            observer.on_warning(message)
        if save:
            return Run(run_job(config, options))
        with RunWriter.create_in_memory() as writer:
            run_job(config, options, writer)
        return Run(writer.storage)

    in_memory_data = convert_in_memory_data(data, target)
    default_name = source.stem if isinstance(source, Path) else source.get("name")
    run_name = str(changes.get("name") or default_name or "experiment")
    with (
        RunWriter.create(options.out, run_name) if save else RunWriter.create_in_memory() as writer
    ):
        is_array = isinstance(in_memory_data, ArrayData)
        path = writer.path / (RunFile.ARRAY_DATA if is_array else RunFile.TABLE_DATA)
        try:
            config, dataset = load_in_memory_data(source, changes, in_memory_data, path, observer)
            for message in config.messages:
                observer.on_warning(message)
            if save:
                # With its data, the run can be resumed, and its config.yaml trained again.
                in_memory_data.save(path, dataset, list_swept_columns(config))
            if run_job is run_training:
                run_training(config, options, writer, dataset)
            else:
                run_job(config, options, writer)
        finally:
            if save and writer.metadata is None:
                path.unlink(missing_ok=True)
    return Run(writer.storage)
