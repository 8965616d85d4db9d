"""Numbers in the notations of different countries."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple, Self

import numpy as np

from nnlab.array_types import Array
from nnlab.data.tables.cells import MISSING_TEXTS, SAMPLE_SIZE, is_missing_text

type DecimalMark = Literal["point", "comma"]

# The squares of larger numbers overflow.
MAX_MAGNITUDE = 1e150
CURRENCY_SIGNS = "$€£¥₹"

_CURRENCY = f"[{CURRENCY_SIGNS}]"
_ACCOUNTING_ZERO = re.compile(rf"{_CURRENCY} *-|- *{_CURRENCY}")
_NON_NUMERIC = re.compile(r"[^-+\d.,eE]")
_MISSING_AS_NAN = {
    spelling: "nan" for text in MISSING_TEXTS for spelling in (text, text.upper(), text.title())
}


class ParsedValues(NamedTuple):
    values: Array  # NaN where a cell is missing or invalid
    invalid_mask: Array  # cells that are neither a value nor missing

    @classmethod
    def from_numbers(cls, numbers: Array) -> Self:
        """Mark infinite and overflowing numbers as invalid."""
        invalid_mask = np.abs(numbers) > MAX_MAGNITUDE
        if invalid_mask.any():
            numbers = np.where(invalid_mask, np.nan, numbers)
        return cls(numbers, invalid_mask)

    @classmethod
    def from_optional(cls, numbers: Sequence[float | None]) -> Self:
        """Mark None as invalid."""
        return cls.from_numbers(np.array([np.inf if each is None else each for each in numbers]))

    def expand_rows(self, codes: Array) -> Self:
        """Map the results for distinct texts to results for rows."""
        return type(self)(self.values[codes], self.invalid_mask[codes])


def _build_grammar(decimal_mark: str, thousands_mark: str) -> str:
    triples = rf"(?:[{thousands_mark} '’\xa0\u202f]\d{{3}})+"
    indian_groups = r"(?:,\d\d)+,\d{3}"  # 12,34,567
    grouped = rf"[1-9]\d{{0,2}}(?:{triples}|{indian_groups})"
    digits = rf"(?:(?:{grouped}|\d+)(?:{decimal_mark}\d*)?|{decimal_mark}\d+)(?:[eE][-+]?\d+)?"
    amount = rf"(?:{_CURRENCY} ?-?)?{digits}(?:[ \xa0]?(?:%|{_CURRENCY}))?"
    # Accounting formats write a negative amount as (12) or 12-.
    return rf"(?:[-+−]?{amount}|\({amount}\)|{amount}-)"


_POINT = _build_grammar(r"\.", ",")
_COMMA = _build_grammar(",", r"\.")
_GRAMMARS = {"point": _POINT, "comma": _COMMA, "ambiguous": rf"(?=.*[.,])(?={_POINT}$){_COMMA}"}


@cache
def _compile_grammar(name: str) -> re.Pattern[str]:
    """Compile on first use: each takes milliseconds, and plain numbers need none."""
    return re.compile(_GRAMMARS[name])


def is_ambiguous_number(text: str) -> bool:
    """Return whether both decimal marks can parse the text, with different results (1,234)."""
    return bool(_compile_grammar("ambiguous").fullmatch(text))


def _find_proved_mark(text: str) -> DecimalMark | None:
    if "." not in text and "," not in text:
        return None
    fits_point = _compile_grammar("point").fullmatch(text) is not None
    fits_comma = _compile_grammar("comma").fullmatch(text) is not None
    if fits_point == fits_comma:
        return None
    return "point" if fits_point else "comma"


def find_decimal_marks(texts: Sequence[str]) -> list[DecimalMark]:
    """Return the decimal marks that some text proves, the most frequent first."""
    counts: Counter[DecimalMark] = Counter()
    for start in range(0, len(texts), SAMPLE_SIZE):
        counts.update(filter(None, map(_find_proved_mark, texts[start : start + SAMPLE_SIZE])))
        if counts:
            break
    return [mark for mark, _ in counts.most_common()]


def proves_decimal_mark(texts: Sequence[str], mark: DecimalMark) -> bool:
    return mark in map(_find_proved_mark, texts)


def parse_plain_numbers(texts: Sequence[str], mark: DecimalMark) -> Array | None:
    """Parse numbers as programs write them. Return None unless each text is one, or missing."""
    joined = "".join(texts)
    # `float` would accept the underscore in a code such as 2024_01.
    if "_" in joined or ("," if mark == "point" else ".") in joined:
        return None
    if mark == "comma":
        texts = [text.replace(",", ".") for text in texts]
    try:
        cells = map(_MISSING_AS_NAN.get, texts, texts, strict=True)
        return np.fromiter(map(float, cells), float, len(texts))
    except ValueError:
        return None


def parse_unambiguous_numbers(texts: Sequence[str]) -> tuple[Array, DecimalMark | None] | None:
    """Return the values and their decimal mark, or None if the texts need the text rules."""
    joined = "".join(texts)
    mark: DecimalMark | None = "comma" if "," in joined else "point" if "." in joined else None
    values = parse_plain_numbers(texts, mark or "point")
    if values is None or (mark and not proves_decimal_mark(texts[:SAMPLE_SIZE], mark)):
        return None
    return values, mark


def _parse_number(text: str, mark: DecimalMark) -> float | None:
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    if not _compile_grammar(mark).fullmatch(text):
        if is_missing_text(text):
            return np.nan
        return 0.0 if _ACCOUNTING_ZERO.fullmatch(text) else None
    if text.endswith((")", "-")):
        text = "-" + text[:-1].lstrip("(")
    thousands_mark = "," if mark == "point" else "."
    digits = _NON_NUMERIC.sub("", text).replace(thousands_mark, "").replace(",", ".")
    try:
        return float(digits) / (100 if text.endswith("%") else 1)
    except ValueError:
        return None


def parse_numbers(texts: Sequence[str], mark: DecimalMark) -> ParsedValues:
    """Parse numbers that may have thousands marks, currency signs or percent signs."""
    values = parse_plain_numbers(texts, mark)
    if values is not None:
        return ParsedValues.from_numbers(values)
    return ParsedValues.from_optional([_parse_number(text, mark) for text in texts])
