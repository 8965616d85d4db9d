"""nnlab check: show what a config would train, without training it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from nnlab.cli import options
from nnlab.errors import NnlabError

if TYPE_CHECKING:
    from nnlab.model.training_setup import TrainingSetup


@click.command("check")
@options.config
@options.overrides
@options.plugin
def command(config: Path, overrides: tuple[str, ...]) -> None:
    """Show what CONFIG would train, and check its gradient."""
    from nnlab.cli.console import print_message, stdout_console
    from nnlab.config import dump_config, load_config
    from nnlab.experiment.check import check_experiment

    loaded_config = load_config(config, overrides)
    for message in loaded_config.messages:
        print_message(message, "yellow")
    result = check_experiment(loaded_config)

    sweep = loaded_config.experiment.sweep
    experiment = result.setup.experiment.model_copy(update={"sweep": sweep})
    dataset = result.setup.dataset
    split_sizes = [f"{name}: {len(rows):,} patterns" for name, rows in dataset.splits.items()]
    _print_section("Config", dump_config(experiment).splitlines())
    _print_section(f"Data: {dataset.description}", split_sizes + dataset.messages)
    _print_section("Layers", _format_layer_table(result.setup))
    _print_section("Objective, summed over patterns and outputs", [result.objective])

    difference = f"differs from finite differences by {result.gradient_error:.1e} of its size"
    if not result.passed:
        raise NnlabError(
            f"The gradient {difference}. A derivative is wrong: check your own formulas."
        )
    print_message(f"Gradient check passed: it {difference}.", "green", stdout_console)


def _print_section(title: str, lines: list[str]) -> None:
    from nnlab.cli.console import print_message, stdout_console

    print_message(title, "bold", stdout_console)
    print_message("".join(f"  {line}\n" for line in lines), console=stdout_console)


def _format_layer_table(setup: TrainingSetup) -> list[str]:
    from nnlab.config import config_to_dict
    from nnlab.config.formatting import format_value
    from nnlab.report.tables.base import Column, align_columns

    layers = zip(setup.experiment.architecture or (), setup.network.layers, strict=True)
    rows = [
        (
            str(index),
            format_value(f"architecture.{index}", config_to_dict(layer_config)),
            "×".join(map(str, layer.unit.input_shape)),
            "×".join(map(str, layer.unit.output_shape)),
            f"{layer.trainable_weight_count:,}",
        )
        for index, (layer_config, layer) in enumerate(layers)
    ]
    rows.append(("", "total, with biases", "", "", f"{setup.network.trainable_weight_count:,}"))
    headers = ("", "units", "inputs", "outputs", "weights")
    columns = [
        Column(header, [row[index] for row in rows], header == "units")
        for index, header in enumerate(headers)
    ]
    return align_columns(columns)
