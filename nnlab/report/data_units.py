"""Weights converted to the data's own units, wherever the preprocessing is a linear map."""

from typing import NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.report.network_model import NetworkModel

# If conversion magnifies some weights this many times more than others, sizes drawn on one scale
# say more about the columns' units than about the network.
MAX_MAGNIFICATION_RATIO = 20

DATA_UNITS_NOTE = "Weights are in the data's own units."
SCALED_NOTE = "Weights apply to the scaled data, not to its own units."


class LayerWeights(NamedTuple):
    weights: Array  # (units, fan_in)
    bias: Array | None  # (units,); None if the layer has none, or has another parameter instead
    note: str  # a sentence that states the units; empty if scaling does not affect the layer

    @property
    def max_magnitude(self) -> float:
        bias = 0.0 if self.bias is None else np.abs(self.bias).max()
        return float(max(np.abs(self.weights).max(), bias))


def has_comparable_units(model: NetworkModel) -> bool:
    """Return whether weights in the data's own units can be drawn on one scale."""
    scale, offset = model.encoder.input_scale, model.encoder.input_offset
    magnifications = np.abs([*np.ravel(scale[scale != 0]), 1 + np.abs(offset).max()])
    return bool(magnifications.max() <= MAX_MAGNIFICATION_RATIO * magnifications.min())


def get_layer_weights(
    model: NetworkModel, weights: Array, *, convert: bool | None = None
) -> list[LayerWeights]:
    """Split one network's flat weights into layers.

    Args:
        model: The architecture and preprocessing.
        weights: (weights,).
        convert: Whether to use the data's own units where the map to them is linear. By default,
            they are used if `has_comparable_units`.
    """
    if convert is None:
        convert = has_comparable_units(model)
    arrays = model.network.to_named_arrays(weights[None])
    layers = []
    receives_inputs = True
    for index, spec in enumerate(model.layers):
        receives_inputs = index == 0 or (receives_inputs and spec.direct)
        scales_inputs = receives_inputs and model.rescales_inputs
        is_linear_output = index == len(model.layers) - 1 and spec.activation in (None, "linear")
        scales_outputs = is_linear_output and model.rescales_targets
        matrix = arrays[f"layer{index}.weights"][0]
        matrix = matrix.reshape(len(matrix), -1)
        bias = arrays.get(f"layer{index}.bias")
        bias = None if bias is None else bias[0]
        note = SCALED_NOTE if scales_inputs or scales_outputs else ""
        is_linear_map = spec.unit == "sum" and (model.encoder.is_affine or not scales_inputs)
        if note and convert and is_linear_map and bias is not None:
            if scales_inputs:
                matrix, bias = _fold_input_scaling(model, matrix, bias)
            if scales_outputs:
                matrix = matrix / model.encoder.target_scale[:, None]
                bias = model.encoder.inverse_transform_targets(bias)
            note = DATA_UNITS_NOTE
        if bias is not None and not model.network.layers[index].has_bias and not bias.any():
            bias = None
        layers.append(LayerWeights(matrix, bias, note))
    return layers


def _fold_input_scaling(model: NetworkModel, matrix: Array, bias: Array) -> tuple[Array, Array]:
    """Use w·(x·scale + offset) + b = (w·scale)·x + (b + w·offset). Inputs are the last columns."""
    encoder = model.encoder
    scale = np.broadcast_to(encoder.input_scale, encoder.input_shape).ravel()
    offset = np.broadcast_to(encoder.input_offset, encoder.input_shape).ravel()
    hidden_part, input_part = np.split(matrix, [matrix.shape[1] - len(scale)], axis=1)
    return np.hstack([hidden_part, input_part * scale]), bias + input_part @ offset
