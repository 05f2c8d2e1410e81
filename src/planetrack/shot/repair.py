"""Comparing a new tracklet with the old track: which of its frames are better, and when it can stop.

The old track keeps every frame that it had tracked, unless the new quad correlates better with the reference, or the
key shows that the old track was on the wrong surface and it has not been lost since.
"""

import math
from dataclasses import replace
from itertools import count

import cv2
import numpy as np

from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, warp_points
from planetrack.geometry.quad import corner_error, extent, is_view_of
from planetrack.measure.frame import Frame, level_from_frame
from planetrack.shot.delivery import LIKELY_CONFIDENCE
from planetrack.shot.samples import Sample, Samples, moved_on_plane, places_in
from planetrack.trackers.base import LOST, Estimate, Status

# Two quads this close agree. A key this close to the track needs no tracking.
NEAR_PX = 2.0
# A frame this far from its key is wrong: confidence is the chance of being within this.
WRONG_PX = 5.0
# One this far off was on another surface. A smaller difference can be spread over the frames around it.
FAR_PX = 8.0
# Differences in correlation with the reference: one that is above noise, and one that outweighs a key.
CLEAR_ADVANTAGE, TELLING_ADVANTAGE = 0.02, 0.1
# The difference needed to move a confident frame by more than the old track's error at the key.
DECISIVE_ADVANTAGE = 0.25
# A tracklet stops replacing frames once it has improved none of this many tracked frames in a row,
PATIENCE_FRAMES = 3
# and then stops, unless the old track is in doubt again within this many.
LOOK_AHEAD_FRAMES = 8

# The side of the rectified patch in which quads are compared with the reference.
PATCH_PX = 128
# The patch reaches this share of the quad past its sides, since the outline is all that a screen or a sheet may have.
MARGIN = 0.08
# Detail between these two sizes is compared, in the patch's pixels: neither noise nor shading.
FINE_PX, COARSE_PX = 1.0, 4.0
# Under this share of the patch in view, nothing can be told.
MIN_SHARED = 0.1


def contradicts(quad: np.ndarray, old: Sample) -> bool:
    """Whether a key is far enough from its frame's result for the plane to be tracked from it."""
    return old.is_unknown or _distance(old.estimate, quad) > NEAR_PX


class Repair:
    """For a tracklet that leaves `quad` on frame `start` for frame `end`. `old` is not changed."""

    def __init__(self, old: Samples, start: int, quad: np.ndarray, step: int, end: int | None) -> None:
        self._old, self._start, self._step, self._end = old, start, step, end
        self.miss_px = 0.0 if (old_quad := self.old_quad(start)) is None else corner_error(old_quad, quad)
        self._held_frames = next(away for away in count() if self.old_quad(start + step * away) is None)

    def old_quad(self, frame: int) -> np.ndarray | None:
        """None where the old track is lost or unknown."""
        old = self._old.get(frame)
        return None if old is None or old.is_unknown else old.estimate.quad

    def disputes(self, frame: int, sample: Sample) -> bool:
        return NEAR_PX < _distance(sample.estimate, self.old_quad(frame)) < math.inf

    def is_over(self, new: Samples, latest: int) -> bool:
        recent = [latest - self._step * back for back in range(PATIENCE_FRAMES)]
        left = LOOK_AHEAD_FRAMES if self._end is None else abs(self._end - latest)
        coming = [latest + self._step * ahead for ahead in range(1, min(LOOK_AHEAD_FRAMES, left) + 1)]
        return (
            len(new) > PATIENCE_FRAMES
            and all(frame in self._old and _is_likely(self._old[frame]) for frame in (*recent, *coming))
            and not any(self._wins(new, frame) for frame in recent)
        )

    def has_rejoined(self, new: Samples) -> bool:
        """Whether the old track was right again just after the key."""
        frame = self._start + self._step
        return frame in new and _distance(new[frame].estimate, self.old_quad(frame)) <= NEAR_PX

    def better(self, new: Samples, *, to_key: bool = False) -> Samples:
        """The new frames that should replace the old ones, adjusted to join those that stay without a step.

        Args:
            to_key: Whether the last frame is that of a key which the old track agrees with, and so is right.
        """
        frames = sorted(new, key=lambda frame: self._step * frame)[1:]
        taken = self._taken(new, frames[:-1] if to_key else frames)
        limit = math.inf if to_key and self._kept_its_offset(new, frames[-1]) else FAR_PX
        seams = {self._start: UNIT_SQUARE}
        for frame in frames:
            ours, theirs = new[frame].estimate.quad, self.old_quad(frame)
            is_kept = frame not in taken and frame in self._old and self._old[frame].is_tracked
            if is_kept and ours is not None and theirs is not None and corner_error(ours, theirs) <= limit:
                seams[frame] = places_in(ours, theirs)
        at = sorted(seams)
        columns = np.array([seams[frame].ravel() for frame in at]).T
        better = {}
        for frame in sorted(taken):
            places = np.array([np.interp(frame, at, column) for column in columns]).reshape(4, 2)
            better[frame] = replace(new[frame], estimate=moved_on_plane(new[frame].estimate, places))
        if (
            to_key
            and frames[-2:][0] in taken
            and limit < _distance(new[frames[-1]].estimate, self.old_quad(frames[-1]))
        ):
            better |= self._undecided(better, frames[-1])
        return better

    def _taken(self, new: Samples, frames: list[int]) -> set[int]:
        taken, passed = set[int](), list[int]()
        for frame in frames:
            old = self._old.get(frame)
            if old is None or not old.is_tracked:
                if self._wins(new, frame):
                    taken.add(frame)
            elif len(passed) < PATIENCE_FRAMES and self._wins(new, frame):
                # Changing sides for a frame or two would show as jitter.
                taken |= {frame, *(each for each in passed if new[each].is_tracked)}
                passed = []
            else:
                passed.append(frame)
        return taken

    def _wins(self, new: Samples, frame: int) -> bool:
        old, ours = self._old.get(frame), new[frame]
        if old is None or old.is_unknown:
            return True
        if ours.estimate.quad is None or old.estimate.quad is None:
            return ours.estimate.quad is not None
        apart = corner_error(ours.estimate.quad, old.estimate.quad)
        # How much of the old track's error at the key persists in this frame.
        mistake_px = min(apart, self.miss_px) if abs(frame - self._start) < self._held_frames else 0.0
        if mistake_px > FAR_PX:
            return ours.advantage > min(new[self._start].advantage, 0) - TELLING_ADVANTAGE
        if _is_likely(old) and apart > max(mistake_px + NEAR_PX, WRONG_PX):
            return ours.advantage > DECISIVE_ADVANTAGE
        if not old.is_tracked:
            is_surer = ours.estimate.confidence > old.estimate.confidence
            return ours.advantage > (-CLEAR_ADVANTAGE if is_surer else CLEAR_ADVANTAGE)
        return (
            ours.is_tracked and apart > NEAR_PX and ours.advantage > (0 if mistake_px > WRONG_PX else CLEAR_ADVANTAGE)
        )

    def _kept_its_offset(self, new: Samples, frame: int) -> bool:
        """Whether both held the same surface all the way, so that the two keys merely mark different places on it."""
        ours, theirs = new[self._start].estimate.quad, self.old_quad(self._start)
        if ours is None or theirs is None:
            return False
        return _distance(moved_on_plane(new[frame].estimate, places_in(ours, theirs)), self.old_quad(frame)) < WRONG_PX

    def _undecided(self, better: Samples, end: int) -> Samples:
        """For when each track missed the other's key: a frame that both tracked is coarse, from the nearer key."""
        guesses = {}
        for frame, sample in better.items():
            if (old := self._old.get(frame, Sample(LOST))).is_tracked:
                nearer = sample if abs(frame - self._start) < abs(frame - end) and sample.is_tracked else old
                guess = Estimate(Status.COARSE, nearer.estimate.quad, nearer.estimate.confidence / 2)
                guesses[frame] = replace(sample, estimate=guess)
        return guesses


class ReferencePatch:
    """The rectified reference, to judge between two quads independently of the tracker.

    `places` are the four corners, in the quad's unit square, of the part of the plane to compare.
    """

    def __init__(self, reference: Frame, quad: np.ndarray, places: np.ndarray) -> None:
        self._places = warp_points(quad_from_square(places), UNIT_SQUARE * (1 + 2 * MARGIN) - MARGIN)
        self._reference = self._patch(reference, quad)

    def advantage(self, frame: Frame, quad: np.ndarray, rival: np.ndarray) -> float:
        """The quad's correlation with the reference, less that of a rival quad."""
        return self._correlation(self._patch(frame, quad)) - self._correlation(self._patch(frame, rival))

    def _correlation(self, patch: np.ndarray) -> float:
        shared = np.isfinite(patch + self._reference)
        if shared.mean() < MIN_SHARED:
            return 0.0
        one, other = patch[shared], self._reference[shared]
        return float(one @ other / np.sqrt((one @ one) * (other @ other) + 1e-6))

    def _patch(self, frame: Frame, quad: np.ndarray) -> np.ndarray:
        """The rectified plane's detail; NaN outside the picture and under holdouts."""
        outline, size = warp_points(quad_from_square(quad), self._places), (PATCH_PX, PATCH_PX)
        if not (is_view_of(outline, quad) or is_view_of(outline[::-1], quad)):
            return np.full(size, np.nan, np.float32)
        frame_from_patch = quad_from_square(outline) @ np.diag([1 / PATCH_PX, 1 / PATCH_PX, 1])
        level = frame.level_for(extent(outline) / PATCH_PX)
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        warp = level_from_frame(level) @ frame_from_patch
        grey = cv2.warpPerspective(frame.grey(level), warp, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        fine, coarse = (cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma) for sigma in (FINE_PX, COARSE_PX))
        hidden = np.zeros(frame.size[::-1], np.uint8) if frame.held_out is None else frame.held_out.view(np.uint8)
        unseen = cv2.warpPerspective(hidden, frame_from_patch, size, flags=cv2.WARP_INVERSE_MAP, borderValue=(1,))
        return np.where(unseen, np.nan, fine - coarse)


def _is_likely(sample: Sample) -> bool:
    return sample.is_tracked or sample.estimate.confidence > LIKELY_CONFIDENCE


def _distance(estimate: Estimate, quad: np.ndarray | None) -> float:
    return math.inf if estimate.quad is None or quad is None else corner_error(estimate.quad, quad)
