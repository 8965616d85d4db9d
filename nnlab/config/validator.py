"""Validation by pydantic, with each error mapped to the line of its value.

pydantic returns no result if any value is invalid, but the rules in `rules/` need one, so that
all errors are reported together. Invalid values are therefore removed, and the rest is validated
again.
"""

from functools import cache
from typing import Annotated, Any, Union

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from nnlab.config import schema
from nnlab.config.errors import ValidationLog
from nnlab.config.field_types import ROOT_VARIANTS, TypeVariants, describe_constraint
from nnlab.config.keys import join_key
from nnlab.config.normalizer import Normalizer, SourceValue, ValuePath, describe_type_mismatch
from nnlab.config.schema.data import DataSpec
from nnlab.config.yaml_parser import Node
from nnlab.text import truncate_end

# The constraint that each of these pydantic error types reports.
_CONSTRAINT_BY_ERROR_TYPE = {
    "greater_than": "gt",
    "greater_than_equal": "ge",
    "less_than": "lt",
    "less_than_equal": "le",
    "too_short": "min_length",
    "too_long": "max_length",
}


def validate_experiment(root: Node, log: ValidationLog) -> schema.Experiment:
    """Validate a whole config, which must be a mapping, and add its errors to `log`.

    Returns:
        The experiment, with defaults in place of invalid values. Its `data` is None if that
        section has no valid form.
    """
    normalizer = Normalizer(log)
    values = normalizer.normalize_value(SourceValue("", ROOT_VARIANTS, root))
    experiment = _validate_partially(ROOT_VARIANTS, values, normalizer)
    if experiment is None:
        # `data` is the only required key, so a placeholder makes the other sections valid.
        experiment = _validate_partially(
            ROOT_VARIANTS, values | {"data": {"kind": "parity"}}, normalizer
        ).model_copy(update={"data": None})
    return experiment


def validate_value(key: str, variants: TypeVariants, node: Node, log: ValidationLog) -> Any:
    """Validate the value of one key, and add its errors to `log`.

    Returns:
        The typed value, or None if it is invalid.
    """
    normalizer = Normalizer(log)
    value = normalizer.normalize_value(SourceValue(key, variants, node))
    return _validate_partially(variants, value, normalizer)


@cache
def _create_adapter(variants: TypeVariants) -> TypeAdapter[Any]:
    if variants[0].is_section:
        # Only `data` is a union of sections.
        return TypeAdapter(variants[0].type if len(variants) == 1 else DataSpec)
    members = tuple(
        Annotated[variant.type, *variant.metadata] if variant.metadata else variant.type
        for variant in variants
    )
    annotation: Any = Union[members]  # noqa: UP007
    return TypeAdapter(annotation, config=ConfigDict(allow_inf_nan=False))


def _validate_partially(variants: TypeVariants, value: Any, normalizer: Normalizer) -> Any:
    """Remove invalid fields from `value` until it is valid. Return None if it cannot be."""
    while True:
        try:
            return _create_adapter(variants).validate_python(value)
        except ValidationError as error:
            invalid_paths = _report_errors(error.errors(include_url=False), normalizer)
        removed_count = sum(_remove_field(value, path, normalizer) for path in invalid_paths)
        if removed_count == 0:
            return None


def _report_errors(errors: list[ErrorDetails], normalizer: Normalizer) -> list[ValuePath]:
    """Log pydantic's errors, and return the paths of the values to remove."""
    errors_by_path: dict[ValuePath, list[ErrorDetails]] = {}
    for error in errors:
        errors_by_path.setdefault(_find_source_path(error, normalizer), []).append(error)
    parent_paths = {path[:-1] for path in errors_by_path if path}

    invalid_paths = []
    for path, path_errors in errors_by_path.items():
        source = normalizer.sources[path]
        missing_names = [
            str(error["loc"][-1]) for error in path_errors if error["type"] == "missing"
        ]
        for name in missing_names:
            description = normalizer.sections[path].model_fields[name].description or ""
            message = f"is required. {description.removesuffix('.')}"
            normalizer.log.reject_value(join_key(source.key, name), message)
        # A union reports an error for each member. One that points inside the value is the cause.
        if not missing_names and path not in parent_paths:
            normalizer.log.reject_value(source.key, _describe_errors(path_errors, source))
        if path not in parent_paths:
            invalid_paths.append(path)
    return invalid_paths


def _find_source_path(error: ErrorDetails, normalizer: Normalizer) -> ValuePath:
    """Return the error's `loc` without union labels. A missing field gives its section's path."""
    path: ValuePath = ()
    for part in error["loc"][:-1] if error["type"] == "missing" else error["loc"]:
        if (*path, part) in normalizer.sources:
            path = (*path, part)
    return path


def _describe_errors(errors: list[ErrorDetails], source: SourceValue) -> str:
    """Return one message for the errors of one value, preferring the most specific."""
    for error in errors:
        if constraint := _CONSTRAINT_BY_ERROR_TYPE.get(error["type"]):
            expected = describe_constraint(constraint, error["ctx"][constraint])
            value = error["input"]
            actual = len(value) if isinstance(value, list) else truncate_end(str(value))
            return f"must be {expected}; got {actual}"
        if error["type"] == "value_error":
            return str(error["ctx"]["error"])
    return describe_type_mismatch(source)


def _remove_field(root: Any, path: ValuePath, normalizer: Normalizer) -> bool:
    """Remove the innermost section field that contains `path`. Return whether there was one."""
    while path and path[:-1] not in normalizer.sections:
        path = path[:-1]
    if not path:
        return False
    section = root
    for part in path[:-1]:
        if isinstance(section, dict) and part not in section:
            return False  # An ancestor has been removed already.
        section = section[part]
    normalizer.log.invalid_keys.add(normalizer.sources[path].key)
    return section.pop(path[-1], None) is not None
