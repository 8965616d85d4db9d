"""Classification and regression metrics, with the definitions that scikit-learn uses.

Arrays end with the axes (classes or targets, patterns). Leading axes, such as the network,
are broadcast. A score that is undefined, such as the AUC of a single class, is NaN.

Every metric but AUC is a function of weighted sums over patterns, `Σ w·a / Σ w·b`, averaged over
classes or targets. One definition of `a` and `b` gives both the score and its standard error.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.stats.curves import compute_placements
from nnlab.stats.intervals import (
    Estimate,
    approximate_critical_t,
    compute_variance_of_mean,
    convert_to_wilson_interval,
)

CLASSIFICATION_METRICS = ("accuracy", "balanced_accuracy", "f1", "auc")
REGRESSION_METRICS = ("rmse", "mae", "r2")
# The number of scores that are sorted at a time.
_AUC_CHUNK_SIZE = 2**20


def is_higher_better(metric: str) -> bool:
    """Return the direction of a metric, whose name may begin with a split."""
    return is_in_unit_interval(metric) or metric.endswith("r2")


def is_in_unit_interval(metric: str) -> bool:
    return metric.endswith((*CLASSIFICATION_METRICS, "solved"))


def clip_interval(metric: str, estimate: Estimate) -> Estimate:
    """Limit the bounds of an interval to the values that `metric` can take."""
    value, low, high = estimate
    if math.isnan(low):
        return Estimate(value)
    if not metric.endswith("r2"):
        low = max(low, 0.0)
    return Estimate(value, low, min(high, 1.0) if is_higher_better(metric) else high)


class RatioTerms(NamedTuple):
    """Each pattern's part in the numerator and the denominator of a ratio."""

    numerators: Array
    denominators: Array


@dataclass(frozen=True, kw_only=True)
class Predictions(ABC):
    """Predictions beside the true values.

    Attributes:
        actual: Shape (..., classes or targets, patterns).
        predicted: The same.
        weights: Shape (..., patterns). A pattern with weight 0 is ignored.
        groups: Shape (patterns,). Intervals count each group as one observation.
    """

    actual: Array
    predicted: Array
    weights: Array | None = None
    groups: Array | None = None

    def __len__(self) -> int:
        return int(self.actual.shape[-1])

    @property
    @abstractmethod
    def metrics(self) -> tuple[str, ...]:
        """The names that `compute_score` accepts."""

    @abstractmethod
    def _get_ratio_terms(self, metric: str) -> RatioTerms: ...

    def compute_scores(self) -> dict[str, Array]:
        return {metric: self.compute_score(metric) for metric in self.metrics}

    @np.errstate(all="ignore")
    def compute_score(self, metric: str) -> Array:
        """Return the score, with the shape of the leading axes."""
        return _average_defined(self._compute_ratios(self._get_ratio_terms(metric)))

    @np.errstate(all="ignore")
    def compute_influence(self, metric: str) -> Array:
        """Return each pattern's first-order effect on the score, shape (patterns,).

        The score varies over samples of patterns as the mean of these values does (the delta
        method). There must be no leading axes.
        """
        terms = self._get_ratio_terms(metric)
        ratios = self._compute_ratios(terms)
        residuals = terms.numerators - ratios[:, None] * terms.denominators
        influences = residuals / self._sum_patterns(terms.denominators)[:, None]
        return self._average_influences(influences[np.isfinite(ratios)])

    def estimate_score(self, metric: str) -> Estimate:
        """Return the score with its 95% interval over samples of patterns."""
        score = float(self.compute_score(metric))
        if not math.isfinite(score):
            return Estimate(score)
        variance, degrees_of_freedom = compute_variance_of_mean(
            self.compute_influence(metric), self.groups
        )
        if not degrees_of_freedom:
            return Estimate(score)
        margin = approximate_critical_t(degrees_of_freedom) * math.sqrt(variance)
        if is_in_unit_interval(metric):
            return convert_to_wilson_interval(score, margin, self.get_sample_size(metric))
        if metric == "r2" or score == 0:
            return clip_interval(metric, Estimate(score, score - margin, score + margin))
        # A mean of losses is skewed to the right, so the interval is built on the log scale.
        factor = math.exp(margin / score)
        return Estimate(score, score / factor, score * factor)

    def get_sample_size(self, metric: str) -> float:
        """Return the largest number of independent trials that the score can represent."""
        return len(self)

    def _sum_patterns(self, values: Array) -> Array:
        if self.weights is None:
            return values.sum(axis=-1, dtype=float)
        weights = self.weights[..., None, :]
        # 0 × NaN would be NaN.
        return np.where(weights > 0, values * weights, 0).sum(axis=-1, dtype=float)

    def _compute_ratios(self, terms: RatioTerms) -> Array:
        totals = self._sum_patterns(terms.denominators)
        return self._sum_patterns(terms.numerators) / np.where(totals > 0, totals, np.nan)

    def _average_influences(self, influences: Array) -> Array:
        """Average (classes or targets, patterns) derivatives with respect to the weights."""
        weights = 1 if self.weights is None else self.weights
        return influences.sum(axis=0) / len(influences) * weights * len(self)

    def _create_mean_terms(self, values: Array) -> RatioTerms:
        return RatioTerms(values, np.ones((1, len(self)), bool))


@dataclass(frozen=True, kw_only=True)
class ValuePredictions(Predictions):
    """Regression. With several targets, RMSE and MAE pool them, and R² is their mean."""

    @property
    def metrics(self) -> tuple[str, ...]:
        return REGRESSION_METRICS

    def select_target(self, index: int) -> ValuePredictions:
        return ValuePredictions(
            actual=self.actual[..., index : index + 1, :],
            predicted=self.predicted[..., index : index + 1, :],
            weights=self.weights,
            groups=self.groups,
        )

    def compute_score(self, metric: str) -> Array:
        ratio = super().compute_score(metric)
        if metric == "rmse":
            return np.sqrt(ratio)
        return 1 - ratio if metric == "r2" else ratio

    def compute_influence(self, metric: str) -> Array:
        influence = super().compute_influence(metric)
        if metric == "rmse":
            return influence / (2 * float(self.compute_score(metric)) or 1)
        return -influence if metric == "r2" else influence

    def _get_ratio_terms(self, metric: str) -> RatioTerms:
        residuals = self.predicted - self.actual
        if metric == "r2":
            # Subtracting one pattern's value first makes a constant target's variance exactly 0.
            shifted = self.actual - self.actual[..., :1]
            means = self._compute_ratios(self._create_mean_terms(shifted))
            return RatioTerms(np.square(residuals), np.square(shifted - means[..., None]))
        losses = np.square(residuals) if metric == "rmse" else np.abs(residuals)
        return self._create_mean_terms(losses.mean(axis=-2, keepdims=True))


class ClassScores(NamedTuple):
    """The scores of each class, each of shape (classes,)."""

    recall: Array
    precision: Array
    f1: Array


@dataclass(frozen=True, kw_only=True)
class ClassPredictions(Predictions):
    """Classification. `actual` and `predicted` are Boolean indicators of each class.

    F1 is the macro average over classes, and AUC the macro average of one class against the rest.

    Attributes:
        probabilities: Shape (..., classes, patterns).
        is_exclusive: Whether every pattern has exactly one class.
        costs: The cost of misclassifying a pattern of each actual class, shape (classes,).
            If given, `cost` is a metric: the mean cost per pattern.
    """

    probabilities: Array
    is_exclusive: bool = True
    costs: Array | None = None

    @property
    def metrics(self) -> tuple[str, ...]:
        return CLASSIFICATION_METRICS if self.costs is None else (*CLASSIFICATION_METRICS, "cost")

    @property
    def is_binary(self) -> bool:
        return self.is_exclusive and self.actual.shape[-2] == 2

    @property
    def minority_index(self) -> int:
        """The rarer of two classes, which reports treat as the positive one; 1 on a tie."""
        first_count, second_count = self.actual.sum(axis=-1)
        return int(second_count <= first_count)

    @np.errstate(all="ignore")
    def compute_score(self, metric: str) -> Array:
        if metric == "auc":
            return _average_defined(self.compute_class_aucs())
        return super().compute_score(metric)

    @np.errstate(all="ignore")
    def compute_class_scores(self) -> ClassScores:
        hits = self.actual & self.predicted
        return ClassScores(
            recall=self._compute_ratios(RatioTerms(hits, self.actual)),
            precision=self._compute_ratios(RatioTerms(hits, self.predicted)),
            f1=self._compute_ratios(self._get_ratio_terms("f1")),
        )

    @np.errstate(all="ignore")
    def compute_class_aucs(self) -> Array:
        """Return the AUC of each class against the rest; of only the second of two classes."""
        class_count = self.actual.shape[-2]
        chunk_length = max(_AUC_CHUNK_SIZE * class_count // self.probabilities.size, 1)
        weights = 1.0 if self.weights is None else self.weights[..., None, :]
        aucs = []
        for start in range(1 if self.is_binary else 0, class_count, chunk_length):
            chunk = np.s_[..., start : start + chunk_length, :]
            positives = self.actual[chunk]
            placements = compute_placements(self.probabilities[chunk], ~positives * weights)
            aucs.append(self._compute_ratios(RatioTerms(placements * positives, positives)))
        return np.concatenate(aucs, axis=-1)

    @np.errstate(all="ignore")
    def compute_influence(self, metric: str) -> Array:
        if metric != "auc":
            return super().compute_influence(metric)
        # DeLong's method.
        classes = np.s_[1:] if self.is_binary else np.s_[:]
        scores = self.probabilities[classes]
        positives = self.actual[classes]
        weights = 1.0 if self.weights is None else self.weights
        aucs = self.compute_class_aucs()[:, None]
        negatives_below = compute_placements(scores, ~positives * weights)
        positives_above = 1 - compute_placements(scores, positives * weights)
        influences = np.where(
            positives,
            (negatives_below - aucs) / self._sum_patterns(positives)[:, None],
            (positives_above - aucs) / self._sum_patterns(~positives)[:, None],
        )
        return self._average_influences(influences[np.isfinite(aucs[:, 0])])

    def get_sample_size(self, metric: str) -> float:
        """A mean over classes is only as precise as its rarest classes allow."""
        if metric not in ("balanced_accuracy", "f1", "auc"):
            return len(self)
        counts = self.actual.sum(axis=-1)
        counts = counts[counts > 0]
        return min(len(counts) ** 2 / float((1 / counts).sum()), len(self))

    def _get_ratio_terms(self, metric: str) -> RatioTerms:
        hits = self.actual & self.predicted
        if metric == "f1":
            return RatioTerms(2 * hits.view(np.int8), self.actual.astype(np.int8) + self.predicted)
        if metric == "balanced_accuracy":
            if self.is_exclusive:
                return RatioTerms(hits, self.actual)
            # With independent labels: the mean of each label's sensitivity and specificity.
            rejections = ~self.actual & ~self.predicted
            return RatioTerms(
                np.concatenate([hits, rejections], axis=-2),
                np.concatenate([self.actual, ~self.actual], axis=-2),
            )
        if metric == "cost":
            assert self.costs is not None
            costs = (self.actual & ~self.predicted) * self.costs[:, None]
            return self._create_mean_terms(costs.sum(axis=-2, keepdims=True))
        return self._create_mean_terms((self.actual == self.predicted).all(axis=-2, keepdims=True))


def _average_defined(scores: Array) -> Array:
    """Average over the last axis, ignoring NaN."""
    is_defined = ~np.isnan(scores)
    return np.where(is_defined, scores, 0).sum(axis=-1) / is_defined.sum(axis=-1)
