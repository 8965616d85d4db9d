"""A report's tables as LaTeX."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import batched

from nnlab.report.builder import Report
from nnlab.report.tables.base import Table
from nnlab.report.tables.comparison import build_tables

PREAMBLE = r"% Needs \usepackage{booktabs,adjustbox}"

# A float cannot break across pages, and this many rows fit on one.
MAX_ROWS_PER_FLOAT = 30

# fmt: off
_MATH_SYMBOLS = {
    "→": r"\to", "←": r"\gets", "∞": r"\infty", "×": r"\times", "±": r"\pm", "≥": r"\geq",
    "≤": r"\leq", "≠": r"\neq", "≈": r"\approx", "∂": r"\partial", "−": "-", "·": r"\cdot",
    "½": r"\frac{1}{2}", "²": "^2", "³": "^3", "′": "'", "°": r"^\circ", "√": r"\surd",
    "ς": r"\varsigma", "ο": "o",
}
_ACCENTS = {
    "\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u",
    "\u0307": ".", "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0327": "c",
}
_TEXT_COMMANDS = {
    "\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "<": "textless",
    ">": "textgreater", "|": "textbar", "–": "textendash", "—": "textemdash", "…": "dots",
    "ß": "ss", "ø": "o", "Ø": "O", "æ": "ae", "Æ": "AE", "ł": "l", "Ł": "L", "£": "pounds",
    "‘": "textquoteleft", "’": "textquoteright", "“": "textquotedblleft", "”": "textquotedblright",
}
# fmt: on
# LaTeX has no commands for the other Greek capitals, which look like Latin letters.
_GREEK_LETTERS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"


def _get_greek_command(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return name.capitalize() if letter.isupper() else name.lower()


_REPLACEMENTS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"\\{command}{{}}" for character, command in _TEXT_COMMANDS.items()},
    **{character: f"${symbol}$" for character, symbol in _MATH_SYMBOLS.items()},
    **{letter: f"$\\{_get_greek_command(letter)}$" for letter in _GREEK_LETTERS},
    "\N{MICRO SIGN}": r"$\mu$",
}


def render_latex(report: Report) -> str:
    """Render each table as floats, which pdfLaTeX compiles. All user text is escaped."""
    lines = [PREAMBLE]
    for table in build_tables(report):
        lines += render_table(table)
    return "\n".join(lines) + "\n"


def render_table(table: Table) -> list[str]:
    """Return one float whose caption holds the notes, or a float for each page of a long table."""
    rows = table.rows
    if len(rows) <= MAX_ROWS_PER_FLOAT:
        return _render_float(table, rows, " ".join([f"{table.title}.", *table.footnotes]))
    lines = []
    for index, page in enumerate(batched(rows, MAX_ROWS_PER_FLOAT, strict=False)):
        caption = f"{table.title} (continued)." if index else f"{table.title}."
        # LaTeX can defer only a limited number of floats.
        lines += [*_render_float(table, page, caption), r"\clearpage"]
    # The notes follow the last float on its page.
    return [*lines[:-1], _escape_text(" ".join(table.footnotes)), ""]


def _render_float(table: Table, rows: Sequence[Sequence[str]], caption: str) -> list[str]:
    alignment = "".join("l" if column.is_text else "r" for column in table.columns)
    return [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{_escape_text(caption)}}}",
        r"\begin{adjustbox}{max width=\linewidth}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        _render_row([column.name for column in table.columns]),
        r"\midrule",
        *map(_render_row, rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{adjustbox}",
        r"\end{table}",
    ]


def _render_row(cells: Sequence[str]) -> str:
    # Without the braces, a leading [ or * would be an option of the previous row's \\.
    prefix = "{}" if cells[0].lstrip().startswith(("[", "*")) else ""
    return prefix + " & ".join(map(_escape_text, cells)) + r" \\"


def _escape_text(text: str) -> str:
    escaped = "".join(map(_escape_character, unicodedata.normalize("NFC", text)))
    # Consecutive hyphens would form a dash ligature, and $$ would begin display math.
    return re.sub(r"-(?=-)|\$(?=\$)", r"\g<0>{}", escaped)


def _escape_character(character: str) -> str:
    if character in _REPLACEMENTS:
        return _REPLACEMENTS[character]
    if character.isascii():
        return character
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    # XeLaTeX and LuaLaTeX typeset the character. pdfLaTeX cannot, so it gets the code point.
    code = f"{ord(character):04X}"
    return rf'\ifdefined\Umathchar\char"{code}\relax\else{{[U+{code}]}}\fi{{}}'
