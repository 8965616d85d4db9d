"""A report's tables as Markdown."""

import html
import re

from nnlab.report.builder import Report
from nnlab.report.tables.base import Table
from nnlab.report.tables.comparison import build_tables

# A bracket is escaped only where it could form a link, so that intervals stay readable.
_SPECIAL_CHARACTERS = re.compile(r"[\\`*_|~$#]|\](?=[(\[:])")


def render_markdown(report: Report) -> str:
    """Render each table with a heading and a list of notes. All user text is escaped."""
    return "\n\n".join(map(render_table, build_tables(report))) + "\n"


def render_table(table: Table) -> str:
    rows = [
        [_escape_text(column.name) for column in table.columns],
        [":--" if column.is_text else "--:" for column in table.columns],
        *([_escape_text(cell) for cell in row] for row in table.rows),
    ]
    blocks = [
        f"### {_escape_text(table.title)}",
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
        "\n".join(f"- {_escape_text(note)}" for note in table.footnotes),
    ]
    return "\n\n".join(filter(None, blocks))


def _escape_text(text: str) -> str:
    return html.escape(_SPECIAL_CHARACTERS.sub(r"\\\g<0>", text), quote=False)
