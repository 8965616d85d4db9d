"""Messages about inputs that lie far outside the training data."""

from math import ceil

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import Dataset, describe_rows, format_list
from nnlab.data.encoder import Encoder
from nnlab.data.features import Feature, get_raw_inputs

# An input is far outside the training range if it exceeds it by this many times its width.
MAX_RELATIVE_EXCESS = 1.0

_MAX_MESSAGE_COUNT = 10
_CHUNK_SIZE = 2**22


def describe_extrapolation(encoder: Encoder, dataset: Dataset, rows: Array) -> list[str]:
    """Return a message for each input that lies far outside its training range in `rows`."""
    if encoder.input_range is None or not len(rows):
        return []
    low, high = (bound.ravel() for bound in encoder.input_range)
    # A column that was constant in training has no width to compare with.
    margin = np.where(high > low, MAX_RELATIVE_EXCESS * (high - low), np.inf)
    if encoder.features is not None and _is_table_within(
        encoder.features, dataset, low - margin, high + margin
    ):
        return []
    rows_by_input: dict[int, list[Array]] = {}
    first_values: dict[int, float] = {}
    pattern_size = max(dataset.x[:1].size, int(np.prod(encoder.input_shape)))
    for chunk in np.array_split(rows, min(len(rows), ceil(len(rows) * pattern_size / _CHUNK_SIZE))):
        x = get_raw_inputs(encoder.features, dataset, chunk).reshape(len(chunk), -1, len(low))
        is_far = (x < low - margin) | (x > high + margin)
        if dataset.lengths is not None:
            is_far[np.arange(x.shape[1]) >= dataset.lengths[chunk, None]] = False
        if not is_far.any():
            continue
        for index in np.flatnonzero(is_far.any(axis=(0, 1))).tolist():
            rows_by_input.setdefault(index, []).append(chunk[is_far[..., index].any(axis=1)])
            first_values.setdefault(index, x[..., index][is_far[..., index]][0])

    messages = []
    indices = sorted(rows_by_input)
    for index in indices[:_MAX_MESSAGE_COUNT]:
        name = _get_input_name(encoder, index)
        value, start, stop = (
            _format_value(encoder, name, number)
            for number in (first_values[index], low[index], high[index])
        )
        location = describe_rows(dataset, np.concatenate(rows_by_input[index]))
        consequence = "Predictions there are extrapolations."
        if (limits := encoder.input_transform.limits) is not None:
            limit = (limits.high if first_values[index] > high[index] else limits.low).flat[index]
            if np.isfinite(limit):
                consequence = f"It is clipped to {_format_value(encoder, name, limit)}."
        subject = "An input" if name is None else f"The input {name!r}"
        messages.append(
            f"{subject} is far outside its training range, {start} to {stop}, in {location} "
            f"(for example {value}). {consequence}"
        )
    if remaining := indices[_MAX_MESSAGE_COUNT:]:
        names = format_list(_get_input_name(encoder, index) for index in remaining)
        messages.append(f"The inputs {names} are also far outside their training ranges.")
    return messages


def _is_table_within(features: list[Feature], dataset: Dataset, low: Array, high: Array) -> bool:
    """Check a table against bounds for each input, without the cost of expanding its categories."""
    widths = [len(feature.names) for feature in features]
    if len(low) != sum(widths):
        return False
    is_numeric = np.array([feature.kind != "category" for feature in features])
    starts = np.cumsum([0, *widths[:-1]]).clip(max=len(low) - 1)
    is_below = dataset.x < np.where(is_numeric, low[starts], -np.inf)
    is_above = dataset.x > np.where(is_numeric, high[starts], np.inf)
    return not (is_below.any() or is_above.any())


def describe_log_scales(encoder: Encoder) -> list[str]:
    """Return a message that names the inputs on a logarithmic scale, if there are any."""
    if encoder.input_transform.log_width is None:
        return []
    indices = np.flatnonzero(encoder.input_transform.log_width).tolist()
    names = format_list(_get_input_name(encoder, index) or "x" for index in indices)
    return [
        f"Heavy-tailed inputs are put on a logarithmic scale: {names}. "
        "`data.outliers: keep` prevents that."
    ]


def _get_input_name(encoder: Encoder, index: int) -> str | None:
    """Return the name of an input, or None if all inputs share one range."""
    assert encoder.input_range is not None
    input_count = encoder.input_range.low.size
    if encoder.feature_names and len(encoder.feature_names) == input_count:
        return encoder.feature_names[index]
    return None if input_count == 1 else f"x[{index}]"


def _format_value(encoder: Encoder, name: str | None, value: float) -> str:
    if any(feature.name == name and feature.kind == "date" for feature in encoder.features or []):
        return str(np.datetime64(int(np.floor(value)), "D"))
    return f"{value:g}"
