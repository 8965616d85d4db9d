"""nnlab sweep: choose settings by cross-validation."""

from pathlib import Path
from typing import Any

import click

from nnlab.cli import options
from nnlab.cli.completion import complete_override


@click.command("sweep")
@options.config
@options.overrides
@click.option(
    "--grid",
    multiple=True,
    metavar="KEY=VALUES",
    shell_complete=complete_override,
    help="Compare these, as in gamma=0,0.1,1 or eta=0.01..1 (a log range). May be repeated.",
)
@options.out
@options.html
@options.add_execution_options
def command(
    config: Path,
    overrides: tuple[str, ...],
    grid: tuple[str, ...],
    html: Path | None,
    **execution_options: Any,
) -> None:
    """Compare settings on the same folds, and train the best.

    The settings are those of --grid and the config's `sweep.grid`; with neither, values of gamma.
    """
    from nnlab.cli.progress import run_with_progress
    from nnlab.config import ConfigError, get_canonical_key, load_config
    from nnlab.errors import InputError
    from nnlab.experiment.sweep import run_sweep

    try:
        loaded_config = load_config(config, [*overrides, *map(_convert_grid_to_override, grid)])
    except ConfigError as error:
        invalid_keys = {issue.key for issue in error.issues}
        for override in overrides:
            key, _, value = override.partition("=")
            if "," in value and get_canonical_key(key) in invalid_keys:
                raise InputError(f"{error}\nTo compare values, write: --grid {override}") from error
        raise
    run_with_progress(
        lambda execution: run_sweep(loaded_config, execution), execution_options, html
    )


def _convert_grid_to_override(argument: str) -> str:
    """Return the `sweep.grid` override for one `--grid KEY=VALUES`."""
    key, separator, values = argument.partition("=")
    if not separator:
        raise click.BadParameter(f"write '{argument}' as KEY=VALUES.", param_hint="--grid")
    low, range_separator, high = values.partition("..")
    if range_separator and low and "/" not in values:  # With a slash, `..` is part of a path.
        return f"sweep.grid.{key}={{low: {low}, high: {high}}}"
    if values.startswith(("[", "{low")):
        return f"sweep.grid.{key}={values}"
    return f"sweep.grid.{key}=[{values}]"
