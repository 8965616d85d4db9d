"""Training data that is given in Python: a DataFrame or arrays."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import Dataset
from nnlab.data.loading import prepare_dataset
from nnlab.data.sources.npz import build_array_dataset
from nnlab.data.sources.table import load_table
from nnlab.data.tables.identifiers import ID_NAME
from nnlab.data.tables.role_inference import InferredRoles, infer_column_roles
from nnlab.data.tables.roles import ColumnRoles, to_name_list
from nnlab.data.tables.table import TypedTable
from nnlab.errors import InputError


@dataclass
class ArrayData:
    """Inputs `x` (patterns, ...) and targets `t`, with the keys of the `data` section for them."""

    arrays: dict[str, Array]
    overrides: dict[str, Any] = field(default_factory=lambda: {"data.kind": "arrays"})

    def infer_roles(self, spec: Any, fixed_keys: Collection[str]) -> InferredRoles:
        return InferredRoles()

    def load(self, spec: Any) -> Dataset:
        """Return what `load_dataset(spec)` returns once the data is saved at `spec.path`."""
        return prepare_dataset(spec, build_array_dataset(self.arrays, spec, "The array"))

    def save(self, path: Path, dataset: Dataset, swept_names: Collection[str] = ()) -> None:
        np.savez(path, allow_pickle=False, **self.arrays)


@dataclass
class FrameData:
    """A DataFrame that includes its targets, with the keys of the `data` section for it.

    Attributes:
        arrow_table: The columns in their own types.
        table: The same columns, as the reader's typed table.
        overrides: Values by dotted key.
        index_name: The column that was made of a DatetimeIndex. It can order the rows, but it is
            not an input.
    """

    arrow_table: Any
    table: TypedTable
    overrides: dict[str, Any]
    index_name: str | None = None

    def infer_roles(self, spec: Any, fixed_keys: Collection[str]) -> InferredRoles:
        """Infer roles as `nnlab init` does. See `infer_column_roles`."""
        inferred = infer_column_roles(self.table, spec, fixed_keys)
        self.table = replace(self.table, dropped_columns=inferred.excluded_columns)
        if self.index_name is not None:
            ignored_names = to_name_list(inferred.keys.get("ignore", spec.ignore))
            inferred.keys["ignore"] = list(dict.fromkeys([*ignored_names, self.index_name]))
        return inferred

    def load(self, spec: Any) -> Dataset:
        """Return what `load_dataset(spec)` returns once the data is saved at `spec.path`."""
        dataset = load_table(spec, self.table)
        roles = ColumnRoles.from_spec(self.table, spec)
        # Identifiers are stored with the run, so they must be named as such, and not be ignored.
        stored_names = {
            column.name
            for column in self.table.columns
            if column in (roles.group, roles.sequence)
            or (ID_NAME.fullmatch(column.name) and column not in roles.ignore)
        }
        identifiers = {
            name: cells for name, cells in dataset.identifiers.items() if name in stored_names
        }
        return prepare_dataset(spec, replace(dataset, identifiers=identifiers))

    def save(self, path: Path, dataset: Dataset, swept_names: Collection[str] = ()) -> None:
        """Write the columns that the run uses. The others are written without their cells.

        Args:
            path: The Parquet file.
            dataset: The result of `load`.
            swept_names: Columns that some setting of a sweep may use.
        """
        from nnlab.data.tables.arrow import write_parquet

        spec: Any = dataset.spec
        roles = ColumnRoles.from_spec(self.table, spec)
        used = {self.table.find_column(name) for name in [*swept_names, *dataset.identifiers]}
        used.update(
            c for key, each in roles.columns_by_key.items() if key != "ignore" for c in each
        )
        unused_indices = [
            index
            for index, column in enumerate(self.table.columns)
            if column not in used
            and (column in roles.ignore or column.name in ("", *dataset.dropped_columns))
        ]
        dropped_columns = {name: dataset.column_warnings[name] for name in dataset.dropped_columns}
        write_parquet(self.arrow_table, unused_indices, dropped_columns, path)


def convert_in_memory_data(data: Any, target: Any) -> ArrayData | FrameData:
    """Combine the `data` and `target` arguments of the Python API.

    Args:
        data: A DataFrame, or an array of shape (patterns, ...).
        target: Column names of a DataFrame, or target values that match `data` by position.
    """
    if hasattr(data, "columns"):
        return _convert_frame(data, target)
    if target is None or isinstance(target, str):
        raise InputError("data is an array, so target must be an array of the same length.")
    try:
        x, t = np.asarray(data), np.asarray(target)
        x = x.astype(float) if x.dtype == object else x
    except (TypeError, ValueError) as error:
        raise InputError(f"data must be a DataFrame, or an array of numbers: {error}") from error
    if t.dtype == object:
        import pandas as pd

        # As text, a missing label would become a class of its own.
        if (missing_indices := np.argwhere(pd.isna(t))).size:
            index = missing_indices[0, 0]
            raise InputError(f"target is missing for pattern {index} (counting from 0).")
        t = np.array(t.tolist())
    return ArrayData({"x": x, "t": t})


def _convert_frame(frame: Any, target: Any) -> FrameData:
    import pandas as pd

    from nnlab.data.tables import arrow

    if not isinstance(frame, pd.DataFrame):
        frame = arrow.convert_frame_to_arrow(frame).to_pandas()
    is_list = isinstance(target, list | tuple)
    names = list(target) if is_list else [] if target is None else [target]
    if (is_list and len(names) == len(frame)) or not all(map(np.isscalar, names)):
        targets = _convert_targets(frame, target)
        names = list(targets)
        frame = pd.concat([frame, targets], axis=1)
    index_name = None
    # A new column would shift the positions of the others.
    if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) and all(
        n in frame for n in names
    ):
        index_name = str(frame.index.name or "date")
        if index_name in frame:
            index_name = None
        else:
            frame = frame.assign(**{index_name: frame.index})
    arrow_table = arrow.convert_frame_to_arrow(frame)
    overrides: dict[str, Any] = {"data.kind": "table"}
    if names:
        overrides["data.target"] = list(map(str, names))
    table = arrow.convert_arrow_table(arrow_table, arrow.FRAME_NAME)
    return FrameData(arrow_table, table, overrides, index_name)


def _convert_targets(frame: Any, target: Any) -> Any:
    """Return target values as a DataFrame with the index of `frame`."""
    import pandas as pd

    targets = pd.DataFrame(target)
    if len(targets) != len(frame):
        raise InputError(f"data has {len(frame):,} rows, but target has {len(targets):,}.")
    if isinstance(targets.columns, pd.RangeIndex):
        is_single = targets.shape[1] == 1
        targets.columns = ["target" if is_single else f"target{n}" for n in targets.columns]
    if duplicates := [name for name in targets if name in frame]:
        raise InputError(
            f"data already has a column {duplicates[0]!r}. Give target={duplicates[0]!r}."
        )
    return targets.set_axis(frame.index)
