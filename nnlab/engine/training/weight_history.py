"""Recording snapshots of the weights during training.

Whether an epoch has a snapshot depends on that epoch alone, so a resumed run records the same
snapshots as an uninterrupted one. The gaps grow with the epoch, which bounds their number: a
billion epochs leave about 90 at the logged epochs, and about 830 on the dense schedule.
"""

from typing import NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.training.state import TrainerState

# The columns of a snapshot row that precede the weights. A snapshot that is not scheduled was
# taken because training ended, and is obsolete if the run is extended.
COLUMNS = ("path", "epoch", "is_scheduled", "gamma", "mu")
# The dense schedule has the integers with at most this many significant bits: every epoch up to
# 64, then 32 epochs for each doubling.
SIGNIFICANT_BITS = 6


class HistoryPlan(NamedTuple):
    """Which networks of a tile are recorded, and when.

    Attributes:
        path_ids: (networks,): each network's number in the history, or −1 to omit it.
        is_dense: Whether to use the dense schedule. Otherwise snapshots are taken at the logged
            epochs, where the trainer stops anyway.
    """

    path_ids: Array
    is_dense: bool


def get_snapshot_gaps(counts: Array) -> Array:
    """Return the spacing of the dense schedule at each of the non-negative integers `counts`."""
    bit_lengths = np.frexp(counts)[1]
    return 1 << np.maximum(bit_lengths - SIGNIFICANT_BITS, 0).astype(np.int64)


class SnapshotRecorder:
    """Collects the snapshots of one tile during one time slice."""

    def __init__(self, plan: HistoryPlan, log_every: int | None) -> None:
        self.path_ids, self.is_dense = plan
        self.log_every = log_every
        self._rows: list[Array] = []

    def limit_epoch(self, state: TrainerState, epoch: int) -> int:
        """Return `epoch`, or the next epoch of the dense schedule if that is earlier."""
        if not self.is_dense:
            return epoch
        current = state.epoch.min()
        gap = get_snapshot_gaps(current)
        return min(epoch, int((current // gap + 1) * gap))

    def record(
        self, state: TrainerState, completed_step: Array, is_logged: Array, is_final: Array
    ) -> None:
        """Take the snapshots that are due. The other arguments are (networks,) masks."""
        if self.is_dense:
            is_scheduled = completed_step & (state.epoch % get_snapshot_gaps(state.epoch) == 0)
        elif self.log_every:
            counts = state.epoch // self.log_every
            is_scheduled = is_logged & (counts % get_snapshot_gaps(counts) == 0)
        else:
            is_scheduled = is_logged
        path_ids = self.path_ids[state.network_index]
        rows = np.flatnonzero((is_scheduled | is_final) & (path_ids >= 0))
        if len(rows):
            columns = (path_ids, state.epoch, is_scheduled, state.gamma, state.mu, state.weights)
            self._rows.append(np.column_stack([column[rows] for column in columns]))

    def get_rows(self) -> Array | None:
        """Return (snapshots, len(COLUMNS) + weights), or None if there are no snapshots."""
        return np.concatenate(self._rows) if self._rows else None
