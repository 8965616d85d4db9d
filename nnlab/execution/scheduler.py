"""Submitting tiles to an executor in time slices, and saving the checkpoints that come back."""

from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cache
from time import monotonic

from nnlab.engine.backends.registry import prepare_backend
from nnlab.engine.backends.selection import ExecutionPlan, select_execution_plan
from nnlab.errors import InputError, NnlabError
from nnlab.execution.executors.base import Executor
from nnlab.execution.executors.local import create_local_executor
from nnlab.execution.options import ExecutionOptions
from nnlab.execution.resources import count_available_cores, limit_blas_threads
from nnlab.execution.setups import SetupCache
from nnlab.execution.tiles import NetworkGroup, Tile
from nnlab.execution.worker import TileRequest, TileResult
from nnlab.runs.checkpoints import Checkpoints, TileCheckpoint
from nnlab.runs.migration import migrate_trainer_state
from nnlab.runs.writer import RunWriter

TIME_SLICE_SECONDS = 1.0
# A tile's state is transferred twice in each slice, so a large state gets longer slices.
STATE_BYTES_PER_SLICE_SECOND = 20e6
# A job that is shorter than this does not repay starting workers.
WORKER_STARTUP_SECONDS = 0.05


class Job:
    """Plans and trains the tiles of one run.

    Attributes:
        backends_used: the backend of each plan so far.
    """

    def __init__(
        self,
        writer: RunWriter,
        setups: SetupCache,
        options: ExecutionOptions,
        cluster: Executor | None = None,
    ) -> None:
        self.setups = setups
        self.options = options
        self.backends_used: set[str] = set()
        self._cluster = cluster
        self._warn_once = cache(options.observer.on_warning)
        self._checkpoints = Checkpoints(writer.storage)

    def discard_checkpoints(self) -> None:
        self._checkpoints.discard()

    def create_plan(
        self, key: str, group: NetworkGroup, network_count: int, population_count: int = 1
    ) -> ExecutionPlan:
        """Return the backend and tile size of one population.

        Args:
            key: names the plan in the checkpoint. A resumed run reuses the stored plan.
            group: the population's networks.
            network_count: how many they are.
            population_count: the number of such populations that the job trains together.
        """
        setup = self.setups.get_setup(group)
        objective = setup.get_planning_objective()
        plans = self._checkpoints.plans
        if key not in plans:
            # Rounding depends on the plan, so neither the cores nor a cluster may alter it.
            try:
                plans[key] = select_execution_plan(
                    setup.training_config,
                    objective,
                    network_count,
                    population_count,
                    backend=setup.config.experiment.backend,
                    on_warning=self._warn_once,
                )
            except InputError as error:
                raise setup.config.create_error("backend", str(error)) from error
        prepare_backend(setup.training_config, objective, plans[key])
        self.backends_used.add(plans[key].backend)
        return plans[key]

    def train_tiles(
        self, tiles: list[Tile], epoch_limit: int | None = None
    ) -> list[TileCheckpoint]:
        """Return each tile's final checkpoint, without its trainer state.

        Args:
            tiles: those that have already finished are loaded, not trained.
            epoch_limit: a tile that stopped at another epoch limit continues.
        """
        finished: dict[int, TileCheckpoint] = {}
        pending = deque[Tile]()
        for tile in tiles:
            saved = self._checkpoints.load_tile(tile.index)
            if (
                saved
                and saved.is_finished
                and not (saved.state and saved.epoch_limit != epoch_limit)
            ):
                finished[tile.index] = replace(saved, state={})
            else:
                pending.append(tile)
        if pending:
            self._checkpoints.save_plans()
            with self._open_executor(pending) as executor:
                finished |= self._train_pending_tiles(pending, executor, sum(map(len, tiles)))
        return [finished[tile.index] for tile in tiles]

    def _train_pending_tiles(
        self, pending: deque[Tile], executor: Executor, network_count: int
    ) -> dict[int, TileCheckpoint]:
        finished: dict[int, TileCheckpoint] = {}
        active: dict[int, _ActiveTile] = {}
        submitted: dict[Hashable, _ActiveTile] = {}
        finished_count = network_count - sum(map(len, pending))

        thread_count = 1
        if len(pending) == 1 and not self._cluster:
            thread_count = self.options.jobs or count_available_cores()

        def submit_tile(entry: _ActiveTile) -> None:
            submitted[executor.submit(entry.create_request(thread_count))] = entry

        try:
            while pending or submitted:
                # The last few tiles start early and take turns, so that none is left to run alone.
                while pending and min(len(submitted), len(pending)) < executor.capacity:
                    tile = pending.popleft()
                    entry = _ActiveTile(tile, self._checkpoints, self.options.checkpoint_seconds)
                    active[tile.index] = entry
                    submit_tile(entry)
                paused = []
                for handle, result in executor.wait_for_results(submitted):
                    entry = submitted.pop(handle)
                    checkpoint = entry.record_result(result)
                    if checkpoint.is_finished:
                        finished[entry.tile.index] = replace(checkpoint, state={})
                        finished_count += len(entry.tile)
                        del active[entry.tile.index]
                    else:
                        paused.append(entry)
                partial_count = sum(
                    entry.completed_fraction * len(entry.tile) for entry in active.values()
                )
                self.options.observer.on_progress(
                    finished_count, network_count, (finished_count + partial_count) / network_count
                )
                for entry in paused:
                    submit_tile(entry)
        finally:
            with suppress(NnlabError):
                for entry in active.values():
                    entry.save_checkpoint()
        return finished

    @contextmanager
    def _open_executor(self, tiles: deque[Tile]) -> Iterator[Executor]:
        if self._cluster:
            yield self._cluster
            return
        estimated_seconds = sum(tile.plan.seconds for tile in tiles)
        # A resumed run's estimate may be for fewer epochs.
        if estimated_seconds < WORKER_STARTUP_SECONDS and not self._checkpoints.is_resumed:
            core_count = 1
        else:
            core_count = self.options.jobs or count_available_cores()
        # Workers inherit the limit. BLAS threads may change the rounding, and they spin while
        # waiting for each other, which is many times slower on a busy machine.
        with (
            limit_blas_threads(1),
            closing(create_local_executor(self.setups, min(core_count, len(tiles)))) as executor,
        ):
            yield executor


class _ActiveTile:
    """A tile that is being trained, with its most recent checkpoint."""

    def __init__(self, tile: Tile, checkpoints: Checkpoints, save_interval: float) -> None:
        self.tile = tile
        self.completed_fraction = 0.0
        self._checkpoints = checkpoints
        self._save_interval = save_interval
        self._last_save_time = monotonic()
        self._has_unsaved_progress = False
        self._checkpoint = checkpoints.load_tile(tile.index)
        if self._checkpoint:
            optimizer = tile.group.config.experiment.optimizer
            self._checkpoint.state = migrate_trainer_state(
                self._checkpoint.state, optimizer.kind if optimizer else None
            )

    def create_request(self, thread_count: int) -> TileRequest:
        state = self._checkpoint.state if self._checkpoint else {}
        state_bytes = sum(array.nbytes for array in state.values())
        timeout = min(TIME_SLICE_SECONDS, self._save_interval)
        timeout = max(timeout, state_bytes / STATE_BYTES_PER_SLICE_SECOND)
        return TileRequest(self.tile, state, timeout, thread_count)

    def record_result(self, result: TileResult) -> TileCheckpoint:
        """Add a time slice to the checkpoint, save that if it is due, and return it."""
        checkpoint = result.checkpoint
        if self._checkpoint:
            checkpoint.prepend_logs(self._checkpoint)
        self._checkpoint = checkpoint
        self._has_unsaved_progress = True
        self.completed_fraction = result.completed_fraction
        if checkpoint.is_finished or monotonic() - self._last_save_time >= self._save_interval:
            self.save_checkpoint()
        return checkpoint

    def save_checkpoint(self) -> None:
        if self._checkpoint and self._has_unsaved_progress:
            self._checkpoints.save_tile(self.tile.index, self._checkpoint)
        self._last_save_time = monotonic()
        self._has_unsaved_progress = False


@contextmanager
def open_job(
    setups: SetupCache, name: str, options: ExecutionOptions, writer: RunWriter | None
) -> Iterator[tuple[RunWriter, Job]]:
    """Open a job that writes to `writer`, or by default to a new run directory.

    The cluster is contacted first, so that a wrong address leaves no directory.
    """
    with ExitStack() as stack:
        cluster = None
        if options.scheduler:
            from nnlab.execution.executors.dask import DaskExecutor

            cluster = stack.enter_context(closing(DaskExecutor(setups.sources, options.scheduler)))
            if not cluster.thread_count:
                options.observer.on_warning("The cluster has no workers yet: waiting for one.")
        writer = writer or stack.enter_context(RunWriter.create(options.out, name))
        yield writer, Job(writer, setups, options, cluster)
