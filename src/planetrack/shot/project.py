"""A track file that is open for editing: every change is saved at once, and can be undone."""

import os
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict, replace
from fractions import Fraction
from itertools import count
from pathlib import Path

from numpy.typing import ArrayLike

from planetrack.errors import InputError, OutputError
from planetrack.footage.reader import Footage
from planetrack.footage.sequence import first_file, is_sequence
from planetrack.outputs import check_outputs, check_suffix
from planetrack.shot.backup import back_up
from planetrack.shot.draft import Draft
from planetrack.shot.plane import checked_names
from planetrack.shot.run import IncompleteTrackError, OnProgress, retrack, track_planes
from planetrack.shot.track import MARKS, Track, all_on_footage, load_tracks, on_footage, save_tracks
from planetrack.stamps import Stamp, stamp_of

# A step may hold a result for every frame, so a long track has fewer, within this many results in all.
UNDO_STEPS, UNDO_RESULTS = (5, 100), 400_000
Drafts = tuple[Draft, ...]


class Project:
    """Use it from one thread at a time. Only `tracked` may run beside the others.

    Args:
        path: Footage, or a track file. Footage that has been worked on before opens with that work.
        file: Where to keep the work on footage. The default is `NAME.track.json` beside it, or else in this folder.
        pixel_aspect: In place of what new footage says.
    """

    def __init__(self, path: Path, file: Path | None = None, pixel_aspect: Fraction | None = None) -> None:
        if is_file := path.suffix.lower() == ".json":
            if file is not None:
                raise InputError("a track file is edited in place: copy it first to keep the original")
            file = path
        else:
            Footage(path).close()  # Footage that cannot be read is the first thing to complain of.
        self.file = Path(os.path.abspath(file or _file_for(path.absolute())))  # noqa: PTH100
        check_suffix(self.file, [".json"])
        self._stamp = _stamp(self.file)
        tracks = load_tracks(self.file) if is_file or self._stamp else []
        saved = tracks[0].footage if tracks else None
        if saved and not is_file and not _same_footage(saved.path, path):
            raise InputError(f"{self.file} holds tracks of other footage, {saved.path}")
        if saved and pixel_aspect not in (None, saved.pixel_aspect):
            raise InputError(f"{self.file} was made with a pixel aspect of {saved.pixel_aspect}: give another file")
        check_outputs([self.file], [])
        source = tracks[0].footage_path() if saved else Path(os.path.abspath(path))  # noqa: PTH100
        self.clip = Footage(source, pixel_aspect=saved.pixel_aspect if saved else pixel_aspect)
        try:
            tracks = all_on_footage(tracks, self.clip)
        except InputError as error:
            self.clip.close()
            raise InputError(f"{error}. To start afresh, move {self.file} away") from None
        self.clip.info = saved or self.clip.info  # Every plane in a file has the one description.
        self.drafts: Drafts = tuple(Draft(track) for track in tracks)
        self.past: deque[Drafts] = deque()
        self.future: list[Drafts] = []
        self._backup: Path | None = None  # Where the file goes whenever its last plane does.

    def __getitem__(self, name: str) -> Draft:
        for draft in self.drafts:
            if draft.track.name == name:
                return draft
        raise InputError(f"there is no plane called {name!r}")

    def add(self, frame: int, quad: ArrayLike) -> str:
        """A new plane, and its name."""
        taken = {draft.track.name for draft in self.drafts}
        name = next(name for number in count(1) if (name := f"plane{number}") not in taken)
        self._step([*self.drafts, Draft.placed(self.clip, name, frame, quad)])
        return name

    def put(self, draft: Draft, *, same_step: bool = False) -> None:
        """Replace the plane of that name. With `same_step`, one undo takes back this and the change before it."""
        drafts = [draft if each.track.name == draft.track.name else each for each in self.drafts]
        (self._save if same_step else self._step)(drafts)

    def rename(self, name: str, new: str) -> None:
        self._step([draft.renamed(self[name].track.name, new or " ") for draft in self.drafts])

    def remove(self, name: str) -> None:
        self._step([draft.renamed(name, None) for draft in self.drafts if draft is not self[name]])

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
    ) -> Track:
        """Track a plane: around its edited keys if it has any, or else afresh over `frames`. Nothing is saved."""
        # A reader of its own, so that tracking does not disturb what a viewer has decoded.
        with Footage(self.clip.info.path) as clip:
            on_footage(draft.track, clip)  # It may have been replaced since it was opened.
            clip.info = self.clip.info
            if draft.base is not None:
                others = [each.track for each in self.drafts]
                return retrack(draft.base, **draft.key_changes(), footage=clip, others=others, progress=progress)
            planes = [each.as_plane() for each in self.with_held_out(draft)]
            lens, options = draft.track.lens, asdict(draft.options)
            marks = {name: getattr(draft.track, name) for name in MARKS}
            try:
                fresh = track_planes(clip, planes, frames=frames, lens=lens, progress=progress, resume=True, **options)
            except IncompleteTrackError as error:
                error.tracks[0] = replace(error.track, **marks)
                raise
            return replace(fresh[0], **marks)

    def with_held_out(self, draft: Draft) -> list[Draft]:
        """A plane, and after it those that must be tracked with it."""
        needed = {draft.track.name: draft}
        while missing := {n for each in needed.values() for n in each.track.holdouts if isinstance(n, str)} - {*needed}:
            needed |= {name: self[name] for name in missing}
        return list(needed.values())

    def close(self) -> None:
        self.clip.close()

    def _step(self, drafts: Sequence[Draft]) -> None:
        self.past.append(self._save(drafts))
        self.future.clear()
        fewest, most = UNDO_STEPS
        room = UNDO_RESULTS // max([1, *(len(draft.track) for draft in drafts)])
        while len(self.past) > min(max(room, fewest), most):
            self.past.popleft()

    def _save(self, drafts: Sequence[Draft]) -> Drafts:
        """Make these the planes, unless they cannot be saved. It returns those that they replace."""
        if _stamp(self.file) not in (self._stamp, None):
            raise OutputError(f"another program has changed {self.file}: open it again")
        if drafts:
            checked_names([draft.as_plane() for draft in drafts])
            save_tracks([draft.track for draft in drafts], self.file, backup=False)
        elif self.file.exists():  # A track file cannot be empty.
            self._backup = self._backup or back_up(self.file)
            self.file.replace(self._backup)
        before, self.drafts, self._stamp = self.drafts, tuple(drafts), _stamp(self.file)
        return before


def _stamp(file: Path) -> Stamp | None:
    return stamp_of(file) if os.path.exists(file) else None  # noqa: PTH110


def _first_file(footage: Path) -> Path:
    return (first_file(footage) if is_sequence(footage) else footage).resolve()


def _same_footage(saved: Path, given: Path) -> bool:
    return saved.parent.is_dir() and _first_file(saved) == _first_file(given)


def _file_for(footage: Path) -> Path:
    first = _first_file(footage)
    stem = re.sub(r"[._ -]*[0-9]+$", "", first.stem) or first.parent.name if is_sequence(footage) else footage.stem
    beside = first.parent if is_sequence(footage) else footage.parent
    folder = beside if os.access(beside, os.W_OK) else Path.cwd()
    files = (folder / f"{stem}{f'-{number}' if number > 1 else ''}.track.json" for number in count(1))
    return next(
        file for file in files if not file.exists() or _same_footage(load_tracks(file)[0].footage.path, footage)
    )
