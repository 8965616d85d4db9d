"""One column of a table: its typed values, its distinct texts and the location of each cell."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, NoReturn, Self, SupportsIndex

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import format_list
from nnlab.data.tables.cells import format_cell, normalize_cell, normalize_text
from nnlab.data.tables.numbers import DecimalMark, parse_plain_numbers, parse_unambiguous_numbers
from nnlab.errors import InputError

type ColumnKind = Literal["number", "date", "time", "category", "text"]


class DistinctTexts(NamedTuple):
    """Dictionary-encoded cells."""

    texts: list[str]  # stripped, in order of first appearance; an empty cell is ""
    codes: Array  # (rows,): indices into `texts`


def encode_texts(cells: Sequence[str]) -> DistinctTexts:
    indices = {text: index for index, text in enumerate(dict.fromkeys(cells))}
    codes = np.fromiter(map(indices.__getitem__, cells), np.intp, len(cells))
    return DistinctTexts(list(indices), codes)


def compact_texts(texts: Sequence[str], codes: Array) -> DistinctTexts:
    """Re-encode cells whose `texts` may be repeated, unused or out of order."""
    first_rows = np.full(len(texts), len(codes))
    np.minimum.at(first_rows, codes, np.arange(len(codes)))
    used = np.argsort(first_rows)[: np.count_nonzero(first_rows < len(codes))]
    merged = encode_texts([texts[index] for index in used.tolist()])
    new_codes = np.zeros(len(texts), np.intp)
    new_codes[used] = merged.codes
    return DistinctTexts(merged.texts, new_codes[codes])


@dataclass(frozen=True, eq=False)
class RowIndex:
    """The location of each row. A table's columns share one."""

    numbers: Array  # (rows,): line numbers, sheet row numbers, or positions from 0
    sources: tuple[str, ...]  # message prefixes, such as "loans.csv, line"
    source_indices: Array  # (rows,): indices into `sources`

    @classmethod
    def from_source(cls, source: str, numbers: Array) -> Self:
        return cls(numbers, (source,), np.zeros(len(numbers), np.int8))

    def select_rows(self, mask: Array) -> Self:
        return replace(self, numbers=self.numbers[mask], source_indices=self.source_indices[mask])

    def format_location(self, row: SupportsIndex) -> str:
        return f"{self.sources[self.source_indices[row]]} {self.numbers[row]}"


@dataclass(frozen=True, eq=False)
class TableColumn:
    """A column. Its texts are loaded on demand, because most typed columns never need them.

    Attributes:
        name: The heading, or "" if there is none.
        rows: The location of each cell.
        load_texts: Returns the cells as text.
        kind: The type that the source declared or the reader proved, else "text".
        values: (rows,) floats with NaN for a missing cell, if `kind` is "number", "date" (days
            since 1970) or "time" (hours).
        decimal_mark: The mark with which `values` were parsed from text, if the text had one.
        python_type: The type of the source's own values: "int", "float", "bool" or "str".
            None for a text file, whose cells have no type.
        categorical_dtype: The `categories` and `ordered` of a categorical source column.
    """

    name: str
    rows: RowIndex
    load_texts: Callable[[], DistinctTexts]
    kind: ColumnKind = "text"
    values: Array | None = None
    decimal_mark: DecimalMark | None = None
    python_type: str | None = None
    categorical_dtype: dict[str, Any] | None = None

    @classmethod
    def from_cells(cls, name: str, rows: RowIndex, cells: Array) -> Self:
        """Create a column from (rows,) strings or Python objects, with "" for an empty cell."""

        def list_texts() -> list[str]:
            if cells.dtype == object:
                return list(map(format_cell, cells))
            return np.strings.strip(cells).tolist()

        column = cls(name, rows, lambda: encode_texts(list_texts()))
        if cells.dtype == object:
            is_filled = cells != ""
            if set(map(type, cells[is_filled])) <= {int, float}:
                values = np.where(is_filled, cells, np.nan).astype(float)
                return replace(column, kind="number", values=values)
        if parsed := parse_unambiguous_numbers(list_texts()):
            return replace(column, kind="number", values=parsed[0], decimal_mark=parsed[1])
        return column

    @classmethod
    def create_empty(cls, name: str, rows: RowIndex) -> Self:
        return cls(name, rows, lambda: DistinctTexts([""], np.zeros(len(rows.numbers), np.intp)))

    def __len__(self) -> int:
        return len(self.rows.numbers)

    @cached_property
    def distinct(self) -> DistinctTexts:
        return self.load_texts()

    @property
    def texts(self) -> list[str]:
        return self.distinct.texts

    @property
    def codes(self) -> Array:
        return self.distinct.codes

    @cached_property
    def filled_mask(self) -> Array:
        return self.match_texts(bool) if self.values is None else ~np.isnan(self.values)

    def get_text(self, row: SupportsIndex) -> str:
        return self.texts[self.codes[row]]

    def list_cells(self) -> Array:
        """Return each row's text, as an object array of shape (rows,)."""
        return np.array(self.texts, object)[self.codes]

    def match_texts(self, predicate: Callable[[str], object]) -> Array:
        """Return a row mask, calling `predicate` once for each distinct text."""
        return np.fromiter(map(predicate, self.texts), bool, len(self.texts))[self.codes]

    def select_rows(self, mask: Array, rows: RowIndex) -> Self:
        """Return the rows in `mask`, whose locations are `rows`."""
        return replace(
            self,
            rows=rows,
            load_texts=lambda: compact_texts(self.texts, self.codes[mask]),
            values=None if self.values is None else self.values[mask],
        )

    def clear_cells(self, mask: Array) -> Self:
        """Return the column with the cells in `mask` empty."""
        if not mask.any():
            return self

        def load_texts() -> DistinctTexts:
            return compact_texts([*self.texts, ""], np.where(mask, len(self.texts), self.codes))

        values = None if self.values is None else np.where(mask, np.nan, self.values)
        return replace(self, load_texts=load_texts, values=values)

    def clear_spellings(self, spellings: Collection[str]) -> Self:
        """Return the column with these spellings of a missing value as empty cells."""
        if self.kind == "number" and self.values is not None:
            parsed = [parse_plain_numbers([text.replace(",", ".")], "point") for text in spellings]
            numbers = [each[0] for each in parsed if each is not None]
            return self.clear_cells(np.isin(self.values, numbers))
        keys = {normalize_text(normalize_cell(text)) for text in spellings}
        return self.clear_cells(
            self.match_texts(lambda text: normalize_text(normalize_cell(text)) in keys)
        )

    def raise_cell_error(self, row: SupportsIndex, problem: str) -> NoReturn:
        """Raise an InputError that gives the cell's location and text, followed by `problem`."""
        text = self.get_text(row)
        cell = format_list([text]) if text else "an empty cell"
        location = self.rows.format_location(row)
        raise InputError(f"{location}, column {self.name!r}: {cell} {problem}")


def concatenate_columns(parts: Sequence[TableColumn], rows: RowIndex) -> TableColumn:
    """Join the same column of several tables. It stays typed if every part has one kind."""

    def load_texts() -> DistinctTexts:
        texts: list[str] = []
        codes = []
        for part in parts:
            codes.append(part.codes + len(texts))
            texts += part.texts
        return compact_texts(texts, np.concatenate(codes))

    column = replace(parts[0], rows=rows, load_texts=load_texts)
    values = [part.values for part in parts if part.kind == column.kind and part.values is not None]
    if len(values) == len(parts):
        return replace(column, values=np.concatenate(values))
    kind: ColumnKind = "category" if column.kind == "category" else "text"
    return replace(column, kind=kind, values=None, decimal_mark=None)
