"""Which tracklets a plane needs: first for its unknown frames, and then from each key that contradicts the track."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from planetrack.shot.assembly import assembled, keys_of, marked_frames, points_of
from planetrack.shot.edits import pending_keys
from planetrack.shot.key_fit import through_points
from planetrack.shot.plane import Frames
from planetrack.shot.repair import FAR_PX, Repair, contradicts
from planetrack.shot.samples import Sample, Samples, nearest, reference_score, samples_of
from planetrack.shot.track import Track
from planetrack.shot.tracklet import Tracklet
from planetrack.support.ranges import ranges_of
from planetrack.trackers.base import LOST, given

# A stretch without a key is tracked from the best of this many tracked frames beside it.
START_CHOICES = 10

Rounds = Iterator[list[Tracklet]]


class Schedule:
    """What is left to do for a plane. Track its `tracklets` and call `advance`, until there are none.

    Args:
        plan: The track, with its keys and settings, and any results that it has so far.
        frames: The first and last frame that it is to have. The last is None only for a plan without results.
    """

    def __init__(self, plan: Track, frames: Frames) -> None:
        self.plan, self.keys, self._frames = plan, keys_of(plan), frames
        self._keyed_points = points_of(plan)
        self._pending = pending_keys(plan) if plan.results else {*self.keys, *self._keyed_points}
        self._samples = {frame: replace(each, doubted=False) for frame, each in samples_of(plan).items()}
        self._rounds = self._all_rounds()
        self.tracklets: list[Tracklet] = next(self._rounds, [])

    def advance(self) -> None:
        self.tracklets = next(self._rounds, [])

    def track(self) -> Track:
        """The track as far as its tracklets got."""
        return assembled(self.plan, self._samples)

    def _all_rounds(self) -> Rounds:
        first, last = self._frames
        if not self._samples or last is None:
            yield from self._from_key(self.plan.reference_frame, first, last)
        else:
            known = {frame for frame, sample in self._samples.items() if not sample.is_unknown}
            for start, end in ranges_of(frame for frame in range(first, last + 1) if frame not in known):
                yield from self._filled(start, end)
        while self._pending:
            self._pending.remove(frame := nearest(sorted(self._pending), self.plan.reference_frame))
            yield from self._repaired(frame)

    def _from_key(self, key: int, first: int, last: int | None) -> Rounds:
        """Both ways from a key, over frames that have no results."""
        ends = [(step, end) for step, end in ((1, last), (-1, first)) if end != key] or [(1, last)]
        yield (tracklets := [Tracklet(self.plan, key, self.keys[key], step, end) for step, end in ends])
        for tracklet in tracklets:
            self._take(tracklet.samples, key)

    def _filled(self, first: int, last: int) -> Rounds:
        """An unknown stretch: from a key in it, or else from one side and, where that is not enough, from the other."""
        inside = [frame for frame in (*self.keys, *self._keyed_points) if first <= frame <= last]
        self._pending.update(inside)
        if keys := self.keys.keys() & inside:
            yield from self._from_key(nearest(sorted(keys), self.plan.reference_frame), first, last)
            return
        starts = [start for start in (self._start(first, -1), self._start(last, 1)) if start is not None]
        if not starts:
            key = nearest(self.keys, first)
            self._take({key: Sample(given(self.keys[key]), self._samples[key].time)}, key)
            starts = [key]
        stretch = range(first, last + 1)
        for start in sorted(starts, key=lambda start: min(abs(start - first), abs(start - last))):
            if all(self._samples.get(frame, Sample(LOST)).is_tracked for frame in stretch):
                return
            step, far_end = (1, last) if start < first else (-1, first)
            quad, source = self._samples[start].estimate.quad, self._samples[start].key
            assert quad is not None
            # One frame further, to see where it meets the old track.
            tracklet, repair = self._tracklet(start, quad, step, far_end + step * (far_end + step in self._samples))
            yield [tracklet]
            better = repair.better(tracklet.samples)
            self._take({frame: each for frame, each in better.items() if frame in stretch}, source)

    def _start(self, edge: int, away: int) -> int | None:
        """The frame beyond a stretch's edge that is best to track it from."""
        marked = marked_frames(self.plan, min(self._samples), max(self._samples))
        beyond = sorted((frame for frame in self._samples if away * (frame - edge) > 0), key=lambda at: away * at)
        tracked = (frame for frame in beyond if self._samples[frame].is_tracked and frame not in marked)
        choices, size = islice(tracked, START_CHOICES), self.plan.footage.size
        return max(choices, key=lambda frame: reference_score(self._samples[frame], size), default=None)

    def _repaired(self, key: int) -> Rounds:
        """Both ways from a key, for as long as that improves the track, up to the keys that it already agrees with."""
        old = self._samples.get(key, Sample(LOST))
        quad = self.keys[key] if key in self.keys else through_points(old.estimate.quad, self._keyed_points[key])
        if quad is None or not contradicts(quad, old):
            return
        settled = self.keys.keys() - self._pending
        after = min((frame for frame in settled if frame > key), default=self._frames[1])
        before = max((frame for frame in settled if frame < key), default=self._frames[0])
        pairs = [self._tracklet(key, quad, step, end) for step, end in ((1, after), (-1, before)) if end != key]
        if pairs:
            yield [new for new, _ in pairs]
        better: Samples = {}
        for new, repair in pairs:
            better |= repair.better(new.samples, to_key=new.end in settled and new.end in new.samples)
        # The key replaces its frame's measurement only if the old track was wrong there. Else `key_fit` spreads it.
        was_wrong = any(repair.miss_px > FAR_PX or repair.has_rejoined(new.samples) for new, repair in pairs)
        if was_wrong or not old.is_tracked or better.keys() & {key - 1, key + 1}:
            time = next((new.samples[key].time for new, _ in pairs if key in new.samples), old.time)
            better[key] = Sample(given(quad), time)
        self._take(better, key)

    def _tracklet(self, start: int, quad: np.ndarray, step: int, end: int | None) -> tuple[Tracklet, Repair]:
        repair = Repair(self._samples, start, quad, step, end)
        return Tracklet(self.plan, start, quad, step, end, repair), repair

    def _take(self, samples: Samples, key: int | None) -> None:
        for frame, sample in samples.items():
            old = self._samples.get(frame)
            is_revised = old is not None and not old.is_unknown and old.estimate.status is not sample.estimate.status
            self._samples[frame] = replace(sample, key=key, revised=sample.revised or (is_revised and frame != key))
