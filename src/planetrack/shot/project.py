"""A track file that is open for editing: every change is saved at once, and can be undone."""

import logging
import os
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict, replace
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from planetrack.footage.reader import Footage
from planetrack.shot.draft import Draft
from planetrack.shot.plane import checked_names
from planetrack.shot.run import retrack, track_planes
from planetrack.shot.sweep import OnProgress
from planetrack.shot.track import MARKS, all_on_footage, load_tracks, on_footage, save_tracks
from planetrack.shot.workfile import is_same_footage, numbered_files, opened
from planetrack.support.errors import InputError, OutputError
from planetrack.support.outputs import back_up, check_suffix
from planetrack.support.stamps import Stamp, stamp_of

log = logging.getLogger(__name__)

# A step may hold a result for every frame, so a long track has fewer, within this many results in all.
UNDO_STEPS, UNDO_RESULTS = (5, 100), 400_000
Drafts = tuple[Draft, ...]


class Project:
    """Use it from one thread at a time. Only `tracked` may run beside the others.

    Args:
        path: Footage, or a track file. Footage that has been worked on before opens with that work.
        file: Where to keep the work on footage. The default is `NAME.track.json` beside it, or else in this folder.
        pixel_aspect: In place of what new footage says.
        moved: Where a track file's footage is now.
        afresh: Put the footage's track file aside, as a backup.

    Raises:
        MismatchError: The footage and its track file do not go together.
    """

    def __init__(
        self,
        path: Path,
        file: Path | None = None,
        pixel_aspect: Fraction | None = None,
        *,
        moved: Path | None = None,
        afresh: bool = False,
    ) -> None:
        self.file, self.clip, tracks = opened(path, file, pixel_aspect, moved, afresh)
        self._stamp = _stamp(self.file)
        self.drafts: Drafts = tuple(Draft(track) for track in tracks)
        self.past: deque[Drafts] = deque()
        self.future: list[Drafts] = []
        self._backup: Path | None = None  # Where the file goes whenever its last plane does.
        if moved is not None:
            self._save(self.drafts)

    @property
    def is_overtaken(self) -> bool:
        """Whether another program has changed or removed the file. Until that is settled, edits are not saved."""
        return _stamp(self.file) != self._stamp

    def check_saved(self) -> None:
        if self.drafts and self.is_overtaken:
            raise InputError(f"another program has changed {self.file.name}: first choose which planes to keep")

    def keep(self, *, ours: bool, theirs: bool) -> None:
        """Choose planes after another program changed the file. Dropping theirs makes a backup; ours, an undo step."""
        stamp, drafts = _stamp(self.file), list(self.drafts if ours else [])
        if theirs:
            tracks = load_tracks(self.file)
            if not is_same_footage(tracks[0].footage.path, self.clip.info.path):
                raise InputError(f"{self.file.name} now holds tracks of other footage, {tracks[0].footage.path}")
            others = [Draft(replace(each, footage=self.clip.info)) for each in all_on_footage(tracks, self.clip)]
            for name in [each.track.name for each in others if each.track.name in _names(drafts)]:
                free = _free_name(f"{name} ", [*drafts, *others], 2)
                others = [each.renamed(name, free) for each in others]
            drafts += others
            checked_names([draft.as_plane() for draft in drafts])
        elif stamp is not None:
            log.warning("the other program's file is kept as %s", back_up(self.file))
        self._stamp = stamp
        self._step(drafts)

    def save_as(self, file: Path) -> None:
        """Keep the work in a new file from now on. The old one stays as it is."""
        check_suffix(file, [".json"])
        if os.path.lexists(file):
            raise OutputError(f"{file} exists: choose another name")
        if not self.drafts:
            raise InputError("there is nothing to save yet: place a plane first")
        save_tracks([draft.track for draft in self.drafts], file)
        self.file, self._stamp, self._backup = file, _stamp(file), None

    def unlocked(self, name: str) -> Draft:
        if (draft := self[name]).track.locked:
            raise InputError(f"{name!r} is locked: unlock it first")
        return draft

    def __getitem__(self, name: str) -> Draft:
        for draft in self.drafts:
            if draft.track.name == name:
                return draft
        raise InputError(f"there is no plane called {name!r}")

    def add(self, frame: int, quad: ArrayLike) -> str:
        """A new plane, and its name."""
        name = _free_name("plane", self.drafts, 1)
        self._step([*self.drafts, Draft.placed(self.clip, name, frame, quad)])
        return name

    def put(self, draft: Draft, *, same_step: bool = False) -> None:
        """Replace the plane of that name. With `same_step`, one undo takes back this and the change before it."""
        drafts = [draft if each.track.name == draft.track.name else each for each in self.drafts]
        (self._save if same_step else self._step)(drafts)

    def rename(self, name: str, new: str) -> None:
        self._step([draft.renamed(self.unlocked(name).track.name, new or " ") for draft in self.drafts])

    def remove(self, name: str) -> None:
        self._step([draft.renamed(name, None) for draft in self.drafts if draft is not self.unlocked(name)])

    def undo(self) -> None:
        if self.past:
            self.future.append(self._save(self.past[-1]))
            self.past.pop()

    def redo(self) -> None:
        if self.future:
            self.past.append(self._save(self.future[-1]))
            self.future.pop()

    def tracked(
        self, draft: Draft, frames: tuple[int | None, int | None] = (None, None), progress: OnProgress = None
    ) -> Draft:
        """Do what a plane needs next within `frames`. Those outside are kept, and nothing is saved.

        That is to follow up its edited keys, or else to track the frames that it lacks, or else to track them again.
        """
        track = draft.track
        # A reader of its own, so that tracking does not disturb what a viewer has decoded.
        with Footage(self.clip.info.path) as clip:
            on_footage(track, clip)  # It may have been replaced since it was opened.
            clip.info = self.clip.info
            details: dict[str, Any] = {
                "footage": clip,
                "others": [it.track for it in self.drafts],
                "progress": progress,
            }
            if draft.has_pending_keys:
                return Draft(retrack(track, **details), outdated=draft.outdated)
            start, end = track.span
            first = clip.info.first_frame if frames[0] is None else frames[0]
            last = self.clip.last_frame if frames[1] is None else frames[1]
            lacks = first < start or last > end
            is_finishing = (lacks or draft.stale_frames > 0) and not draft.outdated
            if draft.is_tracked and (first > start or last < end or (is_finishing and not track.partial)):
                again = None if is_finishing or last < start or first > end else (first, last)
                return Draft(retrack(track, again=again, frames=frames if lacks else None, **details))
            planes = [each.as_plane() for each in self.with_held_out(draft)]
            frames = min(first, start), None if frames[1] is None else max(last, end)
            fresh = track_planes(
                clip, planes, frames=frames, lens=track.lens, progress=progress, resume=True, **asdict(draft.options)
            )
            return Draft(replace(fresh[0], **{name: getattr(track, name) for name in MARKS}))

    def with_held_out(self, draft: Draft) -> list[Draft]:
        """A plane, and after it those that must be tracked with it."""
        needed = {draft.track.name: draft}
        while missing := {n for each in needed.values() for n in each.track.holdouts if isinstance(n, str)} - {*needed}:
            needed |= {name: self[name] for name in missing}
        return list(needed.values())

    def close(self) -> None:
        """If another program changed the file, save our planes in a new one beside it."""
        self.clip.close()
        if self.drafts and self.is_overtaken:
            files = numbered_files(self.file.parent, f"{self.file.stem.removesuffix('.track')}-recovered")
            self.save_as(next(file for file in files if not os.path.lexists(file)))
            log.warning("another program changed the track file, so the page's planes are in %s", self.file)

    def _step(self, drafts: Sequence[Draft]) -> None:
        self.past.append(self._save(drafts))
        self.future.clear()
        fewest, most = UNDO_STEPS
        room = UNDO_RESULTS // max([1, *(len(draft.track) for draft in drafts)])
        while len(self.past) > min(max(room, fewest), most):
            self.past.popleft()

    def _save(self, drafts: Sequence[Draft]) -> Drafts:
        """Make these the planes, unless they cannot be saved. It returns those that they replace."""
        if drafts:
            checked_names([draft.as_plane() for draft in drafts])
        if not self.is_overtaken:
            if drafts:
                save_tracks([draft.track for draft in drafts], self.file, backup=False)
            elif self.file.exists():  # A track file cannot be empty.
                self._backup = self._backup or back_up(self.file)
                self.file.replace(self._backup)
            self._stamp = _stamp(self.file)
        before, self.drafts = self.drafts, tuple(drafts)
        return before


def _stamp(file: Path) -> Stamp | None:
    return stamp_of(file) if os.path.exists(file) else None  # noqa: PTH110


def _names(drafts: Sequence[Draft]) -> set[str]:
    return {draft.track.name for draft in drafts}


def _free_name(stem: str, drafts: Sequence[Draft], start: int) -> str:
    return next(name for number in count(start) if (name := f"{stem}{number}") not in _names(drafts))
