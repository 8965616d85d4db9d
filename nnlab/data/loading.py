"""From the `data` section of a config to a dataset with its splits."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.config.schema.data import Data, Faces, Table
from nnlab.data.dataset import Dataset
from nnlab.data.duplicates import group_copied_rows
from nnlab.data.image_transforms import apply_gaussian_blur, translate_images
from nnlab.data.random_streams import DataStreamId
from nnlab.data.sources import boolean
from nnlab.data.sources.circle import generate_circle
from nnlab.data.sources.cmu_faces import load_faces
from nnlab.data.sources.cmu_faces_download import DownloadCallback, download_faces
from nnlab.data.sources.function import generate_function
from nnlab.data.sources.identity import generate_encoder_task
from nnlab.data.sources.image_directory import load_image_directory
from nnlab.data.sources.inline import load_inline_patterns
from nnlab.data.sources.npz import load_arrays
from nnlab.data.sources.spirals import generate_spirals
from nnlab.data.sources.synthetic_digits import generate_digits
from nnlab.data.sources.synthetic_faces import generate_faces
from nnlab.data.splits import assign_splits
from nnlab.data.tables.sequences import resample_sequences
from nnlab.data.tangents import DEFAULT_SMOOTHING
from nnlab.errors import InputError


def _load_table(spec: Table) -> Dataset:
    # Imported here, so that the other kinds of data start without the table readers.
    from nnlab.data.sources.table import load_table

    return load_table(spec)


# The loader of each `data.kind`, which takes that kind's section.
SOURCES: dict[str, Callable[[Any], Dataset]] = {
    "parity": boolean.generate_parity,
    "symmetry": boolean.generate_symmetry,
    "multiplexer": boolean.generate_multiplexer,
    "random": boolean.generate_random_patterns,
    "boolean_functions": boolean.generate_boolean_functions,
    "circle": generate_circle,
    "encoder": generate_encoder_task,
    "spirals": generate_spirals,
    "function": generate_function,
    "patterns": load_inline_patterns,
    "arrays": load_arrays,
    "faces": load_faces,
    "drawn_faces": generate_faces,
    "drawn_digits": generate_digits,
    "images": load_image_directory,
    "table": _load_table,
}


def infer_data_kind(path: Path) -> str:
    """Return the `data.kind` of a file or directory."""
    if path.is_dir():
        return "images"
    return "arrays" if path.suffix.lower() == ".npz" else "table"


def load_dataset(spec: Data, on_download: DownloadCallback | None = None) -> Dataset:
    """Read or generate a dataset, split it, and apply the transforms that need no fitting.

    Args:
        spec: The `data` section.
        on_download: Receives the progress of a download, if the data needs one.
    """
    if isinstance(spec, Faces) and spec.path is None:
        download_faces(on_download)
    return prepare_dataset(spec, SOURCES[spec.kind](spec))


def prepare_dataset(spec: Data, dataset: Dataset) -> Dataset:
    """Split a dataset that a source has just read, and apply the transforms of `spec`."""
    _check_options(spec, dataset)
    spec = _fill_defaults(spec, dataset)
    blur = getattr(spec, "blur", None)
    frame_count = getattr(spec, "frames", None)
    # These keys are stored in encoder.json.
    read_options = dataset.read_options | {
        "kind": spec.kind,
        "blur": blur,
        "frames": frame_count,
        "picture": dataset.image_shape and list(dataset.image_shape),
        "white": dataset.read_options.get("white") or _get_white_level(spec, dataset),
        "given_levels": dataset.target_levels and list(dataset.target_levels),
    }
    dataset = replace(dataset, spec=spec, read_options=read_options)
    if spec.duplicates == "group" and not dataset.per_network:
        dataset = group_copied_rows(dataset)
    dataset = assign_splits(dataset)
    if max_offset := getattr(spec, "displace", None):
        dataset = _displace_held_out_images(dataset, max_offset)
    if blur:
        x = apply_gaussian_blur(dataset.x, blur, axes=(1, 2))
        dataset = replace(dataset, x=x, source_fingerprint=dataset.fingerprint)
    if frame_count:
        resampled = resample_sequences(dataset, frame_count)
        dataset = replace(resampled, source_fingerprint=dataset.fingerprint)
    return dataset


def _fill_defaults(spec: Data, dataset: Dataset) -> Data:
    """Fill in the unset keys that apply to this data."""
    defaults: dict[str, Any] = {}
    if getattr(spec, "tangents", None):
        defaults["smoothing"] = DEFAULT_SMOOTHING
    if not dataset.generated:
        defaults["duplicates"] = "group"
    if not dataset.boolean and spec.scale in ("auto", "robust"):
        defaults["outliers"] = "auto"
    unset = {key: value for key, value in defaults.items() if getattr(spec, key) is None}
    return spec.model_copy(update=unset)


def _get_white_level(spec: Data, dataset: Dataset) -> int | None:
    """Return the value of a white pixel, or None if it is unknown."""
    if dataset.image_shape is None:
        return None
    if spec.kind not in ("arrays", "table"):
        return 1
    return 255 if dataset.x.dtype == np.uint8 else None


def _check_options(spec: Data, dataset: Dataset) -> None:
    """Raise InputError for a key that does not apply to the data that was read."""
    if spec.targets and dataset.task == "values":
        raise InputError(
            f"data.targets needs classification, but {dataset.description} is a regression task."
        )
    if spec.class_weights and dataset.labels is None:
        raise InputError(
            "data.class_weights needs classification with one fixed class for each pattern, which "
            f"{dataset.description} is not. For a weight on each row, use data.weight."
        )
    tangents = getattr(spec, "tangents", None) or []
    if "time_shift" in tangents and not dataset.sequence:
        raise InputError(f"time_shift needs sequences, and {dataset.description} has none.")
    if getattr(spec, "frames", None) and not dataset.sequence:
        raise InputError("data.frames needs data.sequence, the column that names the sequences.")
    image_options = [f"data.{key}" for key in ("blur", "displace") if getattr(spec, key, None)]
    image_options += [f"the tangent {kind}" for kind in tangents if kind != "time_shift"]
    if image_options and dataset.image_shape is None:
        raise InputError(
            f"{image_options[0]} needs images shaped (patterns, height, width), "
            f"but {dataset.description} is shaped {dataset.x.shape}."
        )


def _displace_held_out_images(dataset: Dataset, max_offset: int) -> Dataset:
    if max_offset >= (side := min(dataset.x.shape[1:3])):
        raise InputError(
            f"data.displace must be less than the shorter image side, {side}; got {max_offset}."
        )
    rng = np.random.default_rng((dataset.spec.seed, DataStreamId.DISPLACEMENT))
    offsets = rng.integers(-max_offset, max_offset + 1, (len(dataset), 2))
    x = dataset.x.copy()
    for name, rows in dataset.splits.items():
        if name != "train":
            x[rows] = translate_images(x[rows], offsets[rows])
    return replace(dataset, x=x)
