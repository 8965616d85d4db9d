"""`nnlab train`: a population, from its config to its run directory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.config import Config, dump_config
from nnlab.data import Dataset
from nnlab.engine.training import metrics_log
from nnlab.engine.training.config import Status
from nnlab.execution.options import ExecutionOptions
from nnlab.execution.scheduler import open_job
from nnlab.execution.setups import SetupCache
from nnlab.execution.tiles import (
    DataSource,
    NetworkGroup,
    Tile,
    select_initial_weights,
    split_network_indices,
)
from nnlab.experiment.config_resolution import resolve_config
from nnlab.experiment.datasets import describe_encoding, load_experiment_dataset, reuse_base_encoder
from nnlab.experiment.default_selection import apply_default_model
from nnlab.experiment.diagnostics import Diagnostics
from nnlab.experiment.evaluation import Evaluation
from nnlab.experiment.history import plan_run_history, write_history
from nnlab.experiment.misclassified import select_misclassified
from nnlab.experiment.results import (
    concatenate_results,
    describe_data,
    describe_divergence,
    replace_status_codes,
    require_same_data,
    summarize_statuses,
)
from nnlab.experiment.source_run import restore_release_defaults, warn_of_changed_data
from nnlab.experiment.validation import validate_setup
from nnlab.model.baseline import compute_baseline_scores
from nnlab.model.held_out import Ensemble
from nnlab.model.training_setup import TrainingSetup
from nnlab.runs.checkpoints import TileCheckpoint
from nnlab.runs.encoder_file import serialize_encoder
from nnlab.runs.format import MetricColumn, ResultColumn, RunFile, RunKind, RunStatus
from nnlab.runs.metadata import ResultSummary
from nnlab.runs.reader import RunReader
from nnlab.runs.storage import MemoryStorage
from nnlab.runs.writer import RunWriter


def run_training(
    config: Config,
    options: ExecutionOptions,
    writer: RunWriter | None = None,
    dataset: Dataset | None = None,
    *,
    is_sweep_winner: bool = False,
) -> Path:
    """Train the config's networks, and return the run directory.

    Args:
        config: the experiment.
        options: where and how to execute.
        writer: an open run, new or to be continued. By default a new directory is created.
        dataset: the config's data, if the caller has loaded it and reported its messages.
        is_sweep_winner: whether a sweep has already settled which model the config stands for.
    """
    if dataset is None:
        config = resolve_config(config, options.observer)
        dataset = load_experiment_dataset(config, options.observer)
        messages = [*config.messages, *dataset.messages]
    else:
        config = restore_release_defaults(config)
        dataset = reuse_base_encoder(config, dataset)
        messages = list(config.messages)
    if not is_sweep_winner:
        config, dataset = apply_default_model(config, dataset)
    setups = SetupCache([DataSource(dataset, dataset.splits)])
    group = NetworkGroup(config)
    setup = setups.get_setup(group)
    validate_setup(setup, config.experiment.repeats, retains_networks=True)
    experiment = setup.experiment
    data_metadata = describe_data([dataset], setup)
    messages += describe_encoding(setup)
    for message in messages:
        options.observer.on_message(message)

    with open_job(setups, experiment.name, options, writer) as (writer, job):
        require_same_data(writer, data_metadata)
        warn_of_changed_data(config, data_metadata, options.observer)
        if _changes_schedule_length(writer, setup):
            options.observer.on_message(
                "training.schedule spans all the epochs, so training starts again from the first."
            )
            job.discard_checkpoints()
        plan = job.create_plan("networks", group, experiment.repeats)
        writer.begin_run(RunKind.TRAIN, experiment.name, dump_config(experiment), data_metadata)
        options.observer.on_start(writer.path)
        tile_repeats = split_network_indices(experiment.repeats, plan.tile_size)
        tiles = [
            Tile(
                index=index,
                group=group,
                plan=plan,
                repeats=repeats,
                initial_weights=select_initial_weights(setup, repeats),
                history_plan=plan_run_history(setup, repeats),
            )
            for index, repeats in enumerate(tile_repeats)
        ]
        checkpoints = job.train_tiles(tiles, setup.training_config.epochs)
        results = concatenate_results([checkpoint.results for checkpoint in checkpoints])
        summary = _write_results(writer, setup, checkpoints, results)
        has_failed = (results[ResultColumn.STATUS] == Status.DIVERGED).all()
        status = RunStatus.FAILED if has_failed else RunStatus.FINISHED
        writer.finish_run(status, job.backends_used, summary)
    if warning := describe_divergence(setup, results):
        options.observer.on_warning(warning)
    return writer.path


def _changes_schedule_length(writer: RunWriter, setup: TrainingSetup) -> bool:
    """Return whether a run is being extended whose earlier epochs depend on its epoch limit."""
    if writer.metadata is None or setup.training_config.schedule is None:
        return False
    return (
        RunReader(writer.storage).config["training"].get("epochs") != setup.training_config.epochs
    )


def _write_results(
    writer: RunWriter,
    setup: TrainingSetup,
    checkpoints: list[TileCheckpoint],
    results: dict[str, Array],
) -> ResultSummary:
    """Write every file but run.json, and return the summary for that."""
    weights = _pop_weights(checkpoints)
    writer.write_arrays(RunFile.WEIGHTS, setup.network.to_named_arrays(weights))
    writer.write_columns(RunFile.METRICS, _merge_learning_curves(checkpoints, results))
    writer.write_json(RunFile.ENCODER, serialize_encoder(setup.encoder))
    write_history(writer, [(setup, checkpoint.snapshots) for checkpoint in checkpoints])

    fields: dict[str, Any] = {
        "weight_count": setup.network.trainable_weight_count,
        "means": {},
        "baseline": _select_finite(compute_baseline_scores(setup)),
        "ensemble": {},
    }
    usable_networks = np.flatnonzero(results[ResultColumn.STATUS] != Status.DIVERGED)
    if len(usable_networks) and not setup.dataset.per_network:
        evaluation = Evaluation(Ensemble(setup, weights[usable_networks], usable_networks))
        results = evaluation.rescore_networks(results)
        fields["baseline"] |= _select_finite(evaluation.compute_baseline_costs())
        fields |= _write_evaluation(
            writer, evaluation, results[ResultColumn.OBJECTIVE], _collect_best_epochs(checkpoints)
        )
    if len(usable_networks):
        fields["means"] = _select_finite(
            {
                name: values[usable_networks].mean()
                for name, values in results.items()
                if name != ResultColumn.STATUS
            }
        )
    writer.write_columns(
        RunFile.RESULTS,
        {ResultColumn.NETWORK: np.arange(len(weights))} | replace_status_codes(results),
    )
    return summarize_statuses(results[ResultColumn.STATUS]).model_copy(update=fields)


def _write_evaluation(
    writer: RunWriter, evaluation: Evaluation, objectives: Array, best_epochs: Array | None
) -> dict[str, Any]:
    """Write evidence.npz and predictions.csv, and return the ensemble's fields of the summary."""
    ensemble = evaluation.ensemble
    ranking = np.argsort(objectives[ensemble.network_indices])
    median = ranking[len(ranking) // 2]
    arrays = Diagnostics(ensemble.setup, ensemble.weights).compute_arrays(
        int(ensemble.network_indices[median]), ensemble.weights[median]
    )
    arrays |= evaluation.compute_prediction_arrays()
    arrays |= select_misclassified(
        ensemble.setup.dataset, evaluation.splits[arrays["split"]].rows, arrays
    )
    if best_epochs is not None:
        arrays["best_epochs"] = best_epochs[ensemble.network_indices]
    fields = evaluation.get_summary_fields()
    fields["ensemble"] = _select_finite(evaluation.compute_ensemble_scores())
    # A run in memory (an estimator, or save=False) is for prediction, which uses none of these.
    if not isinstance(writer.storage, MemoryStorage):
        arrays |= evaluation.compute_explanation_arrays()
        fields["linear_baseline"] = _select_finite(evaluation.compute_linear_scores())
        if columns := evaluation.build_prediction_columns():
            writer.write_columns(RunFile.PREDICTIONS, columns)
    writer.write_arrays(RunFile.DIAGNOSTICS, arrays)
    return fields


def _collect_best_epochs(checkpoints: list[TileCheckpoint]) -> Array | None:
    """Return the epoch that early stopping kept for each network, if every tile recorded it."""
    parts = [each.best_epochs for each in checkpoints if each.best_epochs is not None]
    return np.concatenate(parts) if len(parts) == len(checkpoints) else None


def _pop_weights(checkpoints: list[TileCheckpoint]) -> Array:
    """Return the (networks, weights) of all tiles, and free the tiles' own copies."""
    tile_weights = []
    for checkpoint in checkpoints:
        assert checkpoint.weights is not None
        tile_weights.append(checkpoint.weights)
        checkpoint.weights = None
    return np.concatenate(tile_weights)


def _select_finite(scores: Mapping[str, Any]) -> dict[str, float]:
    return {name: float(value) for name, value in scores.items() if np.isfinite(value)}


def _merge_learning_curves(
    checkpoints: list[TileCheckpoint], results: dict[str, Array]
) -> dict[str, Array]:
    """Return the columns of metrics.csv, with only those scores that `results` has too."""
    points = np.concatenate([checkpoint.curve_points for checkpoint in checkpoints])
    columns = dict(zip(metrics_log.COLUMNS, points.T, strict=True))
    order = np.lexsort((columns[MetricColumn.EPOCH], columns[MetricColumn.NETWORK]))
    # A network that converges without a step is logged twice at its last epoch.
    is_last_of_epoch = np.diff(columns[MetricColumn.EPOCH][order], append=-1) != 0
    is_last_of_network = np.diff(columns[MetricColumn.NETWORK][order], append=-1) != 0
    rows = order[is_last_of_epoch | is_last_of_network]
    counters = {
        name: columns.pop(name)[rows].astype(np.int64)
        for name in (MetricColumn.NETWORK, MetricColumn.EPOCH, MetricColumn.EVALUATIONS)
    }
    return counters | {name: values[rows] for name, values in columns.items() if name in results}
