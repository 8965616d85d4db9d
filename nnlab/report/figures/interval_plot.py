"""Building blocks of an interval plot: one row for each estimate, over its networks' values."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nnlab.report.figures.style import (
    BACKGROUND,
    FOREGROUND,
    MUTED,
    configure_axis,
    create_figure,
    format_label,
)
from nnlab.report.samples import COSTS
from nnlab.stats.intervals import Estimate

MAX_ROWS = 12
MAX_POINTS_PER_ROW = 100
GOLDEN_RATIO_CONJUGATE = 0.618


def create_row_figure(title: str, row_names: Sequence[str]) -> tuple[Figure, Axes]:
    """Create a figure with one labelled row for each name, the first at the top."""
    # No-break spaces keep each setting on the same line as its value.
    labels = [
        textwrap.fill(format_label(name, 60).replace(" = ", "\xa0=\xa0"), 22) for name in row_names
    ]
    line_count = max(label.count("\n") for label in labels) + 1
    figure, axes = create_figure(title, max(1.3 + len(labels) * (0.08 + 0.17 * line_count), 3.4))
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params("y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(False, axis="y")
    return figure, axes


def draw_estimates(
    axes: Axes, estimates: Sequence[Estimate], colors: Sequence[str], annotations: Sequence[str]
) -> None:
    """Draw each row's estimate and interval, with its annotation to the right of the axes.

    An interval with no upper bound is drawn as an arrow.
    """
    row_transform = axes.get_yaxis_transform()
    for row, ((value, low, high), color) in enumerate(zip(estimates, colors, strict=True)):
        if np.isfinite([low, high]).all():
            axes.plot([low, high], [row, row], color=color, solid_capstyle="butt")
        elif np.isfinite(value) and np.isfinite(low) and high == np.inf:
            axes.plot([low, value], [row, row], color=color, solid_capstyle="butt")
            arrow = {"arrowstyle": "<-", "color": color, "lw": 2.2, "shrinkA": 0, "shrinkB": 0}
            axes.annotate("", (value, row), (1, row), textcoords=row_transform, arrowprops=arrow)
        if np.isfinite(value):
            axes.plot(value, row, "o", color=color, ms=9, mec=BACKGROUND, mew=1.2, clip_on=False)
    for row, text in enumerate(annotations):
        axes.text(
            1.04, row, text, transform=row_transform, va="center", color=FOREGROUND, size=10.5
        )


def draw_network_values(axes: Axes, values_by_row: Sequence[np.ndarray]) -> None:
    """Draw a jittered point for each of the first `MAX_POINTS_PER_ROW` networks of each row."""
    for row, all_values in enumerate(values_by_row):
        values = all_values[:MAX_POINTS_PER_ROW]
        values = values[np.isfinite(values)]
        # Multiples of the golden ratio give an even and deterministic jitter.
        jitter = (np.arange(len(values)) * GOLDEN_RATIO_CONJUGATE + 0.5) % 1 - 0.5
        axes.plot(values, row + 0.5 * jitter, "o", color=MUTED, ms=4.5, mew=0, alpha=0.4)


def configure_value_axis(axes: Axes, metric: str, label: str) -> None:
    """Scale and label the x axis. Call this after everything is drawn."""
    # Only costs can use a logarithmic scale: error intervals reach 0, and differences cross it.
    configure_axis(axes, "x", np.array(axes.dataLim.intervalx), metric, allow_log=metric in COSTS)
    if axes.get_xscale() == "linear":
        axes.locator_params("x", nbins=4 if metric.endswith("rmse") else 5)
    axes.set_xlabel(label)
