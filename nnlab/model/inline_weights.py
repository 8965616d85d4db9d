"""`init: {kind: values}`: initial weights that are written in the config itself."""

import numpy as np

from nnlab.array_types import Array
from nnlab.config import Config
from nnlab.engine.network import Network


def build_inline_weights(config: Config, network: Network) -> Array:
    """Return `init.layers` as flat weights (1, weights), or raise a config error."""
    specs = config.experiment.init.layers or []
    if len(specs) != len(network.layers):
        raise config.create_error(
            "init.layers",
            f"must have an entry for each of the {len(network.layers)} layers; got {len(specs)}",
        )
    weights = np.zeros((1, network.weight_count))
    matrices = network.get_layer_matrices(weights)
    for index, (spec, layer, matrix) in enumerate(
        zip(specs, network.layers, matrices, strict=True)
    ):
        unit_count, fan_in = layer.unit.size, layer.unit.fan_in
        row_lengths = [len(row) for row in spec.weights]
        if row_lengths != [fan_in] * unit_count:
            raise config.create_error(
                f"init.layers.{index}.weights",
                f"must have a row for each unit and a value for each input, {unit_count} × "
                f"{fan_in}; got rows of length {row_lengths}",
            )
        if spec.bias is not None and len(spec.bias) != unit_count:
            raise config.create_error(
                f"init.layers.{index}.bias",
                f"must have a value for each unit, {unit_count}; got {len(spec.bias)}",
            )
        if spec.bias is not None and not layer.has_bias:
            raise config.create_error(
                f"init.layers.{index}.bias", f"has no effect: layer {index} has no bias. Remove it"
            )
        matrix[0, :, :-1] = spec.weights
        matrix[0, :, -1] = spec.bias or 0
    return weights
