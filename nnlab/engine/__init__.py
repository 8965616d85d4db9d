"""The numerical engine. It operates on arrays, and does not depend on configs or run files."""

from nnlab.engine.activations import ACTIVATIONS, Activation
from nnlab.engine.built_ins import get_built_in_name
from nnlab.engine.error_functions import ERRORS, ErrorFunction
from nnlab.engine.optimizers import OPTIMIZERS, Optimizer
from nnlab.engine.units import UNITS, Unit

__all__ = [
    "ACTIVATIONS",
    "ERRORS",
    "OPTIMIZERS",
    "UNITS",
    "Activation",
    "ErrorFunction",
    "Optimizer",
    "Unit",
    "get_built_in_name",
]
