import pytest


@pytest.fixture(autouse=True)
def use_isolated_directory(isolated_directory):
    """Commands write into the working directory."""
