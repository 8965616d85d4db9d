"""`nnlab sweep`: compare settings on the same folds and seeds, choose one, and train it."""

from nnlab.experiment.sweep.runner import run_sweep

__all__ = ["run_sweep"]
