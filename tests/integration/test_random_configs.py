"""Over random valid configs, results.csv, `predict` and the ONNX export agree."""

import random
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import nnlab
from nnlab.config import load_config
from nnlab.data import load_dataset
from nnlab.engine import ACTIVATIONS, OPTIMIZERS

onnxruntime = pytest.importorskip("onnxruntime", reason="needs onnxruntime")

PATTERN_COUNT = 60


@dataclass
class Problem:
    data: dict[str, Any]  # the config's section
    source: Any  # the argument of `predict`
    onnx_inputs: dict[str, np.ndarray]
    targets: np.ndarray
    position_axes: str = ""  # "image" or "time", if a sliding window applies


def create_targets(choose, rng):
    kind = choose(["binary", "classes", "counts", "values"])
    if kind in ("binary", "classes"):
        names = np.array(["ash", "elm", "oak"][: 2 if kind == "binary" else 3])
        return rng.permutation(np.resize(names, PATTERN_COUNT)), "classification"
    if kind == "counts":
        return rng.poisson(rng.exponential(5, PATTERN_COUNT)).astype(float), "regression"
    return rng.normal(900, 70, PATTERN_COUNT), "regression"


def create_numbers(rng):
    """Return a column with an outlier, one with a heavy tail, and one with a gap around 0."""
    x = rng.normal(3, 8, (PATTERN_COUNT, 3))
    x[rng.integers(PATTERN_COUNT), 0] = 5000
    x[:, 1] = rng.lognormal(0, 3, PATTERN_COUNT)
    x[rng.integers(PATTERN_COUNT), 2] = 1e-3
    return x


def create_boolean_problem(choose, rng):
    bits = np.array(list(product([0, 1], repeat=4)))
    x = choose([bits, 2 * bits - 1])
    data = {"kind": "parity", "bits": 4, "inputs": choose(["plus_minus", "zero_one"])}
    return Problem(data, x, {"x": x}, (1 - bits.sum(axis=1) % 2).astype(str))


def create_array_problem(choose, rng):
    x = create_numbers(rng)
    t, task = create_targets(choose, rng)
    np.savez("data.npz", x=x, t=t)
    return Problem({"kind": "arrays", "path": "data.npz", "task": task}, x, {"x": x}, t)


def create_image_array_problem(choose, rng):
    shape = choose([(6, 7), (6, 7, 2), (3, 6, 7)])
    x = rng.integers(1, 256, (PATTERN_COUNT, *shape)).astype(choose([np.uint8, float]))
    t, task = create_targets(choose, rng)
    np.savez("data.npz", x=x, t=t)
    data = {"kind": "arrays", "path": "data.npz", "task": task, "blur": choose([None, 0.8])}
    return Problem(data, x, {"x": x}, t, "image")


def create_image_directory_problem(choose, rng):
    pixels = rng.integers(1, 256, (30, *choose([(6, 7), (6, 7, 3)])), dtype=np.uint8)
    t = np.repeat(["ash", "elm", "oak"], 10)
    for index, name in enumerate(t):
        Path("images", name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels[index]).save(f"images/{name}/{index}.png")
    data = {"kind": "images", "path": "images", "blur": choose([None, 1.5])}
    x = choose([pixels, pixels / np.float32(255)])
    return Problem(data, choose(["images", x]), {"x": x}, t, "image")


def create_table_problem(choose, rng):
    x = create_numbers(rng)
    t, task = create_targets(choose, rng)
    towns = np.resize(["Bern", "Chur", "Sion"], PATTERN_COUNT)
    frame = pd.DataFrame(x, columns=list("abc")).assign(town=towns, y=t)
    frame.to_csv("data.csv", index=False)
    data = {"kind": "table", "path": "data.csv", "target": "y", "task": task}
    features = np.c_[x, towns[:, None] == ["Bern", "Chur", "Sion"]]
    return Problem(data, choose(["data.csv", frame]), {"x": features}, t)


def create_sequence_problem(choose, rng):
    t, task = create_targets(choose, rng)
    frames = choose([None, 7, 13])
    lengths = rng.integers(7, 11, PATTERN_COUNT) if frames is None else np.full(PATTERN_COUNT, 10)
    x = rng.normal(5, 3, (PATTERN_COUNT, 10, 2))
    x[0, 0, 0] = 4000
    sequences, positions = np.nonzero(np.arange(10) < lengths[:, None])
    frame = pd.DataFrame(x[sequences, positions], columns=["a", "b"])
    frame.assign(word=sequences, y=t[sequences]).to_csv("data.csv", index=False)
    data = {"kind": "table", "path": "data.csv", "target": "y", "task": task}
    data |= {"sequence": "word", "frames": frames}
    return Problem(data, "data.csv", {"x": x, "lengths": lengths}, t, "time")


PROBLEMS = [
    create_boolean_problem,
    create_array_problem,
    create_image_array_problem,
    create_image_directory_problem,
    create_table_problem,
    create_sequence_problem,
]


def draw_architecture(choose, problem):
    def draw_activation():
        return {"activation": choose(sorted(set(ACTIVATIONS) - {"softmax"}))}

    has_unequal_lengths = problem.position_axes == "time" and not problem.data["frames"]
    if has_unequal_lengths or (problem.position_axes and choose([True, False])):
        layer = {"unit": "conv" if problem.position_axes == "image" else "time_delay"}
        layer |= {"size": 3, "window": choose([2, 3])}
        poolings = [{"pool": "mean"}, {"pool": "max"}]
        if not has_unequal_lengths:
            layer["padding"] = choose([None, 1])
            poolings += [{}, {"stride": 2}, {"pool": 2}, {"pool": 2, "pooling": "max"}]
        return [layer | choose(poolings) | draw_activation(), {}]
    units = ["sum", "radial"]
    if not problem.position_axes:
        units += ["sigma_pi", "embedding"] + ["product"] * (problem.data["scale"] == "auto")
    layer = {"unit": choose(units), "size": 3}
    if layer["unit"] in ("sum", "sigma_pi"):
        layer |= draw_activation() | choose([{}, {"bias": False}])
    return [layer, {"direct": choose([True, False])}]


def draw_config(choose, problem):
    problem.data["scale"] = choose(["auto", "auto", "robust", "standard"])
    if problem.targets.dtype.kind == "U":
        problem.data["class_weights"] = choose([None, None, "balanced"])
        problem.data["targets"] = choose([None, None, [0.1, 0.9]])
    config = {
        "data": problem.data,
        "repeats": choose([1, 2]),
        "dtype": choose(["float64", "float64", "float32"]),
        "backend": "numpy",
        "training": {"epochs": 3},
    }
    if choose(range(6)) == 0:
        return config  # the default model
    config["architecture"] = draw_architecture(choose, problem)
    config["optimizer"] = choose(sorted(OPTIMIZERS))
    config["hyperparameters"] = {"gamma": choose([0, 0.01])}
    if config["optimizer"] in ("gradient_descent", "adam"):
        config["hyperparameters"]["eta"] = 1e-3
        config["training"]["update"] = choose(["batch", 8])
        config["training"]["schedule"] = choose([None, {"kind": "cosine", "warmup": 0.3}])
        config["architecture"][0]["dropout"] = choose([None, 0.2])
        if problem.position_axes == "image":
            config["training"]["augment"] = choose([None, {"shift": 1, "flip": "both"}])
    return config


def run_onnx(run, problem, dtype):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(run.export("model.onnx"), options)
    inputs = problem.onnx_inputs | {"x": problem.onnx_inputs["x"].astype(dtype)}
    return session.run(None, {entry.name: inputs[entry.name] for entry in session.get_inputs()})


def assert_outputs_agree(config, problem):
    run = nnlab.train(config, out="run", jobs=1)
    tolerance = 1e-6 if config["dtype"] == "float64" else 5e-3
    is_classification = problem.targets.dtype.kind == "U"

    splits = load_dataset(load_config(config).experiment.data).splits
    split = "test" if "test" in splits else "train"
    rows = splits[split]
    last_network = len(run.results) - 1
    predictions = run.predict(problem.source, network=last_network)["prediction"].to_numpy()[rows]
    scores = run.results.iloc[last_network]
    if is_classification:
        accuracy = np.mean(predictions.astype(str) == problem.targets[rows])
        assert scores[f"{split}_accuracy"] == pytest.approx(accuracy, abs=1e-5)
    else:
        rmse = np.sqrt(np.mean((predictions - problem.targets[rows]) ** 2))
        assert scores[f"{split}_rmse"] == pytest.approx(rmse, rel=max(tolerance, 1e-5))

    expected = run.predict(problem.source)
    expected = expected.filter(regex="^p_" if is_classification else "^prediction").to_numpy()
    actual = run_onnx(run, problem, config["dtype"])[-1]
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(36))
def test_results_predict_and_onnx_agree(seed):
    choose = random.Random(seed).choice
    problem = PROBLEMS[seed % len(PROBLEMS)](choose, np.random.default_rng(seed))
    assert_outputs_agree(draw_config(choose, problem), problem)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("backend", ["span", "compiled"])
def test_results_predict_and_onnx_agree_on_other_backends(backend):
    if backend == "compiled":
        pytest.importorskip("llvmlite", reason="needs the fast extra")
    create_problem = create_image_array_problem if backend == "span" else create_table_problem
    problem = create_problem(random.Random(0).choice, np.random.default_rng(0))
    config = {
        "data": problem.data | {"scale": "robust"},
        "dtype": "float64",
        "backend": backend,
        "architecture": [{"size": 3}, {}],
        "hyperparameters": {"eta": 0.01},
        "training": {"epochs": 3, "update": "batch", "stop": "never"},
    }
    assert_outputs_agree(config, problem)
