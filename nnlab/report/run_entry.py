"""The data that a report needs from each run."""

import hashlib
import os
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from pathlib import Path

from nnlab.errors import InputError, NnlabError
from nnlab.report.config_diff import flatten_config
from nnlab.report.descriptions import describe_data, describe_winner
from nnlab.report.network_selection import NetworkChoice
from nnlab.report.run_scores import FileScores, RunScores
from nnlab.report.samples import COSTS, RunSamples, Sample, stops_when_solved
from nnlab.runs.discovery import find_runs
from nnlab.runs.reader import RunReader
from nnlab.runs.storage import DirectoryStorage, MemoryStorage, Storage

type RunSource = RunReader | str | os.PathLike[str]
type RunSources = RunSource | Iterable[RunSource]


class RunEntry:
    """A finished run in a report. A sweep is scored by the run of its winning setting.

    Args:
        run: A complete run.
        test_file: A file of labeled data that replaces the run's test split.

    Attributes:
        trained: The run that holds the networks: `run`, or a sweep's `best/`.
        network_choice: The network whose weights the figures show.
        label: The name displayed in tables.
        winner: A sweep's winning setting, as text.
        settings: The config of `trained`, by dotted key.
        scores: The predictions and scores of the ensemble.
        samples: The measurements of each available metric.
        split: The split of the primary metric: test, else validation, else train.
        data_key: Equal for runs whose rows and targets are the same, whatever their inputs.
    """

    def __init__(self, run: RunReader, test_file: Path | None = None) -> None:
        run.require_complete()
        self.run = run
        self.network_choice: NetworkChoice = None
        self.label = run.path.resolve().name if run.path.name in ("", "..") else run.path.name
        self.trained = run.best if run.has_best or test_file else run
        self.winner = describe_winner(run) if run.is_sweep else None
        self.settings = flatten_config(self.trained.config)
        self.description = test_file.name if test_file else describe_data(run)
        self.created = run.metadata.created
        self.seconds = run.metadata.timings.seconds
        self.test_file = test_file
        self.scores = FileScores(self.trained, test_file) if test_file else RunScores(self.trained)
        self.samples: Mapping[str, Sample] = RunSamples(self.scores) if run.has_best else {}
        self.network_count = len(self.trained.network_results)
        self.diverged_count = self.trained.network_results.diverged_count
        self.split = self.scores.split
        self.data_key = self.trained.data_metadata.fingerprint

    @property
    def all_diverged(self) -> bool:
        return self.diverged_count == self.network_count

    def without_test_file(self) -> RunEntry:
        """Return the entry as scored on the run's own splits, which its figures describe."""
        if self.test_file is None:
            return self
        entry = RunEntry(self.run)
        entry.label = self.label
        entry.network_choice = self.network_choice
        return entry

    def resolve_metric(self, name: str | None = None) -> str | None:
        """Return the key of `samples` that `name` refers to, or None if the run has none.

        A name without a split refers to `split`. With no name, return the primary metric.
        """
        if not self.samples:
            return None
        if name is None:
            return self._resolve_leading_metric(self.scores.primary_metric)
        name = name.removesuffix("loss") + "error" if name.endswith("loss") else name
        candidates = (name, f"{self.split}_{name}")
        return next((metric for metric in candidates if metric in self.samples), None)

    def resolve_default_metric(self) -> str | None:
        """Return the metric that suits the run's data, whatever its decision rule."""
        return self._resolve_leading_metric(self.scores.default_metric) if self.samples else None

    def get_comparability_key(self, metric: str) -> Hashable:
        """Return a key that is equal for two runs if their values of `metric` are comparable."""
        if metric == "solved" or metric in COSTS:
            is_effort = metric in ("epochs", "evaluations")
            is_cost_to_solve = is_effort and stops_when_solved(self.trained)
            return metric, self._get_rows_key("train"), is_cost_to_solve
        split, _, name = metric.partition("_")
        if name == "cost":
            return metric, self._get_rows_key(split), str(self.trained.result_summary.costs)
        if name != "error":
            return metric, self._get_rows_key(split)
        output_layer = self.trained.config["architecture"][-1]
        loss_definition = [
            self.settings.get("error"),
            self.settings.get("data.targets"),
            self.trained.config["data"].get("class_weights"),
            output_layer.get("size"),
        ]
        if self.trained.data_metadata.task == "values":
            # Regression targets are scaled, from the training set, to the output's range.
            loss_definition += [
                self.settings.get("data.scale"),
                output_layer.get("activation"),
                self._get_rows_key("train"),
            ]
        return metric, self._get_rows_key(split), str(loss_definition)

    def compute_target_digest(self) -> str | None:
        """Hash the targets and weights of the scored rows; None if the run stores none."""
        predictions = self.scores.get_predictions() if self.samples else None
        if predictions is None:
            return None
        data = self.trained.data_metadata
        digest = hashlib.sha256(repr([data.classes, data.target_names]).encode())
        if self.test_file:
            # The file is the same, but each run may recognize different rows of it as scorable.
            digest.update(repr(predictions.actual.shape).encode())
            return digest.hexdigest()
        digest.update(repr(sorted(data.split_fingerprints.items())).encode())
        digest.update(predictions.actual.tobytes())
        if predictions.weights is not None:
            digest.update(predictions.weights.tobytes())
        return digest.hexdigest()

    def is_paired_with(self, other: RunEntry) -> bool:
        """Return whether network n of both runs uses the same random streams."""
        has_same_seed = self.settings.get("seed") == other.settings.get("seed")
        return has_same_seed and self.network_count == other.network_count

    def _resolve_leading_metric(self, name: str) -> str | None:
        if self.split == "train" and "solved" in self.samples:
            return "solved"
        return self.resolve_metric(name) or self.resolve_metric("accuracy")

    def _get_rows_key(self, split: str) -> Hashable:
        if self.test_file and split == "test":
            return self.compute_target_digest()
        fingerprints = self.trained.data_metadata.split_fingerprints
        if split == "validation" and self.trained.result_summary.is_fold_ensemble:
            # The rows of a fold whose networks all diverged are missing.
            predictions = self.scores.get_predictions(split)
            return self.data_key, fingerprints["train"], len(predictions or ())
        return self.data_key, fingerprints.get(split)


def read_entries(
    sources: RunSources, test_file: Path | None = None
) -> tuple[list[RunEntry], list[str]]:
    """Read every run in `sources`, and score each on `test_file` if that is given.

    Returns:
        The readable runs, oldest first, and an error message for each of the others.
    """
    entries = []
    problems = []
    for storage in _iterate_unique_runs(sources):
        if isinstance(storage, InputError):
            problems.append(str(storage))
            continue
        try:
            entry = RunEntry(RunReader(storage), test_file)
            # A run with unreadable weights is reported as a problem, but its scores are valid.
            entries.append(entry)
            if entry.run.has_best:
                entry.trained.check_weights()
            if isinstance(entry.scores, FileScores):
                problems += entry.scores.messages
        except NnlabError as error:
            is_named = str(storage.path) in str(error) or not test_file
            problems.append(str(error) if is_named else f"{storage.path} is not scored: {error}")
        except OSError as error:
            problems.append(f"{storage.path} cannot be read: {error.strerror}.")
    label_counts = Counter(entry.label for entry in entries)
    for entry in entries:
        if label_counts[entry.label] > 1:
            entry.label = str(entry.run.path)
    _merge_data_keys(entries)
    return sorted(entries, key=lambda entry: entry.created), problems


def _merge_data_keys(entries: list[RunEntry]) -> None:
    """Give one `data_key` to the tables that differ only in their input columns.

    A data fingerprint covers the inputs. Tables with different fingerprints are taken to hold the
    same rows if their splits, and the targets of their scored rows, are identical.
    """
    tables = [entry for entry in entries if entry.settings.get("data.kind") == "table"]
    if len({entry.data_key for entry in tables}) < 2:
        return
    keys_by_digest: dict[str, str] = {}
    merged_keys: dict[str, str] = {}
    for entry in tables:
        if digest := entry.compute_target_digest():
            key = keys_by_digest.setdefault(digest, merged_keys.get(entry.data_key, entry.data_key))
            merged_keys.setdefault(entry.data_key, key)
    for entry in tables:
        entry.data_key = merged_keys.get(entry.data_key, entry.data_key)


def _iterate_unique_runs(sources: RunSources) -> Iterator[Storage | InputError]:
    if isinstance(sources, RunReader | str | os.PathLike):
        sources = [sources]
    visited: set[Hashable] = set()
    for source in sources:
        if isinstance(source, RunReader):
            storages: list[Storage | InputError] = [source.storage]
        else:
            # A path without runs is passed on, so that opening it reports the cause.
            storages = list(find_runs(Path(source))) or [DirectoryStorage(Path(source))]
        for storage in storages:
            key: Hashable = storage
            if not isinstance(storage, MemoryStorage | InputError):
                key = os.path.realpath(storage.path)
            if key not in visited:
                visited.add(key)
                yield storage
