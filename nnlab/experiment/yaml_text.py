"""Fragments of YAML text, for configs that are written with comments."""

import json
import textwrap
from typing import Any

import yaml


def format_inline_value(value: Any) -> str:
    """Return a value as one line of YAML, quoted only where it must be."""
    text = yaml.safe_dump(
        [value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=10**9
    ).strip()
    return json.dumps(value) if "\n" in text else text[1:-1]


def format_comment_lines(sentences: list[str]) -> list[str]:
    """Return the sentences as wrapped comment lines, without control characters."""
    wrapper = textwrap.TextWrapper(width=98, initial_indent="# ", subsequent_indent="#   ")
    lines = []
    for sentence in sentences:
        lines += wrapper.wrap("".join(char if char.isprintable() else " " for char in sentence))
    return lines
