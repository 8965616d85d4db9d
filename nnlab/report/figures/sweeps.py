"""A sweep's scores: a curve for one numeric key, a heat map for two keys, else a ranking."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.patches import Rectangle

from nnlab.report.descriptions import describe_winner, format_sweep_setting
from nnlab.report.figures import interval_plot
from nnlab.report.figures.learning_curves import draw_cost_distributions, select_x_axes
from nnlab.report.figures.style import (
    BACKGROUND,
    BLUE,
    MUTED,
    ORANGE,
    RED,
    SERIES_COLORS,
    CaptionedFigure,
    add_legend,
    configure_axis,
    create_figure,
    draw_cells,
    format_label,
    set_column_labels,
)
from nnlab.report.formatting import (
    capitalize_first,
    format_score,
    format_setting_name,
    format_setting_value,
)
from nnlab.report.run_entry import RunEntry
from nnlab.report.samples import get_cost, stops_when_solved
from nnlab.report.tables.sweep_summary import (
    compute_estimates,
    find_top_settings,
    get_sweep_metric,
    is_solved_fraction,
)
from nnlab.runs.reader import RunReader
from nnlab.stats.intervals import compute_median_interval

MAX_HEAT_MAP_LEVELS = 14


class _Quantity(NamedTuple):
    """A column of sweep.csv to plot: the mean score, or the median cost."""

    values: np.ndarray
    metric: str
    label: str
    figure_name: str

    @property
    def is_score(self) -> bool:
        return self.figure_name == "sweep"


def draw_sweep(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw the figures that compare a sweep's settings; nothing for other runs."""
    run = entry.run
    if not run.is_sweep or not np.isfinite(run.sweep_results.mean).any():
        return
    sweep = run.sweep_metadata
    columns = run.sweep_results.values
    keys = [key for key in sweep.keys if len(np.unique(columns[key])) > 1]
    level_counts = [len(np.unique(columns[key])) for key in keys]
    is_numeric = all(
        columns[key].dtype.kind in "if" and np.isfinite(columns[key]).all() for key in keys
    )
    quantities = [
        _Quantity(
            values=run.sweep_results.mean,
            metric=sweep.metric,
            label=get_sweep_metric(run),
            figure_name="sweep",
        )
    ]
    if stops_when_solved(run) and np.isfinite(run.sweep_results.evaluations).any():
        quantities.append(
            _Quantity(
                values=run.sweep_results.evaluations,
                metric="evaluations",
                label="median evaluations",
                figure_name="sweep-evaluations",
            )
        )
    for quantity in quantities:
        if len(keys) == 1 and is_numeric and level_counts[0] > 2:
            yield _draw_curve(run, keys[0], quantity)
        elif len(keys) == 2 and max(level_counts) <= MAX_HEAT_MAP_LEVELS:
            yield _draw_heat_map(run, keys, quantity)
        else:
            yield _draw_ranking(run, quantity)
    if stops_when_solved(run) and len(run.sweep_results) <= len(SERIES_COLORS):
        yield from _draw_solved_fractions(run)


def get_setting_label(run: RunReader, row: int) -> str:
    """Return the legend label of a row of sweep.csv."""
    return format_sweep_setting(run, row, named=False).replace("_", " ")


def _describe_interval(run: RunReader) -> str:
    return "a 95% interval" if is_solved_fraction(run) else "one standard error each way"


def _format_caption(run: RunReader, quantity: _Quantity, score_explanation: str) -> str:
    cost_explanation = "A setting that solves half or fewer has no median."
    explanation = score_explanation if quantity.is_score else cost_explanation
    return f"Best: {describe_winner(run)}. {explanation}"


def _draw_curve(run: RunReader, key: str, quantity: _Quantity) -> CaptionedFigure:
    order = np.argsort(run.sweep_results.values[key])
    x = run.sweep_results.values[key][order].astype(float)
    y = quantity.values[order].astype(float)
    is_cross_validated = quantity.is_score and run.sweep_metadata.fold_count > 0
    heading = "Cross-validation" if is_cross_validated else capitalize_first(quantity.label)
    figure, axes = create_figure(f"{heading} over {format_setting_name(key)}")
    configure_axis(axes, "x", x)
    configure_axis(axes, "y", y, quantity.metric)
    label = "held out" if is_cross_validated else quantity.label
    marker = "o" if len(x) <= 30 else ""
    axes.plot(x, y, marker=marker, color=BLUE, mec=BACKGROUND, ms=7, label=label)
    if quantity.is_score:
        _, low, high = np.array(compute_estimates(run, order)).T
        axes.fill_between(x, low, high, color=BLUE, alpha=0.17, linewidth=0)
    if is_cross_validated:
        # A training error near 0 must not stretch a logarithmic axis.
        is_linear = axes.get_yscale() == "linear"
        axes.set_autoscaley_on(is_linear)
        axes.plot(
            x,
            run.sweep_results.train_mean[order],
            color=MUTED,
            ls=(0, (4, 2)),
            lw=1.5,
            label="training",
        )
        if not is_linear:
            axes.set_ylim(np.nanmin(y) / 3, np.nanmax(y) * 1.5)
    is_best = run.sweep_results.is_best[order]
    if is_best.any():
        label = f"best: {format_setting_value(x[is_best][0].item())}"
        axes.plot(x[is_best], y[is_best], "o", ms=14, mfc="none", mec=ORANGE, mew=2.2, label=label)
    if not np.isfinite(y).all():
        missing = x[~np.isfinite(y)]
        axes.plot(
            missing,
            [0.97] * len(missing),
            "x",
            color=RED,
            mew=2,
            transform=axes.get_xaxis_transform(),
            label="diverged" if quantity.is_score else "mostly unsolved",
        )
    axes.set_xlabel(format_label(format_setting_name(key), 40))
    axes.set_ylabel(quantity.label.removeprefix("held-out "))
    add_legend(axes)
    caption = _format_caption(run, quantity, f"The band is {_describe_interval(run)}.")
    return CaptionedFigure(quantity.figure_name, figure, caption)


def _list_levels(values: np.ndarray) -> list[str]:
    """Format a key's distinct values: numbers in ascending order, others in grid order."""
    levels = np.unique(values) if values.dtype.kind in "if" else values
    return list(dict.fromkeys(map(format_setting_value, levels.tolist())))


def _draw_heat_map(run: RunReader, keys: list[str], quantity: _Quantity) -> CaptionedFigure:
    columns = run.sweep_results.values
    # The key with the longest text goes on the y axis, where labels have more space.
    x_key, y_key = sorted(
        keys, key=lambda key: (columns[key].dtype.kind == "U", columns[key].itemsize)
    )
    x_levels = _list_levels(columns[x_key])
    y_levels = _list_levels(columns[y_key])
    height = max(1.5 + 0.36 * len(y_levels), 3.6)
    figure, axes = create_figure(capitalize_first(quantity.label), height)
    values = quantity.values.astype(float)
    is_higher_better = quantity.is_score and run.sweep_metadata.higher_is_better
    scores = values if is_higher_better else -values
    sorted_scores = np.sort(scores[np.isfinite(scores)])
    # Shading by rank prevents one outlier from compressing the range of the other settings.
    ranks = np.searchsorted(sorted_scores, scores, "right") / len(sorted_scores)
    intensities = np.full((len(y_levels), len(x_levels)), np.nan)
    font_size = min(10.5, 62 / len(x_levels))
    for row, value in enumerate(values):
        x = x_levels.index(format_setting_value(columns[x_key][row].item()))
        y = y_levels.index(format_setting_value(columns[y_key][row].item()))
        intensities[y, x] = ranks[row] ** 2 if np.isfinite(value) else np.nan
        axes.text(
            x,
            y,
            "×" if np.isnan(value) else format_score(quantity.metric, value),
            ha="center",
            va="center",
            size=font_size,
            weight="bold" if run.sweep_results.is_best[row] else "normal",
            in_layout=False,
        )
        if run.sweep_results.is_best[row]:
            box = Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, ec=ORANGE, lw=2.5, zorder=3)
            axes.add_patch(box).set_clip_on(False)
    draw_cells(axes, intensities)
    set_column_labels(axes, [format_label(level, 16) for level in x_levels])
    y_labels = [format_label(level.replace("_", " "), 26) for level in y_levels]
    axes.set_yticks(range(len(y_labels)), y_labels)
    axes.set_xlabel(format_label(format_setting_name(x_key), 40))
    axes.set_ylabel(format_label(format_setting_name(y_key), 30))
    explanation = "Stronger colour ranks better"
    explanation += "; × diverged." if np.isnan(values).any() else "."
    caption = _format_caption(run, quantity, explanation)
    return CaptionedFigure(quantity.figure_name, figure, caption)


def _draw_ranking(run: RunReader, quantity: _Quantity) -> CaptionedFigure:
    keys = run.sweep_metadata.keys
    rows = find_top_settings(run)[: interval_plot.MAX_ROWS]
    subject = format_setting_name(keys[0]) if len(keys) == 1 else "setting"
    figure, axes = interval_plot.create_row_figure(
        f"{capitalize_first(quantity.label)} by {subject}",
        [get_setting_label(run, row) for row in rows],
    )
    caption = _format_caption(run, quantity, f"Each bar is {_describe_interval(run)}.")
    if quantity.is_score:
        estimates = compute_estimates(run, rows)
    else:
        samples = [_get_setting_costs(run, row, quantity.metric) for row in rows]
        interval_plot.draw_network_values(axes, samples)
        estimates = [compute_median_interval(sample) for sample in samples]
        caption += " Small dots are networks that solved the task; bars are 95% intervals."
    colors = [ORANGE if is_best else BLUE for is_best in run.sweep_results.is_best[rows]]
    annotations = [
        "diverged" if np.isnan(estimate.value) else format_score(quantity.metric, estimate.value)
        for estimate in estimates
    ]
    interval_plot.draw_estimates(axes, estimates, colors, annotations)
    interval_plot.configure_value_axis(axes, quantity.metric, quantity.label)
    if len(rows) < len(run.sweep_results):
        caption += f" Shown: the first {len(rows)} of {len(run.sweep_results):,} settings."
    return CaptionedFigure(quantity.figure_name, figure, caption)


def _get_setting_costs(run: RunReader, row: int, cost: str) -> np.ndarray:
    """Return the cost of each network trained with the setting in a row of sweep.csv."""
    return get_cost(run, cost)[run.network_results.setting == run.sweep_results.setting[row]]


def _draw_solved_fractions(run: RunReader) -> Iterator[CaptionedFigure]:
    for x_axis in select_x_axes([run]):
        costs = {
            get_setting_label(run, row): _get_setting_costs(run, row, x_axis)
            for row in find_top_settings(run)
        }
        for captioned in draw_cost_distributions(costs, x_axis, run.columns[x_axis].max()):
            yield captioned._replace(name=f"sweep-{captioned.name}")
