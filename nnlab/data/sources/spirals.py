"""`kind: spirals`: two interlocking spirals, one for each class."""

import numpy as np

from nnlab.config.schema.tasks import Spirals
from nnlab.data.dataset import Dataset

OUTER_RADIUS = 6.5
INNER_RADIUS = 0.5


def generate_spirals(spec: Spirals) -> Dataset:
    """Return the training points and, unless `spec.test` is set, the points midway between them."""
    # From 0 at the outer end of a spiral to 1 at its inner end.
    train_positions = np.linspace(0, 1, (spec.patterns + 1) // 2)
    midpoints = (train_positions[1:] + train_positions[:-1]) / 2
    # Consecutive patterns are opposite points of the two spirals.
    parts = [np.repeat(train_positions, 2)[: spec.patterns]]
    if spec.test is None:
        parts.append(np.repeat(midpoints, 2))
    positions = np.concatenate(parts)
    labels = np.concatenate([np.arange(len(part)) % 2 for part in parts])

    radii = OUTER_RADIUS + (INNER_RADIUS - OUTER_RADIUS) * positions
    angles = 2 * np.pi * spec.turns * positions + np.pi * labels
    x = radii[:, None] * np.stack([np.sin(angles), np.cos(angles)], axis=1)
    x += np.random.default_rng(spec.seed).normal(0, spec.noise, x.shape)
    rows = np.arange(len(x))
    return Dataset(
        "generated spirals",
        x,
        classes=["0", "1"],
        labels=labels,
        input_names=["x", "y"],
        target_names=["spiral"],
        splits={"train": rows[: spec.patterns], "test": rows[spec.patterns :]},
        generated=True,
    )
