"""The report as one self-contained HTML file."""

import base64
import hashlib
import re
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from rich.cells import cell_len

from nnlab.files import check_output_path
from nnlab.report.builder import Report
from nnlab.report.comparison import ComparisonGroup
from nnlab.report.figures import playback
from nnlab.report.figures.output import write_file
from nnlab.report.figures.rendering import (
    FigureRenderer,
    RenderedFigure,
    describe_group,
    describe_omitted_runs,
    describe_trained_run,
)
from nnlab.report.figures.style import DARK_THEME_COLORS
from nnlab.report.formatting import strip_control_characters
from nnlab.report.run_entry import RunEntry
from nnlab.report.tables.base import Column, Table
from nnlab.report.tables.comparison import build_group_table, describe_times
from nnlab.report.tables.evaluation import build_evaluation_tables, build_score_table
from nnlab.report.tables.headlines import list_headlines, list_remarks
from nnlab.report.tables.run_summary import list_run_properties
from nnlab.report.tables.sweep_summary import build_sweep_table

MAX_SWEEP_ROWS = 100
# The width of a table in a window of 1,100 pixels, in characters of the widest common font.
MAX_TABLE_WIDTH = 116
CELL_PADDING = 2
# Longer text wraps within its cell.
MAX_TEXT_LENGTH = 24
# In a report of more runs than this, only comparisons have a player, which keeps the page small.
MAX_RUNS_WITH_PLAYERS = 3


def write_html(report: Report, path: Path) -> None:
    """Write the report's tables and figures to `path`. The page needs no network access."""
    check_output_path(path, ".html", ".htm")
    renderer = FigureRenderer(report, "svg")
    groups = [] if report.is_single and not report.entries[0].test_file else report.groups
    comparisons = [_build_comparison_section(group, renderer) for group in groups]
    sections = [_build_run_section(entry, renderer) for entry in renderer.entries]
    section_numbers = {
        strip_control_characters(entry.label): number
        for number, entry in enumerate(renderer.entries, 1)
    }
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["inline_svg"] = _inline_svg
    environment.filters["split_columns"] = _split_columns
    script = _read_resource("page.js")
    players = [section["player"] for section in comparisons + sections]
    has_player = any(players) or any(section["sweep_player"] for section in sections)
    page = environment.from_string(_read_resource("page.html")).render(
        style=Markup(_read_resource("page.css")),
        script=Markup(script) if has_player else None,
        # The content security policy allows only the script with this digest.
        script_digest=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
        max_text_length=MAX_TEXT_LENGTH,
        dark_theme_colors=DARK_THEME_COLORS,
        comparisons=comparisons,
        runs=sections,
        section_numbers=section_numbers,
        run_count=len(report.entries),
        omitted=describe_omitted_runs(report),
        problems=list(dict.fromkeys(report.problems)),
    )
    write_file(path, page.encode(errors="replace"))


def _build_comparison_section(group: ComparisonGroup, renderer: FigureRenderer) -> dict[str, Any]:
    """Return the template variables of one comparison's section."""
    player = None
    if renderer.has_figures(group):
        find_paths = partial(playback.find_group_paths, group)
        player = renderer.render_playback(find_paths, describe_group(group))
    return {
        "table": build_group_table(group),
        "player": player,
        "figures": renderer.render_comparison(group, player),
    }


def _build_run_section(entry: RunEntry, renderer: FigureRenderer) -> dict[str, Any]:
    """Return the template variables of one run's section."""
    run = entry.run
    sweep_player = None
    player = None
    if len(renderer.report.entries) <= MAX_RUNS_WITH_PLAYERS:
        sweep_player = renderer.render_playback(
            partial(playback.find_sweep_paths, entry), entry.label
        )
        player = renderer.render_playback(
            partial(playback.find_run_path, entry), describe_trained_run(entry)
        )
    return {
        "entry": entry,
        "time": describe_times(entry),
        "sweep": build_sweep_table(run, MAX_SWEEP_ROWS) if run.is_sweep else None,
        "sweep_player": sweep_player,
        "sweep_figures": renderer.render_sweep(entry, sweep_player),
        "headlines": list_headlines(entry.scores) if run.has_best else [],
        "remarks": " ".join(list_remarks(entry.scores)) if run.has_best else "",
        "properties": list_run_properties(entry.trained) if run.has_best else {},
        "scores": build_score_table(entry.scores) if run.has_best else None,
        "tables": build_evaluation_tables(entry.scores) if run.has_best else [],
        "player": player,
        "figures": renderer.render_run(entry, player),
        "config": run.config_text,
    }


def _split_columns(table: Table) -> list[list[Column]]:
    """Split a table that is too wide for the page into blocks, each with its first column."""
    first_column, *columns = table.columns
    blocks = [[first_column]]
    for column in columns:
        if sum(map(_estimate_width, [*blocks[-1], column])) > MAX_TABLE_WIDTH:
            blocks.append([first_column])
        blocks[-1].append(column)
    if len(blocks) == 2 and 0 < len(blocks[1]) - 1 < len(table.others):
        # Keep the secondary columns together, if they fit.
        secondary = [first_column, *table.others]
        if sum(map(_estimate_width, secondary)) <= MAX_TABLE_WIDTH:
            return [table.columns[: -len(table.others)], secondary]
    return blocks


def _estimate_width(column: Column) -> int:
    """Return the column's width in characters. A header wraps at its spaces."""
    width = max(map(cell_len, [*column.cells, *column.name.split()]), default=0)
    return (min(width, MAX_TEXT_LENGTH) if column.is_text else width) + CELL_PADDING


def _read_resource(name: str) -> str:
    return files("nnlab.report.renderers").joinpath(name).read_text("utf-8")


def _inline_svg(figure: RenderedFigure) -> Markup:
    """Return the `<svg>` element, which the page's CSS can theme. Matplotlib escaped its text."""
    svg = figure.content.decode()
    # Every figure numbers its groups from 1, but ids must be unique in a page.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return Markup(re.sub(r'(?<=<path d=")[^"]*', _shorten_path_data, svg))


def _shorten_path_data(match: re.Match[str]) -> str:
    """Keep two of matplotlib's six decimals, which is a hundredth of a point."""
    return re.sub(r"(\.\d\d)\d+", r"\1", match[0]).replace("\n", "")
