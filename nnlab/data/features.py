"""Table columns as numeric features: one-hot encoding and imputation."""

from dataclasses import dataclass
from math import prod

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import Column, Dataset, check_array_size, format_list
from nnlab.data.statistics import compute_quantiles

_BLOCK_SIZE = 2**16
_MIN_BLOCK_LENGTH = 1024


@dataclass(frozen=True)
class Feature:
    """The encoding of one column, fitted on the training rows."""

    name: str
    kind: str  # number, date or category
    categories: list[str]  # those that occur in the training rows
    fill_value: float  # numbers and dates: the median, which replaces a missing value
    has_missing: bool  # whether there is a missing-value indicator

    @property
    def is_one_hot(self) -> bool:
        return len(self.categories) > 2

    @property
    def names(self) -> list[str]:
        """The names of the network inputs that this column becomes."""
        if self.kind == "category":
            # Two categories need only one indicator.
            indicated = self.categories[1:] if len(self.categories) == 2 else self.categories
            names = [f"{self.name}={category}" for category in indicated]
        else:
            names = [self.name]
        if self.has_missing:
            names.append(f"{self.name} missing")
        return names

    def map_categories(self, column: Column) -> Array:
        """Return the index in `categories` of each of the column's categories, or −1.

        A final −1 is appended, so that the code −1 (a missing value) maps to −1.
        """
        index_of = {category: index for index, category in enumerate(self.categories)}
        return np.array([*(index_of.get(category, -1) for category in column.categories), -1])

    def encode_categories(self, column: Column, cells: Array, out: Array) -> None:
        """Write the indicators of `cells` (rows,) into the first rows of `out` (inputs, rows)."""
        # fmax replaces NaN with −1.
        indices = self.map_categories(column).take(np.fmax(cells, -1).astype(np.intp))
        category_count = len(self.categories)
        if category_count == 2:
            out[0] = np.where(indices < 0, 0.5, indices)
        else:
            out[:category_count] = indices == np.arange(category_count)[:, None]


def remove_padding(x: Array, dataset: Dataset, rows: Array) -> Array:
    """Return the unpadded frames (frames, channels) of `x`, or `x` if it has no padding."""
    if dataset.lengths is None:
        return x
    return x[np.arange(x.shape[1]) < dataset.lengths[rows, None]]


def get_frame_weights(dataset: Dataset, rows: Array) -> Array | None:
    """Return the row weight of each unpadded frame of a table's `rows`, or None if unweighted."""
    if dataset.weights is None:
        return None
    if dataset.lengths is not None:
        return np.repeat(dataset.weights[rows], dataset.lengths[rows])
    return np.repeat(dataset.weights[rows], prod(dataset.x.shape[1:-1]))


def _get_column_cells(dataset: Dataset, rows: Array) -> Array:
    """Return the unpadded cells of `rows`, shaped (columns, cells)."""
    return remove_padding(dataset.x[rows], dataset, rows).reshape(-1, dataset.x.shape[-1]).T


def fit_features(dataset: Dataset, rows: Array) -> list[Feature]:
    """Fit the categories and the median of each column of a table on `rows`."""
    features = []
    weights = get_frame_weights(dataset, rows)
    for column, cells in zip(dataset.columns or [], _get_column_cells(dataset, rows), strict=True):
        is_present = ~np.isnan(cells)
        present = cells[is_present]
        categories = []
        median = 0.0
        if column.kind == "category":
            categories = [column.categories[int(code)] for code in np.unique(present)]
        elif len(present) and weights is None:
            median = float(np.median(present))
        elif len(present) and weights is not None:
            median = float(compute_quantiles(present, [0.5], weights[is_present])[0])
        features.append(
            Feature(
                name=column.name,
                kind=column.kind,
                categories=categories,
                fill_value=median,
                has_missing=len(present) < len(cells),
            )
        )
    return features


def expand_features(features: list[Feature], dataset: Dataset, rows: Array) -> Array:
    """Return `rows` of a table as unscaled network inputs, shaped (rows, …, features)."""
    widths = [len(feature.names) for feature in features]
    shape = (len(rows), *dataset.x.shape[1:-1], sum(widths))
    check_array_size("With an input for each category, the table", prod(shape))
    starts = np.cumsum([0, *widths[:-1]])
    is_numeric = np.array([feature.kind != "category" for feature in features])
    has_missing = np.array([feature.has_missing for feature in features])
    fills = np.array([feature.fill_value for feature in features])[is_numeric]
    columns = dataset.columns or []
    out = np.empty(shape)
    # Columns are contiguous in a transposed block, which is small enough to stay in the cache.
    block_length = max(_MIN_BLOCK_LENGTH, _BLOCK_SIZE // max(prod(shape[1:]), 1))
    for start in range(0, len(rows), block_length):
        block = slice(start, start + block_length)
        cells = dataset.x.take(rows[block], axis=0).reshape(-1, len(features)).T.copy()
        inputs = np.empty((shape[-1], cells.shape[1]))
        numbers = cells[is_numeric]
        np.copyto(numbers, fills[:, None], where=np.isnan(numbers))
        inputs[starts[is_numeric]] = numbers
        inputs[(starts + widths - 1)[has_missing]] = np.isnan(cells[has_missing])
        for index in np.flatnonzero(~is_numeric):
            features[index].encode_categories(columns[index], cells[index], inputs[starts[index] :])
        out[block].reshape(inputs.T.shape)[:] = inputs.T
    return out


def get_raw_inputs(features: list[Feature] | None, dataset: Dataset, rows: Array) -> Array:
    """Return the unscaled network inputs of `rows`, shaped (rows, *input_shape)."""
    if features is not None:
        return expand_features(features, dataset, rows)
    return dataset.x if np.array_equal(rows, np.arange(len(dataset))) else dataset.x[rows]


def describe_unseen_categories(features: list[Feature], dataset: Dataset, rows: Array) -> list[str]:
    """Return a message for each column in which `rows` have a category absent from training."""
    messages = []
    for index, (feature, column) in enumerate(zip(features, dataset.columns or [], strict=True)):
        if column.kind != "category" or set(column.categories) <= set(feature.categories):
            continue
        cells = remove_padding(dataset.x[rows, ..., index], dataset, rows)
        codes = np.unique(cells[~np.isnan(cells)]).astype(int)
        unseen_codes = codes[feature.map_categories(column)[codes] < 0]
        if len(unseen_codes):
            unseen = format_list(column.categories[code] for code in unseen_codes)
            messages.append(
                f"The column {column.name!r} has {unseen}, which no training row had; "
                "such a value counts as none of the known categories."
            )
    return messages
