"""`kind: drawn_digits`: 16x16 pen strokes, each randomly perturbed, sheared and translated."""

import numpy as np

from nnlab.array_types import Array
from nnlab.config.schema.data import DrawnDigits
from nnlab.data.dataset import Dataset

SIDE = 16
_BATCH_SIZE = 4096

# The vertices of each digit's polyline. A vertex is two digits, x and y, from 0 to 8.
_STROKES = (
    "40 11 04 17 48 77 84 71 40",
    "22 50 54 58",
    "02 20 60 82 64 08 88",
    "01 40 71 63 34 75 86 58 07",
    "68 64 60 05 85",
    "80 10 04 43 85 77 48 07",
    "70 31 05 17 48 87 75 44 05",
    "00 40 80 54 38",
    "44 12 20 60 72 44 06 28 68 86 44",
    "83 44 13 01 40 71 83 76 38",
)


def generate_digits(spec: DrawnDigits) -> Dataset:
    rng = np.random.default_rng(spec.seed)
    labels = np.arange(spec.patterns) % 10
    x = np.empty((spec.patterns, SIDE, SIDE), np.float32)
    for digit, stroke in enumerate(_STROKES):
        points = np.array([complex(*divmod(int(point), 10)) for point in stroke.split()])
        images = x[digit::10]
        for start in range(0, len(images), _BATCH_SIZE):
            batch = images[start : start + _BATCH_SIZE]
            batch[:] = _render_strokes(rng, points - (4 + 4j), len(batch), spec.jitter)
    return Dataset(
        "generated digits",
        x,
        classes=list("0123456789"),
        labels=labels,
        target_names=["digit"],
        image_shape=(SIDE, SIDE),
        generated=True,
    )


def _render_strokes(rng: np.random.Generator, points: Array, count: int, jitter: float) -> Array:
    """Render `count` variants (count, SIDE, SIDE) of a polyline whose vertices are x + iy."""
    width, height, shear, rotation, thickness, x_shift, y_shift = rng.uniform(-1, 1, (7, count, 1))
    vertices = points + rng.normal(0, 0.5, (count, len(points), 2)) @ np.array([1, 1j])
    x_axis = 0.8 + 0.15 * width
    y_axis = 0.2 * shear + 1j * (1.25 + 0.12 * height)
    vertices = vertices.real * x_axis + vertices.imag * y_axis
    vertices = vertices * np.exp(0.15j * rotation) + jitter * (x_shift + 1j * y_shift)
    coordinates = np.arange(SIDE) - (SIDE - 1) / 2
    pixels = (coordinates + 1j * coordinates[:, None]).ravel()
    distance = np.full((count, len(pixels)), np.inf)
    starts = vertices.T[:-1, :, None]
    segments = np.diff(vertices).T[..., None]
    for start, segment in zip(starts, segments, strict=True):
        projection = ((pixels - start) / segment).real.clip(0, 1)
        distance = np.minimum(distance, np.abs(pixels - start - projection * segment))
    return (1.3 + 0.25 * thickness - distance).clip(0, 1).reshape(count, SIDE, SIDE)
