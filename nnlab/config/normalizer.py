"""Conversion of a YAML node tree to the input that pydantic validates.

This step handles what depends on spelling or location: letter case, shorthands, relative paths,
unknown keys and registered names. Types, bounds and required keys are left to pydantic.
"""

import math
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from nnlab.config import schema
from nnlab.config.errors import ConfigIssue, ValidationLog
from nnlab.config.field_types import (
    TypeVariants,
    describe_variants,
    get_field_variants,
    get_shorthand_field,
)
from nnlab.config.keys import get_component_kind, join_key
from nnlab.config.names import (
    describe_unknown_key,
    find_nearest_config_name,
    format_config_suggestion,
)
from nnlab.config.schema.base import Section
from nnlab.config.schema.data import DATA_KINDS
from nnlab.config.synonyms import VALUE_SYNONYMS
from nnlab.config.yaml_parser import Node, describe_duplicate
from nnlab.plugins import REGISTRY, ComponentKind
from nnlab.text import find_matching_name, normalize_key, truncate_end

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

# Field names, dict keys and list indices, from the validated value down to one of its parts.
type ValuePath = tuple[str | int, ...]


class SourceValue(NamedTuple):
    """A value as it was written, with its dotted key and the types that the key accepts."""

    key: str
    variants: TypeVariants
    node: Node


class Normalizer:
    """Converts nodes to dicts, lists and scalars. A rejected value becomes None.

    Attributes:
        sources: The origin of every converted value, for mapping pydantic's errors to lines.
        sections: The class of every converted section.
    """

    def __init__(self, log: ValidationLog) -> None:
        self.log = log
        self.sources: dict[ValuePath, SourceValue] = {}
        self.sections: dict[ValuePath, type[Section]] = {}

    def normalize_value(self, source: SourceValue, path: ValuePath = ()) -> Any:
        key, variants, node = source
        self.sources[path] = source
        self.log.locations[key] = node.location
        if variants[0].type is Any:
            return _infer_value(node)
        if variants[0].is_section:
            return self._normalize_section(source, path)
        for variant in variants:
            if variant.is_list and (isinstance(node.value, list) or len(variants) == 1):
                # A single value is shorthand for a list of one.
                items = node.value if isinstance(node.value, list) else [node]
                return [
                    self._normalize_child(key, path, index, variant.item_variants, item)
                    for index, item in enumerate(items)
                ]
            if variant.is_dict and isinstance(node.value, dict):
                return {
                    name: self._normalize_child(key, path, name, variant.item_variants, item)
                    for name, item in node.value.items()
                }
        if isinstance(node.value, str):
            return self._normalize_scalar(source)
        self.log.reject_value(key, describe_type_mismatch(source))
        return None

    def _normalize_child(
        self, key: str, path: ValuePath, name: str | int, variants: TypeVariants, node: Node
    ) -> Any:
        return self.normalize_value(SourceValue(join_key(key, name), variants, node), (*path, name))

    def _normalize_scalar(self, source: SourceValue) -> Any:
        key, variants, node = source
        text = VALUE_SYNONYMS.get(key, {}).get(normalize_key(node.value), node.value)
        if component_kind := get_component_kind(key):
            return self._find_component_name(text, component_kind, key)
        for variant in variants:
            if variant.choices and (choice := find_matching_name(text, variant.choices)):
                return choice
            if variant.type in (int, float) and (number := _parse_number(text)) is not None:
                return number
            if variant.type is bool and normalize_key(text) in _BOOLEANS:
                return _BOOLEANS[normalize_key(text)]
            if variant.type is Path:
                if not text or "\0" in text:
                    self.log.reject_value(key, describe_type_mismatch(source))
                    return None
                path = node.location.base_directory / os.path.expanduser(text)
                return Path(os.path.abspath(path))
        return text

    def _find_component_name(self, name: str, kind: ComponentKind, key: str) -> str | None:
        registered_name = REGISTRY.find_name(name, kind)
        if registered_name is None and kind is ComponentKind.UNIT and name.isdecimal():
            message = (
                f"must name a unit; got {truncate_end(name)}. For sizes, write hidden: [64, 64]"
            )
            self.log.reject_value(key, message)
        elif registered_name is None:
            hint = format_config_suggestion(name, REGISTRY.list_names(kind))
            message = f"unknown {kind} '{truncate_end(name)}'. {hint}; --plugin adds your own"
            self.log.reject_value(key, message)
        return registered_name

    def _normalize_section(self, source: SourceValue, path: ValuePath) -> dict[str, Any] | None:
        key, variants, _ = source
        entries = self._collect_entries(source)
        if entries is None:
            self.log.reject_value(key, describe_type_mismatch(source))
            return None
        section = variants[0].type if len(variants) == 1 else self._select_data_kind(entries, key)
        if section is None:
            self.log.invalid_keys.add(key)
            return None
        self.sections[path] = section

        fields = get_field_variants(section)
        values = {}
        for name, entry in entries.items():
            self.log.locations[join_key(key, name)] = entry.location
            if name not in fields:
                self._report_unknown_key(name, section, key)
            elif section is schema.Sweep and name == "grid":
                continue  # Its values take the types of the keys that they set: see grid.py.
            elif not is_unset(fields[name], entry, section.model_fields[name].is_required()):
                values[name] = self._normalize_child(key, path, name, fields[name], entry)
        return {name: value for name, value in values.items() if value is not None}

    def _collect_entries(self, source: SourceValue) -> dict[str, Node] | None:
        """Return a section's nodes by normalized name, or None if it is not a mapping."""
        key, variants, node = source
        if isinstance(node.value, str) and ":" not in node.value:
            if shorthand_field := get_shorthand_field(variants[0].type):
                return {shorthand_field: node}
            if _BOOLEANS.get(normalize_key(node.value)):
                return {}
        if not isinstance(node.value, dict):
            return None
        entries: dict[str, Node] = {}
        for written_name, entry in node.value.items():
            name = normalize_key(written_name)
            if name in entries:
                message = describe_duplicate(entries[name])
                self.log.issues.append(ConfigIssue(entry.location, join_key(key, name), message))
            else:
                entries[name] = entry
        return entries

    def _select_data_kind(self, entries: dict[str, Node], key: str) -> type[Section] | None:
        kind_key = join_key(key, "kind")
        node = entries.get("kind")
        if node is None or not isinstance(node.value, str):
            self.log.add_error(kind_key, f"is required. The choices are {', '.join(DATA_KINDS)}")
            return None
        self.log.locations[kind_key] = node.location
        section = DATA_KINDS.get(normalize_key(node.value))
        if section is None:
            hint = format_config_suggestion(node.value, DATA_KINDS)
            self.log.add_error(kind_key, f"unknown kind '{truncate_end(node.value)}'. {hint}")
        return section

    def _report_unknown_key(self, name: str, section: type[Section], parent: str) -> None:
        key = join_key(parent, name)
        belongs_to_other_kind = parent == "data" and any(
            name in get_field_variants(other) for other in DATA_KINDS.values()
        )
        if belongs_to_other_kind and self.log.is_overridden(key, ("data.kind",)):
            kind = section.model_fields["kind"].default
            self.log.messages.append(f"{key} is left unused: {kind} data has no such key")
        else:
            valid_names = list(get_field_variants(section))
            self.log.add_error(key, describe_unknown_key(name, valid_names, parent))


def is_unset(variants: TypeVariants, node: Node, is_required: bool = False) -> bool:
    """Return whether `node` selects the default: `null`, or `false` for a whole section."""
    if is_required:
        return node.value == ""  # A column may be named null.
    is_false = isinstance(node.value, str) and _BOOLEANS.get(normalize_key(node.value)) is False
    return node.is_null or (is_false and variants[0].is_section)


def describe_type_mismatch(source: SourceValue) -> str:
    """Return the error message for a value that has none of its key's types."""
    _, variants, node = source
    expected = f"must be {describe_variants(variants)}"
    if not isinstance(node.value, str):
        return f"{expected}; got {'a list' if isinstance(node.value, list) else 'a mapping'}"
    message = f"{expected}; got '{truncate_end(node.value)}'"
    choices = [choice for variant in variants for choice in variant.choices]
    if nearest_choice := find_nearest_config_name(node.value, choices):
        return f"{message}. Did you mean {nearest_choice}?"
    if "," in node.value and any(variant.type in (int, float) for variant in variants):
        return f"{message}. Write numbers like 1000 or 0.5, and lists in [brackets]"
    return message


def _parse_number(text: str) -> float | None:
    """Return the finite number that `text` spells. pydantic converts `1e2` to an integer."""
    text = text.replace("\N{MINUS SIGN}", "-")
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    return None


def _infer_value(node: Node) -> Any:
    """Return a value for which the schema has no type, such as an option of a plugin."""
    if isinstance(node.value, dict):
        return {name: _infer_value(item) for name, item in node.value.items()}
    if isinstance(node.value, list):
        return [_infer_value(item) for item in node.value]
    if node.is_quoted:
        return node.value
    if node.is_null:
        return None
    if (number := _parse_number(node.value)) is not None:
        return number
    return {"true": True, "false": False}.get(node.value.lower(), node.value)
