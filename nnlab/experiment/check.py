"""`nnlab check`: what an experiment would train, and whether its gradient is correct."""

from dataclasses import dataclass

import numpy as np

from nnlab.config import Config
from nnlab.engine.gradient_check import TOLERANCE, compute_gradient_error
from nnlab.engine.objective import Objective
from nnlab.engine.rng import RandomStreams
from nnlab.experiment.config_resolution import resolve_config
from nnlab.experiment.datasets import load_experiment_dataset
from nnlab.experiment.default_selection import apply_default_model
from nnlab.experiment.validation import validate_setup
from nnlab.model.training_setup import TrainingSetup

MAX_CHECKED_PATTERNS = 16
MAX_CHECKED_WEIGHTS = 24
# The check holds a perturbed copy of the network for each checked weight: this bounds their total.
MAX_PERTURBED_VALUES = 20_000_000


@dataclass(frozen=True)
class CheckResult:
    setup: TrainingSetup
    objective: str  # the formula for E
    gradient_error: float  # relative to finite differences

    @property
    def passed(self) -> bool:
        return self.gradient_error < TOLERANCE


def check_experiment(config: Config) -> CheckResult:
    """Load the data and build the network as training would, then check the gradient."""
    setup = build_validated_setup(config)
    return CheckResult(setup, format_objective(setup), _measure_gradient_error(setup))


def build_validated_setup(config: Config) -> TrainingSetup:
    """Return the setup that `nnlab train` would use, or raise what that would raise."""
    config = resolve_config(config)
    config, dataset = apply_default_model(config, load_experiment_dataset(config))
    setup = TrainingSetup(config, dataset, dataset.splits, dataset.splits.get("validation"))
    validate_setup(setup, config.experiment.repeats, retains_networks=True)
    return setup


def format_objective(setup: TrainingSetup) -> str:
    hyperparameters = setup.experiment.hyperparameters
    terms = [setup.training_config.error.formula]
    if hyperparameters.mu:
        terms.append(f"{hyperparameters.mu:g} Σ (desired slope − actual slope)²")
    if hyperparameters.gamma:
        terms.append(f"{hyperparameters.gamma:g} Σ w²")
    return "E = " + " + ".join(terms)


@np.errstate(all="ignore")
def _measure_gradient_error(setup: TrainingSetup) -> float:
    """Use float64 and well-scaled weights: at zero or saturated ones, a wrong rule could pass."""
    training_config = setup.training_config
    rows = setup.splits["train"]
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, MAX_CHECKED_PATTERNS).astype(int))]
    patterns = setup.encoder.encode(setup.dataset, rows, float, tangents=training_config.slopes)
    objective = Objective(
        setup.network, training_config.error, patterns, slopes=training_config.slopes
    )
    streams = RandomStreams.from_seed(setup.experiment.seed, np.zeros(1, int))
    weights = setup.network.initialize_weights(streams, patterns)[0]
    sample_count = max(1, min(MAX_CHECKED_WEIGHTS, MAX_PERTURBED_VALUES // len(weights)))
    hyperparameters = setup.experiment.hyperparameters
    return compute_gradient_error(
        objective, weights, hyperparameters.gamma, hyperparameters.mu, sample_count
    )
