"""Normalization of single cells and column names."""

import re
import unicodedata
from datetime import date
from math import isnan

# Missing among numbers and dates. Among categories, only the empty cell is missing.
MISSING_TEXTS = frozenset(
    ["", "na", "n/a", "n.a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "–", "—"]
)
# Up to this many distinct values may be categories, however short the table is.
MAX_FEW_VALUES = 20
# Checks that need only a sample read this many texts.
SAMPLE_SIZE = 1000

_BLANK_CHARACTERS = " \t\r\n\xa0\x1a-–—`:="
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")
_INTEGRAL_FLOAT = re.compile(r"[-+]?[0-9]{1,15}([.,]0+|([.,][0-9]+)?[eE]\+[0-9]{1,2})")
_THREE_DECIMALS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


def normalize_cell(text: str) -> str:
    """Remove differences that are invisible in a spreadsheet, and write 12.0 as 12."""
    text = " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())
    if _INTEGRAL_FLOAT.fullmatch(text):
        number = float(text.replace(",", "."))
        if number.is_integer():
            return str(int(number))
    return text


def normalize_text(text: str) -> str:
    """Return a key that ignores letter case, Unicode form and a trailing period."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def normalize_name(name: str) -> str:
    """Return the key by which column names match. It treats an underscore as a space."""
    # `savetxt` puts a comment sign before the first name.
    return normalize_text(normalize_cell(name)).removeprefix("# ").replace("_", " ")


def is_missing_text(text: str) -> bool:
    return normalize_text(text) in MISSING_TEXTS


def is_blank_text(text: str) -> bool:
    """Return whether the text is whitespace, a horizontal rule or a Markdown fence."""
    return not text.strip(_BLANK_CHARACTERS)


def format_cell(value: object) -> str:
    """Return a typed value as text that the text rules can parse in one way only."""
    if isinstance(value, str):
        return value.strip()
    if value is None or (isinstance(value, float) and isnan(value)):
        return ""
    if isinstance(value, float):
        text = str(float(value)).removesuffix(".0")
        # A fourth decimal keeps the point of 1.234 from passing for a thousands separator.
        return f"{text}0" if _THREE_DECIMALS.fullmatch(text) else text
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    return value.isoformat() if isinstance(value, date) else str(value)
