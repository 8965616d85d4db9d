"""Rows grouped into patterns: one row each, or the frames of a sequence."""

from dataclasses import replace

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import Dataset, check_array_size
from nnlab.data.tables.categories import encode_identifiers
from nnlab.data.tables.column import TableColumn, compact_texts


class SequenceGrouper:
    """Maps rows to patterns. Without a sequence column, the mapping is the identity.

    Attributes:
        names: The sequences' identifiers in order of first appearance, or None.
        pattern_indices: (rows,) each row's sequence, or None.
    """

    def __init__(self, sequence_column: TableColumn | None) -> None:
        self.names: list[str] | None = None
        self.pattern_indices: Array | None = None
        if sequence_column is not None:
            names, codes, _ = encode_identifiers(sequence_column)
            # A separate test file may use the training file's identifiers for its own sequences.
            rows = sequence_column.rows
            keys = [f"{index} {name}" for index in range(len(rows.sources)) for name in names]
            keys, self.pattern_indices = compact_texts(
                keys, codes + len(names) * rows.source_indices.astype(int)
            )
            self.names = [key.partition(" ")[2] for key in keys]

    def stack_inputs(
        self, columns: list[Array], times: Array | None = None, min_frames: int = 1
    ) -> tuple[Array, Array | None]:
        """Stack (rows,) columns into inputs.

        Args:
            columns: The values of each input.
            times: (rows,) values that order the frames of a sequence. Default: the row order.
            min_frames: The length to which all sequences are at least padded.

        Returns:
            x, shaped (rows, inputs) or (sequences, frames, inputs); and the (sequences,) lengths
            if any sequence is padded, else None.
        """
        x = np.ascontiguousarray(np.array(columns).T)
        if self.pattern_indices is None:
            return x, None
        lengths = np.bincount(self.pattern_indices)
        frame_count = max(min_frames, int(lengths.max()))
        shape = (len(lengths), frame_count, len(columns))
        check_array_size("Padded to the longest, the sequences", int(np.prod(shape)))
        sort_keys = [self.pattern_indices] if times is None else [times, self.pattern_indices]
        padded = np.zeros(shape)
        padded[np.arange(frame_count) < lengths[:, None]] = x[np.lexsort(sort_keys)]
        return padded, lengths if lengths.min() < frame_count else None

    def reduce_values(self, column: TableColumn, values: Array) -> Array:
        """Return each pattern's value. A sequence may give it in any row, with NaN in the rest."""
        if self.pattern_indices is None or self.names is None:
            return values
        rows = np.flatnonzero(~np.isnan(values))
        sequences, first_indices = np.unique(self.pattern_indices[rows], return_index=True)
        reduced = np.full(len(self.names), np.nan)
        reduced[sequences] = values[rows[first_indices]]
        conflicts = rows[values[rows] != reduced[self.pattern_indices[rows]]]
        if len(conflicts):
            name = self.names[self.pattern_indices[conflicts[0]]]
            column.raise_cell_error(
                conflicts[0],
                f"differs from an earlier row of the sequence {name!r}. "
                "A sequence must have one value in this column.",
            )
        return reduced

    def reduce_codes(self, column: TableColumn, codes: Array) -> Array:
        """Like `reduce_values`, for class, group and split codes, where −1 is missing."""
        if self.pattern_indices is None:
            return codes
        reduced = self.reduce_values(column, np.where(codes < 0, np.nan, codes))
        return np.nan_to_num(reduced, nan=-1).astype(int)

    def select_first_rows(self, values: Array) -> Array:
        """Return the value in each pattern's first row."""
        if self.pattern_indices is None:
            return values
        return values[np.unique(self.pattern_indices, return_index=True)[1]]

    def expand_mask(self, pattern_mask: Array) -> Array:
        """Convert a mask of patterns to a mask of rows."""
        return pattern_mask if self.pattern_indices is None else pattern_mask[self.pattern_indices]


def resample_sequences(dataset: Dataset, frame_count: int) -> Dataset:
    """Give all sequences one length. It takes the nearest frame: categories cannot be blended."""
    count, max_length, channel_count = dataset.x.shape
    check_array_size("Resampled, the sequences", count * frame_count * channel_count)
    lengths = np.full(count, max_length) if dataset.lengths is None else dataset.lengths
    frames = (2 * np.arange(frame_count) + 1) * lengths[:, None] // (2 * frame_count)
    return replace(dataset, x=dataset.x[np.arange(count)[:, None], frames], lengths=None)
