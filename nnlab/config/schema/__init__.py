"""The experiment file as typed sections."""

from nnlab.config.schema.decision import Decision
from nnlab.config.schema.experiment import (
    Experiment,
    Hyperparameters,
    Init,
    Layer,
    Optimizer,
)
from nnlab.config.schema.sweep import Range, Sweep
from nnlab.config.schema.training import Noise, Prune, Restart, Stage, Training

__all__ = [
    "Decision",
    "Experiment",
    "Hyperparameters",
    "Init",
    "Layer",
    "Noise",
    "Optimizer",
    "Prune",
    "Range",
    "Restart",
    "Stage",
    "Sweep",
    "Training",
]
