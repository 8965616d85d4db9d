"""Fallback fonts for characters that matplotlib's bundled font lacks, such as Chinese labels."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

DEFAULT_FAMILY = "DejaVu Sans"
# Matplotlib bundles this font, which draws a placeholder for every character.
PLACEHOLDER_FAMILY = "Last Resort"


@contextmanager
def suppress_font_warnings() -> Iterator[None]:
    """Hide matplotlib's messages about missing glyphs, and about fonts with no bold face."""
    logger = logging.getLogger("matplotlib.font_manager")

    def is_relevant(record: logging.LogRecord) -> bool:
        return "Failed to find font weight" not in str(record.msg)

    logger.addFilter(is_relevant)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            yield
    finally:
        logger.removeFilter(is_relevant)


def apply_fallback_fonts(figure: Figure) -> set[str]:
    """Give the figure's text the installed fonts that it needs.

    Returns:
        The characters that no installed font has.
    """
    texts = figure.findobj(Text)
    characters = {character for text in texts for character in text.get_text()}
    default_font = font_manager.get_font(font_manager.findfont(DEFAULT_FAMILY))
    missing = {c for c in characters if c.isprintable() and not default_font.get_char_index(ord(c))}
    if not missing:
        return set()
    families, unavailable = _select_families(frozenset(missing))
    for text in texts:
        text.set_fontfamily([DEFAULT_FAMILY, *families])
    return set(unavailable)


@cache
def _select_families(characters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """Return font families that together cover `characters`, and the characters left uncovered."""
    manager = font_manager.fontManager
    # Matplotlib's cached font list misses the fonts that were installed after it was built.
    paths = {font.fname for font in manager.ttflist} | set(font_manager.findSystemFonts())
    coverage = {path: _find_covered(path, characters) for path in sorted(paths)}
    families = []
    while characters:
        # A sans-serif font matches the rest of the figure best.
        path = max(coverage, key=lambda p: (len(coverage[p] & characters), "sans" in p.lower()))
        if not coverage[path] & characters:
            break
        manager.addfont(path)
        families.append(FT2Font(path).family_name)
        characters -= coverage[path]
    return families, characters


def _find_covered(path: str, characters: frozenset[str]) -> set[str]:
    try:
        font = FT2Font(path)
    except OSError, RuntimeError:
        return set()
    if font.family_name.startswith(PLACEHOLDER_FAMILY) or not font.scalable:
        return set()
    return {character for character in characters if font.get_char_index(ord(character))}
