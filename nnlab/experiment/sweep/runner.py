"""A sweep from its config to its run directory."""

from math import ceil
from pathlib import Path

import numpy as np

from nnlab.config import Config, dump_config, schema
from nnlab.config.formatting import format_setting
from nnlab.execution.options import ExecutionOptions
from nnlab.execution.resources import count_available_cores
from nnlab.execution.scheduler import Job, open_job
from nnlab.execution.setups import build_setup
from nnlab.execution.tiles import DataSource, NetworkGroup
from nnlab.experiment.config_resolution import resolve_config
from nnlab.experiment.datasets import load_experiment_dataset
from nnlab.experiment.history import write_history
from nnlab.experiment.results import (
    describe_data,
    describe_divergence,
    require_same_data,
    summarize_statuses,
)
from nnlab.experiment.source_run import warn_of_changed_data
from nnlab.experiment.sweep.default_model import resolve_sweep_model
from nnlab.experiment.sweep.output import write_sweep_tables
from nnlab.experiment.sweep.search_space import GAMMA_KEY, GammaGrid, Setting, list_grid_settings
from nnlab.experiment.sweep.selection import SweepSelection, select_metric
from nnlab.experiment.sweep.trials import SweepTile, Trials
from nnlab.experiment.train import run_training
from nnlab.model.training_setup import TrainingSetup
from nnlab.runs.format import RunFile, RunKind, RunStatus
from nnlab.runs.writer import RunWriter


def run_sweep(config: Config, options: ExecutionOptions, writer: RunWriter | None = None) -> Path:
    """Compare a config's settings, train the best, and return the run directory.

    Args:
        config: The experiment. With no `sweep.grid`, values of γ are compared.
        options: Where and how to execute.
        writer: An open run to continue. By default a new directory is created.
    """
    config = resolve_config(config, options.observer)
    config, needs_layers = resolve_sweep_model(config, options.observer)
    sweep = config.experiment.sweep or schema.Sweep.model_construct()
    trials = Trials(config, sweep, options.observer, needs_default_layers=needs_layers)
    gamma_grid = None
    if sweep.grid:
        groups = trials.add_settings(list_grid_settings(sweep, config.experiment.seed))
    elif sweep.budget:
        raise config.create_error(
            "sweep.budget", "has no effect without a `sweep.grid` to draw from"
        )
    else:
        gamma_grid = GammaGrid(trials.get_setup(trials.create_group({GAMMA_KEY: 0.0})))
        groups = trials.add_settings(gamma_grid.list_initial_settings())
    metric = select_metric(trials)
    datasets = [source.dataset for source in trials.sources]
    data_record = describe_data(datasets, trials.get_setup(groups[0].networks))
    experiment = config.sweep_experiment.model_copy(update={"sweep": sweep})

    with open_job(trials.setups, experiment.name, options, writer) as (writer, job):
        require_same_data(writer, data_record)
        warn_of_changed_data(config, data_record, options.observer)
        tiles = trials.plan_tiles(job, groups)
        writer.begin_run(RunKind.SWEEP, experiment.name, dump_config(experiment), data_record)
        options.observer.on_start(writer.path)
        options.observer.on_message(_describe_workload(tiles, options))
        trials.train_tiles(job, tiles)
        order = np.arange(len(trials.settings))
        if gamma_grid:
            _extend_gamma_grid(gamma_grid, trials, job, metric)
            order = np.argsort([setting[GAMMA_KEY] for setting in trials.settings])

        write_history(writer, trials.snapshots)
        selection = SweepSelection(trials, metric)
        winner = selection.select_winner()
        sweep_record = write_sweep_tables(writer, trials, selection, order, winner)
        if winner is not None:
            _refit_winner(writer, trials, trials.settings[winner], options)
        elif warning := describe_divergence(_get_smallest_step_setup(trials), trials.results):
            options.observer.on_warning(warning)
        writer.finish_run(
            status=RunStatus.FAILED if winner is None else RunStatus.FINISHED,
            backends=job.backends_used,
            summary=summarize_statuses(trials.results["status"]),
            sweep=sweep_record,
        )
    return writer.path


def _describe_workload(tiles: list[SweepTile], options: ExecutionOptions) -> str:
    network_count = sum(len(tile) for tile, _ in tiles)
    core_count = min(options.jobs or count_available_cores(), len(tiles))
    seconds = sum(tile.plan.seconds for tile, _ in tiles) / core_count
    duration = f"{seconds / 60:.0f} min" if seconds >= 100 else f"{ceil(seconds)} s"
    message = f"Training {network_count:,} networks."
    return message if options.scheduler else f"{message} Expected time: about {duration}."


def _extend_gamma_grid(grid: GammaGrid, trials: Trials, job: Job, metric: str) -> None:
    """Train more values of γ for as long as the best lies at an edge of the grid."""
    while (best_index := SweepSelection(trials, metric).best_mean_index) is not None:
        settings = grid.extend_past(trials.settings[best_index])
        if not settings:
            return
        added = " and ".join(map(format_setting, settings))
        trials.observer.on_message(f"The best γ lies at the grid's edge. Adding {added}.")
        trials.train_tiles(job, trials.plan_tiles(job, trials.add_settings(settings)))


def _get_smallest_step_setup(trials: Trials) -> TrainingSetup:
    """When every setting diverges, advice has to start from the smallest η and γ tried."""
    keys = ("hyperparameters.eta", GAMMA_KEY)
    setting = min(trials.settings, key=lambda setting: [setting.get(key) or 0 for key in keys])
    return trials.get_setup(trials.create_group(setting))


def _refit_winner(
    writer: RunWriter, trials: Trials, setting: Setting, options: ExecutionOptions
) -> None:
    """Write best.yaml and train it. This is the first use of the test split."""
    group = trials.create_group(setting)
    config = group.config
    dataset = trials.sources[group.source_index].dataset
    # With the setting chosen, the validation rows are free to train on, unless they decide when
    # to stop or where the decision threshold lies.
    decision = config.experiment.decision
    has_unused_validation = (
        "validation" in dataset.splits
        and config.experiment.training.stop == "never"
        and (decision is None or decision.threshold is not None)
    )
    if has_unused_validation and not (dataset.spec.train_size or dataset.boolean):
        config = config.with_settings({"data.merge_validation": True})
        dataset = load_experiment_dataset(config)
    setup = build_setup(DataSource(dataset, dataset.splits), NetworkGroup(config))
    writer.write_text(RunFile.BEST_CONFIG, dump_config(setup.experiment))
    if not trials.sweep.refit:
        return
    with writer.open_best_run() as best_writer:
        run_training(config, options, best_writer, dataset, is_sweep_winner=True)
