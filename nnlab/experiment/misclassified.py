"""Thumbnails of the images that the ensemble classifies wrongly, for the report's gallery."""

from collections.abc import Mapping
from math import ceil

import numpy as np

from nnlab.array_types import Array
from nnlab.data import Dataset

MAX_IMAGES = 24
MAX_THUMBNAIL_SIDE = 64


def select_misclassified(
    dataset: Dataset, rows: Array, predictions: Mapping[str, Array]
) -> dict[str, Array]:
    """Return the arrays of evidence.npz for the most confident errors; none for other data.

    Args:
        dataset: The run's data.
        rows: (patterns,): the rows of the scored split.
        predictions: The arrays of evidence.npz for that split.
    """
    actual = predictions["actual"]
    probabilities = predictions.get("probabilities")
    if not dataset.image_shape or probabilities is None or actual.ndim > 1:
        return {}
    errors = np.flatnonzero(predictions["predicted"] != actual)
    errors = errors[np.argsort(-probabilities[errors].max(1), kind="stable")[:MAX_IMAGES]]
    if not len(errors):
        return {}
    images = dataset.x[rows[errors]].reshape(len(errors), *dataset.image_shape, -1).astype(float)
    stride = ceil(max(dataset.image_shape) / MAX_THUMBNAIL_SIDE)
    images = images[:, ::stride, ::stride]
    if images.shape[-1] != 3:
        images = images.mean(-1)
    intensities = (images - images.min()) / (np.ptp(images) or 1)
    return {
        "misclassified": errors,
        "misclassified_images": (255 * intensities).round().astype(np.uint8),
    }
