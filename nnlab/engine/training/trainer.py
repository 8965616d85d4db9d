"""The training loop for one tile of networks.

All mutable state is in one dictionary of arrays. Training can pause between any two steps, and
resuming from that state gives exactly the weights of an uninterrupted run.
"""

from collections.abc import Mapping
from time import monotonic
from typing import NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.objective import Objective
from nnlab.engine.rng import RandomStreams
from nnlab.engine.task import TrainingTask, find_diverged
from nnlab.engine.training import interventions, metrics_log
from nnlab.engine.training.config import Stage, Status, TrainingConfig
from nnlab.engine.training.initialization import draw_attempt_weights
from nnlab.engine.training.state import NOT_STARTED, StateArrays, TrainerState
from nnlab.engine.training.weight_history import SnapshotRecorder
from nnlab.errors import InputError

# A network whose error grew by this factor counts as diverged, even if it has not overflowed.
MAX_ERROR_GROWTH = 1e6
NEVER = np.iinfo(np.int64).max
# Optimizers pass results to the trainer through these keys, so their own arrays cannot use them.
RESERVED_STATE_KEYS = frozenset({"weights", "converged"})


class FinalResult(NamedTuple):
    weights: Array  # (networks, weights): the best ones, with early stopping or restarts
    status: Array  # (networks,): a `Status`
    objective: Array  # (networks,): E at those weights


class Trainer:
    """Trains a tile of networks. It holds no state between calls.

    Args:
        training_config: The settings that the networks share.
        train: The objective on the training patterns.
        validation: The objective for early stopping and for the logged validation metrics.
        task_type: The backend's implementation of `TrainingTask`.

    Attributes:
        recorder: If set, it receives snapshots of the weights. It changes no result.
    """

    def __init__(
        self,
        training_config: TrainingConfig,
        train: Objective,
        validation: Objective | None,
        task_type: type[TrainingTask] = TrainingTask,
    ) -> None:
        self.training_config = training_config
        self.train = train
        self.validation = validation
        self.task_type = task_type
        self.stages = (*training_config.stages, Stage(training_config.epochs, None))
        self._stage_objectives = [
            train
            if stage.rows is None
            else train.with_patterns(train.patterns.select_rows(stage.rows))
            for stage in self.stages
        ]
        self._log_points: list[Array] = []
        self.recorder: SnapshotRecorder | None = None

    @np.errstate(all="ignore")
    def create_state(
        self,
        streams: RandomStreams,
        hyperparameters: Mapping[str, Array],
        log_ids: Array,
        weights: Array | None = None,
    ) -> StateArrays:
        """Create the state before training.

        Args:
            streams: One random stream for each network.
            hyperparameters: (networks,) values of eta, alpha, gamma, mu and epsilon.
            log_ids: (networks,): each network's identifier in the metrics log, or −1 for none.
            weights: (networks, weights) initial weights; by default they are drawn at random.
        """
        config = self.training_config
        network_count = len(log_ids)
        dtype = self.train.patterns.x.dtype
        restarts = np.zeros(network_count, np.int64)
        if weights is None:
            patterns = self._stage_objectives[0].patterns
            weights = draw_attempt_weights(config, streams.keys, restarts, patterns)
        weights = config.network.zero_disabled_biases(weights.astype(dtype))
        state = TrainerState(
            weights=weights,
            epoch=np.zeros(network_count, np.int64),
            evaluations=np.zeros(network_count, np.int64),
            status=np.full(network_count, Status.RUNNING, np.int64),
            restarts=restarts,
            stage=np.full(network_count, NOT_STARTED),
            converged=np.zeros(network_count, bool),
            completed_step=np.zeros(network_count, bool),
            initial_error=self.train.compute_mean_error(weights),
            random_key=streams.keys,
            network_index=np.arange(network_count),
            log_id=log_ids,
            next_log_epoch=np.where(log_ids < 0, NEVER, 0),
            **{name: values.astype(dtype)[:, None] for name, values in hyperparameters.items()},
        )
        if config.stop == "validation" or config.restart:
            state.best_weights = weights.copy()
            state.best_error = np.full(network_count, np.inf)
            state.best_epoch = np.zeros(network_count, np.int64)
        if config.restart:
            state.last_restart_objective = np.full(network_count, np.inf)
        if config.prune:
            state.prune_mask = np.ones(weights.shape, bool)
        return state.to_arrays()

    def find_unfinished(self, arrays: StateArrays) -> Array:
        """Return a (networks,) mask of the networks that need more training."""
        state = TrainerState.from_arrays(arrays)
        has_epochs_left = (state.epoch < self.training_config.epochs) | (state.stage == NOT_STARTED)
        return (state.status == Status.RUNNING) & has_epochs_left

    @np.errstate(all="ignore")
    def train_until_timeout(self, arrays: StateArrays, seconds: float = np.inf) -> Array:
        """Train until all networks have finished or `seconds` have passed, updating `arrays`.

        Returns:
            The new points of the metrics log, with the columns `metrics_log.COLUMNS`.
        """
        deadline = monotonic() + seconds
        self._log_points = [np.empty((0, len(metrics_log.COLUMNS)))]
        while (unfinished := self.find_unfinished(arrays)).any():
            state = TrainerState.from_arrays(arrays)
            epoch = state.epoch[unfinished].min()
            stage_index = sum(stage.end <= epoch for stage in self.stages[:-1])
            in_stage = (state.epoch < self.stages[stage_index].end) | (state.stage == NOT_STARTED)
            # Only active networks enter the task, so that finished ones cost nothing.
            active = unfinished & in_stage
            if active.all():
                self._train_stage(state, stage_index, deadline)
                arrays.update(state.to_arrays())
            else:
                state = state.select_networks(active)
                self._train_stage(state, stage_index, deadline)
                _scatter_state(state, arrays, active)
            if monotonic() > deadline:
                break
        return np.concatenate(self._log_points)

    @np.errstate(all="ignore")
    def get_final_result(self, arrays: StateArrays) -> FinalResult:
        """Select each network's final weights, and check them for divergence."""
        state = TrainerState.from_arrays(arrays)
        stops_early = self.training_config.stop == "validation"
        weights = state.weights
        if stops_early:
            assert state.best_error is not None and state.best_weights is not None
            weights = np.where(np.isfinite(state.best_error)[:, None], state.best_weights, weights)
        value = self.train.evaluate(weights, state.gamma, state.mu)[0]
        if self.training_config.restart and not stops_early:
            assert state.best_error is not None and state.best_weights is not None
            use_earlier_attempt = (state.best_error < value) & (state.status != Status.SOLVED)
            weights = np.where(use_earlier_attempt[:, None], state.best_weights, weights)
            value = np.where(use_earlier_attempt, state.best_error, value)
        max_error = MAX_ERROR_GROWTH * (1 + state.initial_error)
        is_stable = np.isfinite(value) & (self.train.compute_mean_error(weights) < max_error)
        return FinalResult(weights, np.where(is_stable, state.status, Status.DIVERGED), value)

    def _train_stage(self, state: TrainerState, stage_index: int, deadline: float) -> None:
        """Train until the stage ends, a network finishes or the deadline passes."""
        config = self.training_config
        objective = self._stage_objectives[stage_index].select_networks(state.network_index)
        task = self.task_type(state, objective, config.batch_config, config.schedule)
        if (state.stage != stage_index).any():
            state.stage[:] = stage_index
            state.converged[:] = False
            state.optimizer.update(self._start_optimizer(task))
            self._check_stopping_and_log(state, np.ones(state.network_count, bool))

        end_epoch = self.stages[stage_index].end
        has_noise = config.batch_config.has_noise
        checks_every_epoch = has_noise or (self._is_last_stage(state) and config.stop != "never")
        intervals = [check.interval for check in (config.restart, config.prune) if check]
        while (state.status == Status.RUNNING).all() and state.epoch.max() < end_epoch:
            # Intervening before a step, not after it, makes a short run a prefix of a longer one.
            if intervals and self._prune_and_restart(task):
                break
            if has_noise:
                task.add_noise()
            epoch = int(state.epoch.max())
            intervention_epochs = [(epoch // interval + 1) * interval for interval in intervals]
            next_event_epoch = min(end_epoch, int(state.next_log_epoch.min()), *intervention_epochs)
            if self.recorder:
                next_event_epoch = self.recorder.limit_epoch(state, next_event_epoch)
            max_epochs = 1 if checks_every_epoch else max(1, next_event_epoch - epoch)

            completed_epochs = task.run_optimizer(config.optimizer, max_epochs)
            state.epoch += completed_epochs
            diverged = find_diverged(state.weights)
            state.status[diverged] = Status.DIVERGED
            state.completed_step = ~diverged & (completed_epochs > 0)

            if checks_every_epoch or state.epoch.max() >= next_event_epoch or state.converged.any():
                if not intervals:
                    self._finish_converged(state)
                self._check_stopping_and_log(state, state.completed_step)
            if monotonic() > deadline:
                break

    def _is_last_stage(self, state: TrainerState) -> bool:
        return state.stage[0] == len(self.stages) - 1

    def _start_optimizer(self, task: TrainingTask) -> Mapping[str, Array]:
        optimizer = self.training_config.optimizer
        arrays = optimizer.start(task)
        if reserved := sorted(RESERVED_STATE_KEYS & arrays.keys()):
            raise InputError(
                f"{type(optimizer).__name__}.start returned the reserved state key "
                f"{reserved[0]!r}. Use another name for the optimizer's array."
            )
        return arrays

    def _finish_converged(self, state: TrainerState) -> None:
        """Stop the converged networks or, before the last stage, advance them to the next one."""
        if self._is_last_stage(state):
            state.status[state.converged & (state.status == Status.RUNNING)] = Status.CONVERGED
        else:
            state.epoch[state.converged] = self.stages[state.stage[0]].end

    def _prune_and_restart(self, task: TrainingTask) -> bool:
        """Apply the interventions that are due. Return whether a network has left the stage."""
        state = task.state
        config = self.training_config
        completed_step = state.completed_step
        state.completed_step = np.zeros_like(completed_step)
        needs_reset = np.zeros_like(completed_step)
        if config.prune:
            needs_reset |= interventions.prune_weights(state, config, completed_step)
        if config.restart:
            converged = state.converged & ~needs_reset
            needs_reset |= interventions.restart_stalled_networks(
                task, config, completed_step, converged
            )
        if needs_reset.any():
            state.converged &= ~needs_reset
            for name, array in self._start_optimizer(task).items():
                state.optimizer[name][needs_reset] = array[needs_reset]
        if not state.converged.any():
            return False
        self._finish_converged(state)
        self._check_stopping_and_log(state, state.completed_step)
        return True

    def _check_stopping_and_log(self, state: TrainerState, completed_step: Array) -> None:
        """Apply the stopping rule, then add the points that are due to the metrics log."""
        config = self.training_config
        if self._is_last_stage(state):
            self._apply_stopping_rule(state, completed_step)
        is_scheduled = completed_step & (state.epoch >= state.next_log_epoch)
        is_finished = (state.status != Status.RUNNING) | (state.epoch >= config.epochs)
        is_final = is_finished & (state.status != Status.DIVERGED)
        is_due = is_scheduled | (is_final & (state.log_id >= 0))
        if is_due.any():
            next_epoch = metrics_log.get_next_log_epoch(state.epoch, config.log_every)
            state.next_log_epoch = np.where(is_scheduled, next_epoch, state.next_log_epoch)
            self._log_metrics(state, is_due)
        if self.recorder and (self.recorder.is_dense or is_due.any()):
            self.recorder.record(state, completed_step, is_scheduled, is_final)

    def _apply_stopping_rule(self, state: TrainerState, completed_step: Array) -> None:
        config = self.training_config
        if config.stop == "solved":
            assert config.classification_rule
            train = self.train.select_networks(state.network_index)
            outputs = train.compute_outputs(state.weights)
            solved = config.classification_rule.find_solved(
                outputs, train.patterns.t, config.margin, train.patterns.weights
            )
            state.status[completed_step & solved] = Status.SOLVED
        elif config.stop == "validation" and self.validation and completed_step.any():
            assert state.best_epoch is not None
            validation = self.validation.select_networks(state.network_index)
            if config.monitor == "brier":
                residuals = validation.compute_outputs(state.weights) - validation.patterns.t.mT
                error = validation.patterns.average_values(np.square(residuals).sum(axis=1))
            else:
                error = validation.compute_mean_error(state.weights)
            interventions.update_best_weights(state, error, completed_step)
            timed_out = state.epoch - state.best_epoch >= config.early_stopping_timeout
            state.status[completed_step & timed_out] = Status.STOPPED_EARLY

    def _log_metrics(self, state: TrainerState, mask: Array) -> None:
        columns = [state.log_id[mask], state.epoch[mask], state.evaluations[mask]]
        for objective in (self.train, self.validation):
            columns += metrics_log.compute_metrics(
                objective and objective.select_networks(state.network_index[mask]),
                state.weights[mask],
                self.training_config.classification_rule,
            )
        self._log_points.append(np.stack(columns, axis=1))


def _scatter_state(state: TrainerState, arrays: StateArrays, mask: Array) -> None:
    """Copy the state of the networks in `mask` back into the arrays of the whole tile."""
    for key, array in state.to_arrays().items():
        # Starting a stage can add an optimizer array, or change its shape.
        if key not in arrays or arrays[key].shape[1:] != array.shape[1:]:
            arrays[key] = np.zeros((len(mask), *array.shape[1:]), array.dtype)
        arrays[key][mask] = array
