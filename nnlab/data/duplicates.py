"""Finding rows that are copies of each other, as opposed to rows that coincide by chance."""

from dataclasses import replace

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import Dataset
from nnlab.data.statistics import iterate_blocks

# Equal rows count as copies only if chance accounts for at most this fraction of their matches.
_MAX_FALSE_DISCOVERY_RATE = 0.25
# Data with fewer distinct rows could not be split by group.
_MIN_GROUP_COUNT = 5
# A column with fewer distinct values is a set of levels, and has no resolution.
_MIN_MEASUREMENT_VALUE_COUNT = 8
# Smaller steps, as a fraction of the interquartile range, are floating-point error.
_MIN_RELATIVE_STEP = 1e-5
_POINT_MASS_RATIO = 3


def group_copied_rows(dataset: Dataset) -> Dataset:
    """Return the dataset with `merged_groups` set, if it has rows that are copies."""
    input_ids = _identify_rows(dataset.x.reshape(len(dataset), -1))
    if dataset.times is not None:
        input_ids = _identify_rows(np.column_stack([input_ids, dataset.times]))
    if input_ids.max() + 1 == len(dataset):
        return dataset
    targets = dataset.labels if dataset.t is None else dataset.t
    assert targets is not None
    target_ids = _identify_rows(targets.reshape(len(dataset), -1))
    row_ids = _identify_rows(np.column_stack([input_ids, target_ids]))
    match_counts = _count_matches(row_ids)
    if not match_counts.any():
        return dataset
    is_copy = match_counts > 0
    if dataset.image_shape is None:
        expected_counts = _estimate_chance_matches(dataset, input_ids, target_ids, match_counts)
        is_copy &= _find_improbable_matches(match_counts, expected_counts)
    if not is_copy.any():
        return dataset

    rows = np.arange(len(dataset))
    _, first_rows = np.unique(row_ids, return_index=True)
    originals = np.where(is_copy, first_rows[row_ids], rows)
    groups = originals if dataset.groups is None else _merge_groups(dataset.groups, originals)
    initial_count = len(dataset) if dataset.groups is None else len(np.unique(dataset.groups))
    if len(np.unique(groups)) < min(_MIN_GROUP_COUNT, initial_count):
        message = (
            f"The {len(dataset):,} patterns are copies of only {len(np.unique(groups))}, too few "
            "to split. Any held-out patterns repeat training patterns, so their scores are too "
            "optimistic."
        )
        return replace(dataset, messages=[*dataset.messages, message])
    message = (
        f"{np.count_nonzero(originals != rows):,} of the {len(dataset):,} patterns are copies of "
        "others. Copies stay in one split and fold; `data.duplicates: independent` prevents that."
    )
    messages = [*dataset.messages, message, *_describe_predefined_leak(dataset, originals)]
    return replace(dataset, merged_groups=groups, messages=messages)


def _identify_rows(x: Array) -> Array:
    """Return ids from 0 that are equal for equal rows of x (rows, columns), by a 64-bit hash."""
    multipliers = np.random.default_rng(0).integers(2**63, size=x.shape[1], dtype=np.uint64) * 2 + 1
    hashes = np.empty(len(x), np.uint64)
    for block in iterate_blocks(x):
        # Adding 0.0 turns −0.0 into 0.0. The shifts spread a float's high bits over the word.
        values = np.add(x[block], 0.0, dtype=float, order="C")
        values[np.isnan(values)] = np.nan
        bits = values.view(np.uint64)
        bits ^= bits >> 32
        bits *= multipliers
        bits ^= bits >> 29
        hashes[block] = bits @ multipliers
    return np.unique(hashes, return_inverse=True)[1]


def _count_matches(values: Array) -> Array:
    """Return, for each of the 1-D `values`, how many others equal it."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[inverse] - 1


def _estimate_chance_matches(
    dataset: Dataset, input_ids: Array, target_ids: Array, match_counts: Array
) -> Array:
    """Return how many other rows would equal each row if all were sampled independently."""
    other_count = len(dataset) - 1
    # Within a class the columns are closer to independent, so frequencies are counted there.
    columns = list(dataset.x.reshape(len(dataset), -1).T)
    strata = target_ids
    if dataset.task == "values":
        columns.append(target_ids)
        strata = np.zeros(len(dataset), int)
    stratum_counts = np.maximum(_count_matches(strata), 1)
    expected_counts = stratum_counts.astype(float)
    for column in columns:
        values, value_ids, totals = np.unique(column, return_inverse=True, return_counts=True)
        # A value that occurs once is rare, not impossible.
        value_counts = np.maximum(_count_matches(strata * len(dataset) + value_ids), 1)
        max_probabilities = _bound_match_probabilities(values, totals)[value_ids]
        expected_counts *= np.minimum(value_counts / stratum_counts, max_probabilities)
    # That product is too low where the columns are correlated. Rows with the same inputs and
    # another target show how often those inputs recur without being copied.
    conflict_counts = _count_matches(input_ids) - match_counts
    target_match_counts = _count_matches(target_ids)
    odds = target_match_counts / np.maximum(other_count - target_match_counts, 1)
    return np.maximum(expected_counts, conflict_counts * odds)


def _bound_match_probabilities(values: Array, counts: Array) -> Array:
    """Return, for a column's sorted distinct values, the probability of measuring each again.

    Copies inflate the observed frequencies. The resolution of a measurement is independent
    evidence: values on a grid much finer than their spread rarely recur by chance.
    """
    values = values.astype(float)
    finite_values = values[np.isfinite(values)]
    if len(finite_values) < _MIN_MEASUREMENT_VALUE_COUNT:
        return np.ones(len(values))
    spread = np.subtract(*np.quantile(finite_values, [0.75, 0.25]))
    # On a grid, the gaps and the differences between gaps are all multiples of its step.
    steps = np.diff(np.sort(np.diff(finite_values)), prepend=0) / spread
    step = min(steps[steps > _MIN_RELATIVE_STEP], default=_MIN_RELATIVE_STEP)
    # A value that is far more frequent than the others, such as 0, is a point mass.
    is_point_mass = counts > _POINT_MASS_RATIO * np.median(counts)
    return np.where(is_point_mass, 1, step)


def _find_improbable_matches(match_counts: Array, expected_counts: Array) -> Array:
    """Return a mask of the least probable rows, as many as the false discovery rate allows.

    This is the Benjamini-Hochberg procedure. A row that is expected to recur is never selected.
    """
    levels, level_of_row = np.unique(expected_counts, return_inverse=True)
    expected_totals = np.cumsum(np.bincount(level_of_row, expected_counts))
    actual_totals = np.cumsum(np.bincount(level_of_row, match_counts))
    # Three standard deviations of a Poisson count, so that a few lucky matches prove nothing.
    chance_totals = expected_totals + 3 * np.sqrt(expected_totals)
    is_accepted = (chance_totals <= _MAX_FALSE_DISCOVERY_RATE * actual_totals) & (levels < 1)
    return expected_counts <= levels[is_accepted].max(initial=-1)


def _merge_groups(groups: Array, originals: Array) -> Array:
    """Return the groups, with those merged that share a copied row."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    _, group_of_row = np.unique(groups, return_inverse=True)
    group_count = group_of_row.max() + 1
    edges = (np.ones(len(groups)), (group_of_row, group_of_row[originals]))
    _, components = connected_components(
        coo_array(edges, (group_count, group_count)), directed=False
    )
    return components[group_of_row]


def _describe_predefined_leak(dataset: Dataset, originals: Array) -> list[str]:
    """Report copies that the splits in the data itself divide, since those splits are kept."""
    messages = []
    for name, rows in dataset.splits.items():
        if name == "train":
            continue
        if count := np.isin(originals[rows], originals[dataset.splits["train"]]).sum():
            messages.append(
                f"The data's own {name} split has {count:,} copies of training patterns, "
                f"so the {name} scores are too optimistic. Remove them from the data."
            )
    return messages
