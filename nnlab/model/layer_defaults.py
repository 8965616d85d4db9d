"""The activations, error function and target encoding that suit the data."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, isfinite
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.config import Config, schema
from nnlab.data import Dataset, Encoder, EncodingSpec, fit_encoder
from nnlab.engine import ACTIVATIONS, ERRORS, UNITS
from nnlab.engine.units.embedding import DEFAULT_BIN_COUNT, Embedding, fit_knots

# Regression targets keep this fraction of a bounded output's range clear at each end.
SATURATION_MARGIN = 0.1
RANGE_TOLERANCE = 1e-6
MAX_KNOT_SAMPLE_SIZE = 20_000


def fill_layer_defaults(config: Config, dataset: Dataset, rows: Array) -> list[schema.Layer]:
    """Return the layers, each with its activation. The last may still lack its size."""
    *hidden_layers, output_layer = config.experiment.architecture or _get_default_layers(
        dataset, config.experiment.hidden
    )
    layers = [_fill_activation(layer, "sigmoid") for layer in hidden_layers]
    output_activation = _select_output_activation(config, dataset, rows)
    return [*layers, _fill_activation(output_layer, output_activation)]


def _get_default_layers(dataset: Dataset, hidden_sizes: list[int] | None) -> list[schema.Layer]:
    if hidden_sizes is None:
        hidden_sizes = [32 if dataset.sequence or dataset.image_shape else 16]
    layers = [schema.Layer.model_construct(size=size, activation="tanh") for size in hidden_sizes]
    if dataset.sequence and layers:
        layers[0] = layers[0].model_copy(update={"unit": "time_delay", "pool": "mean"})
    return [*layers, schema.Layer.model_construct()]


def create_output_layer(dataset: Dataset) -> dict[str, Any]:
    """Return a default model's last layer, as it is written in a config."""
    return {"unit": "sum", "activation": "softmax"} if _is_multiclass(dataset) else {"unit": "sum"}


def _is_multiclass(dataset: Dataset) -> bool:
    return dataset.exclusive and len(dataset.classes or ()) > 2


def _fill_activation(layer: schema.Layer, activation: str) -> schema.Layer:
    if layer.activation or not UNITS[layer.unit].has_activation:
        return layer
    return layer.model_copy(update={"activation": activation})


def _select_output_activation(config: Config, dataset: Dataset, rows: Array) -> str:
    required = _get_required_activations(config)
    activation = required[0] if required else _select_activation_for_range(dataset, rows)
    allows_softmax = not required or "softmax" in required
    is_default = not config.experiment.architecture
    if activation == "sigmoid" and _is_multiclass(dataset) and allows_softmax and is_default:
        return "softmax"
    return activation


def _select_activation_for_range(dataset: Dataset, rows: Array) -> str:
    """Return an output activation whose range covers the targets that are not rescaled."""
    if dataset.values is None:
        targets = np.array(dataset.spec.targets or dataset.target_levels or (0, 1))
    elif dataset.has_raw_targets or dataset.spec.scale == "none":
        targets = dataset.values[rows]
    else:
        return "linear"
    if targets.min() >= 0 and targets.max() <= 1:
        return "sigmoid"
    if dataset.values is None and np.abs(targets).max() <= 1:
        return "tanh"
    return "linear"


def _get_required_activations(config: Config) -> tuple[str, ...] | None:
    return ERRORS[config.experiment.error or "squared"].activations


def select_default_error(output_layer: schema.Layer, dataset: Dataset) -> str:
    """Return `cross_entropy` for classification where the output allows it, else `squared`."""
    allows_cross_entropy = (
        output_layer.activation in (ERRORS["cross_entropy"].activations or ())
        and not UNITS[output_layer.unit].shares_weights
    )
    return "cross_entropy" if dataset.task == "classes" and allows_cross_entropy else "squared"


def _get_output_bounds(output_layer: schema.Layer) -> tuple[float, float]:
    if output_layer.activation is None:
        return UNITS[output_layer.unit].bounds
    activation = ACTIVATIONS[output_layer.activation]
    return activation.low, activation.high


def fit_encoder_for_layers(
    config: Config, layers: Sequence[schema.Layer], dataset: Dataset, rows: Array
) -> Encoder:
    """Fit an encoder on `rows` that suits the first layer's unit and the last layer's range."""
    output_layer = layers[-1]
    low, high = _get_output_bounds(output_layer)
    is_softmax = output_layer.activation == "softmax"
    value_range = None
    if dataset.task == "values" and (is_softmax or _get_required_activations(config)):
        # The targets are probabilities, which scaling would falsify.
        dataset = replace(dataset, has_raw_targets=True)
    elif isfinite(low):
        width = high - low if isfinite(high) else 1.0
        value_range = (low + SATURATION_MARGIN * width, low + (1 - SATURATION_MARGIN) * width)
    spec = EncodingSpec(
        first_unit=layers[0].unit,
        levels=(-1.0 if low < 0 else 0.0, 1.0),
        one_output=not is_softmax and output_layer.size != 2,
        value_range=value_range,
    )
    encoder = fit_encoder(dataset, rows, spec)
    if encoder.knots is not None or not issubclass(UNITS[layers[0].unit], Embedding):
        return encoder
    sample = _sample_rows_by_weight(dataset, rows)
    x = encoder.encode(dataset, sample, float).x[0].reshape(len(sample), -1)
    return replace(encoder, knots=fit_knots(x, layers[0].bins or DEFAULT_BIN_COUNT))


def _sample_rows_by_weight(dataset: Dataset, rows: Array) -> Array:
    """Return an even sample of `rows`, in which a row of weight n counts as n rows."""
    weights = np.ones(len(rows)) if dataset.weights is None else dataset.weights[rows]
    cumulative = np.cumsum(weights)
    total = cumulative[-1]
    if (weights % 1).any():
        positions = np.linspace(0, total, min(len(rows), MAX_KNOT_SAMPLE_SIZE), endpoint=False)
    else:
        positions = np.arange(0, total, ceil(total / MAX_KNOT_SAMPLE_SIZE))
    return rows[np.searchsorted(cumulative, positions, side="right")]


def check_target_range(config: Config, layers: Sequence[schema.Layer], targets: Array) -> None:
    """Raise a config error if the last layer's range does not cover the encoded targets."""
    output_layer = layers[-1]
    low, high = _get_output_bounds(output_layer)
    minimum, maximum = targets.min(), targets.max()
    if minimum >= low - RANGE_TOLERANCE and maximum <= high + RANGE_TOLERANCE:
        return
    if _get_required_activations(config):
        raise config.create_error(
            "error",
            f"{config.experiment.error} needs targets from {low:g} to {high:g}, but they run from "
            f"{minimum:g} to {maximum:g}. Use `error: squared`, or other targets",
        )
    raise config.create_error(
        f"architecture.{len(layers) - 1}.activation",
        f"a {output_layer.activation or output_layer.unit} output lies between {low:g} and "
        f"{high:g}, so it cannot reach targets from {minimum:g} to {maximum:g}. "
        "End with `{unit: sum, activation: linear}`",
    )
