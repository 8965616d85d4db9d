"""No command replaces a file of another type, or a file inside a run."""

import shutil
from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "fixtures" / "format_1"


@pytest.fixture(autouse=True)
def create_files(isolated_directory):
    shutil.copy(STORED / "data" / "table.csv", "data.csv")
    shutil.copytree(STORED / "finished" / "arrays", "run")
    for name in ("page.html", "movie.gif", "model.onnx", "network.png"):
        Path("run", name).write_text("original")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "run", "--html", "data.csv"], "is not a .html file"),
        (["report", "run", "--html", "run/weights.npz"], "is not a .html file"),
        (["report", "run", "--html", "run/page.html"], "is inside the run"),
        (["report", "run", "--animate", "data.csv"], ".gif"),
        (["report", "run", "--animate", "run/movie.gif"], "is inside the run"),
        (["report", "run", "--figures", "data.csv"], "data.csv"),
        (["report", "run", "--figures", "run"], "is inside the run"),
        (["export", "run", "data.csv"], ".onnx"),
        (["export", "run", "run/model.onnx"], "is inside the run"),
        (["init", "data.csv", "--target", "label", "--out", "data.csv"], "is not a .yaml file"),
        (["init", "--example", "xor", "--out", "run/config.yaml"], "is inside the run"),
    ],
)
def test_protected_file_is_not_replaced(invoke_cli, arguments, message):
    if arguments[0] == "export":
        pytest.importorskip("onnx")
    original_contents = {path: path.read_bytes() for path in Path().rglob("*.*")}
    result = invoke_cli(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert {path: path.read_bytes() for path in original_contents} == original_contents
