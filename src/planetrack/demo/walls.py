"""Thirty-two small shots of a flat wall: long moves, lookalikes, repeats, burn-ins, and changes of light and focus.

The seed chooses the photographs, the pace and the strength of each effect. Time `t` is the frame's index.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from planetrack.demo.film import (
    Camera,
    LabelledFrame,
    Size,
    blurred,
    film_wall,
    project,
    rectangle,
    rotation,
    to_bytes,
)
from planetrack.demo.photos import Photos, scene_rng

CRF = 18
GRAIN_LEVELS = 1.5
SIZE = WIDTH, HEIGHT = 640, 360
WALL_SIZE = (2400, 1000)
TARGET = (620, 330, 360, 240)  # Left, top, width and height, in the wall's pixels.
TARGET_SIZE, ON_TARGET = TARGET[2:], np.s_[330:570, 620:980]
X, Y = np.meshgrid(np.arange(WIDTH, dtype=np.float32), np.arange(HEIGHT, dtype=np.float32))
# A frame is labelled visible wherever a person could follow the plane. With this share, it is not scored.
UNCERTAIN = 0.25

Curve = Callable[[float], float]
View = Callable[[float], np.ndarray]  # Gives the picture from the wall, as a homography.
Effect = Callable[[np.ndarray, int], np.ndarray]
Shot = Iterator[LabelledFrame]


class Wall(NamedTuple):
    picture: np.ndarray | Callable[[int], np.ndarray]
    quad: np.ndarray


class Pattern(NamedTuple):
    cell: Size
    joint_px: int
    colour: tuple[int, int, int]
    joint_grey: int
    spread_levels: float  # The standard deviation of a cell's brightness.
    staggered: bool = False


TILES = Pattern((60, 60), 5, (220, 220, 215), 120, 3)
BRICKS = Pattern((90, 30), 4, (160, 80, 60), 180, 10, staggered=True)
WINDOWS = Pattern((80, 110), 34, (40, 55, 70), 190, 8)


class Builder:
    """Draws walls, camera moves and effects from a random generator."""

    def __init__(self, photos: Photos, rng: np.random.Generator) -> None:
        self.photos, self.rng = photos, rng

    def about(self, value: float) -> float:
        return value * self.rng.uniform(0.8, 1.2)

    def photo(self, size: Size, *, detailed: bool = False) -> np.ndarray:
        choices = self.photos.detailed if detailed else range(len(self.photos))
        return cv2.resize(self.photos[choices[self.rng.integers(len(choices))]], size, interpolation=cv2.INTER_CUBIC)

    def textured(self) -> np.ndarray:
        return self.photo(WALL_SIZE, detailed=True)

    def plaster(self) -> np.ndarray:
        """With a texture of about 8 levels."""
        wall = self.textured()
        return graded(wall, self.about(8) / wall.std(), 140)

    def hang(self, wall: np.ndarray, picture: np.ndarray, x: int = TARGET[0], y: int = TARGET[1], rim: int = 0) -> Wall:
        """Draw a picture on the wall, inside a dark rim."""
        height, width = picture.shape[:2]
        wall[y - rim : y + height + rim, x - rim : x + width + rim] = self.rng.integers(10, 30)
        wall[y : y + height, x : x + width] = picture
        return Wall(wall, rectangle(x, y, width, height))

    def poster(self) -> Wall:
        return self.hang(self.photo(WALL_SIZE), self.photo(TARGET_SIZE))

    def sheet(self) -> Wall:
        return self.hang(graded(self.textured(), 0.8), np.full((*TARGET_SIZE[::-1], 3), 235))

    def blank_patch(self) -> Wall:
        wall = self.textured()
        wall[300:600, 590:1010] = 170
        return patch(wall)

    def screen(self, brightness: Curve = lambda t: 1.0) -> Wall:
        quad = self.hang(wall := self.textured(), np.zeros((*TARGET_SIZE[::-1], 3)), rim=14).quad
        programme, black = self.photo((1000, 600)), wall[TARGET[1] - 1, TARGET[0], 0]

        def playing(t: int) -> np.ndarray:
            shown = programme[100:340, 4 * t : 4 * t + 360]
            wall[ON_TARGET] = graded(shown, brightness(t), black * (1 - brightness(t)))
            return wall

        return Wall(playing, quad)

    def gallery(self, *xs: int) -> Wall:
        """Different pictures in like frames, of which the first is the target."""
        wall = self.plaster()
        return Wall(wall, [self.hang(wall, self.photo((300, 200)), x, 350, rim=14) for x in xs][0].quad)  # noqa: RUF015

    def tags(self) -> Wall:
        """Two different AprilTags."""
        wall, family = self.textured(), cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11)
        for x in (700, 1550):
            tag = cv2.aruco.generateImageMarker(family, int(self.rng.integers(500)), 160)
            self.hang(wall, np.pad(tag, 20, constant_values=255)[..., None], x, 350)
        return Wall(wall, rectangle(720, 370, 160, 160))

    def repeats(self, pattern: Pattern) -> Wall:
        width, height = (int(self.about(side)) for side in pattern.cell)
        wall, joint = np.full((*WALL_SIZE[::-1], 3), pattern.joint_grey, np.float32), pattern.joint_px
        for row, y in enumerate(range(0, WALL_SIZE[1], height)):
            for x in range(-(width // 2) * (row % 2) * pattern.staggered, WALL_SIZE[0], width):
                colour = np.add(pattern.colour, self.rng.normal(0, pattern.spread_levels))
                wall[y + joint : y + height, max(x + joint, 0) : x + width] = colour
        light = cv2.resize(self.rng.normal(0.9, 0.05, (5, 8)), WALL_SIZE, interpolation=cv2.INTER_CUBIC)
        return Wall(graded(wall, light), rectangle(650, 350, 280, 200))

    def handheld(self, **moves: Curve) -> View:
        """A sway of up to 4 px a frame. Each keyword replaces one argument of `view_of_wall`."""
        pace, side = self.about(1), self.rng.choice([-1, 1])

        def view(t: float) -> np.ndarray:
            x, y, roll, yaw, pitch = np.sin(pace * t / np.array([12, 9, 17, 25, 21]))
            sway = {"x": 800 + 60 * side * x, "y": 450 + 30 * y, "roll": 0.04 * roll}
            sway |= {"yaw": 0.25 * side * yaw, "pitch": 0.1 * pitch}
            return view_of_wall(**sway | {name: move(t) for name, move in moves.items()})

        return view

    def away_and_back(self, reach_px: float = 850) -> View:
        reach_px = self.about(reach_px)
        return self.handheld(x=lambda t: 800 + reach_px * np.sin(np.pi * t / 99) ** 2)

    def shot(self, wall: Wall, view: View | None = None, frames: int = 60, effect: Effect | None = None) -> Shot:
        view = view or self.handheld()
        for t in range(frames):
            image = blurred(film_wall(wall.picture(t) if callable(wall.picture) else wall.picture, view(t), SIZE), 0.5)
            yield LabelledFrame(effect(image, t) if effect else image, project(view(t), wall.quad), 1)

    def passer(self) -> Effect:
        """A body that fills the picture's height, and walks across it."""
        body, pace = self.photo((300, HEIGHT)) // 2, self.about(22)

        def effect(image: np.ndarray, t: int) -> np.ndarray:
            x = int(-300 + pace * (t - 5))
            left, right = np.clip([x, x + 300], 0, WIDTH)
            image[:, left:right] = body[:, left - x : right - x]
            return image

        return effect

    def light_switch(self) -> Effect:
        level = self.about(0.45)
        return lambda image, t: graded(image, 1 if t < 20 else level)

    def fade(self, wall: Wall) -> Shot:
        for t, (image, quad, _) in enumerate(self.shot(wall, frames=80)):
            level = abs(1 - 2 * ramp(t, 8, 52))
            yield LabelledFrame(graded(image, level), quad, 1 if level > 0.15 else UNCERTAIN)


def view_of_wall(x: float, y: float, roll: float, yaw: float, pitch: float, zoom: float = 0.7) -> np.ndarray:
    """From a camera aimed at (x, y), which sees a pixel of the wall there as `zoom` pixels. Angles are radians."""
    turn = rotation((pitch, yaw, roll))
    return Camera(SIZE, WIDTH, turn, np.array([x, y, 0]) - turn[2] * WIDTH / zoom).homography()


def patch(wall: np.ndarray) -> Wall:
    """A target with no outline."""
    return Wall(wall, rectangle(*TARGET))


def graded(image: np.ndarray, gain: ArrayLike, offset: ArrayLike = 0.0) -> np.ndarray:
    """The gain and the offset are numbers, or (H, W) arrays."""
    return to_bytes(image * np.asarray(gain, np.float32)[..., None] + np.asarray(offset, np.float32)[..., None])


def ramp(t: float, start: float, end: float) -> float:
    return float(np.interp(t, (start, end), (0, 1)))


def _caption(image: np.ndarray, text: str, y: int, *, boxed: bool = True) -> np.ndarray:
    font = cv2.FONT_HERSHEY_DUPLEX
    (width, height), _ = cv2.getTextSize(text, font, 0.9, 2)
    x = (WIDTH - width) // 2
    if boxed:
        cv2.rectangle(image, (x - 8, y - height - 8), (x + width + 8, y + 10), (0, 0, 0), -1)
    cv2.putText(image, text, (x, y), font, 0.9, (0, 0, 0), 5, cv2.LINE_AA)
    return cv2.putText(image, text, (x, y), font, 0.9, (255, 255, 255), 2, cv2.LINE_AA)


def _timecode(image: np.ndarray, t: int) -> np.ndarray:
    return _caption(image, f"01:00:{t // 24:02}:{t % 24:02}", 190)


def _subtitle(image: np.ndarray, t: int) -> np.ndarray:
    return _caption(image, "We left before the rain.", 270)


def _watermark(image: np.ndarray, t: int) -> np.ndarray:
    mark = _caption(np.zeros_like(image), "PROPERTY OF THE STUDIO", 150, boxed=False)
    mark = _caption(mark, "DO NOT COPY", 220, boxed=False)[..., 0] / 255
    return graded(image, 1 - 0.5 * mark, 127 * mark)


def _letterbox(image: np.ndarray, t: int) -> np.ndarray:
    image[:45] = image[-45:] = 0
    return image


def _flicker(image: np.ndarray, t: int) -> np.ndarray:
    return graded(image, 0.8 + 0.25 * np.sin(Y / 18 + 2.1 * t))


def _highlight(image: np.ndarray, t: int) -> np.ndarray:
    return graded(image, 1, 110 * np.exp(-((X - 230 - 3 * t) ** 2 + (Y - 170) ** 2) / 900))


def _focus_pull(image: np.ndarray, t: int) -> np.ndarray:
    return blurred(image, 0.1 + 6 * (1 - abs(1 - 2 * ramp(t, 5, 55))))


def _soft_start(image: np.ndarray, t: int) -> np.ndarray:
    return blurred(image, 0.1 + 5 * (1 - ramp(t, 0, 30)))


def _pan_off(b: Builder) -> Shot:
    pace = b.about(9)
    return b.shot(patch(b.textured()), b.handheld(x=lambda t: 800 + pace * t), 100)


def _push_in(b: Builder) -> Shot:
    wall = patch(b.textured())
    return b.shot(wall, b.handheld(zoom=lambda t: 0.7 * 1.025**t, x=lambda t: 800 + 0.3 * t, y=lambda t: 450), 70)


def _cut_to_another_screen(b: Builder) -> Shot:
    shots = zip(b.shot(b.screen()), b.shot(b.screen(), b.handheld(zoom=lambda t: 0.55)), strict=True)
    for t, (first, second) in enumerate(shots):
        yield first if t < 25 else LabelledFrame(second.image, np.full((4, 2), np.nan), 0)


def _tiles_fast(b: Builder) -> Shot:
    pace = b.about(20)
    return b.shot(b.repeats(TILES), b.handheld(x=lambda t: 800 + 8 * pace * np.sin(t / 8)))


def _railing_shadow(b: Builder) -> Shot:
    period = b.about(11)

    def effect(image: np.ndarray, t: int) -> np.ndarray:
        return graded(image, 1 - 0.4 * np.clip(4 * np.sin((X + 0.3 * Y - 2 * t) / period), 0, 1))

    return b.shot(patch(b.plaster()), effect=effect)


def _wide_lens(b: Builder) -> Shot:
    """Barrel distortion. The truth is where the corners really are."""
    lens = np.array([[400, 0, WIDTH / 2], [0, 400, HEIGHT / 2], [0, 0, 1]])
    distortion = np.array([b.about(-0.16), 0.02, 0, 0])
    straight = cv2.undistortPoints(np.dstack([X, Y]).reshape(-1, 1, 2), lens, distortion, P=lens).reshape(HEIGHT, -1, 2)
    (wall, quad), view = b.poster(), b.handheld(x=lambda t: 800 + 240 * np.sin(t / 15))
    wall = blurred(np.asarray(wall), 0.6)
    for t in range(60):
        image = cv2.remap(wall, project(np.linalg.inv(view(t)), straight).astype(np.float32), None, cv2.INTER_LINEAR)
        rays = np.c_[project(np.linalg.inv(lens) @ view(t), quad), np.ones(4)]
        yield LabelledFrame(image, cv2.projectPoints(rays, np.zeros(3), np.zeros(3), lens, distortion)[0][:, 0], 1)


def _held_frames(b: Builder) -> Shot:
    view = b.handheld(x=lambda t: 800 + 120 * np.sin(t / 10))
    return b.shot(b.poster(), lambda t: view(t // 3 * 3))


FAMILIES: dict[str, dict[str, Callable[[Builder], Shot]]] = {
    "reach": {
        "pan_off": _pan_off,
        "pan_back": lambda b: b.shot(patch(b.textured()), b.away_and_back(), 100),
        "screen_pans_back": lambda b: b.shot(b.screen(), b.away_and_back(), 100),
        "push_in": _push_in,
        "blank_patch": lambda b: b.shot(b.blank_patch()),
        "screen_goes_black": lambda b: b.shot(b.screen(lambda t: ramp(abs(t - 30), 12, 20))),
    },
    "identity": {
        "gallery": lambda b: b.shot(b.gallery(650, 1050, 1450, 1850), b.handheld(x=lambda t: 900 + 10 * t), 90),
        "other_poster": lambda b: b.shot(b.gallery(650, 1500), b.away_and_back(), 100),
        "other_tag": lambda b: b.shot(b.tags(), b.away_and_back(), 100),
        "cut_to_another_screen": _cut_to_another_screen,
    },
    "repeats": {
        "tiles_fast": _tiles_fast,
        "tiles_away": lambda b: b.shot(b.repeats(TILES), b.away_and_back(700), 100),
        "bricks_away": lambda b: b.shot(b.repeats(BRICKS), b.away_and_back(700), 100),
        "windows_away": lambda b: b.shot(b.repeats(WINDOWS), b.away_and_back(700), 100),
        "tiles_passer": lambda b: b.shot(b.repeats(TILES), effect=b.passer()),
        "windows_passer": lambda b: b.shot(b.repeats(WINDOWS), effect=b.passer()),
    },
    "burn_ins": {
        "timecode": lambda b: b.shot(Wall(b.plaster(), rectangle(680, 390, 240, 120)), effect=_timecode),
        "watermark": lambda b: b.shot(patch(b.plaster()), effect=_watermark),
        "screen_subtitles": lambda b: b.shot(b.screen(), effect=_subtitle),
        "sheet_letterbox": lambda b: b.shot(b.sheet(), b.handheld(y=lambda t: 450 + 2.5 * t), effect=_letterbox),
    },
    "light": {
        "sheet_light_switch": lambda b: b.shot(b.sheet(), effect=b.light_switch()),
        "screen_light_switch": lambda b: b.shot(b.screen(), effect=b.light_switch()),
        "sheet_flicker": lambda b: b.shot(b.sheet(), effect=_flicker),
        "sheet_fade": lambda b: b.fade(b.sheet()),
        "poster_fade": lambda b: b.fade(b.poster()),
        "railing_shadow": _railing_shadow,
        "moving_highlight": lambda b: b.shot(patch(b.plaster()), effect=_highlight),
    },
    "optics": {
        "sheet_focus_pull": lambda b: b.shot(b.sheet(), effect=_focus_pull),
        "screen_focus_pull": lambda b: b.shot(b.screen(), effect=_focus_pull),
        "starts_soft": lambda b: b.shot(b.poster(), effect=_soft_start),
        "wide_lens": _wide_lens,
        "held_frames": _held_frames,
    },
}
SHOTS = {name: shot for family in FAMILIES.values() for name, shot in family.items()}


def wall_shot(kind: str, photos: Photos, seed: int) -> Shot:
    """One of SHOTS, at SIZE."""
    rng = scene_rng(kind, seed)
    for image, quad, visible in SHOTS[kind](Builder(photos, rng)):
        grain = GRAIN_LEVELS * rng.standard_normal(SIZE[::-1], np.float32)
        yield LabelledFrame(graded(image, 1, grain + 0.5), quad, visible)
