"""Progress output: a live bar on a terminal, and occasional plain lines in a log."""

import shlex
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Any

import click

from nnlab.cli.console import print_message, stderr_console, stdout_console
from nnlab.cli.options import RESUMABLE_RUN_KEY
from nnlab.execution.options import ExecutionOptions, Observer
from nnlab.files import check_output_path
from nnlab.report.tables.run_summary import summarize_run
from nnlab.runs.reader import RunReader

# The interval between log lines doubles, from the first value up to the second.
FIRST_LOG_SECONDS = 5.0
MAX_LOG_INTERVAL_SECONDS = 600.0


class Display(Observer):
    """Prints a job's messages and progress to stderr."""

    def __init__(self) -> None:
        self._start_time = monotonic()
        self._next_log_seconds = FIRST_LOG_SECONDS
        self._progress_bar: Any = None

    def on_message(self, text: str) -> None:
        print_message(text, "dim")

    def on_warning(self, text: str) -> None:
        print_message(text, "yellow")

    def on_download(self, received_bytes: int, total_bytes: int) -> None:
        if stderr_console.is_interactive:
            fraction = received_bytes / total_bytes if total_bytes else 0
            self._update_progress_bar(f"{received_bytes / 1e6:.1f} MB of data downloaded", fraction)

    def on_start(self, run_directory: Path) -> None:
        context = click.get_current_context()
        context.meta.setdefault(RESUMABLE_RUN_KEY, shlex.quote(str(run_directory)))

    def on_progress(self, finished_count: int, network_count: int, fraction: float) -> None:
        seconds = monotonic() - self._start_time
        description = f"{finished_count:,} of {network_count:,} networks finished"
        if stderr_console.is_interactive:
            self._update_progress_bar(description, fraction)
        elif seconds >= self._next_log_seconds:
            self._next_log_seconds = seconds + min(seconds, MAX_LOG_INTERVAL_SECONDS)
            print_message(f"{seconds:.0f} s: {fraction:.0%} of the epochs, {description}")

    def close(self) -> None:
        if self._progress_bar is not None:
            self._progress_bar.stop()

    def _update_progress_bar(self, description: str, fraction: float) -> None:
        if self._progress_bar is None:
            from rich import progress

            self._progress_bar = progress.Progress(
                # Under 80 columns in total: an echoed ^C that wraps would prevent erasing the bar.
                progress.BarColumn(18),
                progress.TaskProgressColumn(),
                progress.TimeRemainingColumn(compact=True),
                progress.TextColumn("left, {task.description}"),
                console=stderr_console,
                auto_refresh=False,  # A refresh thread would make forking workers unsafe.
                transient=True,
            )
            self._task_id = self._progress_bar.add_task(description, total=1)
            self._progress_bar.start()
        self._progress_bar.update(
            self._task_id, completed=fraction, description=description, refresh=True
        )


def run_with_progress(
    run_job: Callable[[ExecutionOptions], Path],
    execution_options: dict[str, Any],
    html: Path | None = None,
) -> None:
    """Run a job, print its summary, and exit with status 1 if every network diverged.

    Args:
        run_job: Trains with the given options, and returns the run directory.
        execution_options: Command-line options, by the field names of `ExecutionOptions`.
        html: If set, the run's report is written to this file.
    """
    if html:
        check_output_path(html, ".html", ".htm")
    display = Display()
    context = click.get_current_context()
    try:
        run = RunReader(run_job(ExecutionOptions(**execution_options, observer=display)))
    finally:
        display.close()
    context.meta.pop(RESUMABLE_RUN_KEY, None)
    stdout_console.print(summarize_run(run), soft_wrap=not stdout_console.is_terminal)
    print_message(f"Run: {run.path} ({run.metadata.timings.seconds:.1f} s)", console=stdout_console)
    if html:
        from nnlab.report.builder import build_report
        from nnlab.report.renderers.html import write_html

        write_html(build_report(run), html)
        print_message(f"Wrote {html}")
    if run.status == "failed" or (run.has_best and run.best.status == "failed"):
        context.exit(1)
