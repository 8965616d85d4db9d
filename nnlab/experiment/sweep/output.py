"""A sweep's tables: a row for each setting, and a row for each network."""

from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.config.formatting import format_value
from nnlab.experiment.results import replace_status_codes
from nnlab.experiment.sweep.selection import SweepSelection, shorten_key
from nnlab.experiment.sweep.trials import Trials
from nnlab.runs.format import ResultColumn, RunFile, SweepColumn
from nnlab.runs.metadata import SweepMetadata
from nnlab.runs.writer import RunWriter


def write_sweep_tables(
    writer: RunWriter, trials: Trials, selection: SweepSelection, order: Array, winner: int | None
) -> SweepMetadata:
    """Write sweep.csv and results.csv, and return the `sweep` record of run.json.

    Args:
        writer: The sweep's run directory.
        trials: The settings and their networks' results.
        selection: The settings' scores.
        order: Indices into `trials.settings`, in the order in which they are numbered on disk.
        winner: The index of the chosen setting, or None if every setting diverged.
    """
    key_columns = {
        shorten_key(key): np.array(
            [_format_cell(key, setting[key]) for setting in trials.settings], object
        )
        for key in trials.settings[0]
    }
    stored_indices = np.argsort(order)
    setting_columns = {
        SweepColumn.SETTING: stored_indices,
        **key_columns,
        SweepColumn.MEAN: selection.mean,
        SweepColumn.STDERR: selection.stderr,
        SweepColumn.DIVERGED_COUNT: selection.diverged,
        SweepColumn.IS_BEST: np.arange(len(order)) == winner,
        SweepColumn.TRAIN_MEAN: selection.train_mean,
        **selection.costs,
    }
    writer.write_columns(RunFile.SWEEP, _select_rows(setting_columns, order))

    results = replace_status_codes(trials.results)
    setting_indices = results.pop(ResultColumn.SETTING)
    network_columns = _select_rows(
        {ResultColumn.SETTING: stored_indices} | key_columns, setting_indices
    )
    network_columns |= results
    rows = np.lexsort(
        (
            results[ResultColumn.REPEAT],
            results[ResultColumn.FOLD],
            network_columns[ResultColumn.SETTING],
        )
    )
    writer.write_columns(
        RunFile.RESULTS,
        {ResultColumn.NETWORK: np.arange(len(rows))} | _select_rows(network_columns, rows),
    )

    best_row = None
    if winner is not None:
        best_row = {name: _to_json(values[winner]) for name, values in setting_columns.items()}
    return SweepMetadata(
        keys=list(key_columns),
        metric=selection.metric,
        higher_is_better=selection.higher_is_better,
        rule=trials.sweep.rule,
        fold_count=selection.folds,
        best_row=best_row,
        messages=selection.describe_result(),
    )


def _select_rows(columns: dict[str, Array], rows: Array) -> dict[str, Array]:
    return {name: values[rows] for name, values in columns.items()}


def _format_cell(key: str, value: Any) -> Any:
    return value if isinstance(value, int | float) else format_value(key, value)


def _to_json(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not np.isfinite(value) else value
