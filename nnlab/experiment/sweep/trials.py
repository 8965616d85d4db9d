"""Training a sweep's settings. Those with the same network share a population for each fold."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import islice
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from nnlab import limits
from nnlab.array_types import Array
from nnlab.config import Config, config_to_dict, schema
from nnlab.execution.options import Observer
from nnlab.execution.scheduler import Job
from nnlab.execution.setups import SetupCache
from nnlab.execution.tiles import (
    DataSource,
    NetworkGroup,
    Tile,
    select_initial_weights,
    split_network_indices,
)
from nnlab.experiment.datasets import load_experiment_dataset
from nnlab.experiment.history import MAX_SWEEP_PATHS, plan_sweep_history
from nnlab.experiment.results import concatenate_results
from nnlab.experiment.sweep.folds import create_data_source, list_folds_to_inspect
from nnlab.experiment.sweep.search_space import GAMMA_KEY, Setting
from nnlab.experiment.validation import validate_setup
from nnlab.model.default_model import create_default_layers
from nnlab.model.training_defaults import select_stopping_rule
from nnlab.model.training_setup import TrainingSetup
from nnlab.runs.format import ResultColumn

MAX_UNSEEN_CATEGORY_MESSAGES = 10
HYPERPARAMETER_PREFIX = "hyperparameters."


class SettingGroup(NamedTuple):
    """Settings that differ only in numeric hyperparameters, and so train as one population."""

    networks: NetworkGroup
    setting_indices: list[int]


class SweepTile(NamedTuple):
    tile: Tile
    setting_indices: Array  # (networks,)


class Trials:
    """The settings tried so far, and a row of results for each of their networks."""

    def __init__(
        self, config: Config, sweep: schema.Sweep, observer: Observer, *, needs_default_layers: bool
    ) -> None:
        self.config = config
        self._needs_default_layers = needs_default_layers
        self.sweep = sweep
        self.observer = observer
        self.settings: list[Setting] = []
        self.sources: list[DataSource] = []
        self.setups = SetupCache(self.sources)
        self.results: dict[str, Array] = {}
        self.snapshots: list[tuple[TrainingSetup, Array]] = []  # for `write_history`
        # The settings' errors are comparable only if this has one element.
        self.error_definitions: set[Hashable] = set()
        self.stops_when_solved: list[bool] = []  # for each setting
        self._source_index_by_spec: dict[str, int] = {}
        self._checked_source_indices: set[int] = set()
        self._reported_messages: set[str] = set()
        self._tile_results: list[dict[str, Array]] = []
        self._network_count = 0
        self._implied_values: Setting = {}

    def create_group(self, setting: Setting) -> NetworkGroup:
        """Return the networks of one setting, with its data loaded and its stopping rule set."""
        values = self._implied_values | setting
        config = self.config.with_settings(values)
        source_index = self._load_source(config)
        source = self.sources[source_index]
        training = config.experiment.training
        is_scored_on_held_out_rows = source.folds is not None or (
            "validation" in source.splits and not source.dataset.boolean
        )
        has_default_stop = training.stop == "auto" and not training.patience
        if GAMMA_KEY in setting and has_default_stop and is_scored_on_held_out_rows:
            # Early stopping also regularizes, and would hide the effect of γ.
            stop = "never"
        else:
            has_validation = "validation" in source.dataset.splits or bool(training.folds)
            stop = select_stopping_rule(config, source.dataset, has_validation)
        self._report_once(config.messages)
        values = values | {"training.stop": stop}
        if self._needs_default_layers:
            values |= {
                "architecture": create_default_layers(config, source.dataset),
                "hidden": None,
            }
        config = self.config.with_settings(values)
        return NetworkGroup(config, source_index, is_swept=True)

    def add_settings(self, settings: list[Setting]) -> list[SettingGroup]:
        """Group and check settings, before any of them is trained."""
        indices_by_key: dict[str, list[int]] = {}
        for index, setting in enumerate(settings, len(self.settings)):
            indices_by_key.setdefault(_get_grouping_key(setting), []).append(index)
        self.settings += settings
        self.stops_when_solved += [False] * len(settings)

        groups = self._create_setting_groups(indices_by_key.values())
        names_optimizer = self.config.sweep_experiment.optimizer or any(
            key.startswith("optimizer") for key in settings[0]
        )
        implies_optimizer = [bool(group.networks.config.experiment.optimizer) for group in groups]
        if any(implies_optimizer) and not names_optimizer:
            # Noise, for example, implies gradient descent. Settings without it then use that too.
            self._implied_values = {"optimizer": "gradient_descent"}
            if not all(implies_optimizer):
                groups = self._create_setting_groups(indices_by_key.values())
        for group in groups:
            self._check_group(group)
        return groups

    def plan_tiles(self, job: Job, groups: list[SettingGroup]) -> list[SweepTile]:
        """Split each group's settings, folds and repeats into tiles."""
        tiles: list[SweepTile] = []
        population_count = sum(self._count_folds(group.networks) for group in groups)
        for networks, setting_indices in groups:
            repeat_count = _count_repeats(networks)
            network_count = len(setting_indices) * repeat_count
            plan = job.create_plan(
                f"setting-{setting_indices[0]}", networks, network_count, population_count
            )
            setup = self.get_setup(networks)
            hyperparameters = self._collect_hyperparameters(setting_indices)
            all_indices = np.array(setting_indices)
            is_small_sweep = (
                self._count_folds(networks) == 1 and len(self.settings) <= MAX_SWEEP_PATHS
            )
            for fold in range(self._count_folds(networks)):
                for network_indices in split_network_indices(network_count, plan.tile_size):
                    members, repeats = divmod(network_indices, repeat_count)
                    tile = Tile(
                        index=len(self._tile_results) + len(tiles),
                        group=networks,
                        plan=plan,
                        repeats=repeats,
                        initial_weights=select_initial_weights(setup, repeats),
                        fold=fold,
                        history_plan=None
                        if fold
                        else plan_sweep_history(
                            setup, repeats, all_indices[members], is_small_sweep=is_small_sweep
                        ),
                        hyperparameters={
                            name: values[members] for name, values in hyperparameters.items()
                        },
                    )
                    tiles.append(SweepTile(tile, all_indices[members]))
        return tiles

    def train_tiles(self, job: Job, tiles: list[SweepTile]) -> None:
        """Train the tiles, and append their networks to `results`."""
        checkpoints = job.train_tiles([tile for tile, _ in tiles])
        for (tile, setting_indices), checkpoint in zip(tiles, checkpoints, strict=True):
            identifiers = {
                ResultColumn.SETTING: setting_indices,
                ResultColumn.FOLD: np.full(len(tile), tile.fold),
                ResultColumn.REPEAT: tile.repeats,
            }
            self._tile_results.append(identifiers | checkpoint.results)
            if checkpoint.snapshots is not None:
                self.snapshots.append((self.get_setup(tile.group), checkpoint.snapshots))
        self.results = concatenate_results(self._tile_results)

    def get_setup(self, group: NetworkGroup) -> TrainingSetup:
        return self.setups.get_setup(group)

    def _create_setting_groups(self, index_lists: Iterable[list[int]]) -> list[SettingGroup]:
        groups = []
        for indices in index_lists:
            # The largest hyperparameters are the ones that the config's rules could reject.
            setting = dict(self.settings[indices[0]])
            for key, value in setting.items():
                if _varies_by_network(key, value):
                    setting[key] = max(self.settings[index][key] for index in indices)
            groups.append(SettingGroup(self.create_group(setting), indices))
        return groups

    def _collect_hyperparameters(self, setting_indices: list[int]) -> dict[str, Array]:
        """Return each swept hyperparameter's values, one for each of these settings."""
        settings = [self.settings[index] for index in setting_indices]
        return {
            key.removeprefix(HYPERPARAMETER_PREFIX): np.array(
                [setting[key] for setting in settings], float
            )
            for key, value in settings[0].items()
            if _varies_by_network(key, value)
        }

    def _count_folds(self, group: NetworkGroup) -> int:
        folds = self.sources[group.source_index].folds
        return 1 if folds is None else len(folds)

    def _check_group(self, group: SettingGroup) -> None:
        networks, setting_indices = group
        repeat_count = _count_repeats(networks)
        self._network_count += len(setting_indices) * self._count_folds(networks) * repeat_count
        if self._network_count > limits.MAX_NETWORKS:
            raise self.config.create_error(
                "sweep",
                f"settings × folds × repeats come to more than {limits.MAX_NETWORKS:,} networks. "
                "Use fewer of one",
            )
        setup = self.get_setup(networks)
        validate_setup(setup, self._network_count, retains_networks=False)
        self.error_definitions.add(_get_error_definition(setup))
        for index in setting_indices:
            self.stops_when_solved[index] = setup.training_config.stop == "solved"
        if (
            networks.source_index not in self._checked_source_indices
            and "validation" in setup.splits
        ):
            self._checked_source_indices.add(networks.source_index)
            messages = self._describe_unseen_categories(networks)
            self._report_once(islice(messages, MAX_UNSEEN_CATEGORY_MESSAGES))

    def _describe_unseen_categories(self, group: NetworkGroup) -> Iterator[str]:
        """Yield a message for each category that a fold is scored on but not trained on."""
        features = self.get_setup(group).encoder.features or ()
        if all(feature.kind == "number" for feature in features):
            return
        for fold in list_folds_to_inspect(self.sources[group.source_index]):
            setup = self.setups.get_setup(group, fold)
            rows = setup.splits["validation"]
            for message in setup.encoder.describe_unseen_categories(setup.dataset, rows):
                yield f"In scored fold {fold}: {message}"

    def _load_source(self, config: Config) -> int:
        """Return the index in `sources` of the config's data, which is loaded only once."""
        init = config.experiment.init
        key = repr((config_to_dict(config.experiment.data), init.path, init.encoder))
        if key not in self._source_index_by_spec:
            dataset = load_experiment_dataset(config, self.observer)
            self._report_once(dataset.messages)
            source = create_data_source(self.config, self.sweep, dataset)
            if source.folds is not None:
                self._report_once(source.folds.messages)
            self._source_index_by_spec[key] = len(self.sources)
            self.sources.append(source)
        return self._source_index_by_spec[key]

    def _report_once(self, messages: Iterable[str]) -> None:
        for message in messages:
            if message not in self._reported_messages:
                self._reported_messages.add(message)
                self.observer.on_message(message)


def _count_repeats(group: NetworkGroup) -> int:
    """Return the networks to score in each fold. One stands for a whole fold ensemble."""
    experiment = group.config.experiment
    return ceil(experiment.repeats / (experiment.training.folds or 1))


def _varies_by_network(key: str, value: Any) -> bool:
    """Return whether networks with different values of this key can train in one population."""
    return key.startswith(HYPERPARAMETER_PREFIX) and value is not None


def _get_grouping_key(setting: Setting) -> str:
    shared = {key: value for key, value in setting.items() if not _varies_by_network(key, value)}
    trains_slopes = bool(setting.get("hyperparameters.mu"))
    return repr((shared, trains_slopes))


def _get_error_definition(setup: TrainingSetup) -> Hashable:
    """Return a key that is equal for two setups whose errors measure the same quantity."""
    encoder = setup.encoder
    error = setup.experiment.error
    is_softmax = setup.network.layers[-1].activation_name == "softmax"
    target_scaling: Hashable = encoder.levels
    if encoder.task == "values":
        target_scaling = (encoder.spec.value_range, setup.dataset.spec.scale == "none")
    return (
        error,
        is_softmax and error != "squared",
        encoder.output_count,
        encoder.task,
        target_scaling,
    )
