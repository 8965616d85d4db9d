"""The two backends that need only NumPy: the reference implementation, and the span shortcut."""

from functools import partial

from nnlab.engine.backends import span
from nnlab.engine.backends.base import Backend, ExecutionPlan, Workload
from nnlab.engine.backends.cost_model import estimate_numpy_epoch, get_cache_sized_tile
from nnlab.engine.objective import Objective
from nnlab.engine.task import TrainingTask
from nnlab.engine.training.config import TrainingConfig
from nnlab.engine.training.trainer import Trainer


class NumpyBackend(Backend):
    task_type = TrainingTask

    def create_plan(self, workload: Workload) -> ExecutionPlan:
        max_tile_size = get_cache_sized_tile(workload.train.network, workload.batch_size)
        return workload.create_plan("numpy", partial(estimate_numpy_epoch, workload), max_tile_size)

    def create_trainer(
        self,
        training_config: TrainingConfig,
        train: Objective,
        validation: Objective | None,
        plan: ExecutionPlan,
        thread_count: int,
    ) -> Trainer:
        return Trainer(training_config, train, validation, self.task_type)


class SpanBackend(NumpyBackend):
    task_type = span.SpanTask

    def get_unsupported_reason(
        self, training_config: TrainingConfig, train: Objective
    ) -> str | None:
        return span.get_unsupported_reason(training_config, train)

    def create_plan(self, workload: Workload) -> ExecutionPlan:
        # One product with the Gram matrix replaces two with the inputs.
        estimate = partial(estimate_numpy_epoch, workload, fan_in=workload.pattern_count // 2)
        max_tile_size = get_cache_sized_tile(workload.train.network, workload.pattern_count)
        return workload.create_plan("span", estimate, max_tile_size)
