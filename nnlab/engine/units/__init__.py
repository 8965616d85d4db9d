"""The unit types, by their names in a config."""

from nnlab.engine.units.base import Unit
from nnlab.engine.units.convolution import Conv, TimeDelay
from nnlab.engine.units.embedding import Embedding
from nnlab.engine.units.product import Product
from nnlab.engine.units.radial import Radial
from nnlab.engine.units.sigma_pi import SigmaPi
from nnlab.engine.units.summing import Sum

UNITS: dict[str, type[Unit]] = {
    "sum": Sum,
    "sigma_pi": SigmaPi,
    "product": Product,
    "radial": Radial,
    "time_delay": TimeDelay,
    "conv": Conv,
    "embedding": Embedding,
}

__all__ = ["UNITS", "Unit"]
