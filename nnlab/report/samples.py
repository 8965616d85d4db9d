"""The measurements of each metric in a run, including those of diverged networks."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnlab.array_types import Array
from nnlab.report.run_scores import RunScores
from nnlab.runs.format import SPLITS, NetworkStatus
from nnlab.runs.predictions import StoredSplit
from nnlab.runs.reader import RunReader
from nnlab.stats.comparisons import (
    MIN_NETWORKS,
    PatternDifferences,
    compare_means,
    compare_medians,
    compare_proportions,
)
from nnlab.stats.intervals import (
    SIGNIFICANCE_LEVEL,
    Estimate,
    compute_median_interval,
    compute_t_interval,
    compute_variance_of_mean,
    compute_wilson_interval,
    convert_to_wilson_interval,
)
from nnlab.stats.metrics import (
    CLASSIFICATION_METRICS,
    REGRESSION_METRICS,
    clip_interval,
    is_higher_better,
    is_in_unit_interval,
)

COSTS = ("epochs", "evaluations", "weights")
SCORE_NAMES = (*CLASSIFICATION_METRICS, "cost", *REGRESSION_METRICS, "error")
SCORES = tuple(f"{split}_{name}" for split in SPLITS for name in SCORE_NAMES)
METRICS = ("solved", *SCORES, *COSTS)


@dataclass(frozen=True)
class Sample:
    """The measurements of one metric in one run.

    Attributes:
        metric: A name in METRICS.
        networks: The value for each network, shape (networks,).
        patterns: On a held-out split, each pattern's contribution to the score, shape (patterns,).
        groups: The group of each pattern, shape (patterns,), if the data has groups.
        max_sample_size: The most independent trials that a held-out proportion can represent.
            Default: the number of patterns.
        ensemble: If set, the run is scored by this estimate for its ensemble, and not by the mean
            of `networks`.
    """

    metric: str
    networks: Array
    patterns: Array | None = None
    groups: Array | None = None
    max_sample_size: float | None = None
    ensemble: Estimate | None = None

    @cached_property
    def estimate(self) -> Estimate:
        """The score, or the median of a cost, with its 95% interval."""
        if self.ensemble is not None:
            return self.ensemble
        if self.metric == "solved":
            return compute_wilson_interval(float(self.networks.sum()), len(self.networks))
        if self.metric in COSTS:
            return compute_median_interval(self.networks)
        mean = float(self.networks.mean())
        if math.isnan(mean):
            return Estimate(mean)
        components = [compute_variance_of_mean(self.networks)]
        if self.patterns is not None:
            components.append(compute_variance_of_mean(self.patterns, self.groups))
        interval = compute_t_interval(mean, components)
        if self.patterns is not None and is_in_unit_interval(self.metric):
            sample_size = self.max_sample_size or len(self.patterns)
            return convert_to_wilson_interval(mean, interval.high - mean, sample_size)
        return clip_interval(self.metric, interval)

    def center_networks(self) -> Array:
        """Return `networks`, shifted so that their mean is the score.

        An ensemble varies with the seed about as much as the mean of its networks' scores does.
        """
        if self.ensemble is None:
            return self.networks
        return self.networks - self.networks.mean() + self.ensemble.value


def compare_samples(
    first: Sample, second: Sample, paired: bool, significance_level: float = SIGNIFICANCE_LEVEL
) -> Estimate:
    """Return `first - second`, with the kind of interval that suits their metric."""
    if first.metric == "solved" or first.metric in COSTS:
        compare = compare_proportions if first.metric == "solved" else compare_medians
        return compare(
            first.networks, second.networks, paired=paired, significance_level=significance_level
        )
    patterns = None
    if first.patterns is not None and second.patterns is not None:
        patterns = PatternDifferences(
            values=first.patterns - second.patterns,
            groups=first.groups if second.groups is None else second.groups,
            is_proportion=is_in_unit_interval(first.metric),
        )
    # An ensemble is one model, so held-out patterns alone can give it an interval.
    has_enough_networks = all(
        len(sample.networks) >= MIN_NETWORKS or (sample.ensemble and patterns)
        for sample in (first, second)
    )
    return compare_means(
        first.center_networks(),
        second.center_networks(),
        paired=paired and len(first.networks) == len(second.networks),
        patterns=patterns,
        significance_level=significance_level,
        min_network_count=1 if has_enough_networks else MIN_NETWORKS,
    )


def stops_when_solved(run: RunReader) -> bool:
    """Return whether the run trained with `training.stop: solved`."""
    if run.is_sweep:
        # A sweep's config.yaml leaves `training.stop` to be resolved for each setting.
        has_one_rule = "training.stop" not in run.sweep_metadata.keys
        return has_one_rule and NetworkStatus.SOLVED in run.result_summary.status_counts
    return run.config["training"].get("stop") == "solved"


def reports_solved(run: RunReader) -> bool:
    """Return whether the fraction of networks that solved the task is a metric of the run."""
    return stops_when_solved(run) or run.data_metadata.is_boolean


def find_solved(run: RunReader) -> Array:
    """Return a mask of shape (networks,): status `solved`, or else 100% training accuracy."""
    results = run.network_results
    if stops_when_solved(run) or "train_accuracy" not in results.scores:
        return results.status == NetworkStatus.SOLVED
    return results.scores["train_accuracy"] == 1


def get_cost(run: RunReader, name: str) -> Array:
    """Return one of COSTS for each network. It is infinite for unsolved or diverged networks."""
    results = run.network_results
    if name == "weights":
        unpruned_count = run.result_summary.weight_count or np.nan
        return np.where(np.isnan(results.weight_count), unpruned_count, results.weight_count)
    succeeded = find_solved(run) if stops_when_solved(run) else results.not_diverged
    return np.where(succeeded, results.epochs if name == "epochs" else results.evaluations, np.inf)


class RunSamples(Mapping[str, Sample]):
    """A sample for every metric that a run has. Each is computed on first use."""

    def __init__(self, scores: RunScores) -> None:
        self.scores = scores
        self._samples: dict[str, Sample] = {}
        self._prefers_ensemble = scores.run.result_summary.is_fold_ensemble
        self._metrics = ["solved"] if reports_solved(scores.run) else []
        self._metrics += [column for column in SCORES if self._is_available(column)]
        self._metrics += COSTS

    def __iter__(self) -> Iterator[str]:
        return iter(self._metrics)

    def __len__(self) -> int:
        return len(self._metrics)

    def __contains__(self, metric: object) -> bool:
        return metric in self._metrics

    def __getitem__(self, metric: str) -> Sample:
        if metric not in self:
            raise KeyError(metric)
        if metric not in self._samples:
            self._samples[metric] = self._create_sample(metric)
        return self._samples[metric]

    def prefer_ensemble(self) -> None:
        """Score by the ensemble from now on, as a fold ensemble always is."""
        self._prefers_ensemble = True
        self._samples.clear()

    def _is_available(self, column: str) -> bool:
        if self.scores.get_network_scores(column) is not None:
            return True
        split, _, name = column.partition("_")
        predictions = None if split == "train" else self.scores.get_predictions(split)
        return predictions is not None and name in predictions.metrics

    def _create_sample(self, metric: str) -> Sample:
        run = self.scores.run
        if metric == "solved":
            return Sample(metric, find_solved(run).astype(float))
        if metric in COSTS:
            return Sample(metric, get_cost(run, metric))
        split, _, name = metric.partition("_")
        networks = self._get_network_scores(metric)
        ensemble = None
        if networks is None or (
            self._prefers_ensemble and not math.isnan(self.scores.get_ensemble_score(metric))
        ):
            ensemble = self.scores.estimate_ensemble_score(metric)
        if networks is None:
            assert ensemble is not None
            networks = np.array([ensemble.value])
        stored = None if split == "train" else self.scores.stored_splits.get(split)
        if stored is None or np.isnan(networks).any():
            return Sample(metric, networks, ensemble=ensemble)
        predictions = stored.predictions
        return Sample(
            metric=metric,
            networks=networks,
            patterns=_get_pattern_contributions(stored, name, is_ensemble=ensemble is not None),
            groups=stored.groups,
            max_sample_size=None if predictions is None else predictions.get_sample_size(name),
            ensemble=ensemble,
        )

    def _get_network_scores(self, column: str) -> Array | None:
        """Return each network's score, with those of diverged networks filled in."""
        scores = self.scores.get_network_scores(column)
        if scores is None:
            return None
        is_finite = np.isfinite(scores)
        if not is_finite.any():
            return np.full(len(scores), np.nan)
        if is_finite.all():
            return scores
        # Omitting diverged networks would favor the settings that cause them.
        find_worst = np.nanmin if is_higher_better(column) else np.nanmax
        worst = find_worst(np.append(scores[is_finite], self.scores.get_baseline(column)))
        return np.where(is_finite, scores, worst)


def _get_pattern_contributions(stored: StoredSplit, name: str, is_ensemble: bool) -> Array | None:
    """Return values whose mean varies over samples of patterns as the metric `name` does."""
    predictions = stored.predictions
    values = stored.pattern_scores.get("square" if name == "rmse" else name)
    if values is None or (is_ensemble and predictions is not None):
        # For the mean of the networks, the ensemble's influence values are an approximation.
        return None if predictions is None else predictions.compute_influence(name)
    weights = None if predictions is None else predictions.weights
    mean = np.average(values, weights=weights)
    if weights is not None:
        values = (values - mean) * weights / weights.mean()
    if name == "rmse" and mean > 0:
        # Delta method: each pattern's first-order effect on the root of the mean square.
        return values / (2 * math.sqrt(mean))
    return values
