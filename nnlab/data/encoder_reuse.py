"""Preparing a dataset for the encoder of an earlier run, whose weights training starts from."""

from dataclasses import replace
from typing import Any

import numpy as np

from nnlab.config.schema.data import Data
from nnlab.data.dataset import Dataset, format_list
from nnlab.data.encoder import Encoder
from nnlab.errors import InputError

_REFIT_HINT = "To fit a new encoder instead, set `init.encoder: fit`."


def inherit_preprocessing(spec: Data, encoder: Encoder) -> Data:
    """Return `spec`, with the preprocessing keys that it leaves unset taken from `encoder`."""
    inherited: dict[str, Any] = {key: encoder.read_options[key] for key in ("blur", "frames")}
    if spec.kind == "images" and encoder.read_options["picture"]:
        inherited["size"] = encoder.read_options["picture"]
        inherited["colour"] = encoder.input_shape[2:] == (3,)
    if spec.kind == encoder.read_options["kind"] and encoder.task == "classes":
        is_default = encoder.levels == encoder.spec.levels or encoder.read_options["given_levels"]
        inherited["targets"] = None if is_default else list(encoder.levels)
    keys = [key for key in inherited if getattr(spec, key, False) is None]
    return spec.model_copy(update={key: inherited[key] for key in keys})


def attach_base_encoder(dataset: Dataset, encoder: Encoder, run_name: str) -> Dataset:
    """Return the dataset with its columns and classes in the encoder's order.

    `fit_encoder` then reuses the encoder. Data that has no inputs in common with it is returned
    unchanged, apart from a message.

    Raises:
        InputError: If a table has only some of the encoder's columns.
    """
    if not _has_common_inputs(dataset, encoder):
        message = f"The inputs differ from those of {run_name}, so their scaling is fitted anew."
        return replace(dataset, messages=[*dataset.messages, message])
    dataset = replace(
        dataset,
        base_encoder=encoder,
        messages=[*dataset.messages, f"The encoder of {run_name} is reused."],
    )
    if encoder.features is not None:
        dataset = _align_columns(dataset, encoder, run_name)
    return _align_targets(dataset, encoder)


def _has_common_inputs(dataset: Dataset, encoder: Encoder) -> bool:
    if dataset.columns is not None and encoder.features is not None:
        names = {column.name.casefold() for column in dataset.columns}
        has_same_rank = dataset.x.ndim == 1 + len(encoder.input_shape)
        return has_same_rank and any(f.name.casefold() in names for f in encoder.features)
    if dataset.columns is not None or encoder.features is not None:
        return False
    has_same_coding = dataset.read_options.get("inputs") == encoder.read_options.get("inputs")
    return has_same_coding and dataset.x.shape[1:] == encoder.input_shape


def _align_columns(dataset: Dataset, encoder: Encoder, run_name: str) -> Dataset:
    assert dataset.columns is not None and encoder.features is not None
    index_of = {column.name.casefold(): index for index, column in enumerate(dataset.columns)}
    index_of |= {column.name: index for index, column in enumerate(dataset.columns)}
    indices = []
    for feature in encoder.features:
        index = index_of.get(feature.name, index_of.get(feature.name.casefold()))
        if index is None or dataset.columns[index].kind != feature.kind:
            actual = "is not an input" if index is None else f"is a {dataset.columns[index].kind}"
            raise InputError(
                f"{run_name} was trained on the {feature.kind} column {feature.name!r}, which "
                f"{actual} in {dataset.description}. Add it, or set its data.types. {_REFIT_HINT}"
            )
        indices.append(index)
    messages = list(dataset.messages)
    if unused := [c.name for index, c in enumerate(dataset.columns) if index not in indices]:
        messages.append(f"Not used, because {run_name} has no such input: {format_list(unused)}.")
    columns = [dataset.columns[index] for index in indices]
    return replace(
        dataset,
        x=dataset.x[..., indices],
        columns=columns,
        input_names=[column.name for column in columns],
        messages=messages,
    )


def _align_targets(dataset: Dataset, encoder: Encoder) -> Dataset:
    """Use the encoder's classes if they include the dataset's, and its order of the targets."""
    classes = dataset.classes
    if dataset.t is not None and sorted(dataset.target_names) == sorted(encoder.target_names):
        if dataset.task != "values" or dataset.slopes is not None:
            return dataset
        order = [dataset.target_names.index(name) for name in encoder.target_names]
        return replace(dataset, t=dataset.t[:, order], target_names=encoder.target_names)
    if dataset.t is not None or dataset.labels is None or classes is None:
        return dataset
    if encoder.classes is None or not set(classes) <= set(encoder.classes):
        return dataset
    indices = np.array([encoder.classes.index(name) for name in classes])
    return replace(dataset, classes=encoder.classes, labels=indices[dataset.labels])
