"""Pairs of frames of one plane with its true quads, and the troubles of real footage in between."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from pictures import SIDE, any_colours, clouds

from planetrack.geometry.homography import UNIT_SQUARE, homography_between, quad_from_square, warp_points
from planetrack.geometry.quad import extent
from planetrack.measure.frame import Frame

FRAME_SIDE = 352
FRAMES_PER_REFERENCE = 4
_SIZE = (FRAME_SIDE, FRAME_SIDE)
_PICTURE_CORNERS = UNIT_SQUARE * SIDE - 0.5


@dataclass(frozen=True, eq=False)
class Shot:
    frame: Frame
    quad: np.ndarray  # The truth, in the middle of the exposure.
    prewarp: np.ndarray  # Where a tracker might have thought that it was.


def shots(rng: np.random.Generator, pictures: Sequence[np.ndarray]) -> tuple[Shot, list[Shot]]:
    """A reference frame of a new target, and later frames of it."""
    stage = _Stage(rng, pictures)
    return stage.shot(later=False), [stage.shot(later=True) for _ in range(FRAMES_PER_REFERENCE)]


class _Stage:
    """A card before a wall. The target is the whole card, as clicked, or a part of it."""

    def __init__(self, rng: np.random.Generator, pictures: Sequence[np.ndarray]) -> None:
        self._rng, self._pictures = rng, pictures
        self._face, self._wall, self._inner = self._any_picture(), self._any_picture(), self._any_picture()
        self._alpha: np.ndarray = np.ones((SIDE, SIDE), np.float32)
        inset = rng.uniform(0.05, 0.2) if rng.random() < 0.3 else 0
        if inset > 0.14:
            self._alpha = cv2.circle(self._alpha * 0, (SIDE // 2, SIDE // 2), SIDE // 2, (1,), -1)
        self._corners = (inset + (1 - 2 * inset) * UNIT_SQUARE + rng.normal(0, 0.004, (4, 2))) * SIDE
        self._half_size = rng.uniform(50, 135) * np.exp(rng.normal(0, 0.13) * np.array([1, -1]))
        # A hole, a screen or a reflection: a part that shows something which does not stay with the plane.
        self._window = self._shape(SIDE) * rng.choice([1, rng.uniform(0.2, 0.7)]) if rng.random() < 0.2 else None
        self._glare, self._noise = rng.uniform(0, 70) * (rng.random() < 0.6), 0.3 + 7 * rng.random() ** 3
        self._quality = int(98 - 65 * rng.random() ** 2)

    def shot(self, later: bool) -> Shot:
        rng, quad = self._rng, self._any_quad(later)
        # How far each corner moves during the exposure: mostly together.
        streak_px = rng.choice([0, 3, 10, 60], p=[0.3, 0.32, 0.14, 0.24] if later else [0.55, 0.28, 0.07, 0.1])
        streak = streak_px * rng.random() * (rng.normal(0, 0.7, 2) + rng.normal(0, 0.04, (4, 2)))
        image = self._scene(quad, later)
        if later and rng.random() < 0.04:  # The target is gone: no vector deserves any weight.
            image = self._any_picture()[:FRAME_SIDE, :FRAME_SIDE]
        if later and rng.random() < 0.4:
            image = _over(image, self._occluder(), self._shape(FRAME_SIDE))
        image = self._filmed(_smeared(image, quad, streak), later)
        # A target that is blurred has moved: at first, a tracker is behind it by more than the streak.
        behind = streak.mean(0) * rng.choice([0, rng.uniform(1, 2)])
        return Shot(Frame(image), quad, self._guess(quad) - behind)

    def _guess(self, quad: np.ndarray) -> np.ndarray:
        """Never very near, or the model would learn to trust a flow that merely stays where it started."""
        rng = self._rng
        off = np.exp(rng.uniform(np.log(0.003), np.log(0.04 if rng.random() < 0.7 else 0.16)))
        shift, bend = rng.normal(0, 0.7, 2), rng.normal(0, rng.uniform(0.05, 0.4), (4, 2))
        turn = _turn(rng.normal(0, 1.5 * off)) * np.exp(rng.normal(0, off))
        return warp_points(quad_from_square(quad), (UNIT_SQUARE - 0.5) @ turn + 0.5 + off * (shift + bend))

    def _any_picture(self) -> np.ndarray:
        picture = self._pictures[int(self._rng.integers(len(self._pictures)))]
        mirrored = cv2.flip(picture, int(self._rng.integers(-1, 2)))
        return cv2.transform(mirrored, np.eye(3)[self._rng.permutation(3)])

    def _any_quad(self, later: bool) -> np.ndarray:
        rng = self._rng
        scale = rng.choice([rng.uniform(0.85, 1.15), rng.uniform(0.35, 1.3)]) if later else 1
        squeeze = np.diag([1 - (0.65 if later else 0.2) * rng.random() ** 3, 1])
        linear = scale * _turn(rng.uniform(0, 2 * np.pi)) @ squeeze @ _turn(rng.uniform(0, 2 * np.pi))
        corners = (2 * UNIT_SQUARE - 1 + rng.normal(0, 0.05, (4, 2))) * self._half_size @ linear.T
        wander = 80 if rng.random() < (0.15 if later else 0.03) else 6
        return corners + FRAME_SIDE / 2 + rng.normal(0, wander, 2)

    def _scene(self, quad: np.ndarray, later: bool) -> np.ndarray:
        rng, face = self._rng, self._face
        if self._window is not None:
            shown = self._any_picture() if rng.random() < 0.3 else self._inner
            moved = _PICTURE_CORNERS + rng.normal(0, 3 * 10 ** rng.random(), 2)
            face = _over(face, _placed(shown, homography_between(_PICTURE_CORNERS, moved), SIDE), self._window)
        if later and rng.random() < 0.1:
            face = _over(face, self._any_picture(), self._shape(SIDE))
        frame_from_face = homography_between(self._corners, quad)
        parallax = rng.normal(0, 10 ** rng.uniform(0, 1.7), 2)
        behind = warp_points(frame_from_face, _PICTURE_CORNERS * 1.5 - SIDE / 4) + parallax
        wall = _placed(self._wall, homography_between(_PICTURE_CORNERS, behind), FRAME_SIDE)
        face = cv2.GaussianBlur(face, (0, 0), 0.4 * extent(self._corners) / extent(quad))
        alpha = cv2.warpPerspective(self._alpha, frame_from_face, _SIZE)
        return _over(wall, _placed(face, frame_from_face, FRAME_SIDE), alpha)

    def _shape(self, side: int) -> np.ndarray:
        """The soft mask of a board, a blob or some fingers."""
        rng, mask = self._rng, np.zeros((side, side), np.uint8)
        match rng.integers(3):
            case 0:
                box = (
                    rng.uniform(0, side, 2).tolist(),
                    (rng.uniform(0.3, 1.1, 2) * side).tolist(),
                    rng.uniform(0, 180),
                )
                cv2.fillConvexPoly(mask, cv2.boxPoints(box).astype(np.int32), (255,))
            case 1:
                mask[clouds(rng, side, 12, 0.3) > rng.uniform(-0.2, 1.2)] = 255
            case _:
                palm = rng.uniform(0.2, 0.8, 2) * side
                for tip in palm + rng.normal(0, side / 4, (5, 2)):
                    start, end = np.array([palm, tip], int).tolist()
                    cv2.line(mask, start, end, (255,), int(side * rng.uniform(0.03, 0.2)))
        return cv2.blur(mask.astype(np.float32) / 255, (int(rng.integers(2, 8)),) * 2)

    def _occluder(self) -> np.ndarray:
        picture = self._any_picture()[:FRAME_SIDE, :FRAME_SIDE]
        plain = np.full_like(picture, any_colours(self._rng, 1)[0].astype(np.uint8))
        return cv2.addWeighted(picture, share := self._rng.choice([0.05, 1]), plain, 1 - share, 0)

    def _filmed(self, image: np.ndarray, later: bool) -> np.ndarray:
        """Through shadows, glare, a lens, a noisy sensor and a codec."""
        rng, coarse = self._rng, FRAME_SIDE // 4
        light = np.exp(rng.normal(0, 0.15) + clouds(rng, coarse, 6) * 0.2 * rng.random() ** 2)
        if rng.random() < 0.1:
            light *= 1 - rng.uniform(0.2, 0.6) * self._shape(coarse)
        distance = np.square(np.mgrid[:coarse, :coarse].T - rng.uniform(0, coarse, 2)).sum(-1)
        strength = rng.uniform(80, 300) if later and rng.random() < 0.12 else self._glare
        glare = strength * np.exp(-distance / (coarse * rng.uniform(0.05, 0.3)) ** 2)
        gain = cv2.resize((light[..., None] * rng.normal(1, 0.02, 3)).astype(np.float32), _SIZE)
        added = cv2.resize(glare.astype(np.float32), _SIZE) + self._noise * rng.standard_normal(_SIZE, np.float32)
        focused = cv2.GaussianBlur(image, (0, 0), 0.3 + (3 if later else 1) * rng.random() ** 6)
        exposed = cv2.add(focused * gain, cv2.merge([added] * 3)).clip(0, 255).astype(np.uint8)
        packed = cv2.imencode(".jpg", exposed, [cv2.IMWRITE_JPEG_QUALITY, self._quality])[1]
        return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))


def _turn(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _placed(picture: np.ndarray, image_from_picture: np.ndarray, side: int) -> np.ndarray:
    return cv2.warpPerspective(picture, image_from_picture, (side, side), borderMode=cv2.BORDER_REPLICATE)


def _over(below: np.ndarray, above: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    alpha = alpha.astype(np.float32)
    return cv2.blendLinear(above, below, alpha, 1 - alpha)


def _smeared(image: np.ndarray, quad: np.ndarray, streak: np.ndarray) -> np.ndarray:
    """Blurred as the quad's corners move by `streak`. Each pass doubles the number of instants that are averaged."""
    while np.abs(streak).max() > 1:
        ends = [_placed(image, homography_between(quad, quad + way * streak / 4), FRAME_SIDE) for way in (-1, 1)]
        image, streak = cv2.addWeighted(ends[0], 0.5, ends[1], 0.5, 0), streak / 2
    return image
