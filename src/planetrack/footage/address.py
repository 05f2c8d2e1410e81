"""Telling a camera or a stream from a file, and naming a stream without its secrets."""

import os
import re
from pathlib import Path

from planetrack.support.outputs import PathLike

DEFAULT_TIMEOUT_S = 10.0
# A `Path` has made the two slashes one. A single letter would be a Windows drive.
URL = re.compile(r"([a-z][a-z0-9+.-]+):/{1,2}([^/?#\s]*)(\S*)", re.IGNORECASE)
CAMERA = re.compile(r"[1-9]?[0-9]|/dev/video[0-9]+|/dev/v4l/.+")


def is_camera(source: PathLike | int) -> bool:
    """A small number is a camera unless a file or a folder has that name."""
    if isinstance(source, int):
        return True
    return CAMERA.fullmatch(os.fspath(source)) is not None and not (Path(source).is_dir() or Path(source).is_file())


def is_live(source: PathLike | int) -> bool:
    """Whether `source` names a camera or a stream."""
    return is_camera(source) or URL.match(str(source)) is not None


def public_name(source: PathLike | int) -> str:
    """For messages. Of a URL it keeps the scheme, host and port: paths and queries hold passwords and keys too."""
    match = URL.match(str(source))
    if match is None:
        return f"camera {source}"
    # An @ further on means that a password holds a slash or a space, and then no part can be trusted to be the host.
    host = "..." if "@" in str(source)[match.end(2) :] else match[2].rpartition("@")[2]
    return f"{match[1]}://{host}"


def without_secrets(text: str) -> str:
    """Text with each URL in it cut down to its public name."""
    return URL.sub(lambda match: public_name(match[0]), text)
