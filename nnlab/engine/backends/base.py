"""The interface of a backend, and the plan that it proposes for a population."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from nnlab.engine.objective import Objective
from nnlab.engine.training.config import TrainingConfig
from nnlab.engine.training.trainer import Trainer

# Rounding depends on the backend and the tile size, so a plan must not depend on the machine's
# cores. Plans are compared, and tiles balanced, as if there were this many.
NOMINAL_CORE_COUNT = 2
# A shorter job does not repay starting workers, and is not split for them.
MIN_PARALLEL_SECONDS = 0.05
# For machines with more cores, a long job is split further while that costs little.
MAX_TILE_COUNT = 64
MIN_TILE_SECONDS = 0.5
MAX_SPLITTING_OVERHEAD = 1.05


class ExecutionPlan(NamedTuple):
    """How a population is trained.

    Attributes:
        backend: The backend's name in the registry.
        tile_size: The networks in a tile.
        seconds: A rough estimate of the time for one tile.
        threaded: Whether a kernel can split one network between threads.
        vectorize_networks: Whether a kernel's lanes hold networks instead of units.
        sparse: Whether a kernel skips the inputs that are zero.
    """

    backend: str
    tile_size: int
    seconds: float
    threaded: bool = False
    vectorize_networks: bool = False
    sparse: bool = False


@dataclass(frozen=True, kw_only=True)
class Workload:
    """A population to plan for.

    Attributes:
        population_count: The number of such populations that the job trains together.
        vector_bytes: The width of the processor's vector registers.
    """

    training_config: TrainingConfig
    train: Objective
    network_count: int
    population_count: int
    vector_bytes: int

    @property
    def pattern_count(self) -> int:
        return len(self.train.patterns)

    @property
    def batch_size(self) -> int:
        batch_size = self.training_config.batch_config.batch_size
        return min(batch_size or self.pattern_count, self.pattern_count)

    @property
    def batch_count(self) -> int:
        return ceil(self.pattern_count / self.batch_size)

    def count_tiles(self, tile_size: int) -> int:
        return self.population_count * ceil(self.network_count / tile_size)

    def estimate_job_seconds(self, plan: ExecutionPlan) -> float:
        return plan.seconds * max(1, self.count_tiles(plan.tile_size) / NOMINAL_CORE_COUNT)

    def create_plan(
        self,
        backend: str,
        estimate_epoch_nanoseconds: Callable[[int], float],
        max_tile_size: int,
        tile_multiple: int = 1,
    ) -> ExecutionPlan:
        """Return a plan with tiles of equal size.

        Args:
            backend: The backend's name.
            estimate_epoch_nanoseconds: Maps a tile size to the time of one network's epoch.
            max_tile_size: The largest tile that is efficient.
            tile_multiple: The number of networks that the backend trains together.
        """
        config = self.training_config
        epochs = config.epochs
        if config.stop != "never":
            epochs = min(epochs, max(100, epochs // 4))

        def plan_tiles(tile_count: int) -> ExecutionPlan:
            size = ceil(self.network_count / (tile_count * tile_multiple)) * tile_multiple
            size = min(size, self.network_count)
            seconds = size * (epochs + 1) * estimate_epoch_nanoseconds(size) * 1e-9
            return ExecutionPlan(backend=backend, tile_size=size, seconds=seconds)

        tile_count = ceil(self.network_count / max(max_tile_size, tile_multiple))
        plan = plan_tiles(tile_count)
        if plan.seconds * self.count_tiles(plan.tile_size) < MIN_PARALLEL_SECONDS:
            return plan
        cores_per_population = ceil(NOMINAL_CORE_COUNT / self.population_count)
        tile_count = ceil(tile_count / cores_per_population) * cores_per_population
        plan = plan_tiles(tile_count)
        max_job_seconds = MAX_SPLITTING_OVERHEAD * self.estimate_job_seconds(plan)
        while 2 * tile_count * self.population_count <= MAX_TILE_COUNT:
            tile_count *= 2
            split_plan = plan_tiles(tile_count)
            if (
                split_plan.seconds < MIN_TILE_SECONDS
                or self.estimate_job_seconds(split_plan) > max_job_seconds
            ):
                break
            plan = split_plan
        return plan


class Backend(ABC):
    """A way to train a tile. All backends give the same results, to rounding."""

    def get_unsupported_reason(
        self, training_config: TrainingConfig, train: Objective
    ) -> str | None:
        """Return why this backend cannot train the experiment, or None if it can."""
        return None

    @abstractmethod
    def create_plan(self, workload: Workload) -> ExecutionPlan:
        """Return this backend's fastest plan for a workload that it supports."""

    def prepare(  # noqa: B027
        self, training_config: TrainingConfig, train: Objective, plan: ExecutionPlan
    ) -> None:
        """Do any work that every worker would otherwise repeat."""

    @abstractmethod
    def create_trainer(
        self,
        training_config: TrainingConfig,
        train: Objective,
        validation: Objective | None,
        plan: ExecutionPlan,
        thread_count: int,
    ) -> Trainer:
        """Return the trainer of one tile. `thread_count` changes no result."""
