"""The programs that a track can be exported to. The command line lists them, so this imports nothing heavy."""

from dataclasses import dataclass

from planetrack.support.errors import InputError
from planetrack.support.texts import loosely


@dataclass(frozen=True)
class Host:
    title: str
    module: str  # In this package, with `text(*pins)` and `steps(pin, file)`.
    suffix: str  # The usual one for its file.
    movie_start: int  # What it calls a movie's first frame.
    keeps_numbers: bool = False  # Whether it numbers a sequence as the files do, and not as a movie.
    reads_footage: bool = False  # Whether its export opens the footage by name.
    holds_several: bool = True  # Whether one file can hold several planes.

    def start(self, first_file: int | None) -> int:
        """What it calls the first frame of a sequence whose files start at a number or, given None, of a movie."""
        return first_file if self.keeps_numbers and first_file is not None else self.movie_start


HOSTS = {
    "nuke": Host("Nuke", "nuke", ".nk", 1, keeps_numbers=True),
    "after-effects": Host("After Effects", "after_effects", ".txt", 0, holds_several=False),
    "power-pin": Host("After Effects, CC Power Pin", "after_effects", ".txt", 0, holds_several=False),
    "fusion": Host("Fusion and Resolve", "fusion", ".setting", 0),
    "blender": Host("Blender", "blender", ".py", 1, reads_footage=True),
    "natron": Host("Natron", "natron", ".py", 1, keeps_numbers=True),
    "ffmpeg": Host("FFmpeg", "ffmpeg", ".txt", 1, reads_footage=True, holds_several=False),
}
NICKNAMES = {"ae": "after-effects", "ccpowerpin": "power-pin", "resolve": "fusion", "davinciresolve": "fusion"}


def host_named(text: str) -> str:
    """The key in `HOSTS` of a program, however its name is written."""
    if host := ({loosely(name): name for name in HOSTS} | NICKNAMES).get(loosely(text)):
        return host
    raise InputError(f"unknown host {text!r}: choose one of {', '.join(HOSTS)}")
