"""Setting one key in a node tree, as an override or a sweep setting does."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from nnlab.config.errors import ConfigError, ConfigIssue, SourceLocation, ValueOrigin
from nnlab.config.field_types import TypeVariants, get_shorthand_field
from nnlab.config.keys import get_canonical_key, join_key, resolve_key
from nnlab.config.synonyms import SYNONYM_SECTIONS
from nnlab.config.yaml_parser import Node, convert_to_node, describe_duplicate, parse_override_value
from nnlab.text import normalize_key, truncate_end

# `KEY=VALUE` strings, or Python values by dotted key.
type Overrides = Sequence[str] | Mapping[str, Any]

# int() refuses very long digit strings, and no list is this long.
_MAX_INDEX_DIGITS = 9


def parse_overrides(overrides: Overrides, issues: list[ConfigIssue]) -> list[tuple[str, Node]]:
    """Return `(key, node)` for each valid override, and append the errors to `issues`."""
    if isinstance(overrides, Mapping):
        location = SourceLocation("the overrides", Path.cwd(), ValueOrigin.OVERRIDE)
        return [(key, convert_to_node(value, location)) for key, value in overrides.items()]

    location = SourceLocation("the command line", Path.cwd(), ValueOrigin.OVERRIDE)
    assignments = []
    for override in [overrides] if isinstance(overrides, str) else overrides:
        key, separator, text = (part.strip() for part in override.partition("="))
        if not key or not separator:
            message = f"'{truncate_end(override)}' is not KEY=VALUE, such as training.epochs=100"
            issues.append(ConfigIssue(location, "", message))
            continue
        try:
            assignments.append((key, parse_override_value(text, location, issues)))
        except ConfigError as error:
            issues += [issue._replace(key=key) for issue in error.issues]
    return assignments


def replace_node(root: Node, key: str, value: Node) -> Node:
    """Return a copy of `root` in which the dotted `key` has `value`.

    Raises:
        ConfigError: If `key` has a list index that does not exist.
    """
    parts = resolve_key(key).parts

    def replace_descendant(node: Node, depth: int) -> Node:
        if depth == len(parts):
            return value
        part = parts[depth]
        parent = ".".join(parts[:depth])
        variants = resolve_key(parent).variants

        is_index = part.isdecimal() and any(variant.is_list for variant in variants)
        if isinstance(node.value, list) or is_index:
            items = _get_list_items(node)
            if not part.isdecimal() or len(part) > _MAX_INDEX_DIGITS or int(part) >= len(items):
                message = _describe_invalid_index(parent, part, len(items))
                raise ConfigError([ConfigIssue(value.location, key, message)])
            items[int(part)] = replace_descendant(items[int(part)], depth + 1)
            return node._replace(value=items)

        entries = _get_mapping_entries(node, variants)
        normalize_name = _select_name_normalizer(parent, variants)
        written_name = next((name for name in entries if normalize_name(name) == part), part)
        child = entries.get(written_name, Node("", value.location))
        return node._replace(value=entries | {written_name: replace_descendant(child, depth + 1)})

    return replace_descendant(root, depth=0)


def move_synonyms(root: Node, issues: list[ConfigIssue]) -> Node:
    """Return a copy of `root` with keys such as `lr` moved to their canonical sections.

    A key that is set under two names is appended to `issues`, unless one overrides the other.
    """
    moved_entries: list[tuple[str, Node]] = []

    def remove_synonyms(node: Node, parent: str) -> Node:
        entries = {}
        for name, entry in node.value.items():
            key = join_key(parent, normalize_key(name))
            if "." not in name and "[" not in name and get_canonical_key(key) != key:
                moved_entries.append((get_canonical_key(key), entry))
            elif key in SYNONYM_SECTIONS and isinstance(entry.value, dict):
                entries[name] = remove_synonyms(entry, key)
            else:
                entries[name] = entry
        return node._replace(value=entries)

    root = remove_synonyms(root, "")
    for key, entry in moved_entries:
        existing = find_node(root, *key.split("."))
        if existing is None or existing.location.origin < entry.location.origin:
            root = replace_node(root, key, entry)
        elif existing.location.origin == entry.location.origin:
            first, second = sorted((existing, entry), key=lambda node: node.location.line or 0)
            issues.append(ConfigIssue(second.location, key, describe_duplicate(first)))
    return root


def unset_node(root: Node, key: str) -> Node:
    """Return a copy of `root` in which the dotted `key` has its default."""
    return replace_node(root, key, Node("", root.location))


def find_node(root: Node, *parts: str) -> Node | None:
    """Return the node under these normalized names, or None if it is absent or null."""
    node = root
    for part in parts:
        entries = node.value if isinstance(node.value, dict) else {}
        matches = [entry for name, entry in entries.items() if normalize_key(name) == part]
        if not matches:
            return None
        node = matches[0]
    return None if node.is_null else node


def _get_list_items(node: Node) -> list[Node]:
    """Return a new list of the node's items, expanding the shorthand for a list of one."""
    if isinstance(node.value, list):
        return list(node.value)
    return [] if node.is_null else [node]


def _get_mapping_entries(node: Node, variants: TypeVariants) -> dict[str, Node]:
    """Return the node's entries, expanding a shorthand such as `optimizer: adam`."""
    if isinstance(node.value, dict):
        return node.value
    if node.is_null or not variants or not variants[0].is_section:
        return {}
    shorthand_field = get_shorthand_field(variants[0].type)
    return {shorthand_field: node} if shorthand_field else {}


def _select_name_normalizer(parent: str, variants: TypeVariants) -> Callable[[str], str]:
    if parent == "sweep.grid":
        return get_canonical_key
    if variants and not variants[0].is_section:
        return str  # The names are the user's, such as columns, and are compared as written.
    return normalize_key


def _describe_invalid_index(parent: str, part: str, item_count: int) -> str:
    if item_count == 0:
        return f"the config lists no {parent}, so there is none to change. Give the whole {parent}"
    return f"{parent}: list index must be in [0, {item_count - 1}]; got '{truncate_end(part)}'"
