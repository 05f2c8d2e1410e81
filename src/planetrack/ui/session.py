"""What the page works on: one project, its proxies, and one job at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from planetrack.errors import FootageError, InputError
from planetrack.footage.proxy import Proxies
from planetrack.render.rendering import render_track
from planetrack.shot.draft import Draft
from planetrack.shot.project import Project
from planetrack.shot.run import IncompleteTrackError
from planetrack.ui.job import Job, Stopped

_revisions = count(1)


class Session:
    """Any thread may use it.

    Attributes:
        revision: Changes whenever the planes do.
        insert: The picture that the user chose to put on the plane.
        output: What the latest render wrote.
    """

    def __init__(self, project: Project) -> None:
        self.project, self.proxies = project, Proxies(project.clip)
        self.lock = threading.RLock()
        self.number = self.revision = next(_revisions)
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
            self.revision = next(_revisions)
            self.stop()
            self._settle()

    def check_idle(self) -> None:
        if self.job is not None and self.job.is_active:
            doing = "rendering" if self.job.kind == "render" else "tracking"
            raise InputError(f"planetrack is still {doing}: wait, or stop it first")

    def track(self, name: str, frames: tuple[int | None, int | None]) -> None:
        with self.lock:
            self.check_idle()
            self._track(self.project[name], frames)

    def render(self, name: str, kind: str, path: Path, options: dict[str, Any]) -> None:
        def work(job: Job) -> None:
            job.total = len(track)
            with self.proxies.paused():
                self.output = render_track(track, kind, path, progress=job.rendered, **options)

        with self.lock:
            self.check_idle()
            track, self.output = self.project[name].track, None
            self.job = Job("render", name, work, self.job)

    def stop(self) -> None:
        if self.job is not None:
            self.job.stop()

    def close(self) -> None:
        while (job := self.job) is not None and job.is_active:
            job.stop()
            job.wait()
        self.proxies.close()
        self.project.close()

    def _settle(self) -> None:
        if draft := next((each for each in self.project.drafts if each.base is not None), None):
            self._track(draft, (None, None))

    def _track(self, draft: Draft, frames: tuple[int | None, int | None]) -> None:
        around_keys = draft.base is not None

        def keep(result: Draft) -> None:
            with self.lock:
                if draft in self.project.drafts:  # Otherwise an edit has overtaken this job.
                    self.project.put(result, same_step=around_keys)
                    self.revision = next(_revisions)
                    self._settle()

        def work(job: Job) -> None:
            try:
                with self.proxies.paused():
                    keep(Draft(self.project.tracked(draft, frames, job.tracked)))
            except IncompleteTrackError as error:
                keep(Draft(error.track))
                raise
            except Stopped:
                if not around_keys:
                    keep(draft.with_results(self.project.clip, {result.frame: result for result in job.results}))
                raise

        self.job = Job("retrack" if around_keys else "track", draft.track.name, work, self.job)
