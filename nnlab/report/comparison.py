"""Grouping of comparable runs, and ranking within each group."""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import StrEnum
from operator import attrgetter
from typing import Any

from nnlab.errors import InputError
from nnlab.report.config_diff import find_relevant_differences
from nnlab.report.run_entry import RunEntry
from nnlab.report.samples import COSTS, METRICS, SCORE_NAMES, RunSamples, Sample, compare_samples
from nnlab.stats.comparisons import correct_significance_level, excludes_zero
from nnlab.stats.intervals import Estimate
from nnlab.stats.metrics import is_higher_better

RANKING_METRICS = (*SCORE_NAMES, "loss", *METRICS)
# Scores are tied if they differ by at most this fraction of the baseline or of themselves.
TIE_TOLERANCES = {"float64": 1e-10, "float32": 1e-6}


class Verdict(StrEnum):
    """The result of comparing a run with the best of its group. The values are documented."""

    BEST = "best"
    TIE = "tie"
    WORSE = "worse"
    UNCLEAR = "unclear"
    INSUFFICIENT_DATA = "too little evidence"
    DIVERGED = "all diverged"


@dataclass
class ComparisonRow:
    """One run in a comparison.

    Attributes:
        metric: The metric that the run is scored by; None if it has no trained networks.
        settings: The settings that distinguish it from related runs, by dotted key.
        difference: Its score minus that of the best run.
        paired: Whether that difference pairs the two runs' networks.
    """

    entry: RunEntry
    metric: str | None
    settings: dict[str, Any] = field(default_factory=dict)
    rank: int | None = None
    difference: Estimate | None = None
    paired: bool | None = None
    verdict: Verdict | None = None

    @property
    def sample(self) -> Sample:
        return self.entry.samples[self.metric or ""]


@dataclass
class ComparisonGroup:
    """Runs ranked by one metric or, if `metric` is None, the runs comparable with no other."""

    rows: list[ComparisonRow]
    metric: str | None = None
    best: ComparisonRow | None = None
    hidden_count: int = 0


def group_entries(entries: list[RunEntry], by: str | None = None) -> list[ComparisonGroup]:
    """Partition runs into groups whose scores are comparable, and rank each group by `by`."""
    if by is not None:
        _check_metric(entries, by)
    rows_by_key: dict[Hashable, list[ComparisonRow]] = defaultdict(list)
    for entry in entries:
        metric = entry.resolve_metric(by) if by else entry.resolve_default_metric()
        key = entry.get_comparability_key(metric) if metric else entry
        rows_by_key[key].append(ComparisonRow(entry, metric or entry.resolve_metric()))
    if by is None:
        for rows in rows_by_key.values():
            _prefer_primary_metric(rows)
    groups = [_rank_rows(rows) for rows in rows_by_key.values() if len(rows) > 1]
    unranked_rows = [rows[0] for rows in rows_by_key.values() if len(rows) == 1]
    if unranked_rows:
        groups.append(_collect_unranked_rows(unranked_rows))
    return groups


def _prefer_primary_metric(rows: list[ComparisonRow]) -> None:
    """Score by the metric of the runs' decision rule, such as cost, if they all share it."""
    metrics = [row.entry.resolve_metric() for row in rows]
    keys = {
        metric and row.entry.get_comparability_key(metric)
        for row, metric in zip(rows, metrics, strict=True)
    }
    if len(keys) == 1:
        for row in rows:
            row.metric = metrics[0]


def _check_metric(entries: list[RunEntry], metric: str) -> None:
    def is_available(name: str) -> bool:
        return any(entry.resolve_metric(name) for entry in entries)

    if not is_available(metric):
        names = (*SCORE_NAMES, "solved", *COSTS)
        available = ", ".join(filter(is_available, names))
        raise InputError(
            f"No run has the metric '{metric}'. These runs have: {available}. A score may name its "
            "split, as in validation_error."
        )


def _collect_unranked_rows(rows: list[ComparisonRow]) -> ComparisonGroup:
    # Unrelated experiments differ in nearly every setting, so settings are compared only between
    # runs with the same name or the same data description.
    for get_key in (attrgetter("entry.run.name"), attrgetter("entry.description")):
        related_rows = defaultdict(list)
        for row in rows:
            related_rows[get_key(row), row.entry.settings.get("data.kind")].append(row)
        for related in related_rows.values():
            _assign_differing_settings(related)
    return ComparisonGroup(rows)


def _rank_rows(rows: list[ComparisonRow]) -> ComparisonGroup:
    _assign_differing_settings(rows)
    if any(row.sample.ensemble for row in rows):
        # An ensemble usually beats the mean of its networks, so the two are never compared.
        for row in rows:
            if isinstance(row.entry.samples, RunSamples):
                row.entry.samples.prefer_ensemble()
    rows.sort(key=_get_ranking_key)
    best = rows[0]
    significance_level = correct_significance_level(len(rows))
    for rank, row in enumerate(rows, 1):
        row.rank = rank
        if row.entry.all_diverged and row.metric != "solved":
            row.verdict = Verdict.DIVERGED
        elif row is best:
            row.verdict = Verdict.BEST
        else:
            row.paired = row.entry.is_paired_with(best.entry)
            row.difference = compare_samples(
                row.sample, best.sample, row.paired, significance_level
            )
            row.verdict = _get_verdict(row.difference)
            if _is_tied(row, best):
                row.rank = 1
                row.verdict = best.verdict = Verdict.TIE
    return ComparisonGroup(rows, metric=best.metric, best=best)


def _get_ranking_key(row: ComparisonRow) -> tuple[bool, float, float, float]:
    """Order by score; break ties by the fraction solved (for costs), then by evaluations."""
    score = row.sample.estimate.value
    if math.isnan(score):
        return True, math.inf, 0, 0
    samples = row.entry.samples
    solved_fraction = 0.0
    if row.metric in COSTS and "solved" in samples:
        solved_fraction = samples["solved"].estimate.value
    return (
        row.entry.all_diverged,
        -score if is_higher_better(row.sample.metric) else score,
        -solved_fraction,
        samples["evaluations"].estimate.value,
    )


def _is_tied(row: ComparisonRow, best: ComparisonRow) -> bool:
    """Return whether two scores differ by no more than rounding error."""
    scores = [row.sample.estimate.value, best.sample.estimate.value]
    if not all(map(math.isfinite, scores)):
        return False
    baseline = best.entry.scores.get_baseline(best.sample.metric)
    scale = max(*map(abs, scores), 0 if math.isnan(baseline) else abs(baseline))
    tolerance = max(
        TIE_TOLERANCES.get(entry.settings.get("dtype", ""), TIE_TOLERANCES["float64"])
        for entry in (row.entry, best.entry)
    )
    if best.sample.metric.endswith("error"):
        # A loss is quadratic in the residuals, so near 0 its rounding error is squared too.
        return abs(scores[0] - scores[1]) <= tolerance * max(*map(abs, scores), tolerance * scale)
    return abs(scores[0] - scores[1]) <= tolerance * scale


def _get_verdict(difference: Estimate) -> Verdict:
    if math.isnan(difference.low):
        return Verdict.INSUFFICIENT_DATA
    return Verdict.WORSE if excludes_zero(difference) else Verdict.UNCLEAR


def _assign_differing_settings(rows: list[ComparisonRow]) -> None:
    for key in find_relevant_differences([row.entry.settings for row in rows]):
        if key == "repeats":
            continue
        values = [row.entry.settings.get(key) for row in rows]
        # config.yaml omits a Boolean option that is false.
        default = False if any(value is True for value in values) else None
        for row, value in zip(rows, values, strict=True):
            row.settings[key] = default if value is None else value
