"""nnlab export: write a run's networks as an ONNX file."""

from pathlib import Path

import click

from nnlab.cli import options


@click.command("export")
@options.run
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE.onnx")
@options.network
@options.plugin
def command(run: Path, file: Path, network: int | None) -> None:
    """Write a run's networks as an ONNX model.

    The model takes unscaled inputs, and gives the same outputs as nnlab predict.
    """
    from nnlab.cli.console import print_message, stdout_console
    from nnlab.export import export_run
    from nnlab.runs.reader import RunReader

    print_message(export_run(RunReader(run), file, network), console=stdout_console)
    print_message(f"Wrote {file}")
