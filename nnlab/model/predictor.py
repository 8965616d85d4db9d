"""Prediction with the trained networks of a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, prod
from typing import Any, Self

import numpy as np

from nnlab.array_types import Array
from nnlab.config import load_config, schema
from nnlab.data import Dataset, Encoder, read_inference_data
from nnlab.data.extrapolation import describe_extrapolation
from nnlab.engine import ERRORS
from nnlab.engine.backends.selection import iterate_weight_chunks
from nnlab.engine.network import Network
from nnlab.engine.objective import Objective
from nnlab.engine.patterns import Patterns
from nnlab.errors import InputError, NnlabError
from nnlab.model.architecture import LayerError, build_network, check_lengths
from nnlab.model.metrics import DEFAULT_RULE, DecisionRule, decode_predictions
from nnlab.model.prediction_intervals import IntervalCalibration
from nnlab.runs.encoder_file import parse_encoder
from nnlab.runs.reader import RunReader
from nnlab.stats.metrics import ClassPredictions, Predictions

# The number of input values that are encoded at a time.
CHUNK_SIZE = 2**20

# Config sections that prediction does not need. They may name a plugin that is not installed.
_TRAINING_SECTIONS = ("error", "optimizer", "hyperparameters", "training")


@dataclass(frozen=True)
class Prediction:
    columns: dict[str, Any]  # the output table, by column name
    scores: dict[str, float]  # on the patterns that have targets
    scored_count: int  # the number of patterns that have targets
    warnings: list[str]
    scored_predictions: Predictions | None = None  # those patterns' predictions and targets


@dataclass(frozen=True)
class Predictor:
    """An ensemble of trained networks, with the encoder that they were trained with."""

    layers: list[schema.Layer]
    network: Network
    weights: Array  # (networks, weights), excluding diverged networks
    encoder: Encoder
    rule: DecisionRule = DEFAULT_RULE
    calibration: IntervalCalibration | None = None  # if set, predictions have bounds

    @classmethod
    def from_run(
        cls, run: RunReader, network: int | None = None, interval: float | None = None
    ) -> Self:
        """Load the networks of a complete run, or of a sweep's best setting.

        Args:
            run: The run.
            network: The index of one network. Default: all that did not diverge.
            interval: The coverage of prediction intervals, such as 0.9. Default: no intervals.
        """
        run = run.best
        run.require_complete()
        config = load_config(run.config, dict.fromkeys(_TRAINING_SECTIONS))
        layers = config.experiment.architecture or []
        encoder = parse_encoder(run.encoder)
        architecture = build_network(layers, encoder.input_shape, encoder.output_count, encoder)
        is_selected = _select_networks(run, network)
        try:
            weights = architecture.from_named_arrays(run.weights)
            weights = weights.reshape(len(is_selected), architecture.weight_count)
        except (KeyError, ValueError) as error:
            cause = f"weights.npz does not match the architecture in config.yaml ({error})"
            raise run.create_damage_error(cause) from error
        calibration = None
        if interval is not None:
            calibration = IntervalCalibration.from_run(run, interval, is_ensemble=network is None)
        summary = run.result_summary
        costs = None if summary.costs is None else np.array(summary.costs)
        return cls(
            layers=layers,
            network=architecture,
            weights=weights[is_selected],
            encoder=encoder,
            rule=DecisionRule(summary.threshold, costs),
            calibration=calibration,
        )

    def predict(self, source: Any, *, keep: Sequence[str] = ()) -> Prediction:
        """Predict with the mean output of the networks.

        Args:
            source: The path of a file or directory, a DataFrame or an array.
            keep: Columns of a table to copy to the output, after its identifier columns.
        """
        dataset = read_inference_data(self.encoder, source, keep)
        outputs, targets = self.compute_outputs(dataset)
        is_finite = np.isfinite(outputs).all(axis=1)
        if not is_finite.all():
            raise InputError(
                f"The networks' output for pattern {is_finite.argmin() + 1} overflows: its inputs "
                "lie far outside those seen in training. Check them."
            )
        has_target = dataset.target_mask
        scored = None
        if has_target.any():
            scored = decode_predictions(
                self.encoder, outputs[has_target], targets[has_target], rule=self.rule
            )
        names = {} if dataset.row_names is None else {"name": dataset.row_names}
        columns = names | self._build_columns(outputs)
        if conflicts := [name for name in dataset.identifiers if name in columns]:
            raise InputError(
                f"The column {conflicts[0]!r} cannot be kept: the output has one of that name."
            )
        rows = np.arange(len(dataset))
        warnings = dataset.messages + self.encoder.describe_unseen_categories(dataset, rows)
        warnings += describe_extrapolation(self.encoder, dataset, rows)
        return Prediction(
            columns=names | dataset.identifiers | columns,
            scores={} if scored is None else _compute_scores(scored),
            scored_predictions=scored,
            scored_count=int(has_target.sum()),
            warnings=warnings,
        )

    def compute_outputs(self, dataset: Dataset) -> tuple[Array, Array]:
        """Return the mean network output and the encoded targets, each (patterns, outputs)."""
        pattern_size = max(dataset.x[:1].size, prod(self.encoder.input_shape))
        chunk_count = min(len(dataset), ceil(len(dataset) * pattern_size / CHUNK_SIZE))
        outputs = []
        targets = []
        for rows in np.array_split(np.arange(len(dataset)), chunk_count):
            patterns = self.encoder.encode(dataset, rows, self.weights.dtype)
            outputs.append(self._compute_mean_outputs(patterns))
            targets.append(patterns.t[0])
        return np.concatenate(outputs), np.concatenate(targets)

    def _build_network_for(self, patterns: Patterns) -> Network:
        """Build the network for this input shape: a pooled network accepts any sequence length."""
        input_shape = patterns.x.shape[2:]
        try:
            network = build_network(
                self.layers, input_shape, self.encoder.output_count, self.encoder
            )
            check_lengths(network, patterns.lengths)
        except LayerError as error:
            raise InputError(f"This data does not fit layer {error.index}: {error}.") from error
        if network.weight_count != self.network.weight_count:
            raise InputError(
                f"These patterns have the shape {input_shape}, "
                f"but the networks were trained on {self.encoder.input_shape}."
            )
        return network

    @np.errstate(all="ignore")
    def _compute_mean_outputs(self, patterns: Patterns) -> Array:
        objective = Objective(self._build_network_for(patterns), ERRORS["squared"], patterns)
        total = sum(
            objective.compute_outputs(weights).sum(axis=0, dtype=float)
            for weights in iterate_weight_chunks(objective, self.weights)
        )
        return np.asarray(total).T / len(self.weights)

    def _build_columns(self, outputs: Array) -> dict[str, Any]:
        """Convert outputs (patterns, outputs) to the columns of the prediction table."""
        encoder = self.encoder
        if encoder.task == "values":
            columns = {}
            for index, values in enumerate(encoder.decode_values(outputs).T):
                suffix = f"_{encoder.target_names[index]}" if encoder.output_count > 1 else ""
                columns[f"prediction{suffix}"] = values
                if self.calibration:
                    bounds = self.calibration.compute_bounds(values, index)
                    columns[f"lower{suffix}"], columns[f"upper{suffix}"] = bounds
            return columns
        classes = np.array(encoder.classes)
        probabilities = encoder.decode_probabilities(outputs)
        if encoder.exclusive:
            labels: Any = classes[self.rule.select_classes(probabilities)]
        else:
            labels = [" ".join(classes[row > 0.5]) for row in probabilities]
        names = [f"p_{name}" for name in classes]
        return {"prediction": labels} | dict(zip(names, probabilities.T, strict=True))


def _compute_scores(predictions: Predictions) -> dict[str, float]:
    """Return the metrics that are defined on these patterns."""
    scores: dict[str, Any] = predictions.compute_scores()
    if isinstance(predictions, ClassPredictions) and predictions.is_exclusive:
        # One measure of the probabilities, whichever loss function trained them.
        likelihoods = predictions.probabilities[predictions.actual]
        scores["cross_entropy"] = -np.log(np.maximum(likelihoods, np.finfo(float).eps)).mean()
    return {metric: float(score) for metric, score in scores.items() if not np.isnan(score)}


def _select_networks(run: RunReader, network: int | None) -> Array:
    """Return a mask (networks,) of the requested networks that did not diverge."""
    not_diverged = run.network_results.not_diverged
    network_count = len(not_diverged)
    if network is None:
        if not not_diverged.any():
            raise NnlabError(
                f"Cannot predict from {run.path}: all {network_count:,} networks have status "
                "'diverged'."
            )
        return not_diverged
    if not 0 <= network < network_count:
        raise InputError(f"{run.path} has the networks 0 to {network_count - 1}; got {network}.")
    if not not_diverged[network]:
        raise NnlabError(
            f"Cannot predict from {run.path}: network {network} has status 'diverged'."
        )
    return np.arange(network_count) == network
