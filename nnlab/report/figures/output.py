"""Saving a report's figures and its animation as files."""

import re
from pathlib import Path

from nnlab.errors import InputError
from nnlab.files import check_output_path, open_atomic
from nnlab.report.builder import Report
from nnlab.report.figures import playback
from nnlab.report.figures.gif import encode_gif
from nnlab.report.figures.rendering import (
    FigureRenderer,
    RenderedFigure,
    describe_group,
    describe_omitted_runs,
)


def write_figures(report: Report, output_directory: Path, format: str = "png") -> list[Path]:
    """Save each figure as a file.

    The figures of a single run are named `<figure>.<format>`. With several runs, they are named
    `<run>-<figure>.<format>` and `comparison-<figure>.<format>`.

    Args:
        report: The runs to draw. Corrupt files and omitted runs are added to its `problems`.
        output_directory: Created if it does not exist.
        format: "png", "svg" or "pdf".

    Returns:
        The paths of the files written.
    """
    renderer = FigureRenderer(report, format)
    figure_sets = [("comparison", renderer.render_comparison(group)) for group in renderer.groups]
    for entry in renderer.entries:
        prefix = re.sub(r"[^\w.=-]+", "-", entry.label)[-50:].strip("-.") or "run"
        figures = _merge_figures(renderer.render_sweep(entry), renderer.render_run(entry))
        figure_sets.append((prefix, figures))
    contents = {}
    used_prefixes = set()
    for prefix, figures in figure_sets:
        # Prefixes are compared without case, because some file systems are case-insensitive.
        while prefix.casefold() in used_prefixes:
            prefix += "_"
        used_prefixes.add(prefix.casefold())
        for figure in figures:
            stem = figure.name if report.is_single else f"{prefix}-{figure.name}"
            contents[output_directory / f"{stem}.{format}"] = figure.content
    for path in contents:
        check_output_path(path, f".{format}")
    for path, content in contents.items():
        write_file(path, content)
    if message := describe_omitted_runs(report):
        report.problems.append(message)
    return list(contents)


def _merge_figures(
    sweep_figures: list[RenderedFigure], run_figures: list[RenderedFigure]
) -> list[RenderedFigure]:
    """Prefix `best-` to the winner's figures whose names the sweep's own figures have."""
    used_names = {figure.name for figure in sweep_figures}
    return sweep_figures + [
        figure._replace(name=f"best-{figure.name}") if figure.name in used_names else figure
        for figure in run_figures
    ]


def write_animation(report: Report, path: Path) -> None:
    """Save the playback of one run, one sweep or one group of comparable runs as a GIF.

    Raises:
        InputError: `path` is not a .gif file, or the report has no weight history to replay.
    """
    check_animation_path(path)
    renderer = FigureRenderer(report, "png")
    if report.is_single:
        entry = report.entries[0]
        source = playback.find_sweep_paths(entry) or playback.find_run_path(entry)
        subtitle = entry.label
        cause = (
            f"{entry.run.path} has no weight history to replay for the chosen network. Train it "
            "again with training.history=true"
        )
    else:
        candidates = ((playback.find_group_paths(group), group) for group in report.groups)
        source, group = next((pair for pair in candidates if pair[0]), (None, report.groups[0]))
        subtitle = describe_group(group)
        cause = (
            "no two of these runs have weight histories on the same data, architecture and loss "
            "function. Name one run"
        )
    content = None
    with renderer.open_drawing_context():
        if frames := playback.create_playback(source):
            for panel in frames.panels:
                renderer.finish_figure(panel.figure, subtitle)
            content = encode_gif(frames)
    if content is None:
        raise InputError(f"Cannot write {path}: {cause}.")
    write_file(path, content)


def check_animation_path(path: Path) -> None:
    """Raise `InputError` unless a GIF may be written to `path`."""
    if path.suffix.lower() != ".gif":
        raise InputError(f"The animation's file name must end in .gif; got {path}.")
    check_output_path(path, ".gif")


def write_file(path: Path, content: bytes) -> None:
    """Write `content` atomically, creating the parent directories of `path`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the directory {path.parent}: {error.strerror}.") from error
    with open_atomic(path) as stream:
        stream.write(content)
