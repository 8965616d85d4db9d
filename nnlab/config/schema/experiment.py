"""The experiment file as typed sections. The config reference is generated from these."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from nnlab import limits
from nnlab.config.schema.base import IndexList, PositiveInteger, Section
from nnlab.config.schema.data import DataSpec
from nnlab.config.schema.decision import Decision
from nnlab.config.schema.sweep import Sweep
from nnlab.config.schema.training import Training


class Layer(Section):
    """One layer of the network."""

    unit: str = Field("sum", description="How the layer combines its inputs.")
    size: int | None = Field(
        None, ge=1, description="Units, or filters. The last layer's defaults to the targets'."
    )
    activation: str | None = Field(
        None, description="Default: sigmoid; in the last layer, one that can reach the targets."
    )
    direct: bool = Field(False, description="Also connect to the previous layer's inputs.")
    bias: bool | None = Field(None, description="false fixes the biases at 0. Default: true.")
    dropout: float | None = Field(
        None, ge=0, le=0.99, description="The fraction of its outputs that training sets to 0."
    )
    orders: list[PositiveInteger] | None = Field(
        None,
        min_length=1,
        description="sigma_pi: multiply this many inputs in a term. Default: [1, 2].",
    )
    terms: list[IndexList] | None = Field(
        None, min_length=1, description="sigma_pi: the terms themselves, as input indices."
    )
    window: int | None = Field(
        None, ge=1, description="time_delay, conv: frames, or pixels a side. Default: 3."
    )
    stride: int | None = Field(
        None, ge=1, description="time_delay, conv: the step between windows. Default: 1."
    )
    pool: Literal["mean", "max"] | PositiveInteger | None = Field(
        None,
        description="time_delay, conv: `mean` or `max` pools over all positions; "
        "a number pools over blocks of that side.",
    )
    pooling: Literal["mean", "max"] | None = Field(
        None, description="time_delay, conv: how a numeric `pool` reduces a block. Default: mean."
    )
    padding: Literal["same"] | Annotated[int, Field(ge=0)] | None = Field(
        None,
        description="time_delay, conv: zeros added at each edge; `same` keeps the size at "
        "stride 1. Default: 0.",
    )
    bins: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="embedding: the quantile bins of each numeric input. Default: 48.",
    )
    options: dict[str, Any] | None = Field(None, description="Settings of a unit of your own.")


class Optimizer(Section):
    """The training method and its options. A bare name stands for `{kind: name}`."""

    kind: str = Field(description="The method.")
    rate: Literal["fixed", "adaptive", "per_connection", "per_pattern"] | None = Field(
        None, description="gradient_descent: how η changes. Default: fixed."
    )
    increase: float | None = Field(
        None, gt=0, description="Changing rates: a, added to η. Default: a tenth of the first η."
    )
    decrease: float | None = Field(
        None, gt=0, lt=1, description="Changing rates: b, the fraction of η removed. Default: 0.5."
    )
    streak: int | None = Field(
        None,
        ge=1,
        description="adaptive, per_pattern: consecutive decreases of E that raise η. Default: 3.",
    )
    spread_penalty: bool | None = Field(
        None, description="gradient_descent, adam: divide γ among an epoch's updates."
    )
    formula: Literal["polak_ribiere", "fletcher_reeves"] | None = Field(
        None, description="conjugate_gradient: the formula for β. Default: polak_ribiere."
    )
    memory: int | None = Field(
        None, ge=1, le=1000, description="lbfgs: the number of steps stored. Default: 10."
    )
    beta1: float | None = Field(
        None, ge=0, lt=1, description="adam: decay of the mean gradient. Default: 0.9."
    )
    beta2: float | None = Field(
        None, ge=0, lt=1, description="adam: decay of the mean square. Default: 0.999."
    )
    first_step: float | None = Field(
        None, gt=0, description="rprop: each weight's first step. Default: 0.1."
    )
    max_step: float | None = Field(None, gt=0, description="rprop: the largest step. Default: 50.")
    options: dict[str, Any] | None = Field(None, description="Settings of your own optimizer.")


class Hyperparameters(Section):
    """The coefficients in the objective and the update rule."""

    eta: float | None = Field(
        None, gt=0, description="η, the learning rate. Default: chosen from the update size."
    )
    alpha: float | None = Field(None, ge=0, lt=1, description="α, momentum. Default: 0.9.")
    gamma: float = Field(0.0, ge=0, description="γ, the weight penalty.")
    mu: float = Field(0.0, ge=0, description="μ, the slope penalty.")
    epsilon: float = Field(
        0.0, ge=0, lt=1, description="ε: each update shrinks each weight by (1 − ε)."
    )


class LayerWeights(Section):
    """The initial weights of one layer."""

    weights: list[list[float]] = Field(
        description="A row for each unit, with a value for each of its inputs."
    )
    bias: list[float] | None = Field(None, description="A value for each unit. Default: 0.")


class Init(Section):
    """The initial weights. A bare name stands for `{kind: name}`."""

    kind: Literal["fan_in", "uniform", "zero", "file", "values"] = Field(
        "fan_in", description="fan_in gives net inputs of magnitude near 1 on the actual data."
    )
    range: float | None = Field(None, gt=0, description="uniform: draw within ± this. Default: 1.")
    path: Path | None = Field(
        None,
        description="file: a run directory, or a weights.npz with one network or "
        "`repeats` of them.",
    )
    encoder: Literal["reuse", "fit"] | None = Field(
        None,
        description="file: reuse the scaling, columns and classes of the run that the weights "
        "come from, or fit them anew. Default: reuse.",
    )
    layers: list[LayerWeights] | None = Field(
        None, description="values: the weights of each layer, which every network starts from."
    )


class Experiment(Section):
    """A whole experiment file. Only `data` is required."""

    name: str = Field("experiment", description="Names the run. Default: the file's stem.")
    seed: int = Field(0, ge=0, lt=2**63, description="Seeds the weights, shuffling and noise.")
    repeats: int = Field(
        1,
        ge=1,
        le=limits.MAX_REPEATS,
        description="Independent networks. Default: 1; the default model has up to 8.",
    )
    dtype: Literal["float64", "float32"] = Field(
        "float64",
        description="The floating-point type. Default: float64; the default model's networks "
        "use float32.",
    )
    backend: Literal["auto", "numpy", "span", "compiled"] = Field(
        "auto",
        description="auto picks the fastest. span is an exact shortcut for batch descent with "
        "fewer patterns than inputs; compiled needs the `fast` extra.",
    )
    data: DataSpec = Field(description="What to learn, such as `data: {kind: parity}`.")
    architecture: list[Layer] | None = Field(
        None,
        min_length=1,
        max_length=limits.MAX_LAYERS,
        description="The layers, first to last. Default: the default model for the data.",
    )
    hidden: list[PositiveInteger] | None = Field(
        None,
        max_length=limits.MAX_LAYERS - 1,
        description="In place of `architecture`: the default model with these hidden layer sizes, "
        "such as [64, 64].",
    )
    error: str | None = Field(
        None,
        description="Default: cross_entropy for classes where the output allows, else squared.",
    )
    optimizer: Optimizer | None = Field(
        None,
        description="Default: gradient_descent if η, α, ε, update or noise is given; "
        "else adam with dropout, augment, a schedule or the default model; "
        "else conjugate_gradient on Boolean tasks, and lbfgs elsewhere.",
    )
    hyperparameters: Hyperparameters = Field(default_factory=Hyperparameters.model_construct)
    init: Init = Field(default_factory=Init.model_construct)
    training: Training = Field(default_factory=Training.model_construct)
    decision: Decision | None = None
    sweep: Sweep | None = None
