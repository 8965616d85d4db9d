"""The optimizer, epoch limit and stopping rule that suit the data."""

from typing import Any

from nnlab.config import Config, schema
from nnlab.data import Dataset
from nnlab.engine import OPTIMIZERS
from nnlab.engine.optimizers.learning_rates import UNUSED_RATE_OPTIONS
from nnlab.model.training_config import build_optimizer, parse_batch_size

DEFAULT_MOMENTUM = 0.9
ADAM_BATCH_SIZE = 32
# Up to this many patterns, Adam defaults to full-batch updates.
ADAM_MAX_FULL_BATCH = 256


def fill_optimizer_defaults(spec: schema.Optimizer | None, dataset: Dataset) -> schema.Optimizer:
    """Return the optimizer section with its kind and every option that applies."""
    if spec is None:
        # L-BFGS needs the fewest evaluations, but on truth tables it often ends in saturation.
        kind = "conjugate_gradient" if dataset.boolean else "lbfgs"
        spec = schema.Optimizer.model_construct(kind=kind)
    optimizer = build_optimizer(spec)
    unused_options = UNUSED_RATE_OPTIONS.get(getattr(optimizer, "rate", ""), ())
    options = {
        # A plugin's optimizer need not keep its options as attributes.
        name: getattr(optimizer, name, getattr(spec, name))
        for name in optimizer.options
        if name in schema.Optimizer.model_fields and name not in unused_options
    }
    return spec.model_copy(update=options)


def select_stopping_rule(config: Config, dataset: Dataset, has_validation: bool) -> str:
    """Resolve `training.stop` to `never`, `solved` or `validation`, and check that it applies."""
    training = config.experiment.training
    stop = training.stop
    if stop == "auto":
        if training.patience is not None or (has_validation and not training.prune):
            stop = "validation"
        elif training.margin is not None or (dataset.boolean and not training.prune):
            stop = "solved"
        else:
            stop = "never"
    if stop == "validation" and not has_validation:
        raise config.create_error(
            "training.stop",
            "stopping on validation loss needs validation patterns, and there are none. "
            "Set `data.validation: 0.2`, or choose another `stop`",
        )
    if stop == "solved" and dataset.task != "classes":
        raise config.create_error(
            "training.stop", "`solved` needs classification; got regression. Use `never`"
        )
    return stop


def fill_training_defaults(
    config: Config,
    dataset: Dataset,
    *,
    optimizer_kind: str,
    pattern_count: int,
    has_validation: bool,
) -> schema.Training:
    """Return the training section with every default filled in."""
    training = config.experiment.training
    stop = select_stopping_rule(config, dataset, has_validation)
    update = training.update
    if update is None:
        is_large = pattern_count > ADAM_MAX_FULL_BATCH
        update = ADAM_BATCH_SIZE if optimizer_kind == "adam" and is_large else "batch"
    is_stochastic = (parse_batch_size(update) or pattern_count) < pattern_count
    # An epoch of many updates, or of one line search, gets much further than one fixed step.
    takes_small_steps = bool(OPTIMIZERS[optimizer_kind].uses) and not is_stochastic
    if takes_small_steps:
        epochs = 2000
    elif is_stochastic and not dataset.boolean:
        epochs = 200
    else:
        epochs = 500

    defaults: dict[str, Any] = {
        "epochs": epochs + sum(stage.epochs for stage in training.stages or ()),
        "update": update,
    }
    if update != "batch":
        defaults["shuffle"] = True
    if stop == "solved":
        defaults["margin"] = 0.0
    if stop == "validation":
        defaults["patience"] = 100 if takes_small_steps else 30
    unset = {name: value for name, value in defaults.items() if getattr(training, name) is None}
    return training.model_copy(update=unset | {"stop": stop})
