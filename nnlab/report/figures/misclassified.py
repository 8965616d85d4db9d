"""A gallery of the images that the ensemble classifies wrongly."""

from collections.abc import Iterator
from math import ceil

from nnlab.report.figures.labels import describe_predictor
from nnlab.report.figures.style import (
    MUTED,
    RED,
    WIDTH,
    CaptionedFigure,
    create_figure,
    format_label,
)
from nnlab.report.formatting import pluralize
from nnlab.report.run_entry import RunEntry

COLUMN_COUNT = 6
# The height of the two lines of text under an image, and the gap between images, in image widths.
TEXT_HEIGHT = 0.52
GAP = 0.08


def draw_misclassified(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw the most confident errors, each with its actual and its predicted class."""
    diagnostics = entry.trained.diagnostics or {}
    if "misclassified" not in diagnostics:
        return
    indices = diagnostics["misclassified"]
    images = diagnostics["misclassified_images"]
    actual, predicted = diagnostics["actual"], diagnostics["predicted"]
    classes = entry.trained.data_metadata.classes or []
    error_count = int((actual != predicted).sum())

    # Each image is drawn inside a cell of width 1.
    aspect = images.shape[1] / images.shape[2]
    image_height = min(aspect, 1.3)
    image_width = image_height / aspect
    row_count = ceil(len(images) / COLUMN_COUNT)
    row_height = image_height + TEXT_HEIGHT
    cell_inches = (WIDTH - 0.15) / (COLUMN_COUNT * (1 + GAP))
    figure, axes = create_figure(
        f"Misclassified: {error_count:,} of {pluralize(len(actual), f'{entry.split} image')}",
        0.5 + cell_inches * row_count * row_height,
    )
    for position, (index, image) in enumerate(zip(indices, images, strict=True)):
        row, column = divmod(position, COLUMN_COUNT)
        center = column * (1 + GAP) + 0.5
        bottom = row * row_height + image_height
        extent = (center - image_width / 2, center + image_width / 2, bottom, row * row_height)
        axes.imshow(image, "gray", vmin=0, vmax=255, extent=extent, interpolation="none")
        probability = diagnostics["probabilities"][index].max()
        lines = (
            (format_label(classes[actual[index]], 12), MUTED, 0.14),
            (f"→ {format_label(classes[predicted[index]], 8)}, {probability:.0%}", RED, 0.33),
        )
        for text, color, offset in lines:
            size = min(10, 112 / max(len(text), 1))
            axes.text(
                center, bottom + offset, text, ha="center", va="center", size=size, color=color
            )
    axes.set(xlim=(0, COLUMN_COUNT * (1 + GAP) - GAP), ylim=(row_count * row_height, 0))
    axes.set_axis_off()
    caption = (
        f"{describe_predictor(entry)}, most confident errors first. Under each image: its actual "
        "class, then in red the predicted class and its probability."
    )
    if len(images) < error_count:
        caption += f" Shown: the first {len(images)}."
    yield CaptionedFigure("misclassified", figure, caption)
