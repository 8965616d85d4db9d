"""Validation of `sweep.grid`, whose values take the types of the keys that they set."""

from collections.abc import Iterator
from math import prod
from typing import Any

from nnlab import limits
from nnlab.config import schema
from nnlab.config.errors import ValidationLog, ValueOrigin
from nnlab.config.field_types import TypeVariant, TypeVariants, get_field_variants
from nnlab.config.keys import join_key, list_all_keys, resolve_key
from nnlab.config.names import describe_unknown_key
from nnlab.config.normalizer import is_unset
from nnlab.config.schema.data import DATA_KINDS
from nnlab.config.serialization import to_builtin
from nnlab.config.validator import validate_value
from nnlab.config.yaml_parser import Node, describe_duplicate
from nnlab.text import normalize_key

UNSWEEPABLE_KEYS = ("name", "backend", "sweep")
DEFAULT_STEPS = 5
# This many values of each key are validated within the whole experiment, to find errors early.
MAX_SAMPLED_VALUES = 20


class GridValidator:
    """Validates a grid on construction, and adds its errors to `log`.

    Attributes:
        values: The list of values, or the range, of each valid canonical key.
    """

    def __init__(self, node: Node, log: ValidationLog, data_kind: str | None) -> None:
        self.values: dict[str, list[Any] | schema.Range] = {}
        self._log = log
        self._data_kind = data_kind
        self._sampled_nodes: dict[str, list[Node]] = {}
        if isinstance(node.value, dict):
            self._validate_entries(node)
        else:
            log.add_error("sweep.grid", "must map keys to values, such as {gamma: [0, 1e-3]}")

    def check_size(self) -> None:
        """Add an error if the grid has too many settings to train them all."""
        setting_count = prod(
            len(values) if isinstance(values, list) else values.steps or DEFAULT_STEPS
            for values in self.values.values()
        )
        if setting_count > limits.MAX_SETTINGS:
            self._log.add_error(
                "sweep.grid",
                f"has more than {limits.MAX_SETTINGS:,} settings. "
                "Set sweep.budget to sample some at random",
            )

    def iterate_sample_settings(self) -> Iterator[dict[str, Node]]:
        """Yield the first setting, then the settings that differ from it in one key."""
        first_setting = {key: nodes[0] for key, nodes in self._sampled_nodes.items()}
        yield first_setting
        for key, nodes in self._sampled_nodes.items():
            for node in nodes[1:]:
                yield first_setting | {key: node}

    def _validate_entries(self, node: Node) -> None:
        previous_nodes: dict[str, Node] = {}
        for name, entry in self._flatten_entries(node, ""):
            parts, variants = resolve_key(name, self._data_kind)
            key = ".".join(parts)
            grid_key = f"sweep.grid.{key}"
            self._log.locations[grid_key] = entry.location
            previous = previous_nodes.get(key)
            if previous and previous.location.origin == entry.location.origin:
                self._log.add_error(grid_key, describe_duplicate(previous))
            elif parts[0] in UNSWEEPABLE_KEYS:
                self._log.add_error(grid_key, "cannot be swept: it does not change what is learned")
            elif not variants:
                self._log.add_error(grid_key, _describe_unknown_grid_key(parts))
            elif not entry.is_null:
                self._validate_entry(key, variants, entry)
            previous_nodes[key] = entry

    def _flatten_entries(self, node: Node, parent: str) -> Iterator[tuple[str, Node]]:
        """Yield dotted keys with their nodes. A grid may also nest keys in their sections."""
        for name, entry in node.value.items():
            key = join_key(parent, name)
            variants = resolve_key(key, self._data_kind).variants
            if variants and variants[0].is_section and isinstance(entry.value, dict):
                yield from self._flatten_entries(entry, key)
            else:
                yield key, entry

    def _validate_entry(self, key: str, variants: TypeVariants, entry: Node) -> None:
        grid_key = f"sweep.grid.{key}"
        initial_issue_count = len(self._log.issues)
        if key == "data.kind":
            sections = DATA_KINDS.values()
            variants = tuple(get_field_variants(section)["kind"][0] for section in sections)

        values: Any
        if isinstance(entry.value, dict):
            values, nodes = self._validate_range(grid_key, variants, entry)
        else:
            nodes = entry.value if isinstance(entry.value, list) else [entry]
            values = [self._validate_item(key, variants, node) for node in nodes]
            are_valid = len(self._log.issues) == initial_issue_count
            if not values:
                self._log.add_error(grid_key, "lists no values")
            elif are_valid and len(set(map(repr, values))) < len(values):
                self._log.add_error(grid_key, "lists a value twice")

        if len(self._log.issues) == initial_issue_count:
            self.values[key] = values
            self._sampled_nodes[key] = list(map(_mark_as_setting, nodes[:MAX_SAMPLED_VALUES]))

    def _validate_item(self, key: str, variants: TypeVariants, node: Node) -> Any:
        if is_unset(variants, node):
            return None
        item_log = ValidationLog(node.location)
        value = validate_value(key, variants, node, item_log)
        for issue in item_log.issues:
            self._log.issues.append(issue._replace(key=f"sweep.grid.{issue.key}"))
        return to_builtin(value, exclude_unset=True)

    def _validate_range(
        self, grid_key: str, variants: TypeVariants, entry: Node
    ) -> tuple[schema.Range | None, list[Node]]:
        """Return the range and the nodes of its two ends."""
        number_variant = next((each for each in variants if each.type in (int, float)), None)
        if number_variant is None:
            self._log.add_error(grid_key, "must be a list: only numbers can be given as a range")
            return None, []
        value_range = validate_value(grid_key, (TypeVariant(schema.Range),), entry, self._log)
        if value_range is None:
            return None, []

        nodes = {normalize_key(name): node for name, node in entry.value.items()}
        valid_low = validate_value(f"{grid_key}.low", (number_variant,), nodes["low"], self._log)
        validate_value(f"{grid_key}.high", (number_variant,), nodes["high"], self._log)
        if value_range.low >= value_range.high:
            message = f"low must be below high; got {value_range.low:g} and {value_range.high:g}"
            self._log.add_error(grid_key, message)
        elif value_range.log and valid_low is not None and valid_low <= 0:
            self._log.add_error(
                f"{grid_key}.low",
                f"must be above 0 when log is true; got {valid_low:g}. "
                "Raise low, or set `log: false`",
            )
        return value_range, [nodes["low"], nodes["high"]]


def _mark_as_setting(node: Node) -> Node:
    """Return a copy of the tree in which every value has the origin `SWEEP_SETTING`."""
    value = node.value
    if isinstance(value, dict):
        value = {name: _mark_as_setting(item) for name, item in value.items()}
    elif isinstance(value, list):
        value = [_mark_as_setting(item) for item in value]
    location = node.location._replace(origin=ValueOrigin.SWEEP_SETTING)
    return node._replace(value=value, location=location)


def _describe_unknown_grid_key(parts: list[str]) -> str:
    parent = ".".join("0" if part.isdecimal() else part for part in parts[:-1])
    valid_names = [
        key.rpartition(".")[2] for key in list_all_keys() if key.rpartition(".")[0] == parent
    ]
    if not parent:
        valid_names += get_field_variants(schema.Hyperparameters)
    if not valid_names:
        return "unknown key. Write keys like gamma, training.epochs or architecture.0.size"
    return describe_unknown_key(parts[-1], valid_names)
