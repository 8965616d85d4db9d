"""Name normalization, spelling suggestions and truncation for messages."""

import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache

GREEK_LETTERS = {"η": "eta", "α": "alpha", "γ": "gamma", "μ": "mu", "ε": "epsilon"}
GREEK_SYMBOLS = {name: letter for letter, name in GREEK_LETTERS.items()}

# difflib takes quadratic time, so only this many characters of a name are compared.
_MAX_COMPARED_LENGTH = 80


@lru_cache(maxsize=1024)
def normalize_key(name: str) -> str:
    """Return `name` in lower case with underscores, and a Greek letter as its English name."""
    name = unicodedata.normalize("NFKC", name).strip().casefold()
    return GREEK_LETTERS.get(name, name).replace("-", "_").replace(" ", "_")


def find_matching_name(name: str, choices: Iterable[str]) -> str | None:
    """Return the choice that equals `name` after `normalize_key`, or None."""
    return {normalize_key(choice): choice for choice in choices}.get(normalize_key(name))


def find_nearest_name(
    name: str,
    choices: Iterable[str],
    aliases: Mapping[str, str] | None = None,
    min_similarity: float = 0.6,
) -> str | None:
    """Return the choice that `name` most likely misspells.

    Args:
        name: The name that the user wrote.
        choices: The valid names. They are compared after `normalize_key`.
        aliases: Normalized names that are not valid, each with the choice to suggest for it.
        min_similarity: The lowest `difflib` ratio, from 0 to 1, that counts as similar.

    Returns:
        One of `choices` in its original spelling, or None if none is similar.
    """
    from difflib import get_close_matches

    normalized_name = normalize_key(name[:_MAX_COMPARED_LENGTH])
    choice_by_key = {normalize_key(choice): choice for choice in choices}
    if aliases and aliases.get(normalized_name) in choice_by_key:
        return choice_by_key[aliases[normalized_name]]
    matches = get_close_matches(normalized_name, choice_by_key, n=1, cutoff=min_similarity)
    return choice_by_key[matches[0]] if matches else None


def format_suggestion(
    name: str,
    choices: Iterable[str],
    aliases: Mapping[str, str] | None = None,
    min_similarity: float = 0.6,
) -> str:
    """Return `Did you mean x? The choices are x, y`. See `find_nearest_name` for the arguments."""
    choices = list(choices)
    nearest_name = find_nearest_name(name, choices, aliases, min_similarity)
    listing = f"The choices are {', '.join(choices)}"
    return f"Did you mean {nearest_name}? {listing}" if nearest_name else listing


def truncate_end(text: str, max_length: int = 40) -> str:
    """Return at most `max_length` characters of user text, with unprintable characters escaped."""
    escaped = "".join(
        character if character.isprintable() else repr(character)[1:-1]
        for character in text[:max_length]
    )
    return escaped if len(text) <= max_length else f"{escaped}..."
