"""`init: file`: initial weights from a weights.npz."""

import zipfile
from pathlib import Path

import numpy as np

from nnlab.array_types import Array
from nnlab.config import Config
from nnlab.engine.network import Network
from nnlab.model.inline_weights import build_inline_weights


def read_initial_weights(config: Config, network: Network) -> Array | None:
    """Return `init.path` or `init.layers` as (1 or repeats, weights); None if neither is set."""
    if config.experiment.init.kind == "values":
        return build_inline_weights(config, network)
    path = config.experiment.init.path
    if path is None:
        return None
    if path.is_dir():
        path = path / "weights.npz"
    arrays = _read_arrays(config, path)
    templates = network.to_named_arrays(np.zeros((1, network.weight_count), bool))
    if set(arrays) != set(templates):
        raise config.create_error(
            "init.path",
            f"{path} holds {', '.join(arrays)}, but this architecture needs {', '.join(templates)}",
        )
    repeats = config.experiment.repeats
    network_count = len(np.atleast_1d(arrays["layer0.weights"]))
    for name, template in templates.items():
        array = arrays[name]
        shape = template.shape[1:]
        if array.shape != (network_count, *shape) or network_count not in (1, repeats):
            message = f"{name} in {path} has shape {array.shape}, but must have {(1, *shape)}"
            if repeats > 1:
                message += f" or, for each repeat, {(repeats, *shape)}"
            if array.shape[1:] == shape:
                message += f". To use them all, set `repeats: {network_count}`"
            raise config.create_error("init.path", message)
        if array.dtype.kind not in "fiu" or not np.isfinite(array).all():
            raise config.create_error(
                "init.path", f"{name} in {path} must hold only finite numbers"
            )
    return network.from_named_arrays(arrays)


def _read_arrays(config: Config, path: Path) -> dict[str, Array]:
    try:
        with path.open("rb") as file:
            return dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not an .npz of numbers"
        raise config.create_error("init.path", f"{path} cannot be read: {cause}") from error
