"""Loading the data of an experiment, and reporting how it meets the fitted encoder."""

from nnlab.config import Config
from nnlab.config.schema.data import Data, Table
from nnlab.data import Dataset, Encoder, load_dataset
from nnlab.data.encoder_reuse import attach_base_encoder, inherit_preprocessing
from nnlab.data.extrapolation import describe_extrapolation, describe_log_scales
from nnlab.data.loading import prepare_dataset
from nnlab.execution.memory_estimate import check_generated_image_memory
from nnlab.execution.options import Observer
from nnlab.model.training_setup import TrainingSetup
from nnlab.runs.encoder_file import parse_encoder
from nnlab.runs.format import RunFile
from nnlab.runs.reader import RunReader


def load_experiment_dataset(config: Config, observer: Observer | None = None) -> Dataset:
    """Load the config's data, prepared for the encoder of the run at `init.path`, if any."""
    check_generated_image_memory(config)
    spec: Data = config.experiment.data
    if encoder := _read_base_encoder(config):
        spec = inherit_preprocessing(spec, encoder)
    if observer and isinstance(spec, Table):
        dataset = _load_table_and_check_roles(spec, observer)
    else:
        dataset = load_dataset(spec, on_download=observer.on_download if observer else None)
    if observer:
        for message in dataset.column_warnings.values():
            observer.on_column_changed(message)
    return reuse_base_encoder(config, dataset)


def _load_table_and_check_roles(spec: Table, observer: Observer) -> Dataset:
    """Load a table, and warn of each role that `init` would have set, and the config lacks."""
    # Imported here, so that the other kinds of data start without the table readers.
    from nnlab.data.sources.table import load_table, read_training_table
    from nnlab.data.tables.role_inference import infer_column_roles

    table = read_training_table(spec)
    dataset = prepare_dataset(spec, load_table(spec, table))
    for message in infer_column_roles(table, spec, fixed_keys=()).warnings:
        observer.on_warning(message)
    return dataset


def reuse_base_encoder(config: Config, dataset: Dataset) -> Dataset:
    """Prepare a dataset for the encoder of the run at `init.path`, unless that is done."""
    if dataset.base_encoder is not None or (encoder := _read_base_encoder(config)) is None:
        return dataset
    return attach_base_encoder(dataset, encoder, str(config.experiment.init.path))


def find_base_run(config: Config) -> RunReader | None:
    """Return the run that `init.path` names, or whose weights.npz it names."""
    path = config.experiment.init.path
    if path is None:
        return None
    directory = path.parent if path.name == RunFile.WEIGHTS else path
    if not all((directory / name).is_file() for name in (RunFile.METADATA, RunFile.ENCODER)):
        return None
    return RunReader(directory)


def _read_base_encoder(config: Config) -> Encoder | None:
    if config.experiment.init.encoder == "fit" or (run := find_base_run(config)) is None:
        return None
    return parse_encoder(run.encoder)


def describe_encoding(setup: TrainingSetup) -> list[str]:
    """Return messages on the transformed inputs, and on each split's unusual values."""
    encoder, dataset = setup.encoder, setup.dataset
    messages = describe_log_scales(encoder)
    for split, rows in dataset.splits.items():
        split_messages = encoder.describe_unseen_categories(dataset, rows)
        split_messages += describe_extrapolation(encoder, dataset, rows)
        messages += [f"In the {split} split: {message}" for message in split_messages]
    return messages
