"""Creating, locking and writing a run."""

import errno
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import nnlab
from nnlab.config import load_config
from nnlab.errors import InputError
from nnlab.execution.options import ExecutionOptions
from nnlab.experiment.sweep import run_sweep
from nnlab.experiment.train import run_training
from nnlab.runs.reader import RunReader
from nnlab.runs.writer import RunWriter

pytestmark = pytest.mark.usefixtures("isolated_directory")

PARITY = {"data": {"kind": "parity", "bits": 2}, "backend": "numpy", "training": {"epochs": 3}}
TRY_LOCK = """
import filelock
try:
    filelock.FileLock("run/.lock", blocking=False).acquire()
except filelock.Timeout:
    print("locked")
"""


def test_concurrent_runs_get_distinct_directories(monkeypatch):
    noon = datetime(2020, 1, 1, 12)
    monkeypatch.setattr("nnlab.runs.writer.datetime", SimpleNamespace(now=lambda: noon))

    def create_run(index):
        with RunWriter.create(None, "../same name") as writer:
            writer.write_text("index.txt", str(index))

    with ThreadPoolExecutor(50) as pool:
        list(pool.map(create_run, range(50)))
    assert sorted(int(path.read_text()) for path in Path("runs").glob("*/*.txt")) == [*range(50)]


def test_second_writer_in_same_process_is_rejected():
    run = nnlab.train(PARITY, out="run")
    with RunWriter.reopen(run):
        with pytest.raises(InputError, match="Another nnlab command is writing run"):
            nnlab.resume(run, epochs=5)
        other_process = subprocess.run([sys.executable, "-c", TRY_LOCK], capture_output=True)
        assert other_process.stdout.strip() == b"locked"
    assert nnlab.resume(run, epochs=5).config["training"]["epochs"] == 5


@pytest.mark.parametrize("failing_file", ["config.yaml", "run.json"])
def test_retry_succeeds_after_full_disk_at_start(monkeypatch, failing_file):
    replace_file = Path.replace

    def fail_on_file(path, target):
        if target.name == failing_file:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace_file(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", fail_on_file)
        with pytest.raises(nnlab.NnlabError, match=f"{failing_file} cannot be written"):
            nnlab.train(PARITY, out="run")
    assert not Path("run").exists()
    assert nnlab.train(PARITY, out="run").status == "finished"


@pytest.mark.skipif(sys.platform == "win32", reason="a directory cannot be synced")
def test_finished_files_are_synced_before_rename(monkeypatch):
    synced_inodes = []
    synced_names = []
    replace_file = Path.replace

    def record_rename(path, target):
        if synced_inodes[-1:] == [path.stat().st_ino]:
            synced_names.append(target.name)
        return replace_file(path, target)

    monkeypatch.setattr(os, "fsync", lambda fd: synced_inodes.append(os.fstat(fd).st_ino))
    monkeypatch.setattr(Path, "replace", record_rename)
    run = nnlab.train(PARITY, out="run")
    assert set(synced_names) == {path.name for path in run.path.iterdir() if path.is_file()}
    assert synced_names[-1] == "run.json"
    assert synced_inodes[-1] == run.path.stat().st_ino


@pytest.mark.parametrize(
    ("run_job", "train"), [(run_training, nnlab.train), (run_sweep, nnlab.sweep)]
)
def test_run_in_memory_matches_run_on_disk(run_job, train):
    with RunWriter.create_in_memory() as writer:
        run_job(load_config(PARITY), ExecutionOptions(jobs=1), writer)
    assert not list(Path().iterdir())
    actual = pickle.loads(pickle.dumps(RunReader(writer.storage)))
    expected = train(PARITY, jobs=1)
    np.testing.assert_equal(actual.columns, expected.columns)
    np.testing.assert_equal(actual.best.weights, expected.best.weights)
