"""The training settings that all networks of a population share."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from nnlab.array_types import Array
from nnlab.engine.classification import ClassificationRule
from nnlab.engine.error_functions import ErrorFunction
from nnlab.engine.network import Network
from nnlab.engine.optimizers import Optimizer
from nnlab.engine.schedule import Schedule
from nnlab.engine.task import BatchConfig


class Status(IntEnum):
    """Why a network stopped. One that is RUNNING after the last epoch reached the epoch limit."""

    RUNNING = 0
    SOLVED = 1
    CONVERGED = 2
    STOPPED_EARLY = 3
    DIVERGED = 4


# The final status of a network, indexed by `Status`.
STATUS_NAMES = ("epoch_limit", "solved", "converged", "stopped_early", "diverged")


class Stage(NamedTuple):
    """A phase of incremental training."""

    end: int  # the epoch at which the next stage begins
    rows: Array | None  # indices of its training patterns; None means all


class RestartConfig(NamedTuple):
    interval: int  # epochs between checks
    min_improvement: float  # the fraction by which E must decrease between checks


class PruneConfig(NamedTuple):
    interval: int  # epochs between rounds of pruning
    min_magnitude: float  # smaller weights are pruned


@dataclass(frozen=True)
class TrainingConfig:
    """The settings of a `Trainer`. Hyperparameters can vary by network, and are in the state.

    Attributes:
        schedule: None keeps the learning rate and the decay constant.
        slopes: Whether the objective includes the slope error.
        init_range: Initial weights are uniform within ± this; None scales them to the data.
        classification_rule: None for regression.
        stop: The stopping rule: "never", "solved" or "validation".
        margin: For "solved": the minimum distance of every output from the class boundary.
        early_stopping_timeout: For "validation": the epochs to wait for an improvement.
        monitor: For "validation": "error" for the error function, or "brier" for the squared
            difference between outputs and targets.
        stages: The stages before the last one, which trains on all patterns.
        log_every: Epochs between points of the metrics log; None spaces them geometrically.
    """

    network: Network
    error: ErrorFunction
    optimizer: Optimizer
    epochs: int
    batch_config: BatchConfig = field(default_factory=BatchConfig)
    schedule: Schedule | None = None
    slopes: bool = False
    init_range: float | None = None
    classification_rule: ClassificationRule | None = None
    stop: str = "never"
    margin: float = 0.0
    early_stopping_timeout: int = 0
    monitor: str = "error"
    restart: RestartConfig | None = None
    prune: PruneConfig | None = None
    stages: tuple[Stage, ...] = ()
    log_every: int | None = None
