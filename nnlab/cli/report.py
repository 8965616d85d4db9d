"""nnlab report: summarize and compare runs."""

from pathlib import Path

import click

from nnlab.errors import InputError


@click.command("report")
@click.argument("runs", nargs=-1, type=click.Path(path_type=Path), metavar="[RUN]...")
@click.option(
    "--by",
    metavar="METRIC",
    help="Rank by accuracy, balanced_accuracy, f1, auc, cost, rmse, mae, r2, loss, solved, "
    "epochs, evaluations or weights, or by one split's score, such as validation_auc.",
)
@click.option(
    "--test",
    "test_file",
    type=click.Path(exists=True, path_type=Path),
    metavar="FILE",
    help="Score every run on this labeled file, in place of its own test split.",
)
@click.option(
    "--where",
    multiple=True,
    metavar="CONDITION",
    help="Keep the runs that match, as in 'gamma>0' or 'name=parity*'. May be repeated.",
)
@click.option("--sort", metavar="KEY", help="Order by a setting or score; -KEY for descending.")
@click.option(
    "--top", type=click.IntRange(min=1), metavar="N", help="Show the first N of each table."
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "csv", "markdown", "latex", "json"]),
    default="table",
    help="The output format.",
)
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write one self-contained page, with figures.",
)
@click.option(
    "--figures",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also save each figure in this directory.",
)
@click.option(
    "--figure-format",
    type=click.Choice(["png", "svg", "pdf"]),
    help="The type of the saved figures.  [default: png]",
)
@click.option(
    "--animate",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.gif",
    help="Also save a replay of training as an animated GIF.",
)
@click.option(
    "--network",
    metavar="best|N",
    help="The network whose weights the figures show.  [default: the median by objective]",
)
def command(
    runs: tuple[Path, ...],
    by: str | None,
    test_file: Path | None,
    where: tuple[str, ...],
    sort: str | None,
    top: int | None,
    output_format: str,
    html: Path | None,
    figures: Path | None,
    figure_format: str | None,
    animate: Path | None,
    network: str | None,
) -> None:
    """Show a run, or compare several.

    RUN is a run directory, or a directory or zip archive of runs. The default is runs/.
    """
    from nnlab.cli.console import print_message, stdout_console
    from nnlab.report.builder import build_report
    from nnlab.report.formatting import pluralize
    from nnlab.report.renderers import csv_json, latex, markdown
    from nnlab.report.renderers.terminal import render_terminal
    from nnlab.runs.discovery import find_runs
    from nnlab.runs.writer import DEFAULT_RUNS_DIRECTORY

    if figure_format and not figures:
        raise InputError("--figure-format needs --figures DIRECTORY.")
    if network and not (html or figures or animate):
        raise InputError("--network needs --html, --figures or --animate.")
    if not runs and not any(find_runs(DEFAULT_RUNS_DIRECTORY)):
        message = "There are no runs in runs/. Make one with: nnlab train CONFIG"
        if html or figures or animate or output_format != "table":
            raise InputError(message)
        print_message(message)
        return
    report = build_report(
        runs or DEFAULT_RUNS_DIRECTORY, by, where, sort, top, test_file, network=network
    )
    if output_format == "table":
        stdout_console.print(render_terminal(report, stdout_console.width))
    else:
        render = {
            "csv": csv_json.render_csv,
            "json": csv_json.render_json,
            "markdown": markdown.render_markdown,
            "latex": latex.render_latex,
        }[output_format]
        # Written as UTF-8 bytes, so that the console's encoding cannot alter a name or a path.
        click.echo(render(report).encode(errors="surrogateescape"), nl=False)
    if html:
        from nnlab.report.renderers.html import write_html

        write_html(report, html)
        print_message(f"Wrote {html}")
    if figures:
        from nnlab.report.figures.output import write_figures

        figure_paths = write_figures(report, figures, figure_format or "png")
        print_message(f"Wrote {pluralize(len(figure_paths), 'figure')} in {figures}")
    if animate:
        from nnlab.report.figures.output import write_animation

        write_animation(report, animate)
        print_message(f"Wrote {animate}")
    for problem in dict.fromkeys(report.problems):
        print_message(problem, "yellow")
