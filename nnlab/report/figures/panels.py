"""Figures that change with the epoch.

A `Panel` is a matplotlib figure that holds the constant parts, and a function that returns the
changing parts as simple shapes. The same shapes make a still figure, the frames of a GIF and the
frames of the HTML player.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from nnlab.report.figures.style import CaptionedFigure

# Constant artists with a higher z-order are drawn over the shapes.
SHAPE_ZORDER = 2.8
OVERLAY_ZORDER = 4


class Lines(NamedTuple):
    """Polylines, each of shape (points, 2) in data coordinates. Widths are in points."""

    vertices: Sequence[np.ndarray]
    color: str
    width: float
    opacity: float = 1.0


class Area(NamedTuple):
    """A filled region, bounded by closed polylines. A hole winds against its outer boundary."""

    vertices: Sequence[np.ndarray]
    color: str
    opacity: float


class Dots(NamedTuple):
    centers: np.ndarray  # (points, 2)
    color: str
    diameter: float  # in points


class Label(NamedTuple):
    """Text centered on a position."""

    position: tuple[float, float]
    text: str
    color: str
    size: float


type Shape = Lines | Area | Dots | Label


class Panel(NamedTuple):
    """A figure whose shapes depend on the epoch. `get_shapes(np.inf)` gives the final state."""

    name: str
    figure: Figure
    axes: Axes
    caption: str
    get_shapes: Callable[[float], list[Shape]]

    def freeze(self) -> CaptionedFigure:
        """Draw the final state into the figure, and return it as a still figure."""
        draw_shapes(self.axes, self.get_shapes(np.inf))
        return CaptionedFigure(self.name, self.figure, self.caption)


def draw_shapes(axes: Axes, shapes: Sequence[Shape]) -> list[Artist]:
    """Add the shapes to `axes` in order, without changing its limits, and return their artists."""
    artists = []
    for shape in shapes:
        artist = _create_artist(axes, shape)
        artist.set(zorder=SHAPE_ZORDER, in_layout=False)
        artists.append(artist)
    return artists


def _create_artist(axes: Axes, shape: Shape) -> Artist:
    match shape:
        case Label((x, y), text, color, size):
            return axes.text(x, y, text, color=color, size=size, ha="center", va="center")
        case Dots(centers, color, diameter):
            style = {"color": color, "ms": diameter, "mew": 0}
            return axes.plot(*centers.T, "o", scalex=False, scaley=False, **style)[0]  # type: ignore[arg-type]
        case Area(vertices, color, opacity):
            patch = PathPatch(_join_polylines(vertices), facecolor=color, lw=0, alpha=opacity)
        case Lines(vertices, color, width, opacity):
            patch = PathPatch(
                _join_polylines(vertices),
                fill=False,
                edgecolor=color,
                lw=width,
                alpha=opacity,
                capstyle="round",
                joinstyle="round",
            )
    return axes.add_artist(patch)


def _join_polylines(polylines: Sequence[np.ndarray]) -> Path:
    return Path.make_compound_path(*map(Path, polylines))
