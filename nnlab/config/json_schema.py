"""The JSON Schema with which an editor completes and validates a config.

pydantic's own JSON Schema describes normalized values, so it would reject every shorthand.
"""

from pathlib import Path
from typing import Any

from nnlab.config import schema
from nnlab.config.field_types import (
    TypeVariant,
    TypeVariants,
    get_field_variants,
    get_shorthand_field,
)
from nnlab.config.keys import get_component_kind, get_short_keys, join_key, resolve_key
from nnlab.config.schema.base import Section
from nnlab.config.synonyms import KEY_SYNONYMS, SYNONYM_SECTIONS, VALUE_SYNONYMS
from nnlab.plugins import REGISTRY
from nnlab.text import GREEK_LETTERS

type JsonSchema = dict[str, Any]

_JSON_TYPES = {int: "integer", float: "number", bool: "boolean", str: "string", Path: "string"}
_JSON_KEYWORDS = {
    "gt": "exclusiveMinimum",
    "ge": "minimum",
    "lt": "exclusiveMaximum",
    "le": "maximum",
    "min_length": "minItems",
    "max_length": "maxItems",
}


def build_json_schema() -> JsonSchema:
    """Return the draft 7 schema of a config file."""
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "An nnlab experiment"}
    return header | _build_object_schema(schema.Experiment, "")


def _build_object_schema(section: type[Section], key: str) -> JsonSchema:
    properties = {}
    required = ["kind"] if key == "data" else []
    for name, field in section.model_fields.items():
        alternatives = _list_alternatives(get_field_variants(section)[name], join_key(key, name))
        if field.is_required():
            required.append(name)
        elif name not in required:
            alternatives.append({"type": "null"})
        description = {"description": field.description} if field.description else {}
        properties[name] = description | _combine_alternatives(alternatives)
    if section is schema.Hyperparameters:
        for letter, name in (GREEK_LETTERS | {"\N{MICRO SIGN}": "mu"}).items():
            properties[letter] = properties[name]
    for name, canonical_key in _get_synonyms(key).items():
        if name not in properties:
            properties[name] = _build_synonym_schema(canonical_key)
    object_schema = {"type": "object", "properties": properties, "additionalProperties": False}
    if required:
        object_schema["required"] = required
    return object_schema


def _get_synonyms(section_key: str) -> dict[str, str]:
    if not section_key:
        return get_short_keys()
    return KEY_SYNONYMS if section_key in SYNONYM_SECTIONS else {}


def _build_synonym_schema(canonical_key: str) -> JsonSchema:
    description = {"description": f"The same as {canonical_key}."}
    if "." not in canonical_key:
        return description | {"$ref": f"#/properties/{canonical_key}"}
    alternatives = _list_alternatives(resolve_key(canonical_key).variants, canonical_key)
    return description | _combine_alternatives(alternatives)


def _list_alternatives(variants: TypeVariants, key: str) -> list[JsonSchema]:
    if component_kind := get_component_kind(key):
        # A plugin may add names, so the enum only serves completion.
        return [{"enum": REGISTRY.list_built_in_names(component_kind)}, {"type": "string"}]
    return [each for variant in variants for each in _list_variant_schemas(variant, key)]


def _list_variant_schemas(variant: TypeVariant, key: str) -> list[JsonSchema]:
    """Return the schema of the variant's full form, then those of its shorthands."""
    constraints = {_JSON_KEYWORDS[name]: limit for name, limit in variant.constraints.items()}
    if variant.choices:
        return [{"enum": [*variant.choices, *VALUE_SYNONYMS.get(key, ())]}]
    if variant.is_list:
        items = _list_alternatives(variant.item_variants, f"{key}.0")
        return [{"type": "array", "items": _combine_alternatives(items), **constraints}, *items]
    if variant.is_dict:
        values = _list_alternatives(variant.item_variants, "*")
        return [{"type": "object", "additionalProperties": _combine_alternatives(values)}]
    if variant.type in _JSON_TYPES:
        return [{"type": _JSON_TYPES[variant.type], **constraints}]
    if not variant.is_section:
        return [{}]

    object_schema = _build_object_schema(variant.type, key)
    shorthand_field = get_shorthand_field(variant.type)
    if set(object_schema.get("required", ())) - {shorthand_field}:
        return [object_schema]
    if shorthand_field:
        field_variants = get_field_variants(variant.type)[shorthand_field]
        return [object_schema, *_list_alternatives(field_variants, f"{key}.{shorthand_field}")]
    return [object_schema, {"type": "boolean"}]


def _combine_alternatives(alternatives: list[JsonSchema]) -> JsonSchema:
    return alternatives[0] if len(alternatives) == 1 else {"anyOf": alternatives}
