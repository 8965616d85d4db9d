"""Quantities along a training path, against the epoch: the error, and the weights."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from nnlab.report.figures.learning_curves import MAX_LINEAR_DURATION
from nnlab.report.figures.panels import Dots, Lines, Panel, Shape
from nnlab.report.figures.style import (
    BACKGROUND,
    MUTED,
    SERIES_COLORS,
    CaptionedFigure,
    add_legend,
    configure_axis,
    create_figure,
    format_series_label,
)
from nnlab.report.trajectories import TrajectorySet

MAX_WEIGHT_LINES = 150
# The error axis covers at most this range around the largest initial error.
MIN_RELATIVE_ERROR = 1e-7
MAX_RELATIVE_ERROR = 100


def create_error_panel(curves: Mapping[str, np.ndarray], y_label: str, caption: str) -> Panel:
    """Create a panel of learning curves that are traced up to the current epoch.

    Args:
        curves: By legend label, (points, 2) arrays of epoch and error.
        y_label: The name of the error.
        caption: The panel's caption.
    """
    figure, axes = create_figure("Learning curve" + ("s" if len(curves) > 1 else ""), 4.1)
    initial_error = max(curve[0, 1] for curve in curves.values()) or 1.0
    limits = MIN_RELATIVE_ERROR * initial_error, MAX_RELATIVE_ERROR * initial_error
    clipped = [
        np.column_stack([curve[:, 0], np.clip(np.nan_to_num(curve[:, 1], nan=np.inf), *limits)])
        for curve in curves.values()
    ]
    all_points = np.concatenate(clipped)
    _configure_epoch_axis(axes, all_points[:, 0].max())
    configure_axis(axes, "y", all_points[:, 1])
    for label, curve, color in zip(curves, clipped, SERIES_COLORS, strict=False):
        axes.plot(*curve.T, color=color, alpha=0.25)
        axes.plot([], [], color=color, label=format_series_label(label))
    axes.set_ylabel(y_label)
    if axes.get_yscale() == "linear":
        axes.set_ylim(bottom=0)
    bottom, top = axes.set_ylim(axes.get_ylim())
    add_legend(axes)

    def get_shapes(epoch: float) -> list[Shape]:
        shapes: list[Shape] = []
        if epoch < all_points[:, 0].max():
            shapes.append(Lines([np.array([[epoch, bottom], [epoch, top]])], MUTED, 1))
        for curve, color in zip(clipped, SERIES_COLORS, strict=False):
            end = min(epoch, curve[-1, 0])
            head = np.array([[end, np.interp(end, *curve.T)]])
            shapes.append(Lines([np.vstack([curve[curve[:, 0] < end], head])], color, 2.2))
            shapes += [Dots(head, BACKGROUND, 10.5), Dots(head, color, 8)]
        return shapes

    return Panel("learning-paths", figure, axes, caption, get_shapes)


def draw_weight_history(paths: TrajectorySet, subject: str) -> Iterator[CaptionedFigure]:
    """Draw each weight of one trajectory, or the norm of the weights of several."""
    last_epoch = max(trajectory.epochs[-1] for trajectory in paths.trajectories)
    if last_epoch == 0:
        return
    figure, axes = create_figure("Weights during training")
    _configure_epoch_axis(axes, last_epoch)
    if len(paths.trajectories) == 1:
        caption = _draw_each_weight(axes, paths)
    else:
        caption = _draw_weight_norms(axes, paths)
    configure_axis(axes, "y", np.array(axes.get_ylim()), allow_log=False)
    add_legend(axes)
    yield CaptionedFigure("weight-history", figure, f"{subject} {caption}".strip())


def _configure_epoch_axis(axes: Axes, last_epoch: float) -> None:
    values = np.array([0, 1, last_epoch])
    configure_axis(axes, "x", values, allow_log=last_epoch > MAX_LINEAR_DURATION)
    # The margin keeps the marker at the last epoch inside the axes.
    axes.set(xlim=(0, last_epoch * (1.025 if axes.get_xscale() == "linear" else 1.2)))
    axes.set_xlabel("epochs")


def _draw_each_weight(axes: Axes, paths: TrajectorySet) -> str:
    trajectory = paths.trajectories[0]
    stride = trajectory.weights.shape[1] // MAX_WEIGHT_LINES + 1
    arrays = paths.model.network.to_named_arrays(trajectory.weights)
    is_crowded = trajectory.weights.shape[1] > 30
    for index in range(len(paths.model.layers)):
        values = arrays[f"layer{index}.weights"].reshape(len(trajectory.epochs), -1)[:, ::stride]
        lines = LineCollection(
            [np.column_stack([trajectory.epochs, series]) for series in values.T],
            color=SERIES_COLORS[index % len(SERIES_COLORS)],
            lw=1 if is_crowded else 1.8,
            alpha=0.6 if is_crowded else 0.9,
            label=f"layer {index + 1}",
        )
        axes.add_collection(lines)
    axes.autoscale_view(scalex=False)
    axes.set_ylabel("weight")
    caption = "A line for each weight, without the biases."
    if paths.model.rescales_inputs or paths.model.rescales_targets:
        caption += " They apply to the scaled data."
    return caption + (f" One weight in {stride} is drawn." if stride > 1 else "")


def _draw_weight_norms(axes: Axes, paths: TrajectorySet) -> str:
    decay_mask = paths.model.network.decay_mask
    all_norms = []
    for trajectory, color in zip(paths.trajectories, SERIES_COLORS, strict=False):
        norms = np.linalg.norm(trajectory.weights * decay_mask, axis=1)
        axes.plot(
            trajectory.epochs, norms, color=color, label=format_series_label(trajectory.label)
        )
        all_norms.append(norms)
    # A diverging path must not flatten the others.
    maxima = np.array([norms.max() for norms in all_norms])
    axes.set_ylim(0, 1.05 * maxima[maxima <= 100 * maxima.min()].max() or 1)
    axes.set_ylabel("√Σw²")
    return "The length of the weight vector, without the biases."
