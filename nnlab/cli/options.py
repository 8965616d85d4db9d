"""Arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from nnlab.cli.completion import complete_override

type Command = Callable[..., Any]

# The key in `click.Context.meta` of a run directory that an error would leave unfinished.
RESUMABLE_RUN_KEY = "nnlab.resumable_run"


def _load_plugins(ctx: click.Context, option: click.Parameter, modules: tuple[str, ...]) -> None:
    if modules:
        from nnlab.plugins import REGISTRY

        REGISTRY.load_modules(modules)


config = click.argument("config", type=click.Path(path_type=Path))
run = click.argument("run", type=click.Path(path_type=Path))
overrides = click.argument(
    "overrides", nargs=-1, metavar="[KEY=VALUE]...", shell_complete=complete_override
)
out = click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A new or empty directory for the run.  [default: a new one under runs/]",
)
html = click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the run's report, with figures, as one self-contained page.",
)
network = click.option(
    "--network",
    type=click.IntRange(min=0),
    metavar="N",
    help="Use this one network.  [default: the mean of all that did not diverge]",
)
plugin = click.option(
    "--plugin",
    multiple=True,
    metavar="MODULE",
    expose_value=False,
    callback=_load_plugins,
    help="Import this module or .py file, which registers your own units or methods.",
)
_EXECUTION_OPTIONS = (
    click.option(
        "--jobs",
        type=click.IntRange(1, 4096),
        metavar="N",
        help="Cores to use.  [default: all]",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Train on this Dask cluster."),
    click.option(
        "--checkpoint-seconds",
        type=click.FloatRange(min=0),
        default=10.0,
        show_default=True,
        metavar="S",
        help="The time between checkpoints.",
    ),
    plugin,
)


def add_execution_options(command: Command) -> Command:
    """Add the options that `train`, `sweep` and `resume` share."""
    for option in reversed(_EXECUTION_OPTIONS):
        command = option(command)
    return command
