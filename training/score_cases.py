"""Cases with known truth for the score's model, made from clips: other starts, strides, quads and mishaps.

A clip is a folder with video.mp4, truth.txt (eight numbers a frame) and visible.txt (nan where there is no label).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

import planetrack
from planetrack.geometry import rigid
from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, warp_points

Shot = Iterator[tuple[np.ndarray, np.ndarray | None]]  # Images with quads: None if unlabelled, and NaN if it is gone.
KINDS = ("plain", "stride", "passer", "cut", "card", "relocated")


@dataclass(frozen=True)
class Case:
    clip: Path
    other: Path  # Lends its pictures to occluders, cuts and cards.
    kind: str
    seed: int

    def frames(self) -> Shot:
        rng = np.random.default_rng(self.seed)
        stride = int(rng.integers(2, 9)) if self.kind == "stride" else 1
        count = {"plain": 100, "stride": 24, "passer": 45, "cut": 26, "card": 30, "relocated": 20}[self.kind]
        shot = _stretch(self.clip, rng, count, stride)
        if self.kind in ("plain", "stride"):
            return shot
        others = [image for image, _ in _stretch(self.other, rng, 12, 1)]
        if self.kind in ("card", "relocated"):
            return _with_card(shot, others, rng, relocated=self.kind == "relocated")
        return (_with_passer if self.kind == "passer" else _with_cut)(shot, others, rng)


def _stretch(clip: Path, rng: np.random.Generator, count: int, stride: int) -> Shot:
    """From the first frame, or either way from another that shows the whole quad."""
    quads, visible = np.loadtxt(clip / "truth.txt").reshape(-1, 4, 2), np.loadtxt(clip / "visible.txt")
    with planetrack.Footage(clip / "video.mp4") as footage:
        whole = ((quads > 0) & (quads < footage.info.size)).all((1, 2)) & (visible > 0.97)
        start = int(rng.choice(np.flatnonzero(whole))) if whole.any() and rng.random() < 0.7 else 0
        backwards = start > len(quads) / 2
        first, last = sorted([start, int(np.clip(start + (-1) ** backwards * count * stride, 0, len(quads) - 1))])
        for picture in footage.frames(first, last, backwards=backwards):
            if picture.image is not None and (picture.frame - start) % stride == 0:
                yield picture.image, None if np.isnan(visible[picture.frame]) else quads[picture.frame]


def _with_passer(shot: Shot, others: list[np.ndarray], rng: np.random.Generator) -> Shot:
    speed, share, top = rng.uniform(0.015, 0.06), rng.uniform(0.2, 0.6), rng.choice([0, 0.4])
    for time, (image, quad) in enumerate(shot):
        (height, width), image = image.shape[:2], image.copy()
        body, left = cv2.resize(others[0], (int(share * width), height)), int(width * (speed * time - share))
        shown = image[int(top * height) :, max(left, 0) : max(left + body.shape[1], 0)]
        shown[:] = body[int(top * height) :, max(-left, 0) :][:, : shown.shape[1]]
        yield image, quad


def _with_cut(shot: Shot, others: list[np.ndarray], rng: np.random.Generator) -> Shot:
    start = rng.integers(4, 9)
    for time, (image, quad) in enumerate(shot):
        if 0 <= time - start < len(others):
            yield cv2.resize(others[time - start], image.shape[1::-1]), np.full((4, 2), np.nan)
        else:
            yield image, quad


def _with_card(shot: Shot, others: list[np.ndarray], rng: np.random.Generator, relocated: bool = False) -> Shot:
    """A print or a screen that is moved by hand before the scene, and now and then is snatched away.

    One that is `relocated` is a print that also turns up in other surroundings.
    """
    is_screen, frozen, inner = rng.random(3) < [0.5 * (not relocated), 0.5, 0.3]
    face, rim = cv2.resize(others[0], (320, 240)), 14 * int(is_screen or rng.random() < 0.3)
    scroll, rim_colour = rng.choice([0, 1, 2, 5], 2) * is_screen, [int(rng.choice([20, 40, 225]))] * 3
    rest, plays, jump = rng.integers([0, 0, 3], [12, 20, 60]).tolist()
    rates, sizes = rng.uniform(0.03, 0.3, 6), rng.uniform(0, 1, 6) * [0.2, 0.1, 0.2, 0.2, 0.4, 0.4]
    corners = np.array([[0, 0], [320, 0], [320, 240], [0, 240]]) + rim - 0.5
    reported = 0.2 + 0.6 * UNIT_SQUARE if inner and not is_screen else UNIT_SQUARE
    share, backdrop = rng.uniform(0.15, 0.35), None
    for time, (image, _) in enumerate(shot):
        backdrop = image if backdrop is None or not frozen else backdrop
        height, width = image.shape[:2]
        away = time // 5 % 3 * relocated  # It is gone for five frames, and then turns up elsewhere for five.
        behind = cv2.resize(others[-1][::-1, :, ::-1], (width, height)) if away else backdrop
        if away == 1:
            yield behind, np.full((4, 2), np.nan)
            continue
        x, y, zoom, *turns = sizes * np.sin(rates * max(time - rest, 0)) + [0.15 * (time >= jump), 0, 0, 0, 0, 0]
        turns[0] += away * rates[0] * 4
        view = np.array([x * width, y * width, np.log(share * width) + zoom, *turns, np.log(width), 0.288, 0, 0, 0])
        quad = rigid.project_with_jacobian(view)[0].reshape(4, 2) + np.array([width, height]) / 2
        shown = np.roll(face, scroll * max(time - plays, 0), (0, 1))
        card = cv2.copyMakeBorder(shown, rim, rim, rim, rim, cv2.BORDER_CONSTANT, value=rim_colour)
        placing = quad_from_square(quad) @ np.linalg.inv(quad_from_square(corners))
        colour = cv2.warpPerspective(card, placing, (width, height), borderMode=cv2.BORDER_REPLICATE)
        alpha = cv2.warpPerspective(np.ones(card.shape[:2], np.float32), placing, (width, height))
        yield cv2.blendLinear(colour, behind, alpha, 1 - alpha), warp_points(quad_from_square(quad), reported)
