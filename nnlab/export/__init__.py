"""A run's networks as one ONNX file, which needs neither nnlab nor Python."""

import os
from importlib.util import find_spec
from pathlib import Path

from nnlab.errors import InputError, MissingExtraError
from nnlab.files import check_output_path, open_atomic
from nnlab.model.predictor import Predictor
from nnlab.runs.reader import RunReader


def export_run(run: RunReader, path: str | os.PathLike[str], network: int | None = None) -> str:
    """Write a run as an ONNX file.

    Args:
        run: A complete run. For a sweep, its best setting is exported.
        path: The file to write, which must end in .onnx.
        network: The index of one network. Default: the mean of all that did not diverge.

    Returns:
        A description of the model's inputs, outputs and metadata.
    """
    if find_spec("onnx") is None:
        raise MissingExtraError("Exporting to ONNX", "onnx")
    from nnlab.export.onnx_model import build_onnx_model, describe_model

    path = Path(path)
    if path.suffix.lower() != ".onnx":
        raise InputError(f"{path} must end in .onnx.")
    check_output_path(path, ".onnx")
    if not path.parent.is_dir():
        raise InputError(f"{path} cannot be written: there is no directory {path.parent}.")
    model = build_onnx_model(Predictor.from_run(run, network), run.name)
    with open_atomic(path) as file:
        file.write(model.SerializeToString())
    return describe_model(model)
