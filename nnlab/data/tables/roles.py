"""The columns that a config's `data` section names, resolved in one table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from nnlab.config.schema.data import Table
from nnlab.data.tables.column import TableColumn
from nnlab.data.tables.table import TypedTable
from nnlab.errors import InputError


def to_name_list(names: str | list[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or [])


@dataclass(frozen=True, kw_only=True)
class ColumnRoles:
    """Each attribute holds the columns of the `data` key with its name."""

    target: list[TableColumn]
    ignore: list[TableColumn]
    split: TableColumn | None
    group: TableColumn | None
    sequence: TableColumn | None
    time: TableColumn | None
    weight: TableColumn | None
    slopes: dict[TableColumn, list[TableColumn]]  # an input, and its slope for each output
    types: dict[TableColumn, str]

    @classmethod
    def from_spec(cls, table: TypedTable, spec: Table) -> Self:
        def get_columns(key: str, names: str | list[str] | None) -> list[TableColumn]:
            return [table.get_column(name, f"data.{key}") for name in to_name_list(names)]

        def get_optional(key: str, name: str | None) -> TableColumn | None:
            return None if name is None else table.get_column(name, f"data.{key}")

        roles = cls(
            target=get_columns("target", spec.target),
            ignore=get_columns("ignore", spec.ignore),
            split=get_optional("split", spec.split),
            group=get_optional("group", spec.group),
            sequence=get_optional("sequence", spec.sequence),
            time=get_optional("time", spec.time),
            weight=get_optional("weight", spec.weight),
            slopes={
                table.get_column(name, "data.slopes"): get_columns("slopes", names)
                for name, names in (spec.slopes or {}).items()
            },
            types={
                table.get_column(name, "data.types"): kind
                for name, kind in (spec.types or {}).items()
            },
        )
        roles._check_targets()
        return roles

    @cached_property
    def columns_by_key(self) -> dict[str, list[TableColumn]]:
        """The columns of each key other than `target` and `types`."""
        single_columns = {
            "split": self.split,
            "group": self.group,
            "sequence": self.sequence,
            "time": self.time,
            "weight": self.weight,
        }
        return {
            "ignore": self.ignore,
            **{key: [column] for key, column in single_columns.items() if column is not None},
            "slopes": [column for columns in self.slopes.values() for column in columns],
        }

    def list_input_candidates(self, table: TypedTable) -> list[TableColumn]:
        """Return the columns that no role excludes from the inputs."""
        excluded = set(self.target)
        for key, columns in self.columns_by_key.items():
            # The time of a row is an input too, but the time of a frame only orders its sequence.
            if key != "time" or self.sequence is not None:
                excluded.update(columns)
        return [column for column in table.columns if column not in excluded]

    def _check_targets(self) -> None:
        if not self.target or len(set(self.target)) < len(self.target):
            names = [column.name for column in self.target]
            raise InputError(f"data.target must name one or more different columns; got {names}.")
        for key, columns in self.columns_by_key.items():
            if conflicts := [column for column in columns if column in self.target]:
                raise InputError(
                    f"data.{key} names the target column {conflicts[0].name!r}, "
                    "which can have no other use."
                )
