"""Generates the config reference and the JSON Schema from the schema classes.

Run `python -m nnlab.config.reference docs` after changing a section.
"""

import inspect
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from nnlab.config import schema
from nnlab.config.field_types import (
    TYPE_DESCRIPTIONS,
    TypeVariant,
    TypeVariants,
    describe_constraint,
    get_field_variants,
)
from nnlab.config.json_schema import build_json_schema
from nnlab.config.keys import get_component_kind, join_key
from nnlab.config.schema.base import Section
from nnlab.config.schema.data import DATA_KINDS, Data, ImageData
from nnlab.plugins import REGISTRY

# The part of config.md before this line is not generated.
MARKER = "<!-- The rest is generated: python -m nnlab.config.reference docs -->\n"


def generate_files(docs_directory: Path) -> dict[Path, str]:
    """Return the up-to-date text of each generated file, by path."""
    reference_path = docs_directory / "config.md"
    introduction = reference_path.read_text("utf-8").partition(MARKER)[0]
    tables = "\n".join(_format_sections(schema.Experiment, ""))
    json_text = json.dumps(build_json_schema(), indent=1, ensure_ascii=False)
    return {
        reference_path: f"{introduction}{MARKER}\n{tables}",
        docs_directory / "nnlab.schema.json": f"{json_text}\n",
    }


def _format_sections(
    section: type[Section], key: str, omitted_fields: tuple[str, ...] = ()
) -> Iterator[str]:
    """Yield the Markdown of `section`, then that of each section inside it."""
    fields = {
        name: variants
        for name, variants in get_field_variants(section).items()
        if name not in omitted_fields
    }
    heading = _format_heading(section, key)
    description = inspect.cleandoc(section.__doc__ or "")
    rows = [_format_row(section, name, join_key(key, name)) for name in fields]
    yield "\n".join(
        [heading, "", description, "", "| Key | Value | Meaning |", "|---|---|---|", *rows, ""]
    )
    for name, variants in fields.items():
        if join_key(key, name) == "data":
            yield from _format_sections(Data, "data")
            yield from _format_sections(ImageData, "data", tuple(Data.model_fields))
            for data_section in DATA_KINDS.values():
                base = ImageData if issubclass(data_section, ImageData) else Data
                yield from _format_sections(data_section, "data", tuple(base.model_fields))
        else:
            for child_section, child_key in _find_nested_sections(variants, join_key(key, name)):
                yield from _format_sections(child_section, child_key)


def _format_heading(section: type[Section], key: str) -> str:
    if section is ImageData:
        return "### Images and sequences"
    if key == "data" and section is not Data:
        return f"### kind: {section.model_fields['kind'].default}"
    if "." in key.removesuffix(".N"):
        return f"### {key}"
    return f"## {key or 'The top level'}"


def _find_nested_sections(variants: TypeVariants, key: str) -> Iterator[tuple[type[Section], str]]:
    for variant in variants:
        if variant.is_section:
            yield variant.type, key
        elif variant.is_list:
            yield from _find_nested_sections(variant.item_variants, f"{key}.N")
        elif variant.is_dict:
            yield from _find_nested_sections(variant.item_variants, f"{key}.KEY")


def _format_row(section: type[Section], name: str, key: str) -> str:
    if component_kind := get_component_kind(key):
        accepted = _format_names(REGISTRY.list_built_in_names(component_kind))
    elif key == "data.kind":
        accepted = _format_names(DATA_KINDS)
    else:
        descriptions = map(_describe_variant, get_field_variants(section)[name])
        accepted = " or ".join(dict.fromkeys(descriptions))

    field = section.model_fields[name]
    meaning = field.description or ""
    if field.is_required():
        meaning += " Required."
    elif field.default is not None and not field.default_factory and "Default" not in meaning:
        is_float = isinstance(field.default, float)
        default = f"{field.default:g}" if is_float else str(field.default).lower()
        meaning += f" Default: {default}."
    if not meaning:
        meaning = f"See [{key}](#{key.replace('.', '').lower()})."
    return f"| `{name}` | {accepted} | {meaning.strip()} |"


def _format_names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _describe_variant(variant: TypeVariant) -> str:
    if variant.choices:
        return _format_names(variant.choices)
    if variant.is_list:
        choices = variant.item_variants[0].choices
        return f"a list of {_format_names(choices)}" if choices else "a list"
    type_name = TYPE_DESCRIPTIONS.get(variant.type, "a mapping")
    bounds = [describe_constraint(name, limit) for name, limit in variant.constraints.items()]
    return f"{type_name}, {' and '.join(bounds)}" if bounds else type_name


if __name__ == "__main__":
    for path, text in generate_files(Path(sys.argv[1])).items():
        path.write_text(text, "utf-8")
