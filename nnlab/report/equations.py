"""A regression network of product units as an equation, in the data's own names and units."""

import math
from typing import NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.data import Encoder
from nnlab.report.formatting import format_number, strip_control_characters
from nnlab.runs.encoder_file import parse_encoder
from nnlab.runs.reader import RunReader

MAX_TERMS = 6
MAX_INPUTS = 12
MAX_TARGETS = 4
# An exponent this near to an integer is written as that integer.
EXPONENT_TOLERANCE = 0.005
# A term or constant is omitted below this size, relative to the spread of the target.
NEGLIGIBLE_SIZE = 5e-4

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Term(NamedTuple):
    """coefficient × Π base^exponent; or, with a phase, coefficient × Re[(−1)^phase Π …].

    Attributes:
        factors: Pairs of a base, such as `x` or `(x − 3)`, and its exponent.
        phase: Set only if a base that can be negative has a fractional exponent.
    """

    coefficient: float
    factors: list[tuple[str, float]]
    phase: float | None = None


class Equation(NamedTuple):
    """A target as a sum of terms. A term without factors is the constant."""

    target: str
    terms: list[Term]


def extract_equations(run: RunReader, network: int) -> list[Equation]:
    """Return an equation for each target of one network.

    Returns:
        Nothing unless the run is a regression by one layer of product units, either alone or
        followed by a linear output layer, on inputs that are only scaled and shifted.
    """
    product_layer, *other_layers = run.config["architecture"]
    is_linear = all(
        layer["unit"] == "sum" and layer.get("activation") == "linear" and not layer.get("direct")
        for layer in other_layers
    )
    if (
        run.data_metadata.task != "values"
        or product_layer["unit"] != "product"
        or product_layer["size"] > MAX_TERMS
        or len(other_layers) > 1
        or not is_linear
    ):
        return []
    encoder = parse_encoder(run.encoder)
    transform = encoder.input_transform
    is_warped = transform.log_width is not None or transform.soft_clip_mask is not None
    if is_warped or len(encoder.input_shape) != 1 or encoder.input_shape[0] > MAX_INPUTS:
        return []
    weights = {name: array[network].astype(float) for name, array in run.weights.items()}
    units = [
        _convert_unit(encoder, exponents, bias)
        for exponents, bias in zip(weights["layer0.weights"], weights["layer0.bias"], strict=True)
    ]
    output_weights = weights.get("layer1.weights", np.eye(len(units)))
    output_biases = weights.get("layer1.bias", np.zeros(len(units)))
    names = encoder.target_names
    if len(names) != encoder.output_count:
        names = [f"y{number}" for number in range(1, encoder.output_count + 1)]
    equations = []
    for index, name in enumerate(names[:MAX_TARGETS]):
        scale = encoder.target_scale[index]
        terms = [
            unit._replace(coefficient=weight * unit.coefficient / scale)
            for weight, (unit, size) in zip(output_weights[index], units, strict=True)
            if abs(weight * size) >= NEGLIGIBLE_SIZE
        ]
        constant = output_biases[index] - encoder.target_offset[index]
        if abs(constant) >= NEGLIGIBLE_SIZE or not terms:
            terms.append(Term(constant / scale, factors=[]))
        equations.append(Equation(strip_control_characters(name), terms))
    return equations


def format_equation(equation: Equation) -> str:
    """Format an equation on one line, such as `z ≈ 3·x²·y − 1`."""
    text = f"{equation.target} ≈"
    for index, term in enumerate(equation.terms):
        is_negative = term.coefficient < 0
        if index:
            text += " − " if is_negative else " + "
        else:
            text += " −" if is_negative else " "
        text += _format_term(term)
    return text


def _convert_unit(encoder: Encoder, exponents: Array, bias: float) -> tuple[Term, float]:
    """Return one product unit as a term in the raw inputs, and its size on scaled inputs of 1.

    A scaled input is scale × (x + offset / scale), so its scale moves into the coefficient.
    """
    transform = encoder.input_transform
    input_count = len(exponents)
    scales = np.broadcast_to(transform.scale, input_count)
    offsets = np.broadcast_to(transform.offset, input_count)
    names = encoder.feature_names or [f"x{number}" for number in range(1, input_count + 1)]
    can_be_negative = _find_negative_inputs(encoder)
    coefficient = 1.0
    factors = []
    is_real = True
    for index, exponent in enumerate(exponents.tolist()):
        is_integer = abs(exponent - round(exponent)) < EXPONENT_TOLERANCE
        if scales[index] == 0:
            coefficient *= (abs(offsets[index]) or 1) ** exponent
            continue
        if is_integer:
            exponent = round(exponent)
        coefficient *= abs(scales[index]) ** exponent
        is_real &= is_integer or not can_be_negative[index]
        if exponent:
            factors.append((_format_base(names[index], offsets[index] / scales[index]), exponent))
    if not is_real:
        return Term(coefficient, factors, phase=bias), 1.0
    real_part = math.cos(math.pi * bias)
    return Term(coefficient * real_part, factors), real_part


def _find_negative_inputs(encoder: Encoder) -> Array:
    """Return a mask of the inputs that are negative, once scaled, in some training row."""
    transform = encoder.input_transform
    if encoder.input_range is None:
        return np.ones(encoder.input_shape, bool)
    return np.asarray(encoder.input_range[0] * transform.scale + transform.offset < 0)


def _format_base(name: str, shift: float) -> str:
    name = strip_control_characters(name)
    if shift:
        return f"({name} {'−' if shift < 0 else '+'} {format_number(abs(shift), 4)})"
    return name if name.isidentifier() else f"({name})"


def _format_term(term: Term) -> str:
    factors = [_format_power(base, exponent) for base, exponent in term.factors]
    if term.phase is not None:
        factors = [f"Re[{'·'.join([f'(−1)^{term.phase:.2f}', *factors])}]"]
    coefficient = format_number(abs(term.coefficient))
    return "·".join(factors if factors and coefficient == "1" else [coefficient, *factors])


def _format_power(base: str, exponent: float) -> str:
    if exponent == 1:
        return base
    if exponent == round(exponent):
        return base + str(round(exponent)).translate(_SUPERSCRIPTS)
    return f"{base}^{exponent:.2f}"
