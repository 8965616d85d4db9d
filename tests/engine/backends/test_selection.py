"""Which backend trains an experiment, and what that choice depends on."""

from dataclasses import replace

import numpy as np
import pytest

from nnlab import engine
from nnlab.engine.activations import ACTIVATIONS, Activation, sigmoid
from nnlab.engine.backends.compiled import kernel_cache, target
from nnlab.engine.backends.selection import select_execution_plan
from nnlab.errors import InputError

from ..helpers import (
    build_network,
    build_trainer,
    create_parity_patterns,
    create_patterns,
    specify_layer,
)
from .comparison import create_three_classes, force_backend, requires_kernels


@pytest.fixture(autouse=True)
def unset_preferred_backend(monkeypatch):
    monkeypatch.delenv("NNLAB_BACKEND", raising=False)


def build_parity_trainer(epochs, activation="sigmoid"):
    network = build_network((3,), specify_layer(size=7, activation=activation), specify_layer())
    return build_trainer(network, create_parity_patterns(3), epochs=epochs)


def select_plan(trainer, network_count, **options):
    return select_execution_plan(trainer.training_config, trainer.train, network_count, **options)


def test_short_job_uses_numpy():
    assert select_plan(build_parity_trainer(10), 4).backend == "numpy"


@requires_kernels
def test_long_job_uses_a_kernel_unless_a_backend_is_named():
    trainer = build_parity_trainer(10**6)
    plan = select_plan(trainer, 500)
    assert (plan.backend, plan.vectorize_networks) == ("compiled", True)
    assert select_plan(trainer, 500, backend="numpy").backend == "numpy"


def test_few_wide_patterns_use_the_span():
    network = build_network((900,), specify_layer(size=8), specify_layer(size=3))
    trainer = build_trainer(network, create_three_classes(90, 900), epochs=99)
    assert select_plan(trainer, 8).backend == "span"


def test_unsupported_backend_is_refused_with_the_reason():
    with pytest.raises(InputError, match="fewer patterns than inputs"):
        select_plan(build_parity_trainer(10), 4, backend="span")


@requires_kernels
def test_mostly_zero_inputs_use_a_sparse_kernel():
    rng = np.random.default_rng(0)
    data = create_patterns(rng.random((900, 600)) < 0.15, np.eye(3)[rng.integers(3, size=900)])
    network = build_network((600,), specify_layer(size=48), specify_layer(size=3))
    plan = select_plan(build_trainer(network, data, epochs=600), 8)
    assert (plan.backend, plan.sparse) == ("compiled", True)


@requires_kernels
def test_plugin_with_the_built_in_sigmoid_is_not_compiled(monkeypatch):
    flat_spot = Activation(sigmoid, lambda net, out: out * (1 - out) + 0.1, low=0, high=1)
    monkeypatch.setitem(ACTIVATIONS, "flat_spot", flat_spot)
    trainer = build_parity_trainer(10**6, "flat_spot")
    assert select_plan(trainer, 500).backend == "numpy"
    with pytest.raises(InputError, match="built-in units, activations and error functions"):
        select_plan(trainer, 500, backend="compiled")


@requires_kernels
def test_unusable_llvmlite_falls_back_to_numpy_with_a_warning(monkeypatch):
    from llvmlite import binding

    def deny_execution():
        raise OSError("cannot allocate executable memory")

    monkeypatch.setattr(binding, "check_jit_execution", deny_execution)
    monkeypatch.setattr(target, "get_llvmlite_error", target.get_llvmlite_error.__wrapped__)
    trainer, warnings = build_parity_trainer(10**6), []
    assert select_plan(trainer, 500, on_warning=warnings.append).backend == "numpy"
    assert warnings == [
        "Training with NumPy, because llvmlite is installed but unusable: "
        "OSError: cannot allocate executable memory"
    ]
    with pytest.raises(InputError, match="cannot allocate executable memory"):
        select_plan(trainer, 500, backend="compiled")


def test_cache_key_covers_all_engine_sources():
    sources = set(map(str, kernel_cache.list_engine_sources()))
    assert {
        engine.activations.__file__,
        engine.optimizers.adam.__file__,
        target.__file__,
    } <= sources


@requires_kernels
def test_damaged_cache_entry_is_ignored(monkeypatch, tmp_path):
    monkeypatch.setenv("NNLAB_CACHE", str(tmp_path))
    spec = force_backend(build_parity_trainer(1)).train.kernel.spec
    kernel_cache.write_object_code(spec, b"object code")
    assert kernel_cache.read_object_code(spec) == b"object code"
    assert kernel_cache.read_object_code(replace(spec, batch_size=2)) is None
    path = kernel_cache.get_kernel_path(spec)
    path.write_bytes(path.read_bytes()[:-1])
    assert kernel_cache.read_object_code(spec) is None
