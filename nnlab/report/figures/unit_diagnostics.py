"""How one network's units respond to the data: saturation, and slopes along tangents."""

from collections.abc import Iterator

import numpy as np

from nnlab.report.figures.labels import UnitNames, describe_network
from nnlab.report.figures.style import (
    BLUE,
    SERIES_COLORS,
    CaptionedFigure,
    add_legend,
    configure_axis,
    create_figure,
    format_label,
    set_column_labels,
)
from nnlab.report.formatting import format_number, format_setting_value
from nnlab.report.run_entry import RunEntry

MAX_LABELLED_BARS = 20
MAX_BARS_PER_LAYER = 200


def draw_saturation(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw the fraction of training patterns on which each bounded unit is saturated."""
    diagnostics = entry.trained.diagnostics or {}
    fractions_by_layer = {
        int(name.removeprefix("saturation.layer")): fractions[:MAX_BARS_PER_LAYER]
        for name, fractions in diagnostics.items()
        if name.startswith("saturation.")
    }
    # Correct outputs are saturated, so the figure is informative only with a hidden layer.
    output_index = len(entry.trained.config["architecture"]) - 1
    if not set(fractions_by_layer) - {output_index}:
        return
    figure, axes = create_figure("Saturation of units")
    positions: list[float] = []
    names: list[str] = []
    for layer_index, fractions in sorted(fractions_by_layer.items()):
        x = np.arange(len(fractions)) + (positions[-1] + 1.6 if positions else 0)
        color = SERIES_COLORS[layer_index % len(SERIES_COLORS)]
        axes.bar(x, fractions, color=color, label=f"layer {layer_index + 1}")
        positions += x.tolist()
        names += UnitNames.from_run(entry.trained).get_unit_names(layer_index, len(fractions))
    if len(positions) <= MAX_LABELLED_BARS:
        set_column_labels(axes, names, positions)
    else:
        axes.set(xticks=[], xlabel="units")
    if len(positions) <= MAX_LABELLED_BARS // 2:
        for bars in axes.containers:
            axes.bar_label(bars, fmt="{:.0%}", padding=2, size=9.5)  # type: ignore[arg-type]
    margin = max(3 - positions[-1] / 2, 0.8)
    axes.set(xlim=(-margin, positions[-1] + margin), ylim=(0, 1.08), ylabel="patterns saturated")
    configure_axis(axes, "y", np.array([0, 1]), "accuracy")
    axes.grid(False, axis="x")
    if len(fractions_by_layer) > 1:
        add_legend(axes)
    caption = (
        f"{describe_network(entry, int(diagnostics['shown']))} The fraction of training patterns "
        "on which each unit is within 5% of a limit. A hidden unit learns little from those."
    )
    yield CaptionedFigure("saturation", figure, caption.strip())


def draw_slopes(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw the root mean square slope of the outputs along each tangent direction."""
    diagnostics = entry.trained.diagnostics or {}
    if "slopes" not in diagnostics:
        return
    slopes = diagnostics["slopes"][:MAX_LABELLED_BARS]
    names = _get_direction_names(entry, len(diagnostics["slopes"]))[:MAX_LABELLED_BARS]
    mu = format_setting_value(entry.settings.get("hyperparameters.mu", 0))
    figure, axes = create_figure(f"Measured slopes, with μ = {mu}")
    bars = axes.bar(range(len(slopes)), slopes, 0.6, color=BLUE)
    axes.bar_label(bars, fmt=format_number, padding=2, size=9.5)
    set_column_labels(axes, [format_label(name, 16) for name in names])
    axes.set(xlabel="direction", ylabel="root mean square slope")
    axes.margins(x=0.5 / len(slopes), y=0.1)
    axes.grid(False, axis="x")
    caption = (
        f"{describe_network(entry, int(diagnostics['shown']))} How fast the outputs change along "
        "each tangent direction. Where the desired slope is 0, lower is more invariant."
    )
    yield CaptionedFigure("slopes", figure, caption.strip())


def _get_direction_names(entry: RunEntry, direction_count: int) -> list[str]:
    names = list(entry.trained.config["data"].get("slopes") or [])
    for tangent in dict.fromkeys(entry.settings.get("data.tangents") or []):
        names += ["shift across", "shift down"] if tangent == "shift" else [tangent]
    if len(names) == direction_count:
        return names
    return [str(index + 1) for index in range(direction_count)]
