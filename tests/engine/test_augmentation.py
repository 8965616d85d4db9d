"""Random transformations of images."""

from itertools import product

import numpy as np
import pytest
from pytest import approx

from nnlab.engine.augmentation import Augmentation
from nnlab.engine.patterns import Patterns
from nnlab.engine.rng import RandomStreams
from nnlab.engine.task import BatchConfig

from .helpers import TrainingRun, build_network, build_trainer, create_patterns, specify_layer


def transform_image(image, count, tangent=None, **settings):
    """Return the patterns of `count` networks that each transform the one image."""
    tangents = None if tangent is None else tangent[None, None, None]
    patterns = Patterns(image[None, None], np.zeros((1, 1, 1)), tangents=tangents)
    keys = RandomStreams.from_seed(0, np.arange(count)).keys[:, None]
    return Augmentation(**settings).transform_patterns(patterns, keys)


@pytest.mark.parametrize("flip", ["flip_horizontal", "flip_vertical"])
def test_shifts_and_flips_are_exact_and_equally_likely(flip):
    image = np.random.default_rng(0).random((4, 5, 3))
    padded = np.pad(image, [(1, 1), (1, 1), (0, 0)], mode="edge")
    shifted = [
        padded[row : row + 4, column : column + 5] for row, column in product(range(3), repeat=2)
    ]
    flipped = [np.flip(each, 1 if flip == "flip_horizontal" else 0) for each in shifted]
    images = transform_image(image, 3600, shift=1, **{flip: True}).x[:, 0]
    counts = [(images == expected).all((1, 2, 3)).sum() for expected in shifted + flipped]
    assert sum(counts) == 3600
    assert counts == approx([200] * 18, abs=50)


def test_rotation_and_zoom_cover_their_ranges_about_the_center():
    # Bilinear interpolation is exact on these ramps, so they reveal the source coordinates.
    rows, columns = np.indices((9, 13))
    image = np.stack([rows - 4.0, columns - 6.0], axis=2)
    images = transform_image(image, 500, rotation=20, zoom=0.1).x[:, 0]
    right = images[:, 4, 8, 1] + 1j * images[:, 4, 8, 0]
    below = images[:, 6, 6, 1] + 1j * images[:, 6, 6, 0]
    assert images[:, 4, 6] == approx(0)
    assert below == approx(1j * right)
    assert np.percentile(np.angle(right, deg=True), [0, 100]) == approx([-20, 20], abs=0.5)
    assert np.percentile(2 / np.abs(right), [0, 100]) == approx([0.9, 1.1], abs=0.005)


def test_pixels_and_tangents_are_transformed_without_their_encoding():
    image, tangent, scale, offset = np.random.default_rng(0).uniform(0.5, 2, (4, 5, 6))
    ranges = {"shift": 1, "rotation": 30}
    actual = transform_image(
        image * scale + offset, 4, tangent * scale, input_scale=scale, input_offset=offset, **ranges
    )
    assert actual.x == approx(transform_image(image, 4, **ranges).x * scale + offset)
    assert actual.tangents[:, :, 0] == approx(transform_image(tangent, 4, **ranges).x * scale)


def test_each_network_and_epoch_trains_on_a_new_transformation():
    # With a tiny η, the weights are proportional to the sum of the images trained on.
    network = build_network((1, 2), specify_layer(activation="linear"))
    batch_config = BatchConfig(augmentation=Augmentation(flip_horizontal=True))
    trainer = build_trainer(
        network, create_patterns([[[1, 0]]], [1]), epochs=2, batch_config=batch_config
    )
    run = TrainingRun(trainer, range(1000), np.zeros((1000, 3)), eta=1e-6)
    flip_counts = np.rint(run.weights[:, 1] * 1e6).astype(int)
    assert np.bincount(flip_counts) / 1000 == approx([0.25, 0.5, 0.25], abs=0.05)
