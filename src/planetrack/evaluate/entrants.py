"""The trackers that are compared: our methods, which are run, and folders of other trackers' results."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from planetrack.support.errors import InputError, OutputError
from planetrack.support.options import Options

# The published methods never look ahead, so by default neither do ours.
DEFAULT_MODE = "causal"
ORACLE = "oracle"


@dataclass(frozen=True)
class Entrant:
    name: str
    folder: Path  # Of its result files.
    options: Options | None = None  # None for results that were made elsewhere.


def own_entrants(methods: Iterable[str], settings: Mapping[str, Any], redrawn: bool, folder: Path) -> list[Entrant]:
    """Each is named for what sets it apart, as in `sam-h-1024`, so that runs with other settings do not replace it."""
    entrants = []
    for method in dict.fromkeys(methods):
        options = Options(**{"mode": DEFAULT_MODE, **settings, "method": method}).portable()
        if options.mode == "causal" and options.fill_gaps:
            raise InputError("filling gaps looks ahead, so it needs the mode 'file'")
        marks = [
            options.mode != DEFAULT_MODE and options.mode,
            options.motion != Options.motion and options.motion,
            options.mask_size,
            options.fill_gaps and f"gaps{options.fill_gaps}",
            options.sam_model != Options.sam_model and Path(options.sam_model).name,
            options.dino_model != Options.dino_model and Path(options.dino_model).name,
            redrawn and "redrawn",
        ]
        name = "-".join([method, *(str(mark) for mark in marks if mark)])
        entrants.append(Entrant(name, folder / name, options))
    return entrants


def other_entrants(folders: list[Path], own: list[Entrant]) -> list[Entrant]:
    """Each is named for its folder or, where that would be ambiguous, for its whole path."""
    folders = list(dict.fromkeys(folder.resolve() for folder in folders))
    uses = Counter([ORACLE, *(entrant.name for entrant in own), *(folder.name for folder in folders)])
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"there is no folder of results {folder}")
        if any(entrant.folder.resolve() == folder for entrant in own):
            raise OutputError(f"cannot write results to {folder}: it is also an input")
    return [Entrant(folder.name if uses[folder.name] == 1 else str(folder), folder) for folder in folders]
