"""The exponents of product units, written as formulas."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from nnlab.report.formatting import format_unit_symbol
from nnlab.runs.reader import RunReader

MAX_UNITS = 6
MAX_FACTORS = 10
# A smaller exponent is displayed as 0.00, so its factor is 1.
MIN_EXPONENT = 0.005


class Product(NamedTuple):
    """A product unit, whose value is the real part of (−1)^bias Π input^exponent.

    Attributes:
        name: The unit's symbol and number, such as `h1`.
        symbol: The symbol of its inputs.
        factors: Pairs of an input number, from 1, and its exponent.
        omitted: The number of factors beyond MAX_FACTORS.
    """

    name: str
    symbol: str
    factors: list[tuple[int, float]]
    bias: float
    omitted: int


def extract_products(run: RunReader, network: int) -> list[Product]:
    """Return the first MAX_UNITS product units of one network."""
    return list(islice(_iterate_products(run, network), MAX_UNITS))


def format_product(product: Product) -> str:
    factors = [f"(-1)^{product.bias:.2f}"]
    factors += [f"{product.symbol}{index}^{exponent:.2f}" for index, exponent in product.factors]
    if product.omitted:
        factors.append("…")
    return f"{product.name} = Re[{' '.join(factors)}]"


def _iterate_products(run: RunReader, network: int) -> Iterator[Product]:
    layers = run.config["architecture"]
    for depth, layer in enumerate(layers):
        if layer.get("unit") != "product":
            continue
        weights = run.weights[f"layer{depth}.weights"][network]
        biases = run.weights[f"layer{depth}.bias"][network]
        for unit, (exponents, bias) in enumerate(zip(weights, biases, strict=True), 1):
            nonzero = np.flatnonzero(np.abs(exponents) >= MIN_EXPONENT)
            largest = np.sort(nonzero[np.argsort(-np.abs(exponents[nonzero]))][:MAX_FACTORS])
            yield Product(
                name=f"{format_unit_symbol(depth, len(layers))}{unit}",
                symbol=format_unit_symbol(depth - 1, len(layers)),
                factors=[(int(index) + 1, float(exponents[index])) for index in largest],
                bias=float(bias),
                omitted=len(nonzero) - len(largest),
            )
