"""Short text for config values, as used in table cells and labels."""

from typing import Any

from nnlab.text import GREEK_SYMBOLS


def format_architecture(layers: list[dict[str, Any]]) -> str:
    """Return text such as `1 product → 1 sigmoid`."""
    return " → ".join(map(_format_layer, layers))


def format_setting(setting: dict[str, Any]) -> str:
    """Return text such as `γ = 0.1, optimizer = rprop` for values by dotted key."""
    assignments = []
    for key, value in setting.items():
        name = GREEK_SYMBOLS.get(key.removeprefix("hyperparameters."), key)
        assignments.append(f"{name} = {format_value(key, value)}")
    return ", ".join(assignments)


def format_value(key: str, value: Any) -> str:
    """Return text for the built-in Python `value` of the dotted `key`."""
    if key == "architecture" and value:
        return format_architecture(value)
    if isinstance(value, dict):
        if key.startswith("architecture."):
            return _format_layer(value)
        return _format_section(value, ["kind"])
    if isinstance(value, list):
        return f"[{', '.join(format_value('', item) for item in value)}]"
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, bool):
        return str(value).lower()
    return "default" if value is None else str(value)


def _format_layer(layer: dict[str, Any]) -> str:
    if layer.get("unit", "sum") == "sum":
        # A summing layer is named by its activation, if it has one.
        layer = layer | {"unit": None if layer.get("activation") else "sum"}
    if layer.get("bias") is False:
        layer = layer | {"no bias": True}
    return _format_section(layer, ["size", "unit", "activation"])


def _format_section(values: dict[str, Any], name_keys: list[str]) -> str:
    """Return the values of `name_keys`, then the other keys that are set, in parentheses."""
    name = " ".join(str(values[key]) for key in name_keys if values.get(key) is not None)
    options = ", ".join(
        key if value is True else f"{key} {format_value('', value)}"
        for key, value in values.items()
        if key not in name_keys and value is not None and value is not False
    )
    if name and options:
        return f"{name} ({options})"
    return name or options or "default"
