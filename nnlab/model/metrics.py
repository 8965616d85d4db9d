"""Network outputs as predictions that can be scored, and the score columns of results.csv."""

from dataclasses import dataclass

import numpy as np

from nnlab.array_types import Array
from nnlab.data import Encoder
from nnlab.engine.classification import ClassificationRule
from nnlab.engine.patterns import Patterns
from nnlab.stats.metrics import ClassPredictions, Predictions, ValuePredictions


@dataclass(frozen=True)
class DecisionRule:
    """How probabilities become classes, and what a wrong class costs.

    Attributes:
        threshold: The second of two classes is predicted where its probability exceeds this.
            If None, the most probable class is predicted.
        costs: The cost of misclassifying a pattern of each actual class, shape (classes,).
    """

    threshold: float | None = None
    costs: Array | None = None

    def select_classes(self, probabilities: Array) -> Array:
        """Convert probabilities (..., classes) of exclusive classes to class indices (...)."""
        if probabilities.shape[-1] != 2:
            return probabilities.argmax(axis=-1)
        threshold = 0.5 if self.threshold is None else self.threshold
        return (probabilities[..., 1] > threshold).astype(np.int64)


DEFAULT_RULE = DecisionRule()


def create_classification_rule(encoder: Encoder) -> ClassificationRule | None:
    """Return the rule that turns outputs into classes during training, or None for regression."""
    if encoder.task != "classes":
        return None
    return ClassificationRule(
        sum(encoder.levels) / 2, encoder.exclusive and encoder.output_count > 1
    )


def decode_predictions(
    encoder: Encoder,
    outputs: Array,
    targets: Array,
    *,
    weights: Array | None = None,
    groups: Array | None = None,
    rule: DecisionRule = DEFAULT_RULE,
) -> Predictions:
    """Convert outputs and encoded targets to classes, or to values in the data's units.

    Args:
        encoder: The encoder of the targets.
        outputs: Shape (..., patterns, outputs).
        targets: The same, or broadcastable to it.
        weights: Shape (..., patterns).
        groups: Shape (patterns,).
        rule: Applies to classification.
    """
    if encoder.task != "classes":
        return ValuePredictions(
            actual=encoder.inverse_transform_targets(targets).mT,
            predicted=encoder.decode_values(outputs).mT,
            weights=weights,
            groups=groups,
        )
    probabilities = encoder.decode_probabilities(outputs)
    target_probabilities = encoder.decode_probabilities(targets)
    if encoder.exclusive:
        classes = np.arange(probabilities.shape[-1])[:, None]
        actual = target_probabilities.argmax(axis=-1)[..., None, :] == classes
        predicted = rule.select_classes(probabilities)[..., None, :] == classes
    else:
        actual = target_probabilities.mT > 0.5
        predicted = probabilities.mT > 0.5
    return ClassPredictions(
        actual=actual,
        predicted=predicted,
        probabilities=probabilities.mT,
        is_exclusive=encoder.exclusive,
        costs=rule.costs,
        weights=weights,
        groups=groups,
    )


@np.errstate(all="ignore")
def compute_scores(
    encoder: Encoder,
    outputs: Array,
    errors: Array,
    patterns: Patterns,
    rule: DecisionRule = DEFAULT_RULE,
) -> dict[str, Array]:
    """Score each network, weighting each pattern by `patterns.weights`.

    Class weights are part of the loss, but of no metric: they would turn accuracy into balanced
    accuracy.

    Args:
        encoder: The encoder of the targets.
        outputs: Shape (networks, outputs, patterns).
        errors: The loss of each pattern, shape (networks, patterns).
        patterns: The patterns that gave `outputs`.
        rule: Applies to classification.

    Returns:
        `error` and every metric of the task, each of shape (networks,).
    """
    predictions = decode_predictions(
        encoder, outputs.mT, patterns.t, weights=encoder.get_row_weights(patterns), rule=rule
    )
    weights = patterns.weights
    if weights is None:
        mean_errors = errors.mean(axis=1, dtype=float)
    else:
        mean_errors = (errors * weights).sum(axis=1, dtype=float) / weights.sum(axis=1, dtype=float)
    return {"error": mean_errors} | predictions.compute_scores()


def compute_pattern_scores(encoder: Encoder, outputs: Array, targets: Array) -> dict[str, Array]:
    """Score each network on each pattern.

    Args:
        encoder: The encoder of the targets.
        outputs: Shape (networks, outputs, patterns).
        targets: Shape (sets, patterns, outputs), encoded.

    Returns:
        `accuracy`, or `square`, the squared residual in the targets' units: (networks, patterns).
    """
    if rule := create_classification_rule(encoder):
        return {"accuracy": rule.find_correct(outputs, targets)}
    predictions = decode_predictions(encoder, outputs.mT, targets)
    return {"square": np.square(predictions.predicted - predictions.actual).mean(axis=1)}


def prefix_split[T](split: str, scores: dict[str, T]) -> dict[str, T]:
    """Rename scores to their `<split>_<metric>` columns of results.csv."""
    return {f"{split}_{metric}": score for metric, score in scores.items()}
