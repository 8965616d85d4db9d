"""Continuing a run of format 1, which nnlab 0.1.0 wrote."""

from typing import Any

from nnlab.array_types import Array

# The settings that select the behaviour of 0.1.0 wherever a default has changed since: for each
# `data.kind`, and under "*" for all of them.
FORMAT_1_SETTINGS: dict[str, dict[str, Any]] = {
    "*": {
        "data.duplicates": "independent",
        "data.outliers": "keep",
    },
    "table": {"data.inference_version": 1},
    "arrays": {"data.inference_version": 1},
    "images": {"data.inference_version": 1},
}

# Format 1 stores a plan as a list in this order.
FORMAT_1_PLAN_FIELDS = (
    *("backend", "tile_size", "seconds"),
    *("threaded", "vectorize_networks", "sparse"),
)

# Format 1 stores the arrays of the trainer, the backend and the optimizer in one namespace.
_UNCHANGED_TRAINER_NAMES = {
    *("weights", "eta", "alpha", "gamma", "mu", "epsilon"),
    *("epoch", "evaluations", "status", "restarts", "stage", "converged"),
    *("best_weights", "best_error", "best_epoch"),
}
_TRAINER_NAMES = {name: name for name in _UNCHANGED_TRAINER_NAMES} | {
    "key": "random_key",
    "logged": "log_id",
    "place": "network_index",
    "next_log": "next_log_epoch",
    "stepped": "completed_step",
    "first_error": "initial_error",
    "last_look": "last_restart_objective",
    "kept": "prune_mask",
}
_SPAN_NAMES = {
    "origin": "backend.initial_weights",
    "span": "backend.weights",
    "span_change": "backend.velocity",
}
_BUILT_IN_OPTIMIZERS = {
    *("gradient_descent", "adam", "rprop", "line_search"),
    *("conjugate_gradient", "scaled_conjugate_gradient", "lbfgs"),
}
_BUILT_IN_OPTIMIZER_NAMES = {
    "change": "velocity",
    "rate": "learning_rate",
    "last_error": "previous_error",
    "falls": "decrease_count",
    "recent": "gradient_average",
    "mean": "first_moment",
    "square": "second_moment",
    "mean_share": "bias_correction1",
    "square_share": "bias_correction2",
    "floor": "scaled_epsilon",
    "stride": "step_size",
    "origin": "initial_point",
    "low": "low_point",
    "high": "high_point",
    "trial": "trial_step",
    "trials": "trial_count",
    "interpolated": "is_interpolated",
    "misses": "failed_interpolation_count",
    "steepest": "is_steepest_descent",
    "cycle": "cycle_index",
    "s": "weight_differences",
    "y": "gradient_differences",
    "slot": "next_slot",
    "fresh": "needs_initial_evaluation",
    "steps": "step_sizes",
    "signs": "previous_signs",
}


def migrate_trainer_state(state: dict[str, Array], optimizer_kind: str | None) -> dict[str, Array]:
    """Return a checkpoint's trainer state under the current names.

    Args:
        state: the stored arrays. A run that has been resumed may have tiles of both formats.
        optimizer_kind: the config's optimizer, or None for the default, which is built in.
            A plugin's arrays keep the names that the plugin gave them.
    """
    if "key" not in state:
        return state
    names = _TRAINER_NAMES | (_SPAN_NAMES if "span" in state else {})
    is_built_in = optimizer_kind is None or optimizer_kind in _BUILT_IN_OPTIMIZERS
    optimizer_names = _BUILT_IN_OPTIMIZER_NAMES if is_built_in else {}
    return {
        names.get(name) or f"optimizer.{optimizer_names.get(name, name)}": array
        for name, array in state.items()
    }
