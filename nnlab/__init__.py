"""nnlab: experiments with small neural networks.

Public names are imported lazily, so that `nnlab --help` does not import NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nnlab.version import __version__ as __version__

_NAMES_BY_MODULE = {
    "api": ("Run", "load", "resume", "sweep", "train"),
    "plugins": ("register",),
    "engine": ("Activation", "ErrorFunction", "Optimizer", "Unit"),
    "errors": ("InputError", "NnlabError", "NnlabWarning"),
    "report": ("compare", "save_animation", "save_figures", "write_page"),
}

if TYPE_CHECKING:
    from nnlab.api import Run, load, resume, sweep, train
    from nnlab.engine import Activation, ErrorFunction, Optimizer, Unit
    from nnlab.errors import InputError, NnlabError, NnlabWarning
    from nnlab.plugins import register
    from nnlab.report import compare, save_animation, save_figures, write_page

__all__ = [
    "Activation",
    "ErrorFunction",
    "InputError",
    "NnlabError",
    "NnlabWarning",
    "Optimizer",
    "Run",
    "Unit",
    "compare",
    "load",
    "register",
    "resume",
    "save_animation",
    "save_figures",
    "sweep",
    "train",
    "write_page",
]


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"nnlab.{module}"), name)
    raise AttributeError(f"module 'nnlab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
