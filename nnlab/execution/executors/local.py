"""Selecting the executor for this machine and this process."""

import sys

from nnlab.execution.executors.base import Executor
from nnlab.execution.executors.inline import InlineExecutor
from nnlab.execution.setups import SetupCache


def create_local_executor(setups: SetupCache, worker_count: int) -> Executor:
    if worker_count == 1:
        return InlineExecutor(setups)
    # These imports are deferred because a short job needs neither.
    if _can_fork_safely():
        from nnlab.execution.executors.processes import ProcessExecutor

        return ProcessExecutor(setups, worker_count)
    from nnlab.execution.executors.threads import ThreadExecutor

    return ThreadExecutor(setups, worker_count)


def _can_fork_safely() -> bool:
    import multiprocessing

    # Another thread may hold a lock, or be inside a BLAS call, which deadlocks `fork` or the child.
    # Unlike `threading.active_count`, this also counts threads that were started by other means.
    has_other_threads = len(sys._current_frames()) > 1
    # A daemonic process, such as a worker of multiprocessing.Pool, may not have children.
    is_daemon = multiprocessing.current_process().daemon
    return sys.platform == "linux" and not has_other_threads and not is_daemon
