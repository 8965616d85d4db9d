"""The network's output as a function of its one input, with the data and the desired slopes."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from nnlab.data.sources.function import FUNCTIONS
from nnlab.model.sample_points import SamplePoints
from nnlab.report.figures.labels import (
    UnitNames,
    describe_network,
    describe_predictor,
    get_network_index,
)
from nnlab.report.figures.panels import OVERLAY_ZORDER, Lines, Panel, Shape
from nnlab.report.figures.style import (
    BACKGROUND,
    BLUE,
    FOREGROUND,
    REFERENCE_LINE,
    SERIES_COLORS,
    CaptionedFigure,
    add_legend,
    configure_axis,
    create_figure,
    format_label,
    format_series_label,
)
from nnlab.report.network_model import load_model
from nnlab.report.run_entry import RunEntry
from nnlab.report.trajectories import TrajectorySet
from nnlab.runs.reader import RunReader

CURVE_POINTS = 240
MAX_NETWORKS = 200
MAX_SLOPE_MARKS = 60
# As a fraction of the range of the targets.
Y_MARGIN = 0.3
# The length of a slope mark, as a fraction of the plot's width.
SLOPE_LENGTH = 0.085
PLOT_ASPECT = 0.55


def get_curve_points(run: RunReader) -> SamplePoints | None:
    """Return the stored training points of a run with one input, if a curve can show its task."""
    points = SamplePoints.from_arrays(run.diagnostics or {})
    return points if points and can_draw_curve(run, points) else None


def can_draw_curve(run: RunReader, points: SamplePoints) -> bool:
    """Return whether there is one input, and the target is a value or one of two classes."""
    data = run.data_metadata
    is_supported = data.task == "values" or (
        len(data.classes or ()) == 2 and points.targets.ndim == 1
    )
    return is_supported and points.inputs.shape[1] == 1 and bool(np.ptp(points.inputs) > 0)


def draw_fitted_curve(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw the ensemble's mean curve and the spread of its networks."""
    run = entry.trained
    points = get_curve_points(run)
    if points is None or (model := load_model(run)) is None:
        return
    figure, axes, x = _create_curve_figure(run, UnitNames.from_run(run), points)
    all_weights = model.flatten_weights(run, run.weights)
    weights = all_weights[run.network_results.not_diverged][:MAX_NETWORKS]
    curves = _select_output(run, model.predict(weights, x[:, None]))
    _extend_limits(axes, np.nan_to_num(curves))
    label = "ensemble" if len(curves) > 1 else "network"
    axes.plot(x, curves.mean(0), color=BLUE, label=label)
    caption = f"{describe_predictor(entry)}, with the training patterns."
    if len(curves) > 1:
        low, high = np.quantile(curves, [0.05, 0.95], axis=0)
        axes.fill_between(x, low, high, color=BLUE, alpha=0.17, lw=0, label="90% of networks")
        network_index = get_network_index(entry)
        if entry.network_choice is not None and network_index is not None:
            selected = model.predict(all_weights[[network_index]], x[:, None])
            label = f"network {network_index}"
            axes.plot(x, _select_output(run, selected)[0], color=SERIES_COLORS[1], label=label)
            caption += f" {describe_network(entry, network_index)}"
    add_legend(axes)
    yield CaptionedFigure("fitted-curve", figure, caption + _describe_slopes(points))


def create_curve_panel(
    run: RunReader, paths: TrajectorySet, points: SamplePoints, subject: str
) -> Panel:
    """Create a panel with the curve of each trajectory."""
    figure, axes, x = _create_curve_figure(run, UnitNames.from_history(run), points)
    for trajectory, color in zip(paths.trajectories, SERIES_COLORS, strict=False):
        label = trajectory.label if len(paths.trajectories) > 1 else "network"
        axes.plot([], [], color=color, label=format_series_label(label))
    add_legend(axes)

    def predict_curves(epoch: float) -> np.ndarray:
        weights = np.array([trajectory.get_weights(epoch) for trajectory in paths.trajectories])
        return np.nan_to_num(_select_output(run, paths.model.predict(weights, x[:, None])))

    bottom, top = _extend_limits(axes, predict_curves(np.inf))

    def get_shapes(epoch: float) -> list[Shape]:
        curves = np.clip(predict_curves(epoch), 2 * bottom - top, 2 * top - bottom)
        return [
            Lines([np.column_stack([x, curve])], color, 2.2)
            for curve, color in zip(curves, SERIES_COLORS, strict=False)
        ]

    caption = f"{subject} The output, with the training patterns.{_describe_slopes(points)}"
    return Panel("fitted-curve", figure, axes, caption.strip(), get_shapes)


def _extend_limits(axes: Axes, curves: np.ndarray) -> tuple[float, float]:
    """Extend the y axis to contain `curves`, by at most half its range each way."""
    bottom, top = axes.get_ylim()
    span = top - bottom
    return axes.set_ylim(
        np.clip(curves.min() - 0.02 * span, bottom - span / 2, bottom),
        np.clip(curves.max() + 0.02 * span, top, top + span / 2),
    )


def _select_output(run: RunReader, predictions: np.ndarray) -> np.ndarray:
    """Return the first target's value, or the second class's probability."""
    return predictions[..., 0 if run.data_metadata.task == "values" else -1]


def _describe_slopes(points: SamplePoints) -> str:
    return "" if points.slopes is None else " Each short line is the desired slope at a pattern."


def _create_curve_figure(
    run: RunReader, names: UnitNames, points: SamplePoints
) -> tuple[Figure, Axes, np.ndarray]:
    data = run.data_metadata
    figure, axes = create_figure("Fitted curve", 4.1)
    x = points.compute_grid(CURVE_POINTS)[0]
    targets = points.targets.reshape(len(points.targets), -1)[:, 0]
    y_values = targets
    if (true_values := _compute_true_function(run, x)) is not None:
        axes.plot(x, true_values, label="true function", **REFERENCE_LINE)
        y_values = np.concatenate([targets, true_values])
    if data.task == "values":
        margin = Y_MARGIN * np.ptp(y_values) or 1
        y_limits = np.array([y_values.min() - margin, y_values.max() + margin])
        y_label = names.get_unit_names(len(names.layers) - 1, points.targets.shape[1])[0]
    else:
        y_limits = np.array([-0.08, 1.08])
        y_label = f"probability of “{format_label((data.classes or [''])[-1], 16)}”"
    axes.plot(
        points.inputs[:, 0],
        targets,
        "o",
        color=FOREGROUND,
        mec=BACKGROUND,
        mew=0.8 if len(targets) <= 100 else 0,
        ms=float(np.clip(45 / np.sqrt(len(targets)), 2.5, 7.5)),
        alpha=1 if len(targets) <= 100 else 0.45,
        # Many points would hide the curves.
        zorder=OVERLAY_ZORDER if len(targets) <= 100 else 1.8,
        label="training pattern",
    )
    if points.slopes is not None:
        centers = np.column_stack([points.inputs[:, 0], targets])
        _draw_slopes(axes, centers, points.slopes[:, 0], np.array([np.ptp(x), np.ptp(y_limits)]))
    x_label = names.get_unit_names(-1, 1)[0]
    axes.set(xlim=x[[0, -1]], ylim=y_limits, xlabel=x_label, ylabel=y_label)
    configure_axis(axes, "x", x, allow_log=False)
    configure_axis(axes, "y", y_limits, allow_log=False)
    return figure, axes, x


def _draw_slopes(axes: Axes, centers: np.ndarray, slopes: np.ndarray, spans: np.ndarray) -> None:
    """Draw marks of equal length on screen. `spans` are the ranges of the two axes."""
    rows = np.flatnonzero(np.isfinite(slopes))
    rows = rows[:: len(rows) // MAX_SLOPE_MARKS + 1]
    directions = np.column_stack([np.ones(len(rows)), slopes[rows]])
    screen_lengths = np.linalg.norm(directions / spans * [1, PLOT_ASPECT], axis=1, keepdims=True)
    offsets = directions * SLOPE_LENGTH / 2 / screen_lengths
    segments = np.stack([centers[rows] - offsets, centers[rows] + offsets], axis=1)
    marks = LineCollection(list(segments), color=FOREGROUND, lw=1.5, label="desired slope")
    axes.add_collection(marks).set_zorder(OVERLAY_ZORDER - 0.5)


def _compute_true_function(run: RunReader, x: np.ndarray) -> np.ndarray | None:
    """Return the function from which the data was generated, if there is one."""
    data = run.config["data"]
    function = FUNCTIONS.get(data.get("function")) if data.get("kind") == "function" else None
    return function.evaluate(x) if function else None
