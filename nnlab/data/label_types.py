"""The Python type of class labels. A run stores class names as text, with these read options.

`label_type` is "int", "float", "bool" or "str". `label_categories` is present if the labels were
categorical, and holds the arguments of `pandas.CategoricalDtype`.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.data.tables.cells import format_cell

_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}
_PARSERS: dict[str, Any] = {
    "int": int,
    "float": float,
    "bool": lambda name: _BOOLEANS[name.lower()],
    "str": str,
}


def get_array_label_type(labels: Array) -> str:
    """Return the `label_type` of a NumPy array."""
    return {"i": "int", "u": "int", "f": "float", "b": "bool"}.get(labels.dtype.kind, "str")


def restore_labels(names: Any, classes: Sequence[str], read_options: Mapping[str, Any]) -> Any:
    """Convert predicted class names to the type that the training labels had.

    Args:
        names: (patterns,) names, each of which is in `classes`.
        classes: The run's class names.
        read_options: Those of the training data. Without `label_type`, as for a text file, the
            type is the one that `pandas.read_csv` gives to such labels.

    Returns:
        A pandas array of shape (patterns,).
    """
    import pandas as pd

    # Converting each name to a pandas string would take longer than the prediction did.
    order = np.argsort(classes)
    class_indices = order[np.searchsorted(np.array(classes)[order], names)]
    if arguments := read_options.get("label_categories"):
        code_by_name = {
            format_cell(each): code for code, each in enumerate(arguments["categories"])
        }
        codes = np.array([code_by_name[name] for name in classes])
        return pd.Categorical.from_codes(codes[class_indices], **arguments)
    labels = pd.Series(_parse_class_names(classes, read_options.get("label_type")))
    return labels.array.take(class_indices)


def _parse_class_names(classes: Sequence[str], label_type: str | None) -> list[Any]:
    for candidate_type in [label_type] if label_type else ["int", "float", "bool"]:
        with suppress(ValueError, KeyError):
            labels = list(map(_PARSERS[candidate_type], classes))
            if len(set(labels)) == len(classes):  # As numbers, 1 and 01 would be one label.
                return labels
    return list(classes)
