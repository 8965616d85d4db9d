"""The experiment config: its schema, and conversion between YAML and a validated experiment."""

from nnlab.config.errors import ConfigError
from nnlab.config.keys import get_canonical_key, get_config_value, is_integer_key
from nnlab.config.loader import Config, load_config
from nnlab.config.serialization import config_to_dict, dump_config

__all__ = [
    "Config",
    "ConfigError",
    "config_to_dict",
    "dump_config",
    "get_canonical_key",
    "get_config_value",
    "is_integer_key",
    "load_config",
]
