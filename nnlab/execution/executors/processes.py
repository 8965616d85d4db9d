"""Forked workers, which start at once and share the parent's data and compiled code.

Each worker has its own pipe. The standard library's pools share one, and block forever when a
worker is killed while writing to it.
"""

import multiprocessing
import os
import signal
import threading
import traceback
import warnings
from collections import deque
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import connection
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from nnlab.errors import NnlabError
from nnlab.execution.executors.base import TILES_PER_WORKER, Executor
from nnlab.execution.setups import SetupCache
from nnlab.execution.worker import TileRequest, TileResult, train_tile

_TERMINATION_SIGNALS = {signal.SIGINT, signal.SIGTERM}


class ProcessExecutor(Executor):
    def __init__(self, setups: SetupCache, worker_count: int) -> None:
        self._setups = setups
        self._worker_count = worker_count
        self._queue = deque[TileRequest]()
        self._processes: list[BaseProcess] = []
        self._idle_pipes: list[Connection] = []
        self._tile_index_by_pipe: dict[Connection, int] = {}
        # Only the parent holds the write end, so a read returns when the parent has exited.
        self._liveness_reader, self._liveness_writer = os.pipe()

    @property
    def capacity(self) -> int:
        return TILES_PER_WORKER * self._worker_count

    def submit(self, request: TileRequest) -> Hashable:
        self._queue.append(request)
        self._dispatch_requests()
        return request.tile.index

    def wait_for_results(self, handles: Collection[Any]) -> list[tuple[Hashable, TileResult]]:
        results: list[tuple[Hashable, TileResult]] = []
        ready_pipes: list[Any] = connection.wait(self._tile_index_by_pipe)
        for pipe in ready_pipes:
            with _translate_broken_pipe():
                response = pipe.recv()
            if isinstance(response, Exception):
                raise response
            results.append((self._tile_index_by_pipe.pop(pipe), response))
            self._idle_pipes.append(pipe)
        self._dispatch_requests()
        return results

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.join()
        for pipe in (*self._idle_pipes, *self._tile_index_by_pipe):
            pipe.close()
        os.close(self._liveness_writer)
        os.close(self._liveness_reader)

    def _dispatch_requests(self) -> None:
        while self._queue and len(self._tile_index_by_pipe) < self._worker_count:
            pipe = self._idle_pipes.pop() if self._idle_pipes else self._start_worker()
            request = self._queue.popleft()
            self._tile_index_by_pipe[pipe] = request.tile.index
            with _translate_broken_pipe():
                pipe.send(request)

    def _start_worker(self) -> Connection:
        parent_pipe, worker_pipe = multiprocessing.Pipe()
        context = multiprocessing.get_context("fork")
        process = context.Process(target=self._serve_requests, args=[worker_pipe])
        # Ctrl-C reaches the workers too, but only the parent acts on it: they keep this mask.
        previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, _TERMINATION_SIGNALS)
        try:
            with warnings.catch_warnings():
                # No other Python thread exists. The idle native threads of BLAS and of Arrow's
                # allocator have fork handlers, but Python counts them too.
                warnings.filterwarnings("ignore", ".* is multi-threaded", DeprecationWarning)
                process.start()
            self._processes.append(process)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
            worker_pipe.close()
        return parent_pipe

    def _serve_requests(self, pipe: Connection) -> None:
        """Run a worker's main loop. It exits as soon as its parent does, even after SIGKILL."""
        os.close(self._liveness_writer)
        threading.Thread(target=self._exit_with_parent, daemon=True).start()
        with suppress(EOFError, OSError):
            while True:
                request = pipe.recv()
                try:
                    pipe.send(train_tile(self._setups, request))
                except Exception as error:
                    error.add_note(f"In a worker:\n{traceback.format_exc()}")
                    pipe.send(error)

    def _exit_with_parent(self) -> None:
        os.read(self._liveness_reader, 1)
        os._exit(0)


@contextmanager
def _translate_broken_pipe() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError) as error:
        raise NnlabError(
            "A worker process was killed, perhaps for lack of memory. Try a smaller --jobs."
        ) from error
