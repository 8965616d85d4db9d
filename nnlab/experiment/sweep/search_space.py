"""The settings that a sweep tries: a grid, a random sample, or a γ grid that extends itself."""

from itertools import product
from math import ceil, floor, inf, log10, prod
from typing import Any

import numpy as np

from nnlab.config import is_integer_key, schema
from nnlab.config.grid import DEFAULT_STEPS
from nnlab.model.training_setup import TrainingSetup

# Values by canonical dotted key.
type Setting = dict[str, Any]

GAMMA_KEY = "hyperparameters.gamma"
GAMMA_STEP_COUNT = 8
EXTENSION_STEP_COUNT = 2
MAX_EXTENSIONS = 3
# Integers in a narrow range may offer fewer distinct settings than the budget.
MAX_DRAWS_PER_SETTING = 20


def list_grid_settings(sweep: schema.Sweep, seed: int) -> list[Setting]:
    """Return every setting of `sweep.grid`, or `sweep.budget` of them drawn at random."""
    grid = sweep.grid or {}
    axes = {key: _list_axis_values(key, values) for key, values in grid.items()}
    continuous_ranges = {
        key: values
        for key, values in grid.items()
        if isinstance(values, schema.Range) and not values.steps
    }
    grid_size = prod(len(values) for values in axes.values())
    if not sweep.budget or (not continuous_ranges and sweep.budget >= grid_size):
        return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]

    rng = np.random.default_rng(seed)
    settings: dict[str, Setting] = {}
    for _ in range(MAX_DRAWS_PER_SETTING * sweep.budget):
        setting = {}
        for key, values in axes.items():
            if key in continuous_ranges:
                setting[key] = _interpolate_range(key, continuous_ranges[key], rng.random())
            else:
                setting[key] = values[rng.integers(len(values))]
        settings[repr(setting)] = setting
        if len(settings) == sweep.budget:
            break
    return list(settings.values())


def _list_axis_values(key: str, values: list[Any] | schema.Range) -> list[Any]:
    if isinstance(values, list):
        return values
    fractions = np.linspace(0, 1, values.steps or DEFAULT_STEPS)
    return list(dict.fromkeys(_interpolate_range(key, values, fraction) for fraction in fractions))


def _interpolate_range(key: str, value_range: schema.Range, fraction: float) -> float:
    low, high = value_range.low, value_range.high
    value = low * (high / low) ** fraction if value_range.log else low + (high - low) * fraction
    return round(value) if is_integer_key(key) else float(f"{value:.6g}")


class GammaGrid:
    """The default grid: 0, and the series 1, 3, 10, … below a γ that would prevent learning.

    A step n stands for γ ≈ 10^(n/2).
    """

    def __init__(self, setup: TrainingSetup) -> None:
        eta = setup.experiment.hyperparameters.eta
        # Past 2γη = 1, decay would overshoot zero.
        self._max_step = floor(2 * log10(0.4 / eta)) if eta else inf
        highest_step = int(min(round(2 * log10(_estimate_largest_gamma(setup))), self._max_step))
        self._steps = list(range(highest_step - GAMMA_STEP_COUNT + 1, highest_step + 1))
        self._extension_count = 0

    def list_initial_settings(self) -> list[Setting]:
        return [{GAMMA_KEY: 0.0}, *map(_create_gamma_setting, self._steps)]

    def extend_past(self, best: Setting) -> list[Setting]:
        """Return new settings beyond the edge at which `best` lies; none if it is at no edge."""
        low, high = min(self._steps), max(self._steps)
        new_steps = []
        if best == _create_gamma_setting(high):
            candidates = range(high + 1, high + 1 + EXTENSION_STEP_COUNT)
            new_steps = [step for step in candidates if step <= self._max_step]
        elif best == _create_gamma_setting(low) or (
            best[GAMMA_KEY] == 0 and self._extension_count == 0
        ):
            new_steps = list(range(low - EXTENSION_STEP_COUNT, low))
        self._extension_count += 1
        if self._extension_count > MAX_EXTENSIONS:
            return []
        self._steps += new_steps
        return [_create_gamma_setting(step) for step in new_steps]


def _estimate_largest_gamma(setup: TrainingSetup) -> float:
    pattern_count = len(setup.splits["train"])
    # E is a sum over the patterns, so the penalty that balances it grows with their number.
    gamma = pattern_count / 50
    has_bounded_output = np.isfinite(setup.network.layers[-1].bounds).all()
    if (setup.experiment.error == "squared" and has_bounded_output) or setup.dataset.boolean:
        gamma /= 10
    optimizer = setup.experiment.optimizer
    if not (optimizer and optimizer.spread_penalty):
        batch_size = setup.training_config.batch_config.batch_size or pattern_count
        gamma /= ceil(pattern_count / batch_size)
    return gamma


def _create_gamma_setting(step: int) -> Setting:
    return {GAMMA_KEY: float(f"{3 if step % 2 else 1}e{step // 2}")}
