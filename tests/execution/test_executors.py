"""Local executors, also inside programs that have threads or process pools of their own."""

import subprocess
import sys
import threading
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import nnlab
from nnlab.execution import scheduler
from nnlab.execution.executors import local, threads
from nnlab.execution.resources import limit_blas_threads

pytestmark = pytest.mark.usefixtures("isolated_directory")

# Large enough for several tiles.
CONFIG = {
    "data": {"kind": "circle", "patterns": 300},
    "architecture": [{"size": 16}, {"unit": "sum"}],
    "backend": "numpy",
    "repeats": 80,
    "training": {"epochs": 4},
}

HOST_PROGRAM = f"""
import multiprocessing, os, threading
import numpy as np
import nnlab
from nnlab.execution import scheduler

scheduler.WORKER_STARTUP_SECONDS = 0

def train(out):
    return nnlab.train({CONFIG}, out=out, jobs=2).status

def multiply_matrices():
    while not is_finished.is_set():
        np.ones((200, 200)) @ np.ones((200, 200))

with multiprocessing.get_context("fork").Pool(1) as pool:
    print("pool:", pool.apply(train, ["in_pool"]))

os.register_at_fork(before=lambda: print("forked"))
is_finished = threading.Event()
threading.Thread(target=multiply_matrices).start()
threading.Thread(target=train, args=["other"]).start()
print("threads:", train("beside_threads"))
is_finished.set()
"""


@pytest.fixture
def use_threads(monkeypatch):
    monkeypatch.setattr(local, "_can_fork_safely", lambda: False)
    monkeypatch.setattr(scheduler, "WORKER_STARTUP_SECONDS", 0)


def test_thread_executor_matches_inline_training(use_threads, assert_same_files, monkeypatch):
    train_tile = threads.train_tile
    thread_names = set()

    def record_thread(*arguments):
        thread_names.add(threading.current_thread().name)
        return train_tile(*arguments)

    monkeypatch.setattr(threads, "train_tile", record_thread)
    assert_same_files(nnlab.train(CONFIG, jobs=2).path, nnlab.train(CONFIG, jobs=1).path)
    assert thread_names == {"nnlab_0", "nnlab_1"}
    assert not thread_names & {thread.name for thread in threading.enumerate()}


def test_thread_executor_propagates_worker_exception(use_threads, monkeypatch):
    def raise_error(*arguments):
        raise ZeroDivisionError

    monkeypatch.setattr(threads, "train_tile", raise_error)
    with pytest.raises(ZeroDivisionError):
        nnlab.train(CONFIG, jobs=2, out="run")
    assert nnlab.load("run").status == "interrupted"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_training_inside_pool_and_beside_threads_does_not_fork(assert_same_files):
    Path("host.py").write_text(HOST_PROGRAM)
    result = subprocess.run([sys.executable, "host.py"], capture_output=True, text=True, timeout=60)
    assert result.stdout.splitlines() == ["pool: finished", "threads: finished"], result.stderr
    assert_same_files("in_pool", "beside_threads")
    assert_same_files("in_pool", "other")


def test_overlapping_jobs_restore_blas_threads():
    def get_thread_counts():
        return {library["num_threads"] for library in threadpool_info()}

    with threadpool_limits(2):
        first, second = limit_blas_threads(1), limit_blas_threads(1)
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert get_thread_counts() == {1}
        second.__exit__(None, None, None)
        assert get_thread_counts() == {2}
