"""nnlab train: train a population of networks from a config."""

from pathlib import Path
from typing import Any

import click

from nnlab.cli import options


@click.command("train")
@options.config
@options.overrides
@options.out
@options.html
@options.add_execution_options
def command(
    config: Path, overrides: tuple[str, ...], html: Path | None, **execution_options: Any
) -> None:
    """Train the networks that CONFIG describes.

    KEY is dotted, as in data.test=0.3, or short, as in lr=0.1, epochs=500 or hidden=[64,64].
    """
    from nnlab.cli.progress import run_with_progress
    from nnlab.config import load_config
    from nnlab.experiment.train import run_training

    run_with_progress(
        lambda execution: run_training(load_config(config, overrides), execution),
        execution_options,
        html,
    )
