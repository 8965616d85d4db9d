import subprocess
import sys
from pathlib import Path

import numpy as np

DATASETS = Path(__file__).resolve().parents[2] / "datasets"


def test_displace_moves_only_held_out_images(load_npz):
    x = np.zeros((200, 9, 9))
    x[:, 4, 4] = 1
    dataset = load_npz({"x": x, "t": np.arange(200) % 2}, test=0.5, displace=1)
    positions = {
        name: {tuple(position) for position in np.argwhere(dataset.x[rows])[:, 1:]}
        for name, rows in dataset.splits.items()
    }
    assert positions == {"train": {(4, 4)}, "test": {(r, c) for r in (3, 4, 5) for c in (3, 4, 5)}}


def test_fingerprint_depends_on_contents_and_not_on_path(load_data, tmp_path):
    def compute_fingerprint(name, last):
        np.savez(tmp_path / name, x=[[1.0], [2.0], [last]], t=[0, 1, 0])
        return load_data("arrays", path=str(tmp_path / name), validation=0, test=0).fingerprint

    assert (
        compute_fingerprint("a.npz", 3)
        == compute_fingerprint("b.npz", 3)
        != compute_fingerprint("a.npz", 3.001)
    )


def test_load_dataset_imports_no_heavy_library():
    script = f"""
import sys
from nnlab.config import load_config
from nnlab.data import load_dataset
table = dict(kind="table", path={str(DATASETS / "loans.csv")!r}, target="repaid")
for data in [dict(kind="parity"), dict(kind="drawn_digits"), table]:
    load_dataset(load_config(dict(data=data)).experiment.data)
import nnlab.data.sources.npz, nnlab.data.sources.cmu_faces
print(*[name for name in ("pandas", "scipy", "pooch", "PIL") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
