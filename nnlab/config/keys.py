"""Dotted keys, and the part of the schema that each one refers to."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from nnlab.config import schema
from nnlab.config.field_types import (
    ROOT_VARIANTS,
    TypeVariants,
    get_field_variants,
    get_shorthand_field,
)
from nnlab.config.schema.base import Section
from nnlab.config.schema.data import DATA_KINDS
from nnlab.config.synonyms import KEY_SYNONYMS, SYNONYM_SECTIONS
from nnlab.plugins import REGISTRY, ComponentKind
from nnlab.text import normalize_key

# By the first and last part of a dotted key.
_COMPONENT_KINDS = {
    ("architecture", "unit"): ComponentKind.UNIT,
    ("architecture", "activation"): ComponentKind.ACTIVATION,
    ("error", "error"): ComponentKind.ERROR_FUNCTION,
    ("optimizer", "kind"): ComponentKind.OPTIMIZER,
}


class ResolvedKey(NamedTuple):
    """A key's parts in canonical spelling, and its types. An unknown key has no `variants`."""

    parts: list[str]
    variants: TypeVariants


def resolve_key(key: str, data_kind: str | None = None) -> ResolvedKey:
    """Look up a dotted key in the schema.

    Args:
        key: A key in any accepted spelling, such as `γ`, `lr` or `architecture[0].size`.
        data_kind: The `data.kind` whose field is used if several kinds have the key.
    """
    written_parts = _expand_short_key(key.replace("[", ".").replace("]", "").split("."))
    parts: list[str] = []
    variants: TypeVariants = ROOT_VARIANTS
    for index, part in enumerate(written_parts):
        if parts == ["sweep", "grid"]:
            return ResolvedKey([*parts, *_resolve_grid_parts(written_parts[index:])], ())
        if parts == ["data"]:
            # The current kind is searched first. The others stay, since a sweep may switch kinds.
            current_section = DATA_KINDS.get(data_kind or "")
            variants = tuple(sorted(variants, key=lambda each: each.type is not current_section))
        if dict_variants := [variant for variant in variants if variant.is_dict]:
            # The rest is a user's name, such as a column, and may contain dots.
            entry_name = ".".join(written_parts[index:])
            return ResolvedKey([*parts, entry_name], dict_variants[0].item_variants)
        parts.append(part if part.startswith("-") else normalize_key(part))
        variants = _get_child_variants(variants, parts[-1])
    return ResolvedKey(parts, variants)


@cache
def get_short_keys() -> dict[str, str]:
    """Return the canonical key for each name that is valid at the top level but saved elsewhere."""
    names = get_field_variants(schema.Hyperparameters)
    return {name: f"hyperparameters.{name}" for name in names} | KEY_SYNONYMS


def _expand_short_key(parts: list[str]) -> list[str]:
    """Replace a leading `lr` or `optimizer.lr` by `hyperparameters.eta`, and likewise others."""
    first_name = normalize_key(parts[0])
    if first_name in get_short_keys():
        return [*get_short_keys()[first_name].split("."), *parts[1:]]
    if first_name in SYNONYM_SECTIONS and len(parts) > 1:
        second_name = normalize_key(parts[1])
        if second_name in KEY_SYNONYMS:
            return [*KEY_SYNONYMS[second_name].split("."), *parts[2:]]
    return parts


def _resolve_grid_parts(parts: list[str]) -> list[str]:
    """Return a swept key as one part, followed by the field of its range if there is one."""
    range_field = normalize_key(parts[-1])
    if range_field in get_field_variants(schema.Range):
        return [get_canonical_key(".".join(parts[:-1])), range_field]
    return [get_canonical_key(".".join(parts))]


def _get_child_variants(variants: TypeVariants, part: str) -> TypeVariants:
    for variant in variants:
        if variant.is_list and part.isdecimal():
            return variant.item_variants
        if variant.is_section and part in get_field_variants(variant.type):
            return get_field_variants(variant.type)[part]
    return ()


def join_key(parent: str, name: str | int) -> str:
    """Return the dotted key of `name` within `parent`, which is empty for the root."""
    return f"{parent}.{name}" if parent else str(name)


def get_canonical_key(key: str) -> str:
    """Return the full key in its saved spelling: `γ` gives `hyperparameters.gamma`."""
    return ".".join(resolve_key(key).parts)


def is_integer_key(key: str) -> bool:
    """Return whether values drawn from a range must be rounded for `key`."""
    return any(variant.type is int for variant in resolve_key(key).variants)


def get_component_kind(key: str) -> ComponentKind | None:
    """Return the kind of registered component that the canonical `key` names, if any."""
    parts = key.split(".")
    return _COMPONENT_KINDS.get((parts[0], parts[-1]))


def list_value_names(key: str) -> list[str]:
    """Return the names that `key` accepts as values. Empty if it takes only numbers or text."""
    parts, variants = resolve_key(key)
    key = ".".join(parts)
    if key == "data.kind":
        return list(DATA_KINDS)
    if component_kind := get_component_kind(key):
        return REGISTRY.list_names(component_kind)
    if variants and variants[0].is_section and (name := get_shorthand_field(variants[0].type)):
        return list_value_names(join_key(key, name))
    return [choice for variant in variants for choice in variant.choices]


def get_config_value(experiment: schema.Experiment, key: str) -> Any:
    """Return the value of a dotted key, or None if it is not set."""
    value: Any = experiment
    for part in resolve_key(key).parts:
        if isinstance(value, Section):
            value = vars(value).get(part)
        elif isinstance(value, dict):
            value = value.get(part)
        elif isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        else:
            return None
    return value


@cache
def list_all_keys() -> tuple[str, ...]:
    """Return every dotted key of the schema, with the index 0 for list items."""
    return tuple(dict.fromkeys(_iterate_keys(ROOT_VARIANTS, "")))


def _iterate_keys(variants: TypeVariants, parent: str) -> Iterator[str]:
    for variant in variants:
        if variant.is_list:
            yield from _iterate_keys(variant.item_variants, join_key(parent, 0))
        elif variant.is_section:
            for name, field_variants in get_field_variants(variant.type).items():
                key = join_key(parent, name)
                yield key
                yield from _iterate_keys(field_variants, key)
