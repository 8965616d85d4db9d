"""`kind: encoder`: one-hot patterns that the network must reproduce through its hidden layer."""

import numpy as np

from nnlab.config.schema.tasks import EncoderTask
from nnlab.data.dataset import Dataset


def generate_encoder_task(spec: EncoderTask) -> Dataset:
    return Dataset(
        f"{spec.size}-input encoder",
        np.eye(spec.size, dtype=np.int8),
        classes=[str(index) for index in range(spec.size)],
        labels=np.arange(spec.size),
        t=np.eye(spec.size),
        target_levels=(0.0, 1.0),
        generated=True,
        boolean=True,
        read_options={"inputs": "zero_one"},
    )
