"""Data to predict from, read in the form that a run's encoder expects."""

import os
from collections.abc import Sequence
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import Dataset, format_list
from nnlab.data.encoder import Encoder
from nnlab.data.image_transforms import apply_gaussian_blur
from nnlab.data.io.arrays import check_numeric_array, read_array_file
from nnlab.data.io.images import is_image_file, list_visible_files, read_images
from nnlab.data.labels import encode_labels
from nnlab.data.recoding import accepts_byte_pixels, get_source_shape, recode_inputs
from nnlab.data.sources.face_metadata import parse_face_attribute
from nnlab.data.sources.table_inference import get_required_columns, read_table_for_inference
from nnlab.errors import InputError


def read_inference_data(encoder: Encoder, source: Any, keep: Sequence[str] = ()) -> Dataset:
    """Read data to predict from. Every pattern is kept, in its original order.

    Args:
        encoder: The encoder of the run.
        source: A path, a DataFrame or an array.
        keep: Columns of a table to add to the identifiers of the dataset.

    Returns:
        A dataset with the run's task and classes. Its targets may be unknown.
    """
    if isinstance(source, str | os.PathLike):
        dataset = _read_path(encoder, Path(source), keep)
    elif hasattr(source, "columns"):
        dataset = read_table_for_inference(encoder, source, keep)
    else:
        dataset = _read_array(encoder, "The array", source)
    if keep and not dataset.identifiers:
        raise InputError(f"keep names columns of a table, and {dataset.description} is not one.")
    if encoder.features is None:
        dataset = _preprocess_inputs(encoder, dataset)
    return _align_targets(encoder, dataset)


def _read_path(encoder: Encoder, path: Path, keep: Sequence[str]) -> Dataset:
    if not path.exists():
        raise InputError(f"There is no file or directory {path}.")
    if path.is_dir() or is_image_file(path):
        return _read_image_files(encoder, path)
    if path.suffix.lower() in (".npz", ".npy"):
        arrays, _, messages = read_array_file(path)
        dataset = _read_array(encoder, str(path), arrays["x"])
        dataset = replace(dataset, messages=messages + dataset.messages)
        return _attach_targets(encoder, dataset, arrays["t"]) if "t" in arrays else dataset
    return read_table_for_inference(encoder, path, keep)


def _read_array(encoder: Encoder, name: str, x: Any) -> Dataset:
    if encoder.features is None:
        x = np.asarray(x)
        check_numeric_array(x, name)
        return Dataset(name, x[None] if x.shape == get_source_shape(encoder) else x)
    import pandas as pd

    x = np.atleast_2d(x if isinstance(x, np.ndarray) else np.asarray(x, object))
    columns = get_required_columns(encoder)
    if x.shape[1:] != (len(columns),):
        raise InputError(
            f"{name} is shaped {x.shape}, but needs the columns {format_list(columns)}."
        )
    dataset = read_table_for_inference(encoder, pd.DataFrame(x, columns=columns))
    return replace(dataset, description=name)


def _attach_targets(encoder: Encoder, dataset: Dataset, t: Array) -> Dataset:
    has_labels = (
        encoder.task == "classes"
        and t.size == len(dataset)
        and (t.ndim == 1 or not encoder.read_options["given_levels"])
    )
    if (
        not t.ndim
        or len(t) != len(dataset)
        or not (has_labels or t[0].size == encoder.output_count)
    ):
        raise InputError(
            f"{dataset.description}: t is shaped {t.shape}, but x has {len(dataset):,} patterns "
            f"and the run has {encoder.output_count} outputs."
        )
    if has_labels:
        return _attach_labels(encoder, dataset, t.ravel())
    check_numeric_array(t, f"{dataset.description}: t", allow_nan=True)
    return replace(dataset, t=t.reshape(len(t), -1).astype(float))


def _attach_labels(encoder: Encoder, dataset: Dataset, targets: Any) -> Dataset:
    """Attach labels. New classes follow those of the run; an empty name is an unknown label."""
    names, codes = encode_labels(targets)
    classes = list(dict.fromkeys([*(encoder.classes or []), *filter(None, names)]))
    index_of = {name: index for index, name in enumerate(classes)}
    labels = np.array([index_of.get(name, -1) for name in names])[codes]
    return replace(dataset, classes=classes, labels=labels)


def _read_image_files(encoder: Encoder, path: Path) -> Dataset:
    size = encoder.read_options["picture"]
    white_level = encoder.read_options["white"]
    channel_shape = encoder.input_shape[2:]
    if not (size and white_level) or channel_shape not in ((), (1,), (3,)):
        raise InputError(f"The run was not trained on image files, so it cannot read {path}.")
    directory = path if path.is_dir() else path.parent
    all_files = list_visible_files(path) if path.is_dir() else [path]
    files = [file for file in all_files if is_image_file(file)]
    if not files:
        raise InputError(f"{path} has no images.")
    color = channel_shape == (3,)
    x = (
        read_images(files, size, color, rounds_to_8_bits=not encoder.read_options.get("full_depth"))
        * white_level
    )
    if encoder.read_options.get("channels_first"):
        x = np.moveaxis(x.reshape(len(x), *encoder.input_shape), -1, 1)
    skipped = [file.relative_to(directory) for file in all_files if not is_image_file(file)]
    dataset = Dataset(
        str(path),
        x,
        row_names=[file.relative_to(directory).as_posix() for file in files],
        messages=[f"Skipped files that are not images: {format_list(skipped)}."] if skipped else [],
    )
    if encoder.task != "classes" or not encoder.exclusive:
        return dataset
    classes = set(encoder.classes or [])
    directory_name = directory.resolve().name
    targets = []
    for file in files:
        parents = [
            part.strip() for part in (*file.relative_to(directory).parts[:-1], directory_name)
        ]
        parent_class = next((name for name in parents if name in classes), "")
        targets.append(parse_face_attribute(file, encoder.target_names[0]) or parent_class)
    return _attach_labels(encoder, dataset, targets)


def _reshape_inputs(encoder: Encoder, dataset: Dataset) -> Array:
    x, shape = dataset.x, encoder.input_shape
    if encoder.spec.shared_axes == ("time",) and len(shape) > 1 and x.shape[2:] == shape[1:]:
        return x  # sequences may have another length
    if encoder.read_options.get("channels_first") and x.ndim != 3:
        source_shape = get_source_shape(encoder)
        if x.shape[1:] in (source_shape, (prod(shape),)):
            return np.moveaxis(x.reshape(len(x), *source_shape), 1, -1)
    is_reshapable = x.ndim <= 2 or len(shape) == 1 or x.shape[1:3] == shape[:2]
    if x[0].size != prod(shape) or not is_reshapable:
        raise InputError(
            f"{dataset.description} has patterns shaped {x.shape[1:]}, "
            f"but the run needs {get_source_shape(encoder)}."
        )
    return x.reshape(len(x), *shape)


def _preprocess_inputs(encoder: Encoder, dataset: Dataset) -> Dataset:
    """Apply to arrays and images the steps that `load_dataset` applied to the training data."""
    x = _reshape_inputs(encoder, dataset)
    options = encoder.read_options
    messages = list(dataset.messages)
    if "inputs" in options or accepts_byte_pixels(encoder):
        original = x.astype(np.result_type(x, np.float32), copy=False)
        x = recode_inputs(encoder, original)
        if "inputs" not in options and not np.array_equal(x, original):
            messages.append("Read the pixels as running from 0 to 255.")
    if options["blur"]:
        x = apply_gaussian_blur(x, options["blur"], axes=(1, 2))
    return replace(dataset, x=x, messages=messages)


def _align_targets(encoder: Encoder, dataset: Dataset) -> Dataset:
    """Express the targets in the run's terms. A pattern of a new class is not scored."""
    labels, t = dataset.labels, dataset.t
    levels = None
    messages = list(dataset.messages)
    if labels is not None:
        class_count = len(encoder.classes or [])
        if new_classes := (dataset.classes or [])[class_count:]:
            messages.append(
                f"The run has no class {format_list(new_classes)}: such rows are not scored."
            )
        labels = np.where(labels < class_count, labels, -1)
    elif encoder.task == "values":
        t = np.full((len(dataset), encoder.output_count), np.nan) if t is None else t
    elif t is not None:
        off, on = encoder.read_options["given_levels"] or (0, 1)
        levels = (off, on)
        on_mask = t > (off + on) / 2
        t = np.where(np.isnan(t), np.nan, np.where(on_mask, on, off))
        if encoder.exclusive:
            labels = on_mask[:, 0].astype(int) if t.shape[1] == 1 else on_mask.argmax(axis=1)
            labels[np.isnan(t).any(axis=1)] = -1
    elif encoder.exclusive:
        labels = np.full(len(dataset), -1)
    return replace(
        dataset,
        task=encoder.task,
        classes=encoder.classes,
        exclusive=encoder.exclusive,
        target_names=encoder.target_names,
        labels=labels,
        t=t,
        target_levels=levels,
        messages=messages,
    )
