"""Where downloads and compiled code are kept between runs."""

import os
from pathlib import Path


def get_cache_directory() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("NNLAB_CACHE") or user_cache_path("nnlab"))
