"""Discovery of the runs below a path, in directories and in zip archives."""

import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath
from typing import IO

from nnlab.errors import InputError
from nnlab.runs.format import RunFile
from nnlab.runs.storage import DirectoryStorage, Storage

# Any one of these marks a run, so that a run without run.json is reported as damaged.
_RUN_MARKERS = (RunFile.METADATA, RunFile.RESULTS, RunFile.WEIGHTS, RunFile.CHECKPOINTS)
_OTHER_ARCHIVE_SUFFIXES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".7z", ".rar")


class ZipStorage(Storage):
    """A directory inside a zip archive, which is only read."""

    def __init__(self, archive: zipfile.ZipFile, directory: PurePosixPath) -> None:
        self.archive = archive
        self.directory = directory
        self.path = Path(archive.filename or "") / directory

    def has_file(self, name: str) -> bool:
        try:
            self.archive.getinfo(str(self.directory / name))
        except KeyError:
            return False
        return True

    def open_for_reading(self, name: str) -> IO[bytes]:
        try:
            # An .npz file is read with many seeks, which are slow in a compressed stream.
            return io.BytesIO(self.archive.read(str(self.directory / name)))
        except RuntimeError as error:  # encrypted, or an unsupported compression method
            raise OSError(str(error)) from error

    def open_for_writing(self, name: str) -> AbstractContextManager[IO[bytes]]:
        raise self._create_read_only_error()

    def delete_file(self, name: str) -> None:
        raise self._create_read_only_error()

    def get_child(self, name: str) -> ZipStorage:
        return ZipStorage(self.archive, self.directory / name)

    def _create_read_only_error(self) -> InputError:
        return InputError(
            f"{self.path} is inside a zip archive, and cannot be changed. Extract it."
        )


def find_runs(path: Path) -> Iterator[Storage | InputError]:
    """Yield each run at or below `path`, at any depth, in order of name.

    Hidden directories are skipped. A directory or archive that cannot be searched is yielded as
    an error, so that no run is omitted silently.
    """
    visited = set()
    pending = [path]
    while pending:
        current = pending.pop()
        if any(os.path.exists(current / name) for name in _RUN_MARKERS):
            yield DirectoryStorage(current)
        elif os.path.isdir(current):
            # Symbolic links may form a cycle.
            real_path = os.path.realpath(current)
            if real_path in visited:
                continue
            visited.add(real_path)
            try:
                names = sorted(os.listdir(current), reverse=True)
            except OSError as error:
                yield InputError(f"{current} cannot be read: {error.strerror}.")
                continue
            pending += [current / name for name in names if not name.startswith(".")]
        elif os.path.isfile(current):
            if current.suffix.lower() == ".zip":
                yield from _find_zipped_runs(current)
            elif current.name.lower().endswith(_OTHER_ARCHIVE_SUFFIXES):
                yield InputError(f"{current} was not searched: extract it, or use a zip archive.")


def _find_zipped_runs(path: Path) -> Iterator[Storage | InputError]:
    try:
        archive = zipfile.ZipFile(path)
    except (OSError, zipfile.BadZipFile) as error:
        yield InputError(f"{path} cannot be read as a zip archive: {error}.")
        return
    members = [PurePosixPath(name) for name in archive.namelist()]
    directories = {member.parent for member in members if member.name in _RUN_MARKERS}
    for directory in sorted(directories):
        # A sweep's `best` is part of the sweep.
        if directories.isdisjoint(directory.parents):
            yield ZipStorage(archive, directory)
    for member in members:
        if member.suffix.lower() == ".zip" and not member.name.startswith("."):
            yield InputError(f"{path / member} was not searched: extract it from {path.name}.")
