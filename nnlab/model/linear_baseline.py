"""The scores of linear or logistic regression, against which reports measure a model."""

from dataclasses import replace
from math import ceil

import numpy as np

from nnlab.array_types import Array
from nnlab.data.features import get_raw_inputs
from nnlab.model.decision import select_threshold
from nnlab.model.held_out import SplitPredictions, is_out_of_fold
from nnlab.model.metrics import DecisionRule, prefix_split
from nnlab.model.training_setup import TrainingSetup
from nnlab.stats.metrics import ClassPredictions, Predictions

# These limits keep the baseline to a few hundredths of a second.
MAX_INPUTS = 300
MAX_OUTPUTS = 50
MAX_TRAINING_ROWS = 4000
MAX_ITERATIONS = 60
FOLD_COUNT = 3
# The L2 penalty on standardized inputs: scikit-learn's default for Ridge and LogisticRegression.
PENALTY = 1.0
# Iteration stops when the loss per pattern can fall by less than about this in one step.
TOLERANCE = 1e-5
# Smaller logits would give subnormal numbers, which are slow.
MIN_LOGIT = -40


@np.errstate(all="ignore")
def compute_linear_scores(
    setup: TrainingSetup, splits: dict[str, SplitPredictions], rule: DecisionRule
) -> dict[str, float]:
    """Fit a linear model on the training rows, and score it on the last held-out split.

    If that split is out of fold, the linear model is cross-validated.

    Returns:
        The scores by results.csv column name. Empty without a held-out split, for sequences and
        independent labels, and beyond MAX_INPUTS or MAX_OUTPUTS.
    """
    encoder = setup.encoder
    split = list(splits)[-1]
    if (
        split == "train"
        or setup.dataset.sequence
        or (encoder.task == "classes" and not encoder.exclusive)
        or np.prod(encoder.input_shape) > MAX_INPUTS
        or encoder.output_count > MAX_OUTPUTS
    ):
        return {}
    train = splits["train"].decode(setup)
    train_rows = splits["train"].rows
    held_out = splits[split].decode(setup, rule)
    rows = splits[split].rows
    if is_out_of_fold(setup, split):
        groups = setup.dataset.split_groups
        units = np.arange(len(setup.dataset)) if groups is None else groups
        folds = np.unique(units, return_inverse=True)[1] % FOLD_COUNT
        partitions = [
            (folds[train_rows] != fold, folds[rows] == fold) for fold in np.unique(folds[rows])
        ]
    else:
        partitions = [(np.ones(len(train_rows), bool), np.ones(len(rows), bool))]
    outputs = np.empty(held_out.actual.shape)
    for train_mask, scored_mask in partitions:
        if not train_mask.any():
            return {}
        positions = _sample_positions(np.flatnonzero(train_mask))
        outputs[:, scored_mask] = _fit_and_predict(
            setup, train, positions, train_rows[positions], rows[scored_mask]
        )
    decision = setup.config.experiment.decision
    if decision and decision.metric and rule.costs is None:
        # The network's threshold suits only its own probabilities. A linear model overfits
        # little, so its threshold is selected on its training rows.
        positions = _sample_positions(np.arange(len(train_rows)))
        fitted = _fit_and_predict(setup, train, positions, train_rows[positions], train_rows)
        assert isinstance(train, ClassPredictions)
        threshold = select_threshold(replace(train, probabilities=fitted), decision.metric)
        rule = replace(rule, threshold=threshold)
    scores = _replace_predictions(held_out, outputs, rule).compute_scores()
    return prefix_split(split, {metric: float(score) for metric, score in scores.items()})


def _sample_positions(positions: Array) -> Array:
    if len(positions) <= MAX_TRAINING_ROWS:
        return positions
    return np.random.default_rng(0).choice(positions, MAX_TRAINING_ROWS, replace=False)


def _fit_and_predict(
    setup: TrainingSetup, train: Predictions, positions: Array, train_rows: Array, rows: Array
) -> Array:
    """Return values or probabilities (targets or classes, patterns) for `rows`."""

    def get_inputs(row_indices: Array) -> Array:
        inputs = get_raw_inputs(setup.encoder.features, setup.dataset, row_indices)
        return inputs.reshape(len(row_indices), -1).astype(float)

    train_inputs = get_inputs(train_rows)
    mean = train_inputs.mean(axis=0)
    deviation = train_inputs.std(axis=0)
    deviation[deviation <= 1e-12 * np.abs(mean)] = np.inf

    def build_design(inputs: Array) -> Array:
        return np.vstack([((inputs - mean) / deviation).T, np.ones(len(inputs))])

    targets = train.actual[:, positions].astype(float)
    weights = np.ones(len(positions)) if train.weights is None else train.weights[positions]
    is_classification = isinstance(train, ClassPredictions)
    fit = fit_logistic_regression if is_classification else fit_ridge_regression
    coefficients = fit(build_design(train_inputs), targets, weights)
    chunks = np.array_split(rows, ceil(len(rows) / MAX_TRAINING_ROWS))
    outputs = np.hstack([coefficients @ build_design(get_inputs(chunk)) for chunk in chunks])
    return _apply_softmax(outputs) if is_classification else outputs


def fit_ridge_regression(design: Array, targets: Array, weights: Array) -> Array:
    """Return coefficients (targets, features).

    Args:
        design: Shape (features, patterns). The last feature is 1, and is not penalized.
        targets: Shape (targets, patterns).
        weights: Shape (patterns,).
    """
    weighted = design * weights
    gram = weighted @ design.T + np.diag(_create_penalties(len(design)))
    return np.linalg.solve(gram, weighted @ targets.T).T


def fit_logistic_regression(design: Array, targets: Array, weights: Array) -> Array:
    """Return softmax coefficients (classes, features); arguments are as for ridge regression.

    This is Nesterov's method, preconditioned by Böhning's bound on the Hessian, so it needs no
    line search and only one matrix inverse.
    """
    # Two softmax columns each carry half of one logistic coefficient.
    penalties = _create_penalties(len(design)) * (2 if len(targets) == 2 else 1)
    inverse_bound = np.linalg.inv(0.5 * (design * weights) @ design.T + np.diag(penalties))
    coefficients = np.zeros((len(targets), len(design)))
    coefficients[:, -1] = np.log(targets @ weights + 0.5)
    lookahead = coefficients
    tolerance = TOLERANCE * weights.sum()
    # The iterations are limited by memory bandwidth, and need no more precision.
    design, targets, weights = (array.astype(np.float32) for array in (design, targets, weights))
    for iteration in range(MAX_ITERATIONS):
        residuals = _apply_softmax(lookahead.astype(np.float32) @ design) - targets
        gradient = (residuals * weights) @ design.T + penalties * lookahead
        step = gradient @ inverse_bound
        updated = lookahead - step
        lookahead = updated + iteration / (iteration + 3) * (updated - coefficients)
        coefficients = updated
        if np.vdot(gradient, step) < tolerance:
            break
    return coefficients


def _create_penalties(feature_count: int) -> Array:
    # The intercept's penalty only keeps the matrix invertible.
    return np.append(np.full(feature_count - 1, PENALTY), 1e-9)


def _apply_softmax(logits: Array) -> Array:
    exponentials = np.exp(np.maximum(logits - logits.max(axis=0), MIN_LOGIT))
    return exponentials / exponentials.sum(axis=0)


def _replace_predictions(held_out: Predictions, outputs: Array, rule: DecisionRule) -> Predictions:
    if not isinstance(held_out, ClassPredictions):
        return replace(held_out, predicted=outputs)
    if rule.costs is not None:
        # The network's threshold suits its own probabilities. Logistic regression is usually
        # well calibrated, so it takes the threshold that minimizes the expected cost.
        rule = replace(rule, threshold=rule.costs[0] / rule.costs.sum())
    predicted = rule.select_classes(outputs.T) == np.arange(len(outputs))[:, None]
    return replace(held_out, predicted=predicted, probabilities=outputs)
