"""The cores and memory that this process may use, and the threads of its BLAS library."""

import math
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


def count_available_cores() -> int:
    """Return the cores allowed by CPU affinity and by any cgroup or job-object quota."""
    import proclimits

    core_count = os.process_cpu_count() or 1
    return min(core_count, math.ceil(proclimits.get_cpu_limit() or core_count))


def get_memory_limit() -> float:
    """Return the bytes allowed by the machine, any cgroup or job object, and `ulimit`."""
    import proclimits

    budget = proclimits.get_memory_budget()
    limits = [budget.limit if budget else None, proclimits.get_machine_memory_bytes()]
    if sys.platform != "win32":
        import resource

        for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
            soft_limit, _ = resource.getrlimit(kind)
            limits.append(soft_limit)
    return min((limit for limit in limits if limit and limit > 0), default=math.inf)


@lru_cache(maxsize=1)
def _find_thread_pools(module_count: int) -> ThreadpoolController:
    """Scan the loaded libraries. `module_count` is the cache key: an import may load another."""
    return ThreadpoolController()


class _BlasThreadLimiter:
    """The limit is global to the process, so overlapping jobs share the first one's limit.

    If each job restored the value that it had found, the last could restore another job's limit.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._job_count = 0
        self._limits: Any = None

    @contextmanager
    def limit_threads(self, thread_count: int) -> Iterator[None]:
        with self._lock:
            if self._job_count == 0:
                self._limits = _find_thread_pools(len(sys.modules)).limit(limits=thread_count)
            self._job_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._job_count -= 1
                if self._job_count == 0 and self._limits:
                    self._limits.restore_original_limits()


limit_blas_threads = _BlasThreadLimiter().limit_threads
