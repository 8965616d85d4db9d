"""The models that an experiment without an architecture may get, as config values by dotted key.

The main one follows RealMLP (Holzmüller, Grinsztajn and Steinwart, 2024): an ensemble of small
SiLU networks on robustly scaled and embedded inputs, trained by Adam under a cosine schedule.
"""

from math import ceil, prod, sqrt
from typing import Any, NamedTuple

import numpy as np

from nnlab.config import Config
from nnlab.data import Dataset
from nnlab.model.default_image_model import create_image_layers, create_image_settings
from nnlab.model.layer_defaults import create_output_layer

type Settings = dict[str, Any]

ENSEMBLE_SIZE = 8
HIDDEN_SIZES = (64, 64)
DROPOUT = 0.1
ETA = 0.025
EPSILON = 0.002
# ε times the number of updates is at most this, so that a long run does not decay more in all.
MAX_TOTAL_DECAY = 6.0
EPOCHS = 64
UPDATES_PER_EPOCH = 16
MIN_UPDATES = 1000
MIN_BATCH_SIZE = 16
MAX_BATCH_SIZE = 128
# Past this many training rows, the epochs fall with the square root of the row count.
LARGE_ROW_COUNT = 10_000
# An embedding has up to 3 functions of each numeric input, and up to this many in all.
MAX_EMBEDDING_SIZE = 200
SEQUENCE_WINDOW = 3
# With up to this many independent training rows, a fold is so small that its best epoch is
# largely chance, and its score there too optimistic. A trial then chooses the epochs instead.
SMALL_GROUP_COUNT = 1000
# A trial trains on a sample of at most this many rows.
MAX_TRIAL_ROWS = 4000
SHORT_RUN_DIVISORS = (4, 16)
LONG_RUN_FACTOR = 8
IMAGE_TRIAL_UPDATES = 150
_EARLY_STOPPING_KEYS = ("training.patience", "training.monitor")


class Candidate(NamedTuple):
    """A model that the default may be.

    Attributes:
        max_loss_ratio: It replaces an earlier candidate if its loss in the trial is below this
            fraction of that one's.
        trial_epochs: Its epochs in the trial, if they are fewer than in training.
    """

    description: str
    settings: Settings
    max_loss_ratio: float = 0.95
    trial_epochs: int | None = None


def list_candidates(
    config: Config, dataset: Dataset, *, has_validation: bool, allows_other_layers: bool
) -> list[Candidate]:
    """Return the models that may suit the data, in the order of preference.

    Args:
        config: The experiment, which has no architecture.
        dataset: Its data, with the splits that the model will use.
        has_validation: Whether there are folds or a validation split to score a trial on.
        allows_other_layers: Whether a candidate may depart from `create_default_layers`.
    """
    experiment = config.experiment
    can_stop_early = has_validation and experiment.training.stop in ("auto", "validation")
    if _uses_image_model(config, dataset):
        settings = create_image_settings(dataset)
        settings = settings if can_stop_early else _remove_early_stopping(settings)
        return _list_image_candidates(config, dataset, settings)[: 2 if has_validation else 1]

    is_small = _is_small(dataset)
    asks_to_stop_early = any(map(config.is_set, _EARLY_STOPPING_KEYS))
    candidates = [Candidate("an ensemble of SiLU networks", _create_main_settings(config, dataset))]
    main_settings = candidates[0].settings
    if has_validation and is_small and experiment.training.epochs is None:
        for divisor in SHORT_RUN_DIVISORS:
            epochs = ceil(main_settings["training.epochs"] / divisor)
            settings = main_settings | {"training.epochs": epochs}
            candidates.append(Candidate("an ensemble of SiLU networks, trained briefly", settings))
    is_open = experiment.hidden is None and experiment.optimizer is None and dataset.x.ndim == 2
    if has_validation and is_open and allows_other_layers:
        if is_small or dataset.task == "values":
            candidates += _list_linear_candidates(dataset)
        if is_small:
            settings = _create_long_run_settings(main_settings)
            candidates.append(Candidate("an ensemble of SiLU networks, trained longer", settings))
    if can_stop_early and (asks_to_stop_early or not is_small):
        return candidates
    stop = {} if asks_to_stop_early else {"training.stop": "never"}
    return [
        candidate._replace(settings=_remove_early_stopping(candidate.settings) | stop)
        for candidate in candidates
    ]


def _list_image_candidates(config: Config, dataset: Dataset, settings: Settings) -> list[Candidate]:
    """Augmentation helps, unless the class depends on the very changes that it makes."""
    description = "an ensemble of convolutional networks"
    if "training.augment" not in settings or config.is_set("training.augment"):
        return [Candidate(description, settings)]
    batch_count = ceil(
        min(len(dataset.splits["train"]), MAX_TRIAL_ROWS) / settings["training.update"]
    )
    epochs = ceil(IMAGE_TRIAL_UPDATES / batch_count)
    plain_settings = {key: value for key, value in settings.items() if key != "training.augment"}
    return [
        Candidate(description, settings, trial_epochs=epochs),
        # A short trial favors this one, which converges sooner, so it must win by far.
        Candidate(description, plain_settings, max_loss_ratio=0.4, trial_epochs=epochs),
    ]


def _is_small(dataset: Dataset) -> bool:
    rows = dataset.splits["train"]
    if dataset.split_groups is None or len(rows) > MAX_TRIAL_ROWS:
        return len(rows) <= SMALL_GROUP_COUNT
    return len(np.unique(dataset.split_groups[rows])) <= SMALL_GROUP_COUNT


def _remove_early_stopping(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if key not in _EARLY_STOPPING_KEYS}


def create_default_layers(config: Config, dataset: Dataset) -> list[Settings]:
    """Return the main model's `architecture`, with the config's `hidden` sizes if it has any."""
    if _uses_image_model(config, dataset):
        return create_image_layers(dataset)
    hidden_sizes = config.experiment.hidden
    if hidden_sizes is None:
        hidden_sizes = list(HIDDEN_SIZES)
    layers: list[Settings] = [{"size": size, "activation": "silu"} for size in hidden_sizes]
    if dataset.task == "classes":
        layers = [layer | {"dropout": DROPOUT} for layer in layers]
    if layers and dataset.sequence:
        shortest = dataset.x.shape[1] if dataset.lengths is None else int(dataset.lengths.min())
        window = min(SEQUENCE_WINDOW, shortest)
        layers[0] = {"unit": "time_delay", **layers[0], "window": window, "pool": "mean"}
    elif layers and (dimension := _select_embedding_dimension(config, dataset)):
        layers.insert(0, {"unit": "embedding", "size": dimension})
    return [*layers, create_output_layer(dataset)]


def _uses_image_model(config: Config, dataset: Dataset) -> bool:
    return dataset.image_shape is not None and config.experiment.hidden is None


def _create_main_settings(config: Config, dataset: Dataset) -> Settings:
    row_count = len(dataset.splits["train"])
    batch_size = int(np.clip(row_count // UPDATES_PER_EPOCH, MIN_BATCH_SIZE, MAX_BATCH_SIZE))
    batch_count = ceil(row_count / batch_size)
    epochs = ceil(EPOCHS * min(1, sqrt(LARGE_ROW_COUNT / row_count)))
    epochs = max(epochs, ceil(MIN_UPDATES / batch_count))
    # Adam moves every weight by about η, so a unit's net input moves further the wider it is.
    input_count = prod(dataset.x.shape[2:] if dataset.sequence else dataset.x.shape[1:])
    eta = min(ETA, 0.4 / sqrt(input_count))
    epsilon = min(EPSILON, MAX_TOTAL_DECAY / (epochs * batch_count))
    monitor = {"training.monitor": "brier"} if dataset.task == "classes" else {}
    return {
        "data.scale": "robust",
        "repeats": ENSEMBLE_SIZE,
        "dtype": "float32",
        "architecture": create_default_layers(config, dataset),
        "optimizer.kind": "adam",
        "optimizer.beta2": 0.95,
        "optimizer.spread_penalty": True,
        "hyperparameters.eta": float(f"{eta:.2g}"),
        "hyperparameters.epsilon": float(f"{epsilon:.2g}"),
        "training.epochs": epochs,
        "training.update": batch_size,
        "training.schedule": {"kind": "cosine", "warmup": 0.05},
        "training.patience": ceil(epochs / 2),
        **monitor,
    }


def _create_long_run_settings(main_settings: Settings) -> Settings:
    """No embedding or dropout, and more epochs: for a noise-free target with little data."""
    layers = [
        {key: value for key, value in layer.items() if key != "dropout"}
        for layer in main_settings["architecture"]
        if layer.get("unit") != "embedding"
    ]
    return main_settings | {
        "architecture": layers,
        "hyperparameters.epsilon": main_settings["hyperparameters.epsilon"] / LONG_RUN_FACTOR,
        "training.epochs": main_settings["training.epochs"] * LONG_RUN_FACTOR,
    }


def _list_linear_candidates(dataset: Dataset) -> list[Candidate]:
    """Ridge or logistic regression, which Adam's noisy steps cannot match on a linear target."""
    settings = {
        "repeats": ENSEMBLE_SIZE,
        "architecture": [create_output_layer(dataset)],
        "optimizer.kind": "lbfgs",
    }
    # Without a real penalty, the weights of separable classes would grow without bound.
    weak_gamma = 0.001 if dataset.task == "values" else 0.5
    # This suits a target of which the inputs explain about half, however many they are.
    strong_gamma = dataset.x.shape[1] / 2
    return [
        Candidate("a linear model", settings | {"hyperparameters.gamma": gamma})
        for gamma in (weak_gamma, strong_gamma)
    ]


def _select_embedding_dimension(config: Config, dataset: Dataset) -> int:
    """Return the number of functions of each numeric input; 0 for no embedding."""
    # The slope of a piecewise-linear function jumps at every knot.
    if dataset.x.ndim != 2 or config.experiment.hyperparameters.mu:
        return 0
    x = dataset.x[dataset.splits["train"][:: ceil(len(dataset.splits["train"]) / 2000)]]
    if dataset.columns is not None:
        x = x[:, [column.kind != "category" for column in dataset.columns]]
    # NaN is sorted last, and compares as false.
    value_counts = 1 + np.count_nonzero(np.diff(np.sort(x.astype(float), axis=0), axis=0) > 0, 0)
    numeric_count = int(np.count_nonzero(value_counts > 2))
    return min(3, MAX_EMBEDDING_SIZE // numeric_count) if numeric_count else 0
