"""The elementwise formulas of a weight update.

The NumPy backend calls them on arrays, and the compiled backend traces them on SIMD vectors. They
may overwrite their arguments. An argument of None omits its term.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from nnlab.engine.dual import TensorLike


def _skip_scalar_update(state: Any) -> None:
    pass


class ElementwiseRule(NamedTuple):
    """An optimizer's formulas, if it updates each weight independently of the others.

    Attributes:
        weight_state_keys: Keys of the state arrays that have a value for each weight.
        scalar_state_keys: Keys of the state arrays that have a value for each network.
        compute_update: Maps (state, gradient) to Δw, and updates the per-weight state.
        update_step_scalars: Updates the per-network state, once before each update.
        spread_penalty: Whether the weight penalty is divided among the batches of an epoch.
        averages_shared_gradients: Whether a shared weight's gradient is divided by the number
            of its positions before `compute_update`.
    """

    weight_state_keys: tuple[str, ...]
    scalar_state_keys: tuple[str, ...]
    compute_update: Callable[[Any, TensorLike], TensorLike]
    update_step_scalars: Callable[[Any], None] = _skip_scalar_update
    spread_penalty: bool = False
    averages_shared_gradients: bool = False


def penalize_gradient(
    gradient: TensorLike,
    weights: TensorLike,
    penalty: TensorLike | None,
    prune_mask: TensorLike | None,
) -> TensorLike:
    """Add the gradient of the weight penalty, and zero the gradient of pruned weights.

    Args:
        gradient: The gradient of the data error.
        weights: The current weights.
        penalty: 2γ.
        prune_mask: 0 for a pruned weight, otherwise 1.
    """
    if penalty is not None:
        gradient += penalty * weights
    if prune_mask is not None:
        gradient *= prune_mask
    return gradient


def apply_update(
    weights: TensorLike, update: TensorLike, decay_factor: TensorLike | None
) -> TensorLike:
    """Return (1 − ε) w + Δw, where `decay_factor` is 1 − ε and `update` is Δw."""
    if decay_factor is not None:
        weights *= decay_factor
    weights += update
    return weights
