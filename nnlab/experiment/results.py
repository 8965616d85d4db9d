"""What training and sweeps both record: the data, the results, and the cause of divergence."""

from collections.abc import Sequence

import numpy as np

from nnlab.array_types import Array
from nnlab.data import Dataset
from nnlab.engine.training.config import STATUS_NAMES, Status
from nnlab.errors import InputError
from nnlab.model.training_setup import TrainingSetup
from nnlab.runs.format import ResultColumn
from nnlab.runs.metadata import DataMetadata, ResultSummary
from nnlab.runs.writer import RunWriter, compute_digest


def describe_data(datasets: Sequence[Dataset], setup: TrainingSetup) -> DataMetadata:
    """Return the `data` record of run.json.

    Args:
        datasets: several for a sweep over data settings, which the first then describes.
        setup: built on the first of them.
    """
    dataset = datasets[0]
    descriptions = list(dict.fromkeys(each.description for each in datasets))
    fingerprints = sorted({each.fingerprint for each in datasets})
    if len(fingerprints) > 1:
        fingerprints = [compute_digest("".join(fingerprints).encode())]
    splits = setup.splits if setup.validates_out_of_fold else dataset.splits
    metadata = DataMetadata(
        description=" to ".join(dict.fromkeys([descriptions[0], descriptions[-1]])),
        is_generated=dataset.generated,
        is_boolean=dataset.boolean,
        task=dataset.task,
        classes=dataset.classes,
        target_names=dataset.target_names,
        input_names=setup.encoder.feature_names,
        input_shape=setup.encoder.input_shape,
        image_shape=dataset.image_shape,
        split_sizes={split: len(rows) for split, rows in splits.items()},
        fingerprint=fingerprints[0],
        split_fingerprints={
            split: compute_digest(rows.astype("<i8").tobytes()) for split, rows in splits.items()
        },
        messages=dataset.messages,
    )
    if setup.initial_weights is None:
        return metadata
    init_fingerprint = compute_digest(setup.initial_weights.tobytes())
    return metadata.model_copy(update={"init_fingerprint": init_fingerprint})


def require_same_data(writer: RunWriter, actual: DataMetadata) -> None:
    """Raise `InputError` if the run has begun with other data, splits or initial weights."""
    if writer.metadata is None:
        return
    expected = writer.metadata.data
    if actual.fingerprint != expected.fingerprint:
        raise InputError(
            f"Cannot resume {writer.path}: the data has changed (its fingerprint is "
            f"{actual.fingerprint[:8]}; expected {expected.fingerprint[:8]}). Name the original "
            f"with `nnlab resume {writer.path} data.path=PATH`, or start a new run."
        )
    if actual.split_fingerprints != expected.split_fingerprints:
        raise InputError(
            f"Cannot resume {writer.path}: the data has changed (its rows are in other splits). "
            "Restore the original splits, or start a new run."
        )
    if actual.init_fingerprint != expected.init_fingerprint:
        raise InputError(
            f"Cannot resume {writer.path}: the starting weights have changed. "
            f"Name the original with `nnlab resume {writer.path} init.path=PATH`."
        )


def concatenate_results(tile_results: Sequence[dict[str, Array]]) -> dict[str, Array]:
    """Join the tiles' columns. A score that one setting lacks is NaN for its networks."""
    names = dict.fromkeys(name for columns in tile_results for name in columns)

    def get_column(columns: dict[str, Array], name: str) -> Array:
        if name in columns:
            return columns[name]
        return np.full(len(columns[ResultColumn.STATUS]), np.nan)

    return {
        name: np.concatenate([get_column(columns, name) for columns in tile_results])
        for name in names
    }


def replace_status_codes(results: dict[str, Array]) -> dict[str, Array]:
    """Return the columns with each status as its stored name."""
    return results | {ResultColumn.STATUS: np.array(STATUS_NAMES)[results[ResultColumn.STATUS]]}


def summarize_statuses(status_codes: Array) -> ResultSummary:
    counts = np.bincount(status_codes, minlength=len(STATUS_NAMES)).tolist()
    return ResultSummary(
        network_count=len(status_codes),
        status_counts={
            name: count for name, count in zip(STATUS_NAMES, counts, strict=True) if count
        },
    )


def describe_divergence(setup: TrainingSetup, results: dict[str, Array]) -> str | None:
    """Return the epoch, the likely cause and one remedy, or None if no network diverged."""
    has_diverged = results[ResultColumn.STATUS] == Status.DIVERGED
    if not has_diverged.any():
        return None
    eta = setup.experiment.hyperparameters.eta
    gamma = setup.experiment.hyperparameters.gamma
    if eta and gamma * eta >= 1:
        cause = "decay by 1 − 2γη overshot, and the weights exploded"
        hint = f"gamma={0.01 / eta:.2g} or less"
    elif eta:
        cause = "the steps were too long, and the weights exploded"
        hint = f"eta={eta / 10:.2g}"
    else:
        cause = "E overflowed"
        is_unscaled = setup.experiment.data.scale == "none"
        hint = "data.scale=auto" if is_unscaled else "smaller starting weights, or `gamma: 0.01`"
    first_epoch = results[ResultColumn.EPOCHS][has_diverged].min()
    if len(has_diverged) == 1:
        event = f"The network diverged, at epoch {first_epoch:,}"
    else:
        event = (
            f"{has_diverged.sum():,} of {len(has_diverged):,} networks diverged, "
            f"the first at epoch {first_epoch:,}"
        )
    return f"{event}: {cause}. Try {hint}."
