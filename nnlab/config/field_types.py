"""Introspection of the schema's field types, and their descriptions for messages and docs."""

from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from nnlab.config import schema
from nnlab.config.schema.base import Section

TYPE_DESCRIPTIONS = {
    int: "an integer",
    float: "a number",
    bool: "true or false",
    str: "text",
    Path: "a path",
    list: "a list",
}
# By the name of pydantic's constraint.
_CONSTRAINT_TEMPLATES = {
    "gt": "above {}",
    "ge": "at least {}",
    "lt": "below {}",
    "le": "at most {}",
    "min_length": "a list of at least {}",
    "max_length": "a list of at most {}",
}


class TypeVariant(NamedTuple):
    """One member of a field's union type, with its pydantic metadata."""

    type: Any
    metadata: tuple[Any, ...] = ()

    @property
    def is_section(self) -> bool:
        return get_origin(self.type) is None and issubclass(self.type, Section)

    @property
    def is_list(self) -> bool:
        return get_origin(self.type) is list

    @property
    def is_dict(self) -> bool:
        return get_origin(self.type) is dict

    @property
    def choices(self) -> tuple[str, ...]:
        """The values of a `Literal`. Empty for any other type."""
        return get_args(self.type) if get_origin(self.type) is Literal else ()

    @property
    def item_variants(self) -> TypeVariants:
        """The variants of a list's items or a dict's values."""
        return split_annotation(get_args(self.type)[-1])

    @property
    def constraints(self) -> dict[str, float]:
        """The bounds by pydantic's name, as in `{"ge": 0, "lt": 1}`."""
        return {
            name: limit
            for item in self.metadata
            for name in _CONSTRAINT_TEMPLATES
            if (limit := getattr(item, name, None)) is not None
        }


type TypeVariants = tuple[TypeVariant, ...]

ROOT_VARIANTS = (TypeVariant(schema.Experiment),)


def split_annotation(annotation: Any, metadata: tuple[Any, ...] = ()) -> TypeVariants:
    """Return the members of a possibly annotated union, without None."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Annotated:
        for field in arguments[1:]:
            metadata += tuple(getattr(field, "metadata", [field]))
        return split_annotation(arguments[0], metadata)
    if origin in (Union, UnionType):
        return tuple(
            variant for member in arguments for variant in split_annotation(member, metadata)
        )
    return () if annotation is NoneType else (TypeVariant(annotation, metadata),)


@cache
def get_field_variants(section: type[Section]) -> dict[str, TypeVariants]:
    """Return the type variants of each field of `section`."""
    return {
        name: split_annotation(field.annotation, tuple(field.metadata))
        for name, field in section.model_fields.items()
    }


def get_shorthand_field(section: type[Section]) -> str | None:
    """Return the field that is set when `section` is written as a name, as in `data: parity`."""
    return next((name for name in ("kind", "unit") if name in get_field_variants(section)), None)


def describe_constraint(name: str, limit: float) -> str:
    """Return text such as `at least 1` for the constraint `ge=1`."""
    if limit == 2**63:
        return _CONSTRAINT_TEMPLATES[name].format("2⁶³")
    return _CONSTRAINT_TEMPLATES[name].format(f"{int(limit) if limit % 1 == 0 else limit:,}")


def describe_variants(variants: TypeVariants) -> str:
    """Return text such as `batch, pattern or an integer`."""
    choices = [choice for variant in variants for choice in variant.choices]
    type_names = [
        TYPE_DESCRIPTIONS.get(get_origin(variant.type) or variant.type, "a mapping of `key: value`")
        for variant in variants
        if not variant.choices
    ]
    *others, last = dict.fromkeys(choices + type_names)
    return f"{', '.join(others)} or {last}" if others else last
