"""Categories and identifiers as integer codes, with −1 for an empty cell."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.data.labels import get_natural_sort_key
from nnlab.data.tables.cells import MISSING_TEXTS, normalize_cell, normalize_text
from nnlab.data.tables.column import TableColumn

_ABBREVIATIONS = (
    {"y", "yes", "n", "no"},
    {"m", "male", "f", "female"},
    {"t", "true", "f", "false"},
)
_BOOLEANS = {
    **dict.fromkeys(["1", "y", "yes", "t", "true", "on", "ja", "wahr", "oui", "vrai"], True),
    **dict.fromkeys(["0", "n", "no", "f", "false", "off", "nein", "falsch", "non", "faux"], False),
}


class EncodedCategories(NamedTuple):
    names: list[str]
    codes: Array  # (rows,): indices into `names`, or −1
    merged_spellings: tuple[str, ...] = ()  # those that were read as a more frequent spelling


def parse_boolean(text: str) -> bool | None:
    return _BOOLEANS.get(normalize_text(normalize_cell(text)))


def _create_spelling_key(names: Iterable[str]) -> Callable[[str], str]:
    """Return a key that the spellings of one category share. Among yes and no alone, Y is yes."""
    words = {normalize_text(name) for name in names} - MISSING_TEXTS
    initials = {word: word[0] for group in _ABBREVIATIONS if words <= group for word in group}
    if not initials:
        return normalize_text
    return lambda name: initials.get(normalize_text(name), normalize_text(name))


def _encode_names(column: TableColumn, text_names: list[str], order: list[str]) -> Array:
    indices = {name: index for index, name in enumerate(order)}
    return np.array([indices.get(name, -1) for name in text_names], int)[column.codes]


def encode_categories(column: TableColumn, *, merge_spellings: bool = True) -> EncodedCategories:
    """Encode a training column. Its categories are in natural sort order."""
    text_names = [normalize_cell(text) for text in column.texts]
    counts: Counter[str] = Counter()
    for name, count in zip(text_names, np.bincount(column.codes).tolist(), strict=True):
        counts[name] += count
    get_key = _create_spelling_key(counts)
    if merge_spellings and not (get_key is normalize_text and _is_case_sensitive(counts)):
        most_frequent = {get_key(name): name for name, _ in reversed(counts.most_common()) if name}
        text_names = [name and most_frequent[get_key(name)] for name in text_names]
    names = sorted(set(text_names) - {""}, key=get_natural_sort_key)
    merged_spellings = tuple(sorted(counts.keys() - {"", *names}))
    return EncodedCategories(names, _encode_names(column, text_names, names), merged_spellings)


def _is_case_sensitive(counts: Counter[str]) -> bool:
    """Return whether short codes that differ only in case recur, as Aa and aa do."""
    short_codes = [name for name, count in counts.items() if len(name) <= 2 and count >= 3]
    spelling_counts = Counter(map(normalize_text, short_codes))
    return any(count > 1 and word != "no" for word, count in spelling_counts.items())


def match_categories(column: TableColumn, known_names: list[str]) -> EncodedCategories:
    """Encode a column of new data. Its categories are `known_names`, followed by any new ones."""
    get_key = _create_spelling_key(known_names)
    by_key = {get_key(name): name for name in known_names}
    exact_names = set(known_names)
    values = [name for name in known_names if normalize_text(name) not in MISSING_TEXTS]
    by_boolean = {parse_boolean(name): name for name in values}
    if len(values) != 2 or by_boolean.keys() != {True, False}:
        by_boolean = {}

    def match_name(name: str) -> str:
        if not name or name in exact_names:
            return name
        return by_key.get(get_key(name)) or by_boolean.get(parse_boolean(name), name)

    text_names = [match_name(normalize_cell(text)) for text in column.texts]
    names = [name for name in dict.fromkeys(known_names + text_names) if name]
    return EncodedCategories(names, _encode_names(column, text_names, names))


def encode_identifiers(column: TableColumn) -> EncodedCategories:
    """Encode group or sequence identifiers in order of appearance. Every row must have one."""
    text_names = [normalize_cell(text) for text in column.texts]
    names = [name for name in dict.fromkeys(text_names) if name]
    codes = _encode_names(column, text_names, names)
    if (codes < 0).any():
        column.raise_cell_error(codes.argmin(), "belongs to no group or sequence. Fill it in.")
    return EncodedCategories(names, codes)
