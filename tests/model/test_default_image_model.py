"""The default model for images."""

import numpy as np
import pytest

import nnlab
from nnlab.config import schema
from nnlab.data import Dataset
from nnlab.model.architecture import build_network
from nnlab.model.default_image_model import create_image_settings


def create_dataset(count, shape, task="classes"):
    return Dataset(
        "images",
        np.broadcast_to(0.0, (count, *shape)),
        task=task,
        image_shape=shape[:2],
        splits={"train": np.arange(count)},
    )


@pytest.mark.parametrize(
    "shape", [(1, 9), (2, 2), (8, 8), (30, 32, 3), (7, 200), (224, 224, 3), (480, 640, 3)]
)
def test_network_is_small_for_any_image_shape(shape):
    layers = create_image_settings(create_dataset(60, shape))["architecture"]
    layers[-1]["size"] = 1
    network = build_network([schema.Layer.model_construct(**layer) for layer in layers], shape, 1)
    assert network.layers[0].unit.shares_weights
    assert network.weight_count < 2_000_000
    assert network.multiplication_count < 30_000_000


def test_training_work_grows_more_slowly_than_large_data():
    def count_images_processed(count):
        settings = create_image_settings(create_dataset(count, (28, 28)))
        return count * settings["repeats"] * settings["training.epochs"]

    assert 1 < count_images_processed(200_000) / count_images_processed(20_000) < 4


def test_regression_is_not_augmented():
    assert "training.augment" in create_image_settings(create_dataset(60, (8, 8)))
    assert "training.augment" not in create_image_settings(create_dataset(60, (8, 8), "values"))


def test_default_learns_position_in_small_color_images():
    rng = np.random.default_rng(0)
    labels = np.arange(120) % 2
    images = rng.random((120, 6, 9, 3))
    images[labels == 0, :, :2, 0] += 1
    images[labels == 1, :, -2:, 0] += 1
    overrides = {"training.epochs": 20, "backend": "numpy"}
    run = nnlab.train({}, overrides, data=images[:60], target=labels[:60], repeats=2, save=False)
    assert run.config["architecture"][0]["unit"] == "conv"
    assert list(run.predict(images[60:])["prediction"]) == list(labels[60:])
