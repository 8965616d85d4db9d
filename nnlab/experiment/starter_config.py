"""`nnlab init`: the default model for the user's data, as a commented config."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nnlab.config import load_config
from nnlab.experiment.default_selection import select_default_model
from nnlab.experiment.starter_data import format_data_section, infer_data_section
from nnlab.experiment.yaml_text import format_inline_value
from nnlab.model.default_model import Settings

_KEY_COMMENTS = {
    "repeats": "networks; predictions are their mean",
    "hyperparameters.eta": "the learning rate",
    "hyperparameters.epsilon": "weight decay at each update",
    "hyperparameters.gamma": "the L2 penalty; `nnlab sweep` chooses it by cross-validation",
    "training.folds": "each network validates on one fold, and trains on the rest",
    "training.update": "the batch size",
    "training.monitor": "the validation score that selects each network's best epoch",
    "training.patience": "epochs to wait for a lower validation loss",
}
_SECTION_ORDER = ("repeats", "dtype", "architecture", "optimizer", "hyperparameters", "training")


def create_starter_config(
    data_path: Path,
    targets: Sequence[str] = (),
    overrides: Sequence[str] = (),
    config_path: Path | None = None,
) -> str:
    """Return a commented config for a table, a directory of images or an .npz file.

    Args:
        data_path: The data.
        targets: The columns of a table to predict.
        overrides: KEY=VALUE settings of the data section, such as `data.decimal=comma`.
        config_path: Where the config will be saved. Paths are written relative to it if given.
    """
    data = infer_data_section(data_path, targets, overrides)
    model = select_default_model(load_config({"data": data.keys}), data.dataset)
    settings = dict(model.settings)
    settings.setdefault("hyperparameters.gamma", 0)
    if "training.folds" in settings:
        settings.pop("data.validation", None)  # which the folds imply
    sections = _group_by_section(settings)
    for key, value in sections.pop("data", {}).items():
        data.keys.setdefault(key, value)

    lines = format_data_section(data, config_path)
    lines += ["", f"# The default model for this data: {model.description}."]
    for name in sorted(sections, key=_SECTION_ORDER.index):
        lines += _format_section(name, sections[name])
    return "\n".join([*lines, ""])


def _group_by_section(settings: Settings) -> dict[str, Any]:
    sections: dict[str, Any] = {}
    for key, value in settings.items():
        section, _, name = key.partition(".")
        if name:
            sections.setdefault(section, {})[name] = value
        else:
            sections[section] = value
    return sections


def _format_section(name: str, value: Any) -> list[str]:
    if isinstance(value, list):
        return [f"{name}:", *(f"  - {format_inline_value(item)}" for item in value)]
    if isinstance(value, dict) and name != "optimizer":
        return [f"{name}:", *(f"  {_format_entry(f'{name}.{key}', value[key])}" for key in value)]
    return [_format_entry(name, value)]


def _format_entry(key: str, value: Any) -> str:
    line = f"{key.rpartition('.')[2]}: {format_inline_value(value)}"
    return f"{line}  # {_KEY_COMMENTS[key]}" if key in _KEY_COMMENTS else line
