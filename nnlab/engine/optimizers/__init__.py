"""The optimizers, by their names in a config."""

from nnlab.engine.optimizers.adam import Adam
from nnlab.engine.optimizers.base import Optimizer
from nnlab.engine.optimizers.conjugate_gradient import ConjugateGradient
from nnlab.engine.optimizers.gradient_descent import GradientDescent
from nnlab.engine.optimizers.lbfgs import Lbfgs
from nnlab.engine.optimizers.levenberg_marquardt import LevenbergMarquardt
from nnlab.engine.optimizers.line_search import LineSearch
from nnlab.engine.optimizers.rprop import Rprop
from nnlab.engine.optimizers.scaled_conjugate_gradient import ScaledConjugateGradient

OPTIMIZERS: dict[str, type[Optimizer]] = {
    "gradient_descent": GradientDescent,
    "line_search": LineSearch,
    "conjugate_gradient": ConjugateGradient,
    "scaled_conjugate_gradient": ScaledConjugateGradient,
    "lbfgs": Lbfgs,
    "levenberg_marquardt": LevenbergMarquardt,
    "rprop": Rprop,
    "adam": Adam,
}

__all__ = ["OPTIMIZERS", "Optimizer"]
