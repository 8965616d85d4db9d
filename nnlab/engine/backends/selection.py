"""Choosing a population's backend and tile size.

The choice follows from the config, the data and the installation. It never depends on the kernel
cache or the number of cores, so one config always gives the same weights.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace

from nnlab.array_types import Array
from nnlab.engine.backends.base import ExecutionPlan, Workload
from nnlab.engine.backends.compiled import target
from nnlab.engine.backends.cost_model import get_cache_sized_tile
from nnlab.engine.backends.registry import BACKENDS
from nnlab.engine.objective import Objective
from nnlab.engine.training.config import TrainingConfig
from nnlab.errors import InputError

# Names a backend that `auto` uses wherever it can.
BACKEND_VARIABLE = "NNLAB_BACKEND"
# A kernel must save this much for each layer. That is about a tenth of the time to compile it,
# since the kernel is cached and an experiment is seldom run only once.
MIN_SAVED_SECONDS_PER_LAYER = 0.005


def select_execution_plan(
    training_config: TrainingConfig,
    train: Objective,
    network_count: int,
    population_count: int = 1,
    backend: str = "auto",
    on_warning: Callable[[str], None] | None = None,
) -> ExecutionPlan:
    """Return the plan with the shortest estimated time.

    Args:
        training_config: The settings of the population.
        train: The objective to minimize.
        network_count: The networks in the population.
        population_count: The number of such populations that the job trains together.
        backend: A backend's name, or "auto".
        on_warning: Receives a message if llvmlite would be used, but is unusable.

    Raises:
        InputError: If the named backend cannot train the experiment.
    """
    workload = Workload(
        training_config=training_config,
        train=train,
        network_count=network_count,
        population_count=population_count,
        vector_bytes=target.AVX2.vector_bytes,
    )

    def is_supported(name: str) -> bool:
        return BACKENDS[name].get_unsupported_reason(training_config, train) is None

    if backend != "auto":
        if reason := BACKENDS[backend].get_unsupported_reason(training_config, train):
            raise InputError(f"`{backend}` cannot train this experiment: {reason}. Use `auto`")
        return BACKENDS[backend].create_plan(workload)
    preferred = os.environ.get(BACKEND_VARIABLE, "")
    if preferred in BACKENDS and is_supported(preferred):
        return BACKENDS[preferred].create_plan(workload)

    def plan_without_kernel(workload: Workload) -> ExecutionPlan:
        plans = [BACKENDS["numpy"].create_plan(workload)]
        # A stopping rule needs the actual weights after every epoch, which undoes the span's gain.
        if training_config.stop == "never" and is_supported("span"):
            plans.append(BACKENDS["span"].create_plan(workload))
        return min(plans, key=workload.estimate_job_seconds)

    plan = plan_without_kernel(workload)
    min_saving = MIN_SAVED_SECONDS_PER_LAYER * len(training_config.network.layers)
    # Such a short job is spared importing llvmlite.
    if workload.estimate_job_seconds(plan) <= min_saving:
        return plan
    if on_warning and target.is_llvmlite_installed() and (error := target.get_llvmlite_error()):
        on_warning(f"Training with NumPy, because llvmlite is installed but unusable: {error}")
    if not is_supported("compiled"):
        return plan

    processor = target.detect_processor()
    assert processor
    workload = replace(workload, vector_bytes=processor.vector_bytes)
    plan = plan_without_kernel(workload)
    kernel_plan = BACKENDS["compiled"].create_plan(workload)
    saving = workload.estimate_job_seconds(plan) - workload.estimate_job_seconds(kernel_plan)
    return kernel_plan if saving > min_saving else plan


def iterate_weight_chunks(objective: Objective, weights: Array) -> Iterator[Array]:
    """Split (networks, weights) into groups of networks that NumPy evaluates within the cache."""
    size = get_cache_sized_tile(objective.network, len(objective.patterns))
    return (weights[start : start + size] for start in range(0, len(weights), size))
