"""`kind: images`: a subdirectory of images for each class, optionally under train/ and test/."""

from collections import Counter
from pathlib import Path

import numpy as np

from nnlab.config.schema.data import Images
from nnlab.data.dataset import Dataset, format_list
from nnlab.data.io.images import is_image_file, list_visible_files, read_image_size, read_images
from nnlab.data.labels import check_classes, encode_labels
from nnlab.data.splits import SPLIT_SPELLINGS, group_rows_by_split
from nnlab.errors import InputError

MAX_DEFAULT_SIDE = 32


def load_image_directory(spec: Images) -> Dataset:
    parts_of = {file: file.relative_to(spec.path).parts for file in list_visible_files(spec.path)}
    image_files = [file for file in parts_of if is_image_file(file)]
    top_names = {parts_of[file][0].casefold() for file in image_files if len(parts_of[file]) > 2}
    has_split_directories = bool(top_names) and top_names <= SPLIT_SPELLINGS.keys()
    class_depth = 1 if has_split_directories else 0
    files = [file for file in image_files if len(parts_of[file]) > class_depth + 1]
    if not files:
        raise InputError(
            f"{spec.path} has no subdirectories with images. "
            "Put the images of each class in a subdirectory named after it."
        )
    classes, labels = encode_labels([parts_of[file][class_depth] for file in files])
    check_classes(classes, str(spec.path))

    has_full_depth = spec.inference_version != 1
    height, width = _select_size(spec, files)
    x = read_images(
        files, (height, width), color=spec.colour is not False, rounds_to_8_bits=not has_full_depth
    )
    if spec.colour is None and (x == x[..., :1]).all():
        x = np.ascontiguousarray(x[..., 0])
    mode = "colour" if x.ndim == 4 else "grey"
    messages = [f"Images are read as {width}x{height} pixels, {mode}."]
    if skipped := sorted(parts_of.keys() - set(files)):
        names = format_list("/".join(parts_of[file]) for file in skipped)
        messages.append(f"Skipped files that are not images in a class directory: {names}.")
    splits = {}
    if has_split_directories:
        split_names = [SPLIT_SPELLINGS[parts_of[file][0].casefold()] for file in files]
        splits = group_rows_by_split(np.array(split_names))
    return Dataset(
        spec.path.resolve().name,
        x,
        classes=classes,
        labels=labels,
        target_names=["class"],
        image_shape=(height, width),
        splits=splits,
        messages=messages,
        read_options={"full_depth": has_full_depth},
    )


def _select_size(spec: Images, files: list[Path]) -> tuple[int, int]:
    """Return the height and width: `data.size`, or the most common size, reduced if large."""
    if spec.size is not None:
        sides = [spec.size, spec.size] if isinstance(spec.size, int) else spec.size
        if len(sides) != 2 or min(sides) < 1:
            raise InputError(
                f"data.size must be a positive integer or [height, width]; got {spec.size}."
            )
        return sides[0], sides[1]
    sizes = (read_image_size(file, version=spec.inference_version or 2) for file in files)
    height, width = Counter(sizes).most_common(1)[0][0]
    factor = min(1, MAX_DEFAULT_SIDE / max(height, width))
    return max(1, round(height * factor)), max(1, round(width * factor))
