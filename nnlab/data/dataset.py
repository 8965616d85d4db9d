"""Patterns as they were read or generated, before any scaling."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from nnlab import limits
from nnlab.array_types import Array
from nnlab.config.schema.data import Data
from nnlab.errors import InputError

SPLITS = ("train", "validation", "test")

_MAX_ITEM_LENGTH = 40

type Task = Literal["classes", "values"]
# From (seed, network indices) to x (networks, patterns, inputs) and labels (networks, patterns).
type PatternGenerator = Callable[[int, Array], tuple[Array, Array]]


class Column(NamedTuple):
    """An input column of a table.

    In `Dataset.x` a date is a number of days since 1970, and a category is an index into
    `categories`.
    """

    name: str
    kind: str  # number, date or category
    categories: tuple[str, ...] = ()


def _create_default_spec() -> Data:
    return Data.model_construct(kind="")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Inputs and targets in their original units, with their splits."""

    description: str
    # (patterns, *shape). In a table NaN is a missing value. Sequences are padded with zeros.
    x: Array
    task: Task = "classes"
    # The data section, with defaults filled in. For inference data it holds only defaults.
    spec: Data = field(default_factory=_create_default_spec)

    # Targets
    classes: list[str] | None = None
    labels: Array | None = None  # (patterns,): class indices; −1 where unknown
    t: Array | None = None  # (patterns, targets): regression targets, or class indicators
    target_names: list[str] = field(default_factory=lambda: ["target"])
    exclusive: bool = True  # every pattern has exactly one class
    has_raw_targets: bool = False  # `t` is learned unscaled
    target_levels: tuple[float, float] | None = None  # off and on, for class indicators in `t`

    # Structure of the inputs
    input_names: list[str] | None = None
    columns: list[Column] | None = None  # tables only
    image_shape: tuple[int, int] | None = None  # (height, width)
    sequence: bool = False
    lengths: Array | None = None  # (patterns,): frame counts, if the sequences differ in length
    groups: Array | None = None  # (patterns,): patterns with one value stay in one split
    merged_groups: Array | None = None  # (patterns,): `groups`, merged with sets of copied rows
    times: Array | None = None  # (patterns,): if set, the latest patterns are held out
    weights: Array | None = None  # (patterns,): non-negative; a weight of n counts as n patterns

    # Slope training
    tangents: Array | None = None  # (patterns, directions, *shape)
    slope_inputs: list[str] | None = None  # tables: the directions are these columns
    slopes: Array | None = None  # (patterns, directions, targets)

    # Generated data
    generated: bool = False
    boolean: bool = False
    generate_patterns: PatternGenerator | None = None  # if set, `x` is only an example

    splits: dict[str, Array] = field(default_factory=dict)  # row indices, by split name
    messages: list[str] = field(default_factory=list)
    dropped_columns: list[str] = field(default_factory=list)  # columns unusable as inputs
    column_warnings: dict[str, str] = field(default_factory=dict)  # why one was dropped or retyped
    read_options: dict[str, Any] = field(default_factory=dict)  # for reading inference data
    row_names: list[str] | None = None
    row_numbers: Array | None = None  # (patterns,): the line in the file
    identifiers: dict[str, Array] = field(default_factory=dict)  # text (patterns,), by column
    # The fingerprint before blurring or resampling, which leave the task unchanged.
    source_fingerprint: str | None = None
    # The `Encoder` of an earlier run, which `fit_encoder` reuses. It travels with the data because
    # a cluster's workers cannot read that run.
    base_encoder: object | None = None

    def __len__(self) -> int:
        return len(self.x)

    def __repr__(self) -> str:
        return f"<Dataset: {self.description}, {len(self):,} patterns>"

    @property
    def per_network(self) -> bool:
        """Whether every network trains on different patterns."""
        return self.generate_patterns is not None

    @property
    def values(self) -> Array | None:
        """The regression targets (patterns, targets), or None for classification."""
        return self.t if self.task == "values" else None

    @property
    def split_groups(self) -> Array | None:
        """(patterns,): equal for patterns that are not independent. None if all are."""
        return self.groups if self.merged_groups is None else self.merged_groups

    @property
    def handles_outliers(self) -> bool:
        return self.spec.outliers != "keep" and self.spec.scale in ("auto", "robust")

    @property
    def tangent_kinds(self) -> list[str]:
        """The distinct built-in tangents that `data.tangents` requests."""
        return list(dict.fromkeys(getattr(self.spec, "tangents", None) or []))

    @property
    def has_tangents(self) -> bool:
        return self.tangents is not None or bool(self.slope_inputs or self.tangent_kinds)

    @property
    def target_mask(self) -> Array:
        """(patterns,): True where the target is present and known."""
        if self.t is not None:
            return np.logical_not(np.isnan(self.t).any(axis=1))
        if self.labels is not None:
            return self.labels >= 0
        return np.full(len(self), self.per_network)

    @property
    def has_targets(self) -> bool:
        return bool(self.target_mask.any())

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the contents, which run.json stores."""
        return self.source_fingerprint or _compute_fingerprint(self)


def _compute_fingerprint(dataset: Dataset) -> str:
    """Hash a dataset. The items, their order and their spelling are part of the run format."""
    columns = None
    if dataset.columns is not None:
        columns = [[column.name, column.kind, column.categories] for column in dataset.columns]
    seed = dataset.spec.seed if dataset.per_network else None
    digest = hashlib.sha256(json.dumps([dataset.task, dataset.classes, columns, seed]).encode())
    arrays = [
        dataset.x,
        dataset.labels,
        dataset.t,
        dataset.lengths,
        dataset.groups,
        dataset.tangents,
        dataset.slopes,
    ]
    # These were added later, and must not change the fingerprint of data that lacks them.
    for name, array in (("times", dataset.times), ("weights", dataset.weights)):
        if array is not None:
            digest.update(name.encode())
            arrays.append(array)
    for array in arrays:
        digest.update(repr(None if array is None else array.shape).encode())
        if array is not None:
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]


def check_array_size(description: str, value_count: int) -> None:
    """Raise InputError, before an array is allocated, if it would exceed the size limit."""
    if value_count > limits.MAX_DATA_VALUES:
        raise InputError(
            f"{description} would take {value_count:,} numbers, and the limit is "
            f"{limits.MAX_DATA_VALUES:,}. Use fewer patterns or fewer inputs."
        )


def format_list(items: Iterable[object], max_count: int = 6) -> str:
    """Format the first `max_count` items, quoted and truncated, for a message."""
    texts = [str(item) for item in items]
    displayed = ", ".join(
        repr(text if len(text) <= _MAX_ITEM_LENGTH else text[: _MAX_ITEM_LENGTH - 1] + "…")
        for text in texts[:max_count]
    )
    if len(texts) <= max_count:
        return displayed
    return f"{displayed} and {len(texts) - max_count:,} more"


def describe_rows(dataset: Dataset, rows: Array, max_count: int = 6) -> str:
    """Name some rows for a message: by line number, by name, or by index."""
    plural = "s" if len(rows) > 1 else ""
    if dataset.row_names is not None:
        return format_list((dataset.row_names[row] for row in rows), max_count)
    numbers = rows if dataset.row_numbers is None else dataset.row_numbers[rows]
    text = ", ".join(str(number) for number in numbers[:max_count])
    if len(rows) > max_count:
        text += f" and {len(rows) - max_count:,} more"
    if dataset.row_numbers is None:
        return f"pattern{plural} {text}, counting from 0"
    return f"line{plural} {text}"
