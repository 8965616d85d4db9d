"""Rules for `architecture`."""

from nnlab.config import schema
from nnlab.config.rules.base import (
    RuleViolation,
    Violations,
    check_component_options,
    create_no_effect_violation,
)
from nnlab.engine import ERRORS, UNITS

# The fields that apply to every unit. The others must be in the unit's `options`.
_COMMON_LAYER_FIELDS = ("unit", "size", "activation", "direct", "bias", "dropout")


def check_layers(experiment: schema.Experiment) -> Violations:
    layers = experiment.architecture or []
    for index, layer in enumerate(layers):
        key = f"architecture.{index}"
        unit_key = f"{key}.unit"
        unit = UNITS[layer.unit]
        yield from check_component_options(layer, unit_key, _COMMON_LAYER_FIELDS, UNITS)
        if layer.size is None and index < len(layers) - 1:
            yield RuleViolation(f"{key}.size", "is required: only the last layer's has a default")
        if not unit.has_activation and layer.activation not in (None, "linear"):
            reason = f"a {layer.unit} unit has no activation"
            yield create_no_effect_violation(f"{key}.activation", reason, unit_key)
        if layer.activation == "softmax" and layer.size == 1:
            message = "softmax over one unit is always 1. Use sigmoid, or more units"
            yield RuleViolation(f"{key}.activation", message, (f"{key}.size",))
        if layer.bias is False and unit.bias_name != "bias":
            reason = f"a {layer.unit} unit has no bias"
            yield create_no_effect_violation(f"{key}.bias", reason, unit_key)
        if layer.pooling and unit.shares_weights and not isinstance(layer.pool, int):
            reason = "it needs the side of the blocks, as in `pool: 2`"
            yield create_no_effect_violation(f"{key}.pooling", reason, f"{key}.pool")
        if layer.orders and layer.terms:
            reason = "the terms are already listed"
            yield create_no_effect_violation(f"{key}.orders", reason, f"{key}.terms")
        if layer.orders and len(set(layer.orders)) < len(layer.orders):
            yield RuleViolation(f"{key}.orders", f"lists an order twice: {layer.orders}")
        if layer.direct and index == 0:
            reason = "the first layer has no previous layer to skip"
            yield create_no_effect_violation(f"{key}.direct", reason)
        elif layer.direct and unit.shares_weights:
            reason = f"{layer.unit} windows cannot cover two layers at once"
            yield create_no_effect_violation(f"{key}.direct", reason, unit_key)
        if index > 0:
            yield from _check_layer_inputs(layers, index)


def _check_layer_inputs(layers: list[schema.Layer], index: int) -> Violations:
    """Check that the layers before `layers[index]` produce inputs that it can use."""
    layer = layers[index]
    previous_layer = layers[index - 1]
    key = f"architecture.{index}.unit"
    has_positions = UNITS[previous_layer.unit].shares_weights and not isinstance(
        previous_layer.pool, str
    )
    if UNITS[layer.unit].shares_weights and not has_positions:
        message = (
            f"{layer.unit} needs positions to slide over, but the previous layer outputs none. "
            "Put shared layers first, with `pool: mean` or `max` only on the last of them"
        )
        yield RuleViolation(key, message, (f"architecture.{index - 1}.unit",))
    if layer.unit != "product":
        return
    for source_index in reversed(range(index)):
        if layers[source_index].activation == "relu":
            message = (
                f"a product unit takes logarithms, but the relu of layer {source_index} gives "
                "zeros. Use sigmoid or tanh there"
            )
            yield RuleViolation(key, message)
        if layers[source_index].dropout:
            message = (
                f"a product unit takes logarithms, but the dropout of layer {source_index} gives "
                "zeros. Remove that dropout"
            )
            yield RuleViolation(key, message)
        if not layers[source_index + 1].direct:
            break


def check_dropout(experiment: schema.Experiment) -> Violations:
    layers = experiment.architecture
    if layers and layers[-1].dropout:
        message = "would set the network's outputs to 0. Put it on a hidden layer"
        yield RuleViolation(f"architecture.{len(layers) - 1}.dropout", message)


def check_output_layer(experiment: schema.Experiment) -> Violations:
    supported_activations = ERRORS[experiment.error].activations if experiment.error else None
    if not supported_activations or not experiment.architecture:
        return
    layer = experiment.architecture[-1]
    unit = UNITS[layer.unit]
    if unit.shares_weights:
        actual = f"a {layer.unit} layer. End with a summing layer"
    elif not unit.has_activation:
        actual = f"a {layer.unit} unit. End with a summing layer"
    elif layer.activation not in (None, *supported_activations):
        actual = f"{layer.activation}. Change the last activation"
    else:
        return
    expected = " or ".join(supported_activations)
    message = f"{experiment.error} needs {expected} outputs, not {actual}, or use `error: squared`"
    yield RuleViolation("error", message)
