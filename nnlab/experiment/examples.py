"""The example configs that ship with nnlab."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from nnlab.errors import InputError
from nnlab.experiment.yaml_text import format_inline_value
from nnlab.text import find_matching_name, format_suggestion


def _find_example_paths() -> dict[str, Path]:
    package_directory = Path(str(files("nnlab")))
    directory = package_directory / "shipped" / "configs"
    if not directory.is_dir():  # an editable install
        directory = package_directory.parent / "configs"
    return {path.stem: path for path in sorted(directory.rglob("*.yaml"))}


def list_example_names() -> list[str]:
    return sorted(_find_example_paths())


def read_example_config(name: str) -> str:
    """Return a shipped config with its comments, and with paths that work from any directory."""
    paths = _find_example_paths()
    match = find_matching_name(name.removesuffix(".yaml"), paths)
    if match is None:
        raise InputError(f"There is no example {name!r}. {format_suggestion(name, sorted(paths))}.")
    text = paths[match].read_text(encoding="utf-8")
    for node in reversed(list(_iterate_path_nodes(yaml.compose(text, yaml.SafeLoader)))):
        path = (paths[match].parent / node.value).resolve()
        # A file that is not shipped is the user's to put beside the config.
        if path.exists():
            start, end = node.start_mark.index, node.end_mark.index
            text = text[:start] + format_inline_value(str(path)) + text[end:]
    return text


def _iterate_path_nodes(node: yaml.Node | None, is_path: bool = False) -> Iterator[Any]:
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield from _iterate_path_nodes(value, is_path or key.value in ("path", "lists"))
    elif is_path and isinstance(node, yaml.ScalarNode):
        yield node
