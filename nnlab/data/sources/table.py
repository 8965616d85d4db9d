"""A table to train on."""

from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np

from nnlab.config.schema.data import Table
from nnlab.data.dataset import Dataset, format_list
from nnlab.data.tables.column import TableColumn
from nnlab.data.tables.patterns import build_dataset, get_holdout_paths
from nnlab.data.tables.reader import ReadRequest, read_table
from nnlab.data.tables.roles import ColumnRoles, to_name_list
from nnlab.data.tables.table import TypedTable, concatenate_tables
from nnlab.errors import InputError


def read_training_table(spec: Table) -> TypedTable:
    """Read the file at `data.path`."""
    version = spec.inference_version or 2
    expected_names = [
        *to_name_list(spec.target),
        *to_name_list(spec.split),
        *to_name_list(spec.group),
    ]
    request = ReadRequest(
        expected_names=expected_names,
        has_header=True if version == 1 and spec.header is None else spec.header,
        sheet=spec.sheet,
        encoding=spec.encoding,
        version=version,
    )
    return read_table(spec.path, request)


def load_table(spec: Table, table: TypedTable | None = None) -> Dataset:
    """Return the patterns of a table, with only the splits that the data itself gives.

    Args:
        spec: The data section.
        table: The content of `data.path`, if it is already in memory.
    """
    table = read_training_table(spec) if table is None else table
    holdout_paths = get_holdout_paths(spec)
    dataset = build_dataset(table, spec)
    if holdout_paths:
        # The training file alone decides which columns are inputs.
        dropped_columns = {name: dataset.column_warnings[name] for name in dataset.dropped_columns}
        table = replace(table, dropped_columns=dropped_columns)
        holdout_tables = [_read_holdout_table(path, table, spec) for path in holdout_paths.values()]
        dataset = build_dataset(concatenate_tables([table, *holdout_tables]), spec)
    return _reshape_to_images(dataset, spec.shape) if spec.shape else dataset


def _read_holdout_table(path: Path, training_table: TypedTable, spec: Table) -> TypedTable:
    """Read a separate validation or test file, with the training table's columns in order."""
    roles = ColumnRoles.from_spec(training_table, spec)
    request = ReadRequest(
        expected_names=[column.name for column in roles.target],
        has_header=training_table.has_header,
        sheet=spec.sheet,
        encoding=training_table.encoding,
        is_training_file=False,
    )
    table = read_table(path, request)
    optional_names = {"", *training_table.dropped_columns}
    optional_names.update(
        column.name for column in [*roles.ignore, roles.split] if column is not None
    )
    columns = []
    for expected in training_table.columns:
        column = table.find_column(expected.name) if expected.name else None
        if column is None and expected.name not in optional_names:
            raise InputError(
                f"{path} lacks the column {expected.name!r}, which {training_table.name} has. "
                f"{table.describe_columns()}"
            )
        columns.append(
            TableColumn.create_empty(expected.name, table.rows) if column is None else column
        )
    return replace(table, columns=columns)


def _reshape_to_images(dataset: Dataset, shape: list[int]) -> Dataset:
    """Read the input columns as the pixels of an image, row by row."""
    columns = dataset.columns or []
    if dataset.sequence or dataset.slope_inputs:
        raise InputError("data.shape cannot be combined with data.sequence or data.slopes.")
    if others := [column.name for column in columns if column.kind != "number"]:
        raise InputError(
            f"data.shape needs numeric inputs, but {format_list(others)} are not. "
            "Name them in data.ignore."
        )
    if prod(shape) != len(columns):
        raise InputError(
            f"data.shape is {shape}, which has {prod(shape):,} values, but {dataset.description} "
            f"has {len(columns):,} input columns."
        )
    if np.isnan(dataset.x).any():
        row, index = np.argwhere(np.isnan(dataset.x))[0]
        row_numbers = (
            np.arange(len(dataset)) if dataset.row_numbers is None else dataset.row_numbers
        )
        raise InputError(
            f"{dataset.description}, line {row_numbers[row]}: the pixel {columns[index].name!r} "
            "is missing. With data.shape, every pixel needs a value."
        )
    low, high = dataset.x.min(), dataset.x.max()
    white_level = None if low < 0 or high > 255 else 1 if high <= 1 else 255 if high > 127 else None
    return replace(
        dataset,
        x=dataset.x.reshape(len(dataset), *shape),
        image_shape=(shape[0], shape[1]),
        columns=None,
        input_names=None,
        read_options=dataset.read_options
        | {"pixel_columns": dataset.input_names, "white": white_level},
    )
