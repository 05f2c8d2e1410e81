"""One image file, whatever its name."""

from pathlib import Path

import av
import numpy as np

from planetrack.errors import FootageError
from planetrack.footage.pixels import RgbConverter
from planetrack.footage.source import open_video


def read_still(path: Path, *, precise: bool = False) -> np.ndarray:
    """The picture as `Footage` would give it."""
    container, stream = open_video(path)
    with container:
        try:
            picture = next(container.decode(stream))
        except (av.FFmpegError, StopIteration) as error:
            raise FootageError(f"cannot read {path}: it holds no picture that can be decoded") from error
    return RgbConverter(picture, precise=precise, samples=lambda: [picture])(picture)
