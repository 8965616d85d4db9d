"""Worker threads, for where `fork` is unsafe. Compiled kernels and large NumPy calls overlap."""

from collections.abc import Collection, Hashable
from concurrent import futures
from typing import Any

from nnlab.execution.executors.base import TILES_PER_WORKER, Executor
from nnlab.execution.setups import SetupCache
from nnlab.execution.worker import TileRequest, TileResult, train_tile


class ThreadExecutor(Executor):
    def __init__(self, setups: SetupCache, worker_count: int) -> None:
        self._setups = setups
        self._worker_count = worker_count
        self._pool = futures.ThreadPoolExecutor(worker_count, thread_name_prefix="nnlab")

    @property
    def capacity(self) -> int:
        return TILES_PER_WORKER * self._worker_count

    def submit(self, request: TileRequest) -> Hashable:
        return self._pool.submit(train_tile, self._setups, request)

    def wait_for_results(self, handles: Collection[Any]) -> list[tuple[Hashable, TileResult]]:
        completed = futures.wait(handles, return_when=futures.FIRST_COMPLETED).done
        return [(future, future.result()) for future in completed]

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
