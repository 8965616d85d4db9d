import hashlib
import io
import socket
import tarfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import product

import numpy as np
import pytest
from PIL import Image

from nnlab.config import load_config
from nnlab.data import load_dataset
from nnlab.data.sources import cmu_faces_download
from nnlab.errors import InputError

FACES = [
    "_".join(attributes)
    for attributes in product(
        ["ann", "bo", "cy", "di"], ["left", "up"], ["sad"], ["open", "sunglasses"]
    )
]


def create_pgm(first):
    """Like the real files: white is not 255, and the first pixel may look like white space."""
    return b"P5\n32 30\n150\n" + bytes([first, *[75] * 959])


@pytest.fixture
def faces(tmp_path):
    for number, name in enumerate(FACES):
        directory = tmp_path / "faces" / name.split("_")[0]
        directory.mkdir(parents=True, exist_ok=True)
        (directory / f"{name}_4.pgm").write_bytes(create_pgm(9 + 2 * number))
        (directory / f"{name}_4.bad").write_bytes(b"camera fault")
    return tmp_path / "faces"


@pytest.mark.parametrize(
    ("target", "classes"),
    [
        ("pose", ["left", "up"]),
        ("eyes", ["open", "sunglasses"]),
        ("person", ["ann", "bo", "cy", "di"]),
    ],
)
def test_faces_are_labelled_by_file_name_and_match_pillow(load_data, faces, target, classes):
    dataset = load_data("faces", path=str(faces), target=target)
    assert dataset.classes == classes
    assert all(classes[label] in name for label, name in zip(dataset.labels, FACES, strict=True))
    expected = [np.asarray(Image.open(file)) for file in sorted(faces.glob("*/*.pgm"))]
    np.testing.assert_allclose(dataset.x * 255, expected, atol=1e-4)


def test_hold_out_people_keeps_each_person_in_one_split(load_data, faces):
    splits = load_data("faces", path=str(faces), hold_out_people=True).splits
    people = [{FACES[row].split("_")[0] for row in rows} for rows in splits.values()]
    assert [len(each) for each in people] == [2, 1, 1] and len(set.union(*people)) == 4
    with pytest.raises(InputError, match="cannot be recognised"):
        load_data("faces", path=str(faces), hold_out_people=True, target="person")


def test_lists_are_matched_by_name_and_must_be_disjoint(load_data, faces, tmp_path):
    def load_with_lists(**names):
        for split, images in names.items():
            (tmp_path / split).write_text("".join(f"/afs/x/{name}_4.pgm\r\n" for name in images))
        return load_data(
            "faces", path=str(faces), lists={key: str(tmp_path / key) for key in names}
        )

    dataset = load_with_lists(train=FACES[:6], test=FACES[:-3:-1])
    assert {key: len(rows) for key, rows in dataset.splits.items()} == {"train": 6, "test": 2}
    assert dataset.x[dataset.splits["test"], 0, 0] * 150 == pytest.approx([39, 37], abs=0.3)
    with pytest.raises(InputError, match=r"line 1: .* also in the train list"):
        load_with_lists(train=FACES[:6], test=FACES[5:])
    with pytest.raises(InputError, match=r"line 2: .*eve_up_sad_open_4"):
        load_with_lists(train=[FACES[0], "eve_up_sad_open"])


@pytest.mark.parametrize(("resolution", "shape"), [("quarter", (30, 32)), ("half", (60, 64))])
def test_real_faces_load_with_published_lists(load_data, shared_data, resolution, shape):
    names = {"train": "train", "validation": "test1", "test": "test2"}
    lists = {key: str(shared_data / f"faces_lists/all_{name}.list") for key, name in names.items()}
    dataset = load_data(
        "faces", path=str(shared_data / "faces"), resolution=resolution, lists=lists
    )
    assert [len(rows) for rows in dataset.splits.values()] == [277, 139, 208]
    assert dataset.x.shape == (624, *shape)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NNLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


@pytest.fixture
def archive(faces, tmp_path, cache, monkeypatch):
    """A look-alike of the public archive, served on loopback."""
    packed, path = io.BytesIO(), tmp_path / "archive.zip"
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        tar.add(faces, "faces")
    with zipfile.ZipFile(path, "w") as outer:
        outer.writestr("faces.tar.gz", packed.getvalue())
        outer.writestr("faces_4.tar.gz", packed.getvalue())
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(
            cmu_faces_download, "URL", f"http://127.0.0.1:{server.server_port}/{path.name}"
        )
        monkeypatch.setattr(
            cmu_faces_download, "SHA256", hashlib.sha256(path.read_bytes()).hexdigest()
        )
        yield path
        server.shutdown()


def test_download_happens_once_and_reports_progress(load_data, faces, archive):
    progress = []
    spec = load_config({"data": {"kind": "faces"}}).experiment.data
    dataset = load_dataset(spec, on_download=lambda *counts: progress.append(counts))
    assert dataset.fingerprint == load_data("faces", path=str(faces)).fingerprint
    assert progress[-1] == (archive.stat().st_size, archive.stat().st_size)
    archive.unlink()
    assert len(load_data("faces")) == len(FACES)


def test_train_downloads_faces_without_data_path(train_briefly, archive, cache):
    run, _ = train_briefly({"kind": "faces", "target": "eyes"}, architecture=["sigmoid"])
    assert "sunglasses" in (run / "encoder.json").read_text(encoding="utf-8")
    assert len(list((cache / "faces").iterdir())) == len(FACES)


def test_download_with_wrong_checksum_is_discarded(load_data, archive, cache):
    archive.write_bytes(b"something else")
    with pytest.raises(InputError, match="checksum"):
        load_data("faces")
    assert not list(cache.iterdir())


def test_download_failure_names_the_archive_path(load_data, archive, cache, monkeypatch):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        monkeypatch.setattr(
            cmu_faces_download, "URL", f"http://127.0.0.1:{closed_port.getsockname()[1]}/"
        )
        with pytest.raises(InputError) as error:
            load_data("faces")
        assert str(cache / "faces.zip") in str(error.value)
        archive.rename(cache / "faces.zip")
        assert len(load_data("faces")) == len(FACES)
