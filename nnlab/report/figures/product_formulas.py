"""One network's product units, typeset as formulas."""

import textwrap
from collections.abc import Iterator

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from nnlab.report.equations import Equation, extract_equations, format_equation
from nnlab.report.figures.labels import describe_network, get_network_index, subscript_digits
from nnlab.report.figures.style import (
    BLUE,
    ORANGE,
    POINTS_PER_INCH,
    WIDTH,
    CaptionedFigure,
    create_figure,
    replace_hyphens,
)
from nnlab.report.formatting import capitalize_first
from nnlab.report.network_selection import NetworkChoice, describe_network_choice, select_network
from nnlab.report.product_formulas import extract_products
from nnlab.report.run_entry import RunEntry

# All lengths in this module are in points, and y increases downwards.
BASE_FONT_SIZE = 17
EXPONENT_FONT_SIZE = 12
FACTOR_SPACING = 7
FORMULA_SPACING = 42
LINE_SPACING = 32
EQUATION_WIDTH = 38  # characters


def draw_formulas(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw the network as an equation in the data's units, or else its product units."""
    # A network that failed has no formula worth reading, so the default is the best one.
    choice: NetworkChoice = "best" if entry.network_choice is None else entry.network_choice
    network_index = select_network(entry.trained, choice)
    if network_index is not None and (equations := extract_equations(entry.trained, network_index)):
        phrase = describe_network_choice(entry.trained, choice, network_index)
        yield _draw_equations(equations, capitalize_first(phrase))
    else:
        yield from _draw_units(entry)


def _draw_equations(equations: list[Equation], network_phrase: str) -> CaptionedFigure:
    lines = [
        line
        for equation in equations
        for line in textwrap.wrap(
            format_equation(equation), EQUATION_WIDTH, subsequent_indent="    "
        )
    ]
    height = 0.7 + LINE_SPACING * len(lines) / POINTS_PER_INCH
    figure, axes = create_figure("The network as a formula", height)
    axes.text(0, 0.5, "\n".join(lines), size=BASE_FONT_SIZE, va="center", linespacing=1.6)
    axes.set_axis_off()
    caption = f"{network_phrase}, in the data's own units. Negligible terms are left out."
    return CaptionedFigure("formulas", figure, caption)


def _draw_units(entry: RunEntry) -> Iterator[CaptionedFigure]:
    """Draw each product unit as the product of its inputs raised to their exponents."""
    network_index = get_network_index(entry)
    if network_index is None or not (products := extract_products(entry.trained, network_index)):
        return
    figure, axes = create_figure("Product units as formulas")
    line_width = POINTS_PER_INCH * (WIDTH - 0.2)
    y = 0.0
    for product in products:
        prefix = subscript_digits(f"{product.name} = Re [")
        tokens = [(prefix, ""), ("(−1)", f"{product.bias:.2f}")]
        for index, power in product.factors:
            tokens.append((subscript_digits(f"{product.symbol}{index}"), f"{power:.2f}"))
        tokens.append(("… ]" if product.omitted else "]", ""))
        x = 0.0
        y += FORMULA_SPACING
        for base, exponent in tokens:
            color = ORANGE if exponent.startswith("-") else BLUE
            exponent = replace_hyphens(exponent)
            base_width = _measure_width(base, BASE_FONT_SIZE)
            exponent_width = _measure_width(exponent, EXPONENT_FONT_SIZE)
            if exponent and x + base_width + exponent_width > line_width - 2 * FACTOR_SPACING:
                x = _measure_width(prefix, BASE_FONT_SIZE) + FACTOR_SPACING
                y += LINE_SPACING
            axes.text(x + base_width, y, base, size=BASE_FONT_SIZE, ha="right")
            axes.text(x + base_width + 1, y - 9, exponent, size=EXPONENT_FONT_SIZE, color=color)
            x += base_width + exponent_width + FACTOR_SPACING
    figure.set_figheight(0.7 + (y + 10) / POINTS_PER_INCH)
    axes.set(xlim=(0, line_width), ylim=(y + 16, 6))
    axes.set_axis_off()
    caption = (
        f"{describe_network(entry, network_index)} Each unit is the real part of a product of its "
        "scaled inputs. On inputs of ±1, an odd exponent takes an input into a parity and an even "
        "one leaves it out."
    )
    yield CaptionedFigure("formulas", figure, caption.strip())


def _measure_width(text: str, font_size: float) -> float:
    font = FontProperties(size=font_size)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
