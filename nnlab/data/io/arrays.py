"""Reading .npz and .npy files, under the array names that common libraries use."""

import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np

from nnlab import limits
from nnlab.array_types import Array
from nnlab.data.dataset import SPLITS, check_array_size, format_list
from nnlab.data.splits import SPLIT_SPELLINGS
from nnlab.errors import InputError

# The accepted names of each array, in order of preference and in any letter case.
ARRAY_NAMES = {
    "x": ("x", "inputs", "input", "features", "images", "data", "arr_0"),
    "t": ("t", "y", "targets", "target", "labels", "label", "arr_1"),
    "weights": ("weights", "sample_weight"),
    "tangents": ("tangents",),
    "slopes": ("slopes",),
}
_SAVE_HINT = "Save it with numpy.savez(path, x=inputs, t=targets)"


class ArrayFile(NamedTuple):
    arrays: dict[str, Array]  # by the keys of ARRAY_NAMES, with the splits concatenated
    splits: dict[str, Array]  # row indices, if the file has an array for each split
    messages: list[str]


def read_array_file(path: Path) -> ArrayFile:
    """Read the arrays that nnlab uses from an .npz file. An .npy file holds only `x`."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            check_array_size(str(path), loaded.size)
            return ArrayFile({"x": np.array(loaded)}, splits={}, messages=[])
        with loaded, ZipFile(path) as archive:
            max_bytes = 8 * limits.MAX_DATA_VALUES
            if sum(entry.file_size for entry in archive.infolist()) > max_bytes:
                raise InputError(f"{path} decompresses to over {max_bytes:,} bytes, the limit.")
            return _select_arrays(loaded, path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, EOFError, MemoryError, BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is not a valid .npz file of numbers or text (Python objects are not read). "
            f"{_SAVE_HINT}, and labels with astype(str)."
        ) from error


def _select_arrays(stored: Mapping[str, Array], path: Path) -> ArrayFile:
    keys_by_split = {split: _find_keys(list(stored), split) for split in (None, *SPLITS)}
    keys_by_split = {split: keys for split, keys in keys_by_split.items() if "x" in keys}
    if not keys_by_split:
        raise InputError(f"{path} has no array 'x', only {format_list(stored)}. {_SAVE_HINT}.")
    if keys := keys_by_split.get(None):
        renamed = [f"{key!r} as {role}" for role, key in keys.items() if key != role]
        messages = [f"Read the array {', and '.join(renamed)}."] if renamed else []
        return ArrayFile({role: stored[key] for role, key in keys.items()}, {}, messages)

    parts = {
        str(split): {role: np.atleast_1d(stored[key]) for role, key in keys.items()}
        for split, keys in keys_by_split.items()
    }
    first_split, first_part = next(iter(parts.items()))
    expected = {role: array.shape[1:] for role, array in first_part.items()}
    splits = {}
    start = 0
    for split, part in parts.items():
        row_count = len(part["x"])
        shapes = {role: array.shape for role, array in part.items()}
        if shapes != {role: (row_count, *shape) for role, shape in expected.items()}:
            raise InputError(
                f"{path}: the {split} arrays are shaped {shapes}. Expected equally many patterns "
                f"in each, shaped like those of the {first_split} split: {expected}."
            )
        splits[split] = np.arange(start, start + row_count)
        start += row_count
    arrays = {role: np.concatenate([part[role] for part in parts.values()]) for role in expected}
    names = ", ".join(key for keys in keys_by_split.values() for key in keys.values())
    return ArrayFile(arrays, splits, [f"Read the arrays {names}, in that order."])


def _find_keys(keys: list[str], split: str | None) -> dict[str, str]:
    """Return the key of each array of a split, such as x_train or train_images, or of no split."""
    spellings = "|".join(name for name, meaning in SPLIT_SPELLINGS.items() if meaning == split)
    result = {}
    for role, names in ARRAY_NAMES.items():
        for name in names:
            pattern = f"{name}_?({spellings})|({spellings})_?{name}" if split else name
            if matches := [key for key in keys if re.fullmatch(pattern, key, re.IGNORECASE)]:
                result[role] = name if name in matches else matches[0]
                break
    return result


def check_numeric_array(array: Array, location: str, *, allow_nan: bool = False) -> None:
    """Raise InputError, prefixed with `location`, unless `array` holds finite real numbers."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"{location} must hold numbers, not {array.dtype}.")
    if not array.ndim or not array.size:
        raise InputError(f"{location} has no patterns: its shape is {array.shape}.")
    check_array_size(location, array.size)
    if array.dtype.kind != "f":
        return
    invalid_mask = np.isinf(array) if allow_nan else ~np.isfinite(array)
    if invalid_mask.any():
        index = np.unravel_index(invalid_mask.argmax(), array.shape)
        raise InputError(
            f"{location} has {array[index]} in pattern {index[0]} (counting from 0). "
            "Replace or remove it; a table may have missing inputs."
        )
