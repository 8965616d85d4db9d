"""The random streams that derive from `data.seed`."""

from enum import IntEnum


class DataStreamId(IntEnum):
    """The second element of a seed `(data.seed, stream)`. The values fix every stored split."""

    TEST_SPLIT = 0
    VALIDATION_SPLIT = 1
    TRAIN_SUBSET = 2
    FOLDS = 3
    DISPLACEMENT = 4
    # Released with the same value. The two draw for unrelated purposes, so nothing correlates.
    EARLY_STOPPING_SPLIT = 4
