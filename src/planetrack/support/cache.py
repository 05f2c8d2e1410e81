"""Where planetrack keeps what it can make again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    if named := os.environ.get("PLANETRACK_CACHE"):
        return Path(named)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "planetrack"
