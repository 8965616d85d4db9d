"""The predictions and scores of trained networks on each split.

Every ensemble score, predictions.csv, the decision threshold, prediction intervals and feature
importance derive from `predict_splits`, and `Ensemble.assign_networks` alone decides which
networks predict which rows.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.backends.selection import iterate_weight_chunks
from nnlab.engine.patterns import Patterns
from nnlab.model.metrics import (
    DEFAULT_RULE,
    DecisionRule,
    compute_pattern_scores,
    compute_scores,
    decode_predictions,
    prefix_split,
)
from nnlab.model.training_setup import TrainingSetup
from nnlab.stats.metrics import Predictions


@dataclass(frozen=True)
class Ensemble:
    """The networks of a run that did not diverge.

    Attributes:
        weights: Shape (networks, weights).
        network_indices: Their rows in results.csv, shape (networks,).
    """

    setup: TrainingSetup
    weights: Array
    network_indices: Array

    def assign_networks(self, split: str, rows: Array) -> Iterator[tuple[Array, Array]]:
        """Partition some rows of a split by the networks that may predict them.

        In a fold ensemble, a validation row is predicted only by the networks that did not train
        on it. If they all diverged, it is left out.

        Yields:
            Ascending positions in `rows`, and the weights (networks, weights) that predict them.
        """
        folds = self.setup.folds
        if folds is None or not is_out_of_fold(self.setup, split):
            yield np.arange(len(rows)), self.weights
            return
        # Networks that hold out the same fold have the same mask.
        masks = folds.get_held_out_mask(self.network_indices, rows)
        networks_by_mask = defaultdict(list)
        for position, mask in enumerate(masks):
            networks_by_mask[mask.tobytes()].append(position)
        for networks in networks_by_mask.values():
            if masks[networks[0]].any():
                yield np.flatnonzero(masks[networks[0]]), self.weights[networks]


@dataclass(frozen=True)
class SplitPredictions:
    """The ensemble's outputs on one split.

    Attributes:
        rows: Row indices of the dataset, shape (patterns,).
        patterns: Those rows, encoded as one set.
        outputs: The mean output of the networks, shape (patterns, outputs).
        pattern_scores: `error`, and `accuracy` or `square`: the mean of the networks' own scores
            on each pattern, shape (patterns,).
    """

    rows: Array
    patterns: Patterns
    outputs: Array
    pattern_scores: dict[str, Array]

    def decode(self, setup: TrainingSetup, rule: DecisionRule = DEFAULT_RULE) -> Predictions:
        """Return the classes, or the values in the data's units, ready to be scored."""
        dataset = setup.dataset
        predictions = decode_predictions(
            setup.encoder,
            self.outputs,
            self.patterns.t[0],
            weights=None if dataset.weights is None else dataset.weights[self.rows],
            groups=None if dataset.split_groups is None else dataset.split_groups[self.rows],
            rule=rule,
        )
        if dataset.values is None:
            return predictions
        # Decoding the encoded targets would round them.
        return replace(predictions, actual=dataset.values[self.rows].T.astype(float))


def is_out_of_fold(setup: TrainingSetup, split: str) -> bool:
    """Return whether each row of a held-out split also trains some of the networks."""
    return split == "validation" and setup.validates_out_of_fold


def predict_splits(ensemble: Ensemble) -> dict[str, SplitPredictions]:
    """Return the ensemble's outputs on each split, in the order train, validation, test."""
    return {split: predict_split(ensemble, split) for split in ensemble.setup.splits}


@np.errstate(all="ignore")
def compute_network_scores(
    setup: TrainingSetup, weights: Array, network_indices: Array, rule: DecisionRule = DEFAULT_RULE
) -> dict[str, Array]:
    """Return the score columns of results.csv for the networks with these weights and indices."""
    scores: dict[str, Array] = {}
    for split in setup.splits:
        objective = setup.get_objective(split, network_indices)
        outputs, errors = objective.compute_outputs_and_errors(weights)
        split_scores = compute_scores(setup.encoder, outputs, errors, objective.patterns, rule)
        scores |= prefix_split(split, split_scores)
    return scores


@np.errstate(all="ignore")
def predict_split(ensemble: Ensemble, split: str) -> SplitPredictions:
    """Return the ensemble's outputs on one split."""
    setup = ensemble.setup
    rows = setup.splits[split]
    objective = setup.get_objective(split)
    patterns = objective.patterns
    outputs = np.zeros((len(rows), setup.encoder.output_count))
    pattern_scores: dict[str, Array] = {}
    is_predicted = np.zeros(len(rows), bool)
    for positions, weights in ensemble.assign_networks(split, rows):
        is_predicted[positions] = True
        subset = objective
        if len(positions) < len(rows):
            subset = objective.with_patterns(patterns.select_rows(positions))
        for chunk in iterate_weight_chunks(subset, weights):
            chunk_outputs, errors = subset.compute_outputs_and_errors(chunk)
            outputs[positions] += chunk_outputs.sum(axis=0, dtype=float).T / len(weights)
            scores = compute_pattern_scores(setup.encoder, chunk_outputs, subset.patterns.t)
            for name, values in ({"error": errors} | scores).items():
                totals = pattern_scores.setdefault(name, np.zeros(len(rows)))
                totals[positions] += values.sum(axis=0, dtype=float) / len(weights)
    if is_predicted.all():
        return SplitPredictions(rows, patterns, outputs, pattern_scores)
    return SplitPredictions(
        rows=rows[is_predicted],
        patterns=patterns.select_rows(np.flatnonzero(is_predicted)),
        outputs=outputs[is_predicted],
        pattern_scores={name: values[is_predicted] for name, values in pattern_scores.items()},
    )
