"""What the hidden units compute: for each pattern, and over one or two inputs."""

from collections.abc import Iterator
from math import ceil, sqrt

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgba
from matplotlib.patches import Rectangle

from nnlab.engine.patterns import Patterns
from nnlab.model.sample_points import SamplePoints
from nnlab.report.figures.labels import UnitNames, describe_network, get_network_index
from nnlab.report.figures.style import (
    BACKGROUND,
    BLUE,
    FOREGROUND,
    MUTED,
    ORANGE,
    SERIES_COLORS,
    WIDTH,
    CaptionedFigure,
    add_legend,
    configure_axis,
    create_figure,
    format_label,
    hide_frame,
    replace_hyphens,
    set_column_labels,
)
from nnlab.report.formatting import format_number
from nnlab.report.network_model import NetworkModel, load_model
from nnlab.report.run_entry import RunEntry

MAX_LAYERS = 3
# A wider layer has a distributed code, and its single units explain little.
MAX_UNITS = 32
MAX_PATTERNS = 32
MAX_LABELLED_BITS = 12
# Up to this many response maps are smoothed, and show the training patterns.
MAX_DETAILED_MAPS = 8
RESPONSE_GRID_SIZE = 48
CURVE_POINTS = 120

# Translucent, so that zero has the color of the page in both themes.
SIGNED_COLORMAP = LinearSegmentedColormap.from_list(
    "signed",
    [
        (0, to_rgba(ORANGE, 0.75)),
        (0.5, to_rgba(ORANGE, 0.03)),
        (0.5, to_rgba(BLUE, 0.03)),
        (1, to_rgba(BLUE, 0.75)),
    ],
)


def draw_hidden_units(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw the activations and responses of each small hidden layer of the selected network."""
    run = entry.trained
    layers = run.config["architecture"]
    layer_indices = [
        index
        for index, layer in enumerate(layers[:-1][:MAX_LAYERS])
        if layer["size"] <= MAX_UNITS and layer["unit"] in ("sum", "product", "radial", "sigma_pi")
    ]
    patterns = run.history.patterns if run.history else None
    points = SamplePoints.from_arrays(run.diagnostics or {})
    network_index = get_network_index(entry)
    if not layer_indices or network_index is None or not (patterns or points):
        return
    if layers[0]["unit"] == "embedding" or (model := load_model(run)) is None:
        return
    weights = model.flatten_weights(run, run.weights)[network_index]
    names = UnitNames.from_run(run)
    subject = describe_network(entry, network_index)
    for index in layer_indices:
        figures = []
        if patterns and (len(patterns) <= MAX_PATTERNS or points is None):
            figures.append(_draw_activations(model, weights, names, index, patterns))
        if points and points.inputs.shape[1] == 2:
            figures.append(_draw_response_maps(model, weights, names, index, points))
        elif points and np.ptp(points.inputs) > 0:
            figures.append(_draw_response_curves(model, weights, names, index, points))
        for name, figure, caption in figures:
            suffix = "" if index == layer_indices[0] else f"-{index + 1}"
            yield CaptionedFigure(name + suffix, figure, f"{subject} {caption}".strip())


def _format_title(title: str, model: NetworkModel, layer_index: int) -> str:
    return f"{title}, layer {layer_index + 1}" if len(model.layers) > 2 else title


def _get_norm(activations: np.ndarray) -> Normalize:
    finite = np.abs(activations[np.isfinite(activations)])
    limit = max(np.quantile(finite, 0.99), 1e-12) if finite.size else 1
    return Normalize(-limit, limit)


def _draw_activations(
    model: NetworkModel, weights: np.ndarray, names: UnitNames, layer_index: int, patterns: Patterns
) -> CaptionedFigure:
    sample = patterns.sample_evenly(MAX_PATTERNS)
    labels, order = _label_patterns(model, sample)
    activations = model.compute_activations(weights, sample)[layer_index].T[order]
    pattern_count, unit_count = activations.shape
    row_height = min(0.38, 4.4 / pattern_count)
    title = _format_title("Hidden activations", model, layer_index)
    figure, axes = create_figure(title, 1.25 + row_height * pattern_count)
    axes.pcolormesh(
        np.arange(unit_count + 1) - 0.5,
        np.arange(pattern_count + 1) - 0.5,
        activations,
        cmap=SIGNED_COLORMAP,
        norm=(norm := _get_norm(activations)),
        edgecolor=BACKGROUND,
        linewidth=1,
    )
    font_size = float(np.clip(58 * row_height, 7.5, 11))
    caption = "A row for each training pattern. Blue is positive and orange negative"
    if unit_count <= 8 and pattern_count <= 20:
        for (row, column), value in np.ndenumerate(activations):
            text = f"{value:.2f}" if abs(value) < 100 else format_number(value)
            axes.text(column, row, replace_hyphens(text), ha="center", va="center", size=font_size)
        caption += "."
    else:
        caption += f"; the strongest colour is ±{format_number(norm.vmax, 2)}."
    axes.invert_yaxis()
    hide_frame(axes)
    axes.set_yticks(range(pattern_count), [labels[row] for row in order], size=font_size)
    unit_names = names.get_unit_names(layer_index, unit_count)
    set_column_labels(axes, unit_names, font_size=min(11, 170 / unit_count), axis_width=4)
    if len(sample) < len(patterns):
        caption += f" Shown: {len(sample)} patterns, ordered by target."
    return CaptionedFigure("hidden-activations", figure, caption)


def _label_patterns(model: NetworkModel, patterns: Patterns) -> tuple[list[str], np.ndarray]:
    """Return each pattern's label, and the order in which to list the patterns."""
    encoder = model.encoder
    targets = encoder.decode_outputs(patterns.t[0].astype(float))
    if encoder.task == "values":
        keys = targets[:, 0]
        labels = [replace_hyphens(format_number(value)) for value in keys]
    else:
        keys = targets.argmax(1)
        classes = np.array(encoder.classes)
        is_on = keys[:, None] == np.arange(len(classes)) if encoder.exclusive else targets > 0.5
        labels = [format_label(" ".join(classes[row]), 16) for row in is_on]
    if len(encoder.input_shape) == 1 and encoder.input_shape[0] <= MAX_LABELLED_BITS:
        inputs = encoder.inverse_transform_inputs(patterns.x[0]).round(5) + 0.0
        if inputs.shape[1] <= 2 or np.isin(inputs, (-1, 0, 1)).all():
            separator = ", " if inputs.shape[1] <= 2 else " "
            texts = [replace_hyphens(separator.join(map(format_number, row))) for row in inputs]
            is_autoencoder = (
                inputs.shape == targets.shape and ((inputs > 0) == (targets > 0.5)).all()
            )
            if not is_autoencoder:
                texts = [f"{text} → {label}" for text, label in zip(texts, labels, strict=True)]
            return texts, np.arange(len(texts))
    return labels, np.argsort(keys, kind="stable")


def _draw_response_maps(
    model: NetworkModel,
    weights: np.ndarray,
    names: UnitNames,
    layer_index: int,
    points: SamplePoints,
) -> CaptionedFigure:
    x, y = points.compute_grid(RESPONSE_GRID_SIZE)
    grid = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    responses = model.compute_activations(weights, model.encode_points(grid))[layer_index]
    unit_count = len(responses)
    row_count = max(round(sqrt(unit_count / 1.7)), 1)
    column_count = ceil(unit_count / row_count)
    # Each map is a unit square. The gaps leave space for the name above it.
    x_stride = 1.08
    y_stride = 1 + 0.055 * max(column_count, 2)
    map_inches = min((WIDTH - 0.2) / (column_count * x_stride), 3.0)
    title = _format_title("Hidden unit responses", model, layer_index)
    figure, axes = create_figure(title, 0.85 + map_inches * row_count * y_stride)
    unit_names = names.get_unit_names(layer_index, unit_count)
    is_bounded = np.isfinite(model.network.layers[layer_index].bounds).all()
    for unit, response in enumerate(responses):
        row, column = divmod(unit, column_count)
        left, bottom = column * x_stride, -row * y_stride
        axes.imshow(
            response.reshape(len(y), len(x)),
            cmap=SIGNED_COLORMAP,
            norm=_get_norm(responses if is_bounded else response),
            origin="lower",
            extent=(left, left + 1, bottom, bottom + 1),
            interpolation="bilinear" if unit_count <= MAX_DETAILED_MAPS else "none",
        )
        if unit_count <= MAX_DETAILED_MAPS and len(points.inputs) <= MAX_PATTERNS:
            positions = (points.inputs - [x[0], y[0]]) / [np.ptp(x), np.ptp(y)] + [left, bottom]
            axes.plot(*positions.T, "o", color=FOREGROUND, mec=BACKGROUND, ms=4 + 1.5 * map_inches)
        axes.add_patch(Rectangle((left, bottom), 1, 1, fill=False, ec=MUTED, lw=0.6, clip_on=False))
        axes.annotate(unit_names[unit], (left, bottom + 1), (0, 3), textcoords="offset points")
    axes.set_xlim(0, (column_count - 1) * x_stride + 1)
    axes.set_ylim(-(row_count - 1) * y_stride, y_stride)
    axes.set_axis_off()
    x_name, y_name = names.get_unit_names(-1, 2)
    figure.supxlabel(f"{x_name} across, {y_name} up", size=10.5, color=MUTED)
    caption = (
        "Each unit's output over the range of the data. "
        f"Blue is positive and orange negative{'' if is_bounded else ', each on its own scale'}."
    )
    return CaptionedFigure("hidden-responses", figure, caption)


def _draw_response_curves(
    model: NetworkModel,
    weights: np.ndarray,
    names: UnitNames,
    layer_index: int,
    points: SamplePoints,
) -> CaptionedFigure:
    x = points.compute_grid(CURVE_POINTS)[0]
    responses = model.compute_activations(weights, model.encode_points(x[:, None]))[layer_index]
    figure, axes = create_figure(_format_title("Hidden unit responses", model, layer_index))
    unit_names = names.get_unit_names(layer_index, len(responses))
    is_labelled = len(responses) <= len(SERIES_COLORS)
    for unit, response in enumerate(responses):
        if is_labelled:
            axes.plot(x, response, color=SERIES_COLORS[unit], lw=1.8, label=unit_names[unit])
        else:
            axes.plot(x, response, color=BLUE, lw=1.3, alpha=0.6)
    axes.set(xlim=x[[0, -1]], xlabel=names.get_unit_names(-1, 1)[0], ylabel="activation")
    configure_axis(axes, "x", x, allow_log=False)
    configure_axis(axes, "y", responses, allow_log=False)
    if is_labelled:
        add_legend(axes)
    caption = "Each unit's output over the input. The next layer combines these curves."
    return CaptionedFigure("hidden-responses", figure, caption)
