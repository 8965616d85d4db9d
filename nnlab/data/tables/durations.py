"""Times of day and durations, as hours."""

import re
from collections.abc import Sequence

import numpy as np

from nnlab.data.tables.cells import SAMPLE_SIZE, is_missing_text, normalize_text
from nnlab.data.tables.numbers import ParsedValues

_SECONDS_PER_UNIT = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
_DAYS = r"(?:(?P<days>-?\d+) days?,? \+?)?"
_DECIMAL = r"\d+(?:[.,]\d+)?"
_SECONDS = r"(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?"
_MERIDIEM = r" ?(?P<meridiem>[ap])\.? ?m"
_SPELLINGS = [
    re.compile(pattern)
    for pattern in (
        # 9:05, 09:05:30.5, 9:05 pm, 125:30:00, 1 day, 2:00:00
        rf"(?P<sign>-)?{_DAYS}(?P<hours>\d{{1,5}}):(?P<minutes>[0-5]\d){_SECONDS}"
        rf"(?:{_MERIDIEM}| ?(?:h|hrs?|uhr|z|utc))?",
        # 9 pm, 9.05 pm
        rf"(?P<hours>[01]?\d)(?:\.(?P<minutes>[0-5]\d))?{_MERIDIEM}",
        # 9h05, 9.05 Uhr
        r"(?P<hours>[0-2]?\d)(?: ?h ?|\.(?=\d\d uhr))(?P<minutes>[0-5]\d)(?: uhr)?",
        # 09.05.30
        r"(?P<hours>[0-2]?\d)\.(?P<minutes>[0-5]\d)\.(?P<seconds>[0-5]\d)",
        # 1h 30min, and ISO 8601's PT1H30M
        rf"(?=.*\d)p?(?:(?P<days>\d+) ?d(?:ays?)?,? ?)?t?"
        rf"(?:(?P<hours>{_DECIMAL}) ?h(?:(?:ou)?rs?)?,? ?)?"
        rf"(?:(?P<minutes>{_DECIMAL}) ?m(?:in(?:ute)?s?)?,? ?)?"
        rf"(?:(?P<seconds>{_DECIMAL}) ?s(?:ec(?:ond)?s?)?)?",
    )
]
# One number with one unit, such as 12 m, is left to the rules for measurement units.
_SINGLE_AMOUNT = re.compile(rf"[pt]?{_DECIMAL} ?(?![ap]\.? ?m)[a-z]+")


def _parse_hours(text: str) -> float | None:
    if is_missing_text(text):
        return np.nan
    text = normalize_text(text)
    match = next(filter(None, (pattern.fullmatch(text) for pattern in _SPELLINGS)), None)
    if match is None:
        return None
    parts = match.groupdict()
    amounts = {
        unit: float((parts.get(unit) or "0").replace(",", ".")) for unit in _SECONDS_PER_UNIT
    }
    if parts.get("meridiem"):
        amounts["hours"] = amounts["hours"] % 12 + (12 if parts["meridiem"] == "p" else 0)
    if parts.get("sign"):
        # In "-1 day, 23:00:00" the sign belongs to the days alone.
        for unit in ["days"] if parts["days"] else list(amounts):
            amounts[unit] = -amounts[unit]
    return sum(amounts[unit] * seconds for unit, seconds in _SECONDS_PER_UNIT.items()) / 3600


def are_durations(texts: Sequence[str]) -> bool:
    """Return whether most of the texts are spelled as times of day or as durations."""
    sample = [normalize_text(text) for text in texts[:SAMPLE_SIZE] if not is_missing_text(text)]
    matches = [text for text in sample if _parse_hours(text) is not None]
    compound_count = sum(not _SINGLE_AMOUNT.fullmatch(text) for text in matches)
    return len(matches) > len(sample) / 2 and compound_count > len(matches) / 4


def are_dotted_times(texts: Sequence[str]) -> bool:
    """Return whether texts such as 18.00.00 are times, and cannot be dates with short years."""
    sample = [text for text in texts[:SAMPLE_SIZE] if text.count(".") == 2]
    minutes = [text.split(".")[1] for text in sample if _parse_hours(text) is not None]
    return len(minutes) == len(sample) and any(
        not 1 <= int(each) <= 31 for each in minutes if each.isdecimal()
    )


def parse_durations(texts: Sequence[str]) -> ParsedValues:
    return ParsedValues.from_optional([_parse_hours(text) for text in texts])


def find_ambiguous_duration(texts: Sequence[str]) -> str | None:
    """Return a text such as 59:30 beside 1:02:03, which may be minutes or hours."""
    if not any(text.count(":") == 2 for text in texts):
        return None
    matches = filter(None, map(re.compile(r"(\d+):\d\d").fullmatch, texts))
    return next((match[0] for match in matches if int(match[1]) > 24), None)
