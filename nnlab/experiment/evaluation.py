"""The evaluation of a trained ensemble, as the contents of the run's files."""

from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.data import Dataset
from nnlab.model.decision import fit_decision_rule
from nnlab.model.held_out import (
    Ensemble,
    compute_network_scores,
    is_out_of_fold,
    predict_splits,
)
from nnlab.model.importance import explain_inputs
from nnlab.model.linear_baseline import compute_linear_scores
from nnlab.model.metrics import prefix_split
from nnlab.runs.explanation import serialize_explanation
from nnlab.runs.predictions import serialize_split
from nnlab.stats.metrics import ClassPredictions, Predictions

# The number of networks that are scored at a time.
RESCORING_CHUNK_SIZE = 64
PROBABILITY_DECIMALS = 6


class Evaluation:
    """Evaluates an ensemble on each split of its data.

    Attributes:
        rule: The decision rule, with its threshold selected.
        predictions: The ensemble's predictions under that rule, by split.
    """

    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble = ensemble
        self.setup = ensemble.setup
        self.splits = predict_splits(ensemble)
        self.rule = fit_decision_rule(self.setup, self.splits)
        self.predictions = {
            split: outputs.decode(self.setup, self.rule) for split, outputs in self.splits.items()
        }

    def rescore_networks(self, results: dict[str, Array]) -> dict[str, Array]:
        """Return the columns of results.csv with each network scored at the rule's threshold."""
        if self.rule.threshold is None:
            return results
        network_count = len(next(iter(results.values())))
        columns: dict[str, Array] = {}
        for start in range(0, len(self.ensemble.weights), RESCORING_CHUNK_SIZE):
            chunk = slice(start, start + RESCORING_CHUNK_SIZE)
            indices = self.ensemble.network_indices[chunk]
            weights = self.ensemble.weights[chunk]
            scores = compute_network_scores(self.setup, weights, indices, self.rule)
            for name, values in scores.items():
                columns.setdefault(name, np.full(network_count, np.nan))[indices] = values
        return results | columns

    def compute_ensemble_scores(self) -> dict[str, float]:
        """Score the mean of the networks' outputs, by results.csv column name."""
        scores: dict[str, Any] = {}
        for split, predictions in self.predictions.items():
            scores |= prefix_split(split, predictions.compute_scores())
        return scores

    def compute_linear_scores(self) -> dict[str, float]:
        return compute_linear_scores(self.setup, self.splits, self.rule)

    def compute_baseline_costs(self) -> dict[str, float]:
        """Score the one class that costs least to predict for every training pattern."""
        costs = self.rule.costs
        if costs is None:
            return {}

        def compute_class_costs(predictions: Predictions) -> Array:
            return costs * np.average(predictions.actual, axis=1, weights=predictions.weights)

        # Predicting one class misclassifies all of the other.
        misclassified = compute_class_costs(self.predictions["train"]).argmin()
        return {
            f"{split}_cost": compute_class_costs(predictions)[misclassified]
            for split, predictions in self.predictions.items()
        }

    def get_summary_fields(self) -> dict[str, Any]:
        """Return those fields of `ResultSummary` that apply only to some runs."""
        fields: dict[str, Any] = {}
        if self.rule.threshold is not None:
            fields["threshold"] = self.rule.threshold
        if self.rule.costs is not None:
            fields["costs"] = self.rule.costs.tolist()
        if is_out_of_fold(self.setup, "validation"):
            fields["is_fold_ensemble"] = True
        return fields

    def compute_prediction_arrays(self) -> dict[str, Any]:
        """Return the arrays of evidence.npz that describe the predictions."""
        last_split = list(self.splits)[-1]
        prefixes = {"validation": "validation."} if "validation" in self.splits else {}
        prefixes[last_split] = ""
        arrays: dict[str, Any] = {"split": last_split}
        for split, prefix in prefixes.items():
            stored = serialize_split(self.predictions[split], self.splits[split].pattern_scores)
            arrays |= {prefix + name: array for name, array in stored.items()}
        return arrays

    def compute_explanation_arrays(self) -> dict[str, Any]:
        """Return the arrays of evidence.npz that describe the inputs' importance and effects."""
        explanation = explain_inputs(self.ensemble, self.splits)
        return serialize_explanation(explanation) if explanation else {}

    def build_prediction_columns(self) -> dict[str, Array]:
        """Return the columns of predictions.csv, in row order; none if no row is held out."""
        splits = [split for split in self.splits if split != "train"]
        if not splits:
            return {}
        dataset = self.setup.dataset
        parts = [
            {"split": np.full(len(self.predictions[split]), split)}
            | _format_predictions(dataset, self.predictions[split])
            for split in splits
        ]
        rows = np.concatenate([self.splits[split].rows for split in splits])
        order = np.argsort(rows, kind="stable")
        rows = rows[order]
        columns = {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}
        identifiers = dict(dataset.identifiers)
        if dataset.row_names is not None and not identifiers:
            identifiers["name"] = np.array(dataset.row_names)
        leading = {"row": rows + 1 if dataset.row_numbers is None else dataset.row_numbers[rows]}
        for name, values in identifiers.items():
            while name in columns or name in leading:
                name += "_"
            leading[name] = values[rows]
        return leading | columns


def _format_predictions(dataset: Dataset, predictions: Predictions) -> dict[str, Array]:
    values = {"actual": predictions.actual, "predicted": predictions.predicted}
    if not isinstance(predictions, ClassPredictions):
        names = dataset.target_names
        return {
            f"{role}_{name}" if len(names) > 1 else role: array[index]
            for index, name in enumerate(names)
            for role, array in values.items()
        }
    classes = np.array(dataset.classes)
    columns = {}
    for role, indicators in values.items():
        if predictions.is_exclusive:
            columns[role] = classes[indicators.argmax(axis=0)]
        else:
            columns[role] = np.array([" ".join(classes[mask]) for mask in indicators.T])
    # Rounding to 0 or 1 would make a log loss infinite.
    margin = 10**-PROBABILITY_DECIMALS
    probabilities = predictions.probabilities.clip(margin, 1 - margin).round(PROBABILITY_DECIMALS)
    return columns | {f"p_{name}": row for name, row in zip(classes, probabilities, strict=True)}
