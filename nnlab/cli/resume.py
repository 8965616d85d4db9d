"""nnlab resume: finish or extend a run."""

from pathlib import Path
from typing import Any

import click

from nnlab.cli import options


@click.command("resume")
@options.run
@options.overrides
@options.add_execution_options
def command(run: Path, overrides: tuple[str, ...], **execution_options: Any) -> None:
    """Finish an interrupted run, or extend a finished one.

    To extend it, give training.epochs=N. If the data has moved, give data.path=PATH.
    """
    from nnlab.cli.progress import run_with_progress
    from nnlab.experiment.resume import resume_run
    from nnlab.runs.reader import RunReader

    run_with_progress(
        lambda execution: resume_run(RunReader(run), overrides, execution), execution_options
    )
