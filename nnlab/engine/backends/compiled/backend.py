"""The compiled backend's entry in the registry, and its cost model."""

from functools import partial

import numpy as np

from nnlab.engine.backends.base import Backend, ExecutionPlan, Workload
from nnlab.engine.backends.compiled import lowering, target
from nnlab.engine.backends.compiled.objective import CompiledObjective, CompiledTask
from nnlab.engine.backends.compiled.record_layout import count_positions
from nnlab.engine.backends.compiled.sizes import divide_rounding_up
from nnlab.engine.backends.compiled.spec import KernelSpec
from nnlab.engine.backends.cost_model import TILE_VALUES
from nnlab.engine.objective import Objective
from nnlab.engine.task import TrainingTask
from nnlab.engine.training.config import TrainingConfig
from nnlab.engine.training.trainer import Trainer

# A network in every lane takes as many times the cache, so only small ones qualify.
MAX_VECTORIZED_WEIGHTS = 3000
MAX_VECTORIZED_OUTPUTS = 16
MIN_SPARSE_INPUTS = 128
SPARSITY_SAMPLE_SIZE = 64
# Limits the outputs and the pattern orders of a tile.
MAX_TILE_PATTERNS = 2**21
# Threads must save more than it costs to synchronize them, and to move data between their cores.
MIN_THREADED_BATCH_NS = 50_000
SHARED_WEIGHT_BYTE_NS = 1.5

MULTIPLY_ADD_NS = 0.18  # of one vector
ACTIVATION_NS = 5.0  # of one vector, forward and backward
UPDATE_NS = 1.5  # of one vector of weights
LANE_REDUCTION_NS = 2.0
COPY_NS = 0.4  # of one number, or one vector
LAYER_LATENCY_NS = 30  # where an update must wait for the previous one
CALL_NS = 60_000  # of the Python code around one call
LOOKUP_NS = 1.5  # of one function of an embedding, forward and backward
SPARSE_ENTRY_NS = 2.5  # indexing one nonzero input
SPARSE_PRODUCT_FACTOR = 1.5  # its operands are not reused from registers


class CompiledBackend(Backend):
    def get_unsupported_reason(
        self, training_config: TrainingConfig, train: Objective
    ) -> str | None:
        if reason := lowering.get_unsupported_reason(training_config, train):
            return reason
        if not target.is_llvmlite_installed():
            return "it needs the 'fast' extra (in nnlab's checkout: pip install '.[fast]')"
        if error := target.get_llvmlite_error():
            return f"llvmlite is installed but unusable ({error})"
        return None if target.detect_processor() else "it needs a processor with AVX2 or NEON"

    def create_plan(self, workload: Workload) -> ExecutionPlan:
        network = workload.train.network
        plans = [_create_variant_plan(workload)]
        spec = lowering.create_kernel_spec(workload.training_config, workload.train, plans[0])
        if (
            network.weight_count <= MAX_VECTORIZED_WEIGHTS
            and network.output_count <= MAX_VECTORIZED_OUTPUTS
            and lowering.can_vectorize_networks(spec)
        ):
            plans.append(_create_variant_plan(workload, vectorize_networks=True))
        batch_config = workload.training_config.batch_config
        if (
            network.layers[0].unit.fan_in > MIN_SPARSE_INPUTS
            and batch_config.batch_size != 1
            and not (batch_config.input_noise or batch_config.augmentation)
        ):
            plans.append(_create_variant_plan(workload, sparse=True))
        return min(plans, key=workload.estimate_job_seconds)

    def prepare(
        self, training_config: TrainingConfig, train: Objective, plan: ExecutionPlan
    ) -> None:
        CompiledObjective(training_config, train.patterns, plan).kernel.load()

    def create_trainer(
        self,
        training_config: TrainingConfig,
        train: Objective,
        validation: Objective | None,
        plan: ExecutionPlan,
        thread_count: int,
    ) -> Trainer:
        objective = CompiledObjective(training_config, train.patterns, plan, thread_count)
        # A kernel that trains slopes needs tangents, which validation patterns lack.
        if validation and not training_config.slopes:
            validation = objective.with_patterns(validation.patterns)
        task_type = CompiledTask if lowering.has_fused_update(training_config) else TrainingTask
        return Trainer(training_config, objective, validation, task_type)


def _create_variant_plan(
    workload: Workload, *, vectorize_networks: bool = False, sparse: bool = False
) -> ExecutionPlan:
    variant = ExecutionPlan("compiled", 1, 0, vectorize_networks=vectorize_networks, sparse=sparse)
    spec = lowering.create_kernel_spec(workload.training_config, workload.train, variant)
    batch_ns = _estimate_batch(workload, spec)
    max_tile_size = min(
        TILE_VALUES // workload.train.network.weight_count,
        MAX_TILE_PATTERNS // workload.pattern_count,
    )
    estimate = partial(_estimate_epoch, workload, spec, batch_ns)
    plan = workload.create_plan("compiled", estimate, max_tile_size, spec.network_count)
    is_single_network = workload.network_count == workload.population_count == 1
    # A sparse layer's weights stay on one core. Otherwise all weights move in every batch.
    shared_bytes = 0 if spec.is_sparse else workload.train.network.weight_count * spec.item_bytes
    min_batch_ns = MIN_THREADED_BATCH_NS + shared_bytes * SHARED_WEIGHT_BYTE_NS
    return plan._replace(
        threaded=is_single_network and not spec.is_online and batch_ns >= min_batch_ns,
        vectorize_networks=vectorize_networks,
        sparse=spec.is_sparse,
    )


def _estimate_batch(workload: Workload, spec: KernelSpec) -> float:
    """Return the nanoseconds of one batch, for all the networks in a vector."""
    is_shuffled = workload.batch_count > 1 and workload.training_config.batch_config.shuffle
    pattern_ns = spec.input_count * COPY_NS / spec.units_per_vector
    if spec.vectorize_networks and (is_shuffled or not workload.train.patterns.is_shared):
        pattern_ns *= spec.network_count
    update_ns = 0.0
    for index, layer in enumerate(spec.layers):
        vector_count = divide_rounding_up(layer.size, spec.units_per_vector)
        row_count = count_positions(layer) * spec.records_per_pattern
        product_count = 3 if index else 2
        products_ns = row_count * vector_count * layer.fan_in * product_count * MULTIPLY_ADD_NS
        if layer.kind == "embedding":
            products_ns = layer.size * LOOKUP_NS
        elif index == 0 and spec.is_sparse:
            products_ns = SPARSE_PRODUCT_FACTOR * products_ns + layer.fan_in * SPARSE_ENTRY_NS
            products_ns *= _estimate_density(workload.train)
        pattern_ns += products_ns + row_count * vector_count * ACTIVATION_NS
        if index and spec.is_online and not spec.vectorize_networks:
            pattern_ns += layer.fan_in * LANE_REDUCTION_NS
        update_ns += vector_count * (layer.fan_in + 1) * UPDATE_NS + LAYER_LATENCY_NS
    if not spec.vectorize_networks:
        pattern_ns += 2 * LANE_REDUCTION_NS
    return workload.batch_size * pattern_ns + update_ns


def _estimate_epoch(workload: Workload, spec: KernelSpec, batch_ns: float, tile_size: int) -> float:
    """Return the nanoseconds of one network's epoch."""
    if spec.optimizer is None:
        call_count = workload.batch_count
    else:
        call_count = 0 if workload.training_config.stop == "never" else 1
    call_ns = 5 * workload.train.network.weight_count * COPY_NS + CALL_NS / tile_size
    group_count = divide_rounding_up(tile_size, spec.network_count)
    return workload.batch_count * batch_ns * group_count / tile_size + call_count * call_ns


def _estimate_density(train: Objective) -> float:
    """Return the fraction of the inputs that are not zero, or have a tangent that is not."""
    sample = train.patterns.sample_evenly(SPARSITY_SAMPLE_SIZE)
    is_nonzero = sample.x != 0
    if train.direction_count:
        assert sample.tangents is not None
        is_nonzero |= sample.tangents.any(2)
    return float(np.mean(is_nonzero))
