"""Periodic changes to networks during training: pruning and restarts."""

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.task import TrainingTask
from nnlab.engine.training.config import TrainingConfig
from nnlab.engine.training.initialization import draw_attempt_weights
from nnlab.engine.training.state import TrainerState

# A network that converges at every attempt without completing an epoch would restart for ever,
# so its restarts may exceed its epochs by at most this number.
MAX_EXCESS_RESTARTS = 100


def prune_weights(state: TrainerState, config: TrainingConfig, completed_step: Array) -> Array:
    """Prune the small weights of the networks that are due for it, or have converged.

    Returns:
        A (networks,) mask of the networks that lost a weight.
    """
    assert config.prune and state.prune_mask is not None
    is_due = (completed_step & (state.epoch % config.prune.interval == 0)) | state.converged
    if not is_due.any():
        return is_due
    is_small = (np.abs(state.weights) < config.prune.min_magnitude) & config.network.decay_mask
    pruned = is_small & state.prune_mask & is_due[:, None]
    state.prune_mask &= ~pruned
    state.weights[pruned] = 0
    return pruned.any(1)


def restart_stalled_networks(
    task: TrainingTask, config: TrainingConfig, completed_step: Array, converged: Array
) -> Array:
    """Draw new weights for the networks that have converged or whose E decreases too slowly.

    Returns:
        A (networks,) mask of the restarted networks.
    """
    state = task.state
    assert config.restart and state.last_restart_objective is not None
    assert state.best_epoch is not None
    is_due = (completed_step & (state.epoch % config.restart.interval == 0)) | converged
    if not is_due.any():
        return is_due
    value = task.compute_objective()
    required_value = (1 - config.restart.min_improvement) * state.last_restart_objective
    improved = (value < required_value) & ~converged
    stalled = is_due & ~improved & (state.restarts < state.epoch + MAX_EXCESS_RESTARTS)
    state.last_restart_objective[is_due] = value[is_due]
    state.last_restart_objective[stalled] = np.inf
    if config.stop != "validation":
        update_best_weights(state, value, stalled)
    if stalled.any():
        state.restarts += stalled
        state.best_epoch[stalled] = state.epoch[stalled]
        patterns = task.clean_objective.patterns
        weights = draw_attempt_weights(config, state.random_key, state.restarts, patterns)
        state.weights[stalled] = weights[stalled]
        if state.prune_mask is not None:
            state.prune_mask[stalled] = True
    return stalled


def update_best_weights(state: TrainerState, error: Array, mask: Array) -> None:
    """Record the weights of the networks in `mask` whose `error` is their lowest so far."""
    assert state.best_weights is not None
    assert state.best_error is not None and state.best_epoch is not None
    improved = mask & (error < state.best_error)
    state.best_weights[improved] = state.weights[improved]
    state.best_error[improved] = error[improved]
    state.best_epoch[improved] = state.epoch[improved]
