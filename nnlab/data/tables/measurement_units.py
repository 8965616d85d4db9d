"""Units beside numbers: 12 kg, CHF 12 and 12%."""

import re
from collections import Counter
from collections.abc import Sequence

from nnlab.data.tables.cells import MAX_FEW_VALUES, SAMPLE_SIZE
from nnlab.data.tables.column import TableColumn
from nnlab.data.tables.numbers import CURRENCY_SIGNS

_AMOUNT = r"[-+−]?\d[\d.,'’ \xa0\u202f]*?"
_SUFFIXED = re.compile(rf"{_AMOUNT}\s?((?:°|[^\W\d_])(?:[^\W\d_]|[/.]){{0,9}})")
# Any other word before a number, as in "zone 4", is part of a name.
_PREFIXED = re.compile(rf"(USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|[A-Z]{{1,2}}\$|Rs\.?)\s?{_AMOUNT}")


def find_unit(texts: Sequence[str]) -> str | None:
    """Return the unit of most distinct texts. A few, such as 3 star and 4 star, are categories."""
    sample = [text for text in texts[:SAMPLE_SIZE] if text]
    if len(sample) <= MAX_FEW_VALUES:
        return None
    matches = (_SUFFIXED.fullmatch(text) or _PREFIXED.fullmatch(text) for text in sample)
    counts = Counter(match[1] for match in matches if match)
    return next((unit for unit, count in counts.items() if count > len(sample) / 2), None)


def strip_unit(texts: Sequence[str], unit: str) -> list[str]:
    # A word such as "NA" is not an amount in amperes.
    return [
        text if text.isalpha() else text.removeprefix(unit).removesuffix(unit).strip()
        for text in texts
    ]


def check_single_currency(column: TableColumn) -> None:
    joined = "".join(column.texts)
    signs = sorted((sign for sign in CURRENCY_SIGNS if sign in joined), key=joined.count)
    if len(signs) > 1:
        row = column.match_texts(lambda text: signs[0] in text).argmax()
        column.raise_cell_error(
            row, f"is among amounts in {signs[-1]}. Convert the column to one currency."
        )
