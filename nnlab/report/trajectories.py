"""Paths through weight space, gathered from a run, a sweep's settings or several runs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nnlab.array_types import Array
from nnlab.engine import ERRORS
from nnlab.engine.backends.selection import iterate_weight_chunks
from nnlab.engine.objective import Objective
from nnlab.engine.patterns import Patterns
from nnlab.report.formatting import format_setting_name, format_setting_value
from nnlab.report.network_model import NetworkModel, build_model
from nnlab.runs.reader import RunReader


@dataclass(frozen=True)
class Trajectory:
    """One network's weights during training."""

    label: str
    epochs: Array  # (snapshots,), ascending
    weights: Array  # (snapshots, weights)
    gamma: float
    mu: float

    def count_snapshots(self, epoch: float) -> int:
        """Return the number of snapshots taken up to `epoch`, at least 1."""
        return max(int(np.searchsorted(self.epochs, epoch, "right")), 1)

    def get_weights(self, epoch: float) -> Array:
        """Return the last snapshot taken up to `epoch`."""
        return self.weights[self.count_snapshots(epoch) - 1]


@dataclass(frozen=True)
class TrajectorySet:
    """Trajectories that share their architecture, error function and training patterns."""

    model: NetworkModel
    error: str
    patterns: Patterns | None  # the training set, or a sample of it
    pattern_count: int  # of the whole training set
    trajectories: list[Trajectory]

    @property
    def can_evaluate(self) -> bool:
        return self.patterns is not None and self.error in ERRORS

    @property
    def has_common_objective(self) -> bool:
        """Whether all trajectories have the same penalties, and so minimize the same E."""
        return len({(each.gamma, each.mu) for each in self.trajectories}) == 1

    def sample_patterns(self, max_count: int) -> TrajectorySet:
        assert self.patterns is not None
        return replace(self, patterns=self.patterns.sample_evenly(max_count))

    @np.errstate(all="ignore")
    def compute_objective(self, weights: Array, *, penalized: bool = True) -> Array:
        """Return E for (points, weights), with the penalties if all trajectories share them."""
        assert self.patterns is not None
        first = self.trajectories[0]
        gamma, mu = (
            (first.gamma, first.mu) if penalized and self.has_common_objective else (0.0, 0.0)
        )
        network = self.model.network
        objective = Objective(network, ERRORS[self.error], self.patterns, slopes=mu > 0)
        fits = []
        for chunk in iterate_weight_chunks(objective, weights):
            if mu > 0:
                mus = np.full((len(chunk), 1), mu)
                fits.append(objective.evaluate(chunk, np.zeros_like(mus), mus)[0])
            else:
                errors = objective.compute_outputs_and_errors(chunk)[1]
                pattern_weights = self.patterns.weights
                fits.append(
                    errors.sum(1) if pattern_weights is None else errors @ pattern_weights[0]
                )
        penalty = gamma * np.square(weights * network.decay_mask).sum(1)
        return np.concatenate(fits) * self.pattern_count / len(self.patterns) + penalty


def read_trajectories(run: RunReader, labels: Mapping[int, str]) -> TrajectorySet | None:
    """Read the paths whose numbers are the keys of `labels`; None if the run has none of them."""
    history = run.history
    if history is None:
        return None
    model = build_model(history.model["architecture"], history.model["encoder"])
    if model is None:
        return None
    weights = model.flatten_weights(run, history.weights)
    trajectories = []
    for path, label in labels.items():
        rows = np.flatnonzero((history.path == path) & np.isfinite(weights).all(1))
        if len(rows):
            trajectory = Trajectory(
                label=label,
                epochs=history.epoch[rows],
                weights=weights[rows],
                gamma=float(history.gamma[rows[0]]),
                mu=float(history.mu[rows[0]]),
            )
            trajectories.append(trajectory)
    if not trajectories:
        return None
    return TrajectorySet(
        model=model,
        error=history.model["error"],
        patterns=history.patterns,
        pattern_count=history.pattern_count,
        trajectories=trajectories,
    )


def read_sweep_trajectories(run: RunReader) -> TrajectorySet | None:
    """Read one path for each setting of a sweep.

    Settings with identical paths, such as two values of α under an optimizer that ignores α, are
    merged and labelled with the values that they share.
    """
    results = run.sweep_results
    row_labels = {int(setting): str(row) for row, setting in enumerate(results.setting)}
    paths = read_trajectories(run, row_labels)
    if paths is None:
        return None
    groups: dict[bytes, list[Trajectory]] = {}
    for trajectory in paths.trajectories:
        groups.setdefault(trajectory.weights.tobytes(), []).append(trajectory)
    merged = [
        replace(group[0], label=_format_shared_values(run, [int(each.label) for each in group]))
        for group in groups.values()
    ]
    return replace(paths, trajectories=merged)


def _format_shared_values(run: RunReader, rows: list[int]) -> str:
    parts = []
    for key, values in run.sweep_results.values.items():
        if len(np.unique(values[rows])) > 1:
            continue
        value = values[rows[0]].item()
        if isinstance(value, str):
            parts.append(value.replace("_", " "))
        else:
            parts.append(f"{format_setting_name(key)} = {format_setting_value(value)}")
    return ", ".join(parts) or "all settings"


def read_comparable_trajectories(
    runs: Mapping[str, RunReader], network_index: int
) -> TrajectorySet | None:
    """Read one network's path from each run, keyed by label.

    Returns:
        The largest subset that shares one weight space and training set, if it has at least two
        runs; otherwise None.
    """
    groups: dict[str, list[TrajectorySet]] = {}
    for label, run in runs.items():
        if run.history and (paths := read_trajectories(run, {network_index: label})):
            data = run.data_metadata
            key = repr((run.history.model, data.fingerprint, data.split_fingerprints["train"]))
            groups.setdefault(key, []).append(paths)
    largest = max(groups.values(), key=len, default=[])
    if len(largest) < 2:
        return None
    with_patterns = max(largest, key=lambda paths: len(paths.patterns or ()))
    return replace(with_patterns, trajectories=[paths.trajectories[0] for paths in largest])
