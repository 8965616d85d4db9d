"""Fitting an encoder on the training rows."""

from dataclasses import replace

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import Dataset
from nnlab.data.encoder import Encoder
from nnlab.data.features import (
    Feature,
    fit_features,
    get_raw_inputs,
    remove_padding,
)
from nnlab.data.input_transform import InputTransform, Interval
from nnlab.data.scaling import ScalingOptions, fit_input_transform
from nnlab.data.targets import (
    EncodingSpec,
    count_outputs,
    fit_target_minimum,
    fit_target_scaling,
    get_class_levels,
)
from nnlab.data.weights import fit_class_weights
from nnlab.errors import InputError


def fit_encoder(dataset: Dataset, rows: Array, spec: EncodingSpec) -> Encoder:
    """Fit an encoder. Everything that is fitted depends on `rows` alone.

    If the dataset has a `base_encoder`, the transforms of that encoder are reused.

    Args:
        dataset: The training data.
        rows: The indices of the training rows.
        spec: What the network requires of its inputs and targets.
    """
    class_weights = fit_class_weights(dataset, rows)
    if dataset.weights is not None:
        rows = rows[dataset.weights[rows] > 0]
        if not len(rows):
            raise InputError(f"{dataset.description}: every training row has a weight of 0.")
    features = None
    feature_names = dataset.input_names
    input_shape = dataset.x.shape[1:]
    if dataset.columns is not None:
        features = fit_features(dataset, rows)
        feature_names = [name for feature in features for name in feature.names]
        input_shape = (*input_shape[:-1], len(feature_names))
    input_transform, input_range = _fit_inputs(dataset, rows, spec, features)
    target_scaling = fit_target_scaling(dataset, rows, spec)
    encoder = Encoder(
        spec=spec,
        input_shape=input_shape,
        output_count=count_outputs(dataset, spec),
        task=dataset.task,
        exclusive=dataset.exclusive,
        classes=dataset.classes,
        target_names=dataset.target_names,
        levels=get_class_levels(dataset, spec),
        feature_names=feature_names,
        features=features,
        input_transform=input_transform,
        target_scale=target_scaling.scale,
        target_offset=target_scaling.offset,
        read_options=dataset.read_options,
        input_range=input_range,
        target_minimum=fit_target_minimum(dataset, rows),
        class_weights=class_weights,
    )
    if isinstance(dataset.base_encoder, Encoder):
        return _reuse_fitted_steps(encoder, dataset, rows, dataset.base_encoder)
    return encoder


def _reuse_fitted_steps(encoder: Encoder, dataset: Dataset, rows: Array, base: Encoder) -> Encoder:
    """Take the input and target transforms from `base`, wherever they suit the new network."""
    if encoder.spec.takes_logarithms == base.spec.takes_logarithms:
        encoder = replace(
            encoder,
            input_shape=(*encoder.input_shape[:-1], base.input_shape[-1]),
            feature_names=base.feature_names,
            features=base.features,
            input_transform=base.input_transform,
            input_range=base.input_range,
            knots=base.knots,
        )
    has_same_targets = (
        encoder.task == base.task == "values"
        and encoder.target_names == base.target_names
        and encoder.spec.value_range == base.spec.value_range
    )
    if not has_same_targets:
        return encoder
    # The bound still applies only if the new targets respect it.
    target_minimum = base.target_minimum
    if target_minimum is not None and dataset.values is not None:
        is_violated = (dataset.values[rows] < target_minimum).any(axis=0)
        target_minimum = np.where(is_violated, -np.inf, target_minimum)
    return replace(
        encoder,
        target_scale=base.target_scale,
        target_offset=base.target_offset,
        target_minimum=target_minimum,
    )


def _fit_inputs(
    dataset: Dataset, rows: Array, spec: EncodingSpec, features: list[Feature] | None
) -> tuple[InputTransform, Interval | None]:
    method = dataset.spec.scale
    if dataset.boolean and (method != "standard" or dataset.per_network):
        needs_signs = method == "standard" or (spec.takes_logarithms and method != "none")
        if needs_signs and dataset.read_options["inputs"] == "zero_one":
            return InputTransform(scale=np.array([2.0]), offset=np.array([-1.0])), None
        return InputTransform(), None

    x = remove_padding(get_raw_inputs(features, dataset, rows), dataset, rows)
    weights = None if dataset.weights is None else dataset.weights[rows]
    if weights is not None and dataset.lengths is not None:
        weights = np.repeat(weights, dataset.lengths[rows])
    shared_axis_count = len(spec.shared_axes)
    if dataset.sequence and dataset.x.ndim == 3:
        # Every frame is scaled alike. Removing the padding has already merged the time axis.
        shared_axis_count = x.ndim - 2
    one_hot_mask = [feature.is_one_hot for feature in features or [] for _ in feature.names]
    has_pixels = dataset.image_shape is not None and spec.shared_axes != ("time",)
    options = ScalingOptions(
        method="auto" if has_pixels and method == "robust" else method,
        has_pixels=has_pixels,
        handles_outliers=dataset.handles_outliers,
        takes_logarithms=spec.takes_logarithms,
        shared_axis_count=shared_axis_count,
        one_hot_mask=np.array(one_hot_mask, bool),
    )
    return fit_input_transform(x, weights, options)
