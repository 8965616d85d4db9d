"""Where a run's files are stored: in a directory, or in memory."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

from nnlab.errors import NnlabError
from nnlab.files import open_atomic


class Storage(ABC):
    """A set of named files. A name is a relative path with forward slashes.

    Attributes:
        path: the directory; for storage in memory, a label for messages.
    """

    path: Path

    @abstractmethod
    def has_file(self, name: str) -> bool: ...

    @abstractmethod
    def open_for_reading(self, name: str) -> IO[bytes]: ...

    @abstractmethod
    def open_for_writing(self, name: str) -> AbstractContextManager[IO[bytes]]:
        """Open a file that replaces `name` only if the block ends without an exception."""

    @abstractmethod
    def delete_file(self, name: str) -> None:
        """Delete the file, if it exists."""

    @abstractmethod
    def get_child(self, name: str) -> Storage:
        """Return the storage of the subdirectory `name`, which need not exist yet."""

    def read_bytes(self, name: str) -> bytes:
        with self.open_for_reading(name) as file:
            return file.read()


class DirectoryStorage(Storage):
    def __init__(self, path: Path) -> None:
        self.path = path

    def has_file(self, name: str) -> bool:
        return (self.path / name).exists()

    def open_for_reading(self, name: str) -> IO[bytes]:
        return (self.path / name).open("rb")

    def open_for_writing(self, name: str) -> AbstractContextManager[IO[bytes]]:
        return open_atomic(self.path / name)

    def get_child(self, name: str) -> DirectoryStorage:
        return DirectoryStorage(self.path / name)

    def delete_file(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    def create_directory(self) -> None:
        try:
            self.path.mkdir(exist_ok=True)
        except OSError as error:
            raise NnlabError(f"{self.path} cannot be written: {error.strerror}.") from error


class MemoryStorage(Storage):
    """A run that touches no disk. It has no checkpoints, and can be pickled and copied."""

    def __init__(self, path: Path = Path("<memory>")) -> None:
        self.path = path
        self._files: dict[str, bytes] = {}
        self._children: dict[str, MemoryStorage] = {}

    def has_file(self, name: str) -> bool:
        return name in self._files

    def open_for_reading(self, name: str) -> IO[bytes]:
        return io.BytesIO(self._files[name])

    @contextmanager
    def open_for_writing(self, name: str) -> Iterator[IO[bytes]]:
        buffer = io.BytesIO()
        yield buffer
        self._files[str(name)] = buffer.getvalue()

    def get_child(self, name: str) -> MemoryStorage:
        return self._children.setdefault(str(name), MemoryStorage(self.path / name))

    def delete_file(self, name: str) -> None:
        self._files.pop(name, None)
