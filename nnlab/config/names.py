"""Suggestions for unknown config keys and values."""

from collections.abc import Iterable

from nnlab.config.keys import get_short_keys, join_key, list_all_keys
from nnlab.text import find_nearest_name, format_suggestion, normalize_key

# Config names are short, so difflib's default of 0.6 matches unrelated ones: version, epsilon.
MIN_SIMILARITY = 0.75

# Other libraries' terms, which are suggested but not accepted: their scales or meanings differ.
# Those that are accepted are in synonyms.py.
FOREIGN_NAMES = {
    "units": "size",
    "neurons": "size",
    "type": "kind",
    "file": "path",
    "label": "target",
    "sgd": "gradient_descent",
    "backprop": "gradient_descent",
    "cg": "conjugate_gradient",
    "scg": "scaled_conjugate_gradient",
    "mse": "squared",
    "logistic": "sigmoid",
    "identity": "linear",
    "dense": "sum",
    "rbf": "radial",
    "csv": "table",
    "xor": "parity",
}
# The key to suggest in any section. None suppresses a suggestion that would mislead.
FOREIGN_KEYS = {
    "weight_decay": "hyperparameters.gamma",
    "l2": "hyperparameters.gamma",
    "model": "architecture",
    "network": "architecture",
    "hidden_layer_sizes": "hidden",
    "units": "hidden",
    "neurons": "hidden",
    "dataset": "data",
    "test_size": "data.test",
    "validation_split": "data.validation",
    "validation_fraction": "data.validation",
    "solver": "optimizer",
    "random_state": "seed",
    "max_iter": "training.epochs",
    "optimizer.name": "optimizer.kind",
    "beta": "optimizer.beta1",
    "betas": "optimizer.beta1",
    # Adam's ε and a scheduler's γ, not weight decay.
    "optimizer.epsilon": None,
    "optimizer.gamma": None,
}


def find_nearest_config_name(name: str, choices: Iterable[str]) -> str | None:
    """Return the choice that `name` misspells, or that another library calls `name`."""
    return find_nearest_name(name, choices, FOREIGN_NAMES, MIN_SIMILARITY)


def format_config_suggestion(name: str, choices: Iterable[str]) -> str:
    """Return the nearest choice as a question, followed by all choices."""
    return format_suggestion(name, choices, FOREIGN_NAMES, MIN_SIMILARITY)


def describe_unknown_key(name: str, valid_names: list[str], parent: str = "") -> str:
    """Return the error message for the key `name` in the section `parent`."""
    if ":" in name or "=" in name:
        return "unknown key. Write `key: value`, with a space after the colon"
    if name.strip().isdecimal():
        return "unknown key. Write numbers with a decimal point, and without commas"

    name = normalize_key(name)
    if parent == "data" and f"data.{name}" in list_all_keys():
        return f"this kind of data has no such key. Its keys are {', '.join(valid_names)}"
    if FOREIGN_NAMES.get(name) not in valid_names and (key := _find_intended_key(name, parent)):
        nesting_hint = ", written as nested sections" if "." in name else ""
        return f"unknown key here. Did you mean {key}{nesting_hint}?"
    if "hyperparameters" in valid_names and not find_nearest_config_name(name, valid_names):
        short_name = find_nearest_config_name(name, get_short_keys())
        if short_name:
            return f"unknown key. Did you mean {short_name}?"
    return f"unknown key. {format_config_suggestion(name, valid_names)}"


def _find_intended_key(name: str, parent: str) -> str | None:
    """Return the key that `name` means in another section, if there is no doubt about which."""
    for term in (join_key(parent, name), name):
        if term in FOREIGN_KEYS:
            return FOREIGN_KEYS[term]
    if name in get_short_keys():
        return get_short_keys()[name]
    matching_keys = [key for key in list_all_keys() if f".{key}".endswith(f".{name}")]
    if not matching_keys:
        return None
    min_depth = min(key.count(".") for key in matching_keys)
    shallowest_keys = [key for key in matching_keys if key.count(".") == min_depth]
    # A layer's `size` is not an image's.
    return shallowest_keys[0] if len(shallowest_keys) == 1 and name != "size" else None
