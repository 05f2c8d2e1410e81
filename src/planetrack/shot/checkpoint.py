"""Work in progress, kept so that a run that was stopped can carry on exactly where it was.

Results are appended to one file, and the methods' states replace another. Both files are pickles, so they live in a
folder of the user's own cache that nobody else may write to, and never beside the footage.
"""

import hashlib
import logging
import os
import pickle
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np

from planetrack.shot.freezing import frozen, thawed
from planetrack.shot.leg import Leg, LegName
from planetrack.shot.samples import Samples
from planetrack.support.cache import cache_folder
from planetrack.support.errors import OutputError
from planetrack.support.outputs import atomic_output, sole_writer
from planetrack.support.stamps import digest_of, package_files, stamp_of
from planetrack.trackers.woft.flow import Flow

log = logging.getLogger(__name__)

EVERY_S = 2.0
KEPT_DAYS = 14


class Checkpoint:
    """For the job that `settings` and the sizes and dates of `files` describe. Without settings, it keeps nothing.

    A caller's `flow` may be large or impossible to pickle, so it is not kept: its name is part of the job.

    Attributes:
        notes: Small things to keep besides the legs.
    """

    def __init__(self, settings: object | None, files: Iterable[Path] = (), flow: Flow | None = None) -> None:
        self._flow = flow
        self.notes: dict[str, Any] = {}
        self._legs: list[Leg] = []
        self._states: dict[LegName, tuple[bool, list[int], set[int], bytes]] = {}
        self._samples: dict[LegName, Samples] = {}
        self._length, self._saved_at = 0, time.monotonic()
        self._lock: ExitStack | None = None
        self._folder = None
        if settings is not None:
            # A state is of no use to another version of the code.
            stamps = [stamp_of(file) for file in (*sorted(files), *package_files())]
            named: Any = flow if hasattr(flow, "__qualname__") else type(flow)
            job = digest_of(settings, stamps, named.__module__, named.__qualname__)
            self._folder = cache_folder() / "resume" / job[:32]
            if os.path.isdir(self._folder):  # noqa: PTH112  # Unlike Path's, it is False where we may not look.
                self._guarded(self._load)

    def adopt(self, leg: Leg, image_of: Callable[[int], np.ndarray]) -> None:
        """Bring a new leg to where it had got, and keep it from now on."""
        self._legs.append(leg)
        if leg.name in self._states:
            leg.finished, leg.missing, numbers, state = self._states[leg.name]
            leg.samples |= self._samples.pop(leg.name, {})
            leg.pursuit = thawed(state, {number: image_of(number) for number in sorted(numbers)}, self._flow)

    def save_if_due(self) -> None:
        if time.monotonic() - self._saved_at >= EVERY_S:
            self._guarded(self._save)
            self._saved_at = time.monotonic()

    def stop(self) -> None:
        """Save no more: legs that were cut short by a failure are not finished, should the job be run again."""
        self._saved_at = float("inf")

    def discard(self) -> None:
        """The job is done."""
        if self._folder is not None and self._lock is not None:
            self.close()
            shutil.rmtree(self._folder, ignore_errors=True)

    def close(self) -> None:
        if self._lock is not None:
            self._lock.close()

    def _guarded(self, action: Callable[[Path], None]) -> None:
        """Tracking matters more than its checkpoint: on any trouble, go on without one."""
        if self._folder is None:
            return
        try:
            if self._lock is None:
                self._lock = _claim(self._folder)
            action(self._folder)
        except (OSError, OutputError, pickle.PickleError) as error:
            log.warning("this run cannot be resumed if it stops: %s", error)
            self._folder = None

    def _load(self, folder: Path) -> None:
        try:
            digest, saved = (data := (folder / "state").read_bytes())[:32], data[32:]
            if hashlib.sha256(saved).digest() != digest:
                return
            length, notes, states = pickle.loads(saved)
            samples: dict[LegName, Samples] = {}
            with (folder / "results").open("rb") as results:
                while results.tell() < length:
                    for name, batch in pickle.load(results):
                        samples.setdefault(name, {}).update(batch)
        except (FileNotFoundError, EOFError, pickle.UnpicklingError):
            return  # Stopped before its first save, or cut short by a power failure: start again.
        self._length, self.notes, self._states, self._samples = length, notes, states, samples
        log.info("carrying on from an earlier run, which tracked %d frames", sum(map(len, samples.values())))

    def _save(self, folder: Path) -> None:
        changed = [leg for leg in self._legs if leg.unsaved or (leg.finished and leg.name in self._states)]
        with (folder / "results").open("ab") as results:
            results.truncate(self._length)
            pickle.dump([(leg.name, {frame: leg.samples[frame] for frame in leg.unsaved}) for leg in changed], results)
            results.flush()
            os.fsync(results.fileno())
        self._length = (folder / "results").stat().st_size
        for leg in changed:
            self._states[leg.name] = (leg.finished, list(leg.missing), *frozen(leg.pursuit, self._flow))
            leg.unsaved.clear()
        saved = pickle.dumps((self._length, self.notes, self._states))
        with atomic_output(folder / "state") as scratch:
            scratch.write_bytes(hashlib.sha256(saved).digest() + saved)


def _claim(folder: Path) -> ExitStack:
    """Make the job's private folder and lock it, and clear away those of jobs long given up."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    stat = folder.parent.stat()
    if os.name == "posix" and (stat.st_uid != os.getuid() or stat.st_mode & 0o022):
        raise OutputError(f"others can write to {folder.parent}")
    for other in folder.parent.iterdir():
        with suppress(OSError):
            if other != folder and time.time() - other.stat().st_mtime > KEPT_DAYS * 86400:
                shutil.rmtree(other)
    claim = ExitStack()
    claim.enter_context(sole_writer(folder / "lock", "the same job is already running"))
    return claim
