"""The strong Wolfe line search of Nocedal and Wright, with cubic interpolation.

It is batched over networks, and advances by one trial point at a time. A point is a row of
(step, value, slope). The low point is the best so far; once the high point is finite, the two
bracket a minimum.
"""

from typing import TypedDict

import numpy as np

from nnlab.array_types import Array

STEP, VALUE, SLOPE = range(3)  # the columns of a point

ARMIJO_C1 = 1e-4
MAX_TRIALS = 25
MAX_EXTRAPOLATION = 10
# The curvature condition cannot hold at a ReLU's kink, so after this many failed interpolations
# sufficient decrease alone ends the search.
MAX_FAILED_INTERPOLATIONS = 2


class WolfeState(TypedDict):
    # (networks, 3)
    initial_point: Array
    low_point: Array
    high_point: Array
    # (networks,)
    trial_step: Array  # the step to evaluate next
    trial_count: Array
    is_interpolated: Array  # whether `trial_step` is the unclamped minimum of a cubic
    failed_interpolation_count: Array


def create_state(network_count: int) -> WolfeState:
    """Return searches of zero length, which the next evaluation ends."""
    return WolfeState(
        initial_point=np.zeros((network_count, 3)),
        low_point=np.zeros((network_count, 3)),
        high_point=np.zeros((network_count, 3)),
        trial_step=np.zeros(network_count),
        trial_count=np.full(network_count, MAX_TRIALS),
        is_interpolated=np.zeros(network_count, bool),
        failed_interpolation_count=np.zeros(network_count, int),
    )


def start_search(state: WolfeState, mask: Array, value: Array, slope: Array, step: Array) -> None:
    """Start a search for the networks in `mask`, from `value` and `slope`, with a first `step`."""
    initial_point = np.stack([np.zeros_like(value), value, slope], axis=1)[mask]
    state["initial_point"][mask] = initial_point
    state["low_point"][mask] = initial_point
    state["high_point"][mask] = np.inf
    state["trial_step"][mask] = step[mask]
    state["trial_count"][mask] = 0
    state["is_interpolated"][mask] = False
    state["failed_interpolation_count"][mask] = 0


def check_wolfe_conditions(
    state: WolfeState,
    value: Array,
    slope: Array,
    *,
    curvature_tolerance: float,
    requires_interpolation: bool,
    machine_epsilon: float,
) -> Array:
    """Test the trial points, and choose the next trial step of each search that continues.

    Args:
        state: The searches, updated in place.
        value: (networks,): E at the trial point.
        slope: (networks,): the directional derivative there.
        curvature_tolerance: Wolfe's c₂, the largest accepted ratio of |slope| to its initial value.
        requires_interpolation: Whether to refine an acceptable point that was not interpolated.
            On a quadratic this finds the exact minimum.
        machine_epsilon: The precision of the weights.

    Returns:
        A (networks,) mask of the searches that end at their trial point.
    """
    step = state["trial_step"]
    _, initial_value, initial_slope = state["initial_point"].T
    decreased = (
        (value <= initial_value + ARMIJO_C1 * step * initial_slope)
        & (value < state["low_point"][:, VALUE])
        & np.isfinite(slope)
    )
    satisfies_wolfe = decreased & (np.abs(slope) <= -curvature_tolerance * initial_slope)
    accepted = satisfies_wolfe
    if requires_interpolation:
        accepted = accepted & state["is_interpolated"]
    at_kink = decreased & (state["failed_interpolation_count"] >= MAX_FAILED_INTERPOLATIONS)
    ended = accepted | at_kink | (state["trial_count"] >= MAX_TRIALS)
    if ended.all():
        return ended
    is_bracketed = np.isfinite(state["high_point"][:, STEP])
    state["failed_interpolation_count"] += state["is_interpolated"] & is_bracketed
    _update_bracket(state, np.stack([step, value, slope], axis=1), decreased, machine_epsilon)
    # If the cubic has no minimum in range, extrapolating further would only saturate the units.
    return ended | (satisfies_wolfe & ~state["is_interpolated"])


def _update_bracket(
    state: WolfeState, point: Array, decreased: Array, machine_epsilon: float
) -> None:
    """Add the trial `point` to the bracket, and choose the next trial step."""
    previous_low = state["low_point"]
    high = state["high_point"]
    towards_high = np.sign(high[:, STEP] - previous_low[:, STEP])
    passed_minimum = decreased & (point[:, SLOPE] * towards_high >= 0)
    high = np.where(decreased[:, None], high, point)
    high = np.where(passed_minimum[:, None], previous_low, high)
    low = np.where(decreased[:, None], point, previous_low)
    is_bracketed = np.isfinite(high[:, STEP])
    other = np.where(is_bracketed[:, None], high, previous_low)

    # Fractions run from 0 at `low` to 1 at `other`, so an extrapolation is negative.
    minimum = _find_cubic_minimum(low, other)
    # If sufficient decrease fails, the cubic's minimum can be too close to `low`.
    clamped = np.clip(minimum, np.where(decreased, 0, 0.1), 0.9)
    interpolation = np.where(np.isfinite(minimum), clamped, 0.3)
    extrapolation = np.where(
        minimum < 0, np.maximum(minimum, -MAX_EXTRAPOLATION), -MAX_EXTRAPOLATION
    )
    fraction = np.where(is_bracketed, interpolation, extrapolation)

    # Return to `low` if no step can change E by more than rounding, or no trials are left.
    width = other[:, STEP] - low[:, STEP]
    rounding_error = machine_epsilon * np.abs(low[:, VALUE])
    below_precision = is_bracketed & (np.abs(width * low[:, SLOPE]) <= rounding_error)
    trial_count = np.where(below_precision, MAX_TRIALS, state["trial_count"] + 1)

    state["trial_step"] = low[:, STEP] + np.where(trial_count < MAX_TRIALS, fraction * width, 0)
    state["low_point"] = low
    state["high_point"] = high
    state["trial_count"] = trial_count
    state["is_interpolated"] = (fraction == minimum) & ~below_precision


def _find_cubic_minimum(start: Array, end: Array) -> Array:
    """Locate the minimum of the Hermite cubic through `start` (at 0) and `end` (at 1)."""
    width = end[:, STEP] - start[:, STEP]
    value_change = end[:, VALUE] - start[:, VALUE]
    start_slope = start[:, SLOPE] * width
    end_slope = end[:, SLOPE] * width
    quadratic = 3 * value_change - 2 * start_slope - end_slope
    cubic = start_slope + end_slope - 2 * value_change
    return -start_slope / (quadratic + np.sqrt(quadratic * quadratic - 3 * cubic * start_slope))
