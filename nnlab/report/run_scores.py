"""The scores of a run's ensemble and baselines, and the choice of its primary metric."""

import math
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from nnlab.array_types import Array
from nnlab.errors import InputError
from nnlab.runs.format import SPLITS
from nnlab.runs.predictions import StoredSplit, read_splits
from nnlab.runs.reader import RunReader
from nnlab.stats.intervals import Estimate
from nnlab.stats.metrics import ClassPredictions, Predictions, is_higher_better

# Classes are imbalanced if the commonest has at least this many times the rows of the rarest.
IMBALANCE_RATIO = 4
# A constant prediction's score on these does not depend on the data.
_CONSTANT_SCORES = {"auc": 0.5}


class RunScores:
    """The ensemble's predictions and scores, for a run that holds trained networks.

    Attributes:
        split: The split of the primary metric: test, else validation, else train.
    """

    def __init__(self, run: RunReader) -> None:
        self.run = run
        columns = run.network_results.scores
        self.split = [split for split in SPLITS if f"{split}_error" in columns][-1]

    @cached_property
    def stored_splits(self) -> dict[str, StoredSplit]:
        return read_splits(self.run)

    @property
    def is_ensemble(self) -> bool:
        """Whether more than one network contributes to the predictions."""
        return int(self.run.network_results.not_diverged.sum()) > 1

    @cached_property
    def primary_metric(self) -> str:
        """The metric, without a split, that the summary and comparisons lead with."""
        if self.run.result_summary.costs:
            return "cost"
        if metric := (self.run.config.get("decision") or {}).get("metric"):
            return str(metric)
        return self.default_metric

    @cached_property
    def default_metric(self) -> str:
        """The metric that suits the data, whatever the run's decision rule."""
        data = self.run.data_metadata
        if data.task != "classes":
            return "rmse"
        if not data.is_boolean and is_imbalanced(self.get_predictions()):
            return "balanced_accuracy"
        return "accuracy"

    def get_predictions(self, split: str | None = None) -> Predictions | None:
        """Return the ensemble's predictions on a split, by default the primary one."""
        stored = self.stored_splits.get(split or self.split)
        return stored.predictions if stored else None

    def get_ensemble_score(self, column: str) -> float:
        """Return the ensemble's score, such as `test_auc`; NaN if it is unknown.

        A score that an earlier version did not store is computed from its stored predictions.
        """
        if column in self.run.result_summary.ensemble:
            return self.run.result_summary.ensemble[column]
        return self._score_predictions(column)

    def get_network_scores(self, column: str) -> Array | None:
        """Return a column of results.csv, or None if the run has no such column."""
        return self.run.network_results.scores.get(column)

    def estimate_ensemble_score(self, column: str) -> Estimate:
        """Return the ensemble's score, with its 95% interval if the split is held out."""
        split, _, metric = column.partition("_")
        predictions = self.get_predictions(split)
        if split == "train" or predictions is None or metric not in predictions.metrics:
            return Estimate(self.get_ensemble_score(column))
        return predictions.estimate_score(metric)

    def get_baseline(self, column: str) -> float:
        """Return the score of the best constant prediction; NaN if it is unknown."""
        baseline = self.run.result_summary.baseline
        if column in baseline:
            return baseline[column]
        split, _, metric = column.partition("_")
        predictions = self.get_predictions(split)
        if not isinstance(predictions, ClassPredictions) or not predictions.is_exclusive:
            return math.nan
        if metric == "balanced_accuracy":
            return 1 / np.count_nonzero(predictions.actual.any(axis=1))
        return _CONSTANT_SCORES.get(metric, math.nan)

    def get_linear_baseline(self, column: str) -> float:
        """Return the score of linear or logistic regression; NaN if it is unknown."""
        return self.run.result_summary.linear_baseline.get(column, math.nan)

    def format_split(self, split: str) -> str:
        is_out_of_fold = split == "validation" and self.run.result_summary.is_fold_ensemble
        return "out-of-fold" if is_out_of_fold else split

    def _score_predictions(self, column: str) -> float:
        split, _, metric = column.partition("_")
        predictions = self.get_predictions(split)
        if predictions is None or metric not in predictions.metrics:
            return math.nan
        return float(predictions.compute_score(metric))


class FileScores(RunScores):
    """The scores of a run's ensemble on a separate file, which replaces its test split."""

    def __init__(self, run: RunReader, path: Path) -> None:
        from nnlab.model.predictor import Predictor

        super().__init__(run)
        self.split = "test"
        self.path = path
        prediction = Predictor.from_run(run).predict(path)
        if prediction.scored_predictions is None:
            targets = ", ".join(run.data_metadata.target_names or [])
            raise InputError(f"{path} has no rows with a known target; expected {targets}.")
        self.messages = prediction.warnings
        self.predictions = prediction.scored_predictions

    @cached_property
    def stored_splits(self) -> dict[str, StoredSplit]:
        return {"test": StoredSplit(self.predictions, pattern_scores={}, groups=None)}

    def get_network_scores(self, column: str) -> Array | None:
        return None

    def get_ensemble_score(self, column: str) -> float:
        return self._score_predictions(column)

    def get_baseline(self, column: str) -> float:
        """Return the score of the best constant prediction on the file itself."""
        predictions = self.predictions
        metric = column.removeprefix("test_")
        if metric not in predictions.metrics:
            return math.nan
        actual = predictions.actual
        if not isinstance(predictions, ClassPredictions):
            average = np.median(actual, axis=1) if metric == "mae" else actual.mean(axis=1)
            constant = np.broadcast_to(average[:, None], actual.shape)
            return float(replace(predictions, predicted=constant).compute_score(metric))
        frequencies = actual.mean(axis=1, keepdims=True)
        if metric == "cost" and predictions.costs is not None:
            frequencies = frequencies * predictions.costs[:, None]
        is_predicted = frequencies > 0.5
        if predictions.is_exclusive:
            is_predicted = np.arange(len(actual))[:, None] == frequencies.argmax()
        constant = np.broadcast_to(is_predicted, actual.shape)
        baseline = replace(predictions, predicted=constant, probabilities=constant)
        return float(baseline.compute_score(metric))

    def get_linear_baseline(self, column: str) -> float:
        return math.nan


def is_imbalanced(predictions: Predictions | None) -> bool:
    """Return whether accuracy could be high although a class is never predicted."""
    if not isinstance(predictions, ClassPredictions) or not predictions.is_exclusive:
        return False
    counts = predictions.actual.sum(axis=1)
    counts = counts[counts > 0]
    return bool(counts.max() >= IMBALANCE_RATIO * counts.min())


def is_better(metric: str, score: float, reference: float) -> bool:
    """Return whether `score` is better than `reference` by more than rounding error."""
    if math.isclose(score, reference, rel_tol=1e-6):
        return False
    return score > reference if is_higher_better(metric) else score < reference
