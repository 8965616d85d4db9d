"""Tiles on a Dask cluster. The data is sent to each worker once, and no file system is shared."""

import io
import logging
import pickle
import sys
import threading
import warnings
from collections.abc import Collection, Hashable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any

from nnlab import plugins, version
from nnlab.errors import InputError, MissingExtraError, NnlabError
from nnlab.execution.executors.base import TILES_PER_WORKER, Executor
from nnlab.execution.resources import limit_blas_threads
from nnlab.execution.setups import SetupCache
from nnlab.execution.tiles import DataSource
from nnlab.execution.worker import TileRequest, TileResult, train_tile

try:
    import cloudpickle
    import distributed
except ImportError as error:
    raise MissingExtraError("--scheduler", "cluster") from error

CONNECT_TIMEOUT_SECONDS = 10

# In a worker, whose threads may receive a job's first tiles at the same time.
_PAYLOAD_LOCK = threading.Lock()


class DaskExecutor(Executor):
    """A connection to a scheduler, whose workers hold the job's data until `close`.

    Attributes:
        thread_count: of all the workers, when they were last counted.
    """

    def __init__(self, sources: list[DataSource], address: str) -> None:
        self._address = address
        with ExitStack() as stack:
            stack.enter_context(_silence_dask_logs())
            self._client = _connect_client(address)
            stack.callback(self._client.close)
            self._plugin_name = f"nnlab-{self._client.id}"
            self.thread_count = sum(self._client.nthreads().values())
            self._check_worker_versions()
            stack.callback(self._unregister_plugin)
            with self._translate_cluster_errors():
                self._client.register_plugin(_create_job_plugin(self._plugin_name, sources))
            self._resources = stack.pop_all()

    @property
    def capacity(self) -> int:
        return TILES_PER_WORKER * max(self.thread_count, 1)

    def submit(self, request: TileRequest) -> Hashable:
        # A worker exits if it cannot unpickle a task. This local function is sent by value, so on
        # a worker without this module it is the task that fails. Its annotations are sent too.
        def train_nnlab_tile(*arguments: Any) -> Any:
            from nnlab.execution.executors.dask import _train_remote_tile

            return _train_remote_tile(*arguments)

        arguments = self._plugin_name, version.__version__, _serialize(request)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(train_nnlab_tile, *arguments, pure=False)

    def wait_for_results(self, handles: Collection[Any]) -> list[tuple[Hashable, TileResult]]:
        with self._translate_cluster_errors():
            with self._client.as_current():
                completed = distributed.wait(list(handles), return_when="FIRST_COMPLETED").done
            results = [(future, future.result()) for future in completed]
            # Workers may join and leave.
            self.thread_count = sum(self._client.nthreads().values())
        return results

    def close(self) -> None:
        self._resources.close()

    def _check_worker_versions(self) -> None:
        # A lambda is sent by value, so it runs even where this module does not exist.
        versions = self._client.run(
            lambda: __import__("nnlab.version").version.__version__, on_error="return"
        )
        for worker_address, actual in versions.items():
            if actual == version.__version__:
                continue
            if isinstance(actual, str | ImportError):
                installed = f"nnlab {actual}" if isinstance(actual, str) else "no nnlab"
                raise NnlabError(
                    f"The cluster at {self._address} cannot take this job: the worker at "
                    f"{worker_address} has {installed}; expected {version.__version__}. "
                    "Install the same nnlab for all its workers."
                )

    @contextmanager
    def _translate_cluster_errors(self) -> Iterator[None]:
        try:
            yield
        except NnlabError:
            raise
        except CancelledError as error:
            message = f"The connection to the scheduler at {self._address} was lost."
            raise NnlabError(message) from error
        except Exception as error:
            # A worker of another version may have joined, and its own error is obscure.
            with suppress(OSError):
                self._check_worker_versions()
            cause = f"{type(error).__name__}: {error}"
            raise NnlabError(f"The cluster at {self._address} failed ({cause}).") from error

    def _unregister_plugin(self) -> None:
        if self._client.status == "running":
            # ValueError means that registering had failed.
            with suppress(OSError, ValueError):
                self._client.unregister_worker_plugin(self._plugin_name)


def _create_job_plugin(plugin_name: str, sources: list[DataSource]) -> distributed.WorkerPlugin:
    """Wrap a job's data and components. The scheduler also sends it to workers that join later.

    A worker fails to start if it cannot load a plugin, which would leave the job waiting without
    a message. So the class is local, and thus sent by value, and it holds only bytes.
    """

    class JobPlugin(distributed.WorkerPlugin):
        def __init__(self, name: str, payload: bytes) -> None:
            self.name = name
            self.payload = payload
            self.setups = None

    with _pickle_plugin_files_by_value():
        return JobPlugin(plugin_name, _serialize((sources, plugins.get_registered_components())))


def _train_remote_tile(plugin_name: str, client_version: str, request: bytes) -> TileResult:
    if version.__version__ != client_version:
        raise RuntimeError(f"nnlab is {version.__version__}; expected {client_version}")
    plugin: Any = distributed.get_worker().plugins[plugin_name]
    with _PAYLOAD_LOCK:
        if plugin.setups is None:
            sources, components = pickle.loads(plugin.payload)
            for name, component in components:
                plugins.register(name, component)
            plugin.setups = SetupCache(sources)
            plugin.payload = None
    with limit_blas_threads(1):
        return train_tile(plugin.setups, pickle.loads(request))


class _PathlessPickler(cloudpickle.Pickler):
    """Reduces each path to its last component.

    Workers open no file, a WindowsPath cannot be unpickled on Linux, and the client's directory
    names are not the cluster's concern.
    """

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, PurePath):
            return Path, (value.name,)
        return super().reducer_override(value)


def _serialize(value: Any) -> bytes:
    buffer = io.BytesIO()
    _PathlessPickler(buffer).dump(value)
    return buffer.getvalue()


def _connect_client(address: str) -> distributed.Client:
    try:
        return distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler responds at {address}. Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from error


@contextmanager
def _silence_dask_logs() -> Iterator[None]:
    """Failures reach the user as exceptions, which the log would repeat with tracebacks."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


@contextmanager
def _pickle_plugin_files_by_value() -> Iterator[None]:
    """A worker cannot import a plugin file from the client's disk, so its code is sent too."""
    with ExitStack() as stack:
        for name, module in list(sys.modules.items()):
            if name.startswith(plugins.FILE_PREFIX):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield
