"""Programs that some tests need, and that a user may not have."""

import os
import shutil

import pytest


def program(*names: str) -> str:
    """The path of the first that is installed. Without any the test is skipped, or in CI it fails."""
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        assert not os.environ.get("CI"), f"CI must install {names[0]}"
        pytest.skip(f"{names[0]} is not installed")
    return path
