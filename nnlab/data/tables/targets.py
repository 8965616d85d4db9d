"""The target columns of a training table."""

from dataclasses import replace

import numpy as np

from nnlab.array_types import Array
from nnlab.config.schema.data import Table
from nnlab.data.dataset import Dataset, format_list
from nnlab.data.labels import are_class_labels, assign_indicator_classes, check_classes, infer_task
from nnlab.data.tables.categories import encode_categories
from nnlab.data.tables.cells import MAX_FEW_VALUES, is_missing_text
from nnlab.data.tables.column import TableColumn
from nnlab.data.tables.column_parser import ColumnParser
from nnlab.data.tables.roles import ColumnRoles
from nnlab.data.tables.sequences import SequenceGrouper
from nnlab.data.tables.type_inference import (
    describe_merged_spellings,
    infer_temporal_kind,
    parse_if_numeric,
)
from nnlab.errors import InputError

# NA, none and - may be classes. These never are, unless data.types says so.
_UNKNOWN_LABELS = ("n/a", "#n/a", "<na>", "nan", "null", "?")
_MIN_CLASS_SIZE = 5
# A missing-value code lies this many times the range of the other targets away from them.
_SENTINEL_DISTANCE = 3


def read_targets(
    roles: ColumnRoles, spec: Table, parser: ColumnParser, grouper: SequenceGrouper
) -> Dataset:
    """Return a dataset that has targets, some of which may be unknown, but no inputs yet."""
    task = spec.dataset_task
    columns = roles.target
    if len(columns) == 1 and task != "values":
        column = columns[0]
        if roles.types.get(column, column.kind) == "category":
            return _read_classes(column, spec, parser, grouper, is_declared=True)
        is_quantity = column in roles.types or (
            task is None and infer_temporal_kind(column, parser) == "time"
        )
        if not is_quantity and (labels := _find_labels(column, task, parser)) is not None:
            return _read_classes(labels, spec, parser, grouper, is_declared=False)

    t = np.stack([_read_values(column, roles, parser, grouper) for column in columns], axis=1)
    names = [column.name for column in columns]
    dataset = Dataset(
        spec.path.name, np.empty((len(t), 0)), "values", t=t, target_names=names, exclusive=False
    )
    are_indicators = np.isin(t[dataset.target_mask], (0, 1)).all()
    if task is None and len(columns) > 1 and are_indicators and parser.version > 1:
        task = "classes"
    if task != "classes":
        return replace(dataset, messages=[f"Target: {', '.join(names)}, for regression."])
    if not are_indicators:
        raise InputError(
            f"For classification, the target columns {format_list(names)} must hold only 0 and 1."
        )
    dataset = replace(dataset, task="classes", target_levels=(0.0, 1.0))
    dataset = assign_indicator_classes(dataset, t == 1, names)
    return replace(dataset, messages=[f"Target: {', '.join(names)}, each a class."])


def _find_labels(column: TableColumn, task: str | None, parser: ColumnParser) -> TableColumn | None:
    """Return the column with its unknown labels empty, or None if it is a regression target."""
    if task == "classes":
        parsed = parser.parse_numbers(column)
        values = None if parsed.invalid_mask.any() else parsed.values
    else:
        values = parse_if_numeric(column, parser)
    if values is None:
        return column.clear_spellings(_UNKNOWN_LABELS)
    missing_mask = np.isnan(values)
    known_values = values[~missing_mask]
    if task is None and parser.version == 1:
        task = "classes" if are_class_labels(known_values) else "values"
    task = task or infer_task(known_values, column.name).task
    return column.clear_cells(missing_mask) if task == "classes" else None


def _read_classes(
    column: TableColumn,
    spec: Table,
    parser: ColumnParser,
    grouper: SequenceGrouper,
    *,
    is_declared: bool,
) -> Dataset:
    classes, codes, merged_spellings = encode_categories(column, merge_spellings=not is_declared)
    labels = grouper.reduce_codes(column, codes)
    location = f"{parser.table.name}: {column.name!r}"
    if not (is_declared or spec.task) and len(classes) > max(MAX_FEW_VALUES, len(labels) / 2):
        raise InputError(
            f"{location} has different text in most rows, such as {format_list(classes[:3])}. For "
            "quantities, leave only the numbers; for classes, set data.task to classification."
        )
    if classes:
        check_classes(classes, location)
    messages = [f"Target: {column.name}, as {len(classes)} classes: {format_list(classes, 12)}."]
    if doubtful := list(filter(is_missing_text, classes)):
        messages.append(
            f"{format_list(doubtful)} is a class; if it means unknown, list it in data.missing."
        )
    sizes = np.bincount(labels[labels >= 0], minlength=len(classes))
    if rare := [name for name, size in zip(classes, sizes, strict=True) if size < _MIN_CLASS_SIZE]:
        messages.append(f"Classes with fewer than {_MIN_CLASS_SIZE} patterns: {format_list(rare)}.")
    if merged_spellings:
        messages.append(describe_merged_spellings(column, merged_spellings))
    return Dataset(
        spec.path.name,
        np.empty((len(labels), 0)),
        classes=classes,
        labels=labels,
        target_names=[column.name],
        messages=messages,
        read_options={
            "label_type": column.python_type,
            "label_categories": column.categorical_dtype,
        },
    )


def parse_target_values(column: TableColumn, parser: ColumnParser) -> Array:
    """Return a target column of numbers, yes/no flags or durations (in hours)."""
    if infer_temporal_kind(column, parser) == "time":
        return parser.parse_column(column, "time")
    parsed = parser.parse_flags(column)
    parser.check_cells(column, parsed, "number")
    return parsed.values


def _read_values(
    column: TableColumn, roles: ColumnRoles, parser: ColumnParser, grouper: SequenceGrouper
) -> Array:
    values = parse_target_values(column, parser)
    if parser.version > 1 and column not in roles.types:
        sentinel = find_sentinel(values)
        if sentinel is not None:
            mask = values == sentinel
            column.raise_cell_error(
                mask.argmax(),
                f"is in {mask.sum():,} rows and far from every other target, like a code for a "
                f"missing value. If it is one, set data.missing to {sentinel:.0f}; if it is a "
                f"measurement, set data.types to {{{column.name}: number}}.",
            )
    return grouper.reduce_values(column, values)


def find_sentinel(values: Array) -> float | None:
    """Return a repeated nonzero integer that lies far outside the range of all other values."""
    # fmin and fmax ignore NaN.
    for extreme in (float(np.fmin.reduce(values)), float(np.fmax.reduce(values))):
        if not extreme or not extreme.is_integer() or np.count_nonzero(values == extreme) < 2:
            continue
        others = values[(values != extreme) & ~np.isnan(values)]
        if not len(others):
            return None
        is_far = np.abs(others - extreme).min() > _SENTINEL_DISTANCE * np.ptp(others)
        if is_far and len(np.unique(others)) > MAX_FEW_VALUES / 2:
            return float(extreme)
    return None
