"""Planar tracking: four corners in one frame, the homography of that plane in all the others."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from planetrack.support.errors import FootageError, InputError, ModelError, OutputError, PlanetrackError

if TYPE_CHECKING:
    from planetrack.batch.report import ShotReport
    from planetrack.batch.run import run_batch
    from planetrack.evaluate.benchmark import evaluate_dataset
    from planetrack.export.exporting import export_track
    from planetrack.export.importing import import_tracks
    from planetrack.footage.live import LiveFootage
    from planetrack.footage.reader import Footage
    from planetrack.geometry.lens import Lens
    from planetrack.geometry.pose import Pose
    from planetrack.render.options import RenderOptions
    from planetrack.render.rendering import open_render, preview_frame, render_track, write_preview
    from planetrack.shot.edits import corner_key, move_quad, point_key
    from planetrack.shot.live import LiveResult, track_live
    from planetrack.shot.marking import with_click, with_shape
    from planetrack.shot.marks import DrawnHoldout, MatteClick, PointKey, Shape
    from planetrack.shot.plane import Plane
    from planetrack.shot.quad_file import load_quads
    from planetrack.shot.run import IncompleteTrackError, retrack, track, track_planes
    from planetrack.shot.sweep import Progress
    from planetrack.shot.track import Track, load_tracks, save_tracks
    from planetrack.support.options import Options
    from planetrack.trackers.base import Status
    from planetrack.trackers.calibration import load_lens
    from planetrack.trackers.result import Prediction, Result
    from planetrack.trackers.tracker import Tracker
    from planetrack.trackers.woft.flow import Flow
    from planetrack.workers.options import Workers

__version__ = "0.1.0"
__all__ = [
    "DrawnHoldout",
    "Flow",
    "Footage",
    "FootageError",
    "IncompleteTrackError",
    "InputError",
    "Lens",
    "LiveFootage",
    "LiveResult",
    "MatteClick",
    "ModelError",
    "Options",
    "OutputError",
    "Plane",
    "PlanetrackError",
    "PointKey",
    "Pose",
    "Prediction",
    "Progress",
    "RenderOptions",
    "Result",
    "Shape",
    "ShotReport",
    "Status",
    "Track",
    "Tracker",
    "Workers",
    "corner_key",
    "evaluate_dataset",
    "export_track",
    "import_tracks",
    "load_lens",
    "load_quads",
    "load_tracks",
    "move_quad",
    "open_render",
    "point_key",
    "preview_frame",
    "render_track",
    "retrack",
    "run_batch",
    "save_tracks",
    "track",
    "track_live",
    "track_planes",
    "with_click",
    "with_shape",
    "write_preview",
]

# Imported on first use, so that `planetrack --help` does not wait for NumPy, OpenCV and FFmpeg.
_MODULES = {
    "Flow": "trackers.woft.flow",
    "Footage": "footage.reader",
    "IncompleteTrackError": "shot.run",
    "Lens": "geometry.lens",
    "LiveFootage": "footage.live",
    "LiveResult": "shot.live",
    "Options": "support.options",
    "Pose": "geometry.pose",
    "Plane": "shot.plane",
    "Prediction": "trackers.result",
    "Progress": "shot.sweep",
    "RenderOptions": "render.options",
    "Result": "trackers.result",
    "ShotReport": "batch.report",
    "Status": "trackers.base",
    "Track": "shot.track",
    "Tracker": "trackers.tracker",
    "Workers": "workers.options",
    "load_lens": "trackers.calibration",
    "evaluate_dataset": "evaluate.benchmark",
    "export_track": "export.exporting",
    "import_tracks": "export.importing",
    "corner_key": "shot.edits",
    "move_quad": "shot.edits",
    "point_key": "shot.edits",
    "load_quads": "shot.quad_file",
    "DrawnHoldout": "shot.marks",
    "MatteClick": "shot.marks",
    "PointKey": "shot.marks",
    "Shape": "shot.marks",
    "load_tracks": "shot.track",
    "open_render": "render.rendering",
    "preview_frame": "render.rendering",
    "with_click": "shot.marking",
    "with_shape": "shot.marking",
    "render_track": "render.rendering",
    "retrack": "shot.run",
    "run_batch": "batch.run",
    "save_tracks": "shot.track",
    "track": "shot.run",
    "track_live": "shot.live",
    "track_planes": "shot.run",
    "write_preview": "render.rendering",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
