import pytest

from nnlab.config import ConfigError, load_config


@pytest.fixture
def load_text(tmp_path):
    """Load a config from text or bytes. Text without a `data` section gets `data: parity`."""

    def load(content, *overrides):
        if isinstance(content, str):
            content = (content if "data:" in content else f"{content}\ndata: parity\n").encode()
        (tmp_path / "trial.yaml").write_bytes(content)
        return load_config(tmp_path / "trial.yaml", overrides)

    return load


@pytest.fixture
def get_error_message(load_text):
    """Load a config that must be invalid, and return the error message."""

    def get_message(content, *overrides):
        with pytest.raises(ConfigError) as error_info:
            load_text(content, *overrides)
        return str(error_info.value)

    return get_message
