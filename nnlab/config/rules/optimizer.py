"""Rules for `optimizer`, and for the settings that only some optimizers use."""

from nnlab.config import schema
from nnlab.config.rules.base import (
    RuleViolation,
    Violations,
    check_component_options,
    create_no_effect_violation,
)
from nnlab.engine import OPTIMIZERS
from nnlab.engine.optimizers.learning_rates import UNUSED_RATE_OPTIONS

# For each entry of `Optimizer.uses`: its key, and why an optimizer without it ignores the key.
_OPTIMIZER_FEATURES = {
    "eta": ("hyperparameters.eta", "computes its own step size"),
    "alpha": ("hyperparameters.alpha", "has no momentum term α"),
    "epsilon": ("hyperparameters.epsilon", "needs a fixed objective; use γ for weight decay"),
    "update": ("training.update", "needs the whole training set at each step"),
    "noise": ("training.noise", "needs an objective that is fixed from step to step"),
}


def list_keys_implying_gradient_descent(experiment: schema.Experiment) -> list[str]:
    if experiment.optimizer is not None:
        return []
    features = set(_list_required_features(experiment))
    if experiment.hyperparameters.alpha is not None:
        features.add("alpha")
    if experiment.training.update is not None:
        features.add("update")
    return [key for feature, (key, _) in _OPTIMIZER_FEATURES.items() if feature in features]


def describe_implied_optimizer(experiment: schema.Experiment) -> list[str]:
    """Return a message if `expand_shorthands` replaces the default optimizer, or else none."""
    keys = list_keys_implying_gradient_descent(experiment)
    if not keys:
        return []
    return [
        f"Setting {' and '.join(keys)} changes the optimizer from the default to "
        "gradient_descent. Set optimizer to choose one, as in optimizer=adam."
    ]


def _list_required_features(experiment: schema.Experiment) -> list[str]:
    """Return the entries that the config requires in its optimizer's `uses`."""
    hyperparameters = experiment.hyperparameters
    noise = experiment.training.noise
    is_required = {
        "eta": bool(hyperparameters.eta),
        "alpha": bool(hyperparameters.alpha),
        "epsilon": bool(hyperparameters.epsilon),
        "update": experiment.training.update not in (None, "batch"),
        "noise": bool(noise and (noise.weights or noise.inputs)),
    }
    return [feature for feature in is_required if is_required[feature]]


def map_keys_to_features(experiment: schema.Experiment) -> dict[str, str]:
    """Return the other keys that require an entry of `Optimizer.uses`, each with that entry."""
    features = {
        f"architecture.{index}.dropout": "noise"
        for index, layer in enumerate(experiment.architecture or ())
        if layer.dropout
    }
    if experiment.training.augment:
        features["training.augment"] = "noise"
    if experiment.training.schedule:
        features["training.schedule"] = "eta"
    return features


def check_optimizer(experiment: schema.Experiment) -> Violations:
    optimizer = experiment.optimizer
    if optimizer is None:
        return
    yield from check_component_options(optimizer, "optimizer.kind", ("kind",), OPTIMIZERS)
    features = {_OPTIMIZER_FEATURES[name][0]: name for name in _list_required_features(experiment)}
    for key, feature in (features | map_keys_to_features(experiment)).items():
        if feature not in OPTIMIZERS[optimizer.kind].uses:
            reason = _OPTIMIZER_FEATURES[feature][1]
            kind = "adam" if feature in OPTIMIZERS["adam"].uses else "gradient_descent"
            yield RuleViolation(
                key,
                f"{optimizer.kind} {reason}",
                causes=("optimizer.kind",),
                has_no_effect=True,
                alternative=f"set optimizer={kind}",
            )
    if optimizer.first_step and optimizer.max_step and optimizer.first_step > optimizer.max_step:
        message = f"must be at most max_step ({optimizer.max_step:g}); got {optimizer.first_step:g}"
        yield RuleViolation("optimizer.first_step", message)


def check_learning_rate_options(experiment: schema.Experiment) -> Violations:
    optimizer = experiment.optimizer
    if optimizer is None or optimizer.kind != "gradient_descent":
        return
    rate = optimizer.rate or "fixed"
    for option in UNUSED_RATE_OPTIONS.get(rate, ()):
        if getattr(optimizer, option) is not None:
            reason = f"the rate is {rate}"
            yield create_no_effect_violation(f"optimizer.{option}", reason, "optimizer.rate")
    if rate == "per_pattern" and experiment.training.update not in ("pattern", 1):
        reason = "a rate for each pattern needs `training.update: pattern`"
        yield create_no_effect_violation("optimizer.rate", reason, "training.update")
