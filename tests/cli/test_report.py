"""The encoding of `nnlab report`'s output."""

import csv
import io


def test_csv_is_utf8_on_cp1252_stdout(invoke_cli, run_process, write_config):
    file = write_config(data="parity", name="模型", epochs=1)
    assert invoke_cli("train", file, "--out", "runs/模型").exit_code == 0
    result = run_process("report", "--format", "csv", env={"PYTHONIOENCODING": "cp1252"})
    (row,) = csv.DictReader(io.StringIO(result.stdout))
    assert "模型" in row.values()
    assert "?" not in result.stdout
