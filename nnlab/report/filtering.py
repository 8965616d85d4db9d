"""Filtering and sorting of runs by any setting or score."""

import math
import operator
import re
from fnmatch import fnmatchcase
from typing import Any

from nnlab.errors import InputError
from nnlab.report.comparison import RANKING_METRICS, ComparisonGroup
from nnlab.report.formatting import format_setting_name, format_setting_value
from nnlab.report.run_entry import RunEntry
from nnlab.text import find_nearest_name

_CONDITION_PATTERN = re.compile(r"\s*([^\s<>=!]+)\s*(<=|>=|!=|==?|<|>)\s*(.*?)\s*", re.DOTALL)
_ORDERING_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def filter_entries(entries: list[RunEntry], conditions: list[str]) -> list[RunEntry]:
    """Return the runs that meet every condition, such as `gamma>0` or `name=parity*`.

    Raises:
        InputError: If a condition is invalid, or no run meets them all.
    """
    matches = entries
    for condition in conditions:
        key, symbol, operand = _parse_condition(condition)
        # `error` is a score in error<0.1, and a setting in error=squared.
        include_scores = key not in ("error", "loss") or _parse_number(operand) is not None
        if key == "loss" and not include_scores:
            key = "error"
        values = _collect_values(entries, key, include_scores)
        matches = [entry for entry in matches if _evaluate_operator(values[entry], symbol, operand)]
    if not matches:
        raise InputError(f"No run has {' and '.join(conditions)}.")
    return matches


def sort_rows(groups: list[ComparisonGroup], key: str) -> None:
    """Sort each group in place, descending if `key` starts with `-`. Runs without it go last."""
    entries = [row.entry for group in groups for row in group.rows]
    values = _collect_values(entries, key.removeprefix("-"))
    # Numbers sort before text.
    sort_keys = {
        entry: (0, value) if isinstance(value, int | float) else (1, format_setting_value(value))
        for entry, value in values.items()
        if value is not None
    }
    for group in groups:
        sortable_rows = [row for row in group.rows if row.entry in sort_keys]
        sortable_rows.sort(key=lambda row: sort_keys[row.entry], reverse=key.startswith("-"))
        group.rows = sortable_rows + [row for row in group.rows if row.entry not in sort_keys]


def _parse_condition(condition: str) -> tuple[str, str, str]:
    match = _CONDITION_PATTERN.fullmatch(condition)
    if match is None:
        raise InputError(f"'{condition}' is not a condition. Write KEY=VALUE, or use != < <= > >=.")
    key, symbol, operand = match.groups()
    if symbol in _ORDERING_OPERATORS and _parse_number(operand) is None:
        raise InputError(f"'{condition}': {symbol} needs a number; got '{operand}'.")
    return key, symbol, operand


def _collect_values(
    entries: list[RunEntry], key: str, include_scores: bool = True
) -> dict[RunEntry, Any]:
    if include_scores and key in RANKING_METRICS:
        return {entry: _get_score(entry, key) for entry in entries}
    attributes_by_entry = {entry: _get_attributes(entry) for entry in entries}
    valid_keys = {name for attributes in attributes_by_entry.values() for name in attributes}
    key = key.replace("\N{MICRO SIGN}", "\N{GREEK SMALL LETTER MU}")
    if key not in valid_keys:
        nearest = find_nearest_name(
            key, [*sorted(filter(str.isascii, valid_keys)), *RANKING_METRICS]
        )
        hint = f" Did you mean '{nearest}'?" if nearest else ""
        raise InputError(f"No run has a setting or score named '{key}'.{hint}")
    return {entry: attributes.get(key) for entry, attributes in attributes_by_entry.items()}


def _get_score(entry: RunEntry, name: str) -> float | None:
    metric = entry.resolve_metric(name)
    score = entry.samples[metric].estimate.value if metric else math.nan
    return None if math.isnan(score) else score


def _get_attributes(entry: RunEntry) -> dict[str, Any]:
    """Return a run's metadata, and each setting under its full, displayed and last name."""
    short_names = {}
    for key, value in entry.settings.items():
        short_names[format_setting_name(key)] = value
        short_names[key.rpartition(".")[2]] = value
    metadata = {
        "run": entry.label,
        "name": entry.run.name,
        "kind": "sweep" if entry.run.is_sweep else "train",
        "status": entry.run.status,
        "created": entry.created,
        "seconds": entry.seconds,
        "networks": entry.network_count,
        "diverged": entry.diverged_count,
    }
    return short_names | entry.settings | metadata


def _evaluate_operator(value: Any, symbol: str, operand: str) -> bool:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    number = _parse_number(operand)
    if symbol in _ORDERING_OPERATORS:
        return is_number and number is not None and _ORDERING_OPERATORS[symbol](value, number)
    if is_number and number is not None:
        is_equal = math.isclose(value, number)
    else:
        text = format_setting_value(value)
        is_equal = value is not None and (text == operand or fnmatchcase(text, operand))
    return not is_equal if symbol == "!=" else is_equal


def _parse_number(text: str) -> float | None:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None
