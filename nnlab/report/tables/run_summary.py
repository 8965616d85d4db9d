"""The summary that a training command prints. It imports neither pandas nor SciPy."""

from typing import Any

import numpy as np

from nnlab.config.formatting import format_architecture
from nnlab.report.descriptions import describe_data
from nnlab.report.formatting import (
    StyledLines,
    format_number,
    format_setting_value,
    pluralize,
)
from nnlab.report.run_scores import RunScores, is_imbalanced
from nnlab.report.samples import stops_when_solved
from nnlab.report.tables.base import Table, align_columns
from nnlab.report.tables.evaluation import build_output_table, build_score_table
from nnlab.report.tables.headlines import list_headlines, list_remarks
from nnlab.report.tables.sweep_summary import summarize_sweep
from nnlab.runs.reader import RunReader
from nnlab.text import GREEK_SYMBOLS

_STATUS_LABELS = {"epoch_limit": "reached the epoch limit", "stopped_early": "stopped early"}


def summarize_run(run: RunReader, include_outputs: bool = True) -> StyledLines:
    """Summarize a finished run; for a sweep, its settings and then the run of its winner.

    Args:
        run: The run.
        include_outputs: Whether to score each of several targets, or of imbalanced classes.
    """
    run.require_complete()
    lines = StyledLines()
    lines.add(f"{run.name}: {describe_data(run)}", "bold")
    if run.is_sweep:
        lines.extend(summarize_sweep(run))
        if not run.has_best:
            return lines
        lines.add()
        lines.add("The winner, trained again in best/", "bold")
    trained = run.best
    has_diverged = trained.network_results.diverged_count > 0
    for name, text in list_run_properties(trained).items():
        style = "yellow" if name == "Outcome" and has_diverged else ""
        lines.add(text, style, prefix=f"  {name:<10}")
    scores = RunScores(trained)
    score_table = build_score_table(scores)
    if score_table:
        lines.extend(_format_table(score_table))
    if include_outputs and (output_table := _build_output_table(scores)):
        lines.extend(_format_table(output_table))
    lines.add()
    lines.extend(list_headlines(scores), "bold" if score_table else "bold red")
    lines.extend(list_remarks(scores), "yellow")
    return lines


def list_run_properties(run: RunReader) -> dict[str, str]:
    """Describe the architecture, the training method, the statuses and the cost, by label."""
    results = run.network_results
    has_several_networks = len(results) > 1
    weight_count = run.result_summary.weight_count or 0
    epochs = format_number(np.median(results.epochs))
    evaluations = format_number(np.median(results.evaluations))
    architecture = format_architecture(run.config["architecture"])
    properties = {
        "Network": f"{architecture}; {pluralize(weight_count, 'weight')}",
        "Training": _describe_training(run.config),
        "Outcome": _describe_statuses(run),
        "Cost": f"{epochs} epochs and {evaluations} evaluations",
    }
    if has_several_networks:
        properties["Cost"] += " (medians)"
    retained = results.weight_count[results.not_diverged]
    if (retained < weight_count).any():
        text = f"{format_number(np.median(retained))} of {weight_count:,} weights left"
        if has_several_networks:
            text += f" (median; {retained.min():,.0f} to {retained.max():,.0f})"
        properties["Pruning"] = text
    return properties


def _describe_statuses(run: RunReader) -> str:
    summary = run.result_summary
    labels = dict(_STATUS_LABELS)
    if stops_when_solved(run):
        labels["converged"] = "converged unsolved"
    counts = sorted(
        ((count, labels.get(status, status)) for status, count in summary.status_counts.items()),
        reverse=True,
    )
    networks = pluralize(summary.network_count, "network")
    if len(counts) > 1:
        return f"{networks}: {', '.join(f'{count:,} {label}' for count, label in counts)}"
    count, label = counts[0]
    return f"{networks}, all {label}" if count > 1 else f"{networks}, {label}"


def _describe_training(config: dict[str, Any]) -> str:
    optimizer = config["optimizer"]["kind"]
    batch_size = config["training"].get("update")
    if batch_size == "pattern":
        optimizer += " by pattern"
    elif batch_size and batch_size != "batch":
        optimizer += f" in batches of {batch_size}"
    loss = "cross-entropy" if config["error"] == "cross_entropy" else f"{config['error']} loss"
    hyperparameters = [
        f"{GREEK_SYMBOLS.get(name, name)} {format_setting_value(value)}"
        for name, value in (config.get("hyperparameters") or {}).items()
        if value
    ]
    return ", ".join([optimizer, loss, *hyperparameters])


def _format_table(table: Table) -> StyledLines:
    header, *body = align_columns(table.columns)
    lines = StyledLines()
    lines.add()
    lines.add(f"  {header}", "dim")
    lines.extend(f"  {line}" for line in body)
    for note in table.notes:
        lines.add(note, "dim", prefix="  ")
    return lines


def _build_output_table(scores: RunScores) -> Table | None:
    """Return the scores by target, or by class, where a single score would hide a failure."""
    predictions = scores.get_predictions() if not scores.run.data_metadata.is_boolean else None
    if predictions is None or (scores.run.data_metadata.classes and not is_imbalanced(predictions)):
        return None
    return build_output_table(scores.run, predictions, scores.format_split(scores.split))
