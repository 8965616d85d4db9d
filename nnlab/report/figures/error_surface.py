"""Contours of the error function, with the paths that training took across them."""

from math import isqrt

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from nnlab.report.figures.labels import UnitNames
from nnlab.report.figures.panels import OVERLAY_ZORDER, Dots, Lines, Panel, Shape
from nnlab.report.figures.style import (
    BACKGROUND,
    FOREGROUND,
    MUTED,
    SERIES_COLORS,
    add_legend,
    configure_axis,
    create_figure,
    format_series_label,
)
from nnlab.report.formatting import format_number
from nnlab.report.trajectories import TrajectorySet
from nnlab.report.weight_plane import WeightPlane, fit_plane

MIN_GRID_SIZE = 31
MAX_GRID_SIZE = 81
MIN_SAMPLE_PATTERNS = 32
# The multiplications spent on one surface. Larger jobs get a coarser grid, then fewer patterns.
MAX_MULTIPLICATIONS = 5e8
CONTOUR_COUNT = 11
# The view's height divided by its width, and its margin as a fraction of the paths' extent.
VIEW_ASPECT = 0.72
VIEW_MARGIN = 0.12
# Contour labels keep this fraction of the view from its edges.
LABEL_MARGIN = 0.07
# The points along the paths that the labels avoid.
MAX_OBSTACLES = 1000


def create_error_surface(paths: TrajectorySet, names: UnitNames, subject: str) -> Panel | None:
    """Create the panel; None if the training patterns are not stored or the weights did not move.

    Args:
        paths: The trajectories to draw.
        names: The names of the network's units, for the axis labels.
        subject: The first sentence of the caption, which identifies the networks.
    """
    if paths.patterns is None or not paths.can_evaluate:
        return None
    pattern_cost = paths.model.network.multiplication_count
    max_patterns = int(MAX_MULTIPLICATIONS / (pattern_cost * MIN_GRID_SIZE**2))
    paths = paths.sample_patterns(max(max_patterns, MIN_SAMPLE_PATTERNS))
    assert paths.patterns is not None
    if (plane := fit_plane(paths)) is None:
        return None
    grid_size = isqrt(int(MAX_MULTIPLICATIONS / (pattern_cost * len(paths.patterns))))
    x, y = _compute_grid(plane, int(np.clip(grid_size, MIN_GRID_SIZE, MAX_GRID_SIZE)))
    # One row of the grid at a time bounds the memory for large networks.
    rows = np.stack(np.meshgrid(x, y), axis=-1)
    errors = np.array([paths.compute_objective(plane.to_weights(row)) for row in rows])

    is_exact = plane.weight_indices is not None
    qualifiers = [] if is_exact else ["projection"]
    if not paths.has_common_objective:
        qualifiers.append("without penalties")
    title = f"Error surface ({', '.join(qualifiers)})" if qualifiers else "Error surface"
    figure, axes = create_figure(title, 4.65)
    _draw_contours(axes, x, y, errors, plane.visible_coordinates)
    _label_axes(axes, plane, paths, names)
    axes.set(xlim=x[[0, -1]], ylim=y[[0, -1]], aspect="equal")
    # A centered axes would hide part of its x label from the layout, and overlap the legend.
    axes.set_anchor("S")
    axes.grid(False)
    configure_axis(axes, "x", x, allow_log=False)
    configure_axis(axes, "y", y, allow_log=False)

    # Far outside the view, the coordinates of a diverging path would overflow the renderers.
    max_distance = 50 * np.ptp(x)
    center = np.array([x.mean(), y.mean()])
    coordinates = []
    for trajectory, color in zip(paths.trajectories, SERIES_COLORS, strict=False):
        points = plane.project(trajectory.weights)
        distances = np.linalg.norm(points - center, axis=1, keepdims=True)
        coordinates.append(center + (points - center) / np.maximum(distances / max_distance, 1))
        axes.plot([], [], "o-", color=color, ms=4, label=format_series_label(trajectory.label))
    starts = np.unique([points[0] for points in coordinates], axis=0)
    axes.plot(
        *starts.T, "s", color=FOREGROUND, mec=BACKGROUND, ms=8, zorder=OVERLAY_ZORDER, label="start"
    )
    add_legend(axes)

    def get_shapes(epoch: float) -> list[Shape]:
        lines: list[Shape] = []
        heads: list[Shape] = []
        series = zip(paths.trajectories, coordinates, SERIES_COLORS, strict=False)
        for trajectory, all_points, color in series:
            points = all_points[: trajectory.count_snapshots(epoch)]
            lines += [Lines([points], color, 1.7), Dots(points, color, 4)]
            heads += [Dots(points[-1:], BACKGROUND, 11), Dots(points[-1:], color, 8.5)]
        return lines + heads

    caption = f"{subject} {_describe_surface(paths, is_exact)}".strip()
    return Panel("error-surface", figure, axes, caption, get_shapes)


def _compute_grid(plane: WeightPlane, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the grid's coordinates. Both axes have one scale, so right angles look right."""
    low, high = plane.visible_coordinates.min(0), plane.visible_coordinates.max(0)
    extent = (high - low) * (1 + 2 * VIEW_MARGIN)
    width = max(extent[0], extent[1] / VIEW_ASPECT) or 1.0
    half_size = np.array([width, width * VIEW_ASPECT]) / 2
    center = (low + high) / 2
    x, y = np.linspace(center - half_size, center + half_size, size).T
    return x, y


def _draw_contours(
    axes: Axes, x: np.ndarray, y: np.ndarray, errors: np.ndarray, path_points: np.ndarray
) -> None:
    finite = errors[np.isfinite(errors)]
    if not finite.size or np.ptp(finite) == 0:
        return
    errors = np.where(np.isfinite(errors), errors, finite.max())
    # The area inside a contour of a quadratic bowl grows as its radius squared, so these quantiles
    # give evenly spaced contours there, and follow the distribution of E elsewhere.
    fractions = (np.arange(1, CONTOUR_COUNT + 1) / (CONTOUR_COUNT + 0.5)) ** 1.8
    levels = np.unique(np.quantile(errors, fractions))
    bounds = np.unique([finite.min(), *levels, finite.max()])
    shades = [to_rgba(MUTED, alpha) for alpha in np.linspace(0.0, 0.26, len(bounds) - 1)]
    axes.contourf(x, y, errors, bounds, colors=shades)
    contours = axes.contour(x, y, errors, levels, colors=MUTED, linewidths=0.6, alpha=0.7)
    center = np.array([x.mean(), y.mean()])
    max_offset = (0.5 - LABEL_MARGIN) * np.array([np.ptp(x), np.ptp(y)])
    obstacles = np.linspace(path_points[:-1], path_points[1:], 8).reshape(-1, 2)
    obstacles = obstacles[:: len(obstacles) // MAX_OBSTACLES + 1]
    for level, contour in list(zip(levels, contours.get_paths(), strict=True))[2::3]:
        # Each label goes on the vertex that is farthest from the paths and the earlier labels.
        vertices = np.asarray(contour.vertices)
        vertices = vertices[(np.abs(vertices - center) < max_offset).all(1)]
        if len(vertices):
            distances = np.linalg.norm(vertices[:, None] - obstacles, axis=2).min(1)
            position = vertices[distances.argmax()]
            obstacles = np.vstack([obstacles, position])
            axes.clabel(
                contours,
                [level],
                manual=[tuple(position)],
                fmt=format_number,
                fontsize=9,
                colors=FOREGROUND,
            )


def _label_axes(axes: Axes, plane: WeightPlane, paths: TrajectorySet, names: UnitNames) -> None:
    if plane.weight_indices is None:
        x_fraction, y_fraction = plane.explained_variance
        axes.set_xlabel(f"first principal direction ({x_fraction:.0%} of variance)")
        axes.set_ylabel(f"second direction ({y_fraction:.0%})")
        return
    network = paths.model.network
    flat_indices = network.to_named_arrays(np.arange(network.weight_count)[None] + 1.0)
    labels = {}
    for key, indices in flat_indices.items():
        layer_name, parameter = key.split(".")
        layer_index = int(layer_name.removeprefix("layer"))
        matrix = indices[0].reshape(len(indices[0]), -1)
        units = names.get_unit_names(layer_index, len(matrix))
        inputs = names.get_fan_in_names(layer_index, matrix.shape[1])
        for (unit, column), number in np.ndenumerate(matrix):
            if parameter == "weights":
                labels[int(number) - 1] = f"weight {inputs[column]} → {units[unit]}"
            else:
                labels[int(number) - 1] = f"{parameter.replace('_', ' ')} of {units[unit]}"
    axes.set(xlabel=labels[plane.weight_indices[0]], ylabel=labels[plane.weight_indices[1]])


def _describe_surface(paths: TrajectorySet, is_exact: bool) -> str:
    assert paths.patterns is not None
    quantity = "E" if paths.has_common_objective else "the loss, without the penalties,"
    if is_exact:
        sentences = [f"Contours of {quantity} over the two weights that training changes."]
        if paths.model.rescales_inputs or paths.model.rescales_targets:
            sentences.append("The weights apply to the scaled data.")
    else:
        sentences = [
            f"A projection: contours of {quantity} on the principal plane of "
            f"{paths.model.network.weight_count:,} weights, through the lowest point reached. "
            "Elsewhere a path lies off the plane, so its loss differs from the contours."
        ]
    if len(paths.patterns) < paths.pattern_count:
        sentences.append(
            f"Estimated from {len(paths.patterns):,} of {paths.pattern_count:,} patterns."
        )
    if all((np.diff(trajectory.epochs) == 1).all() for trajectory in paths.trajectories):
        sentences.append("Each dot is an epoch.")
    else:
        sentences.append("Dots are snapshots: at first every epoch, then further apart.")
    return " ".join(sentences)
