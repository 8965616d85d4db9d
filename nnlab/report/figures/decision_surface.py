"""The prediction over the plane of two inputs: of the ensemble, or of one network in training."""

from collections.abc import Iterator

import numpy as np
from contourpy import contour_generator
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_hex, to_rgba_array
from matplotlib.figure import Figure

from nnlab.model.sample_points import SamplePoints
from nnlab.report.figures.labels import (
    UnitNames,
    describe_network,
    describe_predictor,
    get_network_index,
)
from nnlab.report.figures.panels import OVERLAY_ZORDER, Area, Lines, Panel, Shape
from nnlab.report.figures.style import (
    BACKGROUND,
    FOREGROUND,
    SERIES_COLORS,
    WHITE,
    CaptionedFigure,
    add_legend,
    configure_axis,
    create_figure,
    format_label,
    format_series_label,
)
from nnlab.report.network_model import NetworkModel, load_model
from nnlab.report.run_entry import RunEntry
from nnlab.report.trajectories import TrajectorySet
from nnlab.runs.reader import RunReader

MARKERS = "os^Dv"
MAX_LEGEND_CLASSES = 16
PANEL_GRID_SIZE = 56
# In a panel, a class's region gains one layer of color at each of these probability margins.
MARGIN_LEVELS = (0.0, 0.3, 0.6, 0.9)
LAYER_OPACITY = 0.085
VALUE_BAND_COUNT = 12

_EXPLANATIONS = {
    "classes": "Colour fades where it is unsure, and the line is its boundary.",
    "values": "A point that is predicted well has the colour of its surroundings.",
}


def get_surface_points(run: RunReader) -> SamplePoints | None:
    """Return the stored training points of a run with two inputs, if a surface suits its task."""
    points = SamplePoints.from_arrays(run.diagnostics or {})
    if points is None or points.inputs.shape[1] != 2 or not np.ptp(points.inputs, axis=0).all():
        return None
    is_multilabel = run.data_metadata.task == "classes" and points.targets.ndim > 1
    return None if is_multilabel else points


def draw_surface(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw the class regions or predicted values of the ensemble, or of the chosen network."""
    run = entry.trained
    diagnostics = run.diagnostics or {}
    if "surface" not in diagnostics or (points := get_surface_points(run)) is None:
        return
    x, y, surface = diagnostics["surface_x"], diagnostics["surface_y"], diagnostics["surface"]
    subject = f"{describe_predictor(entry)}, under the training patterns."
    network_index = None if entry.network_choice is None else get_network_index(entry)
    if network_index is not None and (model := load_model(run)):
        weights = model.flatten_weights(run, run.weights)[network_index]
        surface = _predict_grid(model, weights, x, y)
        subject = describe_network(entry, network_index) or subject
    figure, axes = _create_surface_figure(run, points, x, y)
    if run.data_metadata.task == "classes":
        margins = _compute_margins(surface)
        image = to_rgba_array(SERIES_COLORS)[margins.argmax(2) % len(SERIES_COLORS)]
        image[..., 3] = 0.3 * np.clip(margins.max(2), 0, 1)
        norm = None
        for polyline in _trace_boundaries(x, y, margins):
            axes.plot(*polyline.T, color=FOREGROUND, lw=1.5, zorder=3)
    else:
        image = surface[..., 0]
        norm = _get_target_norm(points)
    axes.imshow(
        image,
        norm=norm,
        origin="lower",
        extent=(x[0], x[-1], y[0], y[-1]),
        aspect=axes.get_aspect(),
        interpolation="bilinear",
    )
    explanation = _EXPLANATIONS[run.data_metadata.task]
    caption = f"{subject} {explanation}"
    yield CaptionedFigure("surface", figure, caption)


def create_surface_panel(
    run: RunReader, paths: TrajectorySet, points: SamplePoints, subject: str
) -> Panel:
    """Create a panel with the surface of the first trajectory."""
    x, y = points.compute_grid(PANEL_GRID_SIZE)
    figure, axes = _create_surface_figure(run, points, x, y)
    task = run.data_metadata.task

    def get_shapes(epoch: float) -> list[Shape]:
        weights = paths.trajectories[0].get_weights(epoch)
        surface = _predict_grid(paths.model, weights, x, y)
        if task == "classes":
            return _get_class_regions(x, y, _compute_margins(surface))
        return _get_value_bands(x, y, np.asarray(_get_target_norm(points)(surface[..., 0])))

    caption = f"{subject} The output, under the training patterns. {_EXPLANATIONS[task]}"
    return Panel("surface", figure, axes, caption.strip(), get_shapes)


def _predict_grid(
    model: NetworkModel, weights: np.ndarray, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Return one network's predictions, shape (len(y), len(x), answers)."""
    grid = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    return np.nan_to_num(model.predict(weights[None], grid)).reshape(len(y), len(x), -1)


def _create_surface_figure(
    run: RunReader, points: SamplePoints, x: np.ndarray, y: np.ndarray
) -> tuple[Figure, Axes]:
    """Create the figure, with its axes and the training points."""
    data = run.data_metadata
    if data.task == "classes":
        figure, axes = create_figure("Decision surface", 4.6)
        _draw_class_points(axes, points, data.classes or [])
    else:
        figure, axes = create_figure("Fitted surface", 4.6)
        _draw_value_points(axes, points, (data.target_names or ["target"])[0])
    x_name, y_name = UnitNames.from_run(run).get_unit_names(-1, 2)
    axes.set(xlim=x[[0, -1]], ylim=y[[0, -1]], xlabel=x_name, ylabel=y_name)
    configure_axis(axes, "x", x, allow_log=False)
    configure_axis(axes, "y", y, allow_log=False)
    axes.grid(False)
    # Inputs with similar ranges probably share a unit, so a circle should look round.
    axes.set_aspect("equal" if 0.7 < np.ptp(x) / np.ptp(y) < 1.4 else "auto")
    return figure, axes


def _draw_class_points(axes: Axes, points: SamplePoints, classes: list[str]) -> None:
    marker_size = float(np.clip(90 / np.sqrt(len(points.inputs)), 3, 11))
    for index, name in enumerate(classes):
        axes.plot(
            *points.inputs[points.targets == index].T,
            MARKERS[index % len(MARKERS)],
            color=SERIES_COLORS[index % len(SERIES_COLORS)],
            ms=marker_size,
            mec=BACKGROUND,
            mew=0.5,
            zorder=OVERLAY_ZORDER,
            label=format_series_label(name, 16),
        )
    if len(classes) <= MAX_LEGEND_CLASSES:
        add_legend(axes)


def _get_first_targets(points: SamplePoints) -> np.ndarray:
    return points.targets.reshape(len(points.targets), -1)[:, 0]


def _get_target_norm(points: SamplePoints) -> Normalize:
    targets = _get_first_targets(points)
    return Normalize(targets.min(), targets.max())


def _draw_value_points(axes: Axes, points: SamplePoints, target_name: str) -> None:
    targets = _get_first_targets(points)
    scatter = axes.scatter(
        points.inputs[:, 0],
        points.inputs[:, 1],
        s=22 if len(targets) > 30 else 70,
        c=targets,
        norm=_get_target_norm(points),
        edgecolor=WHITE,
        lw=0.6,
        zorder=OVERLAY_ZORDER,
    )
    colorbar = axes.figure.colorbar(scatter, label=format_label(target_name))
    colorbar.outline.set_visible(False)  # type: ignore[operator]
    configure_axis(colorbar.ax, "y", targets, allow_log=False)


def _compute_margins(probabilities: np.ndarray) -> np.ndarray:
    """Return each class's probability minus the highest probability of any other class."""
    ordered = np.sort(probabilities, axis=-1)
    highest, second_highest = ordered[..., -1:], ordered[..., -2:-1]
    return probabilities - np.where(probabilities == highest, second_highest, highest)


def _trace_boundaries(x: np.ndarray, y: np.ndarray, margins: np.ndarray) -> list[np.ndarray]:
    polylines: list = []
    # The other classes' boundaries already include that of class 0.
    for index in range(1, margins.shape[-1]):
        polylines += contour_generator(x, y, margins[..., index]).lines(0)
    return polylines


def _trace_region(x: np.ndarray, y: np.ndarray, z: np.ndarray, level: float) -> list[np.ndarray]:
    """Return the closed polylines that bound the region where `z` exceeds `level`."""
    generator = contour_generator(x, y, z, fill_type="ChunkCombinedOffset")
    (vertices,), (offsets,) = generator.filled(level, np.inf)  # type: ignore[misc]
    return [] if vertices is None else np.split(vertices, offsets[1:-1])  # type: ignore[index]


def _get_class_regions(x: np.ndarray, y: np.ndarray, margins: np.ndarray) -> list[Shape]:
    shapes: list[Shape] = []
    for index in np.unique(margins.argmax(-1)):
        color = SERIES_COLORS[index % len(SERIES_COLORS)]
        for level in MARGIN_LEVELS:
            if polylines := _trace_region(x, y, margins[..., index], level):
                shapes.append(Area(polylines, color, LAYER_OPACITY))
    if boundaries := _trace_boundaries(x, y, margins):
        shapes.append(Lines(boundaries, FOREGROUND, 1.5))
    return shapes


def _get_value_bands(x: np.ndarray, y: np.ndarray, normalized: np.ndarray) -> list[Shape]:
    """Return nested opaque regions, each of which covers part of the previous one."""
    normalized = np.clip(normalized, -1, 2)
    shapes: list[Shape] = []
    for band in range(VALUE_BAND_COUNT):
        level = band / VALUE_BAND_COUNT if band else -2
        if polylines := _trace_region(x, y, normalized, level):
            color = to_hex(colormaps["viridis"]((band + 0.5) / VALUE_BAND_COUNT))
            shapes.append(Area(polylines, color, 1.0))
    return shapes
