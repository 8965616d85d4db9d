"""The bytes of a table file: decompressed, and as UTF-8."""

import codecs
import io
import zlib
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import BadZipFile, ZipFile

from nnlab import limits
from nnlab.data.dataset import format_list
from nnlab.errors import InputError

_ZIP_MAGIC = b"PK\x03\x04"
_XLS_MAGIC = b"\xd0\xcf\x11\xe0"
_COMPRESSION_MODULES = {b"\x1f\x8b": "gzip", b"BZh91AY": "bz2", b"\xfd7zXZ": "lzma"}
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".data", ".arff", ".parquet", ".xlsx", ".xls", ".ods")


def check_file_size(path: Path, size: int) -> None:
    if size > limits.MAX_TABLE_BYTES:
        raise InputError(
            f"{path} holds more than the limit of {limits.MAX_TABLE_BYTES:,} bytes. "
            "Use fewer rows, or save the numbers as an .npz file."
        )


def is_workbook(content: bytes) -> bool:
    """Return whether the result of `read_uncompressed_bytes` is a workbook."""
    return content.startswith((_ZIP_MAGIC, _XLS_MAGIC))


def read_uncompressed_bytes(path: Path) -> bytes:
    """Read a file, or the table inside a gzip, bzip2, xz or zip file."""
    from lzma import LZMAError

    try:
        check_file_size(path, path.stat().st_size)
        content = path.read_bytes()
        for magic, module in _COMPRESSION_MODULES.items():
            if content.startswith(magic):
                content = _read_limited(import_module(module).open(io.BytesIO(content)), path)
        return _extract_table(content, path) if content.startswith(_ZIP_MAGIC) else content
    except (OSError, EOFError, RuntimeError, BadZipFile, LZMAError, zlib.error) as error:
        reason = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise InputError(f"Cannot read {path}: {reason}.") from error


def _read_limited(file: IO[bytes], path: Path) -> bytes:
    blocks = []
    size = 0
    with file:
        while block := file.read(2**24):
            size += len(block)
            check_file_size(path, size)
            blocks.append(block)
    return b"".join(blocks)


def _extract_table(content: bytes, path: Path, *, is_nested: bool = False) -> bytes:
    """Return the one table in a zip archive. A workbook is a zip too, and is returned whole."""
    archive = ZipFile(io.BytesIO(content))
    if _WORKBOOK_MEMBERS & set(archive.namelist()):
        check_file_size(path, sum(member.file_size for member in archive.infolist()))
        return content
    names = [member.filename for member in archive.infolist() if not member.is_dir()]
    names = [name for name in names if not PurePosixPath(name).name.startswith(".")]
    tables = [name for name in names if name.lower().endswith(_TABLE_SUFFIXES)] or names
    if len(tables) != 1 or is_nested:
        raise InputError(
            f"{path} must contain exactly one table, but has {format_list(names) or 'no files'}. "
            "Extract the one to read."
        )
    content = _read_limited(archive.open(tables[0]), path)
    if content.startswith(_ZIP_MAGIC):
        return _extract_table(content, path, is_nested=True)
    return content


def convert_to_utf8(
    content: bytes, name: str, encoding: str | None = None, *, prefer_utf8: bool = False
) -> tuple[bytes, str | None]:
    """Re-encode text as UTF-8 without a byte-order mark.

    Args:
        content: Text in `encoding`, UTF-8, Windows-1252, or what a byte-order mark names.
        name: The file, for error messages.
        encoding: The value of `data.encoding`.
        prefer_utf8: Whether `encoding` applies only to text that is not valid UTF-8.

    Returns:
        The UTF-8 bytes, and the encoding that was used unless it is a Unicode encoding.
    """
    if encoding is not None and not prefer_utf8:
        try:
            return content.decode(encoding).removeprefix("\ufeff").encode(), encoding
        except (LookupError, UnicodeError) as error:
            raise InputError(f"data.encoding: cannot decode {name}: {error}.") from error
    if content.isascii():  # ASCII is UTF-8 already.
        return content, None
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(content, user_encodings=["utf-8", encoding or "windows-1252"])
    used = decoded.original_encoding or "utf-8"
    is_unicode = codecs.lookup(used).name.startswith("utf")
    return (decoded.unicode_markup or "").encode(), None if is_unicode else used


def read_text(path: Path) -> str:
    return convert_to_utf8(read_uncompressed_bytes(path), str(path))[0].decode()
