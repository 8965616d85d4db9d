"""The typed table that training and prediction share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from nnlab import limits
from nnlab.array_types import Array
from nnlab.data.dataset import format_list
from nnlab.data.tables.cells import normalize_cell, normalize_name
from nnlab.data.tables.column import RowIndex, TableColumn, concatenate_columns
from nnlab.errors import InputError
from nnlab.text import find_nearest_name

LAST_COLUMN = "last"
_MAX_LISTED_ROWS = 5


@dataclass(frozen=True, eq=False)
class TypedTable:
    """Named columns of equal length.

    Attributes:
        name: The source, for messages.
        columns: At least one column.
        separator: The cell separator of a text file.
        encoding: The encoding of a text file, unless it is ASCII or Unicode.
        has_header: If false, the columns are named "column 1", "column 2" and so on.
        messages: What the reader skipped or assumed.
        dropped_columns: Columns that are already known not to be inputs, each with the message
            that explains why. Their cells may have been removed.
    """

    name: str
    columns: list[TableColumn]
    separator: str | None = None
    encoding: str | None = None
    has_header: bool = True
    messages: list[str] = field(default_factory=list)
    dropped_columns: dict[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def rows(self) -> RowIndex:
        return self.columns[0].rows

    @cached_property
    def _columns_by_key(self) -> dict[str, list[TableColumn]]:
        columns_by_key: dict[str, list[TableColumn]] = {}
        for column in self.columns:
            columns_by_key.setdefault(normalize_name(column.name), []).append(column)
        return columns_by_key

    def find_column(self, name: str) -> TableColumn | None:
        """Return the column with this name, preferring the same letter case."""
        candidates = self._columns_by_key.get(normalize_name(name), [])
        matches = [column for column in candidates if column.name == normalize_cell(name)]
        matches = matches or candidates
        if len(matches) > 1:
            raise InputError(f"{self.name} has {len(matches)} columns named {name!r}. Rename them.")
        return matches[0] if matches else None

    def get_column(self, reference: str, key: str) -> TableColumn:
        """Return the column for a name, else for a position from 1 or `last`.

        Args:
            reference: The user's value.
            key: The config key or option that gave it, for the error message.
        """
        if (column := self.find_column(reference)) is not None:
            return column
        if reference.lower() == LAST_COLUMN:
            return self.columns[-1]
        if reference.isdecimal() and 1 <= int(reference) <= len(self.columns):
            return self.columns[int(reference) - 1]
        hint = self.describe_columns()
        if self.has_header and not self.encoding:
            nearest = find_nearest_name(reference, [column.name for column in self.columns])
            hint = f"Did you mean {nearest!r}?" if nearest else hint
        raise InputError(f"{key}: {self.name} has no column {reference!r}. {hint}")

    def describe_columns(self) -> str:
        """Return the sentences that follow an error about a missing column."""
        if self.has_header:
            names = format_list((column.name for column in self.columns if column.name), 30)
            description = f"Its header has {names}."
        else:
            description = (
                f"It was read without a header, so give a position from 1 to {len(self.columns)} "
                f"or {LAST_COLUMN!r}. If its first row is a header, set data.header to true."
            )
        return f"{description} {describe_encoding(self.encoding)}" if self.encoding else description

    def drop_rows(self, mask: Array, description: str | None = None) -> Self:
        """Return the table without these rows. A `description` of them adds a message."""
        if not mask.any():
            return self
        messages = list(self.messages)
        if description:
            messages.append(describe_dropped_rows(description, self.rows.numbers[mask].tolist()))
        retained_mask = ~mask
        rows = self.rows.select_rows(retained_mask)
        columns = [column.select_rows(retained_mask, rows) for column in self.columns]
        return replace(self, columns=columns, messages=messages)

    def clear_spellings(self, spellings: Collection[str]) -> Self:
        """Return the table with these spellings of a missing value as empty cells."""
        if not spellings:
            return self
        return replace(self, columns=[column.clear_spellings(spellings) for column in self.columns])

    def rename_columns(self, names: Sequence[str]) -> Self:
        pairs = zip(self.columns, names, strict=True)
        return replace(self, columns=[replace(column, name=name) for column, name in pairs])


def concatenate_tables(tables: Sequence[TypedTable]) -> TypedTable:
    """Join single-source tables whose columns correspond by position."""
    rows = RowIndex(
        numbers=np.concatenate([table.rows.numbers for table in tables]),
        sources=tuple(table.rows.sources[0] for table in tables),
        source_indices=np.repeat(np.arange(len(tables)), [len(table) for table in tables]),
    )
    parts = zip(*(table.columns for table in tables), strict=True)
    messages = [f"{table.name}: {message}" for table in tables[1:] for message in table.messages]
    return replace(
        tables[0],
        columns=[concatenate_columns(each, rows) for each in parts],
        messages=tables[0].messages + messages,
    )


def describe_dropped_rows(description: str, row_numbers: list[int]) -> str:
    listed = ", ".join(map(str, row_numbers[:_MAX_LISTED_ROWS]))
    if len(row_numbers) > _MAX_LISTED_ROWS:
        listed += ", …"
    return f"Left out the rows {description} ({len(row_numbers):,}): line {listed}."


def describe_encoding(encoding: str) -> str:
    return f"The file was decoded as {encoding}; if its text is garbled, set data.encoding."


def check_table_size(name: str, row_count: int, column_count: int) -> None:
    if column_count > limits.MAX_COLUMNS:
        raise InputError(
            f"{name} has {column_count:,} columns; the limit is {limits.MAX_COLUMNS:,}."
        )
    if row_count > limits.MAX_PATTERNS or row_count * column_count > limits.MAX_TABLE_CELLS:
        raise InputError(
            f"{name} has at least {row_count:,} rows of {column_count:,} columns; the limit is "
            f"{limits.MAX_PATTERNS:,} rows and {limits.MAX_TABLE_CELLS:,} cells. Use fewer rows, "
            "or save the numbers as an .npz file."
        )
