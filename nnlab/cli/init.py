"""nnlab init: write a commented config to start from."""

from itertools import takewhile
from pathlib import Path

import click

from nnlab.cli.completion import complete_example, complete_override


@click.command("init")
@click.argument("data", required=False, type=click.Path(path_type=Path))
@click.argument(
    "overrides", nargs=-1, metavar="[data.KEY=VALUE]...", shell_complete=complete_override
)
@click.option(
    "--target",
    multiple=True,
    metavar="COLUMN",
    help="The table's column to predict: a name, a position from 1, or last. "
    "Repeat it for several numeric columns.",
)
@click.option(
    "--example",
    metavar="NAME",
    help="Print a shipped config, such as parity.",
    shell_complete=complete_example,
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write the config to this file, with the data path relative to it.",
)
def command(
    data: Path | None,
    overrides: tuple[str, ...],
    target: tuple[str, ...],
    example: str | None,
    out: Path | None,
) -> None:
    """Write a config for your data, or an example.

    DATA is a table (text, a workbook or Parquet), a directory with a subdirectory of images
    for each class, or an .npz file. Settings such as data.decimal=comma say how to read it.

    \b
      nnlab init loans.csv --target repaid --out loans.yaml
      nnlab init --example parity > parity.yaml
    """
    from nnlab.cli.console import print_message
    from nnlab.experiment import examples, starter_config
    from nnlab.files import check_output_path, open_atomic

    if out is not None:
        check_output_path(out, ".yaml", ".yml")
    if data is not None and example is None:
        text = starter_config.create_starter_config(data, target, overrides, out)
    elif example is not None and data is None and not target:
        text = examples.read_example_config(example)
    else:
        raise click.UsageError(
            "Give either DATA, or --example with one of: "
            + ", ".join(examples.list_example_names())
        )
    # Written as bytes, so that the file is UTF-8 whatever the console's encoding.
    content = text.encode(errors="surrogateescape")
    if out is None:
        click.echo(content, nl=False)
        return
    with open_atomic(out) as file:
        file.write(content)
    summary = takewhile(lambda line: line.startswith("#"), text.splitlines())
    for line in [*(line.removeprefix("# ") for line in summary), f"Wrote {out}."]:
        print_message(line)
