"""Column roles that keep information from leaking between splits. `init` and the API share this."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.config import get_canonical_key
from nnlab.config.schema.data import Table
from nnlab.data.tables.categories import encode_categories
from nnlab.data.tables.cells import MAX_FEW_VALUES, SAMPLE_SIZE
from nnlab.data.tables.column import TableColumn
from nnlab.data.tables.column_parser import ColumnParser
from nnlab.data.tables.identifiers import count_distinct, holds_splits, is_identifier
from nnlab.data.tables.roles import ColumnRoles, to_name_list
from nnlab.data.tables.table import TypedTable
from nnlab.data.tables.type_inference import compute_autocorrelation, infer_temporal_kind

_SEQUENCE_NAME = re.compile(
    r"(?i)(seq|sequence|series|utterance|recording|clip|episode|trajectory)([ _.-]?(id|no|number))?"
)
_SUBJECT_NAME = re.compile(
    r"(?i)(patient|subject|participant|person|user|customer|client)([ _.-]?(id|no|number|#))?"
)
_FRAME_NAME = re.compile(r"(?i)t|time(stamp)?|frame|(time[ _.-]?)?step")
_TIME_NAME = re.compile(r"(?i)date|time(stamp)?|year|month|week|day|period")
_MIN_GROUP_COUNT = 10
_MIN_TIME_COUNT = 20
_MIN_ROWS_PER_VALUE = 5


@dataclass
class InferredRoles:
    """The roles that the config left unset, and that the table suggests.

    Attributes:
        keys: Values for keys of the `data` section.
        messages: What each key does, and how to undo it.
        excluded_columns: The message for each column that was added to `data.ignore`.
        warnings: What each key would do, for a config that is trained without it.
    """

    keys: dict[str, Any] = field(default_factory=dict)
    messages: list[str] = field(default_factory=list)
    excluded_columns: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def overrides(self) -> dict[str, Any]:
        """The values of `keys`, by dotted key."""
        return {f"data.{key}": value for key, value in self.keys.items()}

    def assign(self, key: str, column: TableColumn, effect: str) -> None:
        self.keys[key] = column.name
        self.messages.append(
            f"Set data.{key} to {column.name!r}: {effect}. To undo that, set data.{key} to null."
        )
        self.warnings.append(
            f"data.{key} is not set, so the scores may mislead. Set it to {column.name!r}: "
            f"{effect}. Naming that column in data.types or data.ignore ends this warning."
        )


def list_data_keys(override_keys: Iterable[str]) -> set[str]:
    """Return the keys of the `data` section that these dotted keys set."""
    return {get_canonical_key(key.strip()).removeprefix("data.") for key in override_keys}


def infer_column_roles(
    table: TypedTable, spec: Table, fixed_keys: Collection[str]
) -> InferredRoles:
    """Infer `data.split`, `sequence`, `group` and `time`, and add target copies to `data.ignore`.

    Args:
        table: The training table.
        spec: The data section. A column that it names keeps the role or type that it has there.
        fixed_keys: Keys that the user set to null, which are not inferred.
    """
    table = table.clear_spellings(to_name_list(spec.missing))
    roles = ColumnRoles.from_spec(table, spec)
    parser = ColumnParser(table, decimal_mark=spec.decimal, date_order=spec.dates)
    inputs = [column for column in roles.list_input_candidates(table) if column.name]
    free = [column for column in inputs if column not in roles.types]
    open_keys = (
        {"split", "sequence", "group", "time"} - set(fixed_keys) - roles.columns_by_key.keys()
    )
    inferred = InferredRoles()

    split = roles.split
    if "split" in open_keys and (split := next(filter(holds_splits, free), None)) is not None:
        inferred.assign("split", split, "it gives each row's split")
        free.remove(split)

    repeated = [column for column in free if _is_repeated_identifier(column)]
    frame_times = [column for column in free if _FRAME_NAME.fullmatch(column.name)]
    sequence = roles.sequence
    if "sequence" in open_keys:
        sequence = next((c for c in repeated if _is_sequence(c, roles.target, frame_times)), None)
        if sequence is not None:
            inferred.assign("sequence", sequence, "rows that share a value form one pattern")

    groups = (
        column
        for column in repeated
        if column is not sequence
        and (split is None or _is_constant_within(split, column))
        and (sequence is None or _is_constant_within(column, sequence))
    )
    group = next(groups, None) if "group" in open_keys else roles.group
    # If the target is a property of the group, only a split by groups prevents a leak.
    needs_group = group is not None and _is_constant_within(roles.target[0], group)

    time = roles.time
    if "time" in open_keys and sequence is not None:
        time = next((column for column in frame_times if _can_order(column, parser)), None)
        if time is not None:
            inferred.assign("time", time, "it orders the frames of each sequence")
    elif "time" in open_keys and split is None and roles.group is None and not needs_group:
        time = next((c for c in free if _is_time_axis(c, roles.target[0], parser)), None)
        if time is not None:
            inferred.assign("time", time, "the rows are a time series, so the latest are held out")

    # In a time series, repeated identifiers are a panel: each recurs in the rows to be predicted.
    is_panel = time is not None and sequence is None and not needs_group
    if "group" in open_keys and group is not None and not is_panel:
        inferred.assign("group", group, "rows that share a value stay in one split")

    ignored = [column for column in frame_times if sequence is not None and column is not time]
    copies = [c for c in free if any(_is_target_copy(c, target) for target in roles.target)]
    copies = [column for column in copies if column.name not in inferred.keys.values()]
    # A target that is a function of the only input is a toy problem, and not a leak.
    for column in copies if len(copies) < len(inputs) else []:
        ignored.append(column)
        inferred.excluded_columns[column.name] = (
            f"Left out {column.name!r}, which maps one-to-one to the target; to learn from it, "
            "name it in data.types and not in data.ignore."
        )
        inferred.warnings.append(
            f"The input {column.name!r} maps one-to-one to the target, so the scores may mislead. "
            "Name it in data.ignore or, to learn from it without this warning, in data.types."
        )
    inferred.messages += inferred.excluded_columns.values()
    if ignored:
        inferred.keys["ignore"] = to_name_list(spec.ignore) + [column.name for column in ignored]
    return inferred


def _is_repeated_identifier(column: TableColumn) -> bool:
    # Without digits, `subject` may be a school subject.
    is_subject = _SUBJECT_NAME.fullmatch(column.name) and re.search(r"\d", column.texts[0])
    if not (is_subject or _SEQUENCE_NAME.fullmatch(column.name) or is_identifier(column)):
        return False
    # A few repeats are more likely to be typing errors than structure.
    is_repeated = _MIN_GROUP_COUNT <= count_distinct(column) <= 0.97 * len(column)
    return is_repeated and bool(column.filled_mask.all())


def _is_sequence(
    column: TableColumn, targets: list[TableColumn], frame_times: list[TableColumn]
) -> bool:
    is_named = _SEQUENCE_NAME.fullmatch(column.name) or frame_times
    if not is_named or count_distinct(column) > 0.9 * len(column):
        return False
    return all(_is_constant_within(target, column) for target in targets)


def _is_constant_within(column: TableColumn, groups: TableColumn) -> bool:
    pairs = groups.codes * len(column) + column.codes
    return len(np.unique(pairs[column.filled_mask])) <= len(groups.texts)


def _can_order(column: TableColumn, parser: ColumnParser) -> bool:
    is_ordered = (
        infer_temporal_kind(column, parser) or not parser.parse_numbers(column).invalid_mask.any()
    )
    return bool(is_ordered and column.filled_mask.all())


def _is_time_axis(column: TableColumn, target: TableColumn, parser: ColumnParser) -> bool:
    """Return whether a column dates the rows of a series, unlike, say, a date of birth."""
    is_date = infer_temporal_kind(column, parser) == "date"
    if not (is_date or (column.kind == "number" and _TIME_NAME.fullmatch(column.name))):
        return False
    times = parser.parse_column(column, "date" if is_date else "number")
    distinct_times, counts = np.unique(times, return_counts=True)
    if np.isnan(times).any() or len(distinct_times) < _MIN_TIME_COUNT:
        return False
    steps = np.diff(times)
    is_sorted = bool((steps >= 0).all() or (steps <= 0).all())
    intervals = np.diff(distinct_times)
    is_evenly_spaced = np.isclose(intervals, np.median(intervals), rtol=0.15).mean() > 0.7
    is_regular = bool(is_evenly_spaced and (counts == np.median(counts)).mean() > 0.7)
    if is_date and (is_sorted or is_regular):
        return True
    targets = target.codes.astype(float) if target.values is None else target.values
    targets = targets[np.argsort(times, kind="stable")]
    targets = targets[np.isfinite(targets)]
    # Rows of one time may be sorted by their target, which would look like autocorrelation.
    is_autocorrelated = (
        len(distinct_times) > len(times) / 2
        and len(targets) >= _MIN_TIME_COUNT
        and compute_autocorrelation(targets) > max(0.3, 4 / np.sqrt(len(targets)))
    )
    return is_autocorrelated and (is_date or is_sorted)


def _is_target_copy(column: TableColumn, target: TableColumn) -> bool:
    """Return whether a column is the target under other labels, or in another unit."""
    known_mask = column.filled_mask & target.filled_mask
    if known_mask.sum() < max(2 * _MIN_ROWS_PER_VALUE, target.filled_mask.sum() / 2):
        return False
    sample_rows = np.flatnonzero(known_mask)[:SAMPLE_SIZE]
    if column.values is not None and target.values is not None:
        sample = target.values[sample_rows]
        if not _is_one_to_one(column.values[sample_rows], sample):
            return False
        if len(np.unique(sample)) > MAX_FEW_VALUES:
            values, targets = column.values[known_mask], target.values[known_mask]
            # An exact monotonic relation alone may be a noise-free function that is to be learned.
            steps = np.diff(values[np.argsort(targets)])
            is_monotonic = (steps >= 0).all() or (steps <= 0).all()
            has_related_name = bool(_split_words(column.name) & _split_words(target.name))
            return np.array_equal(values, targets) or bool(is_monotonic and has_related_name)
    typed = [each.values for each in (column, target) if each.values is not None]
    text_counts = [len(each.texts) for each in (column, target) if each.values is None]
    # Merged spellings make the distinct texts an upper bound on the number of categories.
    if any(
        len(np.unique(values[sample_rows])) > min(text_counts, default=np.inf) for values in typed
    ):
        return False
    if max(text_counts, default=0) > known_mask.sum() / 2:
        return False
    codes, target_codes = (
        (encode_categories(each).codes if each.values is None else each.values)[known_mask]
        for each in (column, target)
    )
    if not _is_one_to_one(codes[:SAMPLE_SIZE], target_codes[:SAMPLE_SIZE]):
        return False
    has_repeats = 2 <= len(np.unique(target_codes)) <= len(codes) / _MIN_ROWS_PER_VALUE
    return has_repeats and _is_one_to_one(codes, target_codes)


def _is_one_to_one(first: Array, second: Array) -> bool:
    first_values, first_codes = np.unique(first, return_inverse=True)
    second_values, second_codes = np.unique(second, return_inverse=True)
    pair_count = len(np.unique(first_codes * len(second_values) + second_codes))
    return len(first_values) == len(second_values) == pair_count


def _split_words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+", name)}
