"""`kind: faces`: the CMU Face Images (Tom Mitchell, 1997), whose file names give their targets."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from nnlab.config.schema.data import FaceLists, Faces
from nnlab.data.dataset import SPLITS, Dataset
from nnlab.data.io.images import list_visible_files, read_images
from nnlab.data.io.text import read_text
from nnlab.data.sources.cmu_faces_download import download_faces
from nnlab.data.sources.face_metadata import FILE_NAME, create_face_dataset
from nnlab.data.splits import group_rows_by_split
from nnlab.errors import InputError

# The suffix of the file's stem, and the height and width.
RESOLUTIONS = {"quarter": ("_4", (30, 32)), "half": ("_2", (60, 64)), "full": (None, (120, 128))}


def load_faces(spec: Faces) -> Dataset:
    directory = spec.path or download_faces()
    suffix, size = RESOLUTIONS[spec.resolution]
    # Keyed by name, because the public archive holds the small images twice.
    available = {
        match["image"]: (file, match)
        for file in list_visible_files(directory)
        if (match := FILE_NAME.fullmatch(file.name)) and match["size"] == suffix
    }
    if not available:
        raise InputError(
            f"{directory} has no face images at {spec.resolution} resolution, with names like "
            f"an2i_left_angry_open{suffix or ''}.pgm. Check data.path and data.resolution."
        )
    split_of_image = _read_lists(spec.lists, set(available), directory) if spec.lists else {}
    names = list(split_of_image) or sorted(available)
    files, matches = zip(*(available[name] for name in names), strict=True)
    metadata = {key: [match[key] for match in matches] for key in FILE_NAME.groupindex}
    x = read_images(files, size, color=False)
    dataset = create_face_dataset(spec, "CMU faces", x, metadata)
    if not split_of_image:
        return dataset
    split_names = list(split_of_image.values())
    people = metadata["person"]
    if spec.hold_out_people and len(set(zip(people, split_names, strict=True))) > len(set(people)):
        raise InputError(
            "data.lists puts a person in two splits, which data.hold_out_people forbids. "
            "Remove one of the two."
        )
    return replace(dataset, splits=group_rows_by_split(np.array(split_names)))


def _read_lists(lists: FaceLists, available: set[str], directory: Path) -> dict[str, str]:
    """Return the split of each listed image, in list order. A list applies to any resolution."""
    split_of_image: dict[str, str] = {}
    for split in SPLITS:
        path = getattr(lists, split)
        if path is None:
            continue
        for line_number, line in enumerate(read_text(path).splitlines(), 1):
            if not line.strip():
                continue
            location = f"{path}, line {line_number}"
            name = re.split(r"[/\\]", line.strip())[-1]
            match = FILE_NAME.fullmatch(name)
            if match is None or match["image"] not in available:
                raise InputError(f"{location}: {directory} lacks {name[:80]!r} at this resolution.")
            if (first_split := split_of_image.setdefault(match["image"], split)) != split:
                raise InputError(
                    f"{location}: {name} is also in the {first_split} list. "
                    "An image may be in one list only."
                )
        if split not in split_of_image.values():
            raise InputError(f"{path} lists no images.")
    return split_of_image
