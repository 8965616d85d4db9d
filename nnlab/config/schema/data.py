"""The `data` section of the experiment file: images and files, and the union of all kinds."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, GetPydanticSchema
from pydantic_core.core_schema import no_info_plain_validator_function

from nnlab import limits
from nnlab.config.schema.base import Section
from nnlab.config.schema.data_base import Data, TaskName
from nnlab.config.schema.tasks import (
    BooleanFunctions,
    Circle,
    EncoderTask,
    Function,
    InlinePatterns,
    Multiplexer,
    Parity,
    RandomPatterns,
    Spirals,
    Symmetry,
)


class ImageData(Data):
    """The keys shared by `faces`, `drawn_faces`, `drawn_digits`, `table`, `images` and `arrays`."""

    tangents: list[Literal["shift", "rotate", "scale", "time_shift"]] | None = Field(
        None,
        description="Transformations that should not change the outputs, for μ: shift, "
        "rotate and scale for images, time_shift for sequences.",
    )
    smoothing: float | None = Field(
        None,
        ge=0,
        le=100,
        description="The width, in pixels or frames, of the Gaussian blur applied before "
        "tangents are taken. Default: 1.",
    )
    blur: float | None = Field(
        None, ge=0, le=100, description="Blur the images themselves by this many pixels."
    )
    displace: int | None = Field(
        None,
        ge=0,
        description="Move each validation and test image at random, by up to this many pixels "
        "along each axis.",
    )


class FaceLists(Section):
    """Files that name the images of each split, one a line."""

    train: Path = Field(description="The training images.")
    validation: Path | None = Field(None, description="The validation images.")
    test: Path | None = Field(None, description="The test images.")


class Faces(ImageData):
    """The CMU Face Images."""

    kind: Literal["faces"] = "faces"
    path: Path | None = Field(
        None, description="The directory of images. Default: downloaded once into the user's cache."
    )
    target: Literal["pose", "person", "expression", "eyes"] = Field(
        "pose", description="What to recognize."
    )
    resolution: Literal["quarter", "half", "full"] = Field(
        "quarter", description="quarter is 32x30 pixels, half 64x60 and full 128x120."
    )
    lists: FaceLists | None = Field(None, description="Splits by list, in place of the fractions.")
    hold_out_people: bool | None = Field(
        None, description="Keep each person in one split, and in one fold. Default: false."
    )


class DrawnFaces(ImageData):
    """Generated faces of 32x30 pixels, for use with no download."""

    kind: Literal["drawn_faces"] = "drawn_faces"
    patterns: int = Field(640, ge=8, le=limits.MAX_GENERATED_IMAGES, description="Images.")
    target: Literal["pose", "person", "expression", "eyes"] = Field(
        "pose", description="What to recognize."
    )
    hold_out_people: bool | None = Field(
        None, description="Keep each person in one split, and in one fold. Default: false."
    )


class DrawnDigits(ImageData):
    """Generated digits of 16x16 pixels, for use with no download."""

    kind: Literal["drawn_digits"] = "drawn_digits"
    patterns: int = Field(1000, ge=10, le=limits.MAX_GENERATED_IMAGES, description="Images.")
    jitter: float = Field(
        1.0, ge=0, le=4, description="The maximum offset of a digit from the center, in pixels."
    )


class Table(ImageData):
    """Delimited text, a workbook or Parquet. Give a column by name, position from 1, or `last`."""

    kind: Literal["table"] = "table"
    path: Path = Field(description="The file.")
    validation_path: Path | None = Field(None, description="A separate file of validation rows.")
    test_path: Path | None = Field(None, description="A separate file of test rows.")
    target: str | list[str] = Field(
        description="The column to predict, or a list of numeric columns."
    )
    ignore: str | list[str] | None = Field(None, description="Columns that are not inputs.")
    split: str | None = Field(
        None, description="A column holding train, validation or test, in place of the fractions."
    )
    group: str | None = Field(
        None, description="Rows that share a value in this column stay in one split and fold."
    )
    time: str | None = Field(
        None,
        description="A column of dates or numbers. The latest rows are held out, and folds only "
        "look forward.",
    )
    weight: str | None = Field(
        None, description="A column of row weights. A weight of n counts as n copies of the row."
    )
    sequence: str | None = Field(
        None, description="Rows that share a value in this column are the frames of one pattern."
    )
    frames: int | None = Field(
        None,
        ge=1,
        description="Resample every sequence to this many frames, so that any unit can "
        "read it. Default: each keeps its length.",
    )
    task: TaskName | None = Field(
        None, description="Default: classification for text, integer labels and indicators."
    )
    types: dict[str, Literal["number", "category", "date", "timestamp", "time"]] | None = Field(
        None, description="How to read the named columns. Default: from their contents."
    )
    missing: str | list[str] | None = Field(
        None, description="More spellings of a missing value, such as -999."
    )
    slopes: dict[str, str | list[str]] | None = Field(
        None,
        description="For μ: each numeric input's column of desired slopes (one for each target). "
        "An empty cell is unknown.",
    )
    sheet: str | None = Field(
        None, description="A workbook's sheet. Default: the first visible one with the target."
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark. Default: from the numbers themselves."
    )
    dates: Literal["day_first", "month_first"] | None = Field(
        None, description="The order in dates like 01/02/2024. Default: from the dates themselves."
    )
    header: bool | None = Field(
        None, description="Whether the first row names the columns. Default: from its contents."
    )
    encoding: str | None = Field(
        None,
        description="The text encoding, such as cp1251 or gbk. Default: UTF-8, Windows-1252, or "
        "what a byte-order mark names.",
    )
    shape: list[Annotated[int, Field(ge=1)]] | None = Field(
        None,
        min_length=2,
        max_length=3,
        description="Read the input columns as an image of [height, width] or "
        "[height, width, channels].",
    )
    inference_version: int | None = Field(
        None,
        ge=1,
        le=2,
        description="1 infers the header, the column types and the task as nnlab 0.1 did. "
        "Default: 2.",
    )


class Images(ImageData):
    """A directory of images, with one subdirectory for each class."""

    kind: Literal["images"] = "images"
    path: Path = Field(description="The directory.")
    size: int | list[int] | None = Field(
        None,
        description="Resize to this side, or to [height, width]. "
        "Default: the most common size, shrunk to at most 32 a side.",
    )
    inference_version: int | None = Field(
        None,
        ge=1,
        le=2,
        description="1 rounds pixels to 8 bits, as nnlab 0.1.0 did. Default: 2.",
    )
    colour: bool | None = Field(
        None, description="Keep red, green and blue. Default: if any image has color."
    )


class Arrays(ImageData):
    """An .npz file with `x` and `t`, and optionally `weights`, `tangents` and `slopes`."""

    kind: Literal["arrays"] = "arrays"
    path: Path = Field(description="The file.")
    channels: Literal["first", "last"] | None = Field(
        None,
        description="The channel axis of images: first as in PyTorch, or last. Default: last, "
        "unless only the first has a size of at most 4.",
    )
    inference_version: int | None = Field(
        None,
        ge=1,
        le=2,
        description="1 infers the task and the axis order as nnlab 0.1.0 did. Default: 2.",
    )
    task: TaskName | None = Field(
        None, description="Default: classification for integers, text and two-valued targets."
    )


AnyData = (
    Parity
    | Symmetry
    | Multiplexer
    | RandomPatterns
    | BooleanFunctions
    | Circle
    | EncoderTask
    | Spirals
    | Function
    | InlinePatterns
    | Faces
    | DrawnFaces
    | DrawnDigits
    | Table
    | Images
    | Arrays
)
DATA_KINDS: dict[str, type[Data]] = {
    section.model_fields["kind"].default: section for section in get_args(AnyData)
}


def _validate_data(value: Any) -> Data:
    if isinstance(value, Data):
        return value
    if not isinstance(value, dict) or value.get("kind") not in DATA_KINDS:
        raise ValueError(f"must be a mapping whose kind is one of {', '.join(DATA_KINDS)}")
    return DATA_KINDS[value["kind"]].model_validate(value)


# A discriminated union would build a validator for every kind at the start of each command.
DataSpec = Annotated[
    AnyData, GetPydanticSchema(lambda *_: no_info_plain_validator_function(_validate_data))
]
