"""Which rows the default model trains and validates on."""

from dataclasses import replace

import numpy as np

from nnlab.config import Config
from nnlab.data import Dataset
from nnlab.data.dataset import SPLITS
from nnlab.model.default_model import ENSEMBLE_SIZE, Settings

# Each network of a fold ensemble holds a copy of the inputs, so larger data gets one shared split.
MAX_FOLD_ENSEMBLE_VALUES = 4_000_000


def select_split_settings(config: Config, dataset: Dataset) -> Settings:
    """Return the default model's `data` split keys and `training.folds`, by dotted key."""
    spec = dataset.spec
    sets_fraction = config.is_set("data.validation") or config.is_set("data.test")
    has_predefined_splits = (
        spec.validation is None or spec.test is None or getattr(spec, "split", None)
    )
    if is_truth_table(dataset) and not (sets_fraction or has_predefined_splits or spec.train_size):
        return {"data.validation": 0, "data.test": 0}

    is_trained_whole = dataset.generated and len(dataset.splits) == 1 and not sets_fraction
    is_large = dataset.x.size > MAX_FOLD_ENSEMBLE_VALUES
    if is_trained_whole or is_large or dataset.times is not None:
        return {}
    settings = {"training.folds": ENSEMBLE_SIZE} | select_fold_defaults(config, dataset)
    has_three_splits = len(dataset.splits) == len(SPLITS)
    if getattr(spec, "split", None) and has_three_splits and not spec.train_size:
        settings["data.merge_validation"] = True
    return settings


def select_fold_defaults(config: Config, dataset: Dataset) -> Settings:
    """Return the settings that remove the default validation split, which folds make needless."""
    is_default_split = dataset.spec.validation and not config.is_set("data.validation")
    return {"data.validation": 0} if is_default_split and not dataset.spec.train_size else {}


def is_truth_table(dataset: Dataset) -> bool:
    """Return whether the inputs are two-valued, and the rows list each combination once."""
    x = dataset.x
    if x.ndim != 2 or x.shape[1] < 2 or len(x) != 2 ** x.shape[1]:
        return False
    is_two_valued = ((x == x.min(axis=0)) | (x == x.max(axis=0))).all()
    return bool(is_two_valued) and len(np.unique(x, axis=0)) == len(x)


def apply_data_settings(dataset: Dataset, config: Config, settings: Settings) -> Dataset:
    """Return `dataset` as it would be loaded under `config`, which now has these settings.

    The settings only remove held-out splits or change the scaling, so nothing is read again.
    """
    names = [key.removeprefix("data.") for key in settings if key.startswith("data.")]
    spec = dataset.spec.model_copy(
        update={name: getattr(config.experiment.data, name) for name in names}
    )
    splits = dict(dataset.splits)
    removed_splits = [name for name in ("validation", "test") if name in names]
    if "merge_validation" in names and spec.merge_validation:
        removed_splits.append("validation")
    for name in removed_splits:
        if name in splits:
            splits["train"] = np.union1d(splits["train"], splits.pop(name))
    return replace(dataset, spec=spec, splits=splits)
