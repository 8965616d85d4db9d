"""The sentences that state a run's result."""

import math

import numpy as np

from nnlab.report.formatting import (
    capitalize_first,
    format_metric_name,
    format_number,
    format_percent,
    format_score,
    pluralize,
)
from nnlab.report.run_scores import RunScores, is_better, is_imbalanced
from nnlab.report.samples import find_solved, get_cost, reports_solved, stops_when_solved
from nnlab.runs.format import NetworkStatus
from nnlab.runs.reader import RunReader
from nnlab.stats.intervals import compute_wilson_interval
from nnlab.stats.metrics import ClassPredictions, is_higher_better

# Above this AUC the probabilities rank the classes well, so the threshold is the problem.
MIN_USEFUL_AUC = 0.7
# A training R² below this means that the network has fitted next to nothing.
MIN_FITTED_R2 = 0.05


def list_headlines(scores: RunScores) -> list[str]:
    """State the run's result: the fraction solved, the ensemble's score, or both."""
    run = scores.run
    results = run.network_results
    if results.diverged_count == len(results):
        return ["Every network diverged."]
    headlines = [_describe_solved(run)] if reports_solved(run) else []
    if scores.split != "train" or not headlines:
        headlines.append(_describe_score(scores))
        if results.diverged_count:
            headlines.append(
                f"That leaves out the {results.diverged_count:,} of {len(results):,} that diverged."
            )
    return headlines


def list_remarks(scores: RunScores) -> list[str]:
    """Give the decision threshold, and say whether a baseline does as well as the run."""
    run = scores.run
    if not run.network_results.not_diverged.any():
        return []
    remarks = [_describe_threshold(scores)]
    if scores.split != "train" or not reports_solved(run):
        remarks.append(_describe_baseline_comparison(scores))
    return [remark for remark in remarks if remark]


def _describe_solved(run: RunReader) -> str:
    solved_count = int(find_solved(run).sum())
    network_count = len(run.network_results)
    if network_count == 1:
        epochs = pluralize(int(run.network_results.epochs[0]), "epoch")
        return f"{'Solved' if solved_count else 'Not solved'} after {epochs}"
    fraction, low, high = map(format_percent, compute_wilson_interval(solved_count, network_count))
    text = (
        f"Solved {solved_count:,} of {network_count:,}: {fraction} (95% interval {low} to {high})"
    )
    median_epochs = float(np.median(get_cost(run, "epochs")))
    if stops_when_solved(run) and math.isfinite(median_epochs):
        return f"{text}, half within {pluralize(math.ceil(median_epochs), 'epoch')}"
    return text


def _describe_score(scores: RunScores) -> str:
    metric = scores.primary_metric
    column = f"{scores.split}_{metric}"
    value, low, high = scores.estimate_ensemble_score(column)
    if math.isnan(value):
        # Networks that each have their own data form no ensemble.
        results = scores.run.network_results
        value = results.scores[column][results.not_diverged].mean()
    split = capitalize_first(scores.format_split(scores.split))
    text = f"{split} {format_metric_name(metric)} {format_score(metric, value)}"
    if low < high:
        text += f" (95% interval {format_score(metric, low)} to {format_score(metric, high)})"
    references = {
        "baseline": scores.get_baseline(column),
        "linear": scores.get_linear_baseline(column),
    }
    parts = [
        f"{name} {format_score(metric, score)}"
        for name, score in references.items()
        if not math.isnan(score)
    ]
    return f"{text}; {', '.join(parts)}" if parts else text


def _describe_threshold(scores: RunScores) -> str:
    run = scores.run
    threshold = run.result_summary.threshold
    if threshold is None or not run.data_metadata.classes:
        return ""
    text = (
        f"Predicts {run.data_metadata.classes[1]!r} where its probability exceeds "
        f"{format_number(threshold)}"
    )
    if (run.config.get("decision") or {}).get("threshold") is not None:
        return f"{text}."
    metric = format_metric_name(scores.primary_metric)
    return (
        f"{text}, the best threshold for {metric} on the {scores.format_split('validation')} rows."
    )


def _describe_baseline_comparison(scores: RunScores) -> str:
    metric = scores.primary_metric
    column = f"{scores.split}_{metric}"
    score, low, high = scores.estimate_ensemble_score(column)
    baseline = scores.get_baseline(column)
    if math.isnan(score) or math.isnan(baseline):
        return ""
    if not is_better(metric, score, baseline):
        return f"No better than the baseline, a constant prediction. {_suggest_remedy(scores)}"
    if metric == "rmse":
        # R² compares the two on the same rows, so its interval is usually the narrower. It refers
        # to the mean of those rows, which in a time series can be far from the baseline.
        r2 = scores.estimate_ensemble_score(f"{scores.split}_r2")
        is_unclear = r2.low <= 0 and not high < baseline
    else:
        # AUC detects a dependence on the inputs with fewer rows than accuracy needs.
        auc = scores.estimate_ensemble_score(f"{scores.split}_auc")
        is_unclear = low <= baseline <= high and not auc.low > 0.5
    if is_unclear:
        return (
            "Not clearly better than the baseline, a constant prediction. "
            f"{_suggest_remedy(scores)}"
        )
    best_bound = high if is_higher_better(metric) else low
    if is_better(metric, scores.get_linear_baseline(column), best_bound):
        model, unit = ("Linear", "linear") if metric == "rmse" else ("Logistic", "sum")
        overrides = f"'architecture=[{unit}]' optimizer=lbfgs data.scale=standard"
        is_linear = len(scores.run.config["architecture"]) == 1
        return f"{model} regression does better." + ("" if is_linear else f" Try {overrides}.")
    return ""


def _suggest_remedy(scores: RunScores) -> str:
    """Return the one change that is most likely to help."""
    run = scores.run
    predictions = scores.get_predictions()
    has_useful_ranking = scores.get_ensemble_score(f"{scores.split}_auc") > MIN_USEFUL_AUC
    if has_useful_ranking and isinstance(predictions, ClassPredictions):
        if predictions.is_binary and run.result_summary.threshold is None:
            return "Try decision.metric=balanced_accuracy, which moves the threshold."
        if not predictions.is_binary and is_imbalanced(predictions):
            return "Try data.class_weights=balanced."
    results = run.network_results
    if _has_fitted_training_set(scores):
        return "It may be overfitting: try `nnlab sweep`, to select the penalty γ."
    gamma = (run.config.get("hyperparameters") or {}).get("gamma")
    if gamma and (results.status == NetworkStatus.CONVERGED).any():
        return f"Try a smaller penalty: gamma={gamma / 100:.2g}."
    if (
        results.status == NetworkStatus.EPOCH_LIMIT
    ).all() and not run.result_summary.is_fold_ensemble:
        return f"Try training.epochs={max(10 * int(results.epochs.max()), 100)}."
    return "These inputs may not predict the target: try adding others."


def _has_fitted_training_set(scores: RunScores) -> bool:
    """Return whether the training score is well above that of a constant."""
    if scores.split == "train":
        return False
    if scores.run.data_metadata.task == "classes":
        return scores.get_ensemble_score("train_auc") > MIN_USEFUL_AUC
    return scores.get_ensemble_score("train_r2") > MIN_FITTED_R2
