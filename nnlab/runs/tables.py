"""A run's CSV files as typed records. Each array has one element for each row of its file.

`from_columns` raises `ValueError` if a column is missing or has the wrong type.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nnlab.array_types import Array
from nnlab.runs.format import SPLITS, MetricColumn, NetworkStatus, ResultColumn, SweepColumn

type Columns = Mapping[str, Array]

_DTYPE_KINDS = {"numbers": "if", "integers": "i", "true or false": "b", "text": "U"}
SCORE_PREFIXES = tuple(f"{split}_" for split in SPLITS)


@dataclass(frozen=True)
class NetworkResults:
    """results.csv: a row for each network."""

    network: Array
    status: Array  # values of NetworkStatus
    epochs: Array
    evaluations: Array
    objective: Array
    weight_count: Array  # after pruning
    scores: dict[str, Array]  # `test_accuracy` and so on; NaN where a network diverged
    setting: Array | None  # sweeps only: the row of sweep.csv

    def __len__(self) -> int:
        return len(self.status)

    @cached_property
    def not_diverged(self) -> Array:
        return self.status != NetworkStatus.DIVERGED

    @property
    def diverged_count(self) -> int:
        return len(self) - int(self.not_diverged.sum())

    @classmethod
    def from_columns(cls, columns: Columns, *, is_sweep: bool) -> Self:
        status = _get_column(columns, ResultColumn.STATUS, "text")
        if unknown := set(status.tolist()) - set(NetworkStatus):
            expected = ", ".join(NetworkStatus)
            raise ValueError(f"status must be one of {expected}; got {min(unknown)!r}")
        return cls(
            network=_get_column(columns, ResultColumn.NETWORK, "integers"),
            status=status,
            epochs=_get_column(columns, ResultColumn.EPOCHS),
            evaluations=_get_column(columns, ResultColumn.EVALUATIONS),
            objective=_get_column(columns, ResultColumn.OBJECTIVE),
            weight_count=_get_column(columns, ResultColumn.WEIGHT_COUNT),
            scores=_get_scores(columns),
            setting=_get_column(columns, ResultColumn.SETTING, "integers") if is_sweep else None,
        )


@dataclass(frozen=True)
class SweepResults:
    """sweep.csv: a row for each setting."""

    setting: Array
    values: dict[str, Array]  # of each swept key
    mean: Array  # NaN where a network diverged
    stderr: Array
    diverged_count: Array
    is_best: Array
    train_mean: Array
    epochs: Array  # medians
    evaluations: Array

    def __len__(self) -> int:
        return len(self.setting)

    @classmethod
    def from_columns(cls, columns: Columns, swept_keys: Sequence[str]) -> Self:
        return cls(
            setting=_get_column(columns, SweepColumn.SETTING, "integers"),
            values={key: _get_column(columns, key, None) for key in swept_keys},
            mean=_get_column(columns, SweepColumn.MEAN),
            stderr=_get_column(columns, SweepColumn.STDERR),
            diverged_count=_get_column(columns, SweepColumn.DIVERGED_COUNT, "integers"),
            is_best=_get_column(columns, SweepColumn.IS_BEST, "true or false"),
            train_mean=_get_column(columns, SweepColumn.TRAIN_MEAN),
            epochs=_get_column(columns, SweepColumn.EPOCHS),
            evaluations=_get_column(columns, SweepColumn.EVALUATIONS),
        )


@dataclass(frozen=True)
class MetricsLog:
    """metrics.csv: a row for each logged epoch of each network, sorted by network and epoch."""

    network: Array
    epoch: Array
    evaluations: Array
    scores: dict[str, Array]  # `train_error` and so on

    def __len__(self) -> int:
        return len(self.network)

    @classmethod
    def from_columns(cls, columns: Columns) -> Self:
        return cls(
            network=_get_column(columns, MetricColumn.NETWORK, "integers"),
            epoch=_get_column(columns, MetricColumn.EPOCH, "integers"),
            evaluations=_get_column(columns, MetricColumn.EVALUATIONS, "integers"),
            scores=_get_scores(columns),
        )


def _get_column(columns: Columns, name: str, expected: str | None = "numbers") -> Array:
    if name not in columns:
        raise ValueError(f"column {name} is missing")
    if expected and columns[name].dtype.kind not in _DTYPE_KINDS[expected]:
        raise ValueError(f"column {name} must hold {expected}")
    return columns[name]


def _get_scores(columns: Columns) -> dict[str, Array]:
    names = dict.fromkeys(name for name in columns if name.startswith(SCORE_PREFIXES))
    names.setdefault("train_error")
    return {name: np.asarray(_get_column(columns, name), float) for name in names}
