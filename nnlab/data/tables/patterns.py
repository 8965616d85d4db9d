"""From a typed table to the patterns of a training dataset."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from nnlab.array_types import Array
from nnlab.config.schema.data import Table
from nnlab.data.dataset import SPLITS, Dataset, format_list
from nnlab.data.splits import SPLIT_SPELLINGS, group_rows_by_split
from nnlab.data.tables.categories import encode_identifiers
from nnlab.data.tables.cells import normalize_text
from nnlab.data.tables.column import TableColumn
from nnlab.data.tables.column_parser import ColumnParser
from nnlab.data.tables.identifiers import is_row_label
from nnlab.data.tables.roles import ColumnRoles, to_name_list
from nnlab.data.tables.sequences import SequenceGrouper
from nnlab.data.tables.table import TypedTable
from nnlab.data.tables.targets import find_sentinel, read_targets
from nnlab.data.tables.type_inference import InputCollector, infer_temporal_kind
from nnlab.errors import InputError

_ROLE_HEADINGS = {
    "ignore": "Ignored",
    "split": "Splits",
    "group": "Groups",
    "sequence": "Sequences",
    "time": "Time order",
    "weight": "Row weights",
    "slopes": "Desired slopes",
}


def get_holdout_paths(spec: Table) -> dict[str, Path]:
    paths = {"validation": spec.validation_path, "test": spec.test_path}
    return {split: path for split, path in paths.items() if path is not None}


def build_dataset(table: TypedTable, spec: Table) -> Dataset:
    """Convert a typed table to patterns. Rows without a target are left out."""
    table = table.clear_spellings(to_name_list(spec.missing))
    while True:
        roles = ColumnRoles.from_spec(table, spec)
        parser = ColumnParser(
            table,
            decimal_mark=spec.decimal,
            date_order=spec.dates,
            version=spec.inference_version or 2,
        )
        grouper = SequenceGrouper(roles.sequence)
        dataset = read_targets(roles, spec, parser, grouper)
        if dataset.target_mask.all():
            break
        if not dataset.has_targets:
            names = format_list(dataset.target_names)
            raise InputError(f"{table.name} has no row with a value for {names}.")
        table = table.drop_rows(~grouper.expand_mask(dataset.target_mask), "with no target")
    dataset = _add_inputs(dataset, roles, spec, parser, grouper)
    dataset = _add_row_attributes(dataset, roles, parser, grouper)
    dataset = replace(dataset, splits=_read_splits(table, roles, spec, grouper))
    return _add_slopes(dataset, roles, parser) if roles.slopes else dataset


def parse_row_times(column: TableColumn, parser: ColumnParser) -> Array:
    """Return the (rows,) values of a `data.time` column: dates, times of day or numbers."""
    times = parser.parse_column(column, infer_temporal_kind(column, parser) or "number")
    if np.isnan(times).any():
        column.raise_cell_error(np.isnan(times).argmax(), "is not a time, which data.time needs.")
    return times


def _add_inputs(
    dataset: Dataset,
    roles: ColumnRoles,
    spec: Table,
    parser: ColumnParser,
    grouper: SequenceGrouper,
) -> Dataset:
    table = parser.table
    candidates = roles.list_input_candidates(table)
    targets = dataset.labels if dataset.t is None else dataset.t[:, 0]
    inputs = InputCollector(
        parser=parser,
        candidates=candidates,
        row_targets=targets if roles.sequence is None else None,
        is_regression=dataset.task == "values",
        is_time_series=roles.time is not None and roles.sequence is None,
    )
    for column in candidates:
        if column.name:
            table.find_column(column.name)  # This refuses a repeated name.
        inputs.add_column(
            column, roles.types.get(column, "number" if column in roles.slopes else None)
        )
    if not inputs.columns:
        reasons = [*inputs.dropped_columns.values(), *inputs.remarks]
        raise InputError(" ".join([f"{table.name} has no input columns.", *reasons]))

    frame_time = None if roles.sequence is None else roles.time
    times = None if frame_time is None else parse_row_times(frame_time, parser)
    x, lengths = grouper.stack_inputs(inputs.values, times)
    numbers = {
        column.name: values
        for column, values in zip(inputs.columns, inputs.values, strict=True)
        if column.kind == "number" and column.name not in inputs.derived_inputs
    }
    excluded = {
        c.name: table.dropped_columns[c.name]
        for c in roles.ignore
        if c.name in table.dropped_columns
    }
    read_options = {
        "version": parser.version,
        "header": table.has_header,
        "column_count": len(table.columns),
        "sheet": spec.sheet,
        "encoding": table.encoding,
        "missing": to_name_list(spec.missing),
        "sequence": None if roles.sequence is None else roles.sequence.name,
        "frame_time": None if frame_time is None else frame_time.name,
        "derived_inputs": {name: list(source) for name, source in inputs.derived_inputs.items()},
        "flags": [name for name, values in numbers.items() if _holds_flags(values)],
    }
    return replace(
        dataset,
        x=x,
        lengths=lengths,
        sequence=roles.sequence is not None,
        columns=inputs.columns,
        input_names=[column.name for column in inputs.columns],
        messages=[
            *table.messages,
            *dataset.messages,
            *inputs.list_messages(),
            *excluded.values(),
            *_describe_sentinels(numbers),
            *_describe_roles(roles),
        ],
        dropped_columns=[*inputs.dropped_columns, *excluded],
        column_warnings=inputs.dropped_columns | inputs.retyped_columns | excluded,
        read_options=dataset.read_options | read_options | parser.get_read_options(),
    )


def _holds_flags(values: Array) -> bool:
    return all(
        ((each == 0) | (each == 1) | np.isnan(each)).all() for each in (values[:100], values)
    )


def _describe_sentinels(numbers: dict[str, Array]) -> list[str]:
    sentinels = {name: find_sentinel(values) for name, values in numbers.items()}
    return [
        f"In {name!r}, {sentinel:.0f} recurs far from all other values; if it means missing, "
        "list it in data.missing."
        for name, sentinel in sentinels.items()
        if sentinel is not None
    ]


def _describe_roles(roles: ColumnRoles) -> list[str]:
    return [
        f"{_ROLE_HEADINGS[key]}: {', '.join(column.name for column in columns)}."
        for key, columns in roles.columns_by_key.items()
        if columns
    ]


def _add_row_attributes(
    dataset: Dataset, roles: ColumnRoles, parser: ColumnParser, grouper: SequenceGrouper
) -> Dataset:
    """Add each pattern's row number, identifiers, group, time and weight."""
    table = parser.table
    groups = times = weights = None
    if roles.group is not None:
        groups = grouper.reduce_codes(roles.group, encode_identifiers(roles.group).codes)
    if roles.time is not None and roles.sequence is None:
        times = parse_row_times(roles.time, parser)
    if roles.weight is not None:
        weights = parser.parse_column(roles.weight, "number")
        if not (weights >= 0).all():
            roles.weight.raise_cell_error(
                (weights >= 0).argmin(), "is not a weight: data.weight needs numbers of at least 0."
            )
        weights = grouper.reduce_values(roles.weight, weights)
    labels = [
        column
        for column in table.columns
        if column in (roles.sequence, roles.group)
        or (
            (column.name in dataset.dropped_columns or column in roles.ignore)
            and is_row_label(column, is_first=column is table.columns[0])
        )
    ]
    return replace(
        dataset,
        groups=groups,
        times=times,
        weights=weights,
        row_numbers=grouper.select_first_rows(table.rows.numbers),
        identifiers={each.name: grouper.select_first_rows(each.list_cells()) for each in labels},
        read_options=dataset.read_options | {"identifiers": [each.name for each in labels]},
    )


def _read_splits(
    table: TypedTable, roles: ColumnRoles, spec: Table, grouper: SequenceGrouper
) -> dict[str, Array]:
    """Return the splits that `data.split` and the separate files give, if any."""
    source_indices = table.rows.source_indices
    if roles.split is None and len(table.rows.sources) == 1:
        return {}
    file_splits = ["train", *get_holdout_paths(spec)]
    codes = np.array([SPLITS.index(split) for split in file_splits])[source_indices]
    if (column := roles.split) is not None:
        names = [SPLIT_SPELLINGS.get(normalize_text(text)) for text in column.texts]
        cell_codes = np.array([SPLITS.index(name) if name else -1 for name in names])[column.codes]
        codes = np.where(source_indices == 0, cell_codes, codes)
        if (codes < 0).any():
            column.raise_cell_error(codes.argmin(), "is not train, validation or test. Correct it.")
        if roles.group is not None:
            groups = encode_identifiers(roles.group).codes
            first_rows = np.unique(groups, return_index=True)[1]
            conflict_mask = (codes != codes[first_rows][groups]) & (source_indices == 0)
            if conflict_mask.any():
                roles.group.raise_cell_error(
                    conflict_mask.argmax(),
                    "is in two splits. Move the group, or remove data.group.",
                )
        return group_rows_by_split(np.take(SPLITS, grouper.reduce_codes(column, codes)))
    return group_rows_by_split(np.take(SPLITS, grouper.select_first_rows(codes)))


def _add_slopes(dataset: Dataset, roles: ColumnRoles, parser: ColumnParser) -> Dataset:
    if dataset.sequence:
        raise InputError("data.slopes cannot be given for sequences; data.tangents can.")
    if dataset.t is not None:
        output_count = dataset.t.shape[1]
    else:
        class_count = len(dataset.classes or [])
        output_count = 1 if class_count == 2 else class_count
    numeric_names = [column.name for column in dataset.columns or [] if column.kind == "number"]
    for input_column, columns in roles.slopes.items():
        if input_column.name not in numeric_names:
            raise InputError(f"data.slopes: {input_column.name!r} is not a numeric input.")
        if len(columns) != output_count:
            raise InputError(
                f"data.slopes: {input_column.name!r} needs a column for each output, "
                f"which makes {output_count}, not {len(columns)}."
            )
    slopes = [
        [parser.parse_column(column, "number") for column in columns]
        for columns in roles.slopes.values()
    ]
    names = [input_column.name for input_column in roles.slopes]
    return replace(dataset, slope_inputs=names, slopes=np.transpose(slopes, (2, 0, 1)))
