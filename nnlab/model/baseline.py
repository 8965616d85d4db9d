"""The scores of a constant prediction, against which reports measure a model."""

import numpy as np

from nnlab.model.metrics import compute_scores, prefix_split
from nnlab.model.training_setup import TrainingSetup

# With per-network patterns, the baseline is averaged over this many networks at most.
MAX_NETWORKS = 256
MIN_PROBABILITY = 1e-12


@np.errstate(all="ignore")
def compute_baseline_scores(setup: TrainingSetup) -> dict[str, float]:
    """Score the constant prediction of the training set's mean target.

    Returns:
        The scores by results.csv column name, such as `test_accuracy`.
    """
    network_indices = None
    if setup.dataset.per_network:
        network_indices = np.arange(min(setup.config.experiment.repeats, MAX_NETWORKS))
    objective = setup.get_objective("train", network_indices)
    targets = objective.patterns.t.astype(float)
    weights = setup.encoder.get_row_weights(objective.patterns)
    if weights is not None:
        weights = np.broadcast_to(weights[..., None], targets.shape)
    mean_target = np.average(targets, axis=1, weights=weights)[..., None]
    # An error function that is paired with an activation is computed from the net input.
    probability = np.clip(mean_target, MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    match objective.network.layers[-1].activation_name:
        case "sigmoid":
            net_input = np.log(probability / (1 - probability))
        case "softmax":
            net_input = np.log(probability)
        case _:
            net_input = np.full_like(mean_target, np.nan)
    scores: dict[str, float] = {}
    for split in setup.splits:
        patterns = setup.get_objective(split, network_indices).patterns
        errors = objective.error.value(net_input, mean_target, patterns.t.mT).sum(1)
        outputs = np.broadcast_to(mean_target, patterns.t.mT.shape)
        split_scores = compute_scores(setup.encoder, outputs, errors, patterns)
        for name, values in prefix_split(split, split_scores).items():
            scores[name] = values.mean()
    return scores
