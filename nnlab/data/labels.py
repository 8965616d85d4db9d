"""Class names, and the choice between classification and regression."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nnlab import limits
from nnlab.array_types import Array
from nnlab.data.dataset import Dataset, Task
from nnlab.errors import InputError
from nnlab.text import normalize_key

MAX_INFERRED_CLASSES = 10

_CLASS_NAME = re.compile(
    r"(?i)(.*[ _.-])?(class|label|category|species|digit|letter|type|cluster)([ _.-]?(id|no))?"
)
_MIN_BALANCED_CLASS_SIZE = 5
_MAX_AMBIGUOUS_VALUES = 100


def get_natural_sort_key(name: str) -> tuple[Any, ...]:
    """Return a sort key that puts class2 before class10, and −1 before 1."""
    if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", name):
        return 0, float(name), name
    return 1, re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name.casefold()), name


def format_class_name(value: Any) -> str:
    """Return the name of a label. 1.0 and 1 are the same class, as are `cat` and `cat `."""
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def encode_labels(targets: Iterable[Any]) -> tuple[list[str], Array]:
    """Return the class names in natural order, and the class index of each target."""
    distinct_values, inverse = np.unique(np.asarray(targets), return_inverse=True)
    names = [format_class_name(value) for value in distinct_values]
    classes = sorted(set(names), key=get_natural_sort_key)
    index_of = {name: index for index, name in enumerate(classes)}
    return classes, np.array([index_of[name] for name in names], int)[inverse]


def find_class_index(name: str, classes: list[str]) -> int | None:
    """Return the class that a config key names: exactly, or else uniquely after `normalize_key`."""
    name = format_class_name(name)
    if name in classes:
        return classes.index(name)
    key = normalize_key(name)
    matches = [index for index, other in enumerate(classes) if normalize_key(other) == key]
    return matches[0] if len(matches) == 1 else None


def are_class_labels(numbers: Array) -> bool:
    """Return whether numeric targets are a few distinct integers that recur."""
    distinct_values = np.unique(numbers)
    max_count = max(2, min(MAX_INFERRED_CLASSES, len(numbers) // 2))
    return len(distinct_values) <= max_count and bool((distinct_values % 1 == 0).all())


class TaskInference(NamedTuple):
    task: Task
    is_ambiguous: bool  # the other task is plausible too


def infer_task(values: Array, name: str = "") -> TaskInference:
    """Choose between classification and regression for one numeric target.

    Integers are classes if there are a few of them, if they are consecutive from 0 or 1 and about
    equally frequent, or if `name` is a word such as "class". Other numbers are values.

    Args:
        values: (patterns,) the known targets.
        name: The name of the target.
    """
    distinct_values, counts = np.unique(values, return_counts=True)
    distinct_count = len(distinct_values)
    if are_class_labels(values):
        return TaskInference("classes", is_ambiguous=distinct_count > 2)
    if (distinct_values % 1).any() or not 3 * distinct_count <= len(values):
        return TaskInference("values", is_ambiguous=False)
    is_consecutive = distinct_values[0] in (0, 1) and np.ptp(distinct_values) < distinct_count
    is_balanced = counts.min() >= max(_MIN_BALANCED_CLASS_SIZE, counts.mean() / 2)
    has_class_evidence = _CLASS_NAME.fullmatch(name) or (is_consecutive and is_balanced)
    if has_class_evidence and distinct_count <= limits.MAX_CLASSES:
        return TaskInference("classes", is_ambiguous=True)
    return TaskInference("values", is_ambiguous=distinct_count <= _MAX_AMBIGUOUS_VALUES)


def check_classes(classes: list[str], location: str) -> None:
    """Raise InputError, prefixed with `location`, unless the number of classes is valid."""
    if len(classes) < 2:
        raise InputError(f"{location} has only the class {classes[0]!r}; expected at least 2.")
    if len(classes) > limits.MAX_CLASSES:
        raise InputError(
            f"{location} has {len(classes):,} classes, and the limit is {limits.MAX_CLASSES:,}. "
            "If they are quantities, set data.task to regression."
        )


def assign_indicator_classes(dataset: Dataset, on_mask: Array, names: list[str]) -> Dataset:
    """Set the classes from indicators (patterns, outputs). A pattern may have several, or none."""
    if on_mask.shape[1] == 1:
        labels = on_mask[:, 0].astype(int)
        return replace(dataset, classes=["0", "1"], labels=labels, exclusive=True)
    if (on_mask.sum(axis=1) == 1).all():
        return replace(dataset, classes=names, labels=on_mask.argmax(axis=1), exclusive=True)
    return replace(dataset, classes=names, labels=None, exclusive=False)
