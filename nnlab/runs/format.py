"""The names that a run directory stores. docs/run-format.md describes their contents.

These strings are the file format: a released run must open in every later version, so they stay
as they are when the code is renamed. The keys of run.json are the aliases in `metadata`, and
the names within checkpoint/ are in `checkpoints`.
"""

from enum import StrEnum

# Format 1 is that of nnlab 0.1.0: see `migration`.
FORMAT_VERSION = 2

SPLITS = ("train", "validation", "test")


class RunFile(StrEnum):
    """The files of a run, relative to its directory."""

    METADATA = "run.json"
    CONFIG = "config.yaml"
    RESULTS = "results.csv"
    METRICS = "metrics.csv"
    WEIGHTS = "weights.npz"
    ENCODER = "encoder.json"
    DIAGNOSTICS = "evidence.npz"
    PREDICTIONS = "predictions.csv"
    HISTORY = "history.npz"
    SWEEP = "sweep.csv"
    BEST_CONFIG = "best.yaml"
    BEST_RUN = "best"
    TABLE_DATA = "data.parquet"
    ARRAY_DATA = "data.npz"
    CHECKPOINTS = "checkpoint"
    LOCK = ".lock"


class RunKind(StrEnum):
    TRAIN = "train"
    SWEEP = "sweep"


class RunStatus(StrEnum):
    RUNNING = "running"  # also after the process was killed
    INTERRUPTED = "interrupted"
    FINISHED = "finished"
    FAILED = "failed"  # every network diverged


class NetworkStatus(StrEnum):
    """How a network's training ended. Checkpoints store the index in this order."""

    EPOCH_LIMIT = "epoch_limit"
    SOLVED = "solved"
    CONVERGED = "converged"
    STOPPED_EARLY = "stopped_early"
    DIVERGED = "diverged"


class ResultColumn:
    """The columns of results.csv, other than the scores `<split>_<metric>` and swept keys."""

    NETWORK = "network"
    STATUS = "status"
    EPOCHS = "epochs"
    EVALUATIONS = "evaluations"
    OBJECTIVE = "objective"
    WEIGHT_COUNT = "weights"
    RESTART_COUNT = "restarts"
    SETTING = "setting"
    FOLD = "fold"
    REPEAT = "repeat"


class SweepColumn:
    """The columns of sweep.csv, other than the swept keys."""

    SETTING = "setting"
    MEAN = "mean"
    STDERR = "stderr"
    DIVERGED_COUNT = "diverged"
    IS_BEST = "best"
    TRAIN_MEAN = "train_mean"
    EPOCHS = "epochs"
    EVALUATIONS = "evaluations"


class MetricColumn:
    """The columns of metrics.csv, other than the scores `<split>_<metric>`."""

    NETWORK = "network"
    EPOCH = "epoch"
    EVALUATIONS = "evaluations"


# The arrays that every evidence.npz has. The others depend on the task.
REQUIRED_DIAGNOSTICS = ("split", "shown", "actual", "predicted", "pattern_error")
