"""Metrics against scikit-learn's, and their intervals against simulation."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from nnlab.stats.curves import compute_threshold_curve
from nnlab.stats.metrics import ClassPredictions, ValuePredictions

PATTERN_COUNT = 80


def create_class_predictions(labels, probabilities, **options):
    classes = np.arange(probabilities.shape[-2])[:, None]
    return ClassPredictions(
        actual=labels == classes,
        predicted=probabilities.argmax(-2)[..., None, :] == classes,
        probabilities=probabilities,
        **options,
    )


def draw_probabilities(rng, shape):
    """Small integer scores, so that many probabilities are tied."""
    scores = rng.integers(1, 6, shape)
    return scores / scores.sum(axis=-2, keepdims=True)


@pytest.fixture(params=["unweighted", "weighted"])
def weights(request):
    if request.param == "weighted":
        return np.random.default_rng(5).integers(0, 4, PATTERN_COUNT).astype(float)
    return None


@pytest.mark.parametrize("class_count", [2, 4])
def test_class_metrics_match_scikit_learn(class_count, weights):
    rng = np.random.default_rng(0)
    labels = rng.integers(class_count, size=PATTERN_COUNT)
    probabilities = draw_probabilities(rng, (3, class_count, PATTERN_COUNT))
    scores = create_class_predictions(labels, probabilities, weights=weights).compute_scores()
    for network, network_probabilities in enumerate(probabilities):
        predicted = network_probabilities.argmax(0)
        ranking = network_probabilities[1] if class_count == 2 else network_probabilities.T
        options = {"sample_weight": weights}
        expected = {
            "accuracy": metrics.accuracy_score(labels, predicted, **options),
            "balanced_accuracy": metrics.balanced_accuracy_score(labels, predicted, **options),
            "f1": metrics.f1_score(labels, predicted, average="macro", **options),
            "auc": metrics.roc_auc_score(labels, ranking, multi_class="ovr", **options),
        }
        assert {name: values[network] for name, values in scores.items()} == pytest.approx(expected)


def test_multilabel_metrics_match_scikit_learn(weights):
    rng = np.random.default_rng(1)
    actual = rng.uniform(size=(PATTERN_COUNT, 3)) < 0.3
    probabilities = (0.4 * actual + 0.7 * rng.uniform(size=actual.shape)).round(1)
    predicted = probabilities > 0.5
    scores = ClassPredictions(
        actual=actual.T,
        predicted=predicted.T,
        probabilities=probabilities.T,
        is_exclusive=False,
        weights=weights,
    ).compute_scores()
    options = {"sample_weight": weights}
    balanced = [
        metrics.balanced_accuracy_score(actual[:, label], predicted[:, label], **options)
        for label in range(3)
    ]
    assert scores == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(actual, predicted, **options),
            "balanced_accuracy": np.mean(balanced),
            "f1": metrics.f1_score(actual, predicted, average="macro", **options),
            "auc": metrics.roc_auc_score(actual, probabilities, **options),
        }
    )


@pytest.mark.parametrize("target_count", [1, 3])
def test_regression_metrics_match_scikit_learn(target_count, weights):
    rng = np.random.default_rng(2)
    actual = rng.normal(5, 2, (PATTERN_COUNT, target_count))
    predicted = actual + rng.normal(size=actual.shape)
    scores = ValuePredictions(actual=actual.T, predicted=predicted.T, weights=weights)
    options = {"sample_weight": weights}
    assert scores.compute_scores() == pytest.approx(
        {
            "rmse": np.sqrt(metrics.mean_squared_error(actual, predicted, **options)),
            "mae": metrics.mean_absolute_error(actual, predicted, **options),
            "r2": metrics.r2_score(actual, predicted, **options),
        }
    )


def test_class_scores_match_scikit_learn(weights):
    rng = np.random.default_rng(3)
    labels = rng.integers(3, size=PATTERN_COUNT)
    probabilities = draw_probabilities(rng, (3, PATTERN_COUNT))
    actual = create_class_predictions(labels, probabilities, weights=weights).compute_class_scores()
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels, probabilities.argmax(0), average=None, sample_weight=weights
    )
    np.testing.assert_allclose(actual, [recall, precision, f1])


def test_threshold_curve_matches_scikit_learn():
    rng = np.random.default_rng(4)
    is_positive = rng.uniform(size=PATTERN_COUNT) < 0.3
    scores = (is_positive + rng.normal(size=PATTERN_COUNT)).round(1)
    weights = rng.uniform(0.5, 2, PATTERN_COUNT)
    curve = compute_threshold_curve(scores, is_positive, weights)
    x, y, _ = metrics.roc_curve(is_positive, scores, sample_weight=weights, drop_intermediate=False)
    np.testing.assert_allclose([curve.false_positive_rate, curve.recall], [x[1:], y[1:]])
    expected = metrics.average_precision_score(is_positive, scores, sample_weight=weights)
    assert curve.average_precision == pytest.approx(expected)


def test_each_network_may_have_its_own_weights():
    rng = np.random.default_rng(6)
    labels = rng.integers(2, size=PATTERN_COUNT)
    probabilities = draw_probabilities(rng, (2, 2, PATTERN_COUNT))
    masks = rng.uniform(size=(2, PATTERN_COUNT)) < 0.5
    scores = create_class_predictions(labels, probabilities, weights=1.0 * masks).compute_scores()
    for network, mask in enumerate(masks):
        expected = create_class_predictions(labels[mask], probabilities[network][:, mask])
        actual = {name: values[network] for name, values in scores.items()}
        assert actual == pytest.approx(expected.compute_scores())


def test_undefined_scores_are_nan():
    one_class = create_class_predictions(np.zeros(5, int), np.full((2, 5), 0.5))
    constant = ValuePredictions(actual=np.full((1, 3), 0.1), predicted=np.zeros((1, 3)))
    assert np.isnan([one_class.compute_score("auc"), constant.compute_score("r2")]).all()


def test_influence_is_derivative_with_respect_to_log_weight():
    rng = np.random.default_rng(7)
    weights = rng.uniform(0.5, 2, 30)
    labels = rng.integers(3, size=30)
    values = rng.normal(size=(2, 30))
    for predictions in [
        create_class_predictions(
            labels, draw_probabilities(rng, (3, 30)), weights=weights, costs=np.array([1, 5, 2])
        ),
        ValuePredictions(actual=values, predicted=rng.normal(values), weights=weights),
    ]:
        perturbed = replace(predictions, weights=weights * (1 + 1e-6 * np.eye(30)))
        for metric in predictions.metrics:
            changes = [
                replace(predictions, weights=row).compute_score(metric) for row in perturbed.weights
            ] - predictions.compute_score(metric)
            np.testing.assert_allclose(
                predictions.compute_influence(metric), 30 * changes / 1e-6, atol=1e-4
            )


def simulate_classes(rng, count):
    labels = (rng.uniform(size=count) < 0.15).astype(int)
    probabilities = stats.norm.cdf(1.5 * labels + rng.normal(size=count) - 1)
    return create_class_predictions(labels, np.array([1 - probabilities, probabilities]))


def simulate_values(rng, count):
    predicted = rng.normal(size=(1, count))
    return ValuePredictions(actual=predicted + rng.laplace(0, 0.5, count), predicted=predicted)


@pytest.mark.parametrize("simulate", [simulate_classes, simulate_values])
def test_interval_covers_population_score(simulate):
    rng = np.random.default_rng(0)
    population_scores = simulate(rng, 200_000).compute_scores()
    samples = [simulate(rng, 200) for _ in range(300)]
    for metric, expected in population_scores.items():
        estimates = [sample.estimate_score(metric) for sample in samples]
        coverage = np.mean([low <= expected <= high for _, low, high in estimates])
        assert 0.9 <= coverage <= 0.995, metric
