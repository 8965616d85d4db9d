"""The result of a rule, and the check that layers and optimizers share."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from nnlab.config.names import format_config_suggestion
from nnlab.config.schema.base import Section


class RuleViolation(NamedTuple):
    """A key that breaks a rule.

    Attributes:
        key: The dotted key at which the error is reported.
        message: The error message or, with `has_no_effect`, the reason.
        causes: The other keys that the rule depends on.
        has_no_effect: Whether the key is only unused. If an override or a sweep set one of
            `causes`, the key is then dropped with a message, and is not an error.
        alternative: With `has_no_effect`, a remedy other than removing the key.
    """

    key: str
    message: str
    causes: tuple[str, ...] = ()
    has_no_effect: bool = False
    alternative: str = ""


type Violations = Iterator[RuleViolation]


def create_no_effect_violation(key: str, reason: str, *causes: str) -> RuleViolation:
    return RuleViolation(key, reason, causes, has_no_effect=True)


def check_component_options(
    section: Section, name_key: str, common_fields: tuple[str, ...], components: dict[str, Any]
) -> Violations:
    """Find options that the unit or optimizer named at `name_key` does not accept."""
    section_key, _, name_field = name_key.rpartition(".")
    values = vars(section)
    name = values[name_field]
    accepted_options = components[name].options
    for option, value in values.items():
        if value is not None and option not in (*common_fields, *accepted_options, "options"):
            owners = [owner for owner in components if option in components[owner].options]
            reason = f"it is an option of {' or '.join(owners)}, not of {name}"
            yield create_no_effect_violation(f"{section_key}.{option}", reason, name_key)
    for option in values["options"] or ():
        key = f"{section_key}.options.{option}"
        if option in values:
            yield RuleViolation(key, f"write this as {section_key}.{option}")
        elif option not in accepted_options:
            message = f"{name} has no such option"
            if accepted_options:
                message += f". {format_config_suggestion(option, accepted_options)}"
            yield RuleViolation(key, message)
