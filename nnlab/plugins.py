"""The registry of user-defined activations, units, error functions and optimizers.

Plugin code is imported only on explicit request or through an installed package's entry point.
A config never causes an arbitrary import.
"""

import importlib
import importlib.util
import sys
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Any

from nnlab import engine
from nnlab.errors import InputError
from nnlab.text import find_matching_name, normalize_key

ENTRY_POINT_GROUP = "nnlab.plugins"
# The prefix of the module name under which a plugin's .py file is imported.
FILE_PREFIX = "nnlab_plugin_"


class ComponentKind(StrEnum):
    """What a registered name refers to. The values appear in messages."""

    UNIT = "unit"
    ACTIVATION = "activation"
    ERROR_FUNCTION = "loss function"
    OPTIMIZER = "optimizer"


class ComponentRegistry:
    """Adds components to the engine's tables, and records which ones are built in.

    Args:
        tables: For each kind, the engine's table of components by name. The registry modifies
            these tables in place, and treats their initial contents as built in.
    """

    def __init__(self, tables: dict[ComponentKind, dict[str, Any]]) -> None:
        self._tables = tables
        self._built_in_tables = {kind: dict(table) for kind, table in tables.items()}
        self._loaded_modules: set[str] = set()
        self._has_loaded_entry_points = False

    def register(self, name: str, component: Any) -> None:
        """Add `component` under `name`, replacing any earlier plugin of that name and kind."""
        kind = _get_component_kind(component)
        # `unit: sigmoid` names an activation, so units and activations share one namespace.
        namespace = ComponentKind.UNIT if kind is ComponentKind.ACTIVATION else kind
        if normalize_key(name) in self.list_built_in_names(namespace):
            raise InputError(
                f"'{name}' is built into nnlab. Register the {kind} under another name"
            )
        self._tables[kind][name] = component

    def reset(self) -> None:
        """Remove all plugin components, and clear the record of loaded plugins."""
        for kind, table in self._tables.items():
            for name in table.keys() - self._built_in_tables[kind].keys():
                del table[name]
        self._loaded_modules.clear()
        self._has_loaded_entry_points = False

    def list_plugin_components(self) -> list[tuple[str, Any]]:
        """Return `(name, component)` for every component that is not built in."""
        return [
            (name, component)
            for kind, table in self._tables.items()
            for name, component in table.items()
            if name not in self._built_in_tables[kind]
        ]

    def list_names(self, kind: ComponentKind) -> list[str]:
        """Return the names that a config may use for `kind`. A unit may name an activation."""
        return _list_names(self._tables, kind)

    def list_built_in_names(self, kind: ComponentKind) -> list[str]:
        """Return the names of `list_names` that need no plugin."""
        return _list_names(self._built_in_tables, kind)

    def find_name(self, name: str, kind: ComponentKind) -> str | None:
        """Return the registered spelling of `name`, or None if it is unknown."""
        if name in self._tables[kind]:
            return name
        # Scanning entry points is slow, so it happens only for an unknown name.
        if find_matching_name(name, self.list_names(kind)) is None:
            self._load_entry_points()
        return find_matching_name(name, self.list_names(kind))

    def load_modules(self, modules: Iterable[str | Path]) -> None:
        """Import each module name or .py path, unless it has been loaded already."""
        for module in map(str, modules):
            is_file = module.endswith(".py")
            source = str(Path(module).expanduser().resolve()) if is_file else module
            if source in self._loaded_modules:
                continue
            try:
                if is_file:
                    _import_file(source)
                else:
                    importlib.import_module(source)
            except Exception as error:
                raise InputError(
                    f"the plugin {module} failed to load: {type(error).__name__}: {error}. "
                    "A plugin is a .py file or an installed module that calls nnlab.register"
                ) from error
            self._loaded_modules.add(source)

    def _load_entry_points(self) -> None:
        if self._has_loaded_entry_points:
            return
        from importlib.metadata import entry_points

        self.load_modules(entry.module for entry in entry_points(group=ENTRY_POINT_GROUP))
        self._has_loaded_entry_points = True


def _list_names(tables: dict[ComponentKind, dict[str, Any]], kind: ComponentKind) -> list[str]:
    names = list(tables[kind])
    if kind is ComponentKind.UNIT:
        names += tables[ComponentKind.ACTIVATION]
    return names


def _get_component_kind(component: Any) -> ComponentKind:
    if isinstance(component, engine.Activation):
        return ComponentKind.ACTIVATION
    if isinstance(component, engine.ErrorFunction):
        return ComponentKind.ERROR_FUNCTION
    if isinstance(component, type) and issubclass(component, engine.Unit):
        return ComponentKind.UNIT
    if isinstance(component, type) and issubclass(component, engine.Optimizer):
        return ComponentKind.OPTIMIZER
    raise InputError(
        "register expects an Activation, an ErrorFunction, or a subclass of Unit or Optimizer; "
        f"got {component!r}"
    )


def _import_file(path: str) -> None:
    module_name = f"{FILE_PREFIX}{Path(path).stem.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(module_name, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules[module_name] = module
    spec.loader.exec_module(module)


REGISTRY = ComponentRegistry(
    {
        ComponentKind.UNIT: engine.UNITS,
        ComponentKind.ACTIVATION: engine.ACTIVATIONS,
        ComponentKind.ERROR_FUNCTION: engine.ERRORS,
        ComponentKind.OPTIMIZER: engine.OPTIMIZERS,
    }
)


def register(name: str, thing: Any) -> None:
    """Make a component available to configs.

    Args:
        name: The name that configs use for the component.
        thing: An `Activation`, an `ErrorFunction`, or a subclass of `Unit` or `Optimizer`.

    Raises:
        InputError: If `name` is built in, or `thing` has another type.
    """
    REGISTRY.register(name, thing)


def get_registered_components() -> list[tuple[str, Any]]:
    """Return the `register` arguments that give a worker process the same components."""
    return REGISTRY.list_plugin_components()
