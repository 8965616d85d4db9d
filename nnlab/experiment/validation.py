"""The checks that `train`, `sweep` and `check` apply to a setup before any training."""

from nnlab.execution.memory_estimate import check_memory
from nnlab.experiment.history import check_history_size
from nnlab.model.decision import check_decision
from nnlab.model.training_setup import TrainingSetup


def validate_setup(setup: TrainingSetup, network_count: int, *, retains_networks: bool) -> None:
    """Raise whatever training would raise later. The arguments are those of `check_memory`."""
    # First, because the other checks encode the data.
    check_memory(setup, network_count, retains_networks=retains_networks)
    setup.validate()
    check_history_size(setup)
    check_decision(setup)
