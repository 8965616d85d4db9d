"""Permutation importance and partial dependence of a table's inputs, on held-out rows."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from nnlab.array_types import Array
from nnlab.data.dataset import Column
from nnlab.engine.objective import Objective
from nnlab.engine.patterns import Patterns
from nnlab.model.held_out import Ensemble, SplitPredictions
from nnlab.runs.explanation import Explanation, InputEffect
from nnlab.stats.metrics import ClassPredictions

MAX_COLUMNS = 200
# An ensemble that exceeds the budget is represented by this many of its networks.
MIN_NETWORKS = 4
MAX_ROWS = 500
MIN_ROWS = 10
EFFECT_COUNT = 4
EFFECT_ROWS = 50
GRID_SIZE = 12
# The work allowed, in multiplications: about 0.03 s. Rows are sampled to fit.
MULTIPLICATION_BUDGET = 400_000_000
# Each unit's activation costs about as much as this many multiplications of a matrix product.
UNIT_COST = 100
# Rows are never sampled below this many. If they exceed the budget too far, nothing is computed.
MIN_SAMPLED_ROWS = 100
MAX_BUDGET_FACTOR = 8
MIN_PROBABILITY = 1e-6


@dataclass(frozen=True)
class _Input:
    """A column of the data, and the slice of the encoded inputs that it becomes."""

    index: int
    column: Column
    features: slice


@np.errstate(all="ignore")
def explain_inputs(ensemble: Ensemble, splits: dict[str, SplitPredictions]) -> Explanation | None:
    """Measure the importance of every input, and the effect of the most important ones.

    The validation split is preferred, so that selecting inputs by their importance leaves the
    test split unused.

    Returns:
        None without held-out rows, unless the inputs are 2 to MAX_COLUMNS flat columns, and if
        the network is too large for the budget.
    """
    split = next((name for name in ("validation", "test") if name in splits), None)
    inputs = _list_inputs(ensemble)
    if split is None or not 2 <= len(inputs) <= MAX_COLUMNS or len(splits[split].rows) < MIN_ROWS:
        return None
    held_out = splits[split]
    row_count, network_count = _select_sample_sizes(ensemble, split, held_out.rows, len(inputs))
    if not row_count:
        return None
    rng = np.random.default_rng(0)
    sample = rng.permutation(len(held_out.rows))[:row_count]
    evaluator = _Evaluator(ensemble, split, held_out, sample, network_count)

    # One variant for each input, which takes that input from other rows; then the rows unchanged.
    x = held_out.patterns.x[0]
    variants = np.repeat(x[sample][None], len(inputs) + 1, axis=0)
    for variant, item in zip(variants, inputs, strict=False):
        variant[:, item.features] = x[rng.integers(len(x), size=len(sample)), item.features]
    increases, standard_errors = evaluator.compute_loss_increases(variants)
    if not np.isfinite(increases).all():
        return None
    ranking = np.argsort(-increases, kind="stable")
    effect_evaluator = replace(evaluator, sample=sample[:EFFECT_ROWS])
    effects = [effect_evaluator.compute_effect(inputs[index]) for index in ranking[:EFFECT_COUNT]]
    return Explanation(
        split=split,
        row_count=len(sample),
        names=[inputs[index].column.name for index in ranking],
        importances=increases[ranking],
        standard_errors=standard_errors[ranking],
        effects=[effect for effect in effects if effect],
    )


def _list_inputs(ensemble: Ensemble) -> list[_Input]:
    dataset = ensemble.setup.dataset
    encoder = ensemble.setup.encoder
    if len(encoder.input_shape) != 1 or dataset.image_shape or dataset.boolean:
        return []
    if dataset.columns is None:
        names = dataset.input_names or [f"x{i + 1}" for i in range(encoder.input_shape[0])]
        return [_Input(i, Column(name, "number"), slice(i, i + 1)) for i, name in enumerate(names)]
    offsets = np.cumsum([0, *(len(feature.names) for feature in encoder.features or [])])
    return [
        _Input(index, column, slice(offsets[index], offsets[index + 1]))
        for index, column in enumerate(dataset.columns)
    ]


def _select_sample_sizes(
    ensemble: Ensemble, split: str, rows: Array, input_count: int
) -> tuple[int, int]:
    """Return the numbers of rows and of networks that fit in the budget; zeros if too few do."""
    network = ensemble.setup.network
    _, weights = next(ensemble.assign_networks(split, rows))
    unit_count = sum(prod(layer.unit.output_shape) for layer in network.layers)
    network_cost = network.multiplication_count + UNIT_COST * unit_count
    evaluation_count = MULTIPLICATION_BUDGET // ((input_count + 1) * network_cost)
    row_count = evaluation_count // min(len(weights), MIN_NETWORKS)
    if row_count * MAX_BUDGET_FACTOR < min(MIN_SAMPLED_ROWS, len(rows)):
        return 0, 0
    row_count = min(max(row_count, MIN_SAMPLED_ROWS), MAX_ROWS, len(rows))
    return row_count, max(evaluation_count // row_count, MIN_NETWORKS)


@dataclass(frozen=True)
class _Evaluator:
    """Evaluates variants of the held-out patterns at the positions `sample`."""

    ensemble: Ensemble
    split: str
    held_out: SplitPredictions
    sample: Array
    network_count: int

    def compute_predictions(self, variants: Array) -> Array:
        """Map inputs (variants, patterns, inputs) to (variants, patterns, classes or targets)."""
        setup = self.ensemble.setup
        encoder = setup.encoder
        outputs = np.empty((*variants.shape[:2], encoder.output_count))
        rows = self.held_out.rows[self.sample]
        for positions, weights in self.ensemble.assign_networks(self.split, rows):
            x = variants[:, positions].reshape(1, -1, variants.shape[2])
            patterns = Patterns(x, np.zeros((*x.shape[:2], encoder.output_count), x.dtype))
            subset = Objective(setup.network, setup.training_config.error, patterns, reused=False)
            mean = subset.compute_outputs(weights[: self.network_count]).mean(axis=0)
            outputs[:, positions] = mean.T.reshape(len(variants), len(positions), -1)
        return encoder.decode_outputs(outputs)

    def compute_loss_increases(self, variants: Array) -> tuple[Array, Array]:
        """Return each variant's loss minus that of the last, and the standard errors.

        The loss is the cross-entropy, or the RMSE.
        """
        setup = self.ensemble.setup
        predicted = self.compute_predictions(variants)
        held_out = self.held_out.decode(setup)
        actual = held_out.actual.T[self.sample]
        weights = np.ones(len(actual))
        if held_out.weights is not None:
            weights = held_out.weights[self.sample] / held_out.weights[self.sample].mean()
        is_classification = setup.encoder.task == "classes"
        if is_classification:
            likelihoods = np.where(
                actual, predicted, 1 if setup.encoder.exclusive else 1 - predicted
            )
            losses = -np.log(np.maximum(likelihoods, MIN_PROBABILITY)).sum(axis=2) * weights
        else:
            losses = np.square(predicted - actual).mean(axis=2) * weights
        differences = losses[:-1] - losses[-1]
        increases = differences.mean(axis=1)
        standard_errors = differences.std(axis=1, ddof=1) / np.sqrt(len(actual))
        if is_classification:
            return increases, standard_errors
        # √a − √b = (a − b) / (√a + √b)
        rmses = np.sqrt(losses.mean(axis=1))
        divisors = np.maximum(rmses[:-1] + rmses[-1], np.finfo(float).tiny)
        return increases / divisors, standard_errors / divisors

    def compute_effect(self, item: _Input) -> InputEffect | None:
        """Return the mean prediction with one input set to each of some of its own values."""
        setup = self.ensemble.setup
        cells = setup.dataset.x[self.held_out.rows, item.index].astype(float)
        donors = _select_grid_positions(cells, item.column)
        if len(donors) < 2:
            return None
        x = self.held_out.patterns.x[0]
        variants = np.repeat(x[self.sample][None], len(donors), axis=0)
        variants[:, :, item.features] = x[donors, None, item.features]
        means = self.compute_predictions(variants).mean(axis=1)
        ranges = np.ptp(means, axis=0)
        if setup.encoder.task != "classes":
            ranges *= np.abs(setup.encoder.target_scale)
        output_index = int(ranges.argmax())
        held_out = self.held_out.decode(setup)
        if isinstance(held_out, ClassPredictions) and held_out.is_binary:
            output_index = held_out.minority_index
        effect = InputEffect(
            name=item.column.name,
            kind=item.column.kind,
            values=cells[donors],
            output_index=output_index,
            predictions=means[:, output_index],
        )
        if item.column.kind != "category":
            return effect
        categories = np.array(item.column.categories)[cells[donors].astype(int)]
        return replace(effect, values=categories)


def _select_grid_positions(cells: Array, column: Column) -> Array:
    """Return a position in `cells` for each frequent category, or for each of some quantiles."""
    present = np.flatnonzero(~np.isnan(cells))
    if column.kind == "category":
        _, first_positions, counts = np.unique(
            cells[present], return_index=True, return_counts=True
        )
        frequent = np.sort(np.argsort(-counts, kind="stable")[:GRID_SIZE])
        return present[first_positions[frequent]]
    if not len(present):
        return present
    ordered = present[np.argsort(cells[present])]
    positions = _select_distinct_quantiles(cells, ordered)
    if len(positions) < GRID_SIZE / 2:
        # One value, such as 0, fills most rows. Spread the grid over the distinct values.
        distinct = ordered[np.unique(cells[ordered], return_index=True)[1]]
        positions = _select_distinct_quantiles(cells, distinct, low=0)
    return positions


def _select_distinct_quantiles(cells: Array, ordered: Array, low: float = 0.02) -> Array:
    ranks = np.linspace(low, 0.98, GRID_SIZE) * (len(ordered) - 1)
    positions = ordered[ranks.round().astype(int)]
    return positions[np.unique(cells[positions], return_index=True)[1]]
