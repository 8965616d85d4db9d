"""Jobs other than the race's, each at a small and a large size, on generated data."""

from typing import NamedTuple

import numpy as np
import pandas as pd

SIZES = ("small", "large")


class Case(NamedTuple):
    peer: str  # a key of wide_peers.PEERS
    shape: tuple[int, ...]  # of one pattern
    hidden: list[dict]
    small: tuple[int, int, int]  # patterns, networks, epochs
    large: tuple[int, int, int]
    optimizer: str = "gradient_descent"
    batch_size: int | None = None
    dtype: str = "float32"
    error: str = "squared"
    command: str = "train"


def create_tanh_layer(size, **options):
    return {"unit": "sum", "size": size, "activation": "tanh"} | options


SEARCH = {"dtype": "float64", "error": "cross_entropy"}
SMALL_SEARCH, LARGE_SEARCH = (300, 1, 100), (20_000, 2, 300)
CONV = create_tanh_layer(8, unit="conv", window=5, stride=2)
CASES = {
    "float64": Case(
        "jax", (9,), [create_tanh_layer(7)], (100, 10, 500), (200, 300, 2000), dtype="float64"
    ),
    "shuffled pattern updates": Case(
        "jax", (14,), [create_tanh_layer(10)], (300, 1, 50), (1500, 60, 200), batch_size=1
    ),
    "two hidden layers": Case(
        "jax",
        (40,),
        [create_tanh_layer(48), create_tanh_layer(24)],
        (320, 1, 50),
        (12_800, 6, 100),
        batch_size=32,
    ),
    "cross-entropy": Case(
        "jax", (20,), [create_tanh_layer(14)], (200, 4, 300), (3000, 40, 600), error="cross_entropy"
    ),
    "product units by pattern": Case(
        "jax", (7,), [{"unit": "product", "size": 5}], (128, 10, 50), (500, 200, 200), batch_size=1
    ),
    "sigma-pi": Case(
        "jax", (8,), [create_tanh_layer(5, unit="sigma_pi")], (100, 4, 300), (1000, 100, 1000)
    ),
    "radial": Case("jax", (6,), [{"unit": "radial", "size": 20}], (200, 4, 300), (2000, 30, 600)),
    "convolution": Case("jax", (16, 16, 1), [CONV], (100, 1, 100), (1500, 4, 300)),
    "Adam": Case("jax", (60,), [create_tanh_layer(40)], (320, 1, 50), (12_800, 6, 100), "adam", 64),
    "RPROP": Case("jax", (20,), [create_tanh_layer(14)], (200, 4, 300), (3000, 40, 600), "rprop"),
    "L-BFGS": Case(
        "lbfgs", (30,), [create_tanh_layer(20)], SMALL_SEARCH, LARGE_SEARCH, "lbfgs", **SEARCH
    ),
    **{
        name: Case(
            "conjugate_gradient",
            (30,),
            [create_tanh_layer(20)],
            SMALL_SEARCH,
            LARGE_SEARCH,
            optimizer,
            **SEARCH,
        )
        for name, optimizer in [
            ("conjugate gradient", "conjugate_gradient"),
            ("scaled conjugate gradient", "scaled_conjugate_gradient"),
            ("line search", "line_search"),
        ]
    },
    "early stopping": Case(
        "early_stopping",
        (30,),
        [create_tanh_layer(20)],
        (500, 1, 200),
        (30_000, 2, 200),
        "adam",
        200,
        **SEARCH,
    ),
    "table sweep": Case(
        "grid_search",
        (12,),
        [create_tanh_layer(16)],
        (200, 1, 100),
        (4000, 1, 200),
        "lbfgs",
        command="sweep",
        **SEARCH,
    ),
    "loading a table": Case(
        "loading", (20,), [create_tanh_layer(16)], (1000, 1, 0), (100_000, 1, 0), "lbfgs", **SEARCH
    ),
    "predicting": Case(
        "predicting",
        (20,),
        [create_tanh_layer(16)],
        (1000, 1, 3),
        (100_000, 1, 3),
        "lbfgs",
        command="predict",
        **SEARCH,
    ),
    "reporting": Case(
        "", (9,), [create_tanh_layer(7)], (100, 10, 50), (200, 1000, 50), command="report"
    ),
}
TABLE_PEERS = ("grid_search", "loading", "predicting")
GAMMAS = [0.01, 0.03, 0.1, 0.3, 1, 3]
GAMMA, PATIENCE, ALPHA = 0.1, 10, 0.9


def get_learning_rate(case, pattern_count):
    if case.optimizer == "adam":
        return 0.001
    return (
        0.05
        / (case.batch_size or pattern_count)
        / (50 if case.hidden[0]["unit"] == "product" else 1)
    )


def write_data(case, size, directory):
    """Write two noisy classes, separated by a random network."""
    rng, pattern_count = np.random.default_rng(0), getattr(case, size)[0]
    x = rng.normal(size=(pattern_count, *case.shape))
    flat = x.reshape(pattern_count, -1)
    hidden = np.tanh(flat @ rng.normal(size=(flat.shape[1], 6)) * 2 / np.sqrt(flat.shape[1]))
    t = hidden @ rng.normal(size=6) + 0.3 * rng.normal(size=pattern_count) > 0
    if case.hidden[0]["unit"] == "product":
        x = np.sign(x) * np.exp(0.2 * rng.normal(size=x.shape))
    if case.peer not in TABLE_PEERS:
        np.savez(directory / "data.npz", x=x.astype(case.dtype), t=t[:, None].astype(case.dtype))
        return
    frame = pd.DataFrame(flat.round(4)).add_prefix("x")
    frame["colour"] = rng.choice(["red", "green", "blue"], pattern_count)
    frame.assign(label=np.where(t, "yes", "no")).to_csv(directory / "data.csv", index=False)


def create_config(case, size):
    pattern_count, network_count, epochs = getattr(case, size)
    data = {"kind": "arrays", "path": "data.npz", "scale": "none"}
    if case.peer in TABLE_PEERS:
        data = {"kind": "table", "path": "data.csv", "target": "label"}
    experiment = {
        "repeats": network_count,
        "dtype": case.dtype,
        "data": data | {"validation": 0, "test": 0},
        "architecture": [*case.hidden, {"unit": "sum", "activation": "sigmoid"}],
        "error": case.error,
        "optimizer": case.optimizer,
        "init": {"kind": "uniform", "range": 0.3},
        "training": {"epochs": epochs, "stop": "never", "update": case.batch_size or "batch"},
    }
    if case.optimizer in ("gradient_descent", "adam"):
        momentum = {} if case.optimizer == "adam" else {"alpha": ALPHA}
        experiment["hyperparameters"] = {"eta": get_learning_rate(case, pattern_count), **momentum}
    elif case.peer != "jax":
        experiment["hyperparameters"] = {"gamma": GAMMA}
    if case.peer == "early_stopping":
        experiment["data"]["validation"] = 0.1
        experiment["training"] |= {"stop": "validation", "patience": PATIENCE}
    if case.command == "sweep":
        experiment["sweep"] = {"folds": 5, "grid": {"gamma": GAMMAS}}
    return experiment
