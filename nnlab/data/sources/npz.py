"""`kind: arrays`: patterns in an .npz file."""

from dataclasses import replace
from math import prod

import numpy as np

from nnlab.array_types import Array
from nnlab.config.schema.data import Arrays
from nnlab.data.dataset import Dataset
from nnlab.data.io.arrays import check_numeric_array, read_array_file
from nnlab.data.label_types import get_array_label_type
from nnlab.data.labels import (
    are_class_labels,
    assign_indicator_classes,
    check_classes,
    encode_labels,
    infer_task,
)
from nnlab.errors import InputError

# Gray, gray with alpha, RGB or RGBA.
_MAX_IMAGE_CHANNELS = 4
# 2-D targets whose largest magnitude lies in this range are learned unscaled.
_MIN_UNSCALED_MAGNITUDE = 0.01
_MAX_UNSCALED_MAGNITUDE = 10.0


def load_arrays(spec: Arrays) -> Dataset:
    file = read_array_file(spec.path)
    dataset = build_array_dataset(file.arrays, spec, str(spec.path))
    return replace(
        dataset,
        description=spec.path.name,
        splits=file.splits,
        messages=file.messages + dataset.messages,
    )


def build_array_dataset(arrays: dict[str, Array], spec: Arrays, name: str) -> Dataset:
    """Build a dataset, without splits.

    Args:
        arrays: `x` and `t`, and optionally `weights`, `tangents` and `slopes`.
        spec: The `data` section. Its path is not used.
        name: What messages call the data.
    """
    x = arrays["x"]
    check_numeric_array(x, f"{name}: x")
    if "t" not in arrays:
        raise InputError(f"{name} has no targets. Save numpy.savez(path, x=inputs, t=targets).")
    t = arrays["t"]
    if t.ndim not in (1, 2) or len(t) != len(x):
        raise InputError(
            f"{name}: t is shaped {t.shape}, but x has {len(x):,} patterns, "
            f"so it must be ({len(x)},) or ({len(x)}, outputs)."
        )
    is_sequence = x.ndim in (2, 3) and "time_shift" in (spec.tangents or [])
    dataset = Dataset(name, x[:, None] if x.ndim == 1 else x, sequence=is_sequence)
    dataset = _attach_slopes(_attach_targets(dataset, t, spec), arrays)
    if "weights" in arrays and spec.inference_version != 1:
        dataset = _attach_weights(dataset, arrays["weights"])
    if _has_channels_first(x.shape, spec):
        dataset = _move_channels_last(dataset)
    if x.ndim in (3, 4) and not is_sequence:
        dataset = replace(dataset, image_shape=(dataset.x.shape[1], dataset.x.shape[2]))
    return dataset


def _has_channels_first(shape: tuple[int, ...], spec: Arrays) -> bool:
    if spec.channels and len(shape) != 4:
        raise InputError(f"data.channels needs x with four axes, but x is shaped {shape}.")
    if spec.channels or spec.inference_version == 1 or len(shape) != 4:
        return spec.channels == "first"
    return shape[1] <= _MAX_IMAGE_CHANNELS < shape[3]


def _move_channels_last(dataset: Dataset) -> Dataset:
    message = (
        f"x is read as (patterns, channels, height, width) = {dataset.x.shape}; "
        "`data.channels: last` prevents that."
    )
    return replace(
        dataset,
        x=np.ascontiguousarray(np.moveaxis(dataset.x, 1, -1)),
        tangents=None if dataset.tangents is None else np.moveaxis(dataset.tangents, 2, -1),
        read_options=dataset.read_options | {"channels_first": True},
        messages=[*dataset.messages, message],
    )


def _attach_weights(dataset: Dataset, weights: Array) -> Dataset:
    location = f"{dataset.description}: weights"
    check_numeric_array(weights, location)
    if weights.shape not in ((len(dataset),), (len(dataset), 1)):
        raise InputError(f"{location} is shaped {weights.shape}, but must be ({len(dataset)},).")
    if weights.min() < 0:
        raise InputError(
            f"{location} must not be negative; got {weights.min():g} in pattern "
            f"{weights.argmin()} (counting from 0)."
        )
    return replace(dataset, weights=weights.ravel().astype(float))


def _attach_targets(dataset: Dataset, t: Array, spec: Arrays) -> Dataset:
    location = f"{dataset.description}: t"
    is_text = t.dtype.kind in "US"
    if not is_text or t.size != len(t) or spec.dataset_task == "values":
        check_numeric_array(t, location)
    if t.shape[1:] == (1,) and (is_text or _is_label_column(t[:, 0], spec)):
        t = t[:, 0]
    if t.ndim == 2:
        return _attach_target_matrix(dataset, t.astype(float), spec)

    task = spec.dataset_task
    messages = []
    if task is None and t.dtype.kind in "USb":
        task = "classes"
    elif task is None and spec.inference_version == 1:
        task = "classes" if t.dtype.kind != "f" or are_class_labels(t) else "values"
    elif task is None:
        task, is_ambiguous = infer_task(t)
        if is_ambiguous or (task == "values" and t.dtype.kind != "f"):
            names = ["classification", "regression"]
            chosen, other = names if task == "classes" else names[::-1]
            messages.append(
                f"t has {len(np.unique(t)):,} distinct integers, and is read for {chosen}. "
                f"For {other}, set `data.task: {other}`."
            )
    if task == "values":
        t = t[:, None].astype(float)
        return replace(dataset, task="values", exclusive=False, t=t, messages=messages)
    classes, labels = encode_labels(t)
    check_classes(classes, location)
    read_options = {"label_type": get_array_label_type(t)}
    return replace(
        dataset, classes=classes, labels=labels, messages=messages, read_options=read_options
    )


def _is_label_column(column: Array, spec: Arrays) -> bool:
    """Return whether targets (patterns, 1) are class labels, as opposed to one output's targets."""
    if spec.dataset_task == "values" or spec.inference_version == 1:
        return False
    if len(np.unique(column)) <= 2 and np.abs(column.astype(float)).max() <= 1:
        return False  # the off and on levels
    if spec.dataset_task == "classes":
        return True
    is_unscaled_float = spec.scale == "none" and column.dtype.kind == "f"
    return not is_unscaled_float and infer_task(column).task == "classes"


def _attach_target_matrix(dataset: Dataset, t: Array, spec: Arrays) -> Dataset:
    """Attach targets (patterns, outputs), which are learned unscaled where that is practical."""
    output_count = t.shape[1]
    names = ["target"] if output_count == 1 else [f"target{i}" for i in range(output_count)]
    dataset = replace(dataset, t=t, target_names=names, has_raw_targets=True, exclusive=False)
    off, on = float(t.min()), float(t.max())
    is_binary = off < on and bool(((t == off) | (t == on)).all())
    if spec.dataset_task == "classes" and not is_binary:
        raise InputError(
            f"{dataset.description}: t is 2-D, so as classes it must hold two values, off and on; "
            f"it holds {len(np.unique(t)):,}."
        )
    magnitude = max(-off, on)
    if spec.dataset_task == "classes" or (
        spec.dataset_task is None and is_binary and magnitude <= 1
    ):
        classes = [str(index) for index in range(output_count)]
        return assign_indicator_classes(replace(dataset, target_levels=(off, on)), t == on, classes)
    if spec.scale == "none" or _MIN_UNSCALED_MAGNITUDE <= magnitude <= _MAX_UNSCALED_MAGNITUDE:
        return replace(dataset, task="values")
    message = f"t reaches {magnitude:.3g}, so it is scaled for training; `scale: none` prevents it."
    return replace(dataset, task="values", has_raw_targets=False, messages=[message])


def _attach_slopes(dataset: Dataset, arrays: dict[str, Array]) -> Dataset:
    name = dataset.description
    if "tangents" not in arrays:
        if "slopes" in arrays:
            raise InputError(f"{name} has slopes but no tangents to give their directions.")
        return dataset
    tangents = arrays["tangents"]
    check_numeric_array(tangents, f"{name}: tangents")
    input_shape = dataset.x.shape[1:]
    has_input_size = tangents.ndim >= 2 and prod(tangents.shape[2:]) == prod(input_shape)
    if not has_input_size or len(tangents) != len(dataset):
        raise InputError(
            f"{name}: tangents is shaped {tangents.shape}, "
            f"but must be ({len(dataset)}, directions, {', '.join(map(str, input_shape))})."
        )
    dataset = replace(dataset, tangents=tangents.reshape(*tangents.shape[:2], *input_shape))
    if "slopes" not in arrays:
        return dataset
    slopes = arrays["slopes"]
    check_numeric_array(slopes, f"{name}: slopes", allow_nan=True)
    output_count = len(dataset.classes or []) if dataset.t is None else dataset.t.shape[1]
    valid_widths = (1, 2) if dataset.t is None and output_count == 2 else (output_count,)
    valid_shapes = [(*tangents.shape[:2], width) for width in valid_widths]
    if slopes.shape not in valid_shapes:
        raise InputError(
            f"{name}: slopes is shaped {slopes.shape}, but must be "
            f"{valid_shapes[0]}: patterns, directions, outputs."
        )
    return replace(dataset, slopes=slopes)
