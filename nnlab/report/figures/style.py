"""Colors, fonts, axis scales and legends shared by all figures."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from nnlab.report.formatting import (
    format_number,
    is_proportion,
    strip_control_characters,
    truncate_middle,
)
from nnlab.report.learning_curves import spans_decades

type AxisName = Literal["x", "y"]

# Maps each light-theme color to the color that the HTML page substitutes in its dark theme.
DARK_THEME_COLORS = {
    "#1f2933": "#e4e8ee",
    "#616e7c": "#9aa5b1",
    "#e3e7ec": "#2f3844",
    "#ffffff": "#1a2029",
    "#2468d2": "#5c9dff",
    "#e06c00": "#ff9d42",
    "#0f8f66": "#3ecf9e",
    "#9150d9": "#bd8cf5",
    "#d13b5c": "#ff7591",
    "#0c9fbd": "#52d3ec",
    "#9c8500": "#dcc542",
    "#8a6248": "#c49f86",
}
FOREGROUND, MUTED, FAINT, BACKGROUND, *SERIES_COLORS = DARK_THEME_COLORS
BLUE, ORANGE, RED = SERIES_COLORS[0], SERIES_COLORS[1], SERIES_COLORS[4]
# Unlike BACKGROUND, this color is not substituted in the dark theme.
WHITE = "#fefefe"
# Translucent, so that it is legible in both themes.
CELL_COLORMAP = LinearSegmentedColormap.from_list(
    "cells", [to_rgba(BLUE, 0.03), to_rgba(BLUE, 0.7)]
)
REFERENCE_LINE: dict[str, Any] = {"color": MUTED, "linestyle": (0, (4, 3)), "linewidth": 1.2}

# Figure size in inches.
WIDTH = 5.6
HEIGHT = 3.9
SUBTITLE_HEIGHT = 0.2
# From the top edge.
SUBTITLE_BASELINE = 0.42
POINTS_PER_INCH = 72

MAX_SUBTITLE_LENGTH = 68

RC_PARAMS: dict[str, Any] = {
    "font.size": 11.5,
    "font.sans-serif": ["DejaVu Sans"],
    # Column and class names may contain dollar signs.
    "text.parse_math": False,
    "text.color": FOREGROUND,
    "figure.facecolor": BACKGROUND,
    "figure.titlesize": 13,
    "figure.titleweight": "bold",
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.07,
    "axes.facecolor": "none",
    "axes.edgecolor": MUTED,
    "axes.labelcolor": FOREGROUND,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.titlesize": 11.5,
    # A fixed title position avoids measuring every tick label.
    "axes.titley": 1.0,
    "grid.color": FAINT,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": FOREGROUND,
    "ytick.labelcolor": FOREGROUND,
    "xtick.labelsize": 10.5,
    "ytick.labelsize": 10.5,
    "lines.linewidth": 2.2,
    "legend.frameon": False,
    "legend.fontsize": 10.5,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.3,
    "legend.borderpad": 0,
    "svg.fonttype": "none",
    "svg.hashsalt": "nnlab",
    "pdf.fonttype": 42,
}


class CaptionedFigure(NamedTuple):
    """A figure with the stem of its file name and a caption that explains how to read it."""

    name: str
    figure: Figure
    caption: str


def create_figure(title: str, height: float = HEIGHT) -> tuple[Figure, Axes]:
    """Create a titled figure with one axes. `height` is in inches."""
    figure = Figure((WIDTH, height + SUBTITLE_HEIGHT), layout="constrained")
    # The title's empty second line reserves the space that `add_subtitle` fills.
    figure.suptitle(f"{format_label(title, 48)}\n", x=0.015, ha="left")
    return figure, figure.add_subplot()


def add_subtitle(figure: Figure, text: str) -> None:
    """Write a line under the title. Call this once the figure has its final height."""
    y = 1 - SUBTITLE_BASELINE / figure.get_figheight()
    figure.text(0.015, y, format_label(text, MAX_SUBTITLE_LENGTH), color=MUTED, size=9.5)


def format_label(text: object, max_length: int = 24) -> str:
    """Make user-supplied text printable, and truncate it to `max_length` characters."""
    return truncate_middle(strip_control_characters(text), max_length)


def format_series_label(name: object, max_length: int = 56) -> str:
    """Format a legend entry. The leading space stops matplotlib from hiding `_name`."""
    return f" {format_label(name, max_length)}"


def replace_hyphens(number_text: str) -> str:
    """Replace each hyphen with a minus sign."""
    return number_text.replace("-", "−")


def configure_axis(
    axes: Axes, axis_name: AxisName, values: np.ndarray, metric: str = "", allow_log: bool = True
) -> None:
    """Set the scale, tick positions and tick labels of one axis.

    Args:
        axes: The axes to modify.
        axis_name: "x" or "y".
        values: The values plotted along the axis. Non-finite values are ignored.
        metric: The name of the plotted metric. Proportions are labelled as percentages.
        allow_log: Whether to use a logarithmic scale when `values` span several decades.
    """
    axis = axes.xaxis if axis_name == "x" else axes.yaxis
    if is_proportion(metric):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(
            FuncFormatter(lambda value, _: f"{100 * value:.4g}%" if value < 1.0001 else "")
        )
        return
    values = values[np.isfinite(values)]
    positive = values[values > 0]
    if allow_log and spans_decades(positive) and values.min() >= 0:
        _set_log_scale(
            axes, axis_name, positive.min(), positive.max(), include_zero=values.min() == 0
        )
    else:
        is_integer = bool(values.size and (values % 1 == 0).all() and np.ptp(values) > 1)
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=is_integer))
    axis.set_major_formatter(
        FuncFormatter(lambda value, _: replace_hyphens(format_number(value, 4)))
    )


def _set_log_scale(
    axes: Axes, axis_name: AxisName, low: float, high: float, include_zero: bool
) -> None:
    axis = axes.xaxis if axis_name == "x" else axes.yaxis
    set_scale = axes.set_xscale if axis_name == "x" else axes.set_yscale
    decades = np.log10(high) - np.log10(low)
    mantissas = (1, 3) if decades < 3 else (1,)
    if include_zero:
        set_scale("symlog", linthresh=low, linscale=max(decades / 7, 0.2))
        powers = 10 ** np.arange(np.floor(np.log10(low)), np.log10(high) + 1e-9)
        ticks = np.outer(powers, mantissas).ravel()
        ticks = ticks[(ticks > 0.99 * low) & (ticks < 1.01 * high)]
        axis.set_ticks([0, *ticks[:: len(ticks) // 8 + 1]])
    else:
        set_scale("log")
        axis.set_major_locator(LogLocator(subs=mantissas, numticks=7))
    axis.set_minor_locator(NullLocator())


def add_legend(axes: Axes) -> None:
    """Add a legend below the plot, and increase the figure height for its additional rows."""
    handles, labels = axes.get_legend_handles_labels()
    labels = [label.strip() for label in labels]
    # Widths are in characters; a handle and its spacing take about 6.
    column_count = max(66 // (max(map(len, labels)) + 6), 1)
    if sum(len(label) + 6 for label in labels) <= 66:
        column_count = len(labels)
    figure = axes.figure
    assert isinstance(figure, Figure)
    extra_row_count = (len(labels) - 1) // column_count
    figure.set_figheight(figure.get_figheight() + 0.22 * extra_row_count)
    figure.legend(handles, labels, loc="outside lower center", ncols=column_count)


def hide_frame(axes: Axes) -> None:
    """Remove the grid, spines and tick marks, which matrices and images do not need."""
    axes.grid(False)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def draw_cells(axes: Axes, intensities: np.ndarray) -> None:
    """Draw a (rows, columns) matrix of values in [0, 1] as shaded cells, row 0 at the top."""
    y_edges, x_edges = (np.arange(length + 1) - 0.5 for length in intensities.shape)
    axes.pcolormesh(
        x_edges,
        y_edges,
        intensities,
        cmap=CELL_COLORMAP,
        vmin=0,
        vmax=1,
        edgecolor=BACKGROUND,
        linewidth=1,
    )
    axes.invert_yaxis()
    hide_frame(axes)


def set_column_labels(
    axes: Axes,
    labels: Sequence[str],
    positions: Sequence[float] | None = None,
    font_size: float = 10.5,
    axis_width: float = 4.4,
) -> None:
    """Label the x axis, rotating the labels if adjacent ones would overlap.

    Args:
        axes: The axes to modify.
        labels: One label for each column.
        positions: The x coordinates of the labels; 0, 1, 2, … by default.
        font_size: In points.
        axis_width: The approximate width of the x axis in inches.
    """
    spacing = POINTS_PER_INCH * axis_width / len(labels)
    # A letter is about 0.6 em wide, and a subscript digit 0.4 em.
    widths = [
        font_size * sum(0.4 if "₀" <= character <= "₉" else 0.6 for character in label)
        for label in labels
    ]
    rotation: dict[str, Any] = {}
    if any(left + right > 2 * spacing - 4 for left, right in pairwise(widths)):
        if spacing > 1.7 * font_size:
            rotation = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        else:
            rotation = {"rotation": 90}
    ticks = range(len(labels)) if positions is None else positions
    axes.set_xticks(ticks, labels, size=font_size, **rotation)
