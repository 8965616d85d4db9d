"""From the Python API's `data` and `target` arguments to a config, with the roles of `init`."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from nnlab.config import Config, load_config
from nnlab.data import Dataset
from nnlab.data.in_memory import ArrayData, FrameData
from nnlab.data.loading import infer_data_kind
from nnlab.data.tables.roles import to_name_list
from nnlab.execution.options import Observer
from nnlab.experiment.config_resolution import apply_inferred_roles

type ConfigSource = Path | Mapping[str, Any]


def create_file_config(
    source: ConfigSource, overrides: dict[str, Any], data: Any, target: Any, observer: Observer
) -> Config:
    """Return the config for data that is not in memory.

    Args:
        source: The path or the contents of the config.
        overrides: The user's values by dotted key.
        data: None, a path, a kind such as "circle", or a whole `data` section. Roles are inferred
            only for a path.
        target: The value of `data.target`, or None.
        observer: Receives a warning for each inferred role.
    """
    is_path = isinstance(data, os.PathLike) or (
        isinstance(data, str)
        and (Path(data).suffix or Path(data).name != data or Path(data).is_file())
    )
    keys: dict[str, Any] = {} if data is None else {"data": data}
    if is_path:
        keys = {"data.kind": infer_data_kind(Path(data)), "data.path": Path(data)}
    if target is not None:
        keys["data.target"] = target
    config = load_config(source, keys | overrides)
    return apply_inferred_roles(config, observer) if is_path else config


def load_in_memory_data(
    source: ConfigSource,
    overrides: dict[str, Any],
    data: ArrayData | FrameData,
    path: Path,
    observer: Observer,
) -> tuple[Config, Dataset]:
    """Return the config and the dataset for data whose `data.path` will be `path`.

    The other arguments are those of `create_file_config`.
    """
    overrides = data.overrides | {"data.path": path} | overrides
    config = load_config(source, overrides)
    inferred = data.infer_roles(config.experiment.data, config.list_written_keys("data"))
    if inferred.keys:
        config = config.with_overrides(inferred.overrides)
    dataset = data.load(config.experiment.data)
    for message in dict.fromkeys([*inferred.messages, *dataset.column_warnings.values()]):
        observer.on_warning(message)
    return config, dataset


def list_swept_columns(config: Config) -> list[str]:
    """Return the names of the columns that a sweep over `data` keys may need."""
    grid = config.sweep_grid
    data_grid = {key: values for key, values in grid.items() if key.partition(".")[0] == "data"}
    names = [*_iterate_strings(data_grid), *(key.rpartition(".")[2] for key in data_grid)]
    if data_grid.keys() & {"data", "data.ignore"}:
        names += to_name_list(getattr(config.experiment.data, "ignore", None))
    return names


def _iterate_strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _iterate_strings([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _iterate_strings(item)
