"""Training a config that a run saved, whether to resume that run or to repeat it."""

from contextlib import suppress

from nnlab.config import Config
from nnlab.errors import InputError
from nnlab.execution.options import Observer
from nnlab.runs.format import RunFile
from nnlab.runs.metadata import DataMetadata
from nnlab.runs.migration import FORMAT_1_SETTINGS
from nnlab.runs.reader import RunReader


def is_format_1_config(config: Config) -> bool:
    """Return whether nnlab 0.1.0 saved this config in a run."""
    run = find_source_run(config)
    return run is not None and run.metadata.initial_format_version == 1


def restore_release_defaults(config: Config) -> Config:
    """Return `config` with the defaults of the nnlab release that saved it in a run, if one did."""
    if not is_format_1_config(config):
        return config
    kind = config.experiment.data.kind
    return config.with_defaults(FORMAT_1_SETTINGS["*"] | FORMAT_1_SETTINGS.get(kind, {}))


def warn_of_changed_data(config: Config, actual: DataMetadata, observer: Observer) -> None:
    """Warn if `config` was saved in a run, and its files no longer hold that run's data."""
    run = find_source_run(config)
    if run is None or actual.is_generated:
        return
    if config.path and config.path.name == RunFile.BEST_CONFIG:
        # A sweep's own fingerprint covers the data of all its settings.
        if not run.has_best:
            return
        run = run.best
    expected = run.data_metadata
    if actual.fingerprint != expected.fingerprint:
        observer.on_warning(
            f"The data has changed since {run.path} was trained (its fingerprint is "
            f"{actual.fingerprint[:8]}; it was {expected.fingerprint[:8]}), so the results will "
            "differ from that run's."
        )


def find_source_run(config: Config) -> RunReader | None:
    """Return the run that saved this config, if one did."""
    if config.path and config.path.name in (RunFile.CONFIG, RunFile.BEST_CONFIG):
        # Any directory may have a config.yaml.
        with suppress(InputError):
            return RunReader(config.path.parent)
    return None
