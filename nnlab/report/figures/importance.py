"""The permutation importance of a run's inputs, and the effects of the most important."""

from collections.abc import Iterator
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nnlab.report.figures import interval_plot
from nnlab.report.figures.style import (
    BLUE,
    FOREGROUND,
    CaptionedFigure,
    configure_axis,
    create_figure,
    format_label,
    set_column_labels,
)
from nnlab.report.formatting import pluralize
from nnlab.report.run_entry import RunEntry
from nnlab.report.tables.evaluation import describe_effect_output, format_effect_value
from nnlab.runs.explanation import Explanation, InputEffect, read_explanation
from nnlab.runs.reader import RunReader
from nnlab.stats.intervals import compute_critical_z

PANEL_COLUMNS = 2
PANEL_HEIGHT = 2.1  # inches
PANEL_WIDTH = 2.2


def draw_importance(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw the importance of the inputs, then the effects of the first few."""
    explanation = read_explanation(entry.trained)
    if explanation is None:
        return
    split = entry.scores.format_split(explanation.split)
    yield _draw_bars(entry.trained, explanation, split)
    if explanation.effects:
        yield _draw_effects(entry.trained, explanation.effects, split)


def _draw_bars(run: RunReader, explanation: Explanation, split: str) -> CaptionedFigure:
    names = explanation.names[: interval_plot.MAX_ROWS]
    importances = explanation.importances[: len(names)]
    margins = compute_critical_z() * explanation.standard_errors[: len(names)]
    figure, axes = interval_plot.create_row_figure("Permutation importance", names)
    rows = np.arange(len(names))
    axes.barh(rows, importances, height=0.62, color=BLUE)
    axes.hlines(rows, importances - margins, importances + margins, color=FOREGROUND, linewidth=1.2)
    loss = "cross-entropy" if run.data_metadata.classes else "RMSE"
    interval_plot.configure_value_axis(axes, "", f"rise in {loss} when shuffled")
    caption = (
        f"Measured on {pluralize(explanation.row_count, f'{split} row')}; lines are 95% intervals. "
        "Correlated inputs can hide each other's importance."
    )
    if len(names) < len(explanation.names):
        caption += f" Shown: the first {len(names)} of {len(explanation.names):,} inputs."
    return CaptionedFigure("importance", figure, caption)


def _draw_effects(run: RunReader, effects: list[InputEffect], split: str) -> CaptionedFigure:
    column_count = min(len(effects), PANEL_COLUMNS)
    row_count = ceil(len(effects) / column_count)
    figure, placeholder = create_figure(
        "Effects of the most important inputs", max(0.6 + PANEL_HEIGHT * row_count, 3.2)
    )
    placeholder.remove()
    has_one_output = len({effect.output_index for effect in effects}) == 1
    panels = figure.subplots(row_count, column_count, sharey=has_one_output, squeeze=False).ravel()
    for index, (axes, effect) in enumerate(zip(panels, effects, strict=False)):
        _draw_effect(axes, effect)
        metric = "accuracy" if run.data_metadata.classes else ""
        configure_axis(axes, "y", effect.predictions, metric, allow_log=False)
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        if not has_one_output or index % column_count == 0:
            axes.set_ylabel(describe_effect_output(run, effect))
    for axes in panels[len(effects) :]:
        axes.remove()
    caption = (
        f"The mean prediction over a sample of {split} rows, with one input set to each value. "
        "This describes the model; it is no evidence of cause."
    )
    return CaptionedFigure("effects", figure, caption)


def _draw_effect(axes: Axes, effect: InputEffect) -> None:
    axes.set_xlabel(format_label(effect.name))
    if effect.kind == "category":
        axes.plot(effect.predictions, "o", color=BLUE, ms=7)
        axes.set_xlim(-0.5, len(effect.values) - 0.5)
        labels = [format_label(value, 14) for value in effect.values]
        set_column_labels(axes, labels, font_size=9.5, axis_width=PANEL_WIDTH)
        return
    axes.plot(effect.values, effect.predictions, "o-", color=BLUE, ms=4)
    if effect.kind == "date":
        ends = (0, -1)
        axes.set_xticks(effect.values[[*ends]], [format_effect_value(effect, end) for end in ends])
        axes.margins(x=0.25)
    else:
        configure_axis(axes, "x", effect.values, allow_log=False)
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
