"""One plane's results through a clip."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from planetrack.footage.description import FootageInfo
from planetrack.footage.reader import Footage
from planetrack.footage.sequence import images_beside, is_pattern
from planetrack.geometry.lens import Lens
from planetrack.shot.csv_file import csv_text
from planetrack.shot.fingerprint import Fingerprint, FingerprintChecker, is_untouched
from planetrack.shot.marks import DrawnHoldout, MatteClick, PointKey, Setting, Shape
from planetrack.support.errors import FootageError, InputError
from planetrack.support.options import Options
from planetrack.support.outputs import PathLike, atomic_output, back_up, check_outputs, check_suffix
from planetrack.support.ranges import Range, ranges_of
from planetrack.trackers.base import Status
from planetrack.trackers.result import Result

log = logging.getLogger(__name__)

SUFFIXES = (".csv", ".json")
# The fields of a track that a user sets and that tracking it again must keep.
MARKS = (
    *("point_keys", "marked_lost", "drawn_holdouts", "smoothing", "matte_clicks", "shapes", "render_settings"),
    *("colour", "hidden", "locked"),
)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Track:
    """Iterating gives a result for each frame, in order. Lost frames are kept."""

    name: str
    footage: FootageInfo
    settings: Mapping[str, Setting]  # The options that it was tracked with.
    reference_frame: int  # The frame that every homography starts from.
    keys: Mapping[int, np.ndarray]  # The (4, 2) quads that the user gave, by frame.
    results: tuple[Result, ...]
    lens: Lens | None = None  # For the footage's size. With one, homographies map undistorted pixels.
    plane_size: tuple[float, float] | None = None  # Corner 1 to corner 2, and corner 1 to corner 4, in any unit.
    region: np.ndarray | None = None  # The (N, 2) polygon that was tracked, in the reference frame; None for the quad.
    holdouts: tuple[Path | str, ...] = ()  # What was ignored: files, and other planes by name.
    partial: bool = False  # Its run failed or was stopped before the end.
    fingerprint: Fingerprint | None = None  # Of the frames that it was tracked on.
    point_keys: tuple[PointKey, ...] = ()
    marked_lost: tuple[Range, ...] = ()  # Stretches that the user called lost.
    drawn_holdouts: tuple[DrawnHoldout, ...] = ()
    smoothing: float | None = None  # In frames, on top of the method's own.
    matte_clicks: tuple[MatteClick, ...] = ()
    shapes: tuple[Shape, ...] = ()
    render_settings: Mapping[str, Setting] = field(default_factory=dict)  # The options of its latest render.
    colour: str | None = None  # Of its outline, as "#rrggbb".
    hidden: bool = False  # Its outline is not shown.
    locked: bool = False  # It is not to be edited.

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __repr__(self) -> str:
        return f"<Track {self.name!r}: {', '.join(f'{self.count(status)} {status}' for status in Status)}>"

    def at(self, frame: int) -> Result:
        """The result for one of the footage's own frame numbers."""
        first, last = self.span
        if not first <= frame <= last:
            raise InputError(f"there is no frame {frame}: the track runs from {first} to {last}")
        return self.results[frame - first]

    @property
    def span(self) -> Range:
        """Its first and last frame."""
        return self.results[0].frame, self.results[-1].frame

    @property
    def frames(self) -> np.ndarray:
        """(N,) frame numbers."""
        return np.array([result.frame for result in self])

    @property
    def corners(self) -> np.ndarray:
        """(N, 4, 2), NaN where lost."""
        return _stacked([result.corners for result in self], (4, 2))

    @property
    def homographies(self) -> np.ndarray:
        """(N, 3, 3), from the reference frame to each frame, NaN where lost."""
        return _stacked([result.homography for result in self], (3, 3))

    @property
    def confidences(self) -> np.ndarray:
        """(N,), from 0 to 1."""
        return np.array([result.confidence for result in self])

    @property
    def lost_ranges(self) -> list[Range]:
        """The first and last frame of each lost stretch."""
        return ranges_of(result.frame for result in self if result.status is Status.LOST)

    def count(self, status: Status) -> int:
        return sum(result.status == status for result in self)

    def files(self) -> list[Path]:
        """The files that it is made from, which no output may replace: the footage's and the holdouts'."""
        files = self.footage.files()
        for path in (holdout for holdout in self.holdouts if isinstance(holdout, Path) and holdout.parent.is_dir()):
            files += images_beside(path) if path.is_dir() or is_pattern(path) else [path]
        return files

    def footage_path(self) -> Path:
        """Where to read its footage, which must still be there."""
        if not _is_there(path := self.footage.path):
            hint = "if it has moved, give its new place to `render`, `export` or `track` with --footage"
            raise FootageError(f"cannot find the track's footage, {path}: {hint}")
        return path

    def save(self, path: PathLike) -> None:
        """Write a table (.csv) or a track file (.json). See `save_tracks`."""
        save_tracks([self], path)

    @staticmethod
    def load(path: PathLike, name: str | None = None, *, footage: PathLike | None = None) -> "Track":
        """Read a track file. `name` chooses the plane, where it holds several. See `load_tracks`."""
        tracks = load_tracks(path, footage=footage)
        chosen = [track for track in tracks if name in (None, track.name)]
        if len(chosen) != 1:
            names = ", ".join(repr(track.name) for track in tracks)
            raise InputError(f"name one of the planes in {path}, with --plane (in Python, `name`): {names}")
        return chosen[0]


def checked_track(track: object) -> Track:
    if not isinstance(track, Track):
        raise InputError(f"give one Track, from `track` or `Track.load`, not a {type(track).__name__}")
    return track


def checked_tracks(tracks: Track | Sequence[Track]) -> list[Track]:
    """One plane or several, of the same footage."""
    several = [checked_track(each) for each in (tracks if isinstance(tracks, list | tuple) else [tracks])]
    if len({each.footage for each in several}) != 1:
        raise InputError("give one track, or several of the same footage")
    return several


def on_footage(track: Track, clip: Footage) -> Track:
    """The same track, reading its footage from this clip, whose frames must line up with those that were tracked."""
    return all_on_footage([track], clip)[0]


def all_on_footage(tracks: Sequence[Track], clip: Footage) -> list[Track]:
    checker, new, moved = FingerprintChecker(clip), clip.info, []
    for track in tracks:
        old, fingerprint = track.footage, track.fingerprint
        try:
            if new.size != old.size:
                raise InputError("it is {} x {}, not {} x {}".format(*new.size, *old.size))
            if new.first_frame != old.first_frame:
                raise InputError(f"it starts at frame {new.first_frame}, not {old.first_frame}")
            if fingerprint is not None:
                frames = dict(fingerprint.thumbnails)
                quads = (each.corners for each in track if each.frame in frames and each.corners is not None)
                fingerprint = checker.confirmed(fingerprint, quads)
        except InputError as error:
            raise InputError(f"{new.path} is not the footage that {track.name!r} was tracked on: {error}") from None
        moved.append(replace(track, footage=replace(old, path=new.path), fingerprint=fingerprint))
    return moved


def check_deliverable(track: Track) -> None:
    """Refuse a track whose footage has been replaced, and warn of one that is partial. The footage may be absent."""
    if _is_there(track.footage.path) and not (track.fingerprint and is_untouched(track.fingerprint, track.footage)):
        with Footage(track.footage.path) as clip:
            on_footage(track, clip)
    warn_if_partial(track)


def warn_if_partial(track: Track) -> None:
    if track.partial:
        log.warning("%r is partial: its run stopped early, and it covers frames %d to %d", track.name, *track.span)


def saved_options(track: Track) -> Options:
    """Those of a track's settings that are options."""
    known = {option.name for option in fields(Options)}
    settings: dict[str, Any] = {name: value for name, value in track.settings.items() if name in known}
    return Options(**settings)


def save_tracks(tracks: Track | Sequence[Track], path: PathLike, *, backup: bool = True) -> None:
    """Write several planes of the same footage to one .csv or .json file.

    Args:
        backup: If the file holds a plane, a key or frames that these lack, keep it as `NAME.1.bak`, with a warning.
    """
    path, tracks = Path(path), [tracks] if isinstance(tracks, Track) else list(map(checked_track, tracks))
    if len({track.footage for track in tracks}) != 1 or len({track.name for track in tracks}) != len(tracks):
        raise InputError("the tracks in one file must be of the same footage, and have different names")
    suffix = check_suffix(path, SUFFIXES)
    check_outputs([path], {file for track in tracks for file in track.files()})
    if suffix == ".csv":
        text = csv_text({track.name: track.results for track in tracks})
    else:
        from planetrack.shot.track_file import track_file_text  # Pydantic is slow to import.

        text = track_file_text([vars(track) for track in tracks], path)
    with atomic_output(path) as scratch:
        scratch.write_bytes(text.encode())
        if backup and _holds_more(path, tracks):
            log.warning("%s held work that the new track lacks: it is kept as %s", path, back_up(path))


def load_tracks(path: PathLike, *, footage: PathLike | None = None) -> list[Track]:
    """Every plane in a .json track file. `footage` is where their footage is now, if it has moved."""
    from planetrack.shot.track_file import read_planes

    tracks = [Track(**plane) for plane in read_planes(Path(path))]
    if footage is None:
        return tracks
    with Footage(footage) as clip:
        return all_on_footage(tracks, clip)


def _is_there(footage: Path) -> bool:
    return os.path.exists(footage.parent if is_pattern(footage) else footage)  # noqa: PTH110  # Path's own may raise.


def _holds_more(path: Path, tracks: Sequence[Track]) -> bool:
    """Whether a file holds anything that would be lost if these tracks replaced it."""
    if not path.exists() or not path.stat().st_size:
        return False
    if path.suffix.lower() == ".csv":
        return any(track.partial for track in tracks)
    try:
        return not all(any(_supersedes(new, old) for new in tracks) for old in load_tracks(path))
    except InputError:
        return True


def _supersedes(new: Track, old: Track) -> bool:
    """Whether a track is of the same plane, has all that the user gave another, and covers all of its frames."""
    given = ("lens", "plane_size", "holdouts", *MARKS)
    return (
        (new.name, new.footage.path.resolve()) == (old.name, old.footage.path.resolve())
        and (old.fingerprint in (None, new.fingerprint) or is_untouched(old.fingerprint, new.footage))
        and new.span[0] <= old.span[0] <= old.span[1] <= new.span[1]
        and new.partial <= old.partial
        and "imported_from" not in old.settings.keys() - new.settings.keys()
        and all(np.array_equal(new.keys.get(frame, ()), quad) for frame, quad in old.keys.items())
        and (old.region is None or (new.region is not None and np.array_equal(new.region, old.region)))
        and all(getattr(new, name) == getattr(old, name) for name in given if getattr(old, name))
    )


def _stacked(arrays: Sequence[np.ndarray | None], shape: tuple[int, int]) -> np.ndarray:
    return np.array([np.full(shape, np.nan) if array is None else array for array in arrays])
