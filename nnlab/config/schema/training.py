"""The `training` section of the experiment file."""

from typing import Literal

from pydantic import Field

from nnlab import limits
from nnlab.config.schema.base import IndexList, PositiveInteger, Section


class Noise(Section):
    """Gaussian noise, resampled each epoch."""

    weights: float = Field(0.0, ge=0, description="Standard deviation added to each weight.")
    inputs: float = Field(0.0, ge=0, description="Standard deviation added to each scaled input.")
    half_life: float | None = Field(
        None, gt=0, description="Epochs in which the noise halves. Default: no decay."
    )


class Schedule(Section):
    """A factor on η and ε that changes over `training.epochs`. A bare name stands for `kind`."""

    kind: Literal["constant", "linear", "cosine"] = Field(
        "constant", description="How the factor falls from 1 to 0 after the warm-up."
    )
    warmup: float = Field(
        0.0, ge=0, lt=1, description="The fraction of the epochs in which it rises from 0 to 1."
    )


class Augment(Section):
    """A random transformation of each training image, resampled each epoch."""

    shift: int = Field(0, ge=0, description="The largest shift along each axis, in pixels.")
    rotate: float = Field(0.0, ge=0, le=180, description="The largest rotation, in degrees.")
    zoom: float = Field(0.0, ge=0, lt=1, description="The largest relative change of size.")
    flip: Literal["horizontal", "vertical", "both"] | None = Field(
        None, description="Mirror half of the images. horizontal swaps left and right."
    )


class Restart(Section):
    """Reinitialization of a network that has stalled. Its best attempt is the one kept."""

    every: int = Field(100, ge=1, description="Epochs between checks of each network's progress.")
    improvement: float = Field(
        0.01,
        ge=0,
        le=1,
        description="Restart unless E fell by this fraction since the last check; "
        "1 always restarts.",
    )


class Prune(Section):
    """Permanent removal of weights that have become small."""

    below: float = Field(0.01, gt=0, description="Remove weights smaller in magnitude than this.")
    every: int = Field(50, ge=1, description="Epochs between rounds of pruning.")


class Stage(Section):
    """A period of training on a part of the training set."""

    epochs: int = Field(ge=1, description="The length of the stage.")
    share: float | None = Field(
        None, gt=0, le=1, description="Use this fraction of the patterns; the subsets are nested."
    )
    classes: list[str] | None = Field(None, min_length=1, description="Use only these classes.")
    patterns: IndexList | None = Field(
        None, description="Use only these training patterns, by index."
    )


class Training(Section):
    """How long to train, on what, and when to stop."""

    epochs: int | None = Field(
        None,
        ge=0,
        le=limits.MAX_EPOCHS,
        description="Maximum epochs, stages included. Default: 200 to 2,000, to suit the method.",
    )
    update: Literal["batch", "pattern"] | PositiveInteger | None = Field(
        None,
        description="The batch size. Default: batch; for adam on over 256 patterns, 32.",
    )
    shuffle: bool | None = Field(
        None, description="A new order for each network and epoch. Default: true."
    )
    stop: Literal["auto", "never", "solved", "validation"] = Field(
        "auto",
        description="auto: validation if there is such a split, solved on Boolean tasks, "
        "else never.",
    )
    margin: float | None = Field(
        None, ge=0, description="solved: how far past the midpoint outputs must be. Default: 0."
    )
    patience: int | None = Field(
        None,
        ge=1,
        description="validation: epochs to wait for a lower validation error. Default: 30 or 100.",
    )
    monitor: Literal["error", "brier"] | None = Field(
        None,
        description="validation: the score that selects the best epoch. brier, the squared "
        "difference of outputs and targets, is less swayed by a few confident errors than "
        "cross-entropy. Default: error.",
    )
    folds: int | None = Field(
        None,
        ge=2,
        description="Divide the training split into this many folds. Network n validates on fold "
        "n and trains on the others, so every row gets an out-of-fold prediction.",
    )
    schedule: Schedule | None = None
    noise: Noise | None = None
    augment: Augment | None = None
    restart: Restart | None = None
    prune: Prune | None = None
    stages: list[Stage] | None = Field(
        None, description="Stages that come first; the epochs left use the whole training set."
    )
    history: bool | None = Field(
        None,
        description="Keep snapshots of the weights and the training patterns, for playback and "
        "the error surface. Default: for small networks.",
    )
    log_every: int | None = Field(
        None, ge=1, description="Epochs between points of metrics.csv. Default: growing intervals."
    )
