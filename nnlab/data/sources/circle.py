"""`kind: circle`: points in a square, classified by whether they lie inside a circle."""

import numpy as np

from nnlab.config.schema.tasks import Circle
from nnlab.data.dataset import Dataset

# The circle covers half of the square [−1, 1]².
RADIUS = np.sqrt(2 / np.pi)


def generate_circle(spec: Circle) -> Dataset:
    x = np.random.default_rng(spec.seed).uniform(-1, 1, (spec.patterns, 2))
    return Dataset(
        "generated circle",
        x,
        classes=["0", "1"],
        labels=(np.hypot(x[:, 0], x[:, 1]) < RADIUS).astype(int),
        input_names=["x", "y"],
        target_names=["inside"],
        generated=True,
    )
