"""The attributes of a face image, real or generated, and the dataset that they define."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.config.schema.data import DrawnFaces, Faces
from nnlab.data.dataset import Dataset
from nnlab.data.labels import check_classes, encode_labels
from nnlab.errors import InputError

POSES = ("left", "right", "straight", "up")
EXPRESSIONS = ("angry", "happy", "neutral", "sad")
EYES = ("open", "sunglasses")

FILE_NAME = re.compile(
    rf"(?P<image>(?P<person>\w+)_(?P<pose>{'|'.join(POSES)})"
    rf"_(?P<expression>{'|'.join(EXPRESSIONS)})_(?P<eyes>{'|'.join(EYES)}))(?P<size>_[24])?\.pgm"
)


def parse_face_attribute(path: Path, attribute: str) -> str | None:
    """Return an attribute from the name of a CMU face image, or None for any other file."""
    match = FILE_NAME.fullmatch(path.name)
    return match.groupdict().get(attribute) if match else None


def create_face_dataset(
    spec: Faces | DrawnFaces, description: str, x: Array, metadata: dict[str, Any]
) -> Dataset:
    """Label images by `spec.target`. `metadata` lists each person, pose, expression and eyes."""
    if spec.hold_out_people and spec.target == "person":
        raise InputError(
            "data.hold_out_people cannot be combined with data.target: person, because a held-out "
            "person cannot be recognised. Remove it, or choose another target."
        )
    classes, labels = encode_labels(metadata[spec.target])
    check_classes(classes, f"The {spec.target} of these faces")
    people = np.unique(metadata["person"], return_inverse=True)[1]
    return Dataset(
        f"{description}: {spec.target}",
        x,
        classes=classes,
        labels=labels,
        target_names=[spec.target],
        image_shape=(x.shape[1], x.shape[2]),
        groups=people if spec.hold_out_people else None,
    )
