"""Flattened configs, and the keys in which several of them differ."""

from collections.abc import Iterator
from typing import Any

from nnlab.config.formatting import format_architecture

type Settings = dict[str, Any]

# For each key, the prefixes of the keys that exist only for some of its values.
_DEPENDENT_PREFIXES = {
    "optimizer.kind": ("optimizer.", "hyperparameters.eta", "hyperparameters.alpha"),
    "init.kind": ("init.",),
    "training.stop": ("training.patience", "training.margin"),
}


def flatten_config(config: dict[str, Any]) -> Settings:
    """Map each dotted key of a saved config to its value. The architecture becomes one string."""
    architecture = format_architecture(config.get("architecture") or [])
    overrides = {"architecture": architecture or None, "name": None, "sweep": None}
    return dict(_iterate_leaves(config | overrides))


def find_differences(configs: list[Settings]) -> list[str]:
    """Return the keys whose value is not the same in all of `configs`."""
    keys = dict.fromkeys(key for config in configs for key in config)
    return [
        key for key in keys if any(config.get(key) != configs[0].get(key) for config in configs)
    ]


def find_relevant_differences(configs: list[Settings]) -> list[str]:
    """Return the differing keys, except those that differ only because another key does.

    For example, α is absent unless the optimizer is gradient descent.
    """
    keys = find_differences(configs)
    dependent_prefixes = tuple(
        prefix for key in keys for prefix in _DEPENDENT_PREFIXES.get(key, ())
    )

    def has_several_values(key: str) -> bool:
        return len({str(config[key]) for config in configs if key in config}) > 1

    return [
        key for key in keys if not key.startswith(dependent_prefixes) or has_several_values(key)
    ]


def _iterate_leaves(section: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _iterate_leaves(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value
