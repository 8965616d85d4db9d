"""The limits of a container or a batch job, and the start-up time of a very large job."""

import os
from types import SimpleNamespace

import numpy as np
import pandas as pd
import proclimits
import pytest

from nnlab.config import load_config
from nnlab.execution import setups
from nnlab.execution.options import ExecutionOptions, Observer
from nnlab.execution.resources import count_available_cores
from nnlab.experiment.sweep import run_sweep

pytestmark = pytest.mark.usefixtures("isolated_directory")


@pytest.mark.parametrize(("quota", "expected"), [(None, 8), (0.5, 1), (2.5, 3), (32, 8)])
def test_core_count_follows_cpu_quota(monkeypatch, quota, expected):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    monkeypatch.setattr(proclimits, "get_cpu_limit", lambda: quota)
    assert count_available_cores() == expected


def test_job_over_cgroup_memory_limit_is_rejected(invoke_cli, write_config, monkeypatch):
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: SimpleNamespace(limit=10**8))
    result = invoke_cli("train", write_config(data="parity", repeats=100_000))
    assert result.exit_code == 2
    assert "the limit is 0.1 GB" in result.stderr


def test_leave_one_out_starts_without_fitting_every_fold(monkeypatch):
    class StopAtFirstProgress(Observer):
        def on_message(self, text):
            messages.append(text)

        def on_progress(self, *progress):
            raise KeyboardInterrupt

    def record_fold(source, group, fold):
        fitted_folds.append(fold)
        return build_setup(source, group, fold)

    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    color = rng.choice(["red", "blue"], 500).astype(object)
    color[400] = "green"
    pd.DataFrame({"x": x, "color": color, "y": 2 * x}).to_csv("data.csv", index=False)
    config = {
        "data": {"kind": "table", "path": "data.csv", "target": "y", "test": 0},
        "architecture": ["linear"],
        "backend": "numpy",
        "training": {"epochs": 1},
        "sweep": {"folds": "leave_one_out"},
    }
    messages, fitted_folds, build_setup = [], [], setups.build_setup
    monkeypatch.setattr(setups, "build_setup", record_fold)
    with pytest.raises(KeyboardInterrupt):
        run_sweep(load_config(config), ExecutionOptions(jobs=1, observer=StopAtFirstProgress()))
    assert len(fitted_folds) < 10
    assert any("scored fold 400" in message and "green" in message for message in messages)
