"""What each input column holds: numbers, dates, times, categories, or nothing to learn from."""

import re
from dataclasses import dataclass, field

import numpy as np

from nnlab import limits
from nnlab.array_types import Array
from nnlab.data.dataset import Column, format_list
from nnlab.data.tables import identifiers
from nnlab.data.tables.categories import encode_categories
from nnlab.data.tables.cells import MAX_FEW_VALUES, SAMPLE_SIZE
from nnlab.data.tables.column import TableColumn
from nnlab.data.tables.column_parser import ColumnParser
from nnlab.data.tables.dates import (
    are_dates,
    compute_calendar_feature,
    convert_numeric_dates,
    select_calendar_features,
)
from nnlab.data.tables.durations import are_dotted_times, are_durations
from nnlab.data.tables.measurement_units import find_unit
from nnlab.data.tables.numbers import parse_numbers
from nnlab.errors import InputError

# A bin among numbers: 3+, <5, 10-14 or "5 or more".
_BIN = re.compile(
    r"(?i)[<>≤≥]=? ?[\d.,]+|[\d.,]+ ?(\+|(or |and )?(more|less|over|under)|(-|–|to) ?[\d.,]+)"
)
# Under these names, numbers such as 45322, 20240131 and 1706659200 are dates.
_DATE_NAME = re.compile(
    r"(?i)(.*[ _.-])?(date|datum|datetime|timestamp)([ _.-].*)?"
    r"|when|dob|born|joined|created|updated|.*ed[ _](at|on)"
)
_FREE_TEXT = "has different text in most rows"
_MAX_LISTED_NAMES = 60


def infer_temporal_kind(column: TableColumn, parser: ColumnParser) -> str | None:
    """Return "date" or "time" if the column holds dates, or times of day or durations."""
    if column.kind in ("date", "time"):
        return column.kind
    if column.kind == "category":
        return None
    if column.values is not None:
        if parser.version == 1 or not _DATE_NAME.fullmatch(column.name):
            return None
        if convert_numeric_dates(column.values) is not None:
            return "date"
    sample = column.texts[:SAMPLE_SIZE]
    if are_dates(parser.standardize_dates(sample)) and not are_dotted_times(sample):
        return "date"
    return "time" if parser.version > 1 and are_durations(sample) else None


def parse_if_numeric(column: TableColumn, parser: ColumnParser) -> Array | None:
    """Return the column's numbers, or None if it holds categories or text.

    Raises:
        InputError: There are a few words among numbers.
    """
    parsed = parser.parse_numbers(column)
    if not parsed.invalid_mask.any():
        return parsed.values
    if parsed.invalid_mask.sum() > np.isfinite(parsed.values).sum():
        return None
    invalid_codes, counts = np.unique(column.codes[parsed.invalid_mask], return_counts=True)
    invalid_texts = [column.texts[code] for code in invalid_codes]
    # As in a column of 2, 3, 4 and "more".
    is_ordinal = len(column.texts) <= MAX_FEW_VALUES and (
        counts.min() >= max(3, len(column) / 20) or all(map(_BIN.fullmatch, invalid_texts))
    )
    # As in a column of ticket numbers, some of which have letters.
    has_many_prefixes = (
        len({re.sub(r"[\d\W]", "", text) for text in invalid_texts}) > MAX_FEW_VALUES
    )
    if not (is_ordinal or has_many_prefixes):
        parser.check_cells(column, parsed, "number")
    return None


def describe_merged_spellings(column: TableColumn, spellings: tuple[str, ...]) -> str:
    return (
        f"In {column.name!r}, read {format_list(spellings)} as the more frequent spelling; "
        f"to keep them apart, set data.types to {{{column.name}: category}}."
    )


def _is_free_text(column: TableColumn) -> bool:
    """Recognize a long column of names or remarks from a sample, without parsing every cell."""
    texts = column.texts
    if len(texts) < 2 * SAMPLE_SIZE or len(texts) <= 0.9 * column.filled_mask.sum():
        return False
    sample = texts[:: len(texts) // SAMPLE_SIZE]
    is_word = (
        parse_numbers(sample, "point").invalid_mask & parse_numbers(sample, "comma").invalid_mask
    )
    return bool(is_word.mean() > 0.9) and not find_unit(texts)


@dataclass(kw_only=True)
class InputCollector:
    """Infers the type of one table column after another, and collects the resulting inputs.

    Attributes:
        parser: The parser of the table.
        candidates: All the columns that may be inputs.
        row_targets: (rows,) the first target's values or class indices; None for sequences.
        is_regression: Whether `row_targets` are values.
        is_time_series: Whether `data.time` orders the splits.
        columns: The inputs so far.
        values: The (rows,) values of each input.
        derived_inputs: For each input that is not a plain number, date or category, the name of
            its column and "time" or its calendar feature.
        dropped_columns: The message for each column that is not an input.
        retyped_columns: The message for each column whose type in a DataFrame was overridden.
        remarks: Other messages.
    """

    parser: ColumnParser
    candidates: list[TableColumn]
    row_targets: Array | None
    is_regression: bool
    is_time_series: bool
    columns: list[Column] = field(default_factory=list)
    values: list[Array] = field(default_factory=list)
    derived_inputs: dict[str, tuple[str, str]] = field(default_factory=dict)
    dropped_columns: dict[str, str] = field(default_factory=dict)
    retyped_columns: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    def add_column(self, column: TableColumn, declared_kind: str | None) -> None:
        """Add a column as the `data.types` value `declared_kind`, or else as its cells suggest."""
        if declared_kind is None and column.name in self.parser.table.dropped_columns:
            self.dropped_columns[column.name] = self.parser.table.dropped_columns[column.name]
        elif declared_kind:
            self._add_typed(column, declared_kind)
        elif not column.name:
            self.remarks.append("Left out a column with no heading.")
        elif identifiers.holds_splits(column):
            self._drop(column, "names splits; to use them, set data.split")
        elif column.kind == "category":
            self._add_typed(column, "category")
        elif identifiers.is_identifier(column):
            self._drop(column, "is an identifier", "category")
        elif not column.filled_mask.any():
            self._drop(column, "has no values")
        elif kind := infer_temporal_kind(column, self.parser):
            self._add_typed(
                column, "timestamp" if kind == "date" and self.parser.version > 1 else kind
            )
        elif column.values is None and _is_free_text(column):
            self._drop(column, _FREE_TEXT, "category")
        else:
            self._add_numbers_or_categories(column)

    def _add_typed(self, column: TableColumn, kind: str) -> None:
        if kind == "category":
            self._add_categories(column, is_declared=True)
        elif kind == "time":
            self.derived_inputs[column.name] = (column.name, "time")
            self._append(Column(column.name, "number"), self.parser.parse_column(column, "time"))
        elif kind == "timestamp":
            days = self.parser.parse_column(column, "date")
            self._append(Column(column.name, "date"), days)
            for feature in select_calendar_features(days, self.is_time_series):
                derived, values = compute_calendar_feature(column.name, days, feature)
                self.derived_inputs[derived.name] = (column.name, feature)
                self._append(derived, values)
        else:
            self._append(Column(column.name, kind), self.parser.parse_column(column, kind))

    def _add_numbers_or_categories(self, column: TableColumn) -> None:
        values = parse_if_numeric(column, self.parser)
        if values is not None and np.isnan(values).all():
            self._drop(column, "has no values")
        elif values is None or identifiers.are_codes(column.name, values):
            self._add_categories(column, is_declared=False)
            if values is not None and column.name not in self.dropped_columns:
                self.retyped_columns[column.name] = (
                    f"Read the numbers in {column.name!r} as categories, because of its name; "
                    f"if they are quantities, set data.types to {{{column.name}: number}}."
                )
        elif identifiers.is_row_counter(column.name, values) and not self._is_measured(
            column, values
        ):
            self._drop(column, "only identifies the rows", "number")
        else:
            self._append(Column(column.name, "number"), values)
            if column.python_type == "str":
                self.retyped_columns[column.name] = (
                    f"Read the text in {column.name!r} as numbers; if it holds codes, set "
                    f"data.types to {{{column.name}: category}}."
                )

    def _is_measured(self, column: TableColumn, counter: Array) -> bool:
        """Return whether consecutive integers are a measurement, such as a dose from 1 to 100.

        They must predict the target, but a row number does so too in a table that is sorted by the
        target. In that case they count only if no other column holds numbers.
        """
        if len(self.candidates) == 1:
            return True
        targets = self.row_targets
        if self.parser.version == 1 or targets is None or identifiers.has_counter_name(column.name):
            return False
        targets = targets[np.argsort(counter)].astype(float)
        if compute_autocorrelation(targets) < 4 / np.sqrt(len(targets) + 16):
            return False
        steps = np.diff(targets)
        is_sorted = not self.is_regression or (steps >= 0).all() or (steps <= 0).all()
        others = (other for other in self.candidates if other is not column)
        return not is_sorted or all(other.kind != "number" for other in others)

    def _add_categories(self, column: TableColumn, *, is_declared: bool) -> None:
        names, codes, merged_spellings = encode_categories(column, merge_spellings=not is_declared)
        count = len(names)
        filled_count = np.count_nonzero(codes >= 0)
        is_mostly_distinct = count == filled_count >= 10 or count > max(
            MAX_FEW_VALUES, 0.7 * filled_count
        )
        if is_mostly_distinct and not is_declared:
            self._drop(column, _FREE_TEXT, "category")
            return
        if count > limits.MAX_CATEGORIES:
            raise InputError(
                f"{self.parser.table.name}: the column {column.name!r} has {count:,} "
                f"categories, such as {format_list(names[:3])}, and the limit is "
                f"{limits.MAX_CATEGORIES:,}. Name it in data.ignore, or merge the rare ones."
            )
        if merged_spellings:
            self.remarks.append(describe_merged_spellings(column, merged_spellings))
        self._append(
            Column(column.name, "category", tuple(names)), np.where(codes < 0, np.nan, codes)
        )

    def _append(self, column: Column, values: Array) -> None:
        self.columns.append(column)
        self.values.append(values)

    def _drop(self, column: TableColumn, reason: str, usable_kind: str | None = None) -> None:
        message = f"Left out {column.name!r}, which {reason}"
        if usable_kind:
            message += f"; to learn from it, set data.types to {{{column.name}: {usable_kind}}}"
        self.dropped_columns[column.name] = f"{message}."

    def list_messages(self) -> list[str]:
        """Return the summary of how each column was read."""
        headings = {
            "number": "Numbers",
            "date": "Dates",
            "time": "Times and durations, in hours",
            "category": "Categories",
            "missing": "Missing cells, filled in and flagged",
            "constant": "The same in every row, so of no use",
        }
        entries: dict[str, list[str]] = {key: [] for key in headings}
        features: dict[str, list[str]] = {}
        for source, feature in self.derived_inputs.values():
            features.setdefault(source, []).append(feature.split()[0])
        for column, values in zip(self.columns, self.values, strict=True):
            if self.derived_inputs.get(column.name, (column.name,))[0] != column.name:
                continue
            kind, detail = column.kind, ""
            if features.get(column.name) == ["time"]:
                kind = "time"
            elif kind == "category":
                detail = f" ({len(column.categories)})"
            elif column.name in features:
                detail = f" (trend, {', '.join(dict.fromkeys(features[column.name]))})"
            elif kind == "number" and column.name in self.parser.units:
                detail = f" (in {self.parser.units[column.name]})"
            entries[kind].append(column.name + detail)
            if missing_count := np.count_nonzero(np.isnan(values)):
                entries["missing"].append(f"{column.name} ({missing_count:,})")
            if (values == values[0]).all():
                entries["constant"].append(column.name)
        summary = [
            f"{headings[key]}: {_join_names(names)}." for key, names in entries.items() if names
        ]
        return [
            *summary,
            *self.dropped_columns.values(),
            *self.retyped_columns.values(),
            *self.remarks,
        ]


def _join_names(names: list[str]) -> str:
    text = ", ".join(names[:_MAX_LISTED_NAMES])
    hidden_count = len(names) - _MAX_LISTED_NAMES
    return f"{text} and {hidden_count:,} more" if hidden_count > 0 else text


def compute_autocorrelation(values: Array) -> float:
    """Return the lag-1 autocorrelation of a series, or 0 if it is constant."""
    deviations = values - values.mean()
    sum_of_squares = deviations @ deviations
    return float(deviations[1:] @ deviations[:-1] / sum_of_squares) if sum_of_squares else 0.0
