"""How a job is executed, and the observer that receives its messages."""

from dataclasses import dataclass, field
from pathlib import Path


class Observer:
    """Receives a job's messages and progress. This base class ignores them."""

    def on_message(self, text: str) -> None:
        """Receive information, such as how a column was read."""

    def on_warning(self, text: str) -> None:
        """Receive a problem that the user may need to act on."""

    def on_download(self, received_bytes: int, total_bytes: int) -> None:
        """Receive the progress of a data download. `total_bytes` is 0 if it is unknown."""

    def on_column_changed(self, text: str) -> None:
        """Receive the reason that a column was dropped or retyped. It is also a message."""

    def on_start(self, run_directory: Path) -> None:
        """Called once the run exists, and so can be resumed."""

    def on_progress(self, finished_count: int, network_count: int, fraction: float) -> None:
        """Receive the number of networks that have finished, and the fraction of work done."""


@dataclass(frozen=True)
class ExecutionOptions:
    """How a job is executed. None of these options changes its results.

    Attributes:
        out: the run directory; by default a new one in runs/.
        jobs: the number of local workers; by default, one for each available core.
        scheduler: the address of a Dask scheduler, to use in place of local workers.
        checkpoint_seconds: the interval between checkpoints of an unfinished tile.
        observer: receives messages and progress.
    """

    out: Path | None = None
    jobs: int | None = None
    scheduler: str | None = None
    checkpoint_seconds: float = 10.0
    observer: Observer = field(default_factory=Observer)
