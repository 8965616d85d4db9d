"""A kernel writes through raw pointers, so its offsets must be unique and in bounds."""

from math import prod

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from nnlab.engine.backends.compiled import target
from nnlab.engine.backends.compiled.memory_layout import MemoryLayout
from nnlab.engine.backends.compiled.spec import KernelSpec, LayerSpec, WindowSpec
from nnlab.engine.optimizers.adam import Adam


@st.composite
def draw_window_layers(draw):
    """Return up to two sliding-window layers, and the counts of their inputs and outputs."""
    extent = draw(st.lists(st.integers(4, 12), min_size=1, max_size=2))
    channel_count = draw(st.integers(1, 3))
    input_count = prod(extent) * channel_count
    layers = []
    for _ in range(draw(st.integers(1, 2))):
        side = draw(st.integers(1, min(*extent, 3)))
        stride, padding = draw(st.integers(1, 2)), draw(st.integers(0, 1))
        grid = [(length + 2 * padding - side) // stride + 1 for length in extent]
        window = WindowSpec(
            extent=tuple(extent),
            channel_count=channel_count,
            size=side,
            stride=stride,
            padding=padding,
            pool_size=draw(st.integers(1, min(*grid, 2))),
            pool_kind=draw(st.sampled_from(["mean", "max"])),
        )
        size = draw(st.integers(1, 20))
        layers.append(LayerSpec("sum", side ** len(extent) * channel_count, size, window=window))
        extent, channel_count = [length // window.pool_size for length in grid], size
    return layers, input_count, prod(extent) * channel_count


@st.composite
def draw_kernel_spec(draw):
    has_windows = draw(st.booleans())
    if has_windows:
        layers, input_count, fan_in = draw(draw_window_layers())
    else:
        layers = []
        input_count = fan_in = draw(st.integers(1, 150))
    for index in range(draw(st.integers(1, 3))):
        is_direct = index > 0 and draw(st.booleans())
        layer = LayerSpec(
            kind="sum",
            fan_in=fan_in + (layers[-1].fan_in if is_direct else 0),
            size=draw(st.integers(1, 70)),
            is_direct=is_direct,
            dropout=draw(st.sampled_from([0.0, 0.5])),
        )
        layers.append(layer)
        fan_in = layer.size
    mode = "units" if has_windows else draw(st.sampled_from(["units", "networks", "sparse"]))
    return KernelSpec(
        dtype=draw(st.sampled_from(["float32", "float64"])),
        processor=draw(st.sampled_from([target.AVX2, target.AVX512, target.NEON])),
        layers=tuple(layers),
        input_count=input_count,
        optimizer=draw(st.sampled_from([None, Adam()])),
        batch_size=draw(st.sampled_from([None, 1, 2, 17, 200])),
        direction_count=0 if has_windows else draw(st.sampled_from([0, 0, 1, 6])),
        vectorize_networks=mode == "networks",
        is_sparse=mode == "sparse",
    )


def assert_unique_and_in_bounds(offsets, size):
    assert len(np.unique(offsets)) == len(offsets)
    assert offsets.min() >= 0 and offsets.max() < size


@given(draw_kernel_spec())
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
def test_offsets_are_unique_and_in_bounds(spec):
    layout = MemoryLayout(spec)
    assert len(layout.weight_offsets) == sum(each.size * (each.fan_in + 1) for each in spec.layers)
    assert_unique_and_in_bounds(layout.weight_offsets, layout.array_stride)
    arrays_end = layout.arrays_offset + len(layout.signature.array_names) * layout.array_stride
    assert arrays_end <= layout.records_offset
    assert layout.records_offset + layout.block_size * layout.pattern_stride <= layout.slot_count

    record = layout.record
    written = [
        field.record_index * record.stride + field.offset + np.arange(field.width)
        for field in record.fields.values()
    ]
    for layer, signals in zip(spec.layers, record.layers, strict=True):
        outputs = (signals.output_offsets[:, None] + np.arange(signals.padded_size)).ravel()
        net = signals.net_offset + np.arange(signals.position_offsets.size * signals.padded_size)
        written += [outputs, outputs + record.gradient_shift, net]
        if layer.dropout:
            written.append(signals.mask_offset + np.arange(len(outputs)))
    assert_unique_and_in_bounds(np.concatenate(written), layout.pattern_stride)

    for index, signals in enumerate(record.layers[1:], start=1):
        assert len(np.unique(signals.input_offsets)) == spec.layers[index].fan_in
        read = signals.position_offsets.reshape(-1, 1) + signals.input_offsets
        assert read.min() >= 0 and read.max() < record.output_ranges[index - 1].stop
