"""Selection of a sweep's winning setting, and tests of whether its lead is significant."""

import numpy as np

from nnlab.array_types import Array
from nnlab.config.formatting import format_setting
from nnlab.engine.training.config import Status
from nnlab.experiment.sweep.trials import Trials
from nnlab.stats.comparisons import compute_standard_error, is_significant_difference
from nnlab.stats.intervals import compute_median
from nnlab.stats.metrics import REGRESSION_METRICS, is_higher_better

PENALTY_KEYS = ("hyperparameters.gamma", "hyperparameters.epsilon", "hyperparameters.mu")
_MULTI_ROW_METRICS = ("auc", "balanced_accuracy", "f1", "r2")


def shorten_key(key: str) -> str:
    return key.removeprefix("hyperparameters.")


def select_metric(trials: Trials) -> str:
    """Resolve `sweep.metric`, and check that it can rank all the settings of `trials`.

    Raises:
        ConfigError: If the metric does not apply to the task, or is not comparable across settings.
    """
    metric = trials.sweep.metric
    tasks = {source.dataset.task for source in trials.sources}
    if len(tasks) > 1:
        raise trials.config.create_error(
            "sweep.grid", "classification and regression have no metric in common"
        )
    task = tasks.pop()
    task_metric = "accuracy" if task == "classes" else "rmse"
    has_one_loss = len(trials.error_definitions) == 1
    if metric == "auto":
        is_boolean = all(source.dataset.boolean for source in trials.sources)
        if is_boolean and trials.sweep.folds is None:
            return "solved"
        return "error" if has_one_loss else task_metric
    if metric == "error":
        if not has_one_loss:
            raise trials.config.create_error(
                "sweep.metric",
                "these settings define the loss differently, so it cannot rank them. "
                f"Use {task_metric}",
            )
    elif (metric in REGRESSION_METRICS) != (task_metric == "rmse"):
        task_name = "regression" if task_metric == "rmse" else "classification"
        raise trials.config.create_error(
            "sweep.metric", f"{metric} does not suit {task_name}. Use {task_metric}"
        )
    elif metric in _MULTI_ROW_METRICS and trials.sweep.folds == "leave_one_out":
        raise trials.config.create_error(
            "sweep.metric",
            f"{metric} is undefined on a fold of one row. Use {task_metric}, or set sweep.folds "
            "to a number",
        )
    return metric


class SweepSelection:
    """The score of each setting, from one value per fold or, without folds, per repeat.

    Attributes:
        folds: The number of folds; 0 without cross-validation.
        diverged: The number of diverged networks, shape (settings,).
        mean: The mean held-out score, shape (settings,); NaN if any network diverged.
        train_mean: The mean training score, likewise.
        stderr: The standard error of `mean`.
        costs: The median `epochs` and `evaluations`, each of shape (settings,).
        ranking: The indices of the settings without diverged networks, best first.
    """

    def __init__(self, trials: Trials, metric: str) -> None:
        self.trials = trials
        self.metric = metric
        self.higher_is_better = is_higher_better(metric)
        folds = trials.sources[0].folds
        self.folds: int = folds.count if folds else 0  # type: ignore[assignment]
        self.rounds = folds.rounds if folds else 1

        results = trials.results
        self._setting_indices = results["setting"]
        is_diverged = results["status"] == Status.DIVERGED
        is_solved = results["status"] == Status.SOLVED
        stops_when_solved = np.array(trials.stops_when_solved)[self._setting_indices]
        self.diverged = np.bincount(
            self._setting_indices[is_diverged], minlength=len(trials.settings)
        )

        if metric == "solved":
            is_perfect = results["train_accuracy"] == 1
            train_scores = np.where(stops_when_solved, is_solved, is_perfect).astype(float)
            scores = train_scores
        else:
            train_scores = results[f"train_{metric}"]
            scores = results.get(f"validation_{metric}", train_scores)
        self._fold_scores = self._average_by_fold(scores)
        standard_errors = [compute_standard_error(row, self.rounds) for row in self._fold_scores]
        is_eligible = self.diverged == 0
        self.mean = np.where(is_eligible, self._average_by_setting(scores), np.nan)
        self.train_mean = np.where(is_eligible, self._average_by_setting(train_scores), np.nan)
        self.stderr = np.where(is_eligible, standard_errors, np.nan)

        # The cost of an unsolved network is infinite, however early it stopped.
        is_unsolved = stops_when_solved & ~is_solved
        self.costs = {
            name: self._compute_medians(np.where(is_unsolved, np.inf, results[name]))
            for name in ("epochs", "evaluations")
        }
        self._loss = -self.mean if self.higher_is_better else self.mean
        mean_evaluations = self._average_by_setting(results["evaluations"])
        order = np.lexsort((mean_evaluations, self.costs["evaluations"], self._loss))
        self.ranking: list[int] = order[np.isfinite(self.mean[order])].tolist()

    @property
    def best_mean_index(self) -> int | None:
        """The setting with the best mean score; None if every setting had a diverged network."""
        return self.ranking[0] if self.ranking else None

    def select_winner(self) -> int | None:
        """Apply `sweep.rule`: the best mean, or the simplest within one standard error of it."""
        best_index = self.best_mean_index
        if best_index is None or self.trials.sweep.rule == "best":
            return best_index
        max_loss = self._loss[best_index] + np.nan_to_num(self.stderr[best_index])
        weight_counts = self._average_by_setting(self.trials.results["weights"]).round()

        def get_complexity(index: int) -> tuple[float, ...]:
            setting = self.trials.settings[index]
            return weight_counts[index], *(-(setting.get(key) or 0) for key in PENALTY_KEYS)

        candidates = [index for index in self.ranking if self._loss[index] <= max_loss]
        return min(candidates, key=get_complexity)

    def describe_result(self) -> list[str]:
        """Return the caveats that are printed with the winner and stored in run.json."""
        messages = []
        if count := np.count_nonzero(self.diverged):
            subject = "1 setting" if count == 1 else f"{count:,} settings"
            messages.append(f"{subject} had a network diverge, and so cannot win.")
        if self.metric == "solved" and self.ranking and self.mean[self.ranking[0]] == 0:
            return [*messages, "No setting solved the task, so the choice means nothing."]
        if len(self.trials.error_definitions) > 1 and self.metric != "solved":
            messages.append(f"The settings use different losses, so {self.metric} ranks them.")
        if len(self.ranking) > 1:
            messages += self._describe_significance() + self._describe_grid_edges()
        return messages

    def _describe_significance(self) -> list[str]:
        best_index, *other_indices = self.ranking
        best_scores = self._fold_scores[best_index]
        if len(best_scores) < 2:
            return ["One network a setting cannot show whether the lead is real. Raise `repeats`."]
        # A few networks with the same outcome have zero variance, yet are weak evidence.
        min_standard_error = 1 / len(best_scores) if self.metric == "solved" else 0
        tied_indices = [
            index
            for index in other_indices
            if not is_significant_difference(
                best_scores,
                self._fold_scores[index],
                fold_count=self.folds,
                min_standard_error=min_standard_error,
            )
        ]
        best_name = self._format_setting(best_index)
        if not tied_indices:
            second_name = self._format_setting(other_indices[0])
            return [f"The lead of {best_name} over {second_name} is beyond the noise."]
        tied_names = self._format_setting(tied_indices[0])
        if other_count := len(tied_indices) - 1:
            tied_names += f" and {other_count:,} other setting{'s' if other_count > 1 else ''}"
        messages = [f"The lead of {best_name} over {tied_names} is within the noise."]
        if self.metric == "solved":
            messages.append(self._describe_cost_difference(best_index, tied_indices[0]))
        return messages

    def _describe_cost_difference(self, best_index: int, other_index: int) -> str:
        log_costs = self._average_by_fold(np.log1p(self.trials.results["evaluations"]))
        best_costs = log_costs[best_index]
        other_costs = log_costs[other_index]
        is_cheaper = best_costs.mean() < other_costs.mean() and is_significant_difference(
            best_costs, other_costs, fold_count=self.folds
        )
        prefix = "But it needs" if is_cheaper else "Nor does it need"
        return f"{prefix} clearly fewer evaluations than {self._format_setting(other_index)}."

    def _describe_grid_edges(self) -> list[str]:
        messages = []
        settings = self.trials.settings
        for key, best_value in settings[self.ranking[0]].items():
            values = [setting[key] for setting in settings]
            is_numeric = all(type(value) in (int, float) for value in values)
            if not is_numeric or len(set(values)) < 3 or key.startswith("data.") or key == "seed":
                continue
            lower_limit = 1 if isinstance(best_value, int) else 0
            is_at_lower_edge = best_value == min(values) and best_value != lower_limit
            if is_at_lower_edge or best_value == max(values):
                messages.append(
                    f"{format_setting({key: best_value})} lies at the edge of the grid: "
                    f"a {'smaller' if is_at_lower_edge else 'larger'} value may do better."
                )
        return messages

    def _format_setting(self, index: int) -> str:
        setting = self.trials.settings[index]
        text = format_setting(setting)
        return f"({text})" if len(setting) > 1 else text

    def _split_by_setting(self, values: Array, sort_key: Array) -> list[Array]:
        """Split `values`, shape (networks,), into one array per setting, ordered by `sort_key`."""
        order = np.lexsort((sort_key, self._setting_indices))
        boundaries = np.cumsum(np.bincount(self._setting_indices))[:-1]
        return np.split(values[order], boundaries)

    def _average_by_setting(self, values: Array) -> Array:
        return np.bincount(self._setting_indices, values) / np.bincount(self._setting_indices)

    def _compute_medians(self, values: Array) -> Array:
        return np.array([compute_median(part) for part in self._split_by_setting(values, values)])

    def _average_by_fold(self, values: Array) -> list[Array]:
        """Return each setting's mean value in each fold or, without folds, in each repeat."""
        fold_indices = self.trials.results["fold" if self.folds else "repeat"]
        return [
            setting_values.reshape(setting_folds[-1] + 1, -1).mean(axis=1)
            for setting_values, setting_folds in zip(
                self._split_by_setting(values, fold_indices),
                self._split_by_setting(fold_indices, fold_indices),
                strict=True,
            )
        ]
