"""How the Python API reports a job: warnings, log records, and progress in a notebook."""

import logging
import os
import warnings
from pathlib import Path
from typing import Self

from nnlab.api.notebook import ProgressBar, is_notebook
from nnlab.errors import InputError, NnlabWarning
from nnlab.execution.options import ExecutionOptions, Observer

_PACKAGE_PREFIX = f"{Path(__file__).parents[1]}{os.sep}"
_logger = logging.getLogger("nnlab")


def issue_warning(message: str) -> None:
    """Issue an `NnlabWarning` that points at the caller's line outside nnlab."""
    warnings.warn(message, NnlabWarning, skip_file_prefixes=(_PACKAGE_PREFIX,))


class ApiObserver(Observer):
    """Reports each distinct text once. As a context manager, it erases its progress bar."""

    def __init__(self) -> None:
        self._warning_texts: set[str] = set()
        self._progress_bar = ProgressBar() if is_notebook() else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        if self._progress_bar:
            self._progress_bar.close()

    def on_message(self, text: str) -> None:
        if text not in self._warning_texts:
            _logger.info("%s", text)

    def on_warning(self, text: str) -> None:
        if text not in self._warning_texts:
            self._warning_texts.add(text)
            issue_warning(text)

    def on_column_changed(self, text: str) -> None:
        self.on_warning(text)

    def on_progress(self, finished_count: int, network_count: int, fraction: float) -> None:
        if self._progress_bar:
            self._progress_bar.update(finished_count, network_count, fraction)


def create_execution_options(
    observer: Observer,
    out: str | os.PathLike[str] | None,
    jobs: int | None,
    scheduler: str | None,
    checkpoint_seconds: float,
) -> ExecutionOptions:
    """Validate the arguments of the same names of `nnlab.train`."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1; got {jobs}. Omit it to use every core.")
    if not checkpoint_seconds >= 0:
        raise InputError(f"checkpoint_seconds must be at least 0; got {checkpoint_seconds}.")
    return ExecutionOptions(
        out=None if out is None else Path(out),
        jobs=jobs,
        scheduler=scheduler,
        checkpoint_seconds=checkpoint_seconds,
        observer=observer,
    )
