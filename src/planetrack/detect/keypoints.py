"""Places where the target's picture may be, from keypoints matched to remembered views."""

from dataclasses import dataclass

import cv2
import numpy as np

from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, resizing, warp_points
from planetrack.geometry.quad import is_view_of, signed_area
from planetrack.measure.canvas import Canvas
from planetrack.measure.frame import Frame, level_from_frame

# Widths to which the frame may be shrunk. SIFT doubles its input, so each finds the detail of twice that.
SEARCH_WIDTHS_PX = (320, 480, 640, 960)
# How large the target must be there.
SEARCH_EXTENT_PX = 70
VIEW_PIXELS = 170**2
MIN_INLIERS = 5
MAX_PLACES = 3
SIFT_LAYERS = 3
FAINTEST = 0.01
# A picture has this many keypoints of this contrast, and the grain of a plain surface has not.
MIN_BOLD, BOLD = 35, 0.06
ENOUGH = 50


@dataclass(frozen=True, eq=False)
class Keypoints:
    points: np.ndarray  # (N, 2)
    descriptors: np.ndarray  # (N, 128)
    strengths: np.ndarray  # (N,)

    @property
    def contrast(self) -> float:
        """A detection threshold that keeps enough of these, in whole octaves so that planes can share a detection."""
        enough = np.sort(self.strengths)[-ENOUGH:][0] * SIFT_LAYERS * 0.6
        return FAINTEST * 2 ** int(np.clip(np.log2(enough / FAINTEST), 0, 3))

    @property
    def faint(self) -> bool:
        """Whether there is nothing but grain."""
        return bool(np.count_nonzero(self.strengths * SIFT_LAYERS > BOLD) < MIN_BOLD)


def view_keypoints(frame: Frame, quad: np.ndarray) -> Keypoints:
    """The target's keypoints, in its unit square."""
    canvas = Canvas.shaped_like(quad, min(VIEW_PIXELS, abs(signed_area(quad))), margin=0.04)
    found = _detect(canvas.view(frame, quad), canvas.square_from_canvas, FAINTEST)
    kept = (np.abs(found.points - 0.5) < 0.5).all(1) & frame.contains(
        warp_points(quad_from_square(quad), found.points), 4
    )
    return Keypoints(found.points[kept], found.descriptors[kept], found.strengths[kept])


def keypoint_proposals(frame: Frame, views: list[Keypoints], extent_px: float = 0.0) -> list[np.ndarray]:
    """Clockwise quads, best first. There are several if the picture holds copies of the target.

    `extent_px` is how large the target is at least, if that is known: a larger one is found sooner.
    """
    known = np.vstack([view.descriptors for view in views])
    if len(known) < MIN_INLIERS:
        return []
    # Most of the time goes on describing keypoints, so leave out those much fainter than the target's better ones.
    contrast = min(view.contrast for view in views if len(view.points))
    width = next(
        (w for w in SEARCH_WIDTHS_PX if w * extent_px >= SEARCH_EXTENT_PX * max(frame.size)), SEARCH_WIDTHS_PX[-1]
    )
    found = _frame_keypoints(frame, width, contrast)
    plane, seen = zip(*(_matched(view, found) for view in views), strict=True)
    return _consensus_quads(np.vstack(plane), np.vstack(seen), max(frame.size) / 200)


def scene_proposal(frame: Frame, other: Frame, quad: np.ndarray) -> np.ndarray | None:
    """A quad of another frame, moved by the homography that most of the two pictures' keypoints share."""
    known, found = (_frame_keypoints(each, SEARCH_WIDTHS_PX[1], 4 * FAINTEST) for each in (other, frame))
    before, seen = _matched(known, found)
    if len(seen) < 2 * MIN_INLIERS:
        return None
    homography, inliers = cv2.findHomography(before, seen, cv2.RANSAC, max(frame.size) / 200, maxIters=500)
    return None if homography is None or inliers.sum() < 2 * MIN_INLIERS else warp_points(homography, quad)


def _matched(known: Keypoints, found: Keypoints) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of points. Each found one looks for its match: a twin would fail the ratio test the other way round."""
    if len(known.points) < 2:
        return np.zeros((0, 2)), np.zeros((0, 2))
    likeness = found.descriptors @ known.descriptors.T
    rows, nearest = np.arange(len(likeness)), likeness.argmax(1)
    best = likeness[rows, nearest]
    likeness[rows, nearest] = 0
    distinct = 1 - best < 0.8**2 * (1 - likeness.max(1))
    return known.points[nearest[distinct]], found.points[distinct]


def _consensus_quads(plane: np.ndarray, seen: np.ndarray, tolerance_px: float) -> list[np.ndarray]:
    quads = []
    for _ in range(MAX_PLACES):
        if len(plane) < MIN_INLIERS:
            break
        # An affine consensus needs far fewer draws to find a few true matches among many false ones.
        affine, inliers = cv2.estimateAffine2D(plane, seen, ransacReprojThreshold=tolerance_px, maxIters=1500)
        if affine is None or inliers.sum() < MIN_INLIERS:
            break
        homography = np.vstack([affine, [0, 0, 1]])
        near = np.linalg.norm(warp_points(homography, plane) - seen, axis=1) < 5 * tolerance_px
        if inliers.sum() >= 10:
            refined, _ = cv2.findHomography(plane[near], seen[near], cv2.RANSAC, tolerance_px / 2, maxIters=200)
            homography = homography if refined is None else refined
        if is_view_of(quad := warp_points(homography, UNIT_SQUARE), UNIT_SQUARE):
            quads.append(quad)
        plane, seen = plane[~near], seen[~near]
    return quads


def _frame_keypoints(frame: Frame, width: int, contrast: float) -> Keypoints:
    return frame.derived(("keypoints", width, contrast), lambda: _detect_in(frame, width, contrast))


def _detect_in(frame: Frame, width: int, contrast: float) -> Keypoints:
    level = frame.level_for(max(frame.size) / width / 1.25)
    grey = frame.grey(level)
    scale = min(width / max(grey.shape), 1.0)
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return _detect(small, np.linalg.inv(resizing(scale) @ level_from_frame(level)), contrast)


def _detect(grey: np.ndarray, out_from_image: np.ndarray, contrast: float) -> Keypoints:
    # No cap on their number: a busy background would crowd a faint target out.
    found, descriptors = cv2.SIFT.create(nOctaveLayers=SIFT_LAYERS, contrastThreshold=contrast).detectAndCompute(
        grey, None
    )
    if not found:
        return Keypoints(np.zeros((0, 2)), np.zeros((0, 128), np.float32), np.zeros(0))
    points = warp_points(out_from_image, np.asarray(cv2.KeyPoint.convert(found), float))
    return Keypoints(
        points,
        np.sqrt(descriptors / (descriptors.sum(1, keepdims=True) + 1e-6)),
        np.array([each.response for each in found]),
    )
