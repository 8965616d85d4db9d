"""The notes below a comparison table."""

import math

from nnlab.report.comparison import ComparisonGroup, ComparisonRow, Verdict
from nnlab.report.formatting import (
    INFINITE_COST_NOTE,
    format_metric_name,
    format_score,
    pluralize,
    strip_control_characters,
)
from nnlab.report.samples import COSTS, SCORES
from nnlab.stats.comparisons import MIN_GROUPS, MIN_NETWORKS, MIN_PATTERNS


def describe_baselines(rows: list[ComparisonRow], metrics: list[str]) -> list[str]:
    """Give the constant baseline of each metric, as a range if it differs between the runs."""
    parts = []
    for metric in metrics:
        scores = [row.entry.scores.get_baseline(metric) for row in rows]
        scores = [score for score in scores if not math.isnan(score)]
        if scores:
            bounds = dict.fromkeys(format_score(metric, end) for end in (min(scores), max(scores)))
            parts.append(f"{format_metric_name(metric)} {' to '.join(bounds)}")
    return [f"Baseline (constant prediction): {', '.join(parts)}."] if parts else []


def describe_verdicts(group: ComparisonGroup) -> list[str]:
    """Explain the intervals, and the verdicts that occur in a ranked group."""
    notes = [_describe_interval_method(group)]
    if any(row.sample.ensemble and row.entry.network_count > 1 for row in group.rows):
        notes.append("Each run is scored by its ensemble, as `predict` uses it.")
    elif any(row.entry.network_count > 1 and row.metric in SCORES for row in group.rows):
        notes.append("Each score is the mean over a run's networks.")
    entries = [row.entry for row in group.rows]
    fingerprints = {entry.trained.data_metadata.fingerprint for entry in entries}
    if len(fingerprints) > 1 and not entries[0].test_file:
        notes.append("These runs have different inputs, and the same splits and targets.")
    verdicts = {row.verdict for row in group.rows}
    if Verdict.TIE in verdicts:
        notes.append("Tie: the scores are equal, apart from rounding error.")
    if Verdict.UNCLEAR in verdicts:
        notes.append("Unclear: the interval of the difference includes 0, so it could be chance.")
    if Verdict.INSUFFICIENT_DATA in verdicts:
        if group.metric in COSTS:
            requirement = "medians need more, of which over half must succeed."
        else:
            requirement = f"held-out scores need {MIN_PATTERNS} patterns in {MIN_GROUPS} groups."
        notes.append(
            f"A verdict needs {MIN_NETWORKS} or more networks per run (set repeats); {requirement}"
        )
    if (
        group.metric == "solved"
        and verdicts & {Verdict.UNCLEAR, Verdict.TIE}
        and group.rows[0].sample.estimate.value > 0.5
    ):
        notes.append("To compare the cost of solving, add --by epochs or --by evaluations.")
    return notes


def describe_runs(group: ComparisonGroup) -> list[str]:
    """Explain sweeps, diverged networks, infinite costs and hidden rows."""
    entries = [row.entry for row in group.rows]
    notes = []
    for entry in entries:
        if entry.winner:
            scoring = (
                "scored by its winner" if entry.run.has_best else "with no best/ to score. Winner"
            )
            notes.append(
                strip_control_characters(f"{entry.label} is a sweep, {scoring}: {entry.winner}.")
            )
    if any(
        0 < row.entry.diverged_count < row.entry.network_count
        and not (row.metric and row.sample.ensemble)
        for row in group.rows
    ):
        notes.append(
            "A diverged network counts as unsolved, and scores as the baseline or its run's "
            "worst network, whichever is worse."
        )
    epochs = [entry.samples["epochs"].estimate.value for entry in entries if entry.samples]
    if any(map(math.isinf, epochs)):
        notes.append(INFINITE_COST_NOTE)
    if group.hidden_count:
        notes.append(f"{pluralize(group.hidden_count, 'more run')} not shown.")
    return notes


def _describe_interval_method(group: ComparisonGroup) -> str:
    rows = group.rows
    sources = "networks"
    samples = [row.sample for row in rows if row.verdict != Verdict.DIVERGED]
    pattern_counts = [len(sample.patterns) for sample in samples if sample.patterns is not None]
    if samples and len(pattern_counts) == len(samples):
        split = rows[0].entry.scores.format_split((group.metric or "").partition("_")[0])
        patterns = f"the {pattern_counts[0]:,} {split} patterns"
        has_networks = any(len(sample.networks) > 1 for sample in samples)
        sources = f"networks and {patterns}" if has_networks else patterns
    note = f"95% intervals cover variation over {sources}."

    paired_flags = {row.paired for row in rows if row.verdict in (Verdict.WORSE, Verdict.UNCLEAR)}
    if not paired_flags:
        return note
    if rows[0].entry.test_file:
        pairing = "paired by row"
    elif len(paired_flags) > 1:
        pairing = "paired where seeds match"
    else:
        pairing = "paired" if True in paired_flags else "unpaired"
    run_count = len(rows) + group.hidden_count
    correction = f", and corrected for selecting the best of {run_count}" if run_count > 2 else ""
    return f"{note} Differences are {pairing}{correction}."
