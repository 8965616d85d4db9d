"""Prediction intervals for regression, by split conformal prediction on held-out residuals."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from nnlab.array_types import Array
from nnlab.errors import InputError
from nnlab.runs.predictions import read_splits
from nnlab.runs.reader import RunReader

# Residuals are binned by predicted value, so that the width follows the local error. Each bin
# must leave this many residuals outside the interval, for a stable quantile.
MIN_TAIL_COUNT = 40
MAX_BINS = 10
# Out-of-fold residuals are never scaled down further than this.
MIN_ERROR_RATIO = 0.85


@dataclass(frozen=True)
class IntervalCalibration:
    """The held-out residuals of a run, from which it derives intervals.

    Attributes:
        predicted: The held-out predictions, shape (targets, patterns).
        residuals: Their absolute errors, of the same shape.
        is_nonnegative: Whether a target was never below 0, shape (targets,).
        coverage: The fraction of new patterns that the intervals should contain.
    """

    predicted: Array
    residuals: Array
    is_nonnegative: Array
    coverage: float

    @classmethod
    def from_run(cls, run: RunReader, coverage: float, is_ensemble: bool = True) -> Self:
        """Calibrate on all the held-out rows of a run.

        Args:
            run: A complete training run.
            coverage: Such as 0.9.
            is_ensemble: Whether the bounds are for the ensemble, rather than for one network.

        Raises:
            InputError: If `coverage` is not in (0, 1), the task is classification, or the run has
                too few held-out rows for that coverage.
        """
        if not 0 < coverage < 1:
            raise InputError(f"interval must be between 0 and 1, such as 0.9; got {coverage}.")
        if run.data_metadata.task == "classes":
            raise InputError(
                f"interval applies to regression, and {run.path} is a classifier. Its p_ columns "
                "give the probability of each class."
            )
        held_out = {
            split: stored.predictions
            for split, stored in read_splits(run).items()
            if split != "train" and stored.predictions is not None
        }
        row_count = sum(map(len, held_out.values()))
        min_row_count = math.ceil(round(coverage / (1 - coverage), 9))
        if row_count < min_row_count:
            raise InputError(
                f"interval {coverage:g} needs at least {min_row_count:,} held-out rows; {run.path} "
                f"has {row_count:,}. Train with a larger data.validation or data.test."
            )
        residuals = {
            split: np.abs(part.actual - part.predicted) for split, part in held_out.items()
        }
        if is_ensemble and run.result_summary.is_fold_ensemble:
            residuals["validation"] *= _estimate_error_ratio(run)
        return cls(
            predicted=np.hstack([part.predicted for part in held_out.values()]),
            residuals=np.hstack(list(residuals.values())),
            is_nonnegative=np.hstack([part.actual for part in held_out.values()]).min(axis=1) >= 0,
            coverage=coverage,
        )

    def compute_bounds(self, predictions: Array, target_index: int = 0) -> tuple[Array, Array]:
        """Return the lower and upper bounds around one target's predictions, shape (patterns,)."""
        predicted = self.predicted[target_index]
        residuals = self.residuals[target_index]
        tail_count = len(residuals) * min(1 - self.coverage, 0.1)
        bin_count = min(max(int(tail_count / MIN_TAIL_COUNT), 1), MAX_BINS)
        bins = np.array_split(np.argsort(predicted, kind="stable"), bin_count)
        centers = [np.median(predicted[positions]) for positions in bins]
        margins = [self._compute_margin(residuals[positions]) for positions in bins]
        margin = np.interp(predictions, centers, margins)
        lower = predictions - margin
        if self.is_nonnegative[target_index]:
            # A count or a price has no negative bound.
            lower = np.maximum(lower, np.minimum(predictions, 0))
        return lower, predictions + margin

    def _compute_margin(self, residuals: Array) -> float:
        rank = math.ceil(round((len(residuals) + 1) * self.coverage, 9))
        return float(np.sort(residuals)[min(rank, len(residuals)) - 1])


def _estimate_error_ratio(run: RunReader) -> float:
    """Return the RMSE of a fold ensemble on new rows, as a fraction of its out-of-fold RMSE.

    An out-of-fold prediction comes from one fold's networks, so it is less accurate than the mean
    of all. By Krogh and Vedelsby's ambiguity decomposition, the mean squared error of the ensemble
    is that of its networks minus the variance between them, which the training rows show.
    """
    results = run.network_results
    ensemble = run.result_summary.ensemble
    network_count = int(results.not_diverged.sum())
    fold_count = run.config["training"]["folds"]
    has_one_target = run.encoder["outputs"] == 1
    # Folds in time order do not each train on all the other folds.
    is_time_series = run.config["data"].get("time") is not None
    if network_count < fold_count or is_time_series or not has_one_target:
        return 1.0
    train_mse, validation_mse = (
        np.square(results.scores[column][results.not_diverged]).mean()
        for column in ("train_rmse", "validation_rmse")
    )
    network_mse = train_mse + (validation_mse - train_mse) / fold_count
    variance = network_mse - ensemble["train_rmse"] ** 2
    # With several networks for each fold, an out-of-fold prediction is already a partial mean.
    excess = variance * (fold_count - 1) / (network_count - 1)
    if not ensemble["validation_rmse"] > 0:
        return 1.0
    squared_ratio = 1 - excess / ensemble["validation_rmse"] ** 2
    return math.sqrt(min(max(squared_ratio, MIN_ERROR_RATIO**2), 1))
