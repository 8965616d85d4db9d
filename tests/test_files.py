"""The guard on output paths, and atomic writes."""

from pathlib import Path

import pytest

from nnlab.errors import InputError
from nnlab.files import check_output_path, open_atomic


@pytest.fixture(autouse=True)
def create_files(isolated_directory):
    Path("run/figures").mkdir(parents=True)
    for name in ("data.csv", "old.HTML", "run/run.json", "run/config.yaml", "run/figures/a.html"):
        Path(name).write_text("original")


@pytest.mark.parametrize("name", ["new.html", "new", "old.HTML", "run/new.html"])
def test_output_path_accepts_new_file_or_same_type(name):
    assert check_output_path(Path(name), ".html") is None


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("data.csv", r"is not a \.html file"),
        ("run/config.yaml", r"is not a \.html file"),
        ("run/figures/a.html", "is inside the run"),
        ("run", "is a directory"),
    ],
)
def test_output_path_rejects_other_type_or_file_in_run(name, message):
    with pytest.raises(InputError, match=message):
        check_output_path(Path(name), ".html")


def test_failed_atomic_write_keeps_original():
    with pytest.raises(KeyboardInterrupt), open_atomic(Path("data.csv")) as file:
        file.write(b"partial")
        raise KeyboardInterrupt
    assert Path("data.csv").read_text() == "original"
    assert not list(Path().glob(".*"))
