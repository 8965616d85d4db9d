"""The `data` section of the small tasks, which are generated or written in the config."""

from typing import Annotated, Literal

from pydantic import Field

from nnlab import limits
from nnlab.config.schema.data_base import Data, TaskName

Row = Annotated[list[float], Field(min_length=1)]


class BooleanData(Data):
    """The keys of the Boolean tasks."""

    inputs: Literal["plus_minus", "zero_one"] = Field(
        "plus_minus", description="Encode the inputs as ±1, or as 0 and 1."
    )


class Parity(BooleanData):
    """The target is 1 when an even number of inputs are on."""

    kind: Literal["parity"] = "parity"
    bits: int = Field(4, ge=1, le=limits.MAX_BITS, description="Inputs.")


class Symmetry(BooleanData):
    """The target is 1 when one half of the inputs mirrors the other."""

    kind: Literal["symmetry"] = "symmetry"
    bits: int = Field(6, ge=2, le=limits.MAX_BITS, description="Inputs.")


class Multiplexer(BooleanData):
    """The address inputs pick the input that is passed on."""

    kind: Literal["multiplexer"] = "multiplexer"
    address_bits: int = Field(2, ge=1, le=4, description="Inputs that form the address.")


class RandomPatterns(BooleanData):
    """Distinct patterns with random targets, resampled for each network: capacity."""

    kind: Literal["random"] = "random"
    bits: int = Field(10, ge=1, le=limits.MAX_COLUMNS, description="Inputs.")
    patterns: int = Field(20, ge=1, le=limits.MAX_PATTERNS, description="Patterns to learn.")


class BooleanFunctions(BooleanData):
    """Network n learns the n-th Boolean function: `repeats: 256` covers all of three inputs."""

    kind: Literal["boolean_functions"] = "boolean_functions"
    bits: int = Field(3, ge=1, le=4, description="Inputs.")


class Circle(Data):
    """Points in the plane; the target is 1 inside a circle about the origin."""

    kind: Literal["circle"] = "circle"
    patterns: int = Field(500, ge=2, le=limits.MAX_PATTERNS, description="Points.")


class EncoderTask(Data):
    """Each input pattern has one input on, and is its own target."""

    kind: Literal["encoder"] = "encoder"
    size: int = Field(8, ge=2, le=limits.MAX_CLASSES, description="Inputs, outputs and patterns.")


class Spirals(Data):
    """Two interlocking spirals. Unless `test` is set, the test points lie midway between these."""

    kind: Literal["spirals"] = "spirals"
    patterns: int = Field(194, ge=4, le=limits.MAX_PATTERNS // 2, description="Training points.")
    turns: float = Field(3.0, gt=0, le=100, description="Turns of each spiral.")
    noise: float = Field(
        0.0, ge=0, le=100, description="Standard deviation added to x and y; the radius is 6.5."
    )


class Function(Data):
    """A function of one input, with its true slopes for μ.

    Unless `test` is set, the test split is 200 random points without noise.
    """

    kind: Literal["function"] = "function"
    function: Literal["sine", "square", "absolute", "runge", "step"] = Field(
        "sine", description="sin x, x², abs(x), 1 / (1 + 25x²) or tanh 10x."
    )
    patterns: int = Field(
        8, ge=2, le=limits.MAX_PATTERNS, description="Training points, evenly spaced."
    )
    range: list[Annotated[float, Field(ge=-1e6, le=1e6)]] | None = Field(
        None,
        min_length=2,
        max_length=2,
        description="Of x, as [low, high]. Default: [−π, π] for sine, else [−1, 1].",
    )
    noise: float = Field(
        0.0, ge=0, le=1e6, description="Standard deviation added to the training targets."
    )
    validation_patterns: int = Field(
        0,
        ge=0,
        le=limits.MAX_PATTERNS,
        description="Further random points without noise, as the validation split.",
    )


class InlinePatterns(Data):
    """Patterns written in the config. By default none is held out, and nothing is scaled."""

    kind: Literal["patterns"] = "patterns"
    x: list[Row | float] = Field(
        min_length=1, description="The inputs of each pattern; a bare number for one input."
    )
    t: list[Row | float | str] = Field(
        min_length=1, description="The target of each pattern: a number, a list or a class name."
    )
    slopes: list[Row | float] | None = Field(
        None, description="For μ: the desired slope of the target along each input, shaped like x."
    )
    names: list[str] | None = Field(None, description="Of the inputs. Default: x1, x2, …")
    task: TaskName | None = Field(
        None, description="Default: classification for class names, for 0 and 1, and for ±1."
    )
    validation: float | None = Field(
        0.0, ge=0, lt=1, description="The fraction held out for early stopping."
    )
    test: float | None = Field(
        0.0, ge=0, lt=1, description="The fraction held out for the final score."
    )
    scale: Literal["auto", "standard", "none"] = Field(
        "none", description="As for other data, but by default the numbers are used as written."
    )
