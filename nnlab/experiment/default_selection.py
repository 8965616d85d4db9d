"""Choosing the default model for the data, by a short trial where there are several candidates."""

from math import ceil, inf

import numpy as np

from nnlab.array_types import Array
from nnlab.config import Config
from nnlab.data import Dataset, shuffle_stratified
from nnlab.engine.backends.selection import select_execution_plan
from nnlab.execution.setups import SetupCache
from nnlab.execution.tiles import DataSource, NetworkGroup, Tile
from nnlab.execution.worker import TileRequest, train_tile
from nnlab.experiment.datasets import find_base_run
from nnlab.experiment.source_run import is_format_1_config
from nnlab.model.default_model import MAX_TRIAL_ROWS, Candidate, Settings, list_candidates
from nnlab.model.default_splits import (
    apply_data_settings,
    select_fold_defaults,
    select_split_settings,
)
from nnlab.model.held_out import Ensemble, predict_split
from nnlab.runs.reader import RunReader

# A trial trains as many of the ensemble's networks as it takes to validate on this many rows.
TRIAL_VALIDATION_ROWS = 300
_INHERITED_TRAINING_KEYS = ("training.epochs", "training.update", "training.schedule")


def uses_default_model(config: Config, dataset: Dataset) -> bool:
    """Return whether the config leaves the model open.

    Boolean tasks, and configs that name one of the classic methods, get one tanh layer instead.
    """
    experiment = config.experiment
    training = experiment.training
    names_classic_method = (
        (experiment.optimizer is not None and experiment.optimizer.kind != "adam")
        or experiment.init.kind != "fan_in"
        or any((training.stages, training.restart, training.prune))
    )
    return not (
        experiment.architecture
        or dataset.boolean
        or names_classic_method
        or is_format_1_config(config)
    )


def apply_default_model(config: Config, dataset: Dataset) -> tuple[Config, Dataset]:
    """Return the config and its data with the default model's settings, if it uses that model."""
    if not config.experiment.architecture and (base_run := find_base_run(config)):
        return apply_settings(config, dataset, _inherit_settings(config, dataset, base_run))
    if uses_default_model(config, dataset):
        return apply_settings(config, dataset, select_default_model(config, dataset).settings)
    if config.experiment.training.folds:
        return apply_settings(config, dataset, select_fold_defaults(config, dataset))
    return config, dataset


def select_default_model(
    config: Config, dataset: Dataset, *, allows_alternatives: bool = True
) -> Candidate:
    """Return the candidate with the lowest validation loss. The test split is never read."""
    split_settings = select_split_settings(config, dataset)
    split_dataset = apply_data_settings(
        dataset, config.with_defaults(split_settings), split_settings
    )
    has_validation = "training.folds" in split_settings or "validation" in split_dataset.splits
    candidates = [
        candidate._replace(settings=split_settings | candidate.settings)
        for candidate in list_candidates(
            config,
            split_dataset,
            has_validation=has_validation,
            allows_other_layers=allows_alternatives,
        )
    ]
    if len(candidates) == 1:
        return candidates[0]

    trial_losses = [
        _compute_trial_losses(
            *apply_settings(config, dataset, candidate.settings), candidate.trial_epochs
        )
        for candidate in candidates
    ]
    # Relative to the main model's loss on each target, so that a noisy target cannot hide the rest.
    scales = np.maximum(trial_losses[0].mean(axis=0), np.finfo(float).tiny)
    with np.errstate(all="ignore"):
        losses = [np.mean(row_losses / scales) for row_losses in trial_losses]
    best_index = 0
    for index, loss in enumerate(losses):
        if loss < candidates[index].max_loss_ratio * losses[best_index]:
            best_index = index
    return candidates[best_index]


def apply_settings(config: Config, dataset: Dataset, settings: Settings) -> tuple[Config, Dataset]:
    """Fill in the keys that the config leaves unset, and update the dataset to match."""
    if "architecture" in settings:
        config = config.without_key("hidden")
    config = config.with_defaults(settings)
    return config, apply_data_settings(dataset, config, settings)


def _inherit_settings(config: Config, dataset: Dataset, run: RunReader) -> Settings:
    """Return the model of the run that training starts from, and by default its method too."""
    settings = {key: run.config[key] for key in ("architecture", "repeats", "dtype")}
    if config.experiment.optimizer is not None or run.config["optimizer"]["kind"] != "adam":
        return settings
    settings["optimizer"] = run.config["optimizer"]
    for key in ("hyperparameters.eta", "hyperparameters.epsilon", *_INHERITED_TRAINING_KEYS):
        section, name = key.split(".")
        settings[key] = run.config[section].get(name)
    return select_split_settings(config, dataset) | settings


@np.errstate(all="ignore")
def _compute_trial_losses(config: Config, dataset: Dataset, max_epochs: int | None) -> Array:
    """Train a few networks, and return (validation rows, targets) squared errors."""
    splits = {name: rows for name, rows in dataset.splits.items() if name != "test"}
    for name, rows in splits.items():
        splits[name] = np.sort(
            shuffle_stratified(dataset, rows, dataset.spec.seed)[:MAX_TRIAL_ROWS]
        )
    fold_count = config.experiment.training.folds or 1
    network_count = min(fold_count, ceil(TRIAL_VALIDATION_ROWS * fold_count / len(splits["train"])))
    trial_settings = {"repeats": network_count}
    if max_epochs is not None:
        trial_settings["training.epochs"] = min(max_epochs, config.experiment.training.epochs or 0)
    group = NetworkGroup(config.with_settings(trial_settings))
    setups = SetupCache([DataSource(dataset, splits)])
    setup = setups.get_setup(group)
    network_indices = np.arange(network_count)
    plan = select_execution_plan(
        setup.training_config,
        setup.get_planning_objective(),
        # The plan of the whole ensemble, so that the trial compiles the kernel that it will use.
        network_count=config.experiment.repeats,
        population_count=1,
        backend=config.experiment.backend,
    )
    tile = Tile(0, group, plan, network_indices, None)
    weights = train_tile(setups, TileRequest(tile, {}, inf)).checkpoint.weights
    assert weights is not None
    predictions = predict_split(Ensemble(setup, weights, network_indices), "validation")
    if dataset.values is None:
        residuals = predictions.outputs - predictions.patterns.t[0]
        losses = np.square(residuals).sum(axis=1, keepdims=True)
    else:
        # Candidates may scale the targets differently, so they are compared in the data's units.
        predicted = setup.encoder.decode_values(predictions.outputs)
        losses = np.square(predicted - dataset.values[predictions.rows])
    if (row_weights := predictions.patterns.weights) is not None:
        losses *= row_weights.T
    return np.where(np.isnan(losses), inf, losses)
