"""`kind: function`: points on the graph of a function of one input, with its true slopes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.config.schema.tasks import Function
from nnlab.data.dataset import Dataset
from nnlab.errors import InputError

TEST_PATTERN_COUNT = 200
STEP_STEEPNESS = 10


class TargetFunction(NamedTuple):
    formula: str
    evaluate: Callable[[Array], Array]
    differentiate: Callable[[Array], Array]
    default_range: tuple[float, float] = (-1.0, 1.0)


FUNCTIONS = {
    "sine": TargetFunction("sin x", np.sin, np.cos, default_range=(-np.pi, np.pi)),
    "square": TargetFunction("x²", np.square, lambda x: 2 * x),
    "absolute": TargetFunction("|x|", np.abs, np.sign),
    "runge": TargetFunction(
        "1 / (1 + 25x²)",
        lambda x: 1 / (1 + 25 * x**2),
        lambda x: -50 * x / (1 + 25 * x**2) ** 2,
    ),
    "step": TargetFunction(
        f"tanh {STEP_STEEPNESS}x",
        lambda x: np.tanh(STEP_STEEPNESS * x),
        lambda x: STEP_STEEPNESS * (1 - np.tanh(STEP_STEEPNESS * x) ** 2),
    ),
}


def generate_function(spec: Function) -> Dataset:
    """Return evenly spaced training points and, unless `spec.test` is set, exact test points."""
    function = FUNCTIONS[spec.function]
    low, high = spec.range or function.default_range
    if low >= high:
        raise InputError(
            f"data.range must be [low, high] with low < high; got [{low:g}, {high:g}]."
        )
    rng = np.random.default_rng(spec.seed)
    # Drawn first, so that runs with other `patterns` or `noise` have the same test points.
    test_x = np.sort(rng.uniform(low, high, TEST_PATTERN_COUNT if spec.test is None else 0))
    # A separate stream, so that validation points change neither the test points nor the noise.
    validation_x = np.random.default_rng((spec.seed, 1)).uniform(
        low, high, spec.validation_patterns
    )
    x = np.concatenate([np.linspace(low, high, spec.patterns), test_x, validation_x])
    t = function.evaluate(x)
    # If sin(±π) stayed 1e-16, scaling the targets of two or three points would magnify it.
    t[np.abs(t) < 1e-15] = 0
    t[: spec.patterns] += rng.normal(0, spec.noise, spec.patterns)
    train_rows, test_rows, validation_rows = np.split(
        np.arange(len(x)), [spec.patterns, spec.patterns + len(test_x)]
    )
    return Dataset(
        f"generated y = {function.formula}",
        x[:, None],
        task="values",
        t=t[:, None],
        exclusive=False,
        input_names=["x"],
        target_names=["y"],
        tangents=np.ones((len(x), 1, 1)),
        slopes=function.differentiate(x)[:, None, None],
        splits={"train": train_rows, "validation": validation_rows, "test": test_rows},
        generated=True,
    )
