"""Translating an experiment into a `KernelSpec`, and the limits of what a kernel can train."""

from itertools import pairwise
from math import prod

import numpy as np

from nnlab.engine.backends.base import ExecutionPlan
from nnlab.engine.backends.compiled import target
from nnlab.engine.backends.compiled.sizes import round_up
from nnlab.engine.backends.compiled.spec import KernelSpec, LayerKind, LayerSpec, WindowSpec
from nnlab.engine.built_ins import get_built_in_name
from nnlab.engine.network import Layer
from nnlab.engine.objective import Objective
from nnlab.engine.training.config import TrainingConfig
from nnlab.engine.units.convolution import SlidingWindowUnit

# The loss is unrolled over the output units.
MAX_OUTPUTS = 128
# A pattern's values and slopes share the registers.
MAX_DIRECTIONS = 6
# Offsets within a block are 32-bit integers.
MAX_VALUES_PER_PATTERN = 16_000_000

# Their features are computed with NumPy, so no delta can pass back through them.
_FIRST_LAYER_UNITS = ("sigma_pi", "product", "embedding")
_ANY_LAYER_UNITS = ("sum", "radial", "conv", "time_delay")
_SLOPE_UNITS = ("sum", "sigma_pi")
# All other units are summing units to a kernel.
_LAYER_KINDS: dict[str | None, LayerKind] = {
    "product": "product",
    "radial": "radial",
    "embedding": "embedding",
}


def get_unsupported_reason(training_config: TrainingConfig, train: Objective) -> str | None:
    """Return why no kernel can train the experiment, or None if one can."""
    network = training_config.network
    *hidden_layers, last_layer = layers = network.layers
    unit_names = [get_built_in_name(type(layer.unit)) for layer in layers]
    has_dense_output = unit_names[-1] in _SLOPE_UNITS
    requirements = {
        "built-in units, activations and error functions": (
            all(unit_names)
            and get_built_in_name(training_config.error) is not None
            and all(get_built_in_name(each.activation) == each.activation_name for each in layers)
        ),
        "sigma-pi, product and embedding units in the first layer only": (
            unit_names[0] in _FIRST_LAYER_UNITS + _ANY_LAYER_UNITS
            and all(name in _ANY_LAYER_UNITS for name in unit_names[1:])
        ),
        "convolution or time-delay layers of one kind, before all other layers": all(
            _can_follow(previous, layer) for previous, layer in pairwise(layers)
        ),
        "softmax and cross-entropy on a last layer of summing units only": (
            all(layer.activation_name != "softmax" for layer in hidden_layers)
            and (has_dense_output or last_layer.activation_name != "softmax")
            and (has_dense_output or not train.error.activations)
        ),
        "Adam or fixed-rate gradient descent for dropout and augmentation": (
            has_fused_update(training_config)
            or not (network.has_dropout or training_config.batch_config.augmentation)
        ),
        "dropout on hidden layers other than an embedding only": not (
            last_layer.dropout or (unit_names[0] == "embedding" and layers[0].dropout)
        ),
        f"at most {MAX_OUTPUTS} outputs, from a single position": (
            network.output_count == last_layer.unit.size <= MAX_OUTPUTS
        ),
        f"at most {MAX_VALUES_PER_PATTERN:,} values in the layers for one pattern": (
            sum(map(_count_layer_values, layers)) <= MAX_VALUES_PER_PATTERN
        ),
        f"at most {MAX_DIRECTIONS} tangents, through summing and sigma-pi units only": (
            train.direction_count == 0
            or (train.direction_count <= MAX_DIRECTIONS and set(unit_names) <= {*_SLOPE_UNITS})
        ),
    }
    unmet = next((text for text, is_met in requirements.items() if not is_met), None)
    return f"it needs {unmet}" if unmet else None


def _count_layer_values(layer: Layer) -> int:
    """Count a layer's inputs and net inputs, with the units padded to the widest vector."""
    padded_size = round_up(layer.unit.size, target.AVX512.vector_bytes // 4)
    return prod(layer.unit.input_shape) + layer.unit.position_count * padded_size


def _can_follow(previous: Layer, layer: Layer) -> bool:
    if not isinstance(layer.unit, SlidingWindowUnit):
        return True
    is_grid = len(previous.unit.output_shape) == len(layer.unit.extent) + 1
    return type(previous.unit) is type(layer.unit) and is_grid and not layer.direct


def has_fused_update(training_config: TrainingConfig) -> bool:
    """Return whether the kernel applies the updates, instead of returning gradients."""
    optimizer = training_config.optimizer
    return optimizer.elementwise is not None and get_built_in_name(type(optimizer)) is not None


def create_kernel_spec(
    training_config: TrainingConfig, objective: Objective, plan: ExecutionPlan
) -> KernelSpec:
    """Return the kernel for an experiment that `get_unsupported_reason` accepts."""
    processor = target.detect_processor()
    error_name = get_built_in_name(training_config.error)
    assert processor and error_name
    layers, batch_config = training_config.network.layers, training_config.batch_config
    layer_specs = [_create_layer_spec(layer) for layer in layers]
    if layer_specs[0].kind == "product":
        has_noise = batch_config.input_noise > 0 or batch_config.augmentation is not None
        has_magnitudes = has_noise or bool((np.abs(objective.patterns.x) != 1).any())
        layer_specs[0] = layer_specs[0]._replace(has_magnitudes=has_magnitudes)
    is_fused = has_fused_update(training_config)
    return KernelSpec(
        dtype=objective.patterns.x.dtype.name,
        processor=processor,
        layers=tuple(layer_specs),
        input_count=prod(layers[0].unit.input_shape),
        error=error_name,
        optimizer=training_config.optimizer if is_fused else None,
        batch_size=batch_config.batch_size,
        direction_count=objective.direction_count,
        is_pruned=is_fused and training_config.prune is not None,
        has_schedule=is_fused and training_config.schedule is not None,
        has_pattern_weights=objective.patterns.weights is not None,
        vectorize_networks=plan.vectorize_networks,
        is_sparse=plan.sparse and can_skip_zeros(layer_specs[0]),
        is_threaded=plan.threaded,
    )


def can_vectorize_networks(spec: KernelSpec) -> bool:
    """Return whether all lanes can follow the same addresses, and a record stays small."""
    return not any(
        layer.kind == "embedding" or layer.dropout or layer.window for layer in spec.layers
    )


def can_skip_zeros(first_layer: LayerSpec) -> bool:
    return first_layer.kind == "sum" and first_layer.window is None


def _create_layer_spec(layer: Layer) -> LayerSpec:
    unit = layer.unit
    name = get_built_in_name(type(unit))
    return LayerSpec(
        kind=_LAYER_KINDS.get(name, "sum"),
        fan_in=unit.fan_in,
        size=unit.size,
        activation=layer.activation_name,
        is_direct=layer.direct,
        window=_create_window_spec(unit) if isinstance(unit, SlidingWindowUnit) else None,
        is_decayed=unit.is_decayed,
        has_bias=layer.has_bias,
        dropout=layer.dropout,
        dimension=getattr(unit, "dimension", 1),
    )


def _create_window_spec(unit: SlidingWindowUnit) -> WindowSpec:
    pool_kind = unit.pool if isinstance(unit.pool, str) else unit.pooling
    return WindowSpec(
        extent=tuple(unit.extent),
        channel_count=unit.channels,
        size=unit.window,
        stride=unit.stride,
        padding=unit.padding,
        pool_size=None if isinstance(unit.pool, str) else unit.pool or 1,
        pool_kind="max" if unit.pool and pool_kind == "max" else "mean",
    )
