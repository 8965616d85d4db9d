"""Data: reading and generating it, splitting it, and encoding it for the engine."""

from collections.abc import Sequence
from typing import Any

from nnlab.data.dataset import Dataset
from nnlab.data.encoder import Encoder
from nnlab.data.encoder_fitting import fit_encoder
from nnlab.data.folds import Folds, make_folds
from nnlab.data.loading import load_dataset
from nnlab.data.splits import shuffle_stratified, split_holdout
from nnlab.data.targets import EncodingSpec

__all__ = [
    "Dataset",
    "Encoder",
    "EncodingSpec",
    "Folds",
    "fit_encoder",
    "load_dataset",
    "make_folds",
    "read_inference_data",
    "shuffle_stratified",
    "split_holdout",
]


def read_inference_data(encoder: Encoder, source: Any, keep: Sequence[str] = ()) -> Dataset:
    """Read data to predict from: a path, a DataFrame or an array. See `sources.inference`."""
    # Imported here, so that training starts without the readers.
    from nnlab.data.sources import inference

    return inference.read_inference_data(encoder, source, keep)
