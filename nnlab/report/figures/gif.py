"""A playback as an animated GIF."""

import io
from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from nnlab.report.figures.fonts import DEFAULT_FAMILY
from nnlab.report.figures.panels import SHAPE_ZORDER, Panel, draw_shapes
from nnlab.report.figures.playback import Playback
from nnlab.report.figures.style import BACKGROUND, BLUE, FAINT, FOREGROUND

DPI = 110
# Lengths are in pixels.
HEADER_HEIGHT = 48
MARGIN = 10
COUNTER_WIDTH = 210
# Durations are in milliseconds.
TOTAL_DURATION = 8000
MIN_FRAME_DURATION = 80
MAX_FRAME_DURATION = 500
FINAL_FRAME_DURATION = 2500


def encode_gif(playback: Playback) -> bytes:
    """Return a looping GIF with the panels in a grid, under an epoch counter."""
    epochs = playback.epochs.tolist()
    panel_frames = [_render_frames(panel, epochs) for panel in playback.panels]
    frames = [
        _compose_frame(images, epochs[index], index / (len(epochs) - 1))
        for index, images in enumerate(zip(*panel_frames, strict=True))
    ]
    # One palette for all frames avoids flicker, and lets each frame store only what changed.
    samples = [np.asarray(frames[index]) for index in (0, len(frames) // 2, -1)]
    palette = _create_palette(Image.fromarray(np.vstack(samples)))
    first, *others = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    duration = int(np.clip(TOTAL_DURATION / len(frames), MIN_FRAME_DURATION, MAX_FRAME_DURATION))
    buffer = io.BytesIO()
    first.save(
        buffer,
        "GIF",
        save_all=True,
        append_images=others,
        duration=[duration] * len(others) + [FINAL_FRAME_DURATION],
        loop=0,
        optimize=True,
    )
    return buffer.getvalue()


def _create_palette(image: Image.Image) -> Image.Image:
    """Combine the most frequent colors, for exact shading, with an even cover of the others."""
    colors: list[int] = []
    for method in Image.Quantize.MEDIANCUT, Image.Quantize.MAXCOVERAGE:
        colors += image.quantize(127, method).getpalette() or []
    palette = Image.new("P", (1, 1))
    palette.putpalette(colors)
    return palette


def _render_frames(panel: Panel, epochs: Sequence[float]) -> Iterator[Image.Image]:
    """Draw the constant background once, and then each frame's shapes and overlay on a copy."""
    panel.figure.set_dpi(DPI)
    canvas = FigureCanvasAgg(panel.figure)
    axes = panel.axes
    artists = (*axes.collections, *axes.lines, *axes.texts)
    overlay = sorted((a for a in artists if a.zorder > SHAPE_ZORDER), key=lambda a: a.zorder)
    for artist in overlay:
        artist.set_animated(True)
    canvas.draw()
    background = canvas.copy_from_bbox(panel.figure.bbox)
    for epoch in epochs:
        canvas.restore_region(background)
        for artist in draw_shapes(axes, panel.get_shapes(epoch)):
            axes.draw_artist(artist)
            artist.remove()
        for artist in overlay:
            axes.draw_artist(artist)
        yield Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _compose_frame(images: Sequence[Image.Image], epoch: int, progress: float) -> Image.Image:
    rows = list(batched(images, 3 if len(images) == 3 else 2, strict=False))
    row_heights = [max(image.height for image in row) for row in rows]
    width = sum(image.width for image in rows[0])
    frame = Image.new("RGB", (width, HEADER_HEIGHT + sum(row_heights)), BACKGROUND)
    top = HEADER_HEIGHT
    for row, height in zip(rows, row_heights, strict=True):
        for column, image in enumerate(row):
            frame.paste(image, (column * image.width, top))
        top += height
    draw = ImageDraw.Draw(frame)
    middle = HEADER_HEIGHT // 2
    font = ImageFont.truetype(str(findfont(DEFAULT_FAMILY)), 22)
    draw.text((MARGIN, middle), f"Epoch {epoch:,}", FOREGROUND, font, anchor="lm")
    bar_length = width - MARGIN - COUNTER_WIDTH
    for color, fraction in (FAINT, 1.0), (BLUE, progress):
        draw.line((COUNTER_WIDTH, middle, COUNTER_WIDTH + fraction * bar_length, middle), color, 6)
    return frame
