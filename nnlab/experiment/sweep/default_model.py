"""The default model in a sweep: chosen once, so that the settings differ only in the swept keys."""

from nnlab.config import Config
from nnlab.execution.options import Observer
from nnlab.experiment.datasets import load_experiment_dataset
from nnlab.experiment.default_selection import select_default_model, uses_default_model

# A sweep over one of these compares classic methods, or selects gradient descent.
_METHOD_KEYS = (
    *("architecture", "optimizer", "init", "data.kind"),
    *("hyperparameters.eta", "hyperparameters.alpha", "hyperparameters.epsilon"),
    *("training.update", "training.noise", "training.restart", "training.prune", "training.stages"),
)
_SPLIT_KEYS = ("data.validation", "data.merge_validation", "training.folds")


def resolve_sweep_model(config: Config, observer: Observer) -> tuple[Config, bool]:
    """Fill in the default model, if the sweep uses it.

    Returns:
        The config, and whether each setting still needs default layers of its own, because the
        sweep varies their sizes or the data.
    """
    experiment = config.experiment
    swept_keys = list(config.sweep_grid)
    sweeps_data = any(key.startswith("data.") for key in swept_keys)
    needs_validation_split = sweeps_data or bool(
        experiment.sweep and experiment.sweep.folds == "validation"
    )
    if experiment.training.folds and not (needs_validation_split or experiment.data.train_size):
        config = config.with_defaults({"data.validation": 0})
    sweeps_method = any(key.startswith(_METHOD_KEYS) for key in swept_keys)
    if "hidden" in swept_keys and not sweeps_method:
        config = config.without_key("architecture")
    if config.experiment.architecture or sweeps_method:
        return config, False
    dataset = load_experiment_dataset(config, observer)
    if not uses_default_model(config, dataset):
        return config, False

    varies_layers = sweeps_data or "hidden" in swept_keys
    settings = select_default_model(config, dataset, allows_alternatives=not varies_layers).settings
    if needs_validation_split:
        settings = {key: value for key, value in settings.items() if key not in _SPLIT_KEYS}
    if varies_layers:
        del settings["architecture"]
    else:
        config = config.without_key("hidden")
    return config.with_defaults(settings), varies_layers
