"""The settings of a sweep, as a table and as lines for a terminal."""

import numpy as np

from nnlab.array_types import Array
from nnlab.report.descriptions import describe_winner
from nnlab.report.formatting import (
    INFINITE_COST_NOTE,
    StyledLines,
    format_interval,
    format_metric_name,
    format_score,
    format_setting_name,
    format_setting_value,
    pluralize,
    strip_control_characters,
    truncate_middle,
)
from nnlab.report.learning_curves import spans_decades
from nnlab.report.tables.base import Column, Table, align_columns, measure_width
from nnlab.runs.reader import RunReader
from nnlab.stats.intervals import Estimate, compute_wilson_interval

MAX_ROWS = 24
MAX_TABLE_WIDTH = 74
MIN_COLUMN_WIDTH = 6
MIN_CHART_WIDTH = 8
MAX_CHART_WIDTH = 24


def get_sweep_metric(run: RunReader) -> str:
    """Return the display name of the metric in the `mean` column of sweep.csv."""
    sweep = run.sweep_metadata
    if sweep.metric == "solved":
        return "fraction solved"
    name = format_metric_name(sweep.metric)
    return f"held-out {name}" if sweep.fold_count else name


def find_top_settings(run: RunReader) -> Array:
    """Return the row indices of sweep.csv: the winner, the others by score, then the diverged."""
    results = run.sweep_results
    loss = -results.mean if run.sweep_metadata.higher_is_better else results.mean
    return np.lexsort((results.evaluations, loss, ~results.is_best))


def is_solved_fraction(run: RunReader) -> bool:
    """Return whether each mean is a fraction of independent networks, with stderr 0 at 100%."""
    return run.sweep_metadata.metric == "solved" and not run.sweep_metadata.fold_count


def compute_estimates(run: RunReader, rows: Array) -> list[Estimate]:
    """Return each row's mean ± one standard error, or its fraction solved with a 95% interval."""
    means = run.sweep_results.mean[rows].astype(float)
    if is_solved_fraction(run):
        network_count = run.result_summary.network_count / len(run.sweep_results)
        return [compute_wilson_interval(mean * network_count, network_count) for mean in means]
    standard_errors = run.sweep_results.stderr[rows].astype(float)
    return [
        Estimate(mean, mean - error, mean + error)
        for mean, error in zip(means, standard_errors, strict=True)
    ]


def build_sweep_table(run: RunReader, max_rows: int = MAX_ROWS) -> Table:
    """Return a table of the sweep's settings; of the best `max_rows`, if there are more."""
    sweep = run.sweep_metadata
    rows = _select_rows(run, max_rows)
    setting_count = len(run.sweep_results)
    networks = pluralize(run.result_summary.network_count // setting_count, "network")
    title = f"{pluralize(setting_count, 'setting')} by {get_sweep_metric(run)}, {networks} each"
    if sweep.fold_count:
        title += f", over {pluralize(sweep.fold_count, 'fold')}"
    cost_columns = [_build_column("evals", run.sweep_results.evaluations[rows])]
    if not sweep.fold_count:
        cost_columns.insert(0, _build_column("epochs", run.sweep_results.epochs[rows]))
    best_rows = np.flatnonzero(run.sweep_results.is_best[rows])
    rule = "" if sweep.rule == "best" else " (the simplest within one standard error)"
    return Table(
        title=title,
        names=[
            Column(
                name=strip_control_characters(format_setting_name(key)),
                cells=list(map(format_setting_value, run.sweep_results.values[key][rows].tolist())),
                is_text=not _is_numeric(run, key),
            )
            for key in sweep.keys
        ],
        scores=_build_score_columns(run, rows),
        others=cost_columns,
        notes=_list_notes(run, rows),
        best=int(best_rows[0]) if best_rows.size else None,
        conclusion=strip_control_characters(f"Best: {describe_winner(run)}{rule}."),
    )


def summarize_sweep(run: RunReader) -> StyledLines:
    """Render the table of settings for a terminal, with error bars if they fit."""
    table = build_sweep_table(run)
    _truncate_name_columns(table)
    columns = table.columns
    chart_width = min(MAX_TABLE_WIDTH - measure_width(columns), MAX_CHART_WIDTH)
    if chart_width >= MIN_CHART_WIDTH and len(table.rows) > 1:
        estimates = compute_estimates(run, _select_rows(run, MAX_ROWS))
        columns.append(Column("", _draw_error_bars(estimates, chart_width), is_text=True))
    header, *body = align_columns(columns)
    lines = StyledLines()
    lines.add(table.title, prefix="  ")
    lines.add()
    lines.add(f"  {header}", "dim")
    for row, line in enumerate(body):
        if row == table.best:
            lines.add(f"→ {line}", "bold green")
        else:
            lines.add(f"  {line}")
    lines.add()
    lines.add(table.conclusion, "bold")
    lines.extend(table.notes)
    return lines


def _is_numeric(run: RunReader, key: str) -> bool:
    return run.sweep_results.values[key].dtype.kind in "if"


def _select_rows(run: RunReader, max_rows: int) -> Array:
    """Order a small numeric grid by its values, which shows the trend; rank anything else."""
    results = run.sweep_results
    keys = run.sweep_metadata.keys
    is_random_search = len(keys) > 1 and (run.config.get("sweep") or {}).get("budget")
    is_numeric = all(_is_numeric(run, key) for key in keys)
    if len(results) > max_rows or not is_numeric or is_random_search:
        return find_top_settings(run)[:max_rows]
    return np.lexsort([results.values[key] for key in reversed(keys)])


def _build_column(name: str, values: Array, metric: str = "") -> Column:
    return Column(name, [format_score(metric, value) for value in values.tolist()])


def _build_score_columns(run: RunReader, rows: Array) -> list[Column]:
    metric = run.sweep_metadata.metric
    results = run.sweep_results
    if is_solved_fraction(run):
        cells = [format_interval(metric, estimate) for estimate in compute_estimates(run, rows)]
        columns = [Column("solved", cells)]
    else:
        columns = [
            _build_column(format_metric_name(metric), results.mean[rows], metric),
            _build_column("± se", results.stderr[rows], metric),
        ]
    if run.sweep_metadata.fold_count:
        columns.append(_build_column("train", results.train_mean[rows], metric))
    if results.diverged_count[rows].any():
        columns.append(_build_column("diverged", results.diverged_count[rows]))
    return columns


def _list_notes(run: RunReader, rows: Array) -> list[str]:
    results = run.sweep_results
    notes = list(run.sweep_metadata.messages)
    if np.isinf(results.evaluations[rows]).any():
        notes.append(INFINITE_COST_NOTE)
    if hidden_count := len(results) - len(rows):
        diverged_count = np.count_nonzero(np.delete(results.diverged_count, rows))
        suffix = f" ({diverged_count:,} with diverged networks)" if diverged_count else ""
        notes.append(f"{pluralize(hidden_count, 'more setting')} in sweep.csv{suffix}.")
    return list(map(strip_control_characters, notes))


def _truncate_name_columns(table: Table) -> None:
    """Narrow the widest name column, in place, until the table fits in MAX_TABLE_WIDTH."""
    while measure_width(table.columns) > MAX_TABLE_WIDTH:
        widest = max(table.names, key=lambda column: measure_width([column]))
        width = measure_width([widest]) - 1
        if width < MIN_COLUMN_WIDTH:
            return
        widest.name = truncate_middle(widest.name, width)
        widest.cells = [truncate_middle(cell, width) for cell in widest.cells]


def _draw_error_bars(estimates: list[Estimate], width: int) -> list[str]:
    """Draw each estimate as ──●──, on a common scale of `width` characters."""
    points = np.array(estimates)  # (estimates, 3): value, low, high
    points = np.where(np.isnan(points), points[:, :1], points)
    if not np.isfinite(points).any():
        return [""] * len(estimates)
    if spans_decades(points[:, 0]):
        points = np.log(np.maximum(points, np.nanmin(points[:, 0]) / 2))
    minimum = np.nanmin(points)
    value_range = np.nanmax(points) - minimum
    bars = []
    for offsets in (points - minimum) / (value_range or 1) * (width - 1):
        if np.isnan(offsets[0]):
            bars.append("")
            continue
        center, left, right = map(round, offsets.tolist())
        bars.append(" " * left + "─" * (center - left) + "●" + "─" * (right - center))
    return bars
