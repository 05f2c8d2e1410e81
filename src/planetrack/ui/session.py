"""What the page works on: one project, its proxies and previews, and one job at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from planetrack.footage.proxy import Proxies
from planetrack.render.base import Render
from planetrack.render.rendering import open_render, render_track
from planetrack.shot.draft import Draft
from planetrack.shot.marks import Setting
from planetrack.shot.project import Project
from planetrack.shot.run import IncompleteTrackError
from planetrack.shot.sweep import Progress
from planetrack.shot.track import Track
from planetrack.support.errors import FootageError, InputError
from planetrack.support.threads import one_blas_thread
from planetrack.trackers.base import Support
from planetrack.ui.job import Job, Stopped

_revisions = count(1)
# The kind of render that takes every plane.
ALL_PLANES_KIND = "blur"
# Of the tracker's inliers and edge points, this many of each are kept for a frame, for this many frames of a plane.
SUPPORT_POINTS, SUPPORT_FRAMES = 300, 10_000


class Previews:
    """Opening a render surveys the shot, so the latest stays open while its track and options are the same."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._render: Render | None = None
        self._opened_for: object = None

    def draw(self, track: Track, frame: int, options: dict[str, Any]) -> np.ndarray:
        with self._lock, one_blas_thread():
            if self._render is None or self._opened_for != (track, options):
                self.close()
                self._render, self._opened_for = open_render(track, "insert", **options), (track, options)
            return self._render.preview(frame)

    def close(self) -> None:
        with self._lock:
            if self._render is not None:
                self._render.close()
            self._render = None


class Session:
    """Any thread may use it.

    Attributes:
        revision: Changes whenever the planes do.
        edits: Counts the user's own changes, so that a tab can tell whether it has seen them all.
        supports: The tracker's inliers and edge points, by plane and frame.
        insert: The picture that the user chose to put on the plane.
        output: What the latest render wrote.
    """

    def __init__(self, project: Project) -> None:
        self.project, self.proxies = project, Proxies(project.clip)
        self.previews = Previews()
        self.lock = threading.RLock()
        self.number = self.revision = next(_revisions)
        self.edits = 0
        self.supports: dict[str, dict[int, Support]] = {}
        self.job: Job | None = None
        self.insert: Path | None = None
        self.output: Path | None = None

    def image(self, frame: int) -> np.ndarray:
        with self.proxies.paused():
            image = self.project.clip.frame(frame).image
        if image is None:
            raise FootageError(f"frame {frame} is missing from the sequence")
        return image

    @contextmanager
    def editing(self) -> Iterator[Project]:
        """Change the planes. Tracking around edited keys then starts, or starts again."""
        with self.lock:
            if self.job is not None and self.job.kind != "retrack":
                self.check_idle()
            yield self.project
            self.edits += 1
            self.announce()
            self.stop()
            self._settle()

    def announce(self) -> None:
        """Have every tab read the state again."""
        self.revision = next(_revisions)

    def check_idle(self) -> None:
        if self.job is not None and self.job.is_active:
            doing = "rendering" if self.job.kind == "render" else "tracking"
            raise InputError(f"planetrack is still {doing}: wait, or stop it first")

    def track(self, name: str, frames: tuple[int | None, int | None]) -> None:
        with self.lock:
            self.check_idle()
            self._track(self.project.unlocked(name), frames)

    def render(self, name: str, kind: str, path: Path, options: dict[str, Any], typed: dict[str, Setting]) -> None:
        def work(job: Job) -> None:
            first, last = options.get("frames", (None, None))
            job.total = (track.span[1] if last is None else last) - (track.span[0] if first is None else first) + 1
            with self.proxies.paused():
                self.output = render_track(
                    tracks if kind == ALL_PLANES_KIND else track, kind, path, progress=job.rendered, **options
                )

        with self.lock:
            self.check_idle()
            self.project.put(self.project[name].with_marks(render_settings=typed), same_step=True)
            self.announce()
            tracks = [draft.track for draft in self.project.drafts]
            track, self.output = self.project[name].track, None
            self.job = Job("render", name, work, self.job)

    def stop(self) -> None:
        if self.job is not None:
            self.job.stop()

    def close(self) -> None:
        while (job := self.job) is not None and job.is_active:
            job.stop()
            job.wait()
        self.previews.close()
        self.proxies.close()
        self.project.close()

    def _settle(self) -> None:
        if draft := next((each for each in self.project.drafts if each.has_pending_keys), None):
            self._track(draft, (None, None))

    def _track(self, draft: Draft, frames: tuple[int | None, int | None]) -> None:
        around_keys, supports = draft.has_pending_keys, self.supports.setdefault(draft.track.name, {})

        def keep(result: Draft) -> None:
            with self.lock:
                if draft in self.project.drafts:  # Otherwise the plane was edited while this job ran.
                    self.project.put(result, same_step=around_keys)
                    self.announce()
                    self._settle()

        def work(job: Job) -> None:
            def watch(progress: Progress) -> None:
                if progress.result and progress.plane == job.plane and len(supports) < SUPPORT_FRAMES:
                    supports.pop(progress.result.frame, None)
                    if (support := progress.support()) is not None:
                        supports[progress.result.frame] = _thinned(support)
                job.tracked(progress)

            try:
                with self.proxies.paused():
                    keep(self.project.tracked(draft, frames, watch))
            except (IncompleteTrackError, Stopped):
                stopped = draft if around_keys else draft.with_results(self.project.clip, job.results)
                if stopped.track.results is not draft.track.results:
                    keep(stopped)
                raise

        self.job = Job("retrack" if around_keys else "track", draft.track.name, work, self.job)


def _thinned(support: Support) -> Support:
    return Support(*(each[:: len(each) // SUPPORT_POINTS + 1].astype(np.float32) for each in vars(support).values()))
