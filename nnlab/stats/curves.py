"""The points of ROC and precision-recall curves, and the placements that give the AUC."""

from typing import NamedTuple

import numpy as np

from nnlab.array_types import Array


class ThresholdCurve(NamedTuple):
    """The rates at each distinct score, from the highest down; each of shape (thresholds,)."""

    recall: Array
    precision: Array
    false_positive_rate: Array

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision)


def compute_threshold_curve(scores: Array, is_positive: Array, weights: Array) -> ThresholdCurve:
    """Predict the positive class at and above each score. All arguments have shape (patterns,)."""
    order = np.argsort(-scores, kind="stable")
    order = order[weights[order] > 0]
    is_last_of_tie = np.diff(scores[order], append=-np.inf) != 0
    true_positives = (weights * is_positive)[order].cumsum()[is_last_of_tie]
    false_positives = (weights * ~is_positive)[order].cumsum()[is_last_of_tie]
    return ThresholdCurve(
        recall=true_positives / true_positives[-1],
        precision=true_positives / (true_positives + false_positives),
        false_positive_rate=false_positives / false_positives[-1],
    )


def compute_placements(scores: Array, weights: Array) -> Array:
    """Return the fraction of the total weight that lies below each score; ties count half.

    Both arguments and the result end with the pattern axis.
    """
    scores, weights = np.broadcast_arrays(scores, weights)
    pattern_count = scores.shape[-1]
    # Flat indices are faster than `take_along_axis`.
    order = scores.reshape(-1, pattern_count).argsort(axis=1)
    order += pattern_count * np.arange(len(order))[:, None]
    sorted_scores = scores.ravel()[order]
    sorted_weights = weights.ravel()[order]
    through = sorted_weights.cumsum(axis=1)
    below = through - sorted_weights
    is_tied = sorted_scores[:, 1:] == sorted_scores[:, :-1]
    if is_tied.any():
        # Every member of a tie takes `below` from the first member, and `through` from the last.
        below[:, 1:][is_tied] = 0
        below = np.maximum.accumulate(below, axis=1)
        through[:, :-1][is_tied] = np.inf
        through = np.minimum.accumulate(through[:, ::-1], axis=1)[:, ::-1]
    placements = np.empty(scores.size)
    placements[order] = (below + through) / (2 * through[:, -1:])
    return placements.reshape(scores.shape)
