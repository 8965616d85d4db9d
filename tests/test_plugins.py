"""The registry of user-defined components."""

from dataclasses import replace

import pytest
import yaml

from nnlab import engine, plugins
from nnlab.config import ConfigError, load_config
from nnlab.errors import InputError
from nnlab.plugins import REGISTRY

PLUGIN_SOURCE = """
from nnlab.plugins import register
from nnlab.engine import UNITS, Activation

class Scaled(UNITS["sum"]):
    options = ("gain", "label")

register("scaled", Scaled)
register("Twice", Activation(lambda net: 2 * net, lambda net, out: 2))
"""
LAYER = "{unit: scaled, activation: twice, options: {gain: 1.0e-3, label: '7'}}"


def load_layer(text):
    config = load_config({"data": "parity"}, [f"architecture=[{text}]"])
    return config.experiment.architecture[0]


def test_plugin_file_loads_only_on_request(tmp_path, monkeypatch):
    (tmp_path / "scaled.py").write_text(PLUGIN_SOURCE)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigError, match="unknown unit 'scaled'"):
        load_layer(LAYER)
    REGISTRY.load_modules(["scaled.py", "./scaled.py"])
    assert dict(plugins.get_registered_components()).keys() == {"scaled", "Twice"}
    layer = load_layer(LAYER)
    assert (layer.activation, layer.options) == ("Twice", yaml.safe_load(LAYER)["options"])
    with pytest.raises(ConfigError, match=r"Did you mean gain\?"):
        load_layer(LAYER.replace("gain", "gian"))


def test_entry_point_loads_only_for_unknown_name(tmp_path, monkeypatch):
    (tmp_path / "installed_units.py").write_text(PLUGIN_SOURCE)
    distribution = tmp_path / "installed_units-1.dist-info"
    distribution.mkdir()
    (distribution / "METADATA").write_text("Name: installed_units\nVersion: 1\n")
    (distribution / "entry_points.txt").write_text("[nnlab.plugins]\nunits = installed_units\n")
    monkeypatch.syspath_prepend(tmp_path)
    load_layer("Tanh")
    assert plugins.get_registered_components() == []
    assert load_layer(LAYER).unit == "scaled"


def test_get_built_in_name_rejects_copies_and_subclasses():
    sigmoid = engine.ACTIVATIONS["sigmoid"]
    modified_sigmoid = replace(sigmoid, derivative=lambda net, out: out * (1 - out) + 0.1)
    plugins.register("modified_sigmoid", modified_sigmoid)
    assert engine.get_built_in_name(sigmoid) == "sigmoid"
    assert engine.get_built_in_name(engine.UNITS["sum"]) == "sum"
    assert engine.get_built_in_name(modified_sigmoid) is None
    assert engine.get_built_in_name(type("Sum", (engine.UNITS["sum"],), {})) is None


def test_reset_removes_plugins_and_allows_reloading(tmp_path):
    (tmp_path / "scaled.py").write_text(PLUGIN_SOURCE)
    built_in_units = dict(engine.UNITS)
    for _ in range(2):
        REGISTRY.load_modules([tmp_path / "scaled.py"])
        assert "scaled" in engine.UNITS
        REGISTRY.reset()
        assert built_in_units == engine.UNITS


def test_invalid_registration_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="built into nnlab"):
        plugins.register("tanh", engine.UNITS["sum"])
    with pytest.raises(InputError, match="expects an Activation"):
        plugins.register("mine", abs)
    (tmp_path / "broken.py").write_text("1 / 0")
    with pytest.raises(InputError, match=r"broken\.py failed to load: ZeroDivisionError"):
        REGISTRY.load_modules([tmp_path / "broken.py"])
