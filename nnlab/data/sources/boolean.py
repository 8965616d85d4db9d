"""The Boolean tasks."""

from dataclasses import replace
from functools import partial

import numpy as np

from nnlab.array_types import Array
from nnlab.config.schema import tasks
from nnlab.data.dataset import Dataset, check_array_size
from nnlab.errors import InputError

# The most bits that are drawn as one int64.
_MAX_INTEGER_BITS = 62


def generate_parity(spec: tasks.Parity) -> Dataset:
    bits = _create_truth_table(spec.bits)
    return _create_dataset(spec, f"{spec.bits}-bit parity", bits, bits.sum(axis=1) % 2 == 0)


def generate_symmetry(spec: tasks.Symmetry) -> Dataset:
    bits = _create_truth_table(spec.bits)
    is_symmetric = (bits == bits[:, ::-1]).all(axis=1)
    return _create_dataset(spec, f"{spec.bits}-bit symmetry", bits, is_symmetric)


def generate_multiplexer(spec: tasks.Multiplexer) -> Dataset:
    data_bit_count = 2**spec.address_bits
    bits = _create_truth_table(spec.address_bits + data_bit_count)
    rows = np.arange(len(bits))
    addresses = rows >> data_bit_count
    selected_bits = bits[rows, spec.address_bits + addresses]
    return _create_dataset(spec, f"{bits.shape[1]}-input multiplexer", bits, selected_bits)


def generate_random_patterns(spec: tasks.RandomPatterns) -> Dataset:
    if spec.patterns > 2**spec.bits:
        raise InputError(
            f"data.patterns is {spec.patterns:,}, but {spec.bits} bits make only "
            f"{2**spec.bits:,} distinct patterns."
        )
    check_array_size("These random patterns", spec.patterns * spec.bits)
    example_x, _ = _draw_random_patterns(spec, seed=0, networks=np.zeros(1, int))
    description = f"{spec.patterns} random patterns of {spec.bits} bits"
    dataset = _create_dataset(spec, description, example_x[0] > 0, targets=None)
    return replace(dataset, generate_patterns=partial(_draw_random_patterns, spec))


def generate_boolean_functions(spec: tasks.BooleanFunctions) -> Dataset:
    description = f"Boolean functions of {spec.bits} inputs"
    dataset = _create_dataset(spec, description, _create_truth_table(spec.bits), targets=None)
    return replace(dataset, generate_patterns=partial(_get_function_patterns, dataset.x))


def _draw_random_patterns(
    spec: tasks.RandomPatterns, seed: int, networks: Array
) -> tuple[Array, Array]:
    # The last bit of each pattern is its target.
    bits = np.empty((len(networks), spec.patterns, spec.bits + 1), bool)
    # Patterns whose leading bits are distinct are distinct, whatever the other bits are.
    leading_count = min(spec.bits, _MAX_INTEGER_BITS)
    leading_values = np.empty(bits.shape[:2], np.int64)
    for index, network in enumerate(networks):
        rng = np.random.default_rng(np.random.SeedSequence((spec.seed, seed), spawn_key=[network]))
        leading_values[index] = rng.choice(2**leading_count, spec.patterns, replace=False)
        trailing_bits = bits[index, :, leading_count:]
        trailing_bits[:] = rng.integers(2, size=trailing_bits.shape, dtype=bool)
    bits[..., :leading_count] = _unpack_bits(leading_values, leading_count)
    return _encode_bits(spec, bits[..., :-1]), bits[..., -1].astype(int)


def _get_function_patterns(x: Array, seed: int, networks: Array) -> tuple[Array, Array]:
    """Bit p of a network's index is its target for pattern p."""
    labels = (networks[:, None] >> np.arange(len(x))) & 1
    return np.broadcast_to(x, (len(networks), *x.shape)), labels


def _unpack_bits(numbers: Array, bit_count: int) -> Array:
    """Return the binary digits on a new last axis, the most significant first."""
    bits = np.empty((*numbers.shape, bit_count), bool)
    for index in range(bit_count):
        bits[..., index] = (numbers >> (bit_count - 1 - index)) & 1
    return bits


def _create_truth_table(bit_count: int) -> Array:
    return _unpack_bits(np.arange(2**bit_count), bit_count)


def _encode_bits(spec: tasks.BooleanData, bits: Array) -> Array:
    off = -1 if spec.inputs == "plus_minus" else 0
    return np.where(bits, np.int8(1), np.int8(off))


def _create_dataset(
    spec: tasks.BooleanData, description: str, bits: Array, targets: Array | None
) -> Dataset:
    return Dataset(
        description,
        _encode_bits(spec, bits),
        classes=["0", "1"],
        labels=None if targets is None else targets.astype(int),
        generated=True,
        boolean=True,
        read_options={"inputs": spec.inputs},
    )
