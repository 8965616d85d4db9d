"""The generated docs."""

import json
import re
from pathlib import Path

import pytest
import yaml

from nnlab.config import dump_config
from nnlab.config.reference import generate_files

DOCS = Path(__file__).parents[2] / "docs"


def test_generated_files_are_current():
    for path, text in generate_files(DOCS).items():
        assert path.read_text("utf-8") == text, "run: python -m nnlab.config.reference docs"


@pytest.mark.parametrize("page", ["config.md", "methods.md"])
def test_documented_examples_load(load_text, page):
    examples = re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert examples
    for example in examples:
        assert not any("unused" in message for message in load_text(example).messages)


def test_json_schema_accepts_shorthands_and_rejects_errors(load_text):
    jsonschema = pytest.importorskip("jsonschema", reason="needs jsonschema")
    validator = jsonschema.Draft7Validator(json.loads((DOCS / "nnlab.schema.json").read_bytes()))
    validator.check_schema(validator.schema)
    text = """
data: parity
architecture: [{unit: tanh, size: 2}, product]
optimizer: adam
hyperparameters: {η: 0.1}
init: uniform
batch_size: 8
loss: squared
training: {restart: true, noise: null}
sweep: {folds: validation, grid: {gamma: [0, 1], eta: {low: 1, high: 2}}}
"""
    valid = yaml.safe_load(text)
    validator.validate(valid)
    validator.validate(yaml.safe_load(dump_config(load_text(text).experiment)))
    for change in (
        {"data": "table"},
        {"data": {"bits": 3}},
        {"repeats": 0},
        {"epoch": 1},
        {"lr": 0},
        {"layers": 3},
    ):
        assert not validator.is_valid(valid | change)
