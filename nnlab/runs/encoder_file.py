"""The stored form of an encoder: encoder.json, and the `columns` metadata of an ONNX export.

The keys below are the file format. They are independent of the attribute names in `nnlab.data`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.data.encoder import Encoder
from nnlab.data.features import Feature
from nnlab.data.input_transform import InputTransform, Interval
from nnlab.data.targets import EncodingSpec
from nnlab.engine.units.product import ZeroGuard
from nnlab.errors import InputError


def serialize_encoder(encoder: Encoder) -> dict[str, Any]:
    """Return the contents of encoder.json."""
    spec = encoder.spec
    features = encoder.features
    transform = encoder.input_transform
    guard = transform.zero_guard
    return {
        "coding": {
            "first_unit": spec.first_unit,
            "levels": spec.levels,
            "one_output": spec.one_output,
            "value_range": spec.value_range,
        },
        "input_shape": encoder.input_shape,
        "outputs": encoder.output_count,
        "task": encoder.task,
        "exclusive": encoder.exclusive,
        "classes": encoder.classes,
        "target_names": encoder.target_names,
        "levels": encoder.levels,
        "feature_names": encoder.feature_names,
        "features": None if features is None else [serialize_feature(f) for f in features],
        "input_scale": transform.scale.tolist(),
        "input_offset": transform.offset.tolist(),
        "target_scale": encoder.target_scale.tolist(),
        "target_offset": encoder.target_offset.tolist(),
        "zero_stand_in": _serialize_array(transform.zero_replacement),
        "reading": encoder.read_options,
        # The keys below are absent from format 1.
        "input_limits": _serialize_interval(transform.limits),
        "input_log_center": _serialize_array(transform.log_center),
        "input_log_width": _serialize_array(transform.log_width),
        "input_soft_clip": _serialize_array(transform.soft_clip_mask),
        "input_min_magnitude": guard and _serialize_array(guard.min_magnitude),
        "input_max_log_deficit": guard and guard.max_log_deficit,
        "input_range": _serialize_interval(encoder.input_range),
        "target_minimum": _serialize_array(encoder.target_minimum),
        "knots": _serialize_array(encoder.knots),
    }


def serialize_feature(feature: Feature) -> dict[str, Any]:
    """Return one entry of `features` in encoder.json, and of `columns` in the ONNX metadata."""
    return {
        "name": feature.name,
        "kind": feature.kind,
        "categories": feature.categories,
        "fill": feature.fill_value,
        "gaps": feature.has_missing,
    }


def parse_encoder(stored: Mapping[str, Any]) -> Encoder:
    """Return the encoder that the contents of an encoder.json describe.

    Raises:
        InputError: If a key is missing, or a value has the wrong type.
    """
    try:
        features = stored["features"]
        fields = {
            "spec": _parse_spec(stored["coding"]),
            "input_shape": tuple(int(size) for size in stored["input_shape"]),
            "output_count": int(stored["outputs"]),
            "task": stored["task"],
            "exclusive": stored["exclusive"],
            "classes": stored["classes"],
            "target_names": list(stored["target_names"]),
            "levels": _parse_pair(stored["levels"]),
            "feature_names": stored["feature_names"],
            "features": None if features is None else [_parse_feature(f) for f in features],
            "input_transform": _parse_input_transform(stored),
            "input_range": _parse_interval(stored.get("input_range")),
            "knots": _parse_array(stored.get("knots")),
            "target_minimum": _parse_array(stored.get("target_minimum"), null=-np.inf),
            "target_scale": np.array(stored["target_scale"], float),
            "target_offset": np.array(stored["target_offset"], float),
            "read_options": dict(stored["reading"]),
        }
    except KeyError as error:
        raise InputError(f"The run's encoder.json is damaged: it has no key {error}.") from error
    except (TypeError, ValueError) as error:
        raise InputError(f"The run's encoder.json is damaged: {error}.") from error
    return Encoder(**fields)


def _parse_spec(stored: Mapping[str, Any]) -> EncodingSpec:
    value_range = stored["value_range"]
    return EncodingSpec(
        first_unit=stored["first_unit"],
        levels=_parse_pair(stored["levels"]),
        one_output=stored["one_output"],
        value_range=None if value_range is None else _parse_pair(value_range),
    )


def _parse_feature(stored: Mapping[str, Any]) -> Feature:
    return Feature(
        name=stored["name"],
        kind=stored["kind"],
        categories=list(stored["categories"]),
        fill_value=float(stored["fill"]),
        has_missing=bool(stored["gaps"]),
    )


def _parse_pair(stored: Any) -> tuple[float, float]:
    low, high = stored
    return float(low), float(high)


def _parse_input_transform(stored: Mapping[str, Any]) -> InputTransform:
    zero_guard = None
    if (min_magnitude := _parse_array(stored.get("input_min_magnitude"))) is not None:
        zero_guard = ZeroGuard(min_magnitude, float(stored["input_max_log_deficit"]))
    return InputTransform(
        limits=_parse_interval(stored.get("input_limits")),
        log_center=_parse_array(stored.get("input_log_center")),
        log_width=_parse_array(stored.get("input_log_width")),
        scale=np.array(stored["input_scale"], float),
        offset=np.array(stored["input_offset"], float),
        soft_clip_mask=_parse_array(stored.get("input_soft_clip")),
        zero_replacement=_parse_array(stored["zero_stand_in"]),
        zero_guard=zero_guard,
    )


def _parse_interval(stored: Any) -> Interval | None:
    if stored is None:
        return None
    low, high = (np.array(bound, float) for bound in stored)
    return Interval(np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high))


def _parse_array(stored: Any, null: float = np.nan) -> Array | None:
    if stored is None:
        return None
    array = np.array(stored, float)
    return np.where(np.isnan(array), null, array)


def _serialize_interval(interval: Interval | None) -> Any:
    return None if interval is None else [_serialize_array(bound) for bound in interval]


def _serialize_array(array: Array | None) -> Any:
    """JSON has no infinity, so an infinite bound is stored as null."""
    return (
        None
        if array is None
        else np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
    )
