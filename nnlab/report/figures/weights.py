"""One network's weights, as Hinton diagrams or as images."""

from collections.abc import Iterator
from math import ceil, sqrt

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from nnlab.report.data_units import (
    DATA_UNITS_NOTE,
    SCALED_NOTE,
    LayerWeights,
    get_layer_weights,
    has_comparable_units,
)
from nnlab.report.figures.labels import UnitNames, describe_network, get_network_index
from nnlab.report.figures.style import (
    BACKGROUND,
    BLUE,
    FAINT,
    ORANGE,
    WIDTH,
    CaptionedFigure,
    add_legend,
    create_figure,
    hide_frame,
    replace_hyphens,
    set_column_labels,
)
from nnlab.report.formatting import format_number
from nnlab.report.network_model import load_model
from nnlab.report.run_entry import RunEntry
from nnlab.runs.format import RunFile
from nnlab.runs.reader import RunReader

MAX_LAYERS = 4
MAX_UNITS = 24
MAX_INPUTS = 32
MAX_IMAGES = 12
# Above this fraction of the weights' norm, the initial weights are visible as noise in an image.
MIN_VISIBLE_FRACTION = 0.2

_PARAMETER_NAMES = {"product": "exponents", "radial": "centres"}
_UNIT_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2


def draw_weights(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw the weights of each layer: as images where the inputs form one, else as squares."""
    run = entry.trained
    layers = run.config["architecture"]
    network_index = get_network_index(entry)
    # After an embedding, no weight connects a named input to a unit.
    if network_index is None or layers[0]["unit"] == "embedding":
        return
    source = describe_network(entry, network_index)
    image_shape = run.data_metadata.image_shape
    # A fold ensemble is evaluated by its predictions; a fragment of one member explains nothing.
    is_fold_ensemble = bool(run.config["training"].get("folds"))
    for layer_index, layer in enumerate(layers[:MAX_LAYERS]):
        unit = layer["unit"]
        title = f"Layer {layer_index + 1} {_PARAMETER_NAMES.get(unit, 'weights')}"
        weights = _read_stored_layer(run, layer_index, network_index).weights
        unit_names = UnitNames.from_run(run).get_unit_names(layer_index, len(weights))
        if layer_index == 0 and unit == "conv":
            yield _draw_images(weights, unit_names, title, source)
        elif layer_index == 0 and unit == "time_delay":
            caption = f"{source} Frames run across and channels down."
            yield _draw_images(weights.swapaxes(1, 2)[..., None], unit_names, title, caption)
        elif layer_index == 0 and image_shape and unit in ("sum", *_PARAMETER_NAMES):
            images = weights.reshape(len(weights), *image_shape, -1)
            yield _draw_images(images, unit_names, title, source)
            diagnostics = run.diagnostics or {}
            if "start" in diagnostics and diagnostics["shown"] == network_index:
                initial_images = diagnostics["start"].reshape(images.shape)
                yield from _draw_learned_component(images, initial_images, unit_names, source)
        elif not (is_fold_ensemble and _exceeds_diagram(weights)):
            for suffix, values in _list_unit_systems(run, layer_index, network_index):
                figure, caption = _draw_hinton_diagram(run, layer_index, values, title)
                name = f"weights-{layer_index + 1}{suffix}"
                yield CaptionedFigure(name, figure, f"{source} {caption}".strip())


def find_largest(values: np.ndarray, max_count: int) -> np.ndarray:
    """Return the indices of the `max_count` largest values, in ascending order of index."""
    return np.sort(np.argsort(-values, kind="stable")[:max_count])


def _exceeds_diagram(weights: np.ndarray) -> bool:
    return len(weights) > MAX_UNITS or weights[0].size > MAX_INPUTS


def _read_stored_layer(run: RunReader, layer_index: int, network_index: int) -> LayerWeights:
    """Return a layer's weights as they are stored, which needs no plugin."""
    name = f"layer{layer_index}.weights"
    if name not in run.weights:
        raise run.create_damage_error(f"{name} is missing from {RunFile.WEIGHTS}")
    bias = run.weights.get(f"layer{layer_index}.bias")
    return LayerWeights(
        weights=run.weights[name][network_index],
        bias=None if bias is None else bias[network_index],
        note=SCALED_NOTE if layer_index == 0 else "",
    )


def _list_unit_systems(
    run: RunReader, layer_index: int, network_index: int
) -> list[tuple[str, LayerWeights]]:
    """Return the versions of a layer's weights to draw, each with a suffix for the file name.

    Where the columns' own units are too unlike to share a scale, the scaled weights come too.
    """
    model = load_model(run)
    if model is None:
        return [("", _read_stored_layer(run, layer_index, network_index))]
    weights = model.flatten_weights(run, run.weights)[network_index]
    converted = get_layer_weights(model, weights, convert=True)[layer_index]
    if layer_index > 0 or converted.note != DATA_UNITS_NOTE or has_comparable_units(model):
        return [("", converted)]
    return [("", converted), ("-scaled", get_layer_weights(model, weights, convert=False)[0])]


def _draw_hinton_diagram(
    run: RunReader, layer_index: int, layer: LayerWeights, title: str
) -> tuple[Figure, str]:
    weights = layer.weights.reshape(len(layer.weights), -1)
    unit_count, fan_in = weights.shape
    rows = find_largest(np.square(weights).sum(1), MAX_UNITS)
    columns = find_largest(np.square(weights).sum(0), MAX_INPUTS)
    matrix = weights[np.ix_(rows, columns)]
    names = UnitNames.from_run(run)
    unit_names = np.array(names.get_unit_names(layer_index, unit_count))[rows].tolist()
    input_names = np.array(names.get_fan_in_names(layer_index, fan_in))[columns].tolist()
    if layer.bias is not None:
        matrix = np.column_stack([matrix, layer.bias[rows]])
        input_names.append("bias")
    if layer.note == SCALED_NOTE:
        title += ", on scaled data"
    elif layer.note == DATA_UNITS_NOTE:
        title += ", in the data's units"
    # The longer dimension goes on the x axis, because a slide is wider than it is tall.
    is_transposed = len(unit_names) > len(input_names)
    if is_transposed:
        figure = _draw_squares(title, matrix.T, input_names, unit_names)
    else:
        figure = _draw_squares(title, matrix, unit_names, input_names)
    caption = (
        f"A {'column' if is_transposed else 'row'} for each unit. Area shows size; a full square "
        f"is {format_number(np.abs(matrix).max())}. {layer.note}"
    ).strip()
    if len(rows) < unit_count:
        caption += f" Shown: the {len(rows)} strongest of {unit_count:,} units."
    if len(columns) < fan_in:
        caption += f" Shown: the {len(columns)} strongest of {fan_in:,} inputs."
    return figure, caption


def _draw_squares(
    title: str, matrix: np.ndarray, row_names: list[str], column_names: list[str]
) -> Figure:
    """Draw each value as a square of proportional area. Layout lengths are in inches."""
    row_count, column_count = matrix.shape
    left_margin = 0.3 + 0.085 * max(map(len, row_names))
    bottom_margin = 0.06 * max(map(len, column_names)) if column_count > 5 else 0
    cell_size = min((WIDTH - left_margin) / column_count, 3.6 / row_count, 0.7)
    figure, axes = create_figure(title, 1.25 + cell_size * row_count + bottom_margin)

    row_indices, column_indices = np.indices(matrix.shape)
    centers = np.stack([column_indices, row_indices], axis=-1)[..., None, :]
    sides = np.sqrt(np.abs(matrix) / (np.abs(matrix).max() or 1))
    cells = (centers + 0.94 * _UNIT_SQUARE).reshape(-1, 4, 2)
    squares = centers + 0.94 * sides[..., None, None] * _UNIT_SQUARE
    axes.add_collection(PolyCollection(list(cells), color=FAINT, lw=0, alpha=0.5))
    for label, color, mask in ("positive", BLUE, matrix > 0), ("negative", ORANGE, matrix < 0):
        axes.add_collection(PolyCollection(list(squares[mask]), color=color, lw=0, label=label))
    for (row, column), value in np.ndenumerate(matrix):
        text = replace_hyphens(format_number(value, 2 if abs(value) < 99 else 3, zeros=True))
        size = min(100 * cell_size * float(sides[row, column]) / len(text), 10.5)
        if cell_size > 0.42 and size >= 6.5:
            axes.text(column, row, text, ha="center", va="center", size=size, color=BACKGROUND)
        elif cell_size > 0.55:
            # The square is too small to contain its number.
            size = min(100 * cell_size / len(text), 9)
            axes.text(column, row + 0.35, text, ha="center", va="center", size=size)

    font_size = float(np.clip(cell_size * 55, 7, 11.5))
    axes.set(xlim=(-0.5, column_count - 0.5), ylim=(row_count - 0.5, -0.5), aspect="equal")
    axes.set_anchor("S")
    axes.set_yticks(range(row_count), row_names, size=font_size)
    set_column_labels(axes, column_names, font_size=font_size, axis_width=cell_size * column_count)
    hide_frame(axes)
    add_legend(axes)
    return figure


def _draw_learned_component(
    weights: np.ndarray, initial_weights: np.ndarray, unit_names: list[str], source: str
) -> Iterator[CaptionedFigure]:
    """Draw the weights minus what remains of their initial values, if that remainder is visible."""
    # Weight decay scales the initial weights by an unrecorded factor; least squares estimates it.
    factor = np.vdot(weights, initial_weights) / np.vdot(initial_weights, initial_weights)
    remainder = factor * initial_weights
    if MIN_VISIBLE_FRACTION < np.linalg.norm(remainder) / (np.linalg.norm(weights) or 1) < 0.9999:
        caption = f"{source} The weights minus what remains of their initial values."
        captioned = _draw_images(weights - remainder, unit_names, "What layer 1 learned,", caption)
        yield captioned._replace(name="learned-1")


def _draw_images(
    weights: np.ndarray, unit_names: list[str], title: str, source: str
) -> CaptionedFigure:
    """Draw a grid of grayscale images from weights of shape (units, height, width, channels)."""
    units = find_largest(np.square(weights).sum((1, 2, 3)), MAX_IMAGES)
    images = weights[units].mean(3)
    image_count, height, width = images.shape
    row_count = max(round(sqrt(image_count * width / height / 1.7)), 1)
    column_count = ceil(image_count / row_count)
    row_count = ceil(image_count / column_count)
    # Strides are in pixels, and leave space for the label above each image.
    x_stride = width + 0.08 * max(width, height)
    y_stride = height + 0.07 * column_count * width
    pixel_inches = min((WIDTH - 0.2) / (column_count * x_stride), 4.5 / (row_count * y_stride))
    figure, axes = create_figure(f"{title} as images", 0.6 + pixel_inches * row_count * y_stride)
    for index, (unit, image) in enumerate(zip(units, images, strict=True)):
        row, column = divmod(index, column_count)
        left, top = column * x_stride, row * y_stride
        # Clipping prevents a few extreme weights from turning the rest a uniform gray.
        limit = np.quantile(np.abs(image), 0.99) or 1
        extent = (left, left + width, top + height, top)
        axes.imshow(image, "gray", vmin=-limit, vmax=limit, extent=extent, interpolation="none")
        axes.annotate(unit_names[unit], (left, top), (0, 3), textcoords="offset points", size=9.5)
    axes.set_xlim(0, (column_count - 1) * x_stride + width)
    axes.set_ylim((row_count - 1) * y_stride + height, height - y_stride)
    axes.set_axis_off()
    caption = f"{source} White is positive and black negative, each unit on its own scale."
    if weights.shape[3] > 1:
        caption += " Channels are averaged."
    if image_count < len(weights):
        caption += f" Shown: the {image_count} strongest of {len(weights):,} units."
    return CaptionedFigure("weights-1", figure, caption.strip())
