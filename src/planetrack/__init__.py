"""Planar tracking: four corners in one frame, the homography of that plane in all the others."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from planetrack.errors import FootageError, InputError, ModelError, OutputError, PlanetrackError

if TYPE_CHECKING:
    from planetrack.footage.reader import Footage
    from planetrack.geometry.lens import Lens
    from planetrack.geometry.pose import Pose
    from planetrack.options import Options
    from planetrack.render.preview import write_preview
    from planetrack.shot.plane import Plane
    from planetrack.shot.run import IncompleteTrackError, retrack, track, track_planes
    from planetrack.shot.sweep import Progress
    from planetrack.shot.track import Track, load_tracks, save_tracks
    from planetrack.trackers.base import Status
    from planetrack.trackers.calibration import load_lens
    from planetrack.trackers.result import Result
    from planetrack.trackers.tracker import Tracker

__version__ = "0.1.0"
__all__ = [
    "Footage",
    "FootageError",
    "IncompleteTrackError",
    "InputError",
    "Lens",
    "ModelError",
    "Options",
    "OutputError",
    "Plane",
    "PlanetrackError",
    "Pose",
    "Progress",
    "Result",
    "Status",
    "Track",
    "Tracker",
    "load_lens",
    "load_tracks",
    "retrack",
    "save_tracks",
    "track",
    "track_planes",
    "write_preview",
]

# Imported on first use, so that `planetrack --help` does not wait for NumPy, OpenCV and FFmpeg.
_MODULES = {
    "Footage": "footage.reader",
    "IncompleteTrackError": "shot.run",
    "Lens": "geometry.lens",
    "Options": "options",
    "Pose": "geometry.pose",
    "Plane": "shot.plane",
    "Progress": "shot.sweep",
    "Result": "trackers.result",
    "Status": "trackers.base",
    "Track": "shot.track",
    "Tracker": "trackers.tracker",
    "load_lens": "trackers.calibration",
    "load_tracks": "shot.track",
    "retrack": "shot.run",
    "save_tracks": "shot.track",
    "track": "shot.run",
    "track_planes": "shot.run",
    "write_preview": "render.preview",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
