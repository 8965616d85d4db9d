"""An experiment prepared for one set of training rows: its encoder, network and objectives."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from nnlab.array_types import Array
from nnlab.config import Config, schema
from nnlab.data import Dataset
from nnlab.data.dataset import SPLITS
from nnlab.engine import OPTIMIZERS
from nnlab.engine.objective import Objective
from nnlab.engine.patterns import Patterns
from nnlab.engine.rng import RandomStreams
from nnlab.engine.training.initialization import draw_initial_weights
from nnlab.engine.training.learning_rate_estimate import estimate_learning_rate
from nnlab.model.architecture import LayerError, build_network, check_lengths, fill_unit_options
from nnlab.model.fold_ensemble import FoldAssignment
from nnlab.model.initial_weights import read_initial_weights
from nnlab.model.layer_defaults import (
    check_target_range,
    fill_layer_defaults,
    fit_encoder_for_layers,
    select_default_error,
)
from nnlab.model.metrics import create_classification_rule
from nnlab.model.training_config import (
    build_augmentation,
    build_stages,
    build_training_config,
    check_optimizer_size,
)
from nnlab.model.training_defaults import (
    DEFAULT_MOMENTUM,
    fill_optimizer_defaults,
    fill_training_defaults,
)

# The name of the rows that early stopping monitors, beside the names of the splits.
EARLY_STOPPING = "early_stopping"
ADAM_FULL_BATCH_ETA = 0.01
ADAM_MINIBATCH_ETA = 0.002
# Networks whose initial weights are sampled to estimate the learning rate.
ETA_SAMPLE_SIZE = 4


class TrainingSetup:
    """All that training needs, fitted on the rows of `splits["train"]` alone.

    Args:
        config: The experiment as it was written.
        dataset: The patterns, before encoding.
        splits: The row indices of each split that is scored.
        early_stopping_rows: The rows that early stopping monitors. They differ from the
            validation split in a sweep, where that split is the scored fold.

    Attributes:
        folds: With `training.folds`, each network's own early-stopping rows, which then take the
            place of `early_stopping_rows`.
        validates_out_of_fold: Whether the folds also serve as the validation split, because the
            data has none.
    """

    def __init__(
        self,
        config: Config,
        dataset: Dataset,
        splits: Mapping[str, Array],
        early_stopping_rows: Array | None,
    ) -> None:
        self.config = config
        self.dataset = dataset
        self.splits = dict(splits)
        self.early_stopping_rows = early_stopping_rows
        self._objectives: dict[str, Objective] = {}
        if config.experiment.hyperparameters.mu and not dataset.has_tangents:
            raise config.create_error(
                "hyperparameters.mu",
                "μ is the slope penalty, but this data has no slopes or tangents. For "
                "momentum, set `alpha`; for slope training, set `data.tangents` or give slopes",
            )

        train_rows = splits["train"]
        self.folds = None
        if config.experiment.training.folds:
            self.folds = FoldAssignment(config, dataset, train_rows)
        self.validates_out_of_fold = self.folds is not None and "validation" not in splits
        if self.folds and self.validates_out_of_fold:
            all_splits = self.splits | {"validation": self.folds.held_out_rows}
            self.splits = {name: all_splits[name] for name in SPLITS if name in all_splits}
        layers = fill_layer_defaults(config, dataset, train_rows)
        self.encoder = fit_encoder_for_layers(config, layers, dataset, train_rows)
        if layers[-1].size is None:
            layers[-1] = layers[-1].model_copy(update={"size": self.encoder.output_count})
        with self._locate_layer_errors():
            self.network = build_network(
                layers, self.encoder.input_shape, self.encoder.output_count, self.encoder
            )
        # The default η is estimated from the training config, so `experiment` adds it later.
        self._experiment_without_rates = self._fill_defaults(layers)
        self.training_config = build_training_config(
            self._experiment_without_rates,
            self.network,
            create_classification_rule(self.encoder),
            build_stages(config, dataset, train_rows),
            build_augmentation(config, dataset, self.encoder),
        )
        check_optimizer_size(config, self.training_config)

    @cached_property
    def experiment(self) -> schema.Experiment:
        """The experiment with every default filled in."""
        experiment = self._experiment_without_rates
        assert experiment.optimizer
        hyperparameters = experiment.hyperparameters
        used_names = OPTIMIZERS[experiment.optimizer.kind].uses
        if "alpha" in used_names and hyperparameters.alpha is None:
            hyperparameters = hyperparameters.model_copy(update={"alpha": DEFAULT_MOMENTUM})
        if "eta" in used_names and hyperparameters.eta is None:
            eta = self._select_default_eta(experiment.optimizer.kind, hyperparameters)
            hyperparameters = hyperparameters.model_copy(update={"eta": eta})
        return experiment.model_copy(update={"hyperparameters": hyperparameters})

    @cached_property
    def initial_weights(self) -> Array | None:
        """The weights at `init.path`: one row, or one for each repeat."""
        return read_initial_weights(self.config, self.network)

    def get_objective(self, split: str, network_indices: Array | None = None) -> Objective:
        """Return E on a split.

        Args:
            split: A name in `splits`, or `EARLY_STOPPING`.
            network_indices: The networks to evaluate, where each has patterns of its own: in
                generated data, or in a fold ensemble. Default: one set with all of the split.
        """
        if self.dataset.per_network:
            indices = np.zeros(1, int) if network_indices is None else network_indices
            return self._build_objective(split, indices)
        is_held_out_fold = split == EARLY_STOPPING or (
            split == "validation" and self.validates_out_of_fold
        )
        if self.folds and network_indices is not None and (is_held_out_fold or split == "train"):
            pooled = self.get_objective("train")
            patterns = self.folds.select_patterns(
                pooled.patterns, network_indices, held_out=is_held_out_fold
            )
            return self._create_objective(split, patterns)
        if split == EARLY_STOPPING and self.early_stopping_rows is self.splits.get("validation"):
            split = "validation"
        if split not in self._objectives:
            self._objectives[split] = self._build_objective(split, None)
        return self._objectives[split]

    def get_planning_objective(self) -> Objective:
        """Return a training objective with the form of a tile's, from which to plan a backend."""
        return self.get_objective("train", np.arange(2) if self.folds else None)

    def validate(self) -> None:
        """Raise now whatever training would raise later."""
        for split in self.splits:
            self.get_objective(split)
        assert self.experiment.architecture
        targets = self.get_objective("train").patterns.t
        check_target_range(self.config, self.experiment.architecture, targets)
        _ = self.initial_weights

    def _fill_defaults(self, layers: list[schema.Layer]) -> schema.Experiment:
        experiment = self.config.experiment
        optimizer = fill_optimizer_defaults(experiment.optimizer, self.dataset)
        init = experiment.init
        if init.kind == "uniform" and init.range is None:
            init = init.model_copy(update={"range": 1.0})
        training = fill_training_defaults(
            self.config,
            self.dataset,
            optimizer_kind=optimizer.kind,
            pattern_count=len(self.splits["train"]),
            has_validation=self.early_stopping_rows is not None or self.folds is not None,
        )
        architecture = [
            fill_unit_options(spec, layer)
            for spec, layer in zip(layers, self.network.layers, strict=True)
        ]
        return experiment.model_copy(
            update={
                "data": self.dataset.spec,
                "architecture": architecture,
                "hidden": None,
                "error": experiment.error or select_default_error(layers[-1], self.dataset),
                "optimizer": optimizer,
                "init": init,
                "training": training,
                "sweep": None,
            }
        )

    def _build_objective(self, split: str, network_indices: Array | None) -> Objective:
        experiment = self.config.experiment
        rows = self.early_stopping_rows if split == EARLY_STOPPING else self.splits[split]
        assert rows is not None
        patterns = self.encoder.encode(
            self.dataset,
            rows,
            np.dtype(experiment.dtype),
            tangents=self._trains_slopes(split),
            seed=experiment.seed,
            networks=network_indices,
        )
        with self._locate_layer_errors():
            check_lengths(self.network, patterns.lengths)
        return self._create_objective(split, patterns)

    def _create_objective(self, split: str, patterns: Patterns) -> Objective:
        error = self.training_config.error
        return Objective(self.network, error, patterns, slopes=self._trains_slopes(split))

    def _trains_slopes(self, split: str) -> bool:
        return split == "train" and self.training_config.slopes

    def _select_default_eta(self, kind: str, hyperparameters: schema.Hyperparameters) -> float:
        objective = self.get_objective("train")
        pattern_count = len(objective.patterns)
        batch_size = self.training_config.batch_config.batch_size or pattern_count
        batch_size = min(batch_size, pattern_count)
        if kind == "adam":
            return ADAM_FULL_BATCH_ETA if batch_size == pattern_count else ADAM_MINIBATCH_ETA
        streams = RandomStreams.from_seed(0, np.arange(ETA_SAMPLE_SIZE))
        weights = draw_initial_weights(self.training_config, streams, objective.patterns)
        return estimate_learning_rate(
            objective, weights, batch_size, hyperparameters.alpha or 0.0, hyperparameters.mu
        )

    @contextmanager
    def _locate_layer_errors(self) -> Iterator[None]:
        """Report a `LayerError` at the layer's line of the config."""
        try:
            yield
        except LayerError as error:
            raise self.config.create_error(f"architecture.{error.index}", str(error)) from error
