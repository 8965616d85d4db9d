"""Rules across config keys: contradictions and keys without effect, found without the data.

To add a rule, write a generator of `RuleViolation`s and list it in `find_violations`.
"""

from typing import Any

from nnlab.config import schema
from nnlab.config.rules.base import (
    RuleViolation,
    Violations,
    create_no_effect_violation,
)
from nnlab.config.rules.layers import check_dropout, check_layers, check_output_layer
from nnlab.config.rules.optimizer import (
    check_learning_rate_options,
    check_optimizer,
    describe_implied_optimizer,
    list_keys_implying_gradient_descent,
    map_keys_to_features,
)
from nnlab.config.schema.tasks import Function, InlinePatterns
from nnlab.engine import UNITS

__all__ = [
    "Violations",
    "create_no_effect_violation",
    "describe_implied_optimizer",
    "expand_shorthands",
    "find_violations",
]


def expand_shorthands(experiment: schema.Experiment) -> schema.Experiment:
    """Expand `unit: sigmoid`, and select an optimizer if a setting needs one that supports it."""
    update: dict[str, Any] = {}
    if experiment.architecture:
        update["architecture"] = [_expand_layer(layer) for layer in experiment.architecture]
    if list_keys_implying_gradient_descent(experiment):
        update["optimizer"] = schema.Optimizer.model_construct(kind="gradient_descent")
    elif experiment.optimizer is None and map_keys_to_features(experiment):
        # The default model trains with Adam, so these keys do not replace it.
        update["optimizer"] = schema.Optimizer.model_construct(kind="adam")
    return experiment.model_copy(update=update)


def _expand_layer(layer: schema.Layer) -> schema.Layer:
    if layer.unit in UNITS:
        return layer
    return layer.model_copy(update={"unit": "sum", "activation": layer.activation or layer.unit})


def find_violations(experiment: schema.Experiment) -> Violations:
    """Yield the violations of all rules. `experiment.data` is None if that section is invalid."""
    for check_rule in (
        check_layers,
        check_dropout,
        check_output_layer,
        check_optimizer,
        check_learning_rate_options,
        _check_penalties,
        _check_initialization,
        _check_training,
        _check_sweep,
    ):
        yield from check_rule(experiment)


def _check_penalties(experiment: schema.Experiment) -> Violations:
    hyperparameters = experiment.hyperparameters
    data = experiment.data
    can_have_slopes = hasattr(data, "tangents") or isinstance(data, Function | InlinePatterns)
    if hyperparameters.mu and data and not can_have_slopes:
        message = f"μ is the slope penalty, and {data.kind} data has no slopes. Momentum is alpha"
        yield RuleViolation("hyperparameters.mu", message)
    layers = experiment.architecture
    if layers and not any(UNITS[layer.unit].is_decayed for layer in layers):
        for key, value in (
            ("hyperparameters.gamma", hyperparameters.gamma),
            ("hyperparameters.epsilon", hyperparameters.epsilon),
            ("training.prune", experiment.training.prune),
        ):
            if value:
                reason = "it does not act on centres or widths"
                yield create_no_effect_violation(key, reason, "architecture.0.unit")


def _check_initialization(experiment: schema.Experiment) -> Violations:
    init = experiment.init
    for option, required_kind in (("range", "uniform"), ("path", "file"), ("layers", "values")):
        if getattr(init, option) is not None and init.kind != required_kind:
            reason = f"it needs `kind: {required_kind}`, not {init.kind}"
            yield create_no_effect_violation(f"init.{option}", reason, "init.kind")
    if init.kind == "file" and init.path is None:
        yield RuleViolation("init.path", "is required with `kind: file`: give a weights.npz")
    if init.kind == "values" and init.layers is None:
        yield RuleViolation("init.layers", "is required with `kind: values`")
    if init.kind == "zero" and experiment.training.restart:
        reason = "each attempt would start from the same zeros"
        yield create_no_effect_violation("training.restart", reason, "init.kind")


def _check_training(experiment: schema.Experiment) -> Violations:
    training = experiment.training
    for option, required_stop in (
        ("margin", "solved"),
        ("patience", "validation"),
        ("monitor", "validation"),
    ):
        if getattr(training, option) and training.stop not in ("auto", required_stop):
            reason = f"it needs `stop: {required_stop}`, not {training.stop}"
            yield create_no_effect_violation(f"training.{option}", reason, "training.stop")
    if training.stop == "auto" and training.margin and training.patience:
        message = "belongs to `stop: solved`, and patience to `stop: validation`. Keep one"
        yield RuleViolation("training.margin", message)
    # With data.sequence, data.time only orders the frames.
    has_sequences = getattr(experiment.data, "sequence", None) is not None
    if training.folds and getattr(experiment.data, "time", None) and not has_sequences:
        reason = "with data.time, no network may train on rows later than those it validates on"
        yield create_no_effect_violation("training.folds", reason, "data.time")
    if training.folds and training.stages:
        reason = "stages select from the whole training split"
        yield create_no_effect_violation("training.folds", reason, "training.stages")
    noise = training.noise
    if noise and noise.half_life and not (noise.weights or noise.inputs):
        causes = ("training.noise.weights", "training.noise.inputs")
        reason = "there is no noise to decay"
        yield create_no_effect_violation("training.noise.half_life", reason, *causes)
    stage_epoch_count = sum(stage.epochs for stage in training.stages or ())
    if training.epochs is not None and stage_epoch_count > training.epochs:
        message = (
            f"must be at least {stage_epoch_count:,}, since it includes the stages; "
            f"got {training.epochs:,}"
        )
        yield RuleViolation("training.epochs", message)


def _check_sweep(experiment: schema.Experiment) -> Violations:
    sweep = experiment.sweep
    if sweep and sweep.rounds > 1 and isinstance(sweep.folds, str):
        reason = f"`folds: {sweep.folds}` is the same in every round"
        yield create_no_effect_violation("sweep.rounds", reason, "sweep.folds")
