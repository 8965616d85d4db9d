"""Building the engine's network from the layers of a config."""

from collections.abc import Sequence
from math import prod

from nnlab import limits
from nnlab.array_types import Array
from nnlab.config import schema
from nnlab.data import Encoder
from nnlab.engine import UNITS
from nnlab.engine.network import Layer, Network
from nnlab.engine.units.convolution import SlidingWindowUnit
from nnlab.engine.units.product import Product
from nnlab.errors import InputError

# Keys of a layer that are passed to its unit's constructor as keyword arguments.
UNIT_OPTIONS = ("orders", "terms", "window", "stride", "pool", "pooling", "padding", "bins")


class LayerError(InputError):
    """The layer at `index` does not fit its inputs."""

    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


def build_network(
    specs: Sequence[schema.Layer],
    input_shape: tuple[int, ...],
    output_count: int,
    encoder: Encoder | None = None,
) -> Network:
    """Build a network from layers whose sizes and activations are all set.

    Args:
        specs: The layers, first to last.
        input_shape: The shape of one encoded pattern.
        output_count: The number of outputs that the targets need.
        encoder: Supplies what a first layer needs from the training data: an embedding's knots,
            or a product layer's zero guard.

    Raises:
        LayerError: A layer does not fit its inputs, or the network exceeds the weight limit.
    """
    layers: list[Layer] = []
    shape = input_shape
    weight_count = 0
    for index, spec in enumerate(specs):
        if spec.direct:
            shape = (prod(shape) + prod(layers[-1].unit.input_shape),)
        layer = _build_layer(index, spec, shape, encoder if index == 0 else None)
        layers.append(layer)
        shape = layer.unit.output_shape
        weight_count += layer.weight_count
        if weight_count > limits.MAX_WEIGHTS:
            raise LayerError(
                index,
                f"the network would have {weight_count:,} weights or more, and the limit is "
                f"{limits.MAX_WEIGHTS:,}. Use smaller layers",
            )
    if prod(shape) != output_count:
        raise LayerError(
            len(specs) - 1,
            f"the last layer has {prod(shape):,} outputs, but the targets need {output_count}. "
            "Leave out its `size`, or add an output layer: `{unit: sum}`",
        )
    return Network(layers)


def _build_layer(
    index: int, spec: schema.Layer, input_shape: tuple[int, ...], encoder: Encoder | None
) -> Layer:
    options = {name: value for name in UNIT_OPTIONS if (value := getattr(spec, name))}
    if encoder is not None and encoder.knots is not None:
        options["knots"] = encoder.knots
    try:
        unit = UNITS[spec.unit](input_shape, spec.size or 0, **options, **(spec.options or {}))
    except InputError as error:
        raise LayerError(index, str(error)) from error
    if encoder is not None and isinstance(unit, Product):
        unit.zero_guard = encoder.input_transform.zero_guard
    return Layer(
        unit,
        activation_name=spec.activation or "linear",
        direct=spec.direct,
        has_bias=spec.bias is not False,
        dropout=spec.dropout or 0.0,
    )


def check_lengths(network: Network, lengths: Array | None) -> None:
    """Check that sequences of unequal length each fill a window, and are pooled over time.

    Args:
        network: The network that will read the sequences.
        lengths: Each sequence's frame count, or None if all are equal.
    """
    for index, layer in enumerate(network.layers):
        if lengths is None:
            return
        unit = layer.unit
        if not isinstance(unit, SlidingWindowUnit) or unit.axes != ("time",):
            raise LayerError(
                max(index - 1, 0),
                "the sequences differ in length, so the network must begin with time_delay "
                "layers, the last of them with `pool: mean` or `max`. Or give them one length with "
                "`data.frames`",
            )
        if index + 1 < len(network.layers) and network.layers[index + 1].direct:
            raise LayerError(index + 1, "`direct` needs sequences of one length. Remove it")
        if unit.padding:
            raise LayerError(index, "`padding` needs sequences of one length. Remove it")
        output_lengths = unit.get_output_lengths(lengths)
        has_empty_output = output_lengths is not None and output_lengths.min() < 1
        if lengths.min() < unit.window or has_empty_output:
            raise LayerError(
                index,
                f"the shortest sequence has only {lengths.min()} frames at this layer, too few "
                f"for a window of {unit.window}. Use a smaller `window`, or longer sequences",
            )
        lengths = output_lengths


def fill_unit_options(spec: schema.Layer, layer: Layer) -> schema.Layer:
    """Return `spec` with the defaults that its unit's constructor applied."""
    options = {}
    for name in layer.unit.options:
        if name not in UNIT_OPTIONS or (name == "orders" and spec.terms):
            continue
        if name in ("pooling", "padding"):
            continue  # their defaults mean that the feature is off
        # A plugin's unit need not keep its options as attributes.
        value = getattr(layer.unit, name, getattr(spec, name))
        options[name] = list(value) if isinstance(value, tuple) else value
    return spec.model_copy(update=options)
