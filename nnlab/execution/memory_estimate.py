"""Rejecting a job that would not fit in memory, before anything is allocated."""

from math import prod
from typing import NamedTuple

import numpy as np

from nnlab.config import Config
from nnlab.config.schema.data import DrawnDigits, DrawnFaces
from nnlab.data.sources import synthetic_digits, synthetic_faces
from nnlab.engine.objective import get_block_size
from nnlab.execution.resources import get_memory_limit
from nnlab.execution.worker import MAX_LOGGED_NETWORKS
from nnlab.model.training_setup import TrainingSetup

USABLE_MEMORY_FRACTION = 0.8
# Less than the interpreter itself takes, so not worth the time to look up the limit.
NEGLIGIBLE_BYTES = 20_000_000

# Python objects for one row of results.csv and of metrics.csv, while the file is written.
RESULT_ROW_BYTES = 600
CURVE_POINT_BYTES = 400
DEFAULT_POINTS_PER_CURVE = 60
# Weight-sized arrays during training, with those in transit, but without L-BFGS's history.
TRAINING_WEIGHT_COPIES = 12
COPIES_PER_HISTORY_STEP = 4
FINAL_WEIGHT_COPIES = 3
# Arrays of a layer's output size, in the forward and backward passes.
ACTIVATION_COPIES = 6
# The data as read, as encoded and as the first layer's features, and its row indices.
DATA_COPIES = 3
INDEX_BYTES_PER_PATTERN = 60


class _Requirement(NamedTuple):
    byte_count: int
    config_key: str  # the key that an error points at
    subject: str
    hint: str


def check_memory(setup: TrainingSetup, network_count: int, *, retains_networks: bool) -> None:
    """Raise a config error, at the key that costs most, if the job would exceed the memory limit.

    Args:
        setup: one population of the job.
        network_count: the networks of the whole job.
        retains_networks: whether their weights and curves are retained, or only their scores.
    """
    _check_requirements(
        setup.config, _estimate_requirements(setup, network_count, retains_networks)
    )


def check_generated_image_memory(config: Config) -> None:
    """Raise the error of `check_memory` before generating images that could not be trained on."""
    spec = config.experiment.data
    if isinstance(spec, DrawnFaces | DrawnDigits):
        pixel_count = (
            prod(synthetic_faces.IMAGE_SHAPE)
            if isinstance(spec, DrawnFaces)
            else synthetic_digits.SIDE**2
        )
        _check_requirements(config, [_estimate_data(config, spec.patterns, pixel_count)])


def _check_requirements(config: Config, requirements: list[_Requirement]) -> None:
    total = sum(requirement.byte_count for requirement in requirements)
    if total < NEGLIGIBLE_BYTES:
        return
    limit = get_memory_limit()
    if total > USABLE_MEMORY_FRACTION * limit:
        largest = max(requirements)
        raise config.create_error(
            largest.config_key,
            f"{largest.subject} need about {total / 1e9:,.1f} GB of memory, "
            f"and the limit is {limit / 1e9:,.1f} GB. {largest.hint}",
        )


def _estimate_data(config: Config, pattern_count: int, values_per_pattern: int) -> _Requirement:
    item_size = np.dtype(config.experiment.dtype).itemsize
    pattern_bytes = DATA_COPIES * item_size * values_per_pattern + INDEX_BYTES_PER_PATTERN
    return _Requirement(
        byte_count=pattern_count * pattern_bytes,
        config_key="data",
        subject=f"{pattern_count:,} patterns",
        hint="Use fewer, or `dtype: float32`",
    )


def _estimate_requirements(
    setup: TrainingSetup, network_count: int, retains_networks: bool
) -> list[_Requirement]:
    network, training_config = setup.network, setup.training_config
    item_size = np.dtype(setup.config.experiment.dtype).itemsize

    values_per_pattern = prod(setup.encoder.input_shape) + setup.encoder.output_count

    history_length = getattr(training_config.optimizer, "memory", 0)
    weight_copies = TRAINING_WEIGHT_COPIES + COPIES_PER_HISTORY_STEP * history_length
    block_size = min(get_block_size(network), len(setup.splits["train"]))
    activation_count = block_size * sum(
        layer.unit.position_count * (layer.unit.fan_in + ACTIVATION_COPIES * layer.unit.size)
        for layer in network.layers
    )

    result_bytes = network_count * RESULT_ROW_BYTES
    curve_bytes = 0
    if retains_networks:
        result_bytes += network_count * FINAL_WEIGHT_COPIES * item_size * network.weight_count
        if training_config.log_every:
            points_per_curve = training_config.epochs // training_config.log_every
            curve_bytes = network_count * points_per_curve * CURVE_POINT_BYTES
        else:
            logged_count = min(network_count, MAX_LOGGED_NETWORKS)
            result_bytes += logged_count * DEFAULT_POINTS_PER_CURVE * CURVE_POINT_BYTES

    weights = f"{network_count:,} × {network.weight_count:,} weights"
    return [
        _estimate_data(setup.config, len(setup.dataset), values_per_pattern),
        _Requirement(
            byte_count=item_size * (weight_copies * network.weight_count + activation_count),
            config_key="architecture",
            subject=weights,
            hint="Use smaller layers, `dtype: float32` or `optimizer: adam`",
        ),
        _Requirement(result_bytes, "repeats", weights, "Train fewer networks"),
        _Requirement(curve_bytes, "training.log_every", "the learning curves", "Log less often"),
    ]
