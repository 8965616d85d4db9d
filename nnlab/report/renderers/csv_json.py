"""A comparison as unformatted numbers, for other programs."""

import json
import math
from typing import Any

from nnlab.report.builder import Report
from nnlab.report.comparison import ComparisonRow
from nnlab.report.config_diff import find_differences
from nnlab.report.samples import METRICS, SCORES
from nnlab.runs.csv_io import format_csv
from nnlab.stats.intervals import Estimate

type Record = dict[str, Any]


def build_records(report: Report) -> list[Record]:
    """Return a record for each run, all with the same keys. Runs in one `group` are comparable."""
    entries = report.entries
    setting_keys = find_differences([entry.settings for entry in entries])
    metrics = [metric for metric in METRICS if any(metric in entry.samples for entry in entries)]
    comparable_rows = []
    for group in report.groups:
        # Each unranked run has a group number of its own.
        comparable_rows += [group.rows] if group.metric else [[row] for row in group.rows]
    return [
        _build_record(row, group_number, setting_keys, metrics)
        for group_number, rows in enumerate(comparable_rows, 1)
        for row in rows
    ]


def render_csv(report: Report) -> str:
    records = build_records(report)
    return format_csv({key: [record[key] for record in records] for key in records[0]})


def render_json(report: Report) -> str:
    """Render the records as JSON, in which NaN and infinity are both null."""
    records = [
        {
            key: None if isinstance(value, float) and not math.isfinite(value) else value
            for key, value in record.items()
        }
        for record in build_records(report)
    ]
    return json.dumps(records, indent=2, default=str) + "\n"


def _build_record(
    row: ComparisonRow, group_number: int, setting_keys: list[str], metrics: list[str]
) -> Record:
    entry = row.entry
    record = {
        "run": entry.label,
        "name": entry.run.name,
        "path": str(entry.run.path),
        "created": entry.created,
        "status": entry.run.status,
        "data": entry.description,
        "winner": entry.winner,
        **{key: entry.settings.get(key) for key in setting_keys},
        "networks": entry.network_count,
        "diverged": entry.diverged_count,
    }
    for metric in metrics:
        sample = entry.samples.get(metric)
        record |= _flatten_estimate(metric, sample.estimate if sample else None)
        if metric in SCORES:
            references = {
                "ensemble": entry.scores.get_ensemble_score,
                "baseline": entry.scores.get_baseline,
                "linear": entry.scores.get_linear_baseline,
            }
            for name, get_score in references.items():
                record[f"{metric}_{name}"] = get_score(metric) if sample else math.nan
    return record | {
        "seconds": entry.seconds,
        "group": group_number,
        "metric": row.metric,
        "rank": row.rank,
        **_flatten_estimate("difference", row.difference),
        "paired": row.paired,
        "verdict": row.verdict.value if row.verdict else None,
    }


def _flatten_estimate(name: str, estimate: Estimate | None) -> dict[str, float]:
    value, low, high = estimate or Estimate(math.nan)
    return {name: value, f"{name}_low": low, f"{name}_high": high}
