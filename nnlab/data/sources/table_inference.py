"""A table to predict from, read as the training table was."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import Column, Dataset, format_list
from nnlab.data.encoder import Encoder
from nnlab.data.features import Feature
from nnlab.data.tables.categories import match_categories
from nnlab.data.tables.column import TableColumn
from nnlab.data.tables.column_parser import ColumnParser
from nnlab.data.tables.dates import compute_calendar_feature
from nnlab.data.tables.header import list_positional_names
from nnlab.data.tables.identifiers import ID_NAME
from nnlab.data.tables.patterns import parse_row_times
from nnlab.data.tables.reader import ReadRequest, read_frame, read_table
from nnlab.data.tables.sequences import SequenceGrouper, resample_sequences
from nnlab.data.tables.table import TypedTable
from nnlab.data.tables.type_inference import infer_temporal_kind
from nnlab.errors import InputError


def get_required_columns(encoder: Encoder) -> list[str]:
    """Return the names of the columns that new data must have, in training order."""
    options = encoder.read_options
    if encoder.features is None:
        return options.get("pixel_columns") or encoder.feature_names or []
    derived_inputs = options.get("derived_inputs", {})
    names = [derived_inputs.get(feature.name, [feature.name])[0] for feature in encoder.features]
    if options.get("sequence"):
        names.append(options["sequence"])
    return list(dict.fromkeys(names))


def read_table_for_inference(encoder: Encoder, source: Any, keep: Sequence[str] = ()) -> Dataset:
    """Read new data from a table. Every row is kept, in order.

    Args:
        encoder: The encoder of the run.
        source: The Path of a table file, or a DataFrame.
        keep: Columns to add to the dataset's `identifiers`.
    """
    options = encoder.read_options
    is_file = isinstance(source, Path)
    table = read_table(source, _create_request(encoder)) if is_file else read_frame(source)
    if options.get("header") is False:
        table = _name_by_position(encoder, table)
    identifiers = _list_identifier_columns(encoder, table, keep)
    cells = {column.name: column.list_cells for column in identifiers}
    if hasattr(source, "iloc"):  # A DataFrame's identifiers keep their types.
        cells = {c.name: source.iloc[:, table.columns.index(c)].to_numpy for c in identifiers}

    table = table.clear_spellings(options.get("missing", []))
    parser = ColumnParser(table, version=options.get("version", 1), training_options=options)
    sequence_name = options.get("sequence")
    if encoder.features is None:
        grouper = SequenceGrouper(None)
        dataset, targets = _read_numeric_inputs(encoder, parser)
    else:
        _check_required_columns(encoder, table)
        grouper = SequenceGrouper(table.find_column(sequence_name) if sequence_name else None)
        dataset = _read_features(encoder, encoder.features, parser, grouper)
        targets = _find_columns(table, encoder.target_names)
    if len(targets) == len(encoder.target_names):
        dataset = _attach_targets(dataset, encoder, targets, parser, grouper)
    return replace(
        dataset,
        row_numbers=grouper.select_first_rows(table.rows.numbers),
        identifiers={name: grouper.select_first_rows(load()) for name, load in cells.items()},
    )


def _create_request(encoder: Encoder) -> ReadRequest:
    options = encoder.read_options
    needs_header = encoder.features is not None and options.get("header", True)
    return ReadRequest(
        expected_names=[*get_required_columns(encoder), *encoder.target_names],
        has_header=True if needs_header else None,
        sheet=options.get("sheet"),
        encoding=options.get("encoding"),
        is_training_file=False,
    )


def _find_columns(table: TypedTable, names: Sequence[str]) -> list[TableColumn]:
    return [column for name in names if (column := table.find_column(name)) is not None]


def _name_by_position(encoder: Encoder, table: TypedTable) -> TypedTable:
    """Name columns as those of a training file without a header. The target may be absent."""
    required_names = get_required_columns(encoder)
    if table.has_header and len(_find_columns(table, required_names)) == len(required_names):
        return table
    all_names = list_positional_names(encoder.read_options["column_count"])
    input_names = [name for name in all_names if name not in encoder.target_names]
    for names in (all_names, input_names):
        if len(names) == len(table.columns):
            return table.rename_columns(names)
    raise InputError(
        f"{table.name} has {len(table.columns):,} columns. The training file had no header, so "
        f"the run needs the same {len(all_names):,}, or {len(input_names):,} without the target."
    )


def _list_identifier_columns(
    encoder: Encoder, table: TypedTable, keep: Sequence[str]
) -> list[TableColumn]:
    used = set(_find_columns(table, [*get_required_columns(encoder), *encoder.target_names]))
    known = set(_find_columns(table, encoder.read_options.get("identifiers", [])))
    identifiers = [
        column
        for column in table.columns
        if column not in used and (column in known or ID_NAME.fullmatch(column.name))
    ]
    return list(dict.fromkeys([*identifiers, *(table.get_column(name, "keep") for name in keep)]))


def _check_required_columns(encoder: Encoder, table: TypedTable) -> None:
    missing_names = [n for n in get_required_columns(encoder) if table.find_column(n) is None]
    if missing_names:
        raise InputError(
            f"{table.name} lacks columns that the run was trained on: "
            f"{format_list(missing_names, 30)}. {table.describe_columns()}"
        )


def _read_features(
    encoder: Encoder, features: list[Feature], parser: ColumnParser, grouper: SequenceGrouper
) -> Dataset:
    """Read the inputs of a run that was trained on a table."""
    table, options = parser.table, encoder.read_options
    columns = []
    values: dict[str, Array] = {}
    messages = list(table.messages)
    for feature in features:
        name, derivation = options.get("derived_inputs", {}).get(feature.name, (feature.name, None))
        if name != feature.name:
            column, values[feature.name] = compute_calendar_feature(name, values[name], derivation)
            columns.append(column)
            continue
        source = table.get_column(name, "The run")
        categories: list[str] = []
        if feature.kind == "category":
            categories, codes, _ = match_categories(source, feature.categories)
            values[name] = np.where(codes < 0, np.nan, codes)
        elif name in options.get("flags", ()):
            parsed = parser.parse_flags(source)
            parser.check_cells(source, parsed, "number")
            values[name] = parsed.values
        else:
            values[name] = parser.parse_column(source, derivation or feature.kind)
            _check_new_percent_signs(source, feature, parser, options)
        columns.append(Column(name, feature.kind, tuple(categories)))
        if not feature.has_missing and (missing_count := np.count_nonzero(np.isnan(values[name]))):
            messages.append(f"Filled in missing cells of {name!r} ({missing_count:,}).")

    times = None
    if time_name := options.get("frame_time"):
        if (time_column := table.find_column(time_name)) is None:
            messages.append(f"There is no column {time_name!r}, so frames are in row order.")
        else:
            times = parse_row_times(time_column, parser)
    x, lengths = grouper.stack_inputs(list(values.values()), times, encoder.input_shape[0])
    dataset = Dataset(
        table.name,
        x,
        lengths=lengths,
        sequence=grouper.names is not None,
        columns=columns,
        row_names=grouper.names,
        messages=messages,
    )
    return resample_sequences(dataset, options["frames"]) if options["frames"] else dataset


def _check_new_percent_signs(
    column: TableColumn, feature: Feature, parser: ColumnParser, options: dict[str, Any]
) -> None:
    """12% is read as 0.12, which is wrong if the training file wrote it as 12."""
    is_new = column.name in parser.percentages and feature.name not in options["percentages"]
    if is_new and abs(feature.fill_value) > 1:
        column.raise_cell_error(
            column.match_texts(lambda text: text.endswith("%")).argmax(),
            f"has a % sign, but training had numbers like {feature.fill_value:g}. "
            "Write it as those.",
        )


def _read_numeric_inputs(
    encoder: Encoder, parser: ColumnParser
) -> tuple[Dataset, list[TableColumn]]:
    """Read inputs by name if they have names, else by position. Also return the target columns."""
    table = parser.table
    input_count = prod(encoder.input_shape)
    messages = list(table.messages)
    targets = _find_columns(table, encoder.target_names)
    inputs = _find_columns(table, get_required_columns(encoder))
    if len(inputs) != input_count:
        inputs = [
            column
            for column in table.columns
            if column.name and column not in targets and not ID_NAME.fullmatch(column.name)
        ]
    if not targets and len(inputs) == input_count + len(encoder.target_names):
        inputs, targets = inputs[:input_count], inputs[input_count:]
        messages.append(f"Read {format_list(column.name for column in targets)} as the target.")
    if len(inputs) != input_count:
        raise InputError(
            f"{table.name} has {len(inputs):,} input columns, but the run needs {input_count:,}, "
            "in order and optionally followed by the target."
        )
    values = []
    for column in inputs:
        parsed = parser.parse_flags(column)
        parser.check_cells(column, parsed, "number")
        if (missing_mask := np.isnan(parsed.values)).any():
            column.raise_cell_error(
                missing_mask.argmax(), "is not a number, and this run cannot fill missing cells."
            )
        values.append(parsed.values)
    return Dataset(table.name, np.stack(values, axis=1), messages=messages), targets


def _attach_targets(
    dataset: Dataset,
    encoder: Encoder,
    targets: list[TableColumn],
    parser: ColumnParser,
    grouper: SequenceGrouper,
) -> Dataset:
    if encoder.task == "classes" and not encoder.read_options["given_levels"]:
        classes, codes, _ = match_categories(targets[0], encoder.classes or [])
        return replace(dataset, classes=classes, labels=grouper.reduce_codes(targets[0], codes))
    messages = list(dataset.messages)
    t = []
    for column in targets:
        if infer_temporal_kind(column, parser) == "time":
            values = parser.parse_column(column, "time")
        else:
            values, invalid_mask = parser.parse_flags(column)
            if invalid_mask.any():
                texts = format_list(dict.fromkeys(column.list_cells()[invalid_mask]))
                messages.append(f"Rows whose {column.name!r} is {texts} are not scored.")
        t.append(grouper.reduce_values(column, values))
    return replace(dataset, t=np.stack(t, axis=1), messages=messages)
