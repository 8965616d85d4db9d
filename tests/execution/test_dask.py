"""One core, two cores and a Dask cluster on loopback give the same results."""

import pickle
import subprocess
import sys
from pathlib import Path, PureWindowsPath

import pytest

from nnlab.execution.scheduler import Job
from nnlab.version import __version__

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("nnlab.execution.executors.dask")
pytestmark = pytest.mark.usefixtures("isolated_directory")

SWEEP_FILES = ["sweep.csv", "results.csv", "best/weights.npz"]
CIRCLE = {"kind": "circle", "patterns": 150}

# The scheduler and workers serve no web pages, and listen on loopback only.
SERVER = """
import asyncio, sys
from distributed import Scheduler, Worker

async def serve(role):
    options = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options["scheduler_file"] = "scheduler.json"
    server = Scheduler(port=0, **options) if role == "scheduler" else Worker(nthreads=2, **options)
    async with server:
        await server.finished()

asyncio.run(serve(sys.argv[1]))
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler's address and its two worker processes, which run in another directory."""
    directory = tmp_path_factory.mktemp("cluster")
    with (directory / "log").open("w") as log:
        servers = [
            subprocess.Popen([sys.executable, "-c", SERVER, role], cwd=directory, stderr=log)
            for role in ("scheduler", "worker", "worker")
        ]
    try:
        file = str(directory / "scheduler.json")
        with distributed.Client(scheduler_file=file, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield address, servers[1:]
    finally:
        for server in servers:
            server.kill()
            server.wait()


def test_workers_need_no_shared_filesystem(
    run_to_completion,
    write_config,
    write_linear_dataset,
    plugin_arguments,
    cluster,
    assert_same_files,
    monkeypatch,
):
    """The data, the starting weights and the plugin are deleted before any tile is sent."""
    file = write_config(data=write_linear_dataset()[0], repeats=4, training={"epochs": 5})
    start = run_to_completion("train", file, *plugin_arguments).path / "weights.npz"
    arguments = ["train", file, *plugin_arguments, f"init={{kind: file, path: {start}}}"]
    local = run_to_completion(*arguments)
    train_tiles = Job.train_tiles

    def train_without_files(*arguments):
        for path in (start, "data.npz", "mine.py"):
            Path(path).unlink()
        return train_tiles(*arguments)

    monkeypatch.setattr(Job, "train_tiles", train_without_files)
    assert_same_files(local.path, run_to_completion(*arguments, "--scheduler", cluster[0]).path)


def test_worker_of_other_version_is_named_and_nothing_is_left(
    invoke_cli, write_config, cluster, monkeypatch
):
    def set_worker_version(version):
        client.run(exec, f"import nnlab.version; nnlab.version.__version__ = {version!r}")

    def change_version_after_start(self, run_directory):
        set_worker_version("0.0.1")

    file = write_config(data=CIRCLE, optimizer="lbfgs")
    monkeypatch.setattr("nnlab.cli.progress.Display.on_start", change_version_after_start)
    with distributed.Client(cluster[0], set_as_default=False) as client:
        try:
            # The first job meets the other version in a task, and the second when it connects.
            results = [invoke_cli("train", file, "--scheduler", cluster[0]) for _ in range(2)]
        finally:
            set_worker_version(__version__)
        plugin_names = client.run_on_scheduler(
            lambda dask_scheduler: list(dask_scheduler.worker_plugins)
        )
    for result in results:
        assert result.exit_code == 1
        assert f"has nnlab 0.0.1; expected {__version__}" in result.stderr
    assert not [name for name in plugin_names if name.startswith("nnlab")]
    assert len(list(Path("runs").iterdir())) == 1


def test_client_paths_are_not_sent(
    run_to_completion, write_config, write_linear_dataset, cluster, monkeypatch
):
    serialize = dask._serialize
    payloads = []
    monkeypatch.setattr(
        dask, "_serialize", lambda value: payloads.append(serialize(value)) or payloads[-1]
    )
    file = write_config(data=write_linear_dataset()[0], optimizer="lbfgs", training={"epochs": 2})
    run_to_completion("train", file, "--scheduler", cluster[0])
    assert len(payloads) >= 2
    assert not [payload for payload in payloads if Path.cwd().parent.name.encode() in payload]
    assert pickle.loads(serialize(PureWindowsPath("C:/data/x.npz"))) == Path("x.npz")


def test_cluster_matches_local_results_after_worker_is_killed(
    run_to_completion, write_config, cluster, assert_same_files, monkeypatch
):
    address, workers = cluster
    grid = {"gamma": [0, 0.01, 0.1], "optimizer": ["lbfgs", "adam"]}
    file = write_config(data=CIRCLE, repeats=4, training={"epochs": 30}, sweep={"grid": grid})
    sequential = run_to_completion("sweep", file, "--jobs", 1)
    assert_same_files(
        sequential.path, run_to_completion("sweep", file, "--jobs", 2).path, SWEEP_FILES
    )
    assert_same_files(
        sequential.path, run_to_completion("sweep", file, "--scheduler", address).path, SWEEP_FILES
    )

    def kill_worker(self, finished_count, network_count, fraction):
        if 0 < finished_count < network_count / 2:
            workers[0].kill()

    monkeypatch.setattr("nnlab.cli.progress.Display.on_progress", kill_worker)
    assert_same_files(
        sequential.path, run_to_completion("sweep", file, "--scheduler", address).path, SWEEP_FILES
    )
    assert workers[0].wait(10) != 0


def test_invalid_address_leaves_no_run(invoke_cli, write_config):
    result = invoke_cli(
        "train", write_config(data=CIRCLE, optimizer="lbfgs"), "--scheduler", "nonsense://127.0.0.1"
    )
    assert result.exit_code == 2
    assert "dask scheduler" in result.stderr
    assert not Path("runs").exists()
