"""The tables that evaluate one run: by split, metric, class, target and input."""

import math

import numpy as np

from nnlab.array_types import Array
from nnlab.report.formatting import (
    MISSING_VALUE,
    capitalize_first,
    format_interval,
    format_metric_name,
    format_number,
    format_percent,
    format_score,
    pluralize,
    strip_control_characters,
    truncate_middle,
)
from nnlab.report.run_scores import FileScores, RunScores
from nnlab.report.tables.base import Column, Table
from nnlab.runs.explanation import Explanation, InputEffect, read_explanation
from nnlab.runs.format import SPLITS
from nnlab.runs.reader import RunReader
from nnlab.stats.metrics import ClassPredictions, Predictions, ValuePredictions

MAX_ROWS = 20
MAX_INPUTS = 10
MAX_NAME_LENGTH = 24


def build_score_table(scores: RunScores) -> Table | None:
    """Return a table with a row for each split, or None if every network diverged."""
    results = scores.run.network_results
    if not results.not_diverged.any():
        return None
    metric = scores.primary_metric
    if f"train_{metric}" not in results.scores:
        metric = "accuracy"
    splits = [split for split in SPLITS if f"{split}_{metric}" in results.scores]
    names = [f"{split}_{metric}" for split in splits]
    values = [results.scores[name][results.not_diverged] for name in names]
    losses = [results.scores[f"{split}_error"][results.not_diverged].mean() for split in splits]
    sizes = scores.run.data_metadata.split_sizes

    def build_column(name: str, numbers: list[float]) -> Column:
        return Column(name, [format_score(metric, number) for number in numbers])

    columns = [
        Column("patterns", [f"{sizes.get(split, sizes['train']):,}" for split in splits]),
        Column("loss", [format_score("error", loss) for loss in losses]),
        build_column(format_metric_name(metric), [part.mean() for part in values]),
    ]
    if scores.is_ensemble:
        columns.append(build_column("± sd", [part.std(ddof=1) for part in values]))
        columns.append(build_column("ensemble", list(map(scores.get_ensemble_score, names))))
    columns.append(build_column("baseline", list(map(scores.get_baseline, names))))
    notes = []
    if results.diverged_count:
        notes.append(f"Scores are of the {results.not_diverged.sum():,} that did not diverge.")
    return Table(
        title="Scores",
        names=[Column("", list(map(scores.format_split, splits)), is_text=True)],
        scores=[column for column in columns if set(column.cells) != {MISSING_VALUE}],
        notes=notes,
    )


def build_evaluation_tables(scores: RunScores) -> list[Table]:
    """Return the tables of metrics, of classes or targets, and of inputs that the run supports."""
    predictions = scores.get_predictions()
    if predictions is None or (scores.split == "train" and scores.run.data_metadata.is_boolean):
        return []
    tables = [
        _build_metric_table(scores, predictions),
        build_output_table(scores.run, predictions, scores.format_split(scores.split)),
    ]
    if not isinstance(scores, FileScores) and (explanation := read_explanation(scores.run)):
        tables.append(_build_importance_table(scores, explanation))
        tables.append(_build_effect_table(scores.run, explanation.effects))
    return [table for table in tables if table]


def build_output_table(run: RunReader, predictions: Predictions, split: str) -> Table | None:
    """Return a table with a row for each class or target; None for a single target."""
    data = run.data_metadata
    if isinstance(predictions, ClassPredictions):
        return _build_class_table(predictions, data.classes or [], split)
    assert isinstance(predictions, ValuePredictions)
    target_count = len(predictions.actual)
    if target_count == 1:
        return None
    names = data.target_names or []
    if len(names) != target_count:
        names = [f"target {number}" for number in range(1, target_count + 1)]
    return _build_target_table(predictions, names, split)


def format_effect_value(effect: InputEffect, index: int) -> str:
    """Format one of the input values at which an effect was measured."""
    value = effect.values[index]
    if effect.kind == "category":
        return truncate_middle(strip_control_characters(value), 18)
    if effect.kind == "date":
        return str(np.datetime64(math.floor(value), "D"))
    return format_number(value)


def describe_effect_output(run: RunReader, effect: InputEffect) -> str:
    """Name the class probability or target that an effect predicts."""
    data = run.data_metadata
    names = data.classes or data.target_names or []
    name = names[effect.output_index] if effect.output_index < len(names) else "target"
    name = truncate_middle(strip_control_characters(name), 16)
    return f"P({name})" if data.classes else name


def _build_metric_table(scores: RunScores, predictions: Predictions) -> Table:
    metrics = predictions.metrics
    names = [f"{scores.split}_{metric}" for metric in metrics]
    columns = [
        Column(
            "ensemble" if scores.is_ensemble else "network",
            [format_interval(name, scores.estimate_ensemble_score(name)) for name in names],
        ),
        Column("baseline", [format_score(name, scores.get_baseline(name)) for name in names]),
        Column("linear", [format_score(name, scores.get_linear_baseline(name)) for name in names]),
    ]
    columns = [column for column in columns if set(column.cells) != {MISSING_VALUE}]
    notes = []
    if scores.split != "train":
        notes.append("Brackets hold 95% intervals. The baseline is a constant prediction.")
    if columns and columns[-1].name == "linear":
        model = "logistic" if isinstance(predictions, ClassPredictions) else "ridge"
        notes.append(f"Linear is {model} regression on the same inputs.")
    return Table(
        title=f"{capitalize_first(scores.format_split(scores.split))} metrics",
        names=[Column("metric", list(map(format_metric_name, metrics)), is_text=True)],
        scores=columns,
        notes=notes,
    )


def _build_class_table(predictions: ClassPredictions, classes: list[str], split: str) -> Table:
    class_scores = predictions.compute_class_scores()
    rows = np.sort(np.argsort(class_scores.f1, kind="stable")[:MAX_ROWS])
    notes = []
    if len(rows) < len(classes):
        notes.append(f"The {len(rows)} of {len(classes):,} classes with the lowest F1.")
    return Table(
        title=f"{capitalize_first(split)} scores by class",
        names=[_build_name_column("class", classes, rows)],
        scores=[
            Column("patterns", [f"{count:,}" for count in predictions.actual.sum(axis=1)[rows]]),
            Column("recall", list(map(format_percent, class_scores.recall[rows]))),
            Column("precision", list(map(format_percent, class_scores.precision[rows]))),
            Column("F1", [format_score("f1", score) for score in class_scores.f1[rows]]),
        ],
        notes=notes,
    )


def _build_target_table(predictions: ValuePredictions, names: list[str], split: str) -> Table:
    targets = [predictions.select_target(index) for index in range(len(names))]
    r2_scores = np.array([target.compute_score("r2") for target in targets])
    rows = np.sort(np.argsort(r2_scores, kind="stable")[:MAX_ROWS])
    columns = [
        Column(
            format_metric_name(metric),
            [format_score(metric, float(targets[row].compute_score(metric))) for row in rows],
        )
        for metric in predictions.metrics
    ]
    notes = []
    if len(rows) < len(names):
        notes.append(f"The {len(rows)} of {len(names):,} targets with the lowest R².")
    unpredicted = [names[row] for row in rows if targets[row].estimate_score("r2").low <= 0]
    if unpredicted:
        listed = strip_control_characters(", ".join(unpredicted))
        notes.append(f"Not clearly better than a constant prediction: {listed}.")
    return Table(
        title=f"{capitalize_first(split)} scores by target",
        names=[_build_name_column("target", names, rows)],
        scores=columns,
        notes=notes,
    )


def _build_importance_table(scores: RunScores, explanation: Explanation) -> Table:
    rows = np.arange(min(len(explanation.names), MAX_INPUTS))
    # Three significant digits for the largest, and as many decimals for the others.
    largest = float(np.abs(explanation.importances).max()) or 1
    decimals = min(max(2 - math.floor(math.log10(largest)), 0), 12)

    def format_values(values: Array) -> list[str]:
        return [f"{round(value, decimals) + 0.0:,.{decimals}f}" for value in values[rows].tolist()]

    loss = "cross-entropy" if scores.run.data_metadata.classes else "RMSE"
    sample = pluralize(explanation.row_count, f"{scores.format_split(explanation.split)} row")
    notes = [f"Importance is the rise in {loss} when an input is shuffled, on {sample}."]
    if hidden_count := len(explanation.names) - len(rows):
        notes.append(f"{pluralize(hidden_count, 'more input')} in evidence.npz.")
    return Table(
        title="Permutation importance",
        names=[_build_name_column("input", explanation.names, rows)],
        scores=[
            Column("importance", format_values(explanation.importances)),
            Column("± se", format_values(explanation.standard_errors)),
        ],
        notes=notes,
    )


def _build_effect_table(run: RunReader, effects: list[InputEffect]) -> Table | None:
    """Give each input's lowest and highest mean prediction, with its value at each."""
    if not effects:
        return None
    format_prediction = format_percent if run.data_metadata.classes else format_number
    columns = []
    for name, find_index in (("lowest", np.argmin), ("highest", np.argmax)):
        points = [(effect, int(find_index(effect.predictions))) for effect in effects]
        columns += [
            Column(
                name, [format_prediction(effect.predictions[index]) for effect, index in points]
            ),
            Column("at", [format_effect_value(*point) for point in points], is_text=True),
        ]
    names = [_build_name_column("input", [e.name for e in effects], np.arange(len(effects)))]
    outputs = [describe_effect_output(run, effect) for effect in effects]
    subject = outputs[0]
    if len(set(outputs)) > 1:
        subject = "the prediction"
        names.append(Column("output", outputs, is_text=True))
    return Table(
        title=f"Effects on {subject}",
        names=names,
        scores=columns,
        notes=["The mean prediction, with one input set to each of a range of its values."],
    )


def _build_name_column(header: str, names: list[str], rows: Array) -> Column:
    cells = [truncate_middle(strip_control_characters(names[row]), MAX_NAME_LENGTH) for row in rows]
    return Column(header, cells, is_text=True)
