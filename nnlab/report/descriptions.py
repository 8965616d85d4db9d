"""One-line descriptions of a run's data and of a sweep's settings."""

import numpy as np

from nnlab.report.formatting import format_setting_name, format_setting_value
from nnlab.runs.reader import RunReader


def describe_data(run: RunReader) -> str:
    """Describe the data set. Generated data is always labeled, so it cannot pass for real data."""
    data = run.data_metadata
    description = data.description
    is_labeled = data.is_boolean or "generated" in description.lower()
    return f"{description} (generated)" if data.is_generated and not is_labeled else description


def format_sweep_setting(run: RunReader, row: int, named: bool = True) -> str:
    """Format one row of sweep.csv. If `named` is false, text values appear without their keys."""
    parts = []
    for key, values in run.sweep_results.values.items():
        value = values[row].item()
        text = format_setting_value(value)
        if named or not isinstance(value, str):
            text = f"{format_setting_name(key)} = {text}"
        parts.append(text)
    return ", ".join(parts)


def describe_winner(run: RunReader) -> str:
    rows = np.flatnonzero(run.sweep_results.is_best)
    if not rows.size:
        return "none, since every setting diverged"
    return format_sweep_setting(run, int(rows[0]))
