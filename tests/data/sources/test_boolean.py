import pickle
from itertools import product

import numpy as np
import pytest

from nnlab.errors import InputError


@pytest.mark.parametrize(
    ("kind", "keys", "rule"),
    [
        ("parity", {"bits": 5}, lambda on: sum(on) % 2 == 0),
        ("symmetry", {"bits": 6}, lambda on: on[:3] == on[:2:-1]),
        ("multiplexer", {"address_bits": 2}, lambda on: on[2 + 2 * on[0] + on[1]]),
    ],
)
@pytest.mark.parametrize(("inputs", "off"), [("plus_minus", -1), ("zero_one", 0)])
def test_truth_table_matches_its_rule(load_data, fit_and_encode, kind, keys, rule, inputs, off):
    dataset = load_data(kind, inputs=inputs, **keys)
    _, patterns = fit_and_encode(dataset)
    table = list(product([False, True], repeat=dataset.x.shape[1]))
    assert patterns.x[0].tolist() == np.where(table, 1, off).tolist()
    assert patterns.t[0, :, 0].tolist() == [rule(on) for on in table]
    assert list(dataset.splits) == ["train"]


@pytest.mark.parametrize("bits", [5, 70])
def test_random_patterns_are_distinct_and_depend_only_on_network_index(
    load_data, fit_and_encode, bits
):
    dataset = pickle.loads(pickle.dumps(load_data("random", bits=bits, patterns=32)))
    encoder, _ = fit_and_encode(dataset)

    def draw_patterns(networks, seed=0):
        return encoder.encode(dataset, np.arange(32), float, seed=seed, networks=np.array(networks))

    many, alone = draw_patterns(range(40)), draw_patterns([7])
    assert (many.x[7] == alone.x[0]).all() and (many.t[7] == alone.t[0]).all()
    assert all(len(np.unique(x, axis=0)) == 32 for x in many.x)
    assert len(np.unique(many.t, axis=0)) == 40
    assert (draw_patterns([7], seed=1).t != alone.t).any()
    assert abs(many.t.mean() - 0.5) < 0.06 and np.abs(many.x.mean((0, 1))).max() < 0.12


def test_random_pattern_count_above_distinct_count_is_rejected(load_data):
    with pytest.raises(InputError, match=r"8 distinct"):
        load_data("random", bits=3, patterns=9)


def test_boolean_functions_covers_every_function(load_data, fit_and_encode):
    dataset = load_data("boolean_functions", bits=3)
    patterns = fit_and_encode(dataset)[0].encode(
        dataset, np.arange(8), float, networks=np.arange(256)
    )
    assert len(np.unique(patterns.t, axis=0)) == 256
