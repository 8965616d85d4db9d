"""A report as text, for a terminal of any width."""

import numpy as np

from nnlab.report.builder import Report
from nnlab.report.equations import extract_equations, format_equation
from nnlab.report.formatting import StyledLines, format_number
from nnlab.report.learning_curves import (
    compute_band,
    get_logged_errors,
    get_lower_axis_limit,
    spans_decades,
)
from nnlab.report.network_selection import NetworkChoice, describe_network_choice, select_network
from nnlab.report.product_formulas import (
    extract_products,
    format_product,
)
from nnlab.report.renderers.terminal_tables import render_table
from nnlab.report.run_entry import RunEntry
from nnlab.report.tables.comparison import build_tables, describe_times
from nnlab.report.tables.evaluation import build_evaluation_tables
from nnlab.report.tables.run_summary import summarize_run
from nnlab.runs.reader import RunReader

CURVE_HEIGHT = 8
MIN_CURVE_WIDTH = 20
MAX_CURVE_WIDTH = 60
_AXIS_LABEL_WIDTH = 9
_CURVE_MARKERS = {"train_error": "●", "validation_error": "○"}


def render_terminal(report: Report, width: int) -> StyledLines:
    """Render one run in detail, or several as tables, within `width` columns."""
    if report.is_single and not report.entries[0].test_file:
        return _render_single_run(report, width)
    lines = StyledLines()
    for index, table in enumerate(build_tables(report)):
        if index:
            lines.add()
        lines.extend(render_table(table, width))
    return lines


def _render_single_run(report: Report, width: int) -> StyledLines:
    entry = report.entries[0]
    lines = summarize_run(entry.run, include_outputs=False)
    if entry.run.has_best:
        with report.collect_read_errors():
            for table in build_evaluation_tables(entry.scores):
                lines.add()
                lines.extend(render_table(table, width))
        curve_width = min(max(width - _AXIS_LABEL_WIDTH - 3, MIN_CURVE_WIDTH), MAX_CURVE_WIDTH)
        with report.collect_read_errors():
            lines.extend(_render_learning_curves(entry.trained, curve_width))
        with report.collect_read_errors():
            lines.extend(_render_formulas(entry))
    lines.add()
    lines.add(describe_times(entry), "dim")
    return lines


def _render_formulas(entry: RunEntry) -> StyledLines:
    """Write out one network, by default the best: one that failed would explain nothing."""
    lines = StyledLines()
    run = entry.trained
    choice: NetworkChoice = "best" if entry.network_choice is None else entry.network_choice
    network = select_network(run, choice)
    if network is None:
        return lines
    title = "Formula"
    formulas = list(map(format_equation, extract_equations(run, network)))
    if not formulas:
        title = "Product units, on scaled inputs,"
        formulas = list(map(format_product, extract_products(run, network)))
    if formulas:
        lines.add()
        lines.add(f"{title} of {describe_network_choice(run, choice, network)}", "bold")
        for formula in formulas:
            lines.add(formula, prefix="  ")
    return lines


def _render_learning_curves(run: RunReader, width: int) -> StyledLines:
    """Plot the median loss against the epoch, in `width` by CURVE_HEIGHT characters."""
    lines = StyledLines()
    bands = {metric: compute_band(run, metric) for metric in get_logged_errors(run)}
    last_epoch = bands["train_error"].x[-1]
    is_log_x = last_epoch > 2 * width
    if is_log_x:
        epochs = np.geomspace(1, last_epoch + 1, width) - 1
    else:
        epochs = np.linspace(0, last_epoch, width)
    curves = np.array([np.interp(epochs, band.x, band.median) for band in bands.values()])
    if "validation_error" in bands:
        curves[curves < get_lower_axis_limit(bands["validation_error"])] = np.nan
    if last_epoch == 0 or not np.isfinite(curves).any():
        return lines

    is_log_y = spans_decades(curves)
    y = np.log(curves) if is_log_y else curves
    y_range = np.nanmax(y) - np.nanmin(y)
    row_indices = (np.nanmax(y) - y) / (y_range or 1) * (CURVE_HEIGHT - 1)
    grid = np.full((CURVE_HEIGHT, width), " ")
    # The training curve is drawn last, so it is visible where the curves overlap.
    for metric, rows in reversed(list(zip(bands, row_indices, strict=True))):
        columns = np.flatnonzero(np.isfinite(rows))
        grid[rows[columns].round().astype(int), columns] = _CURVE_MARKERS[metric]

    legend = ", ".join(
        f"{_CURVE_MARKERS[metric]} {metric.removesuffix('_error')}" for metric in bands
    )
    lines.add()
    lines.add(f"Median loss{' (log scale)' if is_log_y else ''}: {legend}", "bold")
    y_labels = [""] * CURVE_HEIGHT
    y_labels[0] = format_number(np.nanmax(curves))
    y_labels[-1] = format_number(np.nanmin(curves))
    for label, row in zip(y_labels, grid, strict=True):
        lines.add(f"{label:>{_AXIS_LABEL_WIDTH}} │{''.join(row)}".rstrip())
    indent = " " * _AXIS_LABEL_WIDTH
    last_label = f"{last_epoch:,.0f}"
    x_label = "epoch (log scale)" if is_log_x else "epoch"
    lines.add(f"{indent} └{'─' * width}")
    lines.add(f"{indent}  0{x_label:^{width - 1 - len(last_label)}}{last_label}", "dim")
    return lines
