"""nnlab trace: work through the first weight updates with numbers."""

import sys
from pathlib import Path

import click

from nnlab import limits
from nnlab.cli import options


@click.command("trace")
@options.config
@options.overrides
@click.option(
    "--updates",
    "update_count",
    type=click.IntRange(1, limits.MAX_TRACED_UPDATES),
    default=2,
    show_default=True,
    metavar="N",
    help="Weight updates to show.",
)
@click.option(
    "--patterns",
    "pattern_count",
    type=click.IntRange(0, limits.MAX_TRACED_PATTERNS),
    default=4,
    show_default=True,
    metavar="N",
    help="Patterns of each batch to show.",
)
@click.option(
    "--network",
    "network_index",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    metavar="N",
    help="Which of the config's repeats to show.",
)
@click.option(
    "--decimals",
    "decimal_count",
    type=click.IntRange(0, 15),
    default=4,
    show_default=True,
    metavar="N",
    help="Decimal places.",
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "markdown", "latex"], case_sensitive=False),
    default="table",
    show_default=True,
    help="A table for the terminal, or for a document.",
)
@options.plugin
def command(
    config: Path,
    overrides: tuple[str, ...],
    update_count: int,
    pattern_count: int,
    network_index: int,
    decimal_count: int,
    output_format: str,
) -> None:
    """Work through CONFIG's first weight updates with numbers.

    \b
      nnlab init --example backprop-step > step.yaml
      nnlab trace step.yaml --format latex > step.tex
    """
    from nnlab.cli.console import print_message, stdout_console
    from nnlab.config import load_config
    from nnlab.experiment.trace import trace_updates
    from nnlab.report.renderers import latex, markdown, terminal_tables
    from nnlab.report.tables.trace import build_trace_tables, split_table

    loaded_config = load_config(config, overrides)
    trace = trace_updates(
        loaded_config,
        update_count=update_count,
        max_pattern_count=pattern_count,
        network_index=network_index,
    )
    for message in loaded_config.messages + trace.setup.dataset.messages:
        print_message(message, "dim")
    tables = build_trace_tables(trace, decimal_count)
    if output_format == "table":
        width = stdout_console.width
        parts = [part for table in tables for part in split_table(table, width)]
        for index, part in enumerate(parts):
            if index:
                stdout_console.print()
            stdout_console.print(terminal_tables.render_table(part, sys.maxsize), soft_wrap=True)
    elif output_format == "markdown":
        click.echo("\n\n".join(map(markdown.render_table, tables)).encode())
    else:
        lines = [line for table in tables for line in latex.render_table(table)]
        click.echo("\n".join([latex.PREAMBLE, *lines]).encode())
