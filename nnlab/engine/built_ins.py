"""nnlab's own components, recorded on import, before any plugin can be registered."""

from typing import Any

from nnlab.engine.activations import ACTIVATIONS
from nnlab.engine.error_functions import ERRORS
from nnlab.engine.optimizers import OPTIMIZERS
from nnlab.engine.units import UNITS

_BUILT_INS: tuple[tuple[str, Any], ...] = (
    *ACTIVATIONS.items(),
    *ERRORS.items(),
    *OPTIMIZERS.items(),
    *UNITS.items(),
)


def get_built_in_name(component: Any) -> str | None:
    """Return a built-in component's name; None for any other object, a copy or a subclass too."""
    return next((name for name, built_in in _BUILT_INS if built_in is component), None)
