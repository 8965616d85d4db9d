"""The interface between the scheduler and whatever trains its tiles."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable
from typing import Any

from nnlab.execution.worker import TileRequest, TileResult

# With a second tile queued, a worker stays busy while its first is returned and saved.
TILES_PER_WORKER = 2


class Executor(ABC):
    @property
    @abstractmethod
    def capacity(self) -> int:
        """The number of requests to keep submitted."""

    @abstractmethod
    def submit(self, request: TileRequest) -> Hashable:
        """Queue one time slice of a tile, and return a handle for its result."""

    @abstractmethod
    def wait_for_results(self, handles: Collection[Any]) -> list[tuple[Hashable, TileResult]]:
        """Block until a request has completed, and return all that have.

        An exception in a worker is raised here, or by `submit`.
        """

    @abstractmethod
    def close(self) -> None:
        """Discard the queued requests, and release the workers."""
