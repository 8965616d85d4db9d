"""Downloading the CMU Face Images, once, into the user's cache."""

import tarfile
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZipFile

from nnlab.cache import get_cache_directory
from nnlab.data.sources.face_metadata import FILE_NAME
from nnlab.errors import InputError

URL = "https://archive.ics.uci.edu/static/public/124/cmu+face+images.zip"
SHA256 = "01a8b6cc58ac2f825f72abd6cf2b393df067c6529d96f7a90b22dede71b142cc"

# Receives the number of bytes so far, and the total or 0 if that is unknown.
type DownloadCallback = Callable[[int, int], None]


class _ProgressAdapter:
    """Forwards pooch's progress-bar protocol to a callback."""

    def __init__(self, callback: DownloadCallback) -> None:
        self.callback = callback
        self.received = 0
        self.total = 0  # set by pooch

    def update(self, byte_count: int) -> None:
        self.received += byte_count
        self.callback(min(self.received, self.total or self.received), self.total)

    def reset(self) -> None:
        self.received = 0

    def close(self) -> None:
        pass


def download_faces(on_download: DownloadCallback | None = None) -> Path:
    """Return the cached directory of images, downloading and extracting it if it is absent."""
    directory = get_cache_directory() / "faces"
    if directory.is_dir() and any(directory.iterdir()):
        return directory
    try:
        _extract_images(_fetch_archive(directory.parent, on_download), directory)
    except (OSError, ValueError) as error:
        # pooch raises ValueError for a wrong checksum.
        cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        raise InputError(
            f"Could not download the CMU Face Images ({cause}). Fetch {URL} yourself, and "
            f"either save it as {directory.with_suffix('.zip')} or extract the archives inside it "
            "and set data.path to that directory. With no network, `kind: drawn_faces` gives "
            "generated faces."
        ) from error
    return directory


def _fetch_archive(cache_directory: Path, on_download: DownloadCallback | None) -> Path:
    import pooch

    progress = _ProgressAdapter(on_download) if on_download else False
    downloader = pooch.HTTPDownloader(progressbar=progress, chunk_size=65536)
    logger = pooch.get_logger()
    previous_level = logger.level
    logger.setLevel("WARNING")
    try:
        path = pooch.retrieve(URL, SHA256, "faces.zip", cache_directory, downloader=downloader)
    finally:
        logger.setLevel(previous_level)
    return Path(path)


def _iterate_members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield each file in the zip archive, and in the tar archives that it contains."""
    with ZipFile(archive) as outer:
        for name in outer.namelist():
            with outer.open(name) as file:
                if not name.endswith((".tar", ".tar.gz", ".tgz")):
                    yield name, file
                    continue
                with tarfile.open(fileobj=file, mode="r|*") as inner:
                    for member in inner:
                        if member.isfile() and (content := inner.extractfile(member)):
                            yield member.name, content


def _extract_images(archive: Path, directory: Path) -> None:
    """Create `directory` atomically, with the images of the archive."""
    with tempfile.TemporaryDirectory(dir=directory.parent) as temporary_directory:
        extracted = Path(temporary_directory, "faces")
        extracted.mkdir()
        for name, content in _iterate_members(archive):
            if match := FILE_NAME.fullmatch(PurePosixPath(name).name):
                (extracted / match[0]).write_bytes(content.read())
        try:
            extracted.replace(directory)
        except OSError:
            if not directory.is_dir():  # otherwise a concurrent run has just extracted it
                raise
