"""The `decision` section of a config: the threshold between two classes."""

from dataclasses import replace

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import format_list
from nnlab.data.labels import find_class_index
from nnlab.model.held_out import SplitPredictions
from nnlab.model.metrics import DEFAULT_RULE, DecisionRule
from nnlab.model.training_setup import TrainingSetup
from nnlab.stats.metrics import ClassPredictions, is_higher_better

CANDIDATE_COUNT = 400
# The kernel that smooths the score curve, as a fraction of the standard deviation of the logits.
BANDWIDTH = 0.15
MIN_PROBABILITY = 1e-6


def check_decision(setup: TrainingSetup) -> None:
    """Raise ConfigError, before training, if the `decision` section does not suit the data."""
    decision = setup.config.experiment.decision
    if decision is None:
        return
    encoder = setup.encoder
    classes = encoder.classes or []
    if len(classes) != 2 or not encoder.exclusive or setup.dataset.per_network:
        actual = f"{len(classes):,} classes" if classes else "regression"
        if len(classes) == 2:
            actual = "labels that are not exclusive, or are generated for each network"
        raise setup.config.create_error(
            "decision", f"a threshold needs a task with two classes; got {actual}"
        )
    _get_costs(setup)
    if decision.threshold is None and "validation" not in setup.splits:
        raise setup.config.create_error(
            "decision",
            "the threshold is selected on validation rows, and there are none. Set "
            "data.validation to a fraction such as 0.2, or set decision.threshold",
        )


def fit_decision_rule(setup: TrainingSetup, splits: dict[str, SplitPredictions]) -> DecisionRule:
    """Return the config's rule. A threshold is selected on the validation split, never on test."""
    decision = setup.config.experiment.decision
    if decision is None:
        return DEFAULT_RULE
    rule = DecisionRule(threshold=decision.threshold, costs=_get_costs(setup))
    if rule.threshold is not None:
        return rule
    predictions = splits["validation"].decode(setup, rule)
    assert isinstance(predictions, ClassPredictions)
    return replace(rule, threshold=select_threshold(predictions, decision.metric or "cost"))


def select_threshold(predictions: ClassPredictions, metric: str) -> float:
    """Return the probability of the second class above which predicting it optimizes `metric`.

    The empirical optimum jumps between a few patterns, so each pattern's logit is first spread
    over a Gaussian kernel.
    """
    probabilities = predictions.probabilities[1].clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    logits = np.log(probabilities / (1 - probabilities))
    if not np.isfinite(logits).all() or not predictions.actual.any(axis=1).all():
        return 0.5
    bandwidth = max(BANDWIDTH * logits.std(), 1e-3)
    # The outer candidates assign every pattern to one class.
    edges = np.linspace(
        logits.min() - 4 * bandwidth, logits.max() + 4 * bandwidth, CANDIDATE_COUNT + 1
    )
    weights = 1.0 if predictions.weights is None else predictions.weights
    counts = np.array(
        [
            np.histogram(logits, edges, weights=1.0 * mask * weights)[0]
            for mask in predictions.actual
        ]
    )
    centers = (edges[1:] + edges[:-1]) / 2
    kernel = np.exp(-0.5 * np.square((centers[:, None] - centers) / bandwidth))
    densities = counts @ (kernel / kernel.sum(axis=1, keepdims=True))
    below = densities.cumsum(axis=1)
    above = below[:, -1:] - below

    # Each candidate's confusion matrix, as four patterns weighted by its cells.
    actual = np.array([0, 1, 0, 1]) == np.arange(2)[:, None]
    predicted = np.array([0, 0, 1, 1]) == np.arange(2)[:, None]
    scores = ClassPredictions(
        actual=actual,
        predicted=predicted,
        probabilities=predicted,
        weights=np.vstack([below, above]).T,
        costs=predictions.costs,
    ).compute_score(metric)
    losses = -scores if is_higher_better(metric) else scores
    optimal = np.flatnonzero(losses <= np.nanmin(losses) + 1e-9)
    logit = edges[1:][optimal[len(optimal) // 2]]
    return float(1 / (1 + np.exp(-logit)))


def _get_costs(setup: TrainingSetup) -> Array | None:
    """Return `decision.costs` in class order. A class that is not listed costs 1."""
    decision = setup.config.experiment.decision
    if decision is None or decision.costs is None:
        return None
    classes = setup.encoder.classes or []
    costs = np.ones(len(classes))
    for name, cost in decision.costs.items():
        class_index = find_class_index(name, classes)
        if class_index is None:
            raise setup.config.create_error(
                "decision.costs", f"each key must be a class ({format_list(classes)}); got {name!r}"
            )
        costs[class_index] = cost
    return costs
