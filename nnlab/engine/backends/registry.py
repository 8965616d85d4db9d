"""The backends, by the name that a config and a plan give them."""

from nnlab.engine.backends.base import Backend, ExecutionPlan
from nnlab.engine.backends.compiled.backend import CompiledBackend
from nnlab.engine.backends.numpy_backends import NumpyBackend, SpanBackend
from nnlab.engine.objective import Objective
from nnlab.engine.training.config import TrainingConfig
from nnlab.engine.training.trainer import Trainer

BACKENDS: dict[str, Backend] = {
    "numpy": NumpyBackend(),
    "span": SpanBackend(),
    "compiled": CompiledBackend(),
}


def prepare_backend(training_config: TrainingConfig, train: Objective, plan: ExecutionPlan) -> None:
    """Do once what every worker needs, such as compiling a kernel."""
    _get_backend(training_config, train, plan).prepare(training_config, train, plan)


def create_trainer(
    training_config: TrainingConfig,
    train: Objective,
    validation: Objective | None,
    plan: ExecutionPlan,
    thread_count: int = 1,
) -> Trainer:
    """Return the trainer of one tile.

    Args:
        training_config: The settings of the population.
        train: The objective to minimize.
        validation: The objective for early stopping and the metrics log, if there is one.
        plan: The population's plan.
        thread_count: The cores that this tile may use. It changes no result.
    """
    backend = _get_backend(training_config, train, plan)
    return backend.create_trainer(training_config, train, validation, plan, thread_count)


def _get_backend(training_config: TrainingConfig, train: Objective, plan: ExecutionPlan) -> Backend:
    backend = BACKENDS[plan.backend]
    # A cluster's worker, or the machine that resumes a run, may lack the `fast` extra.
    if plan.backend == "compiled" and backend.get_unsupported_reason(training_config, train):
        return BACKENDS["numpy"]
    return backend
