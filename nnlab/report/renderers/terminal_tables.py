"""Layout of a table within the width of a terminal."""

from collections import Counter

from nnlab.report.formatting import MISSING_VALUE, StyledLines, truncate_middle
from nnlab.report.tables.base import Column, Table, align_columns, measure_width


def render_table(table: Table, width: int) -> StyledLines:
    """Render `table` as one block or, if it is wider than `width`, as several."""
    if measure_width(table.columns) <= width:
        blocks = [_render_block(table.columns, table.best)]
    else:
        blocks = _split_into_blocks(table, width)
    lines = StyledLines()
    lines.add(table.title, "bold")
    for block in blocks:
        lines.add()
        lines.extend(block)
    if table.notes:
        lines.add()
        lines.extend(table.notes, "dim")
    return lines


def _split_into_blocks(table: Table, width: int) -> list[StyledLines]:
    """Split the columns into blocks that fit in `width`, each beginning with the row numbers."""
    row_numbers = Column("#", [str(number) for number in range(1, len(table.rows) + 1)])

    def fits_width(columns: list[Column]) -> bool:
        return measure_width([row_numbers, *columns]) <= width

    results = [*table.scores, *table.differences]
    labeled_results = [table.names[0], *results]
    if not fits_width(labeled_results):
        labeled_results = results
    blocks = []
    if fits_width([*table.names, *results]):
        sections = [[*table.names, *results], table.others]
    elif fits_width(table.names):
        sections = [table.names, labeled_results, table.others]
    else:
        blocks.append(_render_settings_list(table, width))
        sections = [labeled_results, table.others]
    for section in filter(None, sections):
        columns: list[Column] = []
        for column in section:
            if columns and not fits_width([*columns, column]):
                blocks.append(_render_block([row_numbers, *columns], table.best))
                columns = []
            columns.append(column)
        blocks.append(_render_block([row_numbers, *columns], table.best))
    return blocks


def _render_settings_list(table: Table, width: int) -> StyledLines:
    """List each run's settings on a line, for settings that do not fit in columns."""
    run_column, *setting_columns = table.names
    labels = run_column.cells
    if setting_columns and setting_columns[0].name == "data":
        descriptions = setting_columns.pop(0).cells
        labels = [f"{label}: {data}" for label, data in zip(labels, descriptions, strict=True)]
    majority_values = {}
    for column in setting_columns:
        value, count = Counter(column.cells).most_common(1)[0]
        if count > max(len(labels) / 2, 2) and MISSING_VALUE not in column.cells:
            majority_values[column.name] = value

    lines = StyledLines()
    digit_count = len(str(len(labels)))
    for row, label in enumerate(labels):
        lines.add(
            truncate_middle(label, max(width - digit_count - 2, 8)),
            style="bold" if row == table.best else "",
            prefix=f"{row + 1:>{digit_count}}  ",
        )
        settings = {
            column.name: column.cells[row]
            for column in setting_columns
            if column.cells[row] not in (MISSING_VALUE, majority_values.get(column.name))
        }
        if settings:
            lines.add(_format_settings(settings), prefix=" " * (digit_count + 4))
    if majority_values:
        lines.add(_format_settings(majority_values), prefix="Otherwise: ")
    return lines


def _format_settings(settings: dict[str, str]) -> str:
    return "; ".join(f"{name}={value}" for name, value in settings.items())


def _render_block(columns: list[Column], best_row: int | None) -> StyledLines:
    header, *body = align_columns(columns)
    lines = StyledLines()
    lines.add(header, "dim")
    for row, line in enumerate(body):
        lines.add(line, "bold" if row == best_row else "")
    return lines
