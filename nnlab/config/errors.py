"""Config validation errors, each with the location of the offending value."""

from collections.abc import Iterable
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from nnlab.errors import InputError
from nnlab.text import truncate_end

MAX_LISTED_ISSUES = 25


class ValueOrigin(IntEnum):
    """Where a value comes from. A higher origin overrides a lower one."""

    FILE = 0
    OVERRIDE = 1
    SWEEP_SETTING = 2


class SourceLocation(NamedTuple):
    """Where a value was written."""

    name: str  # a file path, or a description such as "the command line"
    base_directory: Path  # relative paths are resolved against this
    origin: ValueOrigin = ValueOrigin.FILE
    line: int | None = None

    def __str__(self) -> str:
        return self.name if self.line is None else f"{self.name}, line {self.line}"


class ConfigIssue(NamedTuple):
    """One validation error. `key` is dotted, or empty if the error concerns the whole file."""

    location: SourceLocation
    key: str
    message: str

    def __str__(self) -> str:
        parts = (str(self.location), truncate_end(self.key, 80), self.message)
        return ": ".join(part for part in parts if part)


class ConfigError(InputError):
    """All issues found in a config, without duplicates and in line order."""

    def __init__(self, issues: Iterable[ConfigIssue]) -> None:
        distinct_issues = {str(issue): issue for issue in issues}.values()
        self.issues = sorted(
            distinct_issues, key=lambda issue: (issue.location.line is None, issue.location.line)
        )
        super().__init__(self.issues)

    def __str__(self) -> str:
        issue_count = len(self.issues)
        if issue_count == 1:
            return str(self.issues[0])
        lines = [f"{issue_count} errors in the config:", *self.issues[:MAX_LISTED_ISSUES]]
        if issue_count > MAX_LISTED_ISSUES:
            lines.append(f"and {issue_count - MAX_LISTED_ISSUES} more")
        return "\n  ".join(map(str, lines))


class ValidationLog:
    """The issues, messages and key locations collected while one config is validated.

    Args:
        root_location: The location of the whole config.
        swept_keys: The canonical keys of the config's sweep grid.

    Attributes:
        invalid_keys: Keys whose values were rejected, and are absent from the validated result.
        messages: Information for the user that is not an error.
        unused_keys: For each key that an override left without effect, the keys that caused it.
    """

    def __init__(self, root_location: SourceLocation, swept_keys: tuple[str, ...] = ()) -> None:
        self.swept_keys = swept_keys
        self.locations: dict[str, SourceLocation] = {"": root_location}
        self.issues: list[ConfigIssue] = []
        self.invalid_keys: set[str] = set()
        self.messages: list[str] = []
        self.unused_keys: dict[str, tuple[str, ...]] = {}

    def add_error(self, key: str, message: str) -> None:
        self.issues.append(ConfigIssue(find_location(self.locations, key), key, message))

    def reject_value(self, key: str, message: str) -> None:
        """Mark `key` as invalid. Only its first error is reported."""
        if key not in self.invalid_keys:
            self.invalid_keys.add(key)
            self.add_error(key, message)

    def get_origin(self, key: str) -> ValueOrigin:
        return self.locations[key].origin if key in self.locations else ValueOrigin.FILE

    def is_overridden(self, key: str, causes: tuple[str, ...]) -> bool:
        """Return whether an override or a sweep of one of `causes` left `key` without effect."""
        cause_origin = max(map(self.get_origin, causes), default=ValueOrigin.FILE)
        return (
            cause_origin > self.get_origin(key)
            or cause_origin == ValueOrigin.SWEEP_SETTING
            or self.is_any_swept(causes)
        )

    def is_any_swept(self, keys: Iterable[str]) -> bool:
        return _is_any_within(keys, self.swept_keys)

    def is_any_invalid(self, keys: Iterable[str]) -> bool:
        return _is_any_within(keys, self.invalid_keys)


def _is_any_within(keys: Iterable[str], ancestors: Iterable[str]) -> bool:
    prefixes = tuple(f"{ancestor}." for ancestor in ancestors)
    return any(f"{key}.".startswith(prefixes) for key in keys)


def find_location(locations: dict[str, SourceLocation], key: str) -> SourceLocation:
    """Return the location of `key`, or of its nearest ancestor that has one."""
    while key not in locations:
        key = key.rpartition(".")[0]
    return locations[key]
