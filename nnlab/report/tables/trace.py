"""A trace as tables: each pattern's signals, then the weights, for each update."""

from collections.abc import Iterable, Iterator
from itertools import batched
from math import ceil, prod

import numpy as np

from nnlab.array_types import Array
from nnlab.config.formatting import format_architecture
from nnlab.config.serialization import to_builtin
from nnlab.engine.units.product import Product
from nnlab.experiment.check import format_objective
from nnlab.experiment.trace import PatternValues, Trace, Update
from nnlab.report.formatting import format_unit_symbol, pluralize
from nnlab.report.tables.base import Column, Table, measure_width

# Larger magnitudes, as in a network that diverges, are written with an exponent.
MAX_FIXED_POINT_MAGNITUDE = 1e7


def build_trace_tables(trace: Trace, decimal_count: int) -> list[Table]:
    """Return a table of the formulas, and then the tables of each update."""
    builder = _TableBuilder(trace, decimal_count)
    tables = [builder.build_formula_table()]
    for number, update in enumerate(trace.updates, 1):
        tables += [builder.build_pattern_table(number, pattern) for pattern in update.patterns]
        tables.append(builder.build_weight_table(number, update))
    if len(trace.updates) < trace.requested_count:
        tables[-1].notes.append(f"Training stops after {pluralize(len(trace.updates), 'update')}.")
    return tables


def split_table(table: Table, width: int) -> list[Table]:
    """Split a table that is wider than `width` into parts, each with the column of names."""
    part_count = ceil(measure_width(table.scores) / max(width - measure_width(table.names) - 2, 1))
    parts = [
        Table(f"{table.title}, continued" if index else table.title, table.names, list(columns))
        for index, columns in enumerate(
            batched(table.scores, ceil(len(table.scores) / part_count), strict=False)
        )
    ]
    parts[-1].notes = table.notes
    return parts


class _TableBuilder:
    def __init__(self, trace: Trace, decimal_count: int) -> None:
        self.setup = trace.setup
        self.layers = trace.setup.network.layers
        self.hyperparameters = trace.setup.experiment.hyperparameters
        self.decimal_count = decimal_count
        self.has_product_units = any(isinstance(layer.unit, Product) for layer in self.layers)

    def build_formula_table(self) -> Table:
        experiment = self.setup.experiment
        assert experiment.optimizer
        settings = {
            symbol: value
            for symbol, value in (
                ("η", self.hyperparameters.eta),
                ("α", self.hyperparameters.alpha),
                ("γ", self.hyperparameters.gamma),
                ("μ", self.hyperparameters.mu),
                ("ε", self.hyperparameters.epsilon),
            )
            if value
        }
        formulas = dict(self._list_formulas())
        notes = [", ".join(f"{symbol} = {value:g}" for symbol, value in settings.items()) + "."]
        if experiment.data.scale != "none" and not self.setup.dataset.boolean:
            notes.append(
                "Inputs and targets are scaled. `data.scale: none` leaves them as they are."
            )
        architecture = format_architecture(to_builtin(experiment.architecture))
        return Table(
            title=f"{architecture}, trained by {experiment.optimizer.kind}",
            names=[Column("quantity", list(formulas), is_text=True)],
            scores=[Column("formula", list(formulas.values()), is_text=True)],
            notes=notes if settings else notes[1:],
        )

    def build_pattern_table(self, update_number: int, pattern: PatternValues) -> Table:
        layers = pattern.layers
        unit_names = [name for index in range(len(layers)) for name in self._name_units(index)]
        columns = {}
        if self.has_product_units:
            blanks = [[None] * len(layer.net) for layer in layers]
            for name, parts in (
                ("U", [layer.log_magnitude for layer in layers]),
                ("V", [layer.phase for layer in layers]),
            ):
                columns[name] = [
                    value
                    for part, blank in zip(parts, blanks, strict=True)
                    for value in (blank if part is None else part)
                ]
        columns["net"] = [value for layer in layers for value in layer.net]
        columns["output o"] = [value for layer in layers for value in layer.output]
        columns["target t"] = [None] * (len(unit_names) - len(pattern.target)) + [*pattern.target]
        columns["δ"] = [value for layer in layers for value in layer.delta]
        inputs = ", ".join(
            f"{name} = {round(float(value), self.decimal_count) + 0:g}"
            for name, value in zip(self._name_units(-1), layers[0].inputs, strict=True)
        )
        return Table(
            title=f"Update {update_number}, pattern {pattern.pattern_index}: {inputs}",
            names=[Column("unit", unit_names, is_text=True)],
            scores=[self._create_column(name, values) for name, values in columns.items()],
            notes=[f"Loss of this pattern: {self._format_value(pattern.error)}."],
        )

    def build_weight_table(self, update_number: int, update: Update) -> Table:
        columns: dict[str, Array] = {"w": update.weights}
        if self.hyperparameters.gamma:
            columns["data term"] = update.data_gradient
            columns["γ term"] = update.gradient - update.data_gradient
        columns["∂E/∂w"] = update.gradient
        if self.hyperparameters.alpha and update.momentum is not None:
            momentum = update.schedule_factor * update.momentum
            columns["η term"] = update.change - momentum
            columns["α term"] = momentum
        columns["Δw"] = update.change
        if self.hyperparameters.epsilon:
            columns["−εw"] = update.new_weights - update.weights - update.change
        columns["new w"] = update.new_weights

        notes = []
        if update.pattern_count > 1:
            omitted_count = update.pattern_count - len(update.patterns)
            omitted = f", {omitted_count:,} of them not shown" if omitted_count else ""
            notes.append(
                f"The gradient is summed over {update.pattern_count:,} patterns{omitted}. "
                f"Their loss before the update: {self._format_value(update.error)}."
            )
        if update.schedule_factor != 1:
            factor = self._format_value(update.schedule_factor)
            notes.append(f"Δw and ε include the schedule's factor, {factor}.")
        names = list(self._name_weights())
        rows = [index for index, name in enumerate(names) if name]
        return Table(
            title=f"Update {update_number} (epoch {update.epoch}): weights",
            names=[Column("weight", list(filter(None, names)), is_text=True)],
            scores=[self._create_column(name, values[rows]) for name, values in columns.items()],
            notes=notes,
        )

    def _list_formulas(self) -> Iterator[tuple[str, str]]:
        experiment = self.setup.experiment
        assert experiment.optimizer and experiment.architecture
        units = {layer.unit for layer in experiment.architecture}
        penalty = " + 2γw" if self.hyperparameters.gamma else ""
        yield "objective", format_objective(self.setup)
        yield "delta", "δ = −∂E/∂net"
        if "sum" in units:
            yield "summing unit", "net = Σ w x + bias, o = activation(net)"
            if not self.hyperparameters.mu:
                yield "its gradient", f"∂E/∂w = −δ x{penalty}"
        if self.has_product_units:
            yield "product unit", "net = o = exp(U) cos πV"
            yield "its sums", "U = Σ w ln|x|, V = Σ w I + bias; I is 1 if x < 0, else 0"
            if not self.hyperparameters.mu:
                yield "its gradient ", f"∂E/∂w = −δ exp(U) (ln|x| cos πV − I π sin πV){penalty}"
        if experiment.optimizer.kind == "gradient_descent":
            momentum = " + α Δw(previous)" if self.hyperparameters.alpha else ""
            yield "change", f"Δw = −η ∂E/∂w{momentum}"
        decayed = "(1 − ε) w" if self.hyperparameters.epsilon else "w"
        yield "new weight", f"new w = {decayed} + Δw"
        if self.hyperparameters.gamma or self.hyperparameters.epsilon:
            yield "biases", "are neither penalized nor decayed"

    def _name_units(self, layer_index: int) -> list[str]:
        """Return the names of a layer's units. `layer_index` −1 gives the network's inputs."""
        if layer_index >= 0:
            count = self.layers[layer_index].unit.size
        else:
            count = prod(self.setup.encoder.input_shape)
            names = self.setup.encoder.feature_names
            if names and len(names) == count:
                return list(names)
        symbol = format_unit_symbol(layer_index, len(self.layers))
        return [f"{symbol}{index + 1}" for index in range(count)]

    def _name_inputs(self, layer_index: int) -> list[str]:
        names = self._name_units(layer_index - 1)
        if self.layers[layer_index].direct:
            names += self._name_inputs(layer_index - 1)
        return names

    def _name_weights(self) -> Iterator[str]:
        """Yield a name for each of the flat weights; an empty one for a disabled bias."""
        for layer_index, layer in enumerate(self.layers):
            sources = self._name_inputs(layer_index)
            if terms := getattr(layer.unit, "terms", None):
                sources = ["·".join(sources[index] for index in term) for term in terms]
            elif len(sources) != layer.unit.fan_in:
                sources = [f"feature {index + 1}" for index in range(layer.unit.fan_in)]
            for unit_name in self._name_units(layer_index):
                yield from (f"{source} → {unit_name}" for source in sources)
                yield f"{layer.unit.bias_name} → {unit_name}" if layer.has_bias else ""

    def _create_column(self, name: str, values: Iterable[float | None]) -> Column:
        return Column(
            name, ["" if value is None else self._format_value(value) for value in values]
        )

    def _format_value(self, value: float) -> str:
        notation = "f" if np.abs(value) < MAX_FIXED_POINT_MAGNITUDE else "e"
        return f"{value:z.{self.decimal_count}{notation}}"
