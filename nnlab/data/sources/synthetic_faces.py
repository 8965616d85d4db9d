"""`kind: drawn_faces`: 32x30 images of twenty people, in every pose, expression and eye state."""

from dataclasses import replace
from math import ceil, prod

import numpy as np

from nnlab.array_types import Array
from nnlab.config.schema.data import DrawnFaces
from nnlab.data.dataset import Dataset
from nnlab.data.sources.face_metadata import EXPRESSIONS, EYES, POSES, create_face_dataset

PERSON_COUNT = 20
IMAGE_SHAPE = (30, 32)

_ROW, _COLUMN = np.indices(IMAGE_SHAPE, np.float32)
_BATCH_SIZE = 1024


def generate_faces(spec: DrawnFaces) -> Dataset:
    rng = np.random.default_rng(spec.seed)
    appearances = rng.uniform(-1, 1, (PERSON_COUNT, 8))
    grid_shape = (PERSON_COUNT, len(POSES), len(EXPRESSIONS), len(EYES))
    combinations = np.resize(rng.permutation(prod(grid_shape)), spec.patterns)
    person, pose, expression, eyes = np.unravel_index(combinations, grid_shape)
    x = np.empty((spec.patterns, *IMAGE_SHAPE), np.float32)
    for batch in np.array_split(np.arange(spec.patterns), ceil(spec.patterns / _BATCH_SIZE)):
        x[batch] = _render_faces(
            rng,
            appearances[person[batch]],
            pose=pose[batch, None, None],
            expression=expression[batch, None, None],
            eyes=eyes[batch, None, None],
        )
    metadata = {
        "person": [f"person{index + 1}" for index in person],
        "pose": np.take(POSES, pose),
        "expression": np.take(EXPRESSIONS, expression),
        "eyes": np.take(EYES, eyes),
    }
    return replace(create_face_dataset(spec, "generated faces", x, metadata), generated=True)


def _render_ellipse(
    row: Array, column: Array, height: Array | float, width: Array | float
) -> Array:
    """Return a mask that is 1 inside and 0 outside, antialiased over about one pixel."""
    distance = np.hypot((_ROW - row) / height, (_COLUMN - column) / width)
    return ((1 - distance) * np.minimum(height, width) + 0.5).clip(0, 1)


def _render_faces(
    rng: np.random.Generator, appearances: Array, pose: Array, expression: Array, eyes: Array
) -> Array:
    """Render (images, height, width) from appearances (images, 8) and indices (images, 1, 1)."""
    head_width, head_height, skin, hair, hairline, shirt, background, eye_spacing = appearances.T[
        ..., None, None
    ]
    noise = rng.normal(size=(7, len(appearances), 1, 1))
    y_shift, x_shift, yaw, pitch, mouth_curvature, brightness, light_gradient = noise
    row = 13.5 + 0.7 * y_shift
    column = 15.5 + x_shift
    height = 10 + head_height
    width = 7.5 + head_width
    face_row = row + np.take([0, 0, 0, -3.5], pose) + 0.5 * pitch
    face_column = column + np.take([4, -4, 0, 0], pose) + 0.6 * yaw
    image = 0.35 + 0.15 * background + 0.003 * light_gradient * (_COLUMN - 15.5)

    def blend_layer(mask: Array, gray_level: Array | float) -> None:
        image[:] += mask * (gray_level - image)

    blend_layer(_render_ellipse(row + height + 6, column, 7, 13), 0.45 + 0.35 * shirt)
    head = _render_ellipse(row, column, height, width)
    blend_layer(head, 0.2 + 0.15 * hair)
    face = _render_ellipse(
        face_row + 3 + 0.8 * hairline, (column + face_column) / 2, height - 1.5, width - 1
    )
    blend_layer(head * face, 0.72 + 0.15 * skin)
    brow_slope = np.take([0.6, 0, 0, -0.6], expression)
    for side in (-1, 1):
        eye_column = face_column + side * (3 + 0.4 * eye_spacing)
        brow_row = face_row - 3 - brow_slope * side * (_COLUMN - eye_column)
        blend_layer(head * _render_ellipse(brow_row, eye_column, 0.5, 2), 0.2)
        lens = _render_ellipse(face_row - 0.5, eye_column, 0.8 + 1.2 * eyes, 1.1 + 1.7 * eyes)
        blend_layer(head * lens, 0.15 - 0.1 * eyes)
    blend_layer(head * _render_ellipse(face_row + 2.5, face_column, 1.3, 0.8), 0.5)
    smile = np.take([-0.05, 0.2, 0, -0.2], expression) + 0.04 * mouth_curvature
    mouth_row = face_row + 6 - smile * ((_COLUMN - face_column) ** 2 - 3)
    blend_layer(head * _render_ellipse(mouth_row, face_column, 0.8, 3.4), 0.2)
    image = image * (1 + 0.08 * brightness) + rng.normal(0, 0.03, image.shape)
    return image.clip(0, 1)
