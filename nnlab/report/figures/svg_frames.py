"""A panel as one SVG image that holds every frame. The page's script shows one at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import escape
from matplotlib.artist import Artist

from nnlab.report.figures.panels import SHAPE_ZORDER, Area, Dots, Label, Lines, Panel, Shape
from nnlab.report.figures.style import POINTS_PER_INCH

# Frames use integer coordinates, in this many units per point.
UNITS_PER_POINT = 10
_PLACEHOLDER_ID = "frames"


class _Placeholder(Artist):
    """An empty SVG group, which marks the position of the frames in the drawing order."""

    def draw(self, renderer: Any) -> None:
        renderer.open_group(_PLACEHOLDER_ID, gid=_PLACEHOLDER_ID)
        renderer.close_group(_PLACEHOLDER_ID)


def add_placeholder(panel: Panel) -> None:
    """Prepare the panel's figure for `insert_frames`. Call this before saving it as SVG."""
    panel.axes.add_artist(_Placeholder()).set(zorder=SHAPE_ZORDER, in_layout=False)


def insert_frames(svg: str, panel: Panel, epochs: Sequence[float]) -> str:
    """Insert a group of class `frame` for each epoch. The last also has the class `current`."""
    figure = panel.figure
    units_per_pixel = UNITS_PER_POINT * POINTS_PER_INCH / figure.dpi
    box = panel.axes.bbox
    top_left = np.array([box.x0, box.y1])

    def to_svg(points: Any) -> np.ndarray:
        pixels = panel.axes.transData.transform(np.reshape(points, (-1, 2))) - top_left
        return np.rint(pixels * [units_per_pixel, -units_per_pixel]).astype(int)

    frames = []
    for index, epoch in enumerate(epochs):
        classes = "frame current" if index == len(epochs) - 1 else "frame"
        elements = "".join(_format_shape(shape, to_svg) for shape in panel.get_shapes(epoch))
        frames.append(f'<g class="{classes}">{elements}</g>')
    x, y, width, height = (
        value * POINTS_PER_INCH / figure.dpi
        for value in (box.x0, figure.bbox.height - box.y1, box.width, box.height)
    )
    # A nested <svg> element clips its contents, and unlike a clip path it needs no unique id.
    viewport = (
        f'<svg x="{x:.2f}" y="{y:.2f}" width="{width:.2f}" height="{height:.2f}" '
        f'viewBox="0 0 {width * UNITS_PER_POINT:.1f} {height * UNITS_PER_POINT:.1f}" fill="none">'
    )
    return svg.replace(f'<g id="{_PLACEHOLDER_ID}"/>', f"{viewport}{''.join(frames)}</svg>", 1)


def _format_shape(shape: Shape, to_svg: Any) -> str:
    """Colors are written as matplotlib writes them, so that the page's dark theme applies."""
    match shape:
        case Label(position, text, color, size):
            x, y = to_svg(position)[0]
            style = f"fill: {color};font-size:{size * UNITS_PER_POINT:g}px"
            return f'<text x="{x}" y="{y}" style="{style}">{escape(text)}</text>'
        case Dots(centers, color, diameter):
            # With round caps, a line of length 0 is a dot.
            path = "".join(f"M{x} {y}h0" for x, y in dict.fromkeys(map(tuple, to_svg(centers))))
            style = f"stroke: {color};stroke-width:{diameter * UNITS_PER_POINT:.0f}"
        case Lines(vertices, color, width, opacity):
            path = _format_polylines(vertices, to_svg)
            style = f"stroke: {color};stroke-width:{width * UNITS_PER_POINT:.0f}"
            style += f";stroke-opacity:{opacity:.2g}" if opacity < 1 else ""
        case Area(vertices, color, opacity):
            path = _format_polylines(vertices, to_svg)
            style = f"fill: {color};fill-opacity:{opacity:.2g}"
    return f'<path d="{path}" style="{style}"/>'


def _format_polylines(polylines: Sequence[np.ndarray], to_svg: Any) -> str:
    """Return path data with relative coordinates, which are much shorter than absolute ones."""
    points = to_svg(np.concatenate(polylines))
    steps = np.diff(points, axis=0).ravel().tolist()
    parts = []
    start = 0
    for polyline in polylines:
        end = start + len(polyline)
        offsets = " ".join(map(str, steps[2 * start : 2 * (end - 1)])) or "0 0"
        parts.append(f"M{points[start, 0]} {points[start, 1]}l{offsets}")
        start = end
    return "".join(parts).replace(" -", "-")
