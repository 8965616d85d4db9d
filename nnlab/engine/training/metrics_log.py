"""The points of the learning curves: their columns, their epochs and their values."""

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.classification import ClassificationRule
from nnlab.engine.objective import Objective

COLUMNS = (
    "network",
    "epoch",
    "evaluations",
    "train_error",
    "train_accuracy",
    "validation_error",
    "validation_accuracy",
)


def get_next_log_epoch(epoch: Array, interval: int | None) -> Array:
    """Without an interval, epochs grow by 25% a point, so a million epochs give sixty points."""
    return epoch + (interval or np.maximum(epoch // 4, 1))


def compute_metrics(
    objective: Objective | None, weights: Array, classification_rule: ClassificationRule | None
) -> tuple[Array, Array]:
    """Return each network's mean error and accuracy on one split, with NaN where undefined."""
    undefined = np.full(len(weights), np.nan)
    if objective is None:
        return undefined, undefined
    outputs, errors = objective.compute_outputs_and_errors(weights)
    patterns = objective.patterns
    mean_error = patterns.average_values(errors)
    if classification_rule is None:
        return mean_error, undefined
    is_correct = classification_rule.find_correct(outputs, patterns.t)
    return mean_error, patterns.average_values(is_correct)
