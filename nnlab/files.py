"""Writing files safely: atomically, durably, and never over a file of another kind."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from nnlab.errors import InputError, NnlabError

# A directory that has all of these is a run.
RUN_MARKER_FILES = ("run.json", "config.yaml")


def check_output_path(path: Path, *suffixes: str) -> None:
    """Raise `InputError` unless a command may write its output to `path`.

    A new file may have any name. An existing one is replaced only if it has the output's type
    and lies outside every run directory.

    Args:
        path: the file that the user named.
        suffixes: those of the output's type, in lower case, such as ".html" and ".htm".
    """
    # Unlike Path.resolve, realpath accepts a loop of symbolic links.
    target = Path(os.path.realpath(path))
    if not os.path.exists(target):
        return
    if target.is_dir():
        raise InputError(f"{path} is a directory; expected the name of a {suffixes[0]} file.")
    if not target.is_file() or target.suffix.lower() not in suffixes:
        raise InputError(
            f"{path} exists and is not a {suffixes[0]} file, so it is not replaced. "
            "Choose another name."
        )
    for directory in target.parents:
        if all(os.path.isfile(directory / name) for name in RUN_MARKER_FILES):
            raise InputError(
                f"{path} is inside the run {directory}, so it is not replaced. Choose another name."
            )


def get_temporary_name(name: str) -> str:
    """Return the name that `open_atomic` writes to. A killed process leaves that file behind."""
    return f".{name}.part"


@contextmanager
def open_atomic(path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """Open a temporary file that is renamed to `path` if the block ends without an exception.

    Args:
        path: the final name.
        durable: whether to wait until the contents and the name would survive a power failure.

    Raises:
        NnlabError: if the file cannot be written. An earlier file at `path` is then unchanged.
    """
    temporary_path = path.with_name(get_temporary_name(path.name))
    try:
        with temporary_path.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError as error:
        raise NnlabError(f"{path} cannot be written: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()
    if durable:
        _sync_directory(path.parent)


def _sync_directory(directory: Path) -> None:
    # Windows and some network file systems cannot open or sync a directory.
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
