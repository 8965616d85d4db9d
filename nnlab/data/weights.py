"""The weight of each pattern in the error: its row weight times the weight of its class."""

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import Dataset, format_list
from nnlab.data.labels import find_class_index
from nnlab.errors import InputError


def fit_class_weights(dataset: Dataset, rows: Array) -> Array | None:
    """Return the weights (classes,) that `data.class_weights` requests for these training rows."""
    requested = dataset.spec.class_weights
    if requested is None:
        return None
    assert dataset.labels is not None and dataset.classes is not None
    if requested == "balanced":
        row_weights = None if dataset.weights is None else dataset.weights[rows]
        totals = np.bincount(dataset.labels[rows], row_weights, minlength=len(dataset.classes))
        # A class that is absent from training keeps a weight of 1.
        mean_total = totals.sum() / np.count_nonzero(totals) if totals.any() else 1.0
        return mean_total / np.where(totals > 0, totals, mean_total)
    weights = np.ones(len(dataset.classes))
    for name, weight in requested.items():
        if not 0 < weight < np.inf:
            raise InputError(f"data.class_weights: {name!r} must be greater than 0; got {weight}.")
        class_index = find_class_index(name, dataset.classes)
        if class_index is None:
            raise InputError(
                f"data.class_weights names the class {name!r}, but the classes are "
                f"{format_list(dataset.classes, 20)}."
            )
        weights[class_index] = weight
    return weights


def compute_pattern_weights(
    dataset: Dataset, rows: Array, class_weights: Array | None
) -> Array | None:
    """Return the weights (patterns,) of `rows`, or None if all patterns count equally."""
    weights = None if dataset.weights is None else dataset.weights[rows]
    if class_weights is None or dataset.labels is None:
        return weights
    label_weights = class_weights[dataset.labels[rows]]
    return label_weights if weights is None else weights * label_weights
