"""Translating an experiment, with its defaults filled in, into the engine's training config."""

import numpy as np

from nnlab import limits
from nnlab.array_types import Array
from nnlab.config import Config, config_to_dict, schema
from nnlab.data import Dataset, Encoder, shuffle_stratified
from nnlab.engine import ERRORS, OPTIMIZERS, Optimizer
from nnlab.engine.augmentation import Augmentation
from nnlab.engine.classification import ClassificationRule
from nnlab.engine.network import Network
from nnlab.engine.optimizers.levenberg_marquardt import LevenbergMarquardt
from nnlab.engine.schedule import Schedule
from nnlab.engine.task import BatchConfig
from nnlab.engine.training.config import PruneConfig, RestartConfig, Stage, TrainingConfig


def build_optimizer(spec: schema.Optimizer) -> Optimizer:
    optimizer_class = OPTIMIZERS[spec.kind]
    options = {
        name: value
        for name, value in config_to_dict(spec).items()
        if name in optimizer_class.options
    }
    return optimizer_class(**options, **(spec.options or {}))


def check_optimizer_size(config: Config, training_config: TrainingConfig) -> None:
    """Reject Levenberg-Marquardt for a network whose Gauss-Newton matrix would be too large."""
    weight_count = training_config.network.weight_count
    max_count = limits.MAX_GAUSS_NEWTON_WEIGHTS
    if isinstance(training_config.optimizer, LevenbergMarquardt) and weight_count > max_count:
        raise config.create_error(
            "optimizer",
            f"levenberg_marquardt takes at most {max_count:,} weights, since each step solves a "
            f"system with a row and a column for each; this network has {weight_count:,}. "
            "Use smaller layers, or `optimizer: lbfgs`",
        )


def parse_batch_size(update: str | int | None) -> int | None:
    """Return the batch size that `training.update` names; None is the whole training set."""
    if isinstance(update, int):
        return update
    return 1 if update == "pattern" else None


def build_training_config(
    experiment: schema.Experiment,
    network: Network,
    classification_rule: ClassificationRule | None,
    stages: tuple[Stage, ...],
    augmentation: Augmentation | None,
) -> TrainingConfig:
    """Build the engine's config from an experiment whose defaults are filled in."""
    training = experiment.training
    noise = training.noise or schema.Noise.model_construct()
    schedule = training.schedule
    restart = training.restart
    prune = training.prune
    assert experiment.optimizer and experiment.error and training.epochs is not None
    return TrainingConfig(
        network=network,
        error=ERRORS[experiment.error],
        optimizer=build_optimizer(experiment.optimizer),
        epochs=training.epochs,
        batch_config=BatchConfig(
            batch_size=parse_batch_size(training.update),
            shuffle=bool(training.shuffle),
            weight_noise=noise.weights,
            input_noise=noise.inputs,
            half_life=noise.half_life,
            augmentation=augmentation,
        ),
        schedule=Schedule(schedule.kind, training.epochs, schedule.warmup) if schedule else None,
        slopes=experiment.hyperparameters.mu > 0,
        init_range={"uniform": experiment.init.range, "zero": 0.0}.get(experiment.init.kind),
        classification_rule=classification_rule,
        stop=training.stop,
        margin=training.margin or 0.0,
        early_stopping_timeout=training.patience or 0,
        monitor=training.monitor or "error",
        restart=RestartConfig(restart.every, restart.improvement) if restart else None,
        prune=PruneConfig(prune.every, prune.below) if prune else None,
        stages=stages,
        log_every=training.log_every,
    )


def build_augmentation(config: Config, dataset: Dataset, encoder: Encoder) -> Augmentation | None:
    """Resolve `training.augment`, or return None if it transforms nothing."""
    spec = config.experiment.training.augment
    if spec is None or not (spec.shift or spec.rotate or spec.zoom or spec.flip):
        return None
    if dataset.image_shape is None:
        raise config.create_error(
            "training.augment",
            f"needs images, but the inputs have shape {encoder.input_shape}. Remove it",
        )
    if not encoder.is_affine:
        raise config.create_error(
            "training.augment",
            f"needs linearly scaled pixels, but `data.scale: {dataset.spec.scale}` compresses "
            "outliers. Use `data.scale: standard` or `data.outliers: keep`",
        )
    if spec.shift >= max(dataset.image_shape):
        raise config.create_error(
            "training.augment.shift",
            f"must be less than {max(dataset.image_shape)}, the longer side of the images in "
            f"pixels; got {spec.shift}",
        )
    return Augmentation(
        shift=spec.shift,
        rotation=spec.rotate,
        zoom=spec.zoom,
        flip_horizontal=spec.flip in ("horizontal", "both"),
        flip_vertical=spec.flip in ("vertical", "both"),
        input_scale=encoder.input_scale,
        input_offset=encoder.input_offset,
    )


def build_stages(config: Config, dataset: Dataset, rows: Array) -> tuple[Stage, ...]:
    """Resolve `training.stages` to end epochs and indices into the training `rows`."""
    specs = config.experiment.training.stages
    if not specs:
        return ()
    # All stages share one order, so that a larger fraction contains every smaller one.
    order = np.searchsorted(rows, shuffle_stratified(dataset, rows, dataset.spec.seed))
    stages = []
    end_epoch = 0
    for index, spec in enumerate(specs):
        key = f"training.stages.{index}"
        selected = order
        if spec.patterns is not None:
            if max(spec.patterns) >= len(rows):
                raise config.create_error(
                    f"{key}.patterns",
                    f"pattern indices must be from 0 to {len(rows) - 1}; got {max(spec.patterns)}",
                )
            selected = selected[np.isin(selected, spec.patterns)]
        if spec.classes is not None:
            names = dataset.classes or []
            if dataset.labels is None or not set(spec.classes) <= set(names):
                known = f"its classes are {', '.join(names)}" if names else "it has none"
                raise config.create_error(f"{key}.classes", f"the data lacks such classes: {known}")
            labels = [names.index(name) for name in spec.classes]
            selected = selected[np.isin(dataset.labels[rows[selected]], labels)]
        selected = selected[: max(1, round((spec.share or 1) * len(selected)))]
        if not len(selected):
            raise config.create_error(key, "no training pattern is left in this stage. Widen it")
        end_epoch += spec.epochs
        stages.append(Stage(end_epoch, np.sort(selected)))
    return tuple(stages)
