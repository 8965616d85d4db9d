"""A table of formatted text, which each renderer lays out in its own format."""

from dataclasses import dataclass, field

from rich.cells import cell_len

COLUMN_SEPARATOR = "  "


@dataclass
class Column:
    """A header and its cells. Text is aligned left, and numbers right."""

    name: str
    cells: list[str]
    is_text: bool = False


@dataclass
class Table:
    """Columns in sections, which a narrow display may stack vertically.

    Attributes:
        names: The columns that identify a row.
        scores: The primary scores.
        differences: The comparison with the best row.
        others: Secondary scores and costs.
        best: The index of the row to highlight.
        conclusion: A sentence to highlight below the table, before `notes`.
    """

    title: str
    names: list[Column]
    scores: list[Column]
    differences: list[Column] = field(default_factory=list)
    others: list[Column] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    best: int | None = None
    conclusion: str = ""

    @property
    def columns(self) -> list[Column]:
        return [*self.names, *self.scores, *self.differences, *self.others]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    @property
    def footnotes(self) -> list[str]:
        """The conclusion, if any, followed by the notes."""
        return [text for text in (self.conclusion, *self.notes) if text]


def measure_width(columns: list[Column]) -> int:
    """Return the number of terminal cells that `align_columns(columns)` occupies."""
    return sum(map(_measure_column, columns)) + len(COLUMN_SEPARATOR) * (len(columns) - 1)


def align_columns(columns: list[Column]) -> list[str]:
    """Return the header and each row as a line of text.

    `rich.table` is not used because it is slow to import, and slow to render 500 rows.
    """
    rows = zip(*map(_pad_cells, columns), strict=True)
    return [COLUMN_SEPARATOR.join(row).rstrip() for row in rows]


def _pad_cells(column: Column) -> list[str]:
    width = _measure_column(column)
    cells = []
    for cell in [column.name, *column.cells]:
        padding = " " * (width - cell_len(cell))
        cells.append(cell + padding if column.is_text else padding + cell)
    return cells


def _measure_column(column: Column) -> int:
    return max(map(cell_len, [column.name, *column.cells]))
