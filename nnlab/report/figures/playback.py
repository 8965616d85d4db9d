"""Assembling the panels that replay training, and the still figures made from them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nnlab.model.sample_points import SamplePoints, has_plottable_inputs
from nnlab.report.comparison import ComparisonGroup
from nnlab.report.figures import decision_surface, fitted_curve, network_diagram
from nnlab.report.figures.error_surface import create_error_surface
from nnlab.report.figures.labels import UnitNames, describe_network, get_network_index
from nnlab.report.figures.panels import Area, Dots, Lines, Panel
from nnlab.report.figures.scores import get_run_labels
from nnlab.report.figures.style import SERIES_COLORS, CaptionedFigure
from nnlab.report.figures.training_paths import create_error_panel, draw_weight_history
from nnlab.report.formatting import format_metric_name
from nnlab.report.learning_curves import get_logged_errors
from nnlab.report.network_model import load_model
from nnlab.report.network_selection import select_network
from nnlab.report.run_entry import RunEntry
from nnlab.report.trajectories import (
    TrajectorySet,
    read_comparable_trajectories,
    read_sweep_trajectories,
    read_trajectories,
)
from nnlab.runs.reader import RunReader

MIN_FRAMES = 10
MAX_FRAMES = 100
# The vertices of all frames together. Each takes about 8 bytes of the page.
MAX_VERTICES = 230_000


class Playback(NamedTuple):
    """Panels that change together. `epochs` holds the epoch of each frame."""

    epochs: np.ndarray
    panels: list[Panel]


class PathSource(NamedTuple):
    """Trajectories, with a run that describes their data and a sentence that identifies them."""

    run: RunReader
    paths: TrajectorySet
    subject: str
    # Set for the path of a single run, whose own learning curves are then available.
    network_index: int | None = None


def find_run_path(entry: RunEntry) -> PathSource | None:
    """Return the path of the chosen network, among those whose weights were recorded."""
    run = entry.trained
    if not entry.run.has_best or run.history is None:
        return None
    recorded = np.unique(run.history.path)
    index = select_network(run, entry.network_choice, recorded)
    if index is None and len(recorded):
        # Every recorded network diverged, which is worth seeing too.
        index = int(recorded[0])
    if index is None or (paths := read_trajectories(run, {index: "path"})) is None:
        return None
    return PathSource(run, paths, describe_network(entry, index), index)


def find_sweep_paths(entry: RunEntry) -> PathSource | None:
    """Return one path for each setting of a sweep."""
    run = entry.run
    if not run.is_sweep or (paths := read_sweep_trajectories(run)) is None:
        return None
    subject = ""
    if len(run.network_results) > len(run.sweep_results):
        fold = ", on the first fold" if run.sweep_metadata.fold_count > 1 else ""
        subject = f"Network 0 of each setting{fold}."
    return PathSource(run, paths, subject)


def find_group_paths(group: ComparisonGroup) -> PathSource | None:
    """Return one path for each of the runs in `group` that share a weight space."""
    rows = [row for row in group.rows[: len(SERIES_COLORS)] if row.entry.run.has_best]
    if len(rows) < 2:
        return None
    runs = {label: row.entry.trained for label, row in zip(get_run_labels(rows), rows, strict=True)}
    # Under one seed, networks with the same number start from the same weights.
    choice = rows[0].entry.network_choice
    index = choice if isinstance(choice, int) else 0
    if (paths := read_comparable_trajectories(runs, index)) is None:
        return None
    has_several_networks = any(row.entry.network_count > 1 for row in rows)
    subject = f"Network {index} of each run." if has_several_networks else ""
    return PathSource(runs[paths.trajectories[0].label], paths, subject)


def create_playback(source: PathSource | None) -> Playback | None:
    """Create every panel that applies; None if there is no training to replay."""
    if source is None:
        return None
    epochs = np.unique(np.concatenate([each.epochs for each in source.paths.trajectories]))
    if len(epochs) < 2:
        return None
    candidates = (
        _create_output_panel(source),
        _create_network_panel(source),
        _create_error_surface(source),
    )
    panels = [panel for panel in candidates if panel]
    # A learning curve alone gains nothing from being replayed.
    if not panels:
        return None
    if learning_panel := _create_learning_panel(source):
        panels.append(learning_panel)
    sample_epochs = epochs[[len(epochs) // 2, -1]]
    vertex_count = max(_count_vertices(panels, epoch) for epoch in sample_epochs)
    frame_count = min(max(MAX_VERTICES // vertex_count, MIN_FRAMES), MAX_FRAMES, len(epochs))
    return Playback(_select_epochs(source.paths, epochs, frame_count), panels)


def draw_network(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw the chosen network with its saved weights."""
    run = entry.trained
    model = load_model(run)
    network_index = get_network_index(entry)
    if network_index is None or model is None or not network_diagram.can_draw_network(model):
        return
    weights = model.flatten_weights(run, run.weights)[network_index]
    subject = describe_network(entry, network_index)
    names = UnitNames.from_run(run)
    yield network_diagram.create_network_diagram(model, names, lambda _: weights, subject).freeze()


def draw_run_error_surface(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw the chosen network's path across the error surface."""
    if (source := find_run_path(entry)) and (panel := _create_error_surface(source)):
        yield panel.freeze()


def draw_run_weight_history(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw the chosen network's weights against the epoch."""
    if source := find_run_path(entry):
        yield from draw_weight_history(source.paths, source.subject)


def draw_compared_paths(
    source: PathSource | None, *, has_playback: bool
) -> Iterator[CaptionedFigure]:
    """Draw the still figures of several paths, except those that a playback already shows."""
    if source is None:
        return
    if not has_playback and (playback := create_playback(source)):
        yield from (panel.freeze() for panel in playback.panels)
    yield from draw_weight_history(source.paths, source.subject)


def _select_epochs(paths: TrajectorySet, epochs: np.ndarray, count: int) -> np.ndarray:
    """Return about `count` of `epochs`, closer together where the weights change faster."""
    if count == len(epochs):
        return epochs
    progress = np.linspace(0, 1, len(epochs))
    for trajectory in paths.trajectories:
        steps = np.linalg.norm(np.diff(trajectory.weights, axis=0), axis=1)
        distances = np.concatenate([[0], steps.cumsum()]) / (steps.sum() or 1)
        progress += 2 * np.interp(epochs, trajectory.epochs, distances) / len(paths.trajectories)
    indices = np.searchsorted(progress, np.linspace(0, progress[-1], count))
    return epochs[np.unique(indices.clip(max=len(epochs) - 1))]


def _count_vertices(panels: list[Panel], epoch: float) -> int:
    shapes = [shape for panel in panels for shape in panel.get_shapes(epoch)]
    polylines = [
        line for shape in shapes if isinstance(shape, Lines | Area) for line in shape.vertices
    ]
    dots = [shape.centers for shape in shapes if isinstance(shape, Dots)]
    return sum(map(len, polylines + dots)) + 1


def _create_output_panel(source: PathSource) -> Panel | None:
    run, paths, subject, network_index = source
    if network_index is not None and (points := decision_surface.get_surface_points(run)):
        return decision_surface.create_surface_panel(run, paths, points, subject)
    encoder = paths.model.encoder
    if paths.patterns is None or not has_plottable_inputs(encoder):
        return None
    points = SamplePoints.from_patterns(encoder, paths.patterns)
    if not fitted_curve.can_draw_curve(run, points):
        return None
    return fitted_curve.create_curve_panel(run, paths, points, subject)


def _create_network_panel(source: PathSource) -> Panel | None:
    run, paths, subject, network_index = source
    if network_index is None or not network_diagram.can_draw_network(paths.model):
        return None
    names = UnitNames.from_history(run)
    get_weights = paths.trajectories[0].get_weights
    return network_diagram.create_network_diagram(paths.model, names, get_weights, subject)


def _create_error_surface(source: PathSource) -> Panel | None:
    return create_error_surface(source.paths, UnitNames.from_history(source.run), source.subject)


def _create_learning_panel(source: PathSource) -> Panel | None:
    run, paths, subject, network_index = source
    loss_name = format_metric_name("error")
    if network_index is not None:
        curves = _get_network_curves(run, paths, network_index)
        caption = f"{subject} The {loss_name}, without penalties.".strip()
        return create_error_panel(curves, f"{loss_name} per pattern", caption) if curves else None
    if not paths.can_evaluate:
        return None
    curves = {
        each.label: np.column_stack([each.epochs, paths.compute_objective(each.weights)])
        for each in paths.trajectories
    }
    quantity = "E" if paths.has_common_objective else "E without penalties"
    caption = f"{subject} {quantity} on the training patterns, at each snapshot."
    return create_error_panel(curves, quantity, caption.strip())


def _get_network_curves(
    run: RunReader, paths: TrajectorySet, network_index: int
) -> dict[str, np.ndarray]:
    """Return (points, 2) arrays of epoch and mean loss, by split."""
    log = run.metrics_log
    rows = log.network == network_index
    if not rows.any():
        return {}
    curves = {
        name.removesuffix("_error"): np.column_stack([log.epoch[rows], log.scores[name][rows]])
        for name in get_logged_errors(run)
    }
    trajectory = paths.trajectories[0]
    patterns = paths.patterns
    is_whole_set = patterns and len(patterns) == paths.pattern_count and patterns.weights is None
    is_fold_network = bool(run.config["training"].get("folds"))
    if (
        is_whole_set
        and not is_fold_network
        and paths.can_evaluate
        and len(trajectory.epochs) > rows.sum()
    ):
        # The snapshots are closer together than the logged epochs.
        errors = paths.compute_objective(trajectory.weights, penalized=False)
        curves["train"] = np.column_stack([trajectory.epochs, errors / paths.pattern_count])
    return curves
