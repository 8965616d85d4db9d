"""Comparing a run's tables with the totals in run.json, so that an edited table is noticed.

Values are compared, not bytes: a table that a spreadsheet has merely saved again still agrees.
Each function returns a description of the first mismatch, or None.
"""

import math
from collections import Counter

import numpy as np

from nnlab.runs.format import NetworkStatus, ResultColumn, SweepColumn
from nnlab.runs.metadata import ResultSummary, SweepMetadata
from nnlab.runs.tables import SCORE_PREFIXES, Columns, SweepResults

# The means of a float32 run were summed in float32.
RELATIVE_TOLERANCE = 1e-5


@np.errstate(all="ignore")
def find_results_mismatch(columns: Columns, summary: ResultSummary) -> str | None:
    status = columns[ResultColumn.STATUS]
    if len(status) != summary.network_count:
        return f"it has {len(status)} networks, not {summary.network_count}"
    status_counts = dict(Counter(status.tolist()))
    if status_counts != summary.status_counts:
        return f"its status counts are {status_counts}, not {summary.status_counts}"
    not_diverged = status != NetworkStatus.DIVERGED
    if not summary.means or not not_diverged.any():
        return None
    scores = [name for name in columns if name.startswith(SCORE_PREFIXES)]
    for name in dict.fromkeys([*summary.means, *scores]):
        if name not in columns or columns[name].dtype.kind not in "if":
            return f"it has no column {name} of numbers"
        actual = float(columns[name][not_diverged].mean())
        # run.json omits a mean that is not finite.
        if name not in summary.means:
            if abs(actual) < np.finfo(np.float32).max / len(status):
                return f"the mean {name} is {actual:.6g}, not recorded"
        elif not math.isclose(actual, summary.means[name], rel_tol=RELATIVE_TOLERANCE):
            return f"the mean {name} is {actual:.6g}, not {summary.means[name]:.6g}"
    return None


def find_winner_mismatch(results: SweepResults, sweep: SweepMetadata) -> str | None:
    best_row = sweep.best_row or {}
    actual_winners = results.setting[results.is_best].tolist()
    expected_winners = [best_row.get(SweepColumn.SETTING)] if best_row else []
    if actual_winners != expected_winners:
        return f"the best setting is {actual_winners}, not {expected_winners}"
    expected_mean = best_row.get(SweepColumn.MEAN)
    if isinstance(expected_mean, float):
        actual_mean = float(results.mean[results.is_best][0])
        if not math.isclose(actual_mean, expected_mean, rel_tol=RELATIVE_TOLERANCE):
            return f"the best setting's mean is {actual_mean:.6g}, not {expected_mean:.6g}"
    return None
