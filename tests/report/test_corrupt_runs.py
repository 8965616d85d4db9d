"""Reports that include a corrupt or unfinished run."""

import json

import numpy as np
import pytest


def truncate_file(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def update_metadata(run, **fields):
    info = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(info | fields))


def drop_last_row(run):
    rows = (run / "results.csv").read_text().splitlines(keepends=True)
    (run / "results.csv").write_text("".join(rows[:-1]))


@pytest.mark.parametrize(
    ("corrupt_run", "message"),
    [
        (lambda run: truncate_file(run / "run.json"), "run.json cannot be read"),
        (lambda run: truncate_file(run / "evidence.npz"), "evidence.npz cannot be read"),
        (lambda run: (run / "results.csv").write_text(""), "results.csv cannot be read"),
        (lambda run: (run / "results.csv").unlink(), "results.csv is missing"),
        (lambda run: (run / "run.json").unlink(), "it has no run.json"),
        (drop_last_row, "has 4 networks, not 5"),
        (lambda run: update_metadata(run, summary={}), "summary.networks is missing"),
        (lambda run: update_metadata(run, status="running"), "To finish it: nnlab resume"),
        (lambda run: update_metadata(run, format=99), "Upgrade nnlab"),
    ],
)
def test_corrupt_run_is_reported_and_others_are_shown(invoke_cli, copy_run, corrupt_run, message):
    copy_run("circle", "intact")
    run = copy_run("circle", "corrupt")
    corrupt_run(run)
    result = invoke_cli("report", run.parent)
    assert result.exit_code == 0
    assert "Test accuracy" in result.stdout
    assert str(run) in result.stderr
    assert message in result.stderr
    assert invoke_cli("report", run).exit_code == 2


def test_corrupt_weights_omit_only_their_figures(invoke_cli, copy_run, tmp_path):
    run = copy_run("parity-brief")
    truncate_file(run / "weights.npz")
    result = invoke_cli("report", run, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "weights.npz cannot be read" in result.stderr
    assert "weights.npz cannot be read" in page
    assert "Learning curves" in page
    listing = invoke_cli("report", run, copy_run("parity"))
    assert "2 runs" in listing.stdout
    assert "weights.npz cannot be read" in listing.stderr


class FileCreatingPickle:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_reading_run_executes_no_code(invoke_cli, copy_run, tmp_path):
    marker_file = tmp_path / "ran"
    pickled, tagged = copy_run("circle", "pickled"), copy_run("circle", "tagged")
    np.savez(pickled / "evidence.npz", split=np.array([FileCreatingPickle(marker_file)]))
    (tagged / "config.yaml").write_text(f"a: !!python/object/apply:open ['{marker_file}', w]")
    assert invoke_cli("report", pickled, tagged).stderr.count("is damaged") == 2
    assert not marker_file.exists()
