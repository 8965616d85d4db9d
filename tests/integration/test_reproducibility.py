"""One config gives identical weights, whatever the kernel cache, the cores or `--jobs`."""

import numpy as np
import pytest

from nnlab import load
from nnlab.engine.backends.compiled.target import detect_processor

POPULATION = {
    "data": {"kind": "parity", "bits": 10},
    "architecture": [{"size": 6}, "sum"],
    "optimizer": "gradient_descent",
    "repeats": 21,
    "training": {"epochs": 200, "stop": "never"},
}
SINGLE_NETWORK = {
    "data": {"kind": "parity", "bits": 10},
    "architecture": [{"size": 96}, {"size": 96}, "sum"],
    "optimizer": "adam",
    "training": {"epochs": 4, "update": 128, "stop": "never"},
}


@pytest.mark.parametrize(
    ("config", "backend"),
    [(POPULATION, "numpy"), (POPULATION, "auto"), (SINGLE_NETWORK, "auto")],
    ids=["numpy", "population", "single_network"],
)
def test_weights_depend_on_the_config_alone(config, backend, run_process, write_config, tmp_path):
    file = write_config(**config, backend=backend)
    environment = {"NNLAB_CACHE": str(tmp_path / "cache"), "NNLAB_BACKEND": ""}
    for out, core_count, options in [("cold", 1, []), ("warm", 8, ["--jobs", 3])]:
        variables = environment | {"PYTHON_CPU_COUNT": str(core_count)}
        result = run_process("train", file, "--out", out, *options, env=variables)
        assert result.returncode == 0, result.stderr

    cold, warm = load("cold"), load("warm")
    expected_backend = "compiled" if backend == "auto" and detect_processor() else "numpy"
    assert cold.info["backend"] == warm.info["backend"] == [expected_backend]
    np.testing.assert_equal(warm.weights, cold.weights)
