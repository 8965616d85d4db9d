"""Training in the calling thread."""

from collections.abc import Collection, Hashable
from typing import Any

from nnlab.execution.executors.base import Executor
from nnlab.execution.setups import SetupCache
from nnlab.execution.worker import TileRequest, TileResult, train_tile


class InlineExecutor(Executor):
    def __init__(self, setups: SetupCache) -> None:
        self._setups = setups
        self._results: list[tuple[Hashable, TileResult]] = []

    @property
    def capacity(self) -> int:
        return 1

    def submit(self, request: TileRequest) -> Hashable:
        self._results.append((request.tile.index, train_tile(self._setups, request)))
        return request.tile.index

    def wait_for_results(self, handles: Collection[Any]) -> list[tuple[Hashable, TileResult]]:
        results = self._results
        self._results = []
        return results

    def close(self) -> None:
        self._results.clear()
