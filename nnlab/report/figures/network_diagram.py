"""A network as a graph: a circle for each unit, and an edge for each weight."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from nnlab.report.data_units import SCALED_NOTE, LayerWeights, get_layer_weights
from nnlab.report.figures.labels import UnitNames
from nnlab.report.figures.panels import OVERLAY_ZORDER, Dots, Label, Lines, Panel, Shape
from nnlab.report.figures.style import (
    BACKGROUND,
    BLUE,
    FOREGROUND,
    MUTED,
    ORANGE,
    POINTS_PER_INCH,
    WIDTH,
    add_legend,
    create_figure,
    replace_hyphens,
)
from nnlab.report.formatting import format_number
from nnlab.report.network_model import NetworkModel

# Units with one weight for each input.
DENSE_UNITS = ("sum", "product", "radial")
MAX_LAYERS = 5
MAX_UNITS = 32
MAX_EDGES = 900
MAX_NUMBERED_EDGES = 14
MAX_NUMBERED_UNITS = 3
# Edges are grouped into this many widths for each sign, which keeps animation frames small.
WIDTH_LEVELS = 10
CURVE_POINTS = 17

# All lengths in this module are in points, and y increases upwards.
PLOT_WIDTH = POINTS_PER_INCH * (WIDTH - 0.2)
MAX_RADIUS = 15.0
MIN_LABELLED_RADIUS = 8.0
FONT_SIZE = 10.5
HEADER_HEIGHT = 20


class _Layout(NamedTuple):
    centers: list[np.ndarray]  # of the inputs, then of each layer: (units, 2)
    edges: list[np.ndarray]  # of each layer: (units, fan_in, points, 2)
    radius: float
    height: float


def can_draw_network(model: NetworkModel) -> bool:
    """Return whether the network is dense, and small enough for each edge to be visible."""
    units = [layer.unit for layer in model.network.layers]
    return (
        len(units) <= MAX_LAYERS
        and all(layer.unit in DENSE_UNITS for layer in model.layers)
        and max(units[0].fan_in, *(unit.size for unit in units)) <= MAX_UNITS
        and sum(unit.size * unit.fan_in for unit in units) <= MAX_EDGES
    )


def create_network_diagram(
    model: NetworkModel,
    names: UnitNames,
    get_weights: Callable[[float], np.ndarray],
    subject: str,
) -> Panel:
    """Create the panel for a network that `can_draw_network` accepts.

    Args:
        model: The architecture and preprocessing.
        names: The names of the units.
        get_weights: Returns the flat weights at an epoch. The final weights set the scale.
        subject: The first sentence of the caption, which identifies the network.
    """
    sizes = [model.network.layers[0].unit.fan_in]
    sizes += [layer.unit.size for layer in model.network.layers]
    unit_names = [names.get_unit_names(index - 1, size) for index, size in enumerate(sizes)]
    layout = _compute_layout(model, unit_names)
    final_layers = get_layer_weights(model, get_weights(np.inf))
    notes = list(dict.fromkeys(layer.note for layer in final_layers if layer.note))
    title = "Network, on scaled data" if SCALED_NOTE in notes else "Network"
    figure, axes = create_figure(title, 0.85 + (layout.height + HEADER_HEIGHT) / POINTS_PER_INCH)
    axes.set(xlim=(0, PLOT_WIDTH), ylim=(0, layout.height + HEADER_HEIGHT))
    axes.set_axis_off()
    _draw_units(axes, model, layout, unit_names)
    axes.plot([], [], color=BLUE, lw=3, label="positive")
    axes.plot([], [], color=ORANGE, lw=3, label="negative")
    add_legend(axes)

    scales = [layer.max_magnitude or 1.0 for layer in final_layers]
    edge_count = sum(layer.weights.size for layer in final_layers)
    is_numbered = edge_count <= MAX_NUMBERED_EDGES and max(sizes[1:]) <= MAX_NUMBERED_UNITS
    max_width = float(np.clip(30 / np.sqrt(edge_count), 2.2, 6))

    def get_shapes(epoch: float) -> list[Shape]:
        shapes: list[Shape] = []
        labels: list[Shape] = []
        for index, layer in enumerate(get_layer_weights(model, get_weights(epoch))):
            shapes += _get_edges(layout.edges[index], layer.weights / scales[index], max_width)
            if is_numbered:
                labels += _get_numbers(layout, index, layer)
            if layer.bias is not None:
                labels += _get_rings(layout, index, layer.bias / scales[index])
        return shapes + labels

    caption = (
        f"{subject} An edge's width shows its weight, and a unit's ring its bias, relative to the "
        f"largest in the layer. {' '.join(notes)}"
    )
    return Panel("network", figure, axes, caption.strip(), get_shapes)


def _measure_width(names: list[str]) -> float:
    return 0.6 * FONT_SIZE * max(map(len, names))


def _fits_inside(names: list[str], radius: float) -> bool:
    return radius >= MIN_LABELLED_RADIUS and max(map(len, names)) <= 3


def _compute_layout(model: NetworkModel, unit_names: list[list[str]]) -> _Layout:
    max_size = max(map(len, unit_names))
    height = float(np.clip(26 * max_size, 215, 310))
    radius = min(MAX_RADIUS, 0.36 * height / max_size)
    left, right = (
        max(radius + 8 + (0 if _fits_inside(names, radius) else _measure_width(names)), 34)
        for names in (unit_names[0], unit_names[-1])
    )
    centers = []
    for x, names in zip(
        np.linspace(left, PLOT_WIDTH - right, len(unit_names)), unit_names, strict=True
    ):
        spacing = height / max(len(names), 0.55 * max_size, 1.7)
        y = height / 2 - spacing * (np.arange(len(names)) - (len(names) - 1) / 2)
        centers.append(np.column_stack([np.full(len(y), x), y]))

    edges = []
    sources = centers[0]
    for index, layer in enumerate(model.layers):
        # A direct layer also receives whatever the previous layer received.
        sources = np.concatenate([centers[index], sources]) if layer.direct else centers[index]
        steps = np.linspace(0, 1, CURVE_POINTS if layer.direct else 2)[:, None]
        start, end = sources[None, :, None], centers[index + 1][:, None, None]
        curves = start + steps * (end - start)
        if layer.direct:
            # Edges that skip a layer bend outwards, around that layer's units.
            skipping = slice(len(centers[index]), None)
            sides = np.where(sources[skipping, 1] >= height / 2, 1, -1)[:, None]
            curves[:, skipping, :, 1] += sides * 0.13 * height * np.sin(np.pi * steps[:, 0])
        edges.append(curves)
    return _Layout(centers=centers, edges=edges, radius=radius, height=height)


def _draw_units(axes: Axes, model: NetworkModel, layout: _Layout, names: list[list[str]]) -> None:
    headers = ["inputs"]
    headers += [
        (layer.activation or "linear") if layer.unit == "sum" else layer.unit
        for layer in model.layers
    ]
    radius = layout.radius
    for index, centers in enumerate(layout.centers):
        style = {"ms": 2 * radius, "mfc": BACKGROUND, "mec": FOREGROUND, "mew": 1}
        axes.plot(*centers.T, "o", zorder=OVERLAY_ZORDER, clip_on=False, **style)  # type: ignore[arg-type]
        x = centers[0, 0]
        axes.text(x, layout.height + 8, headers[index], ha="center", color=MUTED, size=FONT_SIZE)
        if _fits_inside(names[index], radius):
            alignment, font_size = "center", min(FONT_SIZE + 1, 1.05 * radius)
        elif index in (0, len(names) - 1):
            alignment, font_size = "left" if index else "right", min(FONT_SIZE, 2.3 * radius)
            x += radius + 7 if index else -radius - 5
        else:
            continue
        for name, y in zip(names[index], centers[:, 1], strict=True):
            text = axes.text(x, y, name, ha=alignment, va="center_baseline", size=font_size)
            text.set(zorder=OVERLAY_ZORDER + 1, in_layout=False)


def _get_color(value: float) -> str:
    return BLUE if value > 0 else ORANGE


def _quantize(relative_values: np.ndarray) -> np.ndarray:
    """Round values, nominally in [−1, 1], away from 0 to signed integer levels."""
    magnitudes = np.ceil(np.minimum(np.abs(relative_values), 1.5) * WIDTH_LEVELS)
    return np.nan_to_num(np.sign(relative_values) * magnitudes).astype(int)


def _get_edges(curves: np.ndarray, relative_weights: np.ndarray, max_width: float) -> list[Shape]:
    levels = _quantize(relative_weights)
    shapes: list[Shape] = []
    # The strongest edges are drawn last, and pruned weights not at all.
    for level in sorted(set(levels.ravel().tolist()) - {0}, key=abs):
        strength = abs(level) / WIDTH_LEVELS
        opacity = min(0.3 + 0.7 * strength, 0.95)
        shapes.append(
            Lines(list(curves[levels == level]), _get_color(level), max_width * strength, opacity)
        )
    return shapes


def _get_rings(layout: _Layout, layer_index: int, relative_biases: np.ndarray) -> list[Shape]:
    levels = _quantize(relative_biases)
    return [
        Dots(
            layout.centers[layer_index + 1][levels == level],
            _get_color(level),
            layout.radius * (2 + 0.65 * abs(level) / WIDTH_LEVELS) + 1,
        )
        for level in sorted(set(levels.tolist()) - {0})
    ]


def _format_weight(value: float) -> str:
    return replace_hyphens(format_number(value, 2 if abs(value) < 10 else 3))


def _get_numbers(layout: _Layout, layer_index: int, layer: LayerWeights) -> list[Shape]:
    """Return a label on each edge, away from the crossings, and one under each unit's bias."""
    shapes: list[Shape] = []
    unit_count, fan_in = layer.weights.shape
    fraction = 0.5 if min(unit_count, fan_in) == 1 else 0.27 if unit_count <= fan_in else 0.73
    for (unit, source), value in np.ndenumerate(layer.weights):
        curve = layout.edges[layer_index][unit, source]
        x = curve[0, 0] + fraction * (curve[-1, 0] - curve[0, 0])
        y = float(np.interp(x, *curve.T))
        text = _format_weight(value)
        half_width = 0.3 * FONT_SIZE * max(len(text) - 2, 0.5)
        shapes.append(Lines([np.array([[x - half_width, y], [x + half_width, y]])], BACKGROUND, 15))
        shapes.append(Label((x, y), text, FOREGROUND, FONT_SIZE))
    if layer.bias is not None:
        for (x, y), value in zip(layout.centers[layer_index + 1], layer.bias, strict=True):
            position = (x, y - 1.35 * layout.radius - 8)
            shapes.append(Label(position, f"bias {_format_weight(value)}", MUTED, FONT_SIZE - 1))
    return shapes
