"""Writing a run: one writer at a time, and each file completely or not at all."""

import errno
import hashlib
import json
import platform
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from time import monotonic
from typing import Any, Self

import numpy as np

from nnlab.errors import InputError, NnlabError
from nnlab.files import get_temporary_name
from nnlab.runs.csv_io import format_csv
from nnlab.runs.format import FORMAT_VERSION, RunFile, RunKind, RunStatus
from nnlab.runs.metadata import DataMetadata, ResultSummary, RunMetadata, SweepMetadata, Timings
from nnlab.runs.reader import RunReader
from nnlab.runs.storage import DirectoryStorage, MemoryStorage, Storage
from nnlab.version import __version__

DEFAULT_RUNS_DIRECTORY = Path("runs")
MAX_DIRECTORY_STEM_LENGTH = 60

# What a process leaves if it is killed before its run has begun.
_STARTUP_REMNANTS = {
    RunFile.LOCK,
    get_temporary_name(RunFile.CONFIG),
    get_temporary_name(RunFile.METADATA),
}
_LOCKS_UNSUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP)


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def compute_config_fingerprint(content: bytes) -> str:
    """Return a digest of config.yaml that a change of line endings leaves the same."""
    return compute_digest(b"\n".join(content.splitlines()))


class RunWriter:
    """A run that is open for writing. Use it as a context manager: a directory is locked.

    Attributes:
        metadata: the contents of run.json, or None until the run has begun.
    """

    def __init__(self, storage: Storage, metadata: RunMetadata | None = None) -> None:
        self.storage = storage
        self.path = storage.path
        self.metadata = metadata
        self._start_time = monotonic() - (metadata.timings.seconds if metadata else 0.0)
        self._created_directory = False
        self._resources = ExitStack()
        if isinstance(storage, DirectoryStorage):
            self._resources.enter_context(_lock_directory(self.path))

    @classmethod
    def create(cls, output_directory: Path | None, name: str) -> Self:
        """Open `output_directory`, which must be new or empty; by default, a new one in runs/."""
        try:
            is_new = output_directory is None or not output_directory.exists()
            path = output_directory or _create_default_directory(name)
            path.mkdir(parents=True, exist_ok=True)
            _require_empty_directory(path)
        except OSError as error:
            raise InputError(
                f"The directory {output_directory or DEFAULT_RUNS_DIRECTORY} cannot be created: "
                f"{error.strerror}. Name another with --out."
            ) from error
        with ExitStack() as stack:
            writer = cls(DirectoryStorage(path))
            stack.push(writer)
            # Another command may have written a whole run between the first check and the lock.
            _require_empty_directory(path)
            stack.pop_all()
        writer._created_directory = is_new
        return writer

    @classmethod
    def create_in_memory(cls) -> Self:
        """Open a run that writes no file. Read it with `RunReader(writer.storage)`."""
        return cls(MemoryStorage())

    @classmethod
    def reopen(cls, run: RunReader) -> Self:
        return cls(run.storage, run.metadata)

    def open_best_run(self) -> Self:
        """Open a sweep's run of its winner, or reopen it if it has begun."""
        storage = self.storage.get_child(RunFile.BEST_RUN)
        if storage.has_file(RunFile.METADATA):
            return self.reopen(RunReader(storage))
        if isinstance(storage, DirectoryStorage):
            storage.create_directory()
        return type(self)(storage)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *details: object) -> None:
        if exception_type and self.metadata and self.metadata.status == RunStatus.RUNNING:
            # This fails on a full disk, where `running` already marks the run as unfinished.
            with suppress(NnlabError):
                self._update_metadata(status=RunStatus.INTERRUPTED)
        self._resources.close()
        if self._created_directory and self.metadata is None:
            with suppress(OSError):
                self.path.rmdir()

    def require_unedited_config(self) -> None:
        """Tiles trained before and after an edit would belong to different experiments."""
        fingerprint = compute_config_fingerprint(self.storage.read_bytes(RunFile.CONFIG))
        if self.metadata and fingerprint not in self.metadata.config_fingerprints:
            path = self.path / RunFile.CONFIG
            raise InputError(
                f"Cannot resume {self.path}: {path} was edited after the run began. "
                f"Undo the edit, or start a new run: nnlab train {path}"
            )

    def begin_run(self, kind: RunKind, name: str, config_text: str, data: DataMetadata) -> None:
        """Write config.yaml, and run.json with the status `running`."""
        previous = self.metadata
        fingerprints = {compute_config_fingerprint(config_text.encode())}
        if previous:
            fingerprints.update(previous.config_fingerprints)
            # First, so that a kill cannot leave old results marked finished under a new config.
            self._update_metadata(
                status=RunStatus.RUNNING, config_fingerprints=sorted(fingerprints)
            )
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        metadata = RunMetadata(
            format_version=FORMAT_VERSION,
            kind=kind,
            status=RunStatus.RUNNING,
            name=name,
            created=previous.created if previous else now,
            versions={
                "nnlab": __version__,
                "python": platform.python_version(),
                "numpy": np.__version__,
            },
            config_fingerprints=sorted(fingerprints),
            data=data,
            timings=self._get_timings(),
        )
        if previous and previous.initial_format_version != FORMAT_VERSION:
            original_format = previous.initial_format_version
            metadata = metadata.model_copy(update={"original_format": original_format})
        try:
            self.write_text(RunFile.CONFIG, config_text)
            self._write_metadata(metadata)
        except BaseException:
            # A config.yaml without run.json could be neither resumed nor trained over.
            if not self.storage.has_file(RunFile.METADATA):
                self.storage.delete_file(RunFile.CONFIG)
            raise

    def finish_run(
        self,
        status: RunStatus,
        backends: Iterable[str],
        summary: ResultSummary,
        sweep: SweepMetadata | None = None,
    ) -> None:
        """Mark the run as complete. Call this after every other file has been written."""
        sweep_fields = {} if sweep is None else {"sweep": sweep}
        self._update_metadata(
            status=status, backends=sorted(backends), summary=summary, **sweep_fields
        )

    def write_text(self, name: str, text: str) -> None:
        with self.storage.open_for_writing(name) as file:
            file.write(text.encode())

    def write_json(self, name: str, content: Mapping[str, Any]) -> None:
        self.write_text(name, json.dumps(content, indent=1, allow_nan=False) + "\n")

    def write_columns(self, name: str, columns: Mapping[str, Any]) -> None:
        self.write_text(name, format_csv(columns))

    def write_arrays(self, name: str, arrays: Mapping[str, Any]) -> None:
        with self.storage.open_for_writing(name) as file:
            np.savez(file, **arrays)

    def _get_timings(self) -> Timings:
        return Timings(seconds=round(monotonic() - self._start_time, 3))

    def _update_metadata(self, **fields: Any) -> None:
        assert self.metadata
        fields["timings"] = self._get_timings()
        self._write_metadata(self.metadata.model_copy(update=fields))

    def _write_metadata(self, metadata: RunMetadata) -> None:
        self.write_json(RunFile.METADATA, metadata.to_json())
        self.metadata = metadata


def _create_default_directory(name: str) -> Path:
    stem = re.sub(r"[^\w.-]+", "-", name)[:MAX_DIRECTORY_STEM_LENGTH].strip("-.") or "run"
    stem += f"-{datetime.now():%Y%m%d-%H%M%S}"
    DEFAULT_RUNS_DIRECTORY.mkdir(exist_ok=True)
    for number in count(1):
        path = DEFAULT_RUNS_DIRECTORY / (stem if number == 1 else f"{stem}-{number}")
        with suppress(FileExistsError):
            path.mkdir()
            break
    return path


def _require_empty_directory(path: Path) -> None:
    if any(entry.name not in _STARTUP_REMNANTS for entry in path.iterdir()):
        hint = "Name a new or empty directory."
        if (path / RunFile.METADATA).exists():
            hint = f"Name a new or empty directory, or continue that run: nnlab resume {path}"
        raise InputError(f"{path} is not empty, and nnlab overwrites nothing. {hint}")


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Exclude other writers, in this process too. The OS releases the lock of a killed process."""
    import filelock

    path = directory / RunFile.LOCK
    lock = filelock.FileLock(path, blocking=False, thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise InputError(
            f"Another nnlab command is writing {directory}. Wait, or stop it."
        ) from error
    except OSError as error:
        # Some network file systems have no locks.
        if error.errno not in _LOCKS_UNSUPPORTED:
            raise InputError(f"{directory} cannot be written: {error.strerror}.") from error
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        lock.release()
