"""Typed columns from Arrow: Parquet files, DataFrames and large CSV files."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlab.array_types import Array
from nnlab.data.tables.cells import SAMPLE_SIZE, format_cell, normalize_cell
from nnlab.data.tables.column import DistinctTexts, RowIndex, TableColumn, compact_texts
from nnlab.data.tables.dates import convert_to_days
from nnlab.data.tables.numbers import DecimalMark, parse_unambiguous_numbers
from nnlab.data.tables.table import TypedTable, check_table_size
from nnlab.errors import InputError

FRAME_NAME = "The DataFrame"
_METADATA_KEY = b"nnlab"
_COMMON_MISSING = r"^(|NA|N/A|NULL|null|None|\?)$"


def _encode_array(array: Any) -> DistinctTexts:
    if pa.types.is_dictionary(array.type):
        texts = [*map(format_cell, array.dictionary.to_pylist()), ""]
        return compact_texts(
            texts, array.indices.cast("int64").fill_null(len(texts) - 1).to_numpy()
        )
    encoded = array.dictionary_encode(null_encoding="encode")
    # Unlike `to_numpy`, DLPack does not import pandas.
    codes = np.from_dlpack(encoded.indices).astype(np.intp)
    if pa.types.is_integer(array.type) and not array.null_count:
        return DistinctTexts(encoded.dictionary.cast("string").to_pylist(), codes)
    values = encoded.dictionary.to_pylist()
    texts = list(map(format_cell, values))
    return DistinctTexts(texts, codes) if texts == values else compact_texts(texts, codes)


def _cast_numbers(texts: Any) -> tuple[Array, DecimalMark | None] | None:
    """The vectorized equivalent of `parse_unambiguous_numbers`, for strings without nulls."""
    parsed_sample = parse_unambiguous_numbers(texts[:SAMPLE_SIZE].to_pylist())
    if parsed_sample is None:
        return None
    mark = parsed_sample[1]
    characters = texts.buffers()[2]
    if mark != "point" and characters is not None and b"." in characters.to_pybytes():
        return None
    if mark == "comma":
        texts = pc.replace_substring(texts, ",", ".")
    is_empty = np.from_dlpack(pc.binary_length(texts)) == 0
    try:
        if not is_empty.any():
            return np.from_dlpack(texts.cast("float64")), mark
        values = np.from_dlpack(pc.ascii_lpad(texts, 1, "0").cast("float64"))
        return np.where(is_empty, np.nan, values), mark
    except pa.ArrowInvalid:
        pass  # Cells may be padded, or spell out that they are missing.
    try:
        texts = pc.replace_substring_regex(pc.ascii_trim_whitespace(texts), _COMMON_MISSING, "nan")
        return np.from_dlpack(texts.cast("float64")), mark
    except pa.ArrowInvalid:
        return None


def _get_python_type(arrow_type: Any) -> str:
    if pa.types.is_dictionary(arrow_type):
        return _get_python_type(arrow_type.value_type)
    if pa.types.is_boolean(arrow_type):
        return "bool"
    if pa.types.is_integer(arrow_type):
        return "int"
    is_float = pa.types.is_floating(arrow_type) or pa.types.is_decimal(arrow_type)
    return "float" if is_float else "str"


def _describe_dictionary(array: Any) -> dict[str, Any] | None:
    """Return the arguments of the array's `pandas.CategoricalDtype`, if JSON can hold them."""
    categories = array.dictionary.to_pylist()
    if not all(
        isinstance(each, str | int | float) and each not in (-inf, inf) for each in categories
    ):
        return None
    return {"categories": categories, "ordered": array.type.ordered}


def _convert_array(name: str, rows: RowIndex, chunks: Any) -> TableColumn:
    array, arrow_type = chunks.combine_chunks(), chunks.type
    if pa.types.is_null(arrow_type):
        return TableColumn.create_empty(name, rows)
    if pa.types.is_nested(arrow_type):
        array = pa.array(map(format_cell, array.to_pylist()), pa.string())
    if pa.types.is_float16(arrow_type):
        array = array.cast("float64")
    column = TableColumn(
        name, rows, partial(_encode_array, array), python_type=_get_python_type(arrow_type)
    )
    if pa.types.is_dictionary(arrow_type):
        return replace(column, kind="category", categorical_dtype=_describe_dictionary(array))
    if column.python_type in ("int", "float"):
        values = array.cast("float64", safe=False).to_numpy(zero_copy_only=False)
        return replace(column, kind="number", values=values)
    if pa.types.is_timestamp(arrow_type) or pa.types.is_date(arrow_type):
        days = convert_to_days(array.to_numpy(zero_copy_only=False))
        return replace(column, kind="date", values=days)
    if pa.types.is_duration(arrow_type):
        hours = array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "h")
        return replace(column, kind="time", values=hours)
    if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
        parsed = _cast_numbers(array.fill_null("") if array.null_count else array)
        if parsed is not None:
            return replace(column, kind="number", values=parsed[0], decimal_mark=parsed[1])
    return column


def convert_arrow_table(arrow_table: Any, name: str) -> TypedTable:
    """Return an Arrow table as a typed table, whose rows are numbered from 0."""
    if not (arrow_table.num_rows and arrow_table.num_columns):
        raise InputError(f"{name} is empty.")
    check_table_size(name, arrow_table.num_rows, arrow_table.num_columns)
    rows = RowIndex.from_source(f"{name}, row", np.arange(arrow_table.num_rows))
    pairs = zip(arrow_table.column_names, arrow_table.columns, strict=True)
    return TypedTable(name, [_convert_array(normalize_cell(key), rows, a) for key, a in pairs])


def _convert_series(series: Any) -> Any:
    import pandas as pd

    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    elif isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    try:
        array = pa.array(series, from_pandas=True)
        value_type = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if not (pa.types.is_nested(value_type) or isinstance(value_type, pa.BaseExtensionType)):
            return array
    except pa.ArrowException, OverflowError:
        pass  # Mixed types go through the text rules, as intervals and other objects do.
    pairs = zip(series.tolist(), series.isna().tolist(), strict=True)
    texts = pa.array([None if is_missing else format_cell(value) for value, is_missing in pairs])
    return texts.dictionary_encode() if series.dtype == "category" else texts


def convert_frame_to_arrow(frame: Any) -> Any:
    """Return the columns of a pandas or Polars DataFrame, without its index."""
    if not hasattr(frame, "items"):
        return pa.table(frame)
    arrays = [_convert_series(series) for _, series in frame.items()]
    return pa.table(arrays, names=list(map(str, frame.columns)))


def _encode_dictionary(array: Any, dtype: dict[str, Any] | None) -> Any:
    """The inverse of `_describe_dictionary`."""
    if dtype is None or not dtype["categories"]:
        return array.dictionary_encode()
    categories = pa.array(dtype["categories"])
    indices = pc.index_in(array.cast(categories.type), categories)
    return pa.DictionaryArray.from_arrays(indices, categories, ordered=dtype["ordered"])


def read_parquet(content: bytes, name: str) -> TypedTable:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        check_table_size(name, file.metadata.num_rows, file.metadata.num_columns)
        arrow_table = file.read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} is not a readable Parquet file ({error}).") from error
    metadata = json.loads((arrow_table.schema.metadata or {}).get(_METADATA_KEY, "{}"))
    # Parquet restores the dictionary type of text columns only, and not their unused categories.
    for index, dtype in metadata.get("categorical", []):
        column = _encode_dictionary(arrow_table.column(index).combine_chunks(), dtype)
        arrow_table = arrow_table.set_column(index, arrow_table.column_names[index], column)
    table = convert_arrow_table(arrow_table, name)
    return replace(table, dropped_columns=metadata.get("dropped_columns", {}))


def write_parquet(
    arrow_table: Any, empty_indices: Collection[int], dropped_columns: Mapping[str, str], path: Path
) -> None:
    """Write a table with its `TypedTable.dropped_columns`.

    The columns at `empty_indices` are written without cells, so that positions stay valid.
    """
    import pyarrow.parquet as pq

    arrays = list(arrow_table.columns)
    for index in empty_indices:
        arrays[index] = pa.nulls(arrow_table.num_rows)
    categorical = [
        (index, _describe_dictionary(array.combine_chunks()))
        for index, array in enumerate(arrays)
        if pa.types.is_dictionary(array.type)
    ]
    metadata = json.dumps({"dropped_columns": dropped_columns, "categorical": categorical})
    arrow_table = pa.table(
        arrays, names=arrow_table.column_names, metadata={_METADATA_KEY: metadata}
    )
    pairs = zip(arrow_table.column_names, arrow_table.schema.types, strict=True)
    text_names = [name for name, arrow_type in pairs if _get_python_type(arrow_type) == "str"]
    pq.write_table(arrow_table, path, use_dictionary=text_names, write_statistics=False)


def read_regular_csv(
    content: bytes, separator: str, names: list[str], first_line: int, source: str
) -> list[TableColumn] | None:
    """Parse a CSV body with pyarrow, or return None unless each line is one well-formed record.

    Args:
        content: The whole file, in UTF-8.
        separator: The cell separator.
        names: The column names.
        first_line: The line number of the first data row.
        source: The prefix of row locations.
    """
    from pyarrow import csv

    # pyarrow reads padded and unescaped quotation marks differently from the csv module.
    if b'"' in content and (b'" ' in content or f'{separator} "'.encode() in content):
        return None
    keys = list(map(str, range(len(names))))
    try:
        arrow_table = csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(column_names=keys, skip_rows=first_line - 1, use_threads=False),
            csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    newline_count = np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n"))
    line_count = newline_count + (0 if content.endswith(b"\n") else 1)
    if first_line + arrow_table.num_rows - 1 != line_count:
        return None
    check_table_size(source.rpartition(",")[0], arrow_table.num_rows, len(names))
    rows = RowIndex.from_source(source, np.arange(first_line, line_count + 1))
    pairs = zip(names, arrow_table.columns, strict=True)
    return [replace(_convert_array(name, rows, cells), python_type=None) for name, cells in pairs]
