"""Dates and timestamps as days since 1970 (UTC), and the calendar features derived from them."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import Column
from nnlab.data.tables.cells import SAMPLE_SIZE, is_missing_text
from nnlab.data.tables.numbers import ParsedValues

type DateOrder = Literal["day_first", "month_first"]

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_TIME = r"(?P<time>(?:,? |T)\d{1,2}:\d\d.{0,25})?"
_ISO = re.compile(r"(?:\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?)?", re.ASCII)
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d){_TIME}")
_UNAMBIGUOUS = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|{_DAY}\.?[- ]{_MONTH}[- ,]+(?:\d{{4}}|\d\d)"
    rf"|{_MONTH} (?:{_DAY},? )?\d{{4}}|(?:19|20)\d\d-(?:0[1-9]|1[0-2])){_TIME}",
    re.IGNORECASE,
)
_SHORT_YEAR = re.compile(rf"(?i)({_DAY}\.?[- ]{_MONTH}[- ,]+|^{_MONTH}-)(\d\d)(?![\d:-])")
_MONTH_YEAR = re.compile(rf"(?i)^({_MONTH})-(\d{{4}})$")
_QUARTER = re.compile(r"^(\d{4})[- ]?Q([1-4])$")
_COMPACT = re.compile(r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)$")
# dateutil follows POSIX, where GMT+9 is west of Greenwich. In data it is east.
_NAMED_OFFSET = re.compile(r" ?(?:GMT|UTC) ?([-+])(\d\d?)(?::?(\d\d))?(?: \(.*\))?$")
# A spreadsheet's serial day, from 1927 to 2119, appears where a cell has lost its date format.
_SERIAL = re.compile(r"[1-7]\d{4}(\.\d+)?")
_SERIAL_OF_EPOCH = 25569
# The numbers that stand for dates, as (lowest, highest, units per day, number of 1970-01-01):
# serial days from 1954 to 2069, and Unix seconds and milliseconds from 1979 to 2100.
_NUMERIC_DATE_RANGES = (
    (20_000, 62_000, 1, _SERIAL_OF_EPOCH),
    (3e8, 4.1e9, 86_400, 0),
    (3e11, 4.1e12, 86_400_000, 0),
)

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_EPOCH_WEEKDAY = _WEEKDAYS.index("Thu")
_PERIOD_DAYS = {"hour": 1.0, "season": 365.2425}
_MIN_CALENDAR_ROWS = 24


def convert_to_days(timestamps: Array) -> Array:
    """Convert datetime64 values to days since 1970, with NaN for NaT."""
    return np.asarray((timestamps - np.datetime64(0, "s")) / np.timedelta64(1, "D"))


def convert_numeric_dates(numbers: Array) -> Array | None:
    """Convert serial days or Unix times to days since 1970. Return None for other numbers."""
    for low, high, units_per_day, epoch in _NUMERIC_DATE_RANGES:
        if not ((numbers < low) | (numbers > high)).any():
            return (numbers - epoch) / units_per_day
    return None


def _expand_year(digits: str) -> int:
    """Two digits stand for 1969 to 2068, as in POSIX."""
    return int(digits) if len(digits) == 4 else (int(digits) + 31) % 100 + 1969


def standardize_date(text: str) -> str:
    """Rewrite the spellings that pandas would reject or misread."""
    if _ISO.fullmatch(text):
        return text
    text = _SHORT_YEAR.sub(lambda match: f"{match[1]}{_expand_year(match[2])}", text, count=1)
    text = _MONTH_YEAR.sub(r"\1 \2", text)
    text = _QUARTER.sub(lambda match: f"{match[1]}-{3 * int(match[2]) - 2:02}", text)
    text = _COMPACT.sub(r"\1-\2-\3", text)
    return _NAMED_OFFSET.sub(lambda match: f" {match[1]}{match[2]:0>2}:{match[3] or '00'}", text)


def are_dates(texts: Sequence[str]) -> bool:
    """Return whether most of the texts are spelled as dates."""
    sample = [text for text in texts[:SAMPLE_SIZE] if not is_missing_text(text)]
    count = sum(bool(_UNAMBIGUOUS.fullmatch(text) or _YEAR_LAST.fullmatch(text)) for text in sample)
    return count > len(sample) / 2


def find_date_order(texts: Sequence[str]) -> DateOrder | None:
    """Return the order of day and month that some text proves."""
    for match in filter(None, map(_YEAR_LAST.fullmatch, texts)):
        if int(match[1]) > 12:
            return "day_first"
        if int(match[3]) > 12:
            return "month_first"
    return None


def is_ambiguous_date(text: str) -> bool:
    """Return whether the date depends on the order of day and month."""
    match = _YEAR_LAST.fullmatch(text)
    return match is not None and int(match[1]) != int(match[3])


def _move_year_first(text: str, order: DateOrder | None) -> str | None:
    match = _YEAR_LAST.fullmatch(text)
    if match is None:
        return text if _UNAMBIGUOUS.fullmatch(text) else None
    month, day = (match[1], match[3]) if order == "month_first" else (match[3], match[1])
    if int(month) > 12:
        return None
    return f"{_expand_year(match[4])}-{month:0>2}-{day:0>2}{match['time'] or ''}"


def parse_iso_dates(texts: Sequence[str]) -> ParsedValues | None:
    """Parse ISO 8601 dates without importing pandas. Return None if any text is something else."""
    if all(map(_ISO.fullmatch, texts)):
        with suppress(ValueError):
            return ParsedValues.from_numbers(convert_to_days(np.array(texts, "datetime64[us]")))
    return None


def parse_dates(texts: Sequence[str], order: DateOrder | None) -> ParsedValues:
    """Parse dates in any supported spelling. `order` applies to those with the year last."""
    import pandas as pd

    rewritten = [_move_year_first(text, order) for text in texts]
    with warnings.catch_warnings(action="ignore"):
        timestamps = pd.to_datetime(rewritten, format="mixed", errors="coerce", utc=True)
    days = convert_to_days(timestamps.tz_localize(None).to_numpy())
    invalid_mask = np.zeros(len(texts), bool)
    for index in np.flatnonzero(np.isnan(days)).tolist():
        if _SERIAL.fullmatch(texts[index]):
            days[index] = float(texts[index]) - _SERIAL_OF_EPOCH
        else:
            invalid_mask[index] = not is_missing_text(texts[index])
    return ParsedValues(days, invalid_mask)


def select_calendar_features(days: Array, is_time_series: bool = False) -> list[str]:
    """Return the calendar features whose cycles these timestamps cover.

    Args:
        days: (rows,) days since 1970, or NaN.
        is_time_series: Whether later rows are predicted from earlier ones. A cycle must then be
            covered twice: within one period it cannot be told from the trend.
    """
    days = days[~np.isnan(days)]
    if len(days) < _MIN_CALENDAR_ROWS:
        return []
    distinct_days = np.unique(np.floor(days))
    step = np.median(np.diff(distinct_days)) if len(distinct_days) > 1 else np.inf
    features = []
    period_count = 2 if is_time_series else 1
    has_clock_times = np.ptp(days % 1) > 1.5 / 24  # more than a daylight-saving shift
    if has_clock_times and len(distinct_days) >= period_count:
        features += ["hour sin", "hour cos"]
    if len(distinct_days) > period_count * len(_WEEKDAYS) and step < len(_WEEKDAYS):
        features.append("weekday")
    if step < 360 and np.ptp(distinct_days) + step >= period_count * 360:
        features += ["season sin", "season cos"]
    return features


def compute_calendar_feature(name: str, days: Array, feature: str) -> tuple[Column, Array]:
    """Return one of the inputs that `select_calendar_features` names, for the column `name`."""
    input_name = f"{name} ({feature})"
    if feature == "weekday":
        weekdays = (np.floor(days) + _EPOCH_WEEKDAY) % len(_WEEKDAYS)
        return Column(input_name, "category", _WEEKDAYS), weekdays
    cycle, function = feature.split()
    angles = 2 * np.pi * (days / _PERIOD_DAYS[cycle] % 1)
    # Rounding gives every row with one clock time exactly the same value.
    values = np.round(np.sin(angles) if function == "sin" else np.cos(angles), 6)
    return Column(input_name, "number"), values
