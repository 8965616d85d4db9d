"""Formatting of numbers, metrics and settings, and sanitizing of text for terminals."""

from __future__ import annotations

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from rich.segment import Segment

from nnlab.text import GREEK_LETTERS, GREEK_SYMBOLS

if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions

    from nnlab.stats.intervals import Estimate

MISSING_VALUE = "–"
INFINITE_COST_NOTE = (
    "Epochs and evals are medians; ∞ means that at least 50% of the networks did not solve the "
    "task or diverged."
)

_ASCII_REPLACEMENTS = (
    GREEK_LETTERS
    | {"∞": "inf", "±": "+-"}
    | {"δ": "delta", "Δ": "Delta ", "∂": "d", "Σ": "sum", "π": "pi ", "½": "1/2"}
    | dict(zip("●○│└─…–−×·→≈′", "*o|+-~--x.>~'", strict=True))
)
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_SUPERSCRIPTS = re.compile("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_MIN_WRAP_WIDTH = 20
_METRIC_LABELS = {
    "error": "loss",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "auc": "AUC",
    "f1": "macro F1",
}


def strip_control_characters(text: object) -> str:
    """Replace line breaks, terminal escape codes and lone surrogates with spaces."""
    return _CONTROL_CHARACTERS.sub(" ", str(text))


def replace_unencodable(text: str, encoding: str) -> str:
    """Replace each character that `encoding` lacks with an ASCII equivalent, or with `?`."""
    if encoding.lower().startswith("utf"):
        return text
    text = _SUPERSCRIPTS.sub(lambda match: "^" + unicodedata.normalize("NFKC", match[0]), text)
    return "".join(
        character
        if character.encode(encoding, "ignore")
        else _ASCII_REPLACEMENTS.get(character, "?")
        for character in text
    )


def format_number(value: float | None, digits: int = 3, zeros: bool = False) -> str:
    """Format `value` with `digits` significant digits, keeping trailing `zeros` if true."""
    if value is None or math.isnan(value):
        return MISSING_VALUE
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if value == 0:
        return "0"
    if 10**digits - 0.5 <= abs(value) < 1e7:
        return f"{value:,.0f}"
    text = f"{float(value):{'#' if zeros else ''}.{digits}g}".removesuffix(".")
    # Shorten exponents: 1e-05 becomes 1e-5, and 1e+08 becomes 1e8.
    return re.sub(r"e\+?(-?)0*(?=\d)", r"e\1", text)


def format_percent(fraction: float | None) -> str:
    if fraction is None or math.isnan(fraction):
        return MISSING_VALUE
    text = f"{100 * fraction:.1f}"
    if text == "100.0":
        # An imperfect score must not round to 100%.
        return "100%" if fraction >= 1 - 1e-9 else "99.9%"
    return f"{text}%"


def is_proportion(metric: str) -> bool:
    """Return whether `metric` is displayed as a percentage."""
    return metric.endswith(("accuracy", "solved"))


def format_score(metric: str, value: float | None) -> str:
    if is_proportion(metric):
        return format_percent(value)
    if value is not None and metric.endswith(("auc", "f1", "r2")) and abs(value) < 10:
        # An imperfect score must not round to 1.
        return "0.999" if 0.999 < value < 1 - 1e-9 else f"{round(value, 3) + 0.0:.3f}"
    return format_number(value, zeros=metric.endswith(("error", "rmse", "mae", "cost")))


def format_interval(metric: str, estimate: Estimate) -> str:
    """Format an estimate as `value [low, high]`, or as `value` if it has no interval."""
    value = format_score(metric, estimate.value)
    if math.isnan(estimate.low) or estimate.low == estimate.high:
        return value
    low = format_score(metric, estimate.low).removesuffix("%")
    high = format_score(metric, estimate.high).removesuffix("%")
    return f"{value} [{low}, {high}]"


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def format_metric_name(metric: str) -> str:
    """Return the display name of a column of results.csv: `test_error` becomes `test loss`."""
    words = metric.replace("cross_", "cross-").split("_")
    return " ".join(_METRIC_LABELS.get(word, word) for word in words)


def pluralize(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_unit_symbol(depth: int, layer_count: int) -> str:
    """Return x for the inputs (depth −1), y for the outputs, and h, h′, … for hidden layers."""
    if depth < 0:
        return "x"
    return "y" if depth == layer_count - 1 else "h" + "′" * depth


def format_setting_name(key: str) -> str:
    """Shorten a dotted config key for display: `hyperparameters.gamma` becomes γ."""
    if key == "training.epochs":
        # Tables also have an `epochs` column, for the epochs used.
        return "epoch limit"
    key = key.removeprefix("hyperparameters.").removeprefix("training.").removesuffix(".kind")
    return GREEK_SYMBOLS.get(key, key)


def format_setting_value(value: Any) -> str:
    match value:
        case None:
            return MISSING_VALUE
        case bool():
            return str(value).lower()
        case float():
            return format_number(value, digits=4)
        case list():
            return f"[{', '.join(map(format_setting_value, value))}]"
        case dict():
            items = (f"{key}: {format_setting_value(item)}" for key, item in value.items())
            return f"{{{', '.join(items)}}}"
    return strip_control_characters(value)


def truncate_middle(text: str, width: int) -> str:
    """Shorten `text` to `width` characters. Similar names usually differ at one of their ends."""
    if len(text) <= width:
        return text
    return text[: (width - 1) // 2] + "…" + text[len(text) - width // 2 :]


class StyledLine(NamedTuple):
    """A line of text in a rich style, after a dim prefix."""

    text: str
    style: str
    prefix: str


class StyledLines:
    """A rich renderable of plain lines, which are never interpreted as markup."""

    def __init__(self) -> None:
        self.lines: list[StyledLine] = []

    def add(self, text: str = "", style: str = "", prefix: str = "") -> None:
        """Append a line. If it wraps, the continuation is indented by the width of `prefix`."""
        self.lines.append(StyledLine(strip_control_characters(text), style, prefix))

    def extend(self, other: StyledLines | Iterable[str], style: str = "") -> None:
        if isinstance(other, StyledLines):
            self.lines += other.lines
        else:
            for text in other:
                self.add(text, style)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        for line in self.lines:
            text = replace_unencodable(line.text, options.encoding)
            width = options.max_width - len(line.prefix)
            parts = [text]
            if len(text) > width > _MIN_WRAP_WIDTH and not options.no_wrap:
                parts = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
            for index, part in enumerate(parts):
                if line.prefix:
                    prefix = line.prefix if index == 0 else " " * len(line.prefix)
                    yield Segment(prefix, console.get_style("dim"))
                yield Segment(part, console.get_style(line.style or "none"))
                yield Segment.line()
