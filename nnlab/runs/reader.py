"""Reading a run. Each file is parsed and validated once, on first use, and none can run code."""

from __future__ import annotations

import csv
import json
import os
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self

import numpy as np
import yaml

from nnlab.array_types import Array
from nnlab.errors import InputError
from nnlab.runs.consistency import find_results_mismatch, find_winner_mismatch
from nnlab.runs.csv_io import read_columns
from nnlab.runs.format import FORMAT_VERSION, REQUIRED_DIAGNOSTICS, RunFile, RunKind, RunStatus
from nnlab.runs.history import WeightHistory
from nnlab.runs.metadata import DataMetadata, ResultSummary, RunMetadata, SweepMetadata
from nnlab.runs.storage import DirectoryStorage, Storage
from nnlab.runs.tables import MetricsLog, NetworkResults, SweepResults

if TYPE_CHECKING:
    import pandas as pd

# What the parsers raise for a truncated or malformed file.
PARSE_ERRORS = (
    *(OSError, ValueError, EOFError, RecursionError),
    *(csv.Error, yaml.YAMLError, zipfile.BadZipFile, zlib.error),
)


class RunReader:
    """A run written by `nnlab train` or `nnlab sweep`.

    A property raises `InputError` if its file is missing or damaged.

    Attributes:
        path: the run directory.
        info: run.json as plain values.
        metadata: run.json as a typed record.
    """

    def __init__(self, path: str | os.PathLike[str] | Storage) -> None:
        self.storage = path if isinstance(path, Storage) else DirectoryStorage(Path(path))
        self.path = self.storage.path
        if not self.storage.has_file(RunFile.METADATA):
            raise InputError(f"{self.path} is not a run: {_describe_non_run(self.path)}.")
        with self._open(RunFile.METADATA) as file:
            self.info = _require_mapping(json.load(file))
            version = self.info.get("format")
            if isinstance(version, int) and version > FORMAT_VERSION:
                raise InputError(
                    f"{self.path} has run format {version}; this nnlab reads formats up to "
                    f"{FORMAT_VERSION}. Upgrade nnlab."
                )
            self.metadata = RunMetadata.from_json(self.info)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"

    @property
    def name(self) -> str:
        """The experiment's name, which several runs may share."""
        return self.metadata.name

    @property
    def status(self) -> str:
        return self.metadata.status.value

    @property
    def is_sweep(self) -> bool:
        return self.metadata.kind == RunKind.SWEEP

    @property
    def is_complete(self) -> bool:
        """Whether training reached its end, even if every network diverged."""
        return self.metadata.is_complete

    @property
    def data_metadata(self) -> DataMetadata:
        return self.metadata.data

    @property
    def result_summary(self) -> ResultSummary:
        if self.metadata.summary is None:
            raise self._create_unfinished_error()
        return self.metadata.summary

    @property
    def sweep_metadata(self) -> SweepMetadata:
        if not self.is_sweep:
            raise InputError(f"{self.path} is not a sweep.")
        if self.metadata.sweep is None:
            raise self._create_unfinished_error()
        return self.metadata.sweep

    @cached_property
    def config_text(self) -> str:
        with self._open(RunFile.CONFIG) as file:
            return file.read().decode("utf-8-sig")

    @cached_property
    def config(self) -> dict[str, Any]:
        """config.yaml as plain values, so that a run opens without its author's plugins."""
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        with self._translate_parse_errors(RunFile.CONFIG):
            config = _require_mapping(yaml.load(self.config_text, loader))
            _check_config_sections(config, is_sweep=self.is_sweep)
        return config

    @cached_property
    def columns(self) -> dict[str, Array]:
        """Every column of results.csv, by its stored name."""
        return self._read_columns(RunFile.RESULTS)

    @cached_property
    def network_results(self) -> NetworkResults:
        with self._translate_parse_errors(RunFile.RESULTS):
            results = NetworkResults.from_columns(self.columns, is_sweep=self.is_sweep)
        if mismatch := find_results_mismatch(self.columns, self.result_summary):
            raise self._create_inconsistency_error(RunFile.RESULTS, mismatch)
        return results

    @cached_property
    def sweep_columns(self) -> dict[str, Array]:
        """Every column of sweep.csv, by its stored name."""
        if not self.is_sweep:
            raise InputError(f"{self.path} is not a sweep.")
        return self._read_columns(RunFile.SWEEP)

    @cached_property
    def sweep_results(self) -> SweepResults:
        with self._translate_parse_errors(RunFile.SWEEP):
            results = SweepResults.from_columns(self.sweep_columns, self.sweep_metadata.keys)
        if mismatch := find_winner_mismatch(results, self.sweep_metadata):
            raise self._create_inconsistency_error(RunFile.SWEEP, mismatch)
        return results

    @cached_property
    def metric_columns(self) -> dict[str, Array]:
        """Every column of metrics.csv, by its stored name. A sweep's are in its `best` run."""
        return self._read_columns(RunFile.METRICS)

    @cached_property
    def metrics_log(self) -> MetricsLog:
        with self._translate_parse_errors(RunFile.METRICS):
            return MetricsLog.from_columns(self.metric_columns)

    @cached_property
    def results(self) -> pd.DataFrame:
        """results.csv: a row for each network."""
        return _create_frame(self.columns)

    @cached_property
    def sweep(self) -> pd.DataFrame:
        """sweep.csv: a row for each setting."""
        return _create_frame(self.sweep_columns)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """metrics.csv: the learning curves."""
        return _create_frame(self.metric_columns)

    @cached_property
    def weights(self) -> dict[str, Array]:
        """`layer0.weights` and so on, each with the network on its leading axis."""
        arrays = self.read_arrays(RunFile.WEIGHTS)
        network_count = self.result_summary.network_count
        for name, array in arrays.items():
            if array.dtype.kind != "f" or array.shape[:1] != (network_count,):
                raise self.create_damage_error(
                    f"{name} in {RunFile.WEIGHTS} must hold floats for {network_count} networks; "
                    f"got {array.dtype} with shape {array.shape}"
                )
        return arrays

    def check_weights(self) -> None:
        """Raise if weights.npz is missing or truncated, without the cost of reading it."""
        with self._open(RunFile.WEIGHTS) as file:
            zipfile.ZipFile(file).close()

    @cached_property
    def encoder(self) -> dict[str, Any]:
        """encoder.json as plain values, which `encoder_file.parse_encoder` validates."""
        with self._open(RunFile.ENCODER) as file:
            return _require_mapping(json.load(file))

    @cached_property
    def diagnostics(self) -> dict[str, Array] | None:
        """evidence.npz, or None if the run has none."""
        return self.read_diagnostics() or None

    def read_diagnostics(self, *names: str) -> dict[str, Array]:
        """Return those of the named arrays that evidence.npz has; with no names, all of them."""
        if not self.storage.has_file(RunFile.DIAGNOSTICS):
            return {}
        return self.read_arrays(RunFile.DIAGNOSTICS, names, required=REQUIRED_DIAGNOSTICS)

    @cached_property
    def history(self) -> WeightHistory | None:
        """history.npz, or None if the run recorded no snapshots of its weights."""
        if not self.storage.has_file(RunFile.HISTORY):
            return None
        with self._translate_parse_errors(RunFile.HISTORY):
            return WeightHistory.from_arrays(self.read_arrays(RunFile.HISTORY))

    def read_arrays(
        self, file_name: str, names: Collection[str] = (), *, required: Collection[str] = ()
    ) -> dict[str, Array]:
        """Read an .npz file of the run.

        Args:
            file_name: a member of `RunFile`.
            names: the arrays to return, where the file has them. By default, all.
            required: the arrays without which the file counts as damaged.
        """
        with self._open(file_name) as file:
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
            if missing := [name for name in required if name not in archive]:
                raise ValueError(f"array {missing[0]} is missing")
            return {name: archive[name] for name in archive if not names or name in names}

    @property
    def has_best(self) -> bool:
        """Whether there are trained networks to use: a sweep may have refitted none."""
        return not self.is_sweep or self._best_storage.has_file(RunFile.METADATA)

    @cached_property
    def best(self) -> Self:
        """A sweep's run of its winner. Any other run is its own best."""
        if not self.is_sweep:
            return self
        if self.has_best:
            return type(self)(self._best_storage)
        self.require_complete()
        if self.storage.has_file(RunFile.BEST_CONFIG):
            raise InputError(
                f"The sweep {self.path} did not train its winner. "
                f"Train it with: nnlab train {self.path / RunFile.BEST_CONFIG}"
            )
        raise InputError(f"The sweep {self.path} has no winner: every setting diverged.")

    def require_complete(self) -> None:
        if not self.is_complete:
            raise self._create_unfinished_error()

    def create_damage_error(self, cause: str) -> InputError:
        """Return the error to raise for stored contents that are invalid."""
        return InputError(f"{self.path} is damaged: {cause}.")

    @property
    def _best_storage(self) -> Storage:
        return self.storage.get_child(RunFile.BEST_RUN)

    def _create_inconsistency_error(self, name: str, mismatch: str) -> InputError:
        return self.create_damage_error(
            f"{name} is inconsistent with {RunFile.METADATA} ({mismatch}). "
            "Restore it if it was edited"
        )

    def _create_unfinished_error(self) -> InputError:
        state = "still running, or killed" if self.status == RunStatus.RUNNING else self.status
        return InputError(
            f"{self.path} is unfinished ({state}). To finish it: nnlab resume {self.path}"
        )

    def _read_columns(self, name: str) -> dict[str, Array]:
        with self._open(name) as file:
            return read_columns(file)

    @contextmanager
    def _open(self, name: str) -> Iterator[IO[bytes]]:
        if not self.storage.has_file(name):
            self.require_complete()
            if self.is_sweep and self._best_storage.has_file(name):
                raise InputError(f"{self.path} is a sweep: {name} is in {self._best_storage.path}.")
            raise self.create_damage_error(f"{name} is missing")
        with self._translate_parse_errors(name), self.storage.open_for_reading(name) as file:
            yield file

    @contextmanager
    def _translate_parse_errors(self, name: str) -> Iterator[None]:
        try:
            yield
        except PARSE_ERRORS as error:
            cause = " ".join(str(error).split())
            raise self.create_damage_error(f"{name} cannot be read ({cause})") from error


def _describe_non_run(path: Path) -> str:
    if path.is_dir():
        return f"it has no {RunFile.METADATA}"
    return "it is a file" if path.exists() else "there is no such directory"


def _require_mapping(content: Any) -> dict[str, Any]:
    if not isinstance(content, dict):
        raise ValueError(f"expected a mapping; got {content!r:.40}")
    return content


def _check_config_sections(config: dict[str, Any], *, is_sweep: bool) -> None:
    """Check the sections that readers subscript. A sweep leaves the layers to each setting."""
    for key in ("data", "training") if is_sweep else ("data", "training", "optimizer"):
        if not isinstance(config.get(key), dict):
            raise ValueError(f"{key} must be a mapping; got {config.get(key)!r:.40}")
    if is_sweep:
        return
    layers = config.get("architecture")
    if not isinstance(layers, list) or not layers:
        raise ValueError(f"architecture must be a list of layers; got {layers!r:.40}")
    for index, layer in enumerate(layers):
        if not isinstance(layer, dict) or not {"unit", "size"} <= layer.keys():
            raise ValueError(f"architecture.{index} must have a unit and a size")


def _create_frame(columns: dict[str, Array]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(columns)
