"""Comparison of runs, and tables and figures of what they learned.

In each function, `runs` is a run, a directory of runs, or a list of either; `by` is the metric to
rank by; and `where` holds conditions such as `gamma>0`. Submodules are imported on first use,
because every training command imports this package to print its summary.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from nnlab.errors import NnlabWarning

if TYPE_CHECKING:
    import pandas as pd

    from nnlab.report.builder import Report
    from nnlab.report.run_entry import RunSources


def compare(
    runs: RunSources = "runs",
    by: str | None = None,
    where: str | Iterable[str] = (),
    test: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """Compare runs on their own held-out rows, or on the labeled file `test`.

    Returns:
        A row for each run: the settings that differ, the scores with their intervals, and the
        difference from the best run of its group.
    """
    import pandas as pd

    from nnlab.report.builder import build_report
    from nnlab.report.renderers.csv_json import build_records

    report = build_report(runs, by, where, test=test)
    _warn_about_problems(report)
    return pd.DataFrame(build_records(report))


def write_page(
    runs: RunSources,
    file: str | os.PathLike[str],
    by: str | None = None,
    where: str | Iterable[str] = (),
    network: str | int | None = None,
) -> Path:
    """Write the tables and figures to `file` as one self-contained HTML page; return its path."""
    from nnlab.report.builder import build_report
    from nnlab.report.renderers.html import write_html

    report = build_report(runs, by, where, network=network)
    write_html(report, Path(file))
    _warn_about_problems(report)
    return Path(file)


def save_figures(
    runs: RunSources,
    folder: str | os.PathLike[str],
    format: str = "png",
    by: str | None = None,
    where: str | Iterable[str] = (),
    network: str | int | None = None,
) -> list[Path]:
    """Save each figure of the page in `folder`, as png, svg or pdf; return the files' paths."""
    from nnlab.report.builder import build_report
    from nnlab.report.figures.output import write_figures

    report = build_report(runs, by, where, network=network)
    paths = write_figures(report, Path(folder), format)
    _warn_about_problems(report)
    return paths


def save_animation(
    runs: RunSources, file: str | os.PathLike[str], network: str | int | None = None
) -> Path:
    """Save the playback of a run, a sweep or comparable runs as a GIF; return its path."""
    from nnlab.report.builder import build_report
    from nnlab.report.figures.output import write_animation

    report = build_report(runs, network=network)
    write_animation(report, Path(file))
    _warn_about_problems(report)
    return Path(file)


def _warn_about_problems(report: Report) -> None:
    for problem in dict.fromkeys(report.problems):
        warnings.warn(problem, NnlabWarning, stacklevel=3)
