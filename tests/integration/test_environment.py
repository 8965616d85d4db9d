"""Logs, plain consoles, little memory and missing extras."""

import sys
from pathlib import Path

import numpy as np
import pytest

from nnlab import load
from nnlab.engine.backends.compiled.target import detect_processor

CIRCLE = {"kind": "circle", "patterns": 40}
EXPONENTIAL_ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)
)


def list_imported_modules(result):
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_help_does_not_import_numpy(run_process):
    result = run_process("--help", python=["-X", "importtime"])
    assert "sweep" in result.stdout
    assert "click" in list_imported_modules(result)
    assert not list_imported_modules(result) & {"numpy", "pydantic", "rich"}


def test_sweep_on_ascii_console_is_plain_and_imports_little(
    run_process, write_config, write_linear_dataset
):
    file = write_config(data=write_linear_dataset()[0], optimizer="lbfgs", training={"epochs": 3})
    result = run_process(
        "sweep", file, env={"PYTHONIOENCODING": "ascii"}, python=["-X", "importtime"]
    )
    assert result.returncode == 0
    assert "Best: gamma = " in result.stdout
    assert not set(result.stdout + result.stderr) & set("\x1b\r?\\")
    assert "numpy" in list_imported_modules(result)
    assert not list_imported_modules(result) & {"pandas", "matplotlib", "llvmlite", "distributed"}


def test_progress_in_log_is_throttled(invoke_cli, write_config, monkeypatch):
    clock = iter(range(10**6))
    monkeypatch.setattr("nnlab.cli.progress.monotonic", lambda: next(clock))
    training = {"epochs": 100, "stop": "never"}
    file = write_config(data=CIRCLE, architecture=["sigmoid"], optimizer="adam", training=training)
    lines = invoke_cli("train", file, "--checkpoint-seconds", 0).stderr.splitlines()
    assert 2 <= len(lines) <= 6
    assert all(line.endswith("0 of 1 networks finished") for line in lines)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory limits")
@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        ("train", "data: {kind: parity, bits: 60}", "data.bits"),
        ("train", "data: parity\nrepeats: 1000000000", "1,000,000"),
        ("train", EXPONENTIAL_ALIASES, "values"),
        ("train", "data: parity\nrepeats: 1000000", "GB of memory"),
        ("train", "data: {kind: parity, bits: 22}", "patterns need"),
        ("sweep", "data: circle\nrepeats: 1000000", "settings × folds × repeats"),
    ],
    ids=["bits", "repeats", "aliases", "weights", "patterns", "networks"],
)
def test_oversized_job_is_rejected_under_memory_limit(run_process, command, text, message):
    import resource

    def limit_resources():
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    Path("job.yaml").write_text(text)
    result = run_process(command, "job.yaml", preexec_fn=limit_resources)
    assert result.returncode == 2
    assert message in result.stderr
    assert not Path("runs").exists()


def test_missing_extra_is_named(invoke_cli, run_to_completion, write_config, monkeypatch):
    file = write_config(data="parity")
    run = run_to_completion("train", file)
    for module in ("onnx", "distributed"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "nnlab.execution.executors.dask", raising=False)
    for extra, result in {
        "onnx": invoke_cli("export", run.path, "model.onnx"),
        "cluster": invoke_cli("train", file, "--scheduler", "tcp://127.0.0.1:0"),
    }.items():
        assert result.exit_code == 2
        assert f"pip install '.[{extra}]'" in result.stderr


@pytest.mark.skipif(not detect_processor(), reason="needs the extra `fast`")
def test_cached_kernel_runs_without_generating_code(run_process, write_config):
    file = write_config(data="multiplexer", architecture=[{"size": 3}, "sum"], repeats=3)
    short = ["training={epochs: 5, update: pattern}"]
    for out, backend in [("plain", "numpy"), ("first", "compiled"), ("later", "compiled")]:
        arguments = file, *short, f"backend={backend}", "--out", out
        result = run_process("train", *arguments, python=["-X", "importtime"])
        assert result.returncode == 0, result.stderr
        assert load(out).info["backend"] == [backend]
    assert "compiled.codegen" not in result.stderr
    for name, weights in load("plain").weights.items():
        np.testing.assert_allclose(load("later").weights[name], weights, atol=1e-9)
