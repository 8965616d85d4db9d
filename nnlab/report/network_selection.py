"""Choosing the one network of a run whose weights the figures show."""

from typing import Literal

import numpy as np

from nnlab.array_types import Array
from nnlab.errors import InputError
from nnlab.report.samples import find_solved, reports_solved
from nnlab.runs.reader import RunReader

# None is the median network by objective.
type NetworkChoice = Literal["best"] | int | None


def parse_network_choice(value: str | int | None) -> NetworkChoice:
    """Validate the value of `--network`."""
    if value is None:
        return None
    text = str(value).strip().lower()
    if text == "best":
        return "best"
    if text.isascii() and text.isdigit() and len(text) < 10:
        return int(text)
    raise InputError(f"network must be 'best' or a network's number, from 0; got {value!r}.")


def select_network(
    run: RunReader, choice: NetworkChoice, candidates: Array | None = None
) -> int | None:
    """Return the index of the chosen network, or None if all candidates diverged.

    Args:
        run: A training run.
        choice: The best network, a network's number, or None for the median.
        candidates: The networks among which to find the best or the median; by default, all.

    Raises:
        InputError: `choice` is the number of a network that does not exist, or that diverged.
    """
    results = run.network_results
    if isinstance(choice, int):
        if choice >= len(results):
            raise InputError(
                f"network must be in [0, {len(results) - 1}] for {run.path}; got {choice}."
            )
        if not results.not_diverged[choice]:
            raise InputError(f"Network {choice} of {run.path} diverged. Choose another network.")
        return choice
    networks = np.flatnonzero(results.not_diverged)
    if candidates is not None:
        networks = np.intersect1d(networks, candidates)
    if not len(networks):
        return None
    if choice == "best":
        return int(networks[_get_ranking_scores(run)[1][networks].argmin()])
    # Ties may be ordered differently here, and the stored diagnostics describe this network.
    stored = (run.diagnostics or {}).get("shown")
    if stored is not None and stored in networks:
        return int(stored)
    return int(networks[np.argsort(results.objective[networks], kind="stable")[len(networks) // 2]])


def describe_network_choice(run: RunReader, choice: NetworkChoice, network_index: int) -> str:
    """Return a phrase such as `network 3, the median by objective`."""
    phrase = f"network {network_index}"
    if reports_solved(run) and not find_solved(run)[network_index]:
        phrase += " (unsolved)"
    if choice == "best" and network_index == select_network(run, "best"):
        return f"{phrase}, the best by {_get_ranking_scores(run)[0]}"
    if network_index == select_network(run, None):
        return f"{phrase}, the median by objective"
    return phrase


def _get_ranking_scores(run: RunReader) -> tuple[str, Array]:
    """Return the name and values of the score that defines the best network: never a test score."""
    results = run.network_results
    if "validation_error" in results.scores:
        return "validation loss", results.scores["validation_error"]
    return "objective", results.objective
