"""The `data` section of a starter config."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nnlab.config import load_config
from nnlab.config.serialization import to_builtin
from nnlab.data import Dataset, load_dataset
from nnlab.data.labels import infer_task
from nnlab.data.loading import infer_data_kind, prepare_dataset
from nnlab.data.sources.table import load_table, read_training_table
from nnlab.data.tables.role_inference import infer_column_roles, list_data_keys
from nnlab.data.tables.table import LAST_COLUMN
from nnlab.errors import InputError
from nnlab.experiment.yaml_text import format_comment_lines, format_inline_value

_KEY_COMMENTS = {
    "split": "holds train, validation or test",
    "sequence": "rows that share a value are the frames of one pattern",
    "group": "rows that share a value stay in one split",
    "time": "the latest rows are held out, and folds only look forward",
    "ignore": "not inputs",
    "header": "the first row is data, and columns are named by position",
    "validation": "the fraction of the rows held out for early stopping",
    "test": "the fraction of the rows held out for the final score",
    "merge_validation": "the folds validate on every row outside the test split",
    "scale": "by median and quartiles, with outliers drawn in",
}
_OTHER_TASKS = {"classification": "regression", "regression": "classification"}


class StarterData(NamedTuple):
    dataset: Dataset
    keys: dict[str, Any]  # the `data` section
    messages: list[str]


def infer_data_section(
    data_path: Path, targets: Sequence[str], overrides: Sequence[str]
) -> StarterData:
    """Read the user's data, and choose the keys that describe it.

    Args:
        data_path: A table, a directory of images or an .npz file.
        targets: The values of `--target`.
        overrides: KEY=VALUE settings of the data section, such as `data.decimal=comma`.
    """
    path = Path(data_path).resolve()
    if not path.exists():
        raise InputError(f"There is no file or directory {data_path}.")
    if others := [override for override in overrides if not override.startswith("data.")]:
        raise InputError(f"init takes only data.KEY=VALUE settings, not {others[0]!r}.")
    keys: dict[str, Any] = {"kind": infer_data_kind(path), "path": str(path)}
    if keys["kind"] == "table":
        dataset, keys, messages = _infer_table_section(keys, targets, overrides)
    elif targets:
        source = "the names of its subdirectories" if keys["kind"] == "images" else "in an array"
        raise InputError(f"The targets of {data_path} are {source}: leave out --target.")
    else:
        spec = load_config({"data": keys}, overrides).experiment.data
        keys |= to_builtin(spec, exclude_unset=True)
        dataset, messages = load_dataset(spec), []
    if "task" not in keys and (task := _get_ambiguous_task(dataset)):
        keys["task"] = task
    return StarterData(dataset, keys, [*dataset.messages, *messages])


def _infer_table_section(
    keys: dict[str, Any], targets: Sequence[str], overrides: Sequence[str]
) -> StarterData:
    keys = keys | {"target": targets[0] if len(targets) == 1 else list(targets) or LAST_COLUMN}
    spec: Any = load_config({"data": keys}, overrides).experiment.data
    table = read_training_table(spec)
    fixed_keys = list_data_keys(override.partition("=")[0] for override in overrides)
    if not targets and "target" not in fixed_keys:
        raise InputError(
            f"Name the column of {table.name} to predict with --target. {table.describe_columns()}"
        )
    inferred = infer_column_roles(table, spec, fixed_keys)
    keys |= to_builtin(spec, exclude_unset=True) | inferred.keys
    if not table.has_header:
        keys["header"] = False
    spec = load_config({"data": keys}).experiment.data
    dataset = prepare_dataset(spec, load_table(spec, table))
    return StarterData(dataset, keys, list(inferred.excluded_columns.values()))


def _get_ambiguous_task(dataset: Dataset) -> str | None:
    """Return the task that was inferred, if the other one is plausible too."""
    if dataset.values is not None and dataset.values.shape[1] == 1:
        task, values = "regression", dataset.values[:, 0]
    elif dataset.t is None and dataset.labels is not None and hasattr(dataset.spec, "task"):
        classes = dataset.classes or []
        if not all(name.removeprefix("-").isdecimal() for name in classes):
            return None
        task, values = "classification", np.array(classes, float)[dataset.labels]
    else:
        return None
    return task if infer_task(values, dataset.target_names[0]).is_ambiguous else None


def format_data_section(data: StarterData, config_path: Path | None = None) -> list[str]:
    """Return the lines of the reading summary and the `data` section.

    Args:
        data: The result of `infer_data_section`.
        config_path: Where the config will be saved. Paths are written relative to it if given.
    """
    dataset = data.dataset
    lines = format_comment_lines(
        [f"{dataset.description}: {len(dataset):,} patterns.", *data.messages]
    )
    comments = dict(_KEY_COMMENTS)
    if dataset.sequence:
        comments["time"] = "orders the frames of each sequence"
    if data.keys.get("header"):
        del comments["header"]
    if "task" in data.keys and "task" not in dataset.spec.model_fields_set:
        comments["task"] = f"or {_OTHER_TASKS[data.keys['task']]}: the targets could be either"
    lines.append("data:")
    for key, value in data.keys.items():
        if config_path is not None and key.endswith("path"):
            value = _get_relative_path(Path(value), config_path)
        comment = f"  # {comments[key]}" if key in comments else ""
        lines.append(f"  {key}: {format_inline_value(value)}{comment}")
    return lines


def _get_relative_path(path: Path, config_path: Path) -> str:
    directory = config_path.resolve().parent
    if path.anchor != directory.anchor:  # another drive, on Windows
        return str(path)
    return Path(os.path.relpath(path.resolve(), directory)).as_posix()
