"""Conversion of an experiment to built-in values, and to YAML that loads back unchanged."""

import re
from pathlib import Path
from typing import Any

import yaml

from nnlab.config.schema.base import Section


def to_builtin(value: Any, exclude_unset: bool = False) -> Any:
    """Return `value` as dicts, lists, numbers and strings, without the fields that are None.

    Args:
        value: A section, or any value of one. NumPy scalars are converted too.
        exclude_unset: Whether to also omit the fields that have their default implicitly.
    """
    if isinstance(value, Section):
        return {
            name: to_builtin(item, exclude_unset)
            for name in type(value).model_fields
            if (item := getattr(value, name)) is not None
            and (name in value.model_fields_set or not exclude_unset)
        }
    if isinstance(value, dict):
        return {name: to_builtin(item, exclude_unset) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_builtin(item, exclude_unset) for item in value]
    if isinstance(value, Path):
        return str(value)
    return value.item() if hasattr(value, "item") else value


def config_to_dict(experiment: Section) -> dict[str, Any]:
    """Return an experiment or one of its sections as built-in values, in the saved key order."""
    values = to_builtin(experiment)
    if "kind" in values.get("data", ()):
        # The keys of this kind of data come before the inherited ones.
        data = values["data"]
        data_section = type(vars(experiment)["data"])
        leading = {name: data[name] for name in data_section.__annotations__ if name in data}
        values["data"] = leading | data
    return values


class _Dumper(yaml.SafeDumper):
    """Writes no anchors, and indents list items."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


# A string such as 1e3 is quoted, since nnlab and YAML 1.2 would read it as a number.
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?[\d._]+([eE][-+]?\d+)?$"), list("-+.0123456789")
)


def dump_config(experiment: Section) -> str:
    """Return the experiment as YAML text."""
    values = {name: value for name, value in config_to_dict(experiment).items() if value != {}}
    return yaml.dump(
        values,
        Dumper=_Dumper,
        sort_keys=False,
        default_flow_style=None,
        allow_unicode=True,
        width=100,
    )
