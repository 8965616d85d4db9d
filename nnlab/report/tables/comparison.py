"""The tables that compare runs."""

import math

from nnlab.limits import MAX_SETTINGS
from nnlab.report.builder import Report
from nnlab.report.comparison import ComparisonGroup, ComparisonRow
from nnlab.report.formatting import (
    MISSING_VALUE,
    format_interval,
    format_metric_name,
    format_number,
    format_score,
    format_setting_name,
    format_setting_value,
    is_proportion,
    pluralize,
    strip_control_characters,
)
from nnlab.report.run_entry import RunEntry
from nnlab.report.samples import COSTS, SCORES
from nnlab.report.tables.base import Column, Table
from nnlab.report.tables.comparison_notes import (
    describe_baselines,
    describe_runs,
    describe_verdicts,
)
from nnlab.report.tables.evaluation import build_evaluation_tables
from nnlab.report.tables.sweep_summary import build_sweep_table
from nnlab.stats.comparisons import ROUNDING_TOLERANCE


def build_tables(report: Report) -> list[Table]:
    """Return a table for each group. A single run adds its settings, if swept, and evaluation."""
    tables = [build_group_table(group) for group in report.groups]
    entry = report.entries[0]
    if report.is_single and entry.run.is_sweep:
        tables.insert(0, build_sweep_table(entry.run, MAX_SETTINGS))
    if report.is_single and entry.run.has_best:
        tables += build_evaluation_tables(entry.scores)
    return tables


def build_group_table(group: ComparisonGroup) -> Table:
    if group.metric:
        return _build_ranked_table(group, group.metric)
    return _build_unranked_table(group)


def describe_times(entry: RunEntry) -> str:
    date = strip_control_characters(entry.created[:10])
    time = strip_control_characters(entry.created[11:16])
    return f"Began on {date} at {time}, and took {_format_duration(entry)}."


def describe_metric(metric: str) -> str:
    if metric in COSTS:
        return f"median {metric}"
    return "fraction solved" if metric == "solved" else format_metric_name(metric)


def _build_ranked_table(group: ComparisonGroup, metric: str) -> Table:
    rows = group.rows
    first_entry = rows[0].entry
    metrics = _select_displayed_metrics(rows, metric)
    primary_column, *secondary_columns = (
        Column(format_metric_name(name), [_format_estimate(row, name) for row in rows])
        for name in metrics
    )
    unit = " (points)" if is_proportion(metric) else ""
    notes = describe_baselines(rows, metrics) + describe_verdicts(group)
    if first_entry.resolve_metric("error") not in [None, *metrics]:
        notes.append("The loss is left out: these runs differ in loss function or target coding.")
    run_count = pluralize(len(rows) + group.hidden_count, "run")
    return Table(
        title=strip_control_characters(
            f"{first_entry.description}: {run_count} by {describe_metric(metric)}"
        ),
        names=[_build_run_column(rows), *_build_setting_columns(rows)],
        scores=[primary_column],
        differences=[
            Column(f"vs best{unit}", [_format_difference(row) for row in rows]),
            Column("verdict", [str(row.verdict or "") for row in rows], is_text=True),
        ],
        others=[
            *secondary_columns,
            *_build_count_columns(rows),
            *_build_cost_columns(rows, excluded=metric),
        ],
        notes=notes + describe_runs(group),
        best=next((index for index, row in enumerate(rows) if row is group.best), None),
    )


def _select_displayed_metrics(rows: list[ComparisonRow], ranking_metric: str) -> list[str]:
    """Return `ranking_metric`, then the other main metrics that are comparable in all rows."""
    entry = rows[0].entry
    candidates = [ranking_metric, entry.resolve_default_metric()]
    if entry.split != "train":
        candidates += map(entry.resolve_metric, ("auc", "r2"))
    candidates += [entry.resolve_metric("error"), "solved"]

    def is_comparable(metric: str) -> bool:
        keys = {row.entry.get_comparability_key(metric) for row in rows}
        return metric == "solved" or len(keys) == 1

    return [
        metric
        for metric in dict.fromkeys(candidates)
        if metric and metric in entry.samples and is_comparable(metric)
    ]


def _build_unranked_table(group: ComparisonGroup) -> Table:
    rows = group.rows
    descriptions = [strip_control_characters(row.entry.description) for row in rows]
    if len(rows) > 1 or group.hidden_count:
        title = "Not ranked: no other run has the same data, scored patterns and metric"
    else:
        title = f"{descriptions[0]}: 1 run, not ranked"
    metric_names = [format_metric_name(row.metric or MISSING_VALUE) for row in rows]
    return Table(
        title=title,
        names=[
            _build_run_column(rows),
            Column("data", descriptions, is_text=True),
            *_build_setting_columns(rows),
        ],
        scores=[
            Column("metric", metric_names, is_text=True),
            Column("score", [_format_estimate(row, row.metric or "") for row in rows]),
            Column("baseline", [_format_baseline(row) for row in rows]),
        ],
        others=[*_build_count_columns(rows), *_build_cost_columns(rows)],
        notes=describe_runs(group),
    )


def _build_run_column(rows: list[ComparisonRow]) -> Column:
    return Column("run", [strip_control_characters(row.entry.label) for row in rows], is_text=True)


def _build_setting_columns(rows: list[ComparisonRow]) -> list[Column]:
    return [
        Column(
            name=strip_control_characters(format_setting_name(key)),
            cells=[format_setting_value(row.settings.get(key)) for row in rows],
            is_text=True,
        )
        for key in dict.fromkeys(key for row in rows for key in row.settings)
    ]


def _build_count_columns(rows: list[ComparisonRow]) -> list[Column]:
    columns = [Column("nets", [f"{row.entry.network_count:,}" for row in rows])]
    if any(row.entry.diverged_count for row in rows):
        columns.append(Column("diverged", [f"{row.entry.diverged_count:,}" for row in rows]))
    return columns


def _build_cost_columns(rows: list[ComparisonRow], excluded: str = "") -> list[Column]:
    columns = [
        Column(
            name="evals" if cost == "evaluations" else cost,
            cells=[_format_estimate(row, cost, with_interval=False) for row in rows],
        )
        for cost in COSTS
        if cost != excluded
    ]
    return [*columns, Column("time", [_format_duration(row.entry) for row in rows])]


def _format_duration(entry: RunEntry) -> str:
    return f"{format_number(entry.seconds, digits=2)} s"


def _format_estimate(row: ComparisonRow, metric: str, with_interval: bool = True) -> str:
    if metric not in row.entry.samples:
        return MISSING_VALUE
    estimate = row.entry.samples[metric].estimate
    if with_interval:
        return format_interval(metric, estimate)
    return format_score(metric, estimate.value)


def _format_baseline(row: ComparisonRow) -> str:
    if row.metric not in SCORES:
        return MISSING_VALUE
    return format_score(row.metric, row.entry.scores.get_baseline(row.metric))


def _format_difference(row: ComparisonRow) -> str:
    if row.difference is None:
        return ""
    value, low, high = (_format_signed(row.sample.metric, number) for number in row.difference)
    return value if math.isnan(row.difference.low) else f"{value} [{low}, {high}]"


def _format_signed(metric: str, value: float) -> str:
    if abs(value) < ROUNDING_TOLERANCE:
        return "0"
    sign = "+" if value > 0 else ""
    if not is_proportion(metric):
        return sign + format_number(value)
    # A small bound must not round to 0, because its sign decides the verdict.
    if abs(value) < 0.001:
        return sign + format_number(100 * value, digits=1)
    return f"{sign}{100 * value:.1f}"
