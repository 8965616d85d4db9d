"""nnlab predict: print a run's predictions for new data."""

from pathlib import Path

import click

from nnlab.cli import options


@click.command("predict")
@options.run
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--keep",
    multiple=True,
    metavar="COLUMN",
    help="Copy this column of FILE to the output, after its identifiers. Repeat it for several.",
)
@click.option(
    "--interval",
    type=float,
    metavar="COVERAGE",
    help="Regression: add lower and upper bounds that cover this fraction of new rows, as in 0.9.",
)
@options.network
@options.plugin
def command(
    run: Path, file: Path, keep: tuple[str, ...], interval: float | None, network: int | None
) -> None:
    """Print predictions for FILE as CSV, in its order.

    FILE is a table, an .npz file, an image or a directory of images. If it has targets, the
    scores go to stderr.
    """
    from nnlab.cli.console import print_message
    from nnlab.model.predictor import Predictor
    from nnlab.report.formatting import format_metric_name, format_score, pluralize
    from nnlab.runs.csv_io import format_csv
    from nnlab.runs.reader import RunReader

    prediction = Predictor.from_run(RunReader(run), network, interval).predict(file, keep=keep)
    for warning in prediction.warnings:
        print_message(warning, "yellow")
    # Written as bytes, so that no console's encoding can alter a label.
    click.echo(format_csv(prediction.columns).encode(), nl=False)
    for metric, value in prediction.scores.items():
        label = f"{format_metric_name(metric)} on {pluralize(prediction.scored_count, 'pattern')}"
        print_message(f"{label} with targets: {format_score(metric, value)}")
