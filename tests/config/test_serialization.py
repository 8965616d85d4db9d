"""Round trips of random valid configs through YAML and built-in values."""

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from nnlab.config import config_to_dict, dump_config, load_config

# Text that YAML 1.1 or 1.2 would read as another type, and arbitrary text.
texts = st.sampled_from(
    [
        "no",
        "on",
        "null",
        "~",
        "010",
        "1e3",
        "0x1f",
        "1:30",
        ".inf",
        "2024-01-02",
        "<<",
        "a: b",
        " a",
    ]
) | st.text(min_size=1, max_size=8)
fractions = st.floats(0, 1, exclude_max=True)
positive_numbers = st.floats(1e-30, 1e30)
counts = st.integers(1, 10_000)


def build_section(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


data_sections = build_section(
    {"kind": st.just("table"), "path": st.just("ü #1.csv"), "target": texts},
    ignore=texts | st.lists(texts, max_size=3),
    types=st.dictionaries(texts, st.sampled_from(["number", "category"]), max_size=2),
    test=fractions,
) | build_section({"kind": st.just("parity")}, bits=st.integers(1, 22))
layers = build_section({"size": counts}, unit=st.sampled_from(["sum", "tanh", "product", "radial"]))
grids = build_section(
    gamma=st.lists(positive_numbers, min_size=1, max_size=3, unique=True),
    eta=st.just({"low": 1e-3, "high": 1}),
)
configs = build_section(
    {"data": data_sections},
    name=texts,
    seed=st.integers(0, 2**63 - 1),
    architecture=st.lists(layers, max_size=3).map(lambda hidden: [*hidden, {"unit": "sum"}]),
    optimizer=st.sampled_from(["gradient_descent", "adam"]),
    hyperparameters=build_section(eta=positive_numbers, gamma=positive_numbers, epsilon=fractions),
    training=build_section(
        update=st.sampled_from(["batch", "pattern"]) | counts,
        shuffle=st.booleans(),
        restart=st.booleans(),
        stages=st.lists(
            build_section({"epochs": counts}, classes=st.lists(texts, min_size=1, max_size=2)),
            max_size=2,
        ),
    ),
    sweep=build_section(grid=grids, folds=st.just("leave_one_out") | st.integers(2, 10)),
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(values=configs)
def test_config_round_trip_preserves_experiment(tmp_path_factory, values):
    experiment = load_config(values).experiment
    assert load_config(config_to_dict(experiment)).experiment == experiment

    path = tmp_path_factory.getbasetemp() / "round_trip.yaml"
    path.write_text(dump_config(experiment), encoding="utf-8")
    reloaded = load_config(path).experiment
    assert dump_config(reloaded) == dump_config(experiment)
    assert config_to_dict(reloaded)["data"] == config_to_dict(experiment)["data"]
    assert yaml.safe_load(path.read_bytes())["name"] == values.get("name", "experiment")
