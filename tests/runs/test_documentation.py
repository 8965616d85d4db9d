"""docs/run-format.md names everything that a run stores, and is right about what it omits."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nnlab

pytestmark = [
    pytest.mark.usefixtures("isolated_directory"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "fixtures" / "format_1" / "data"
TABLE = {"kind": "table", "path": str(DATA / "table.csv")}
MODEL = {
    "architecture": [{"size": 2}, {"unit": "sum"}],
    "backend": "numpy",
    "training": {"epochs": 1},
}
# The page's spelling of each family of names.
GENERIC_NAMES = {
    r"^validation\.": "",
    r"^(train|validation|test)_(?!mean)": "<split>_",
    r"layer\d+": "layerN",
    r"^p_.*": "p_<class>",
}


def list_stored_names(directory):
    for path in directory.iterdir():
        yield path.name + "/" if path.is_dir() else path.name
        if path.suffix == ".csv":
            yield from pd.read_csv(path).columns
        elif path.suffix == ".npz":
            with np.load(path) as archive:
                yield from archive.files
        elif path.suffix == ".json":
            content = json.loads(path.read_text())
            yield from content
            for section in content.values():
                if isinstance(section, dict):
                    yield from section


@pytest.mark.parametrize(
    ("train", "sections"),
    [
        (nnlab.train, {"data": TABLE | {"target": "label"}}),
        (nnlab.train, {"data": TABLE | {"target": "visits"}}),
        (nnlab.train, {"data": {"kind": "images", "path": str(DATA / "images")}}),
        (nnlab.train, {"data": "function", "hyperparameters": {"mu": 1}}),
        (nnlab.sweep, {"data": "parity", "sweep": {"grid": {"gamma": [0, 1]}}}),
    ],
)
def test_page_names_every_stored_file_and_key(train, sections):
    page = (ROOT / "docs" / "run-format.md").read_text(encoding="utf-8")
    names = set(list_stored_names(train(MODEL | sections).path))
    for pattern, replacement in GENERIC_NAMES.items():
        names = {re.sub(pattern, replacement, name) for name in names}
    assert {name for name in names if f"`{name}`" not in page} == set()


def test_ignored_column_of_frame_is_in_no_file():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=40), "y": rng.normal(size=40)})
    frame["patient_id"] = [f"secret-{index}" for index in range(40)]
    run = nnlab.train(MODEL, {"data.ignore": "patient_id"}, data=frame, target="y")
    assert pd.read_parquet(run.path / "data.parquet")["patient_id"].isna().all()
    for path in Path().rglob("*.*"):
        for encoding in ("utf-8", "utf-32-le"):
            assert "secret-".encode(encoding) not in path.read_bytes(), path
