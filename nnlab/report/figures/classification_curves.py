"""ROC and precision-recall curves of the ensemble."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from nnlab.array_types import Array
from nnlab.report.figures.labels import describe_predictor
from nnlab.report.figures.style import (
    BACKGROUND,
    REFERENCE_LINE,
    SERIES_COLORS,
    CaptionedFigure,
    add_legend,
    configure_axis,
    create_figure,
    format_label,
    format_series_label,
)
from nnlab.report.formatting import format_score, pluralize
from nnlab.report.run_entry import RunEntry
from nnlab.stats.curves import ThresholdCurve, compute_threshold_curve
from nnlab.stats.metrics import ClassPredictions

MIN_PATTERNS = 20
MAX_CURVE_POINTS = 600
MAX_CURVES = 6


class _ClassCurve(NamedTuple):
    """One class against the rest, with the rates at which the run's predictions operate."""

    name: str
    curve: ThresholdCurve
    recall: float
    precision: float
    false_positive_rate: float


def draw_classification_curves(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw the curves of the rarer of two classes, or of the classes with the lowest AUC."""
    scores = entry.scores
    predictions = scores.get_predictions()
    if (
        not isinstance(predictions, ClassPredictions)
        or scores.split == "train"
        or len(predictions) < MIN_PATTERNS
    ):
        return
    names = entry.trained.data_metadata.classes or []
    indices = _select_classes(predictions)
    curves = [_compute_class_curve(predictions, index, names[index]) for index in indices]
    if not curves:
        return
    patterns = pluralize(len(predictions), f"{scores.format_split(scores.split)} pattern")
    source = f"{describe_predictor(entry)} on {patterns}."
    if not predictions.is_binary:
        source += " Each curve is one class against the rest"
        source += f"; these {len(curves)} have the lowest AUC." if len(curves) < len(names) else "."
    yield _draw_roc(curves, float(predictions.compute_score("auc")), source)
    yield _draw_precision_recall(curves, source)


def _select_classes(predictions: ClassPredictions) -> list[int]:
    aucs = predictions.compute_class_aucs()
    if predictions.is_binary:
        return [predictions.minority_index] if np.isfinite(aucs[0]) else []
    hardest = np.argsort(aucs, kind="stable")[:MAX_CURVES]
    return sorted(hardest[np.isfinite(aucs[hardest])].tolist())


def _compute_class_curve(predictions: ClassPredictions, index: int, name: str) -> _ClassCurve:
    actual = predictions.actual[index]
    weights = np.ones(len(actual)) if predictions.weights is None else predictions.weights
    class_scores = predictions.compute_class_scores()
    return _ClassCurve(
        name=format_label(name, 16),
        curve=compute_threshold_curve(predictions.probabilities[index], actual, weights),
        recall=class_scores.recall[index],
        precision=class_scores.precision[index],
        false_positive_rate=np.average(predictions.predicted[index], weights=weights * ~actual),
    )


def _draw_roc(curves: list[_ClassCurve], auc: float, source: str) -> CaptionedFigure:
    figure, axes = create_figure(f"ROC curve: AUC {format_score('auc', auc)}")
    axes.plot([0, 1], [0, 1], **REFERENCE_LINE)
    for item, color in zip(curves, SERIES_COLORS, strict=False):
        x = np.append(0, item.curve.false_positive_rate)
        y = np.append(0, item.curve.recall)
        axes.plot(*_thin_points(x, y), color=color, label=format_series_label(item.name))
        _draw_operating_point(axes, item.false_positive_rate, item.recall, color)
    _configure_axes(axes, curves, x_label="false positive rate", y_label=_label_recall(curves))
    caption = (
        f"{source} The curve runs through all thresholds, and a dot marks the run's own "
        "predictions. Guessing lies on the diagonal."
    )
    return CaptionedFigure("roc", figure, caption)


def _draw_precision_recall(curves: list[_ClassCurve], source: str) -> CaptionedFigure:
    average_precision = np.mean([item.curve.average_precision for item in curves])
    title = "Precision and recall"
    if len(curves) == 1:
        title += f": average precision {average_precision:.3f}"
    figure, axes = create_figure(title)
    for item, color in zip(curves, SERIES_COLORS, strict=False):
        x = np.append(0, item.curve.recall)
        y = np.append(item.curve.precision[0], item.curve.precision)
        label = format_series_label(item.name)
        axes.plot(*_thin_points(x, y), color=color, drawstyle="steps-pre", label=label)
        _draw_operating_point(axes, item.recall, item.precision, color)
    caption = f"{source} A dot marks the run's own predictions."
    if len(curves) == 1:
        axes.axhline(curves[0].curve.precision[-1], **REFERENCE_LINE)
        caption += " Guessing lies on the dashed line."
    _configure_axes(axes, curves, x_label=_label_recall(curves), y_label="precision")
    return CaptionedFigure("precision-recall", figure, caption)


def _label_recall(curves: list[_ClassCurve]) -> str:
    return f"recall of “{curves[0].name}”" if len(curves) == 1 else "recall"


def _thin_points(x: Array, y: Array) -> tuple[Array, Array]:
    """Keep at most MAX_CURVE_POINTS points, evenly spaced along the curve."""
    if len(x) <= MAX_CURVE_POINTS:
        return x, y
    lengths = np.append(0, np.hypot(np.diff(x), np.diff(y)).cumsum())
    indices = np.searchsorted(lengths, np.linspace(0, lengths[-1], MAX_CURVE_POINTS))
    return x[indices], y[indices]


def _draw_operating_point(axes: Axes, x: float, y: float, color: str) -> None:
    axes.plot(x, y, "o", color=color, ms=9, mec=BACKGROUND, mew=1.2, clip_on=False, zorder=3)


def _configure_axes(axes: Axes, curves: list[_ClassCurve], x_label: str, y_label: str) -> None:
    configure_axis(axes, "x", np.array([0.0, 1.0]), "accuracy")
    configure_axis(axes, "y", np.array([0.0, 1.0]), "accuracy")
    axes.set(xlim=(-0.01, 1.02), ylim=(0, 1.02), xlabel=x_label, ylabel=y_label)
    if len(curves) > 1:
        add_legend(axes)
