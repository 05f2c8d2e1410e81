"""Keeping a copy of a file that is about to be replaced."""

import os
import shutil
from itertools import count
from pathlib import Path

from planetrack.support.outputs import atomic_output


def back_up(path: Path) -> Path:
    """Copy it to `NAME.1.bak`, or the next free number. That is beside the real file, so its relative paths hold."""
    real = path.resolve() if path.is_symlink() else path
    copy = next(name for number in count(1) if not os.path.lexists(name := Path(f"{real}.{number}.bak")))
    with atomic_output(copy) as scratch:
        shutil.copyfile(real, scratch)
    return copy
