"""Coverage, false-positive rate and power of the intervals, by simulation."""

import json

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from nnlab.report.samples import Sample, compare_samples
from nnlab.stats.comparisons import correct_significance_level, excludes_zero

TRIAL_COUNT = 400
# A true rate of 5% exceeds this count in 0.1% of simulations.
MAX_ERROR_COUNT = stats.binom.ppf(0.999, TRIAL_COUNT, 0.05)


def simulate_latent_scores(rng, run_count, network_count, effect):
    seed_effects = rng.normal(size=network_count)
    noise = rng.normal(size=(run_count, network_count))
    return seed_effects + noise + effect * np.arange(run_count)[:, None]


def simulate_solved(rng, run_count, network_count, effect=0.0):
    scores = simulate_latent_scores(rng, run_count, network_count, effect)
    return [Sample("solved", (row > -0.5).astype(float)) for row in scores]


def simulate_epochs(rng, run_count, network_count, effect=0.0):
    epochs = np.exp(4 + simulate_latent_scores(rng, run_count, network_count, effect))
    return [Sample("epochs", np.where(row < 400, row.round(), np.inf)) for row in epochs]


def simulate_logits(rng, run_count, network_count, effect, pattern_count=60):
    """Each run finds different patterns easy, but all have the same expected score."""
    pattern_effects = rng.normal(1, 1, pattern_count)
    interactions = rng.normal(0, 1, (run_count, 1, pattern_count))
    network_effects = rng.normal(0, 0.3, (run_count, network_count, 1))
    run_effects = effect * np.arange(run_count)[:, None, None]
    return pattern_effects + interactions + network_effects + run_effects


def simulate_accuracy(rng, run_count, network_count, effect=0.0):
    probabilities = expit(simulate_logits(rng, run_count, network_count, effect))
    correct = rng.uniform(size=probabilities.shape) < probabilities
    return [Sample("test_accuracy", run.mean(1), run.mean(0)) for run in correct]


def simulate_loss(rng, run_count, network_count, effect=0.0):
    losses = np.logaddexp(0, -simulate_logits(rng, run_count, network_count, effect))
    return [Sample("test_error", run.mean(1), run.mean(0)) for run in losses]


SIMULATORS = [simulate_solved, simulate_epochs, simulate_accuracy, simulate_loss]


def has_significant_difference(samples, paired):
    """Select the best sample and compare each other with it, as a report does."""
    sign = -1 if samples[0].metric.endswith(("solved", "accuracy")) else 1
    best, *others = sorted(samples, key=lambda sample: sign * sample.estimate.value)
    level = correct_significance_level(len(samples))
    return any(excludes_zero(compare_samples(other, best, paired, level)) for other in others)


@pytest.mark.parametrize("simulate", SIMULATORS)
@pytest.mark.parametrize(("runs", "networks"), [(2, 3), (2, 40), (6, 20)])
@pytest.mark.parametrize("paired", [True, False])
def test_false_positive_rate_is_at_most_5_percent(simulate, runs, networks, paired):
    rng = np.random.default_rng(0)
    error_count = sum(
        has_significant_difference(simulate(rng, runs, networks), paired)
        for _ in range(TRIAL_COUNT)
    )
    assert error_count <= MAX_ERROR_COUNT


@pytest.mark.parametrize("networks", [4, 8, 25])
def test_exact_false_positive_rate_of_proportions(networks):
    counts = np.arange(networks + 1)
    samples = [Sample("solved", 1.0 * (counts[:-1] < count)) for count in counts]
    significant = [
        [excludes_zero(compare_samples(a, b, paired=False)) for a in samples] for b in samples
    ]
    for proportion in np.linspace(0.05, 0.95, 19):
        probabilities = stats.binom.pmf(counts, networks, proportion)
        assert probabilities @ significant @ probabilities <= 0.05


def test_ignoring_pattern_variance_inflates_false_positives():
    rng = np.random.default_rng(0)
    trials = (
        [Sample(sample.metric, sample.networks) for sample in simulate_accuracy(rng, 2, 40)]
        for _ in range(TRIAL_COUNT)
    )
    assert sum(has_significant_difference(samples, True) for samples in trials) > MAX_ERROR_COUNT


@pytest.mark.parametrize("simulate", SIMULATORS)
def test_real_difference_is_detected(simulate):
    rng = np.random.default_rng(0)
    assert (
        sum(has_significant_difference(simulate(rng, 2, 100, effect=1.0), True) for _ in range(100))
        >= 90
    )


@pytest.mark.parametrize(
    ("simulate", "compute_score"),
    [(simulate_accuracy, expit), (simulate_loss, lambda logit: np.logaddexp(0, -logit))],
)
@pytest.mark.parametrize("networks", [3, 40])
def test_held_out_interval_covers_population_score(simulate, compute_score, networks):
    rng = np.random.default_rng(0)
    estimates = [simulate(rng, 1, networks)[0].estimate for _ in range(TRIAL_COUNT)]
    logit_distribution = stats.norm(1, np.sqrt(1 + 1 + 0.3**2))
    expected = logit_distribution.expect(compute_score, lb=-15, ub=15)
    assert sum(not low <= expected <= high for _, low, high in estimates) <= MAX_ERROR_COUNT


def test_false_positive_rate_of_trained_runs(invoke_cli, get_cached_run, tmp_path):
    pair_count = 30
    verdicts = []
    for pair in range(pair_count):
        runs = [tmp_path / str(seed) for seed in (2 * pair, 2 * pair + 1)]
        for run in runs:
            overrides = [f"seed={run.name}", "training.epochs=8", "--out", run, "--jobs", 1]
            invoke_cli("train", get_cached_run("parity") / "config.yaml", *overrides)
        verdicts.append(
            json.loads(invoke_cli("report", *runs, "--format", "json").stdout)[1]["verdict"]
        )
    assert verdicts.count("unclear") + verdicts.count("tie") >= pair_count - stats.binom.ppf(
        0.999, pair_count, 0.05
    )
