"""A run, as the Python API returns it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from nnlab.api.notebook import render_run_html
from nnlab.api.observer import issue_warning
from nnlab.data.label_types import restore_labels
from nnlab.model.predictor import Predictor
from nnlab.runs.reader import RunReader

if TYPE_CHECKING:
    import pandas as pd

    from nnlab.runs.storage import Storage

type PathLike = str | os.PathLike[str]


class Run(RunReader):
    """A run: `results`, `metrics` and `sweep` are DataFrames, and `weights` are arrays."""

    def __reduce__(self) -> tuple[type[Self], tuple[Storage]]:
        """Pickle the directory's path or the in-memory files, and nothing parsed from them."""
        return type(self), (self.storage,)

    def predict(
        self,
        data: Any,
        network: int | None = None,
        *,
        keep: str | Sequence[str] = (),
        interval: float | None = None,
    ) -> pd.DataFrame:
        """Return predictions for new data.

        Args:
            data: A DataFrame, an array, or the path of a file or a directory of images.
            network: The index of one network. Default: the mean of all that did not diverge.
            keep: Columns of `data` to copy to the result, after its identifier columns.
            interval: For regression, adds `lower` and `upper` with this coverage, such as 0.9.

        Returns:
            A row for each pattern. Labels have the type that they had in training. If `data` has
            targets, `attrs` holds the scores.
        """
        import pandas as pd

        keep = [keep] if isinstance(keep, str) else list(map(str, keep))
        predictor = Predictor.from_run(self, network, interval)
        prediction = predictor.predict(data, keep=keep)
        for message in prediction.warnings:
            issue_warning(message)

        columns = dict(prediction.columns)
        encoder = predictor.encoder
        if encoder.classes and encoder.exclusive:
            names = columns["prediction"]
            columns["prediction"] = restore_labels(names, encoder.classes, encoder.read_options)
        frame = pd.DataFrame(columns)
        if isinstance(data, pd.DataFrame) and len(data) == len(frame):
            frame.index = data.index
        frame.attrs.update(prediction.scores)
        return frame

    def export(self, file: PathLike, network: int | None = None) -> Path:
        """Write the ensemble, or the network with this index, as ONNX. Return the path."""
        from nnlab.export import export_run

        export_run(self, Path(file), network)
        return Path(file)

    def summary(self) -> str:
        """Return what `nnlab train` or `nnlab sweep` prints: how the data was read, and results."""
        from nnlab.report.tables.run_summary import summarize_run

        lines = [prefix + text for text, _, prefix in summarize_run(self).lines]
        if messages := self.data_metadata.messages:
            lines += ["", "Data", *(f"  {message}" for message in messages)]
        return "\n".join(lines)

    def _repr_html_(self) -> str | None:
        """Display the summary and figures in a notebook. An unfinished run displays its repr."""
        return render_run_html(self, self.summary()) if self.is_complete else None
