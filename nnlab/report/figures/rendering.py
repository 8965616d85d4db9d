"""The list of figures in a report, and their rendering to bytes."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import zip_longest
from typing import NamedTuple

import matplotlib.style
from matplotlib.figure import Figure

from nnlab.errors import InputError
from nnlab.report.builder import Report
from nnlab.report.comparison import ComparisonGroup
from nnlab.report.figures import (
    classification_curves,
    decision_surface,
    fitted_curve,
    hidden_units,
    importance,
    learning_curves,
    misclassified,
    playback,
    predictions,
    product_formulas,
    scores,
    svg_frames,
    sweeps,
    unit_diagnostics,
    weights,
)
from nnlab.report.figures.fonts import apply_fallback_fonts, suppress_font_warnings
from nnlab.report.figures.style import MAX_SUBTITLE_LENGTH, RC_PARAMS, CaptionedFigure, add_subtitle
from nnlab.report.run_entry import RunEntry

MAX_DETAILED_RUNS = 6
MAX_DETAILED_GROUPS = 6

type DrawingFunction = Callable[[RunEntry], Iterator[CaptionedFigure]]

# The drawing functions applied to each trained run, in page order.
RUN_FIGURES: tuple[DrawingFunction, ...] = (
    decision_surface.draw_surface,
    fitted_curve.draw_fitted_curve,
    learning_curves.draw_solved_fraction,
    learning_curves.draw_learning_curves,
    scores.draw_split_scores,
    predictions.draw_predictions,
    classification_curves.draw_classification_curves,
    importance.draw_importance,
    misclassified.draw_misclassified,
    playback.draw_network,
    playback.draw_run_error_surface,
    hidden_units.draw_hidden_units,
    product_formulas.draw_formulas,
    weights.draw_weights,
    playback.draw_run_weight_history,
    unit_diagnostics.draw_saturation,
    unit_diagnostics.draw_slopes,
)

# Timestamps are omitted so that the same runs always produce the same bytes.
_METADATA_BY_FORMAT: dict[str, dict[str, None]] = {
    "png": {},
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "pdf": {"CreationDate": None},
}


class RenderedFigure(NamedTuple):
    """A figure encoded as the contents of a PNG, SVG or PDF file."""

    name: str
    title: str
    caption: str
    content: bytes


class RenderedPlayback(NamedTuple):
    """SVG figures that each hold one frame for each of `epochs`."""

    epochs: list[int]
    figures: list[RenderedFigure]


class FigureRenderer:
    """Renders a report's figures in one format.

    A corrupt run file omits the figures that need it, and is added to `report.problems`.

    Attributes:
        groups: The comparison groups that get figures.
        entries: The runs that get figures of their own.
    """

    def __init__(self, report: Report, format: str) -> None:
        if format not in _METADATA_BY_FORMAT:
            expected = ", ".join(_METADATA_BY_FORMAT)
            raise InputError(f"The figure format must be one of {expected}; got {format!r}.")
        self.report = report
        self.format = format
        self._missing_character = ""
        self.groups = [group for group in report.groups if group.metric][:MAX_DETAILED_GROUPS]
        # Interleave the groups, so that each group's best run precedes any group's second best.
        rows_by_rank = zip_longest(*(group.rows for group in report.groups))
        entries = [row.entry for rows in rows_by_rank for row in rows if row]
        self.entries = [entry.without_test_file() for entry in entries[:MAX_DETAILED_RUNS]]

    def render_comparison(
        self, group: ComparisonGroup, player: RenderedPlayback | None = None
    ) -> list[RenderedFigure]:
        """Render the figures that compare the runs of `group`, except those in `player`."""
        if not self.has_figures(group):
            return []

        def draw_all() -> Iterator[CaptionedFigure]:
            yield from scores.draw_comparison(group)
            source = playback.find_group_paths(group)
            yield from playback.draw_compared_paths(source, has_playback=player is not None)

        return self._render_all(draw_all(), describe_group(group))

    def render_sweep(
        self, entry: RunEntry, player: RenderedPlayback | None = None
    ) -> list[RenderedFigure]:
        """Render the figures that compare a sweep's settings, except those in `player`."""

        def draw_all() -> Iterator[CaptionedFigure]:
            yield from sweeps.draw_sweep(entry)
            source = playback.find_sweep_paths(entry)
            yield from playback.draw_compared_paths(source, has_playback=player is not None)

        return self._render_all(draw_all(), entry.label)

    def render_run(
        self, entry: RunEntry, player: RenderedPlayback | None = None
    ) -> list[RenderedFigure]:
        """Render the figures of a run's trained networks, except those that `player` ends with."""
        if not entry.run.has_best:
            return []
        skipped = _find_replayed_figures(entry, player) if player else []
        return [
            figure
            for draw in RUN_FIGURES
            if draw not in skipped
            for figure in self._render_all(draw(entry), describe_trained_run(entry))
        ]

    def render_playback(
        self, find_paths: Callable[[], playback.PathSource | None], subtitle: str
    ) -> RenderedPlayback | None:
        """Render the playback of the paths that `find_paths` returns, as SVG with frames."""
        with self.open_drawing_context():
            if (frames := playback.create_playback(find_paths())) is None:
                return None
            epochs = frames.epochs.tolist()
            figures = []
            for panel in frames.panels:
                svg_frames.add_placeholder(panel)
                captioned = CaptionedFigure(panel.name, panel.figure, panel.caption)
                rendered = self._render_figure(captioned, subtitle)
                svg = svg_frames.insert_frames(rendered.content.decode(), panel, epochs)
                figures.append(rendered._replace(content=svg.encode()))
            return RenderedPlayback(epochs, figures)
        return None

    def has_figures(self, group: ComparisonGroup) -> bool:
        return len(group.rows) > 1 and any(group is selected for selected in self.groups)

    @contextmanager
    def open_drawing_context(self) -> Iterator[None]:
        """Apply the style. An unreadable run file ends the block, and is added to the problems."""
        # `finish_figure` reports missing glyphs once, and SVG text uses the viewer's fonts.
        with (
            matplotlib.style.context(["default", RC_PARAMS]),
            suppress_font_warnings(),
            self.report.collect_read_errors(),
        ):
            yield

    def finish_figure(self, figure: Figure, subtitle: str) -> None:
        """Name the figure's run, and select the fonts for its text."""
        add_subtitle(figure, subtitle)
        if self.format != "svg" and (missing := apply_fallback_fonts(figure)):
            self._missing_character = self._missing_character or min(missing)
            self.report.problems.append(
                f"No installed font has the character {self._missing_character!r}, so some labels "
                "show boxes. Install a font that has it, such as Noto Sans, or use "
                "--figure-format svg."
            )

    def _render_all(
        self, figures: Iterator[CaptionedFigure], subtitle: str
    ) -> list[RenderedFigure]:
        rendered = []
        with self.open_drawing_context():
            for figure in figures:
                rendered.append(self._render_figure(figure, subtitle))
        return rendered

    def _render_figure(self, captioned: CaptionedFigure, subtitle: str) -> RenderedFigure:
        self.finish_figure(captioned.figure, subtitle)
        buffer = io.BytesIO()
        # In vector formats, the resolution applies only to embedded images.
        dpi = 300 if self.format == "png" else 100
        metadata = _METADATA_BY_FORMAT[self.format]
        captioned.figure.savefig(buffer, format=self.format, dpi=dpi, metadata=metadata)
        return RenderedFigure(
            name=captioned.name,
            title=captioned.figure.get_suptitle().strip(),
            caption=captioned.caption,
            content=buffer.getvalue(),
        )


def _find_replayed_figures(entry: RunEntry, player: RenderedPlayback) -> list[DrawingFunction]:
    """Return the drawing functions whose figure would repeat the last frame of `player`."""
    stills: dict[str, DrawingFunction] = {"error-surface": playback.draw_run_error_surface}
    training = entry.trained.config["training"]
    # With early stopping or restarts, the saved weights are not those of the last epoch.
    if training.get("stop") != "validation" and not training.get("restart"):
        stills["network"] = playback.draw_network
        if entry.network_count == 1:
            stills["surface"] = decision_surface.draw_surface
            stills["fitted-curve"] = fitted_curve.draw_fitted_curve
    return [stills[figure.name] for figure in player.figures if figure.name in stills]


def describe_trained_run(entry: RunEntry) -> str:
    """Return the subtitle for figures of a run's networks."""
    return f"{entry.label}: {entry.winner}" if entry.run.is_sweep else entry.label


def describe_group(group: ComparisonGroup) -> str:
    """Return the subtitle for figures that compare runs."""
    names = ", ".join(row.entry.label for row in group.rows)
    if len(names) <= MAX_SUBTITLE_LENGTH:
        return names
    return f"{len(group.rows):,} runs on {group.rows[0].entry.description}"


def describe_omitted_runs(report: Report) -> str:
    """Return a message if some runs get no figures of their own, else an empty string."""
    if len(report.entries) <= MAX_DETAILED_RUNS:
        return ""
    return (
        f"{MAX_DETAILED_RUNS} of the {len(report.entries):,} runs have figures of their own. "
        "To draw another run, pass only that run."
    )
