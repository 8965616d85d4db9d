"""Names of units and networks, shared by all figures so that each has one name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod
from typing import Any, Self

from nnlab.report.figures.style import format_label
from nnlab.report.formatting import capitalize_first, format_unit_symbol
from nnlab.report.network_selection import describe_network_choice, select_network
from nnlab.report.run_entry import RunEntry
from nnlab.runs.metadata import DataMetadata
from nnlab.runs.reader import RunReader

MAX_NAMED_TERMS = 320
MAX_NAME_LENGTH = 18

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def subscript_digits(text: str) -> str:
    """Convert `x12` to `x₁₂`."""
    return text.translate(_SUBSCRIPTS)


def count_ensemble_networks(entry: RunEntry) -> int:
    """Return the number of networks that did not diverge."""
    return int(entry.trained.network_results.not_diverged.sum())


def get_network_index(entry: RunEntry) -> int | None:
    """Return the network whose weights the figures show; None if all diverged."""
    return select_network(entry.trained, entry.network_choice)


def describe_network(entry: RunEntry, network_index: int) -> str:
    """Return a sentence that identifies the network drawn; empty if the run has only one."""
    if len(entry.trained.network_results) == 1:
        return ""
    phrase = describe_network_choice(entry.trained, entry.network_choice, network_index)
    return f"{capitalize_first(phrase)}."


def describe_predictor(entry: RunEntry) -> str:
    """Return the subject of a sentence about the run's predictions."""
    network_count = count_ensemble_networks(entry)
    return f"The ensemble of {network_count:,} networks" if network_count > 1 else "The network"


@dataclass(frozen=True)
class UnitNames:
    """Names inputs and outputs after the data's columns, and other units x₁, h₁, h′₁, y₁ and so on.

    Attributes:
        layers: The architecture, as in config.yaml.
    """

    layers: Sequence[Mapping[str, Any]]
    data: DataMetadata

    @classmethod
    def from_run(cls, run: RunReader) -> Self:
        return cls(run.config["architecture"], run.data_metadata)

    @classmethod
    def from_history(cls, run: RunReader) -> Self:
        """Use the architecture in history.npz, which a sweep's config.yaml leaves open."""
        assert run.history
        return cls(run.history.model["architecture"], run.data_metadata)

    def get_unit_names(self, layer_index: int, unit_count: int) -> list[str]:
        """Return the names of a layer's units. `layer_index` −1 gives the network's inputs."""
        data = self.data
        names = None
        if layer_index < 0:
            names = data.input_names
        elif layer_index == len(self.layers) - 1:
            names = data.classes or data.target_names
        symbol = format_unit_symbol(layer_index, len(self.layers))
        if layer_index >= 0 and symbol in (data.input_names or ()):
            symbol = "o" if symbol == "y" else symbol.upper()
        symbols = [f"{symbol}{index + 1}" for index in range(unit_count)]
        has_column_names = names and len(names) == unit_count and not data.is_boolean
        # Data without column names calls its inputs x1, x2, … and its targets t or t1, t2, …
        placeholders = (symbols, ["t"], [f"t{index + 1}" for index in range(unit_count)])
        if names and has_column_names and list(names) not in placeholders:
            return [format_label(name, MAX_NAME_LENGTH) for name in names]
        return [subscript_digits(text) for text in symbols] if unit_count > 1 else [symbol]

    def get_fan_in_names(self, layer_index: int, fan_in: int) -> list[str]:
        """Return a name for each of the `fan_in` weights of a unit in the layer."""
        layer = self.layers[layer_index]
        width = self.layers[layer_index - 1]["size"] if layer_index else prod(self.data.input_shape)
        names = self.get_unit_names(layer_index - 1, width)
        if layer.get("direct") and fan_in > width:
            names += self.get_fan_in_names(layer_index - 1, fan_in - width)
        if layer["unit"] != "sigma_pi":
            if len(names) == fan_in:
                return names
        elif fan_in <= MAX_NAMED_TERMS:
            orders = layer.get("orders") or (1, 2)
            terms = layer.get("terms") or [
                term for order in orders for term in combinations(range(width), order)
            ]
            if len(terms) == fan_in and max(map(max, terms)) < len(names):
                products = ["·".join(names[index] for index in term) for term in terms]
                return [format_label(product, MAX_NAME_LENGTH) for product in products]
        return [str(index + 1) for index in range(fan_in)]
