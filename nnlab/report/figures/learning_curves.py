"""Learning curves, and the fraction of networks that have solved the task over time."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes

from nnlab.report.figures.style import (
    FOREGROUND,
    REFERENCE_LINE,
    SERIES_COLORS,
    CaptionedFigure,
    add_legend,
    configure_axis,
    create_figure,
    format_series_label,
)
from nnlab.report.formatting import format_metric_name, pluralize
from nnlab.report.learning_curves import Band, compute_band, get_logged_errors, get_lower_axis_limit
from nnlab.report.run_entry import RunEntry
from nnlab.report.samples import get_cost, stops_when_solved
from nnlab.runs.format import NetworkStatus
from nnlab.runs.reader import RunReader

MAX_STEPS = 300
# Longer training is drawn on a logarithmic x axis.
MAX_LINEAR_DURATION = 100
BAND_CAPTION = "The band holds the middle half. A network that has stopped keeps its last value."


def select_x_axes(runs: list[RunReader]) -> list[str]:
    """Return the cost columns to plot against: evaluations only if they differ from epochs."""
    evaluations_equal_epochs = all(
        np.abs(run.network_results.evaluations - run.network_results.epochs).max() <= 1
        for run in runs
    )
    return ["epochs"] if evaluations_equal_epochs else ["epochs", "evaluations"]


def draw_learning_curves(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw the training and validation error of one run."""
    run = entry.trained
    logged_count = len(np.unique(run.metrics_log.network))
    if logged_count == 0:
        return
    caption = "The loss of the one network."
    if logged_count > 1:
        caption = f"The median of {pluralize(logged_count, 'network')}. {BAND_CAPTION}"
    stops_early = run.config["training"].get("stop") == "validation"
    if stops_early:
        caption += " The weights kept are those of the best epoch."
    if logged_count > 1 and "validation_error" in run.metrics_log.scores:
        caption += " The best epoch is the median over the networks."
    baseline = entry.scores.get_baseline("train_error")
    for x_axis in select_x_axes([run]):
        bands = {
            metric.removesuffix("_error"): compute_band(run, metric, x_axis)
            for metric in get_logged_errors(run)
        }
        best_epoch = _find_best_epoch(run) if x_axis == "epochs" else None
        if best_epoch is not None and logged_count == 1 and stops_early:
            # The best epoch usually lies between two logged epochs.
            best_error = run.network_results.scores["validation_error"][0]
            bands["validation"] = _insert_point(bands["validation"], best_epoch, best_error)
        for captioned in draw_bands(bands, "error", x_axis, caption, baseline, best_epoch):
            _limit_to_validation_range(captioned.figure.axes[0], bands)
            yield captioned


def _insert_point(band: Band, x: float, value: float) -> Band:
    if x in band.x:
        return band
    index = np.searchsorted(band.x, x)
    low, median, high = (np.insert(curve, index, value) for curve in band[1:])
    return Band(x=np.insert(band.x, index, x), low=low, median=median, high=high)


def _find_best_epoch(run: RunReader) -> int | None:
    """Return the median over networks of the epoch with the lowest validation error."""
    log = run.metrics_log
    results = run.network_results
    if "validation_error" not in log.scores or not results.not_diverged.any():
        return None
    best_epochs = (run.diagnostics or {}).get("best_epochs")
    if best_epochs is None:
        # Without early stopping, or in a run of an earlier version, only logged epochs are known.
        order = np.lexsort((log.scores["validation_error"], log.network))
        networks, first_rows = np.unique(log.network[order], return_index=True)
        best_epochs = log.epoch[order[first_rows]]
        training = run.config["training"]
        has_stopped_early = results.status[networks] == NetworkStatus.STOPPED_EARLY
        if has_stopped_early.any() and not training.get("restart"):
            exact_epochs = results.epochs[networks] - training.get("patience", 0)
            best_epochs = np.where(has_stopped_early, exact_epochs, best_epochs)
    return int(np.sort(best_epochs)[len(best_epochs) // 2])


def _limit_to_validation_range(axes: Axes, bands: Mapping[str, Band]) -> None:
    """Crop a training error that tends to 0, which would flatten the validation curve."""
    if "validation" not in bands or axes.get_yscale() != "log":
        return
    bottom = get_lower_axis_limit(bands["validation"])
    if bottom > axes.get_ylim()[0]:
        axes.set_ylim(bottom, 1.5 * max(np.nanmax(band.median) for band in bands.values()))


def draw_bands(
    bands: Mapping[str, Band],
    metric: str,
    x_axis: str,
    caption: str,
    baseline: float = np.nan,
    best_epoch: int | None = None,
) -> Iterator[CaptionedFigure]:
    """Draw median curves with their interquartile bands; nothing if there is no finite value.

    Args:
        bands: The curves by legend label.
        metric: The metric on the y axis.
        x_axis: "epochs" or "evaluations".
        caption: The figure's caption.
        baseline: The metric's value for a constant prediction, or NaN to omit its line.
        best_epoch: The epoch to mark on the curve labelled `validation`.
    """
    medians = np.concatenate([band.median for band in bands.values()])
    x_max = np.concatenate([band.x for band in bands.values()]).max()
    if not np.isfinite(medians).any() or x_max == 0:
        return
    figure, axes = create_figure(f"Learning curves by {x_axis.removesuffix('s')}")
    configure_axis(axes, "x", np.array([0, 1, x_max]), allow_log=x_max > MAX_LINEAR_DURATION)
    configure_axis(axes, "y", medians, metric)
    for (name, band), color in zip(bands.items(), SERIES_COLORS, strict=False):
        axes.plot(band.x, band.median, color=color, label=format_series_label(name))
        axes.fill_between(band.x, band.low, band.high, color=color, alpha=0.17, linewidth=0)
    if np.isfinite(baseline):
        axes.axhline(baseline, label="baseline", **REFERENCE_LINE)
    if best_epoch is not None:
        validation = bands["validation"]
        value = np.interp(best_epoch, validation.x, validation.median)
        axes.axvline(best_epoch, color=FOREGROUND, lw=0.8, alpha=0.6)
        label = f"best epoch: {best_epoch:,}"
        axes.plot(
            best_epoch,
            value,
            "o",
            ms=10,
            mfc="none",
            mec=FOREGROUND,
            mew=1.6,
            clip_on=False,
            label=label,
        )
    is_error = metric.endswith("error")
    y_label = format_metric_name(metric) + (" per pattern" if is_error else "")
    axes.set(xlim=(0, x_max), xlabel=x_axis, ylabel=y_label)
    if is_error and axes.get_yscale() != "log":
        axes.set_ylim(bottom=0)
    add_legend(axes)
    yield CaptionedFigure(f"learning-{x_axis}", figure, caption)


def draw_solved_fraction(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw the fraction of one run's networks that have solved the task."""
    run = entry.trained
    if stops_when_solved(run) and len(run.network_results) > 1:
        for x_axis in select_x_axes([run]):
            costs = {"": get_cost(run, x_axis)}
            yield from draw_cost_distributions(costs, x_axis, run.columns[x_axis].max())


def draw_cost_distributions(
    costs: Mapping[str, np.ndarray], x_axis: str, x_max: float
) -> Iterator[CaptionedFigure]:
    """Draw the cumulative distribution of the cost to solve the task; nothing if none solved it.

    Args:
        costs: By legend label, the cost of each network, shape (networks,). Infinite if unsolved.
        x_axis: The unit of the costs: "epochs" or "evaluations".
        x_max: The cost at which training ended.
    """
    all_costs = np.concatenate(list(costs.values()))
    if not np.isfinite(all_costs).any() or x_max == 0:
        return
    figure, axes = create_figure(f"Fraction solved by {x_axis.removesuffix('s')}")
    log_x_min = max(all_costs.min() / 2, 1)
    configure_axis(axes, "x", np.array([log_x_min, x_max]), allow_log=x_max > MAX_LINEAR_DURATION)
    configure_axis(axes, "y", np.array([0, 1]), "solved")
    x_min = log_x_min if axes.get_xscale() == "log" else 0
    for (name, values), color in zip(costs.items(), SERIES_COLORS, strict=False):
        x, fractions = _compute_cumulative_fractions(values, x_min, x_max)
        axes.step(x, fractions, where="post", color=color, label=format_series_label(name))
        if not name:
            axes.fill_between(x, fractions, step="post", color=color, alpha=0.12, linewidth=0)
    axes.set(xlim=(x_min, x_max * 1.02), ylim=(0, 1.03), xlabel=x_axis, ylabel="networks solved")
    if len(costs) > 1:
        add_legend(axes)
    caption = "Every network is counted: those unsolved or diverged keep the curve below 100%."
    yield CaptionedFigure(f"solved-{x_axis}", figure, caption)


def _compute_cumulative_fractions(
    costs: np.ndarray, x_min: float, x_max: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return about `MAX_STEPS` x values at most, and the fraction of `costs` at or below each."""
    distinct = np.unique(costs[np.isfinite(costs)])
    stride = len(distinct) // MAX_STEPS + 1
    x = np.unique([x_min, *distinct[::stride], *distinct[-1:], x_max])
    return x, np.searchsorted(np.sort(costs), x, "right") / len(costs)
