"""The default model for images: an ensemble of small convolutional networks.

Its depth follows the size of the images. Its epochs and its number of networks follow a budget of
multiplications, so they do not depend on the machine.
"""

from math import ceil, sqrt
from typing import Any

import numpy as np

from nnlab.config import schema
from nnlab.data import Dataset
from nnlab.model.architecture import build_network
from nnlab.model.layer_defaults import create_output_layer

# Filters of the successive convolutions. Each halves the image, down to MIN_POOLED_SIDE.
FILTER_COUNTS = (8, 16, 32, 32, 32)
MIN_POOLED_SIDE = 3
# The last convolution has at least this many filters, however few convolutions there are.
MIN_FINAL_FILTER_COUNT = 32
# A larger image is subsampled by the stride of the first convolution.
MAX_UNSTRIDED_SIDE = 48
HIDDEN_SIZE = 128
DROPOUT = 0.2

ETA = 0.006
EPSILON = 0.0005
BATCH_SIZE = 32
EPOCHS = 24
MIN_UPDATES = 600
MAX_NETWORKS = 8
MIN_NETWORKS = 2
# Multiplications in the forward passes of the whole ensemble's training.
MULTIPLICATION_BUDGET = 2.2e11

# Augmentation must be mild, since the class may depend on position, size or orientation.
ROTATION_DEGREES = 12
ZOOM = 0.12
SHIFT_FRACTION = 1 / 24  # of the shorter side


def create_image_settings(dataset: Dataset) -> dict[str, Any]:
    """Return the default model for a dataset of images, as config values by dotted key."""
    assert dataset.image_shape
    layers = create_image_layers(dataset)
    image_count = len(dataset.splits["train"])
    batch_size = min(BATCH_SIZE, image_count)
    epochs = max(EPOCHS, ceil(MIN_UPDATES / ceil(image_count / batch_size)))
    cost = _count_multiplications(dataset, layers) * image_count * epochs
    network_count = int(np.clip(MULTIPLICATION_BUDGET // cost, MIN_NETWORKS, MAX_NETWORKS))
    # Past the budget the epochs fall, but slowly enough that more data gets more updates.
    epochs = ceil(epochs * min(1, sqrt(MULTIPLICATION_BUDGET / (cost * network_count))))
    settings = {
        "repeats": network_count,
        "dtype": "float32",
        "architecture": layers,
        "optimizer.kind": "adam",
        "optimizer.spread_penalty": True,
        "hyperparameters.eta": ETA,
        "hyperparameters.epsilon": EPSILON,
        "training.epochs": epochs,
        "training.update": batch_size,
        "training.schedule": {"kind": "cosine", "warmup": 0.05},
        "training.patience": epochs,
    }
    if dataset.task == "classes":
        # Cross-entropy would select an early epoch, because a few confident errors dominate it.
        settings["training.monitor"] = "brier"
    if augmentation := _select_augmentation(dataset):
        settings["training.augment"] = augmentation
    return settings


def create_image_layers(dataset: Dataset) -> list[dict[str, Any]]:
    """Return the `architecture`: convolutions with max pooling, a dense layer and the output."""
    assert dataset.image_shape
    shorter_side, longer_side = sorted(dataset.image_shape)
    convolution = {"unit": "conv", "activation": "relu", "window": 3, "padding": "same"}
    stride = ceil(sqrt(shorter_side * longer_side) / MAX_UNSTRIDED_SIDE)
    side = ceil(shorter_side / stride)
    layers: list[dict[str, Any]] = []
    for filter_count in FILTER_COUNTS:
        if side // 2 < MIN_POOLED_SIDE:
            break
        layers.append(convolution | {"size": filter_count, "pool": 2, "pooling": "max"})
        side //= 2
    if not layers:
        layers.append(convolution | {"size": FILTER_COUNTS[0]})
    layers[-1]["size"] = max(layers[-1]["size"], MIN_FINAL_FILTER_COUNT)
    if stride > 1:
        # The smallest odd window that overlaps its neighbors.
        layers[0] |= {"stride": stride, "window": 2 * ceil(stride / 2) + 1}

    hidden: dict[str, Any] = {"size": HIDDEN_SIZE, "activation": "relu"}
    if dataset.task == "classes":
        hidden["dropout"] = DROPOUT
    return [*layers, hidden, create_output_layer(dataset)]


def _select_augmentation(dataset: Dataset) -> dict[str, Any] | None:
    assert dataset.image_shape
    # A regression target is often a position or an angle, which a transformation would change.
    # Robust scaling is not linear, which augmentation requires.
    if dataset.task != "classes" or dataset.spec.scale == "robust":
        return None
    shift = round(SHIFT_FRACTION * min(dataset.image_shape))
    return {"shift": shift, "rotate": ROTATION_DEGREES, "zoom": ZOOM}


def _count_multiplications(dataset: Dataset, layers: list[dict[str, Any]]) -> int:
    """Count the multiplications of one image's forward pass through the hidden layers."""
    specs = [schema.Layer.model_construct(**layer) for layer in layers[:-1]]
    return build_network(specs, dataset.x.shape[1:], HIDDEN_SIZE).multiplication_count
