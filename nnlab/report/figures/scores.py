"""Scores with their intervals: the splits of one run, and comparisons of several runs."""

from collections.abc import Iterator

import numpy as np

from nnlab.report.comparison import ComparisonGroup, ComparisonRow
from nnlab.report.figures import interval_plot
from nnlab.report.figures.labels import count_ensemble_networks
from nnlab.report.figures.learning_curves import (
    BAND_CAPTION,
    draw_bands,
    draw_cost_distributions,
    select_x_axes,
)
from nnlab.report.figures.style import BLUE, FOREGROUND, SERIES_COLORS, CaptionedFigure
from nnlab.report.formatting import (
    capitalize_first,
    format_metric_name,
    format_score,
    format_setting_name,
    format_setting_value,
    is_proportion,
)
from nnlab.report.learning_curves import compute_band
from nnlab.report.run_entry import RunEntry
from nnlab.report.samples import Sample, get_cost, stops_when_solved
from nnlab.report.tables.comparison import describe_metric
from nnlab.runs.format import SPLITS
from nnlab.stats.intervals import Estimate

MIN_NETWORKS = 5
MAX_SETTINGS_LABEL_LENGTH = 44


def draw_split_scores(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw one run's score on each split, if it has enough networks to show their spread."""
    metric = entry.scores.primary_metric
    if f"train_{metric}" not in entry.samples:
        # Earlier versions stored no balanced accuracy.
        metric = "accuracy"
    splits = [split for split in SPLITS if f"{split}_{metric}" in entry.samples]
    if len(splits) > 1 and count_ensemble_networks(entry) >= MIN_NETWORKS:
        metric_name = format_metric_name(metric)
        network_count = len(entry.trained.network_results)
        yield _draw_scores(
            title=f"{capitalize_first(metric_name)} of {network_count:,} networks",
            names=list(map(entry.scores.format_split, splits)),
            samples=[entry.samples[f"{split}_{metric}"] for split in splits],
            colors=SERIES_COLORS[: len(splits)],
            axis_label=metric_name,
        )


def draw_comparison(group: ComparisonGroup) -> Iterator[CaptionedFigure]:
    """Draw the scores, differences and learning curves of a group of comparable runs."""
    if group.metric is None:
        return
    rows = group.rows[: interval_plot.MAX_ROWS]
    names = get_run_labels(rows)
    colors = SERIES_COLORS[: len(rows)] if len(rows) <= len(SERIES_COLORS) else [BLUE] * len(rows)
    metric_name = describe_metric(group.metric)
    scores = _draw_scores(
        title=capitalize_first(metric_name),
        names=names,
        samples=[row.sample for row in rows],
        colors=colors,
        axis_label=metric_name,
    )
    if len(rows) < len(group.rows):
        scores = scores._replace(caption=f"{scores.caption} Shown: the first {len(rows)} runs.")
    yield scores
    if any(row.difference and np.isfinite(row.difference).all() for row in rows):
        yield _draw_differences(rows, names, colors, group.metric)
    entries = [row.entry for row in rows[: len(SERIES_COLORS)]]
    yield from _draw_progress(dict(zip(names, entries, strict=False)))


def get_run_labels(rows: list[ComparisonRow]) -> list[str]:
    """Label runs by up to three settings that distinguish them, or else by directory name."""
    for key_count in (1, 2, 3):
        keys = list(rows[0].settings)[:key_count]
        labels = [_format_settings(keys, row) for row in rows]
        are_distinct = len(set(labels)) == len(rows)
        if are_distinct and all(0 < len(label) <= MAX_SETTINGS_LABEL_LENGTH for label in labels):
            return labels
    return [row.entry.label for row in rows]


def _format_settings(keys: list[str], row: ComparisonRow) -> str:
    present_keys = [key for key in keys if row.settings.get(key) is not None]
    return ", ".join(_format_setting(key, row) for key in present_keys or keys)


def _format_setting(key: str, row: ComparisonRow) -> str:
    value = row.settings.get(key)
    if isinstance(value, str):
        return value.replace("_", " ")
    return f"{format_setting_name(key)} = {format_setting_value(value)}"


def _draw_scores(
    title: str, names: list[str], samples: list[Sample], colors: list[str], axis_label: str
) -> CaptionedFigure:
    metric = samples[0].metric
    figure, axes = interval_plot.create_row_figure(title, names)
    caption = "Bars are 95% intervals."
    if any(sample.patterns is not None for sample in samples):
        caption = "Bars are 95% intervals, over networks and over held-out patterns."
    if any(sample.ensemble for sample in samples):
        caption = "Large dots are ensembles; bars are 95% intervals over held-out patterns."
    if metric != "solved":
        interval_plot.draw_network_values(axes, [sample.networks for sample in samples])
        if max(len(sample.networks) for sample in samples) > interval_plot.MAX_POINTS_PER_ROW:
            caption += f" Small dots are the first {interval_plot.MAX_POINTS_PER_ROW} networks."
        else:
            caption += " Small dots are networks."
    estimates = [sample.estimate for sample in samples]
    annotations = [format_score(metric, estimate.value) for estimate in estimates]
    interval_plot.draw_estimates(axes, estimates, colors, annotations)
    interval_plot.configure_value_axis(axes, metric, axis_label)
    return CaptionedFigure("scores", figure, caption)


def _draw_differences(
    rows: list[ComparisonRow], names: list[str], colors: list[str], metric: str
) -> CaptionedFigure:
    figure, axes = interval_plot.create_row_figure("Difference from the best", names)
    factor = 100 if is_proportion(metric) else 1
    differences = []
    for row in rows:
        if row.difference:
            differences.append(Estimate(*(factor * bound for bound in row.difference)))
        else:
            differences.append(Estimate(0.0 if row.rank == 1 else np.nan))
    axes.axvline(0, color=FOREGROUND, linewidth=1)
    interval_plot.draw_estimates(axes, differences, colors, [row.verdict or "" for row in rows])
    unit = " (points)" if is_proportion(metric) else ""
    interval_plot.configure_value_axis(axes, "", describe_metric(metric) + unit)
    caption = (
        "A difference is real when its bar does not reach the line. The bars hold together at "
        "95%, allowing for the choice of the best run."
    )
    return CaptionedFigure("differences", figure, caption)


def _draw_progress(entries: dict[str, RunEntry]) -> Iterator[CaptionedFigure]:
    """Draw the solved fraction and a learning curve of each run, keyed by legend label."""
    runs = {name: entry.trained for name, entry in entries.items()}
    metric = _find_common_metric(list(entries.values()))
    for x_axis in select_x_axes(list(runs.values())):
        if all(map(stops_when_solved, runs.values())):
            costs = {name: get_cost(run, x_axis) for name, run in runs.items()}
            x_max = max(run.columns[x_axis].max() for run in runs.values())
            yield from draw_cost_distributions(costs, x_axis, x_max)
        if metric:
            bands = {name: compute_band(run, metric, x_axis) for name, run in runs.items()}
            yield from draw_bands(bands, metric, x_axis, f"Each run's median. {BAND_CAPTION}")


def _find_common_metric(entries: list[RunEntry]) -> str | None:
    """Return a logged metric that is comparable across all `entries`, if there is one."""
    for metric in ("validation_error", "validation_accuracy", "train_error", "train_accuracy"):
        is_logged = all(metric in entry.samples for entry in entries)
        if is_logged and len({entry.get_comparability_key(metric) for entry in entries}) == 1:
            return metric
    return None
