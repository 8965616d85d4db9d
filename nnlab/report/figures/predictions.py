"""Predictions against targets: confusion matrix, calibration curve and scatter plot."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from nnlab.report.figures.labels import count_ensemble_networks, describe_predictor
from nnlab.report.figures.style import (
    BACKGROUND,
    BLUE,
    HEIGHT,
    REFERENCE_LINE,
    CaptionedFigure,
    configure_axis,
    create_figure,
    draw_cells,
    format_label,
    set_column_labels,
)
from nnlab.report.formatting import capitalize_first, format_number, format_percent, pluralize
from nnlab.report.run_entry import RunEntry
from nnlab.stats.intervals import compute_wilson_interval
from nnlab.stats.metrics import ClassPredictions

MAX_CLASSES = 24
MAX_TARGETS = 4
MAX_POINTS = 1500
MIN_PATTERNS_PER_BIN = 15


def draw_predictions(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw the ensemble's predictions on the run's last split."""
    data = entry.trained.data_metadata
    diagnostics = entry.trained.diagnostics or {}
    if "actual" not in diagnostics or (data.is_boolean and entry.split == "train"):
        return
    pattern_count = len(diagnostics["actual"])
    actual = diagnostics["actual"].reshape(pattern_count, -1)
    predicted = diagnostics["predicted"].reshape(pattern_count, -1)
    split = entry.scores.format_split(entry.split)
    source = f"{describe_predictor(entry)} on {pluralize(pattern_count, f'{split} pattern')}."
    is_ensemble = count_ensemble_networks(entry) > 1
    title_prefix = "Ensemble" if is_ensemble else capitalize_first(split)
    if data.task == "values":
        names = data.target_names or [f"target {i + 1}" for i in range(actual.shape[1])]
        for index, name in enumerate(names[:MAX_TARGETS]):
            scatter = _draw_scatter(
                actual[:, index], predicted[:, index], name, title_prefix, source
            )
            yield scatter._replace(name=f"predicted-{index + 1}") if len(names) > 1 else scatter
    elif actual.shape[1] == 1:
        classes = data.classes or []
        yield _draw_confusion_matrix(actual[:, 0], predicted[:, 0], classes, title_prefix, source)
        predictions = entry.scores.get_predictions()
        if isinstance(predictions, ClassPredictions) and pattern_count >= 2 * MIN_PATTERNS_PER_BIN:
            yield _draw_calibration(predictions, classes, source)


def _draw_confusion_matrix(
    actual: np.ndarray, predicted: np.ndarray, classes: list[str], title_prefix: str, source: str
) -> CaptionedFigure:
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (actual.astype(int), predicted.astype(int)), 1)
    row_fractions = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    error_counts = counts.sum(0) + counts.sum(1) - 2 * counts.diagonal()
    displayed = np.sort(np.argsort(-error_counts, kind="stable")[:MAX_CLASSES])
    accuracy = format_percent(np.trace(counts) / len(actual))
    figure, axes = create_figure(
        f"{title_prefix} confusion matrix: {accuracy} correct",
        HEIGHT if len(displayed) <= 8 else 5.4,
    )
    font_size = min(13, 170 / len(displayed))
    cells = np.ix_(displayed, displayed)
    draw_cells(axes, row_fractions[cells])
    for (row, column), count in np.ndenumerate(counts[cells]):
        if count:
            text = axes.text(column, row, str(count), ha="center", va="center", size=font_size)
            text.set_in_layout(False)
    names = [format_label(classes[index], 16) for index in displayed]
    set_column_labels(axes, names, font_size=min(font_size, 10.5))
    axes.set_yticks(range(len(names)), names, size=min(font_size, 10.5))
    axes.set(xlabel="predicted", ylabel="actual")
    caption = f"{source} Shading is the fraction of each actual class."
    if len(displayed) < len(classes):
        caption += f" These are the {len(displayed)} most confused of {len(classes):,} classes."
    return CaptionedFigure("confusion", figure, caption)


def _draw_calibration(
    predictions: ClassPredictions, classes: list[str], source: str
) -> CaptionedFigure:
    figure, axes = create_figure("Calibration")
    probabilities = predictions.probabilities
    if predictions.is_binary:
        class_index = predictions.minority_index
        confidence = probabilities[class_index]
        outcomes = predictions.actual[class_index]
        name = format_label(classes[class_index], 16)
        axes.set(xlabel=f"predicted probability of “{name}”", ylabel=f"fraction that are “{name}”")
    else:
        confidence = probabilities.max(axis=0)
        outcomes = probabilities.argmax(axis=0) == predictions.actual.argmax(axis=0)
        axes.set(xlabel="probability given to the predicted class", ylabel="fraction correct")
    bin_count = 10 if len(predictions) >= 40 * MIN_PATTERNS_PER_BIN else 5
    bin_indices = np.minimum((confidence * bin_count).astype(int), bin_count - 1)
    bin_masks = [bin_indices == index for index in np.unique(bin_indices)]
    x = [confidence[mask].mean() for mask in bin_masks]
    intervals = [compute_wilson_interval(outcomes[mask].sum(), mask.sum()) for mask in bin_masks]
    y, low, high = np.array(intervals).T
    axes.plot([0, 1], [0, 1], **REFERENCE_LINE)
    axes.vlines(x, low, high, color=BLUE, alpha=0.45)
    sizes = [25 + 200 * mask.mean() for mask in bin_masks]
    axes.scatter(x, y, sizes, color=BLUE, edgecolor=BACKGROUND, zorder=3, clip_on=False)
    configure_axis(axes, "x", y, "accuracy")
    configure_axis(axes, "y", y, "accuracy")
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
    caption = (
        f"{source} Calibrated probabilities lie on the diagonal. "
        "Larger points hold more patterns; bars are 95% intervals."
    )
    return CaptionedFigure("calibration", figure, caption)


def _draw_scatter(
    actual: np.ndarray, predicted: np.ndarray, target_name: str, title_prefix: str, source: str
) -> CaptionedFigure:
    rmse = float(np.sqrt(np.mean((actual - predicted) ** 2)))
    figure, axes = create_figure(f"{title_prefix} predictions: RMSE {format_number(rmse)}")
    limits = np.array([min(actual.min(), predicted.min()), max(actual.max(), predicted.max())])
    axes.plot(limits, limits, **REFERENCE_LINE)
    stride = ceil(len(actual) / MAX_POINTS)
    marker_size = 6 if len(actual) < 300 else 3.5
    axes.plot(
        actual[::stride], predicted[::stride], "o", color=BLUE, ms=marker_size, mew=0, alpha=0.6
    )
    configure_axis(axes, "x", limits, allow_log=False)
    configure_axis(axes, "y", limits, allow_log=False)
    name = format_label(target_name)
    axes.set(xlabel=f"actual {name}", ylabel=f"predicted {name}")
    caption = f"{source} Exact predictions lie on the line."
    if stride > 1:
        caption += f" One pattern in {stride} is drawn."
    return CaptionedFigure("predicted", figure, caption)
