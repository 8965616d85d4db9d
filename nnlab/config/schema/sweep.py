"""The `sweep` section of the experiment file."""

from typing import Annotated, Any, Literal

from pydantic import Field

from nnlab import limits
from nnlab.config.schema.base import Section


class Range(Section):
    """Values of a swept key, spaced evenly or by a constant factor."""

    low: float = Field(description="The first value.")
    high: float = Field(description="The last value.")
    steps: int | None = Field(
        None,
        ge=2,
        le=limits.MAX_SETTINGS,
        description="How many values. Default: 5; with a budget, any value in the range.",
    )
    log: bool = Field(True, description="Space the values by a constant factor.")


class Sweep(Section):
    """What `nnlab sweep` compares, and how it chooses."""

    grid: dict[str, list[Any] | Range] | None = Field(
        None, description="Values for any keys. Default: a γ grid that widens itself."
    )
    budget: int | None = Field(
        None, ge=1, le=limits.MAX_SETTINGS, description="Try this many settings, drawn at random."
    )
    folds: Literal["leave_one_out", "validation"] | Annotated[int, Field(ge=2)] | None = Field(
        None,
        description="validation scores on that split, with no folds. "
        "Default: 5; a Boolean task compares settings without folds.",
    )
    rounds: int = Field(1, ge=1, le=1000, description="Repeat with this many new sets of folds.")
    metric: Literal[
        "auto", "error", "accuracy", "balanced_accuracy", "f1", "auc", "rmse", "mae", "r2", "solved"
    ] = Field(
        "auto", description="auto: held-out data error, or a common metric where errors differ."
    )
    rule: Literal["best", "one_standard_error"] = Field(
        "best", description="Choose the best mean, or the simplest setting within its stderr."
    )
    refit: bool = Field(True, description="Train the winner into best/, and score the test split.")
