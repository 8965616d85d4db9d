"""Loading a validated experiment from a file or mapping, with overrides."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nnlab.config import rules, schema
from nnlab.config.errors import (
    ConfigError,
    ConfigIssue,
    SourceLocation,
    ValidationLog,
    ValueOrigin,
    find_location,
)
from nnlab.config.grid import GridValidator
from nnlab.config.keys import get_canonical_key
from nnlab.config.overrides import (
    Overrides,
    find_node,
    move_synonyms,
    parse_overrides,
    replace_node,
    unset_node,
)
from nnlab.config.validator import validate_experiment
from nnlab.config.yaml_parser import Node, convert_to_node, parse_file
from nnlab.engine import UNITS


@dataclass(frozen=True)
class Config:
    """A validated experiment, and the location of each of its keys.

    Attributes:
        experiment: The experiment, without the keys that an override left without effect.
        messages: Information for the user, such as which keys were left unused.
        sweep_experiment: What a sweep saves. It also has the keys that `experiment` leaves
            unused but that one of the sweep's settings may use.
        path: The YAML file. None for a mapping, and for one setting of a sweep.
    """

    experiment: schema.Experiment
    messages: list[str]
    sweep_experiment: schema.Experiment = field(repr=False)
    _root: Node = field(repr=False)
    _locations: dict[str, SourceLocation] = field(repr=False)
    _unused_keys: dict[str, tuple[str, ...]] = field(repr=False)
    path: Path | None = None

    @property
    def sweep_grid(self) -> Mapping[str, Any]:
        """The values of `sweep.grid` by canonical dotted key; empty if there is no grid."""
        sweep = self.experiment.sweep
        return (sweep.grid if sweep else None) or {}

    def create_error(self, key: str, message: str) -> ConfigError:
        """Return an error located at `key`, or at its nearest ancestor that was written."""
        key = get_canonical_key(key)
        return ConfigError([ConfigIssue(find_location(self._locations, key), key, message)])

    def with_settings(self, values: Mapping[str, Any]) -> Config:
        """Return the config of one sweep setting, given its values by dotted key."""
        nodes = {}
        for name, value in values.items():
            key = get_canonical_key(name)
            location = find_location(self._locations, f"sweep.grid.{key}")
            nodes[key] = convert_to_node(value, location._replace(origin=ValueOrigin.SWEEP_SETTING))
        return _create_config(_apply_setting(self._root, nodes), [])

    def is_set(self, key: str) -> bool:
        """Return whether the user gave a value for this canonical dotted key."""
        return find_node(self._root, *key.split(".")) is not None

    def list_written_keys(self, section: str) -> set[str]:
        """Return the keys that the user wrote in a top-level section, including null ones."""
        node = find_node(self._root, section)
        names = node.value if node and isinstance(node.value, dict) else ()
        return {
            get_canonical_key(f"{section}.{name}").removeprefix(f"{section}.") for name in names
        }

    def with_defaults(self, values: Mapping[str, Any]) -> Config:
        """Return the config with these values, by dotted key, wherever it sets none itself."""
        root = self._root
        for key, value in values.items():
            if not self.is_set(key):
                root = replace_node(root, key, convert_to_node(value, root.location))
        return self._with_root(root)

    def with_overrides(self, values: Mapping[str, Any]) -> Config:
        """Return the config with these values, by canonical dotted key, in place of its own."""
        root = self._root
        for key, node in parse_overrides(values, []):
            root = replace_node(root, key, node)
        return self._with_root(root)

    def without_key(self, key: str) -> Config:
        """Return the config with this canonical dotted key unset, and those it overrode."""
        if not self.is_set(key):
            return self
        root = unset_node(self._root, key)
        for unused_key, causes in self._unused_keys.items():
            if key in causes:
                root = unset_node(root, unused_key)
        return self._with_root(root)

    def _with_root(self, root: Node) -> Config:
        config = _create_config(root, [])
        messages = list(dict.fromkeys(self.messages + config.messages))
        return replace(config, messages=messages, path=self.path)


def load_config(source: Path | str | Mapping[str, Any], overrides: Overrides = ()) -> Config:
    """Read and validate an experiment.

    Args:
        source: The path of a YAML file, or its contents as a mapping.
        overrides: `KEY=VALUE` strings, or Python values by dotted key.

    Raises:
        ConfigError: With every error that was found.
    """
    issues: list[ConfigIssue] = []
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if path is None:
        root = convert_to_node(source, SourceLocation("the config", Path.cwd()))
    else:
        root = parse_file(path, issues)
    root = root._replace(location=root.location._replace(line=None))
    if not isinstance(root.value, dict):
        message = "this is not an experiment. It must have keys, such as `data: {kind: parity}`"
        raise ConfigError([ConfigIssue(root.location, "", message)])

    try:
        root = move_synonyms(root, issues)
    except ConfigError as error:
        issues += error.issues
    for key, node in parse_overrides(overrides, issues):
        try:
            # An override of a whole section may have synonyms inside it.
            root = move_synonyms(replace_node(root, key, node), issues)
        except ConfigError as error:
            issues += error.issues
    if path is not None and find_node(root, "name") is None:
        root = replace_node(root, "name", convert_to_node(path.stem, root.location))
    return replace(_create_config(root, issues), path=path)


def _apply_setting(root: Node, nodes: dict[str, Node]) -> Node:
    root = unset_node(root, "sweep")
    # A whole section is set before any key inside it.
    for key in sorted(nodes, key=lambda key: key.count(".")):
        root = replace_node(root, key, nodes[key])
    return root


def _create_config(root: Node, issues: list[ConfigIssue]) -> Config:
    """Validate the tree and its sweep grid. `issues` holds the errors found by the parser."""
    grid_node = find_node(root, "sweep", "grid")
    grid_names = grid_node.value if grid_node and isinstance(grid_node.value, dict) else ()
    swept_keys = tuple(map(get_canonical_key, grid_names))
    experiment, log = _validate_with_rules(root, swept_keys)
    sweep_experiment = experiment

    if experiment.sweep and grid_node:
        grid = GridValidator(grid_node, log, getattr(experiment.data, "kind", None))
        if experiment.sweep.budget is None:
            grid.check_size()
        if not log.issues:
            issues += _validate_sample_settings(root, grid)
        update = {"sweep": experiment.sweep.model_copy(update={"grid": grid.values or None})}
        experiment = experiment.model_copy(update=update)
        sweep_experiment, _ = _validate_with_rules(root, swept_keys, keep_swept=True)
        sweep_experiment = sweep_experiment.model_copy(update=update)

    if issues or log.issues:
        raise ConfigError(issues + log.issues)
    return Config(
        experiment=experiment,
        messages=log.messages,
        sweep_experiment=sweep_experiment,
        _root=root,
        _locations=log.locations,
        _unused_keys=log.unused_keys,
    )


def _validate_sample_settings(root: Node, grid: GridValidator) -> list[ConfigIssue]:
    issues = []
    for nodes in grid.iterate_sample_settings():
        try:
            _, log = _validate_with_rules(_apply_setting(root, nodes))
            issues += log.issues
        except ConfigError as error:
            issues += error.issues
    return issues


def _validate_with_rules(
    root: Node, swept_keys: tuple[str, ...] = (), keep_swept: bool = False
) -> tuple[schema.Experiment, ValidationLog]:
    """Validate types and rules, and remove the keys that an override left without effect.

    Args:
        root: The config, with overrides applied.
        swept_keys: The canonical keys of the sweep grid.
        keep_swept: Whether to keep a key that has no effect only because of a swept key.
    """
    log = ValidationLog(root.location, swept_keys)
    written_experiment = validate_experiment(root, log)
    experiment = rules.expand_shorthands(written_experiment)
    violations = [
        *_check_activation_conflicts(written_experiment, log),
        *_check_hidden_conflict(experiment, log),
        *rules.find_violations(experiment),
    ]
    unused_key_messages = {}
    unused_keys = {}
    for key, message, causes, has_no_effect, alternative in violations:
        if log.is_any_invalid((key, *causes)):
            continue  # The rule saw a default in place of the invalid value.
        if not has_no_effect:
            log.add_error(key, message)
        elif keep_swept and log.is_any_swept(causes):
            continue
        elif log.is_overridden(key, causes):
            unused_key_messages[key] = f"{key} is left unused: {message}"
            unused_keys[key] = causes
        else:
            remedy = f"Remove it, or {alternative}" if alternative else "Remove it"
            log.add_error(key, f"has no effect: {message}. {remedy}")
    if not unused_key_messages:
        if not log.is_any_swept(["optimizer.kind"]):
            log.messages += rules.describe_implied_optimizer(written_experiment)
        return experiment, log

    for key in unused_key_messages:
        root = unset_node(root, key)
    experiment, log = _validate_with_rules(root, swept_keys, keep_swept)
    log.messages += unused_key_messages.values()
    log.unused_keys |= unused_keys
    return experiment, log


def _check_hidden_conflict(experiment: schema.Experiment, log: ValidationLog) -> rules.Violations:
    """Find `hidden` beside `architecture`. The one that is an override or is swept applies."""
    if experiment.hidden is None or experiment.architecture is None:
        return
    if log.get_origin("hidden") > log.get_origin("architecture"):
        yield rules.create_no_effect_violation("architecture", "hidden sets the layers", "hidden")
    else:
        reason = "architecture lists the layers"
        yield rules.create_no_effect_violation("hidden", reason, "architecture")


def _check_activation_conflicts(
    experiment: schema.Experiment, log: ValidationLog
) -> rules.Violations:
    """Find `unit: tanh` beside `activation: sigmoid`, unless the activation is an override."""
    for index, layer in enumerate(experiment.architecture or ()):
        unit_key = f"architecture.{index}.unit"
        activation_key = f"architecture.{index}.activation"
        has_conflict = layer.unit not in UNITS and layer.activation not in (None, layer.unit)
        if has_conflict and log.get_origin(activation_key) <= log.get_origin(unit_key):
            reason = f"`unit: {layer.unit}` already names the activation"
            yield rules.create_no_effect_violation(activation_key, reason, unit_key)
