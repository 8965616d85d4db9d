"""Columns as numbers, dates and durations, in the notation of one file."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.data.tables import dates, durations, numbers
from nnlab.data.tables.categories import parse_boolean
from nnlab.data.tables.cells import SAMPLE_SIZE, is_missing_text
from nnlab.data.tables.column import TableColumn
from nnlab.data.tables.dates import DateOrder
from nnlab.data.tables.measurement_units import check_single_currency, find_unit, strip_unit
from nnlab.data.tables.numbers import DecimalMark, ParsedValues
from nnlab.data.tables.table import TypedTable

_EXPECTED_CELLS = {"number": "a usable number", "date": "a date", "time": "a time or duration"}


def _get_single[T](choices: Iterable[T | None]) -> T | None:
    distinct = set(choices) - {None}
    return distinct.pop() if len(distinct) == 1 else None


class ColumnParser:
    """Parses the columns of one table, and refuses what remains ambiguous.

    A column's notation comes from the config, else from its own cells, else from the table's other
    columns, else (for new data) from the training file.

    Args:
        table: The table whose columns are parsed.
        decimal_mark: The value of `data.decimal`.
        date_order: The value of `data.dates`.
        version: The value of `data.inference_version`.
        training_options: For new data, what `get_read_options` returned in training.
    """

    def __init__(
        self,
        table: TypedTable,
        *,
        decimal_mark: DecimalMark | None = None,
        date_order: DateOrder | None = None,
        version: int = 2,
        training_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.table = table
        self.decimal_mark = decimal_mark
        self.date_order = date_order
        self.version = version
        self.is_training = training_options is None
        self._training_options = training_options or {}
        self.units: dict[str, str] = dict(self._training_options.get("units", {}))
        # The largest percentage of each column that has percent signs.
        self.percentages: dict[str, float] = dict(self._training_options.get("percentages", {}))
        self._used_date_orders: set[DateOrder | None] = set()

    def get_read_options(self) -> dict[str, Any]:
        """Return the notation of this table, for reading new data."""
        return {
            "decimal": self.decimal_mark or _get_single(self._table_marks),
            "dates": _get_single(self._used_date_orders),
            "separator": self.table.separator,
            "units": self.units,
            "percentages": self.percentages,
        }

    def parse_column(self, column: TableColumn, kind: str) -> Array:
        """Return the (rows,) values of a "number", "date" or "time" column, NaN where missing.

        Raises:
            InputError: A cell holds something else.
        """
        parse = {"number": self.parse_numbers, "date": self._parse_dates, "time": self._parse_times}
        parsed = parse[kind](column)
        self.check_cells(column, parsed, kind)
        return parsed.values

    def parse_flags(self, column: TableColumn) -> ParsedValues:
        """Like `parse_numbers`, but a column of yes and no, in any spelling, gives 1 and 0."""
        if column.values is None:
            flags = [np.nan if is_missing_text(t) else parse_boolean(t) for t in column.texts]
            if None not in flags:
                return ParsedValues.from_numbers(np.array(flags, float)[column.codes])
        return self.parse_numbers(column)

    def parse_numbers(self, column: TableColumn) -> ParsedValues:
        """Parse a column as numbers, and mark the cells that hold something else."""
        contradicts_config = self.decimal_mark and column.decimal_mark not in (
            None,
            self.decimal_mark,
        )
        if column.kind == "number" and column.values is not None and not contradicts_config:
            parsed = ParsedValues.from_numbers(column.values)
        else:
            parsed = self._parse_number_texts(column)
        if column.name in self.percentages:
            self._check_percent_signs(column, parsed.values)
        return parsed

    def check_cells(self, column: TableColumn, parsed: ParsedValues, kind: str) -> None:
        """Raise an InputError for the first invalid cell, if there is one."""
        invalid_count = np.count_nonzero(parsed.invalid_mask)
        if not invalid_count:
            return
        problem = f"is not {_EXPECTED_CELLS[kind]}"
        if kind == "number" and column.name in self.units:
            problem = f"is not an amount in {self.units[column.name]}"
        if invalid_count > 1:
            problem += f" ({invalid_count:,} cells in this column are not)"
        hint = "Correct it, or leave it empty."
        if self.is_training:
            hint = (
                "Correct it, list it in data.missing, name the column in data.ignore, "
                f"or set data.types to {{{column.name}: category}}."
            )
        column.raise_cell_error(parsed.invalid_mask.argmax(), f"{problem}. {hint}")

    def _parse_number_texts(self, column: TableColumn) -> ParsedValues:
        texts = column.texts
        if self.is_training and (unit := find_unit(texts)):
            self.units[column.name] = unit
        if column.name in self.units:
            texts = strip_unit(texts, self.units[column.name])
        parsed = numbers.parse_numbers(texts, self._select_decimal_mark(column, texts))
        if not parsed.invalid_mask.any():
            check_single_currency(column)
        percentages = np.abs(parsed.values[[text.endswith("%") for text in texts]])
        if np.isfinite(percentages).any():
            self.percentages.setdefault(column.name, float(np.nanmax(percentages)))
        return parsed.expand_rows(column.codes)

    def _check_percent_signs(self, column: TableColumn, values: Array) -> None:
        """Beside 12%, 0.15 can only be 15%, but 15 may be 15% or 1500%."""
        doubtful_mask = np.abs(values) > max(1, 2 * self.percentages[column.name])
        if doubtful_mask.any():
            doubtful_mask &= ~column.match_texts(lambda text: text.endswith("%"))
        if doubtful_mask.any():
            column.raise_cell_error(
                doubtful_mask.argmax(), "has no % sign, in a column of percentages. Add the sign."
            )

    @cached_property
    def _table_marks(self) -> set[DecimalMark]:
        marks = {column.decimal_mark for column in self.table.columns if column.decimal_mark}
        for column in self.table.columns:
            if column.kind == "text":
                marks.update(numbers.find_decimal_marks(column.texts[: 10 * SAMPLE_SIZE]))
        return marks

    def _select_decimal_mark(self, column: TableColumn, texts: list[str]) -> DecimalMark:
        if self.decimal_mark:
            return self.decimal_mark
        if proved_marks := numbers.find_decimal_marks(texts):
            return proved_marks[0]
        ambiguous_text = next(filter(numbers.is_ambiguous_number, texts), None)
        if ambiguous_text is None:
            return "point"
        mark = _get_single(self._table_marks)
        if not self._table_marks:
            separator = self.table.separator
            if separator in (None, self._training_options.get("separator")):
                mark = self._training_options.get("decimal")
            if mark is None and separator != ";" and "," not in ambiguous_text:
                mark = "point"
        if mark is None:
            hint = "Write thousands with no mark, or add a fourth decimal."
            if self.is_training:
                hint = "Set data.decimal to point or comma."
            row = (column.codes == texts.index(ambiguous_text)).argmax()
            column.raise_cell_error(row, f"may have a decimal mark or a thousands mark. {hint}")
        return mark

    def standardize_dates(self, texts: list[str]) -> list[str]:
        return texts if self.version == 1 else list(map(dates.standardize_date, texts))

    def _parse_dates(self, column: TableColumn) -> ParsedValues:
        if column.kind == "date" and column.values is not None:
            return ParsedValues.from_numbers(column.values)
        if column.kind == "number" and column.values is not None and self.version > 1:
            days = dates.convert_numeric_dates(column.values)
            if days is not None:
                return ParsedValues.from_numbers(days)
        parsed = dates.parse_iso_dates(column.texts)
        if parsed is None:
            texts = self.standardize_dates(column.texts)
            parsed = dates.parse_dates(texts, self._select_date_order(column))
        return parsed.expand_rows(column.codes)

    def _select_date_order(self, column: TableColumn) -> DateOrder | None:
        order = self.date_order or dates.find_date_order(column.texts)
        if order is None and any(map(dates.is_ambiguous_date, column.texts)):
            text_columns = [each for each in self.table.columns if each.kind == "text"]
            order = _get_single(dates.find_date_order(each.texts) for each in text_columns)
            order = order or self._training_options.get("dates")
            if order is None:
                hint = "Write dates as 2024-01-31."
                if self.is_training:
                    hint = "Set data.dates to day_first or month_first."
                row = column.match_texts(dates.is_ambiguous_date).argmax()
                column.raise_cell_error(row, f"may have the day or the month first. {hint}")
        self._used_date_orders.add(order)
        return order

    def _parse_times(self, column: TableColumn) -> ParsedValues:
        if column.kind == "time" and column.values is not None:
            return ParsedValues.from_numbers(column.values)
        if text := durations.find_ambiguous_duration(column.texts):
            column.raise_cell_error(
                column.match_texts(text.__eq__).argmax(),
                "may be minutes:seconds or hours:minutes. Write every cell as h:mm:ss.",
            )
        return durations.parse_durations(column.texts).expand_rows(column.codes)
