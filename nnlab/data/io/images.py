"""Finding image files, and reading them as numbers from 0 (black) to 1 (white).

Floating-point images keep their own values.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import check_array_size
from nnlab.data.labels import get_natural_sort_key
from nnlab.errors import InputError

# Pillow is imported where it is used, so that other kinds of data start without it.
if TYPE_CHECKING:
    from PIL import Image

_IMAGE_SUFFIX = re.compile(r"\.(png|jpe?g|jfif|gif|bmp|tiff?|webp|avif|p[bgnp]m)", re.IGNORECASE)
# The EXIF orientations that exchange height and width.
_TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)


def is_image_file(path: Path) -> bool:
    return bool(_IMAGE_SUFFIX.fullmatch(path.suffix))


def list_visible_files(directory: Path) -> list[Path]:
    """List the files that are not hidden, recursively, in an order that no system affects."""
    if not directory.is_dir():
        raise InputError(f"There is no directory {directory}. Check data.path.")
    files = []
    visited = set()
    for parent, subdirectories, names in os.walk(directory, followlinks=True):
        # A symbolic link may form a cycle.
        real_path = os.path.realpath(parent)
        if real_path in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = _sort_visible_names(subdirectories)
        files += [Path(parent, name) for name in _sort_visible_names(names)]
    return files


def _sort_visible_names(names: list[str]) -> list[str]:
    visible = [name for name in names if not name.startswith(".") and name != "__MACOSX"]
    return sorted(visible, key=get_natural_sort_key)


@contextmanager
def _open_image(path: Path) -> Iterator[Image.Image]:
    from PIL import Image

    try:
        with Image.open(path) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(
            f"Cannot read the image {path} ({error}). Replace or remove it."
        ) from error


def read_image_size(path: Path, *, version: int = 2) -> tuple[int, int]:
    """Return the height and width of an image, after its EXIF orientation is applied.

    With `data.inference_version: 1`, the orientation of a TIFF is applied twice, as in 0.1.0.
    """
    from PIL import ExifTags

    with _open_image(path) as image:
        # Pillow has already applied the orientation to the size of a TIFF.
        is_applied = image.format == "TIFF" and version > 1
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        if orientation in _TRANSPOSED_ORIENTATIONS and not is_applied:
            return image.width, image.height
        return image.height, image.width


def _is_deep(image: Image.Image) -> bool:
    """Return whether an image has more than 8 bits in a channel. Such images are gray."""
    return image.mode.startswith("I") or image.mode == "F"


def _convert_to_float(image: Image.Image, path: Path) -> Image.Image:
    from PIL import Image, ImageOps

    gray = np.asarray(ImageOps.exif_transpose(image) or image, np.float32)
    if not np.isfinite(gray).all():
        raise InputError(f"The image {path} has pixels that are NaN or infinite. Replace them.")
    return Image.fromarray(gray if image.mode == "F" else gray / np.float32(65535))


def _convert_to_8_bit(image: Image.Image, path: Path) -> Image.Image:
    from PIL import Image, ImageOps

    tiles = getattr(image, "tile", None)
    if tiles and tiles[0][0] == "ppm" and image.mode == "L":
        # Pillow rescales a PGM whose maximum is not 255 pixel by pixel, which is slow.
        _, _, offset, decoder_arguments = tiles[0]
        gray = np.fromfile(path, np.uint8, offset=offset)[: image.height * image.width]
        gray = np.rint(gray / decoder_arguments[-1] * 255).clip(0, 255)
        return Image.fromarray(gray.reshape(image.height, image.width).astype(np.uint8))
    image = ImageOps.exif_transpose(image) or image
    if _is_deep(image):
        # Pillow's own conversion clips these modes instead of scaling them.
        gray = np.asarray(image) * (255 if image.mode == "F" else 255 / 65535)
        return Image.fromarray(np.rint(gray).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(background, image.convert("RGBA"))
    return image


def read_images(
    paths: Sequence[Path], size: Sequence[int], color: bool, *, rounds_to_8_bits: bool = False
) -> Array:
    """Read images, resized to `size` (height, width).

    `rounds_to_8_bits` serves runs that nnlab 0.1.0 trained.

    Returns:
        float32 pixels shaped (images, height, width), with a last axis of RGB if `color`.
    """
    from PIL import Image

    height, width = size
    shape = (len(paths), height, width, 3) if color else (len(paths), height, width)
    check_array_size("The images", int(np.prod(shape, dtype=object)))
    pixels = np.empty(shape, np.float32)
    for index, path in enumerate(paths):
        with _open_image(path) as image:
            # A JPEG decodes much faster at a fraction of its size.
            image.draft(None, (4 * max(size), 4 * max(size)))
            if _is_deep(image) and not rounds_to_8_bits:
                converted, white_level = _convert_to_float(image, path), 1
            else:
                converted = _convert_to_8_bit(image, path).convert("RGB" if color else "L")
                white_level = 255
            resized = np.asarray(converted.resize((width, height), Image.Resampling.BILINEAR))
        pixels[index] = (np.atleast_3d(resized) if color else resized) / np.float32(white_level)
    return pixels
