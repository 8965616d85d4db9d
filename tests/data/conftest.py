import csv
import io
import json
from itertools import count

import numpy as np
import pytest
import yaml

from nnlab.config import load_config
from nnlab.data import EncodingSpec, fit_encoder, load_dataset


@pytest.fixture(scope="session")
def load_data():
    def load(kind, **keys):
        return load_dataset(load_config({"data": {"kind": kind, **keys}}).experiment.data)

    return load


@pytest.fixture
def load_csv(tmp_path, load_data):
    """A dataset from the text of a CSV file, whose target is y unless another is named."""

    def load(text, encoding="utf-8", **keys):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(encoding))
        return load_data(
            "table", path=str(path), **{"target": "y", "validation": 0, "test": 0} | keys
        )

    return load


@pytest.fixture
def load_npz(tmp_path, load_data):
    def load(contents, **keys):
        np.savez(tmp_path / "data.npz", **contents)
        return load_data(
            "arrays", path=str(tmp_path / "data.npz"), **{"validation": 0, "test": 0} | keys
        )

    return load


@pytest.fixture(scope="session")
def fit_and_encode():
    """The encoder that is fitted on the training split, and every pattern as it encodes them."""

    def encode(dataset, unit="sum", **coding):
        encoder = fit_encoder(dataset, dataset.splits["train"], EncodingSpec(unit, **coding))
        return encoder, encoder.encode(dataset, np.arange(len(dataset)), float, tangents=True)

    return encode


@pytest.fixture
def train_briefly(tmp_path, invoke_cli):
    """Train briefly through the command, and return the run's directory and its run.json."""
    numbers = count()

    def train(data, **sections):
        directory = tmp_path / f"run{next(numbers)}"
        config = directory.with_suffix(".yaml")
        config.write_text(yaml.safe_dump({"data": data, "training": {"epochs": 60}} | sections))
        result = invoke_cli("train", config, "--out", directory)
        assert result.exit_code == 0, result.stderr
        return directory, json.loads((directory / "run.json").read_text(encoding="utf-8"))

    return train


@pytest.fixture(scope="session")
def predict_rows(invoke_cli):
    def predict(run, file):
        result = invoke_cli("predict", run, file)
        assert result.exit_code == 0, result.stderr
        return list(csv.DictReader(io.StringIO(result.stdout))), " ".join(result.stderr.split())

    return predict


@pytest.fixture
def rng():
    return np.random.default_rng(0)
