"""Eighteen kinds of hand-held shot of a card, a screen, a mirror or a box, in a room lined with photographs.

They have parallax, glare, motion blur, grain and changing exposure. Time `t` runs from 0 to 1 over a clip, so more
frames make the same move slower. The target is about one unit wide, and lies in the plane z = 0. Needs SciPy.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np
from scipy.interpolate import PchipInterpolator  # type: ignore[import-untyped]

from planetrack.demo.film import (
    SQUARE,
    Camera,
    LabelledFrame,
    Size,
    blurred,
    coverage,
    paint,
    project,
    rotation,
    square_from_texels,
    to_bytes,
)
from planetrack.demo.photos import Photos, scene_rng

FAMILIES = {
    "textured": (
        *("scale", "rotation", "perspective", "blur", "occlusion"),
        *("out_of_view", "unconstrained", "inner", "round"),
    ),
    "hard": ("screen", "screen_covered", "screen_return", "mirror", "glass", "blank", "box", "twin", "turned"),
}
CRF = 23
ROOM_RADIUS = 9.0
TEXELS_PER_UNIT = 600
FOCAL_PER_WIDTH = 0.86
GRAIN_LEVELS = 2.5
# The first quad misses the real corners by up to this, as clicks do. The truth follows the clicked points.
CLICK_ERROR_PX = 1.5
X_AXIS, Y_AXIS, Z_AXIS = np.eye(3)

Curve = Callable[[float], float]
Shift = Callable[[float], np.ndarray]
Texture = Callable[[float, Camera], np.ndarray]  # Gives RGBA, not premultiplied.
# Curves by name. In degrees: yaw and pitch about the target, and the camera's own pan, tilt, roll, shake_x and shake_y.
# In octaves: zoom, which is the distance, and optical, which is the focal length. `lens` multiplies both.
CameraPath = dict[str, Curve]


@dataclass
class Card:
    """A one-sided rectangle, with a corner at `origin` and the sides `u` and `v`."""

    texture: Texture
    origin: np.ndarray
    u: np.ndarray
    v: np.ndarray
    shift: Shift | None = None
    occludes: bool = False

    @classmethod
    def upright(cls, texture: Texture, width: float, height: float, z: float = 0, shift: Shift | None = None) -> "Card":
        return cls(texture, np.array([-width / 2, -height / 2, z]), width * X_AXIS, height * Y_AXIS, shift, z < 0)

    def homography(self, t: float, camera: Camera) -> np.ndarray:
        """The picture from SQUARE."""
        return camera.homography(self.origin + (self.shift(t) if self.shift else 0), self.u, self.v)


@dataclass
class Room:
    panorama: np.ndarray  # Equirectangular RGB, on a sphere about the target.
    target: Card
    cards: list[Card]  # From back to front, with the target.
    path: CameraPath
    shutter: float = 0.35  # As a share of a frame.
    region: np.ndarray = field(default_factory=SQUARE.copy)  # The quad, in the target's SQUARE.

    def camera(self, t: float, size: Size) -> Camera:
        at = {"lens": 1.0, "optical": 0.0} | {name: curve(t) for name, curve in self.path.items()}
        orbit = rotation(*np.radians([at["yaw"] * Y_AXIS, -at["pitch"] * X_AXIS]))
        # A longer lens stands further back and turns less.
        pan, tilt = (at["pan"] + at["shake_x"]) / at["lens"], (at["tilt"] + at["shake_y"]) / at["lens"]
        aim = rotation(*np.radians([pan * Y_AXIS, tilt * X_AXIS, at["roll"] * Z_AXIS]))
        focal_px = FOCAL_PER_WIDTH * size[0] * at["lens"] * 2 ** at["optical"]
        distance = min(2.7 * at["lens"] * 2 ** at["zoom"], ROOM_RADIUS - 0.5)
        return Camera(size, focal_px, (orbit @ aim).T, orbit @ (-distance * Z_AXIS))

    def image(self, t: float, textures: list[np.ndarray], size: Size) -> np.ndarray:
        """A sharp picture of one instant."""
        camera = self.camera(t, size)
        pixels = np.dstack([_grid(160, 90) * size - 0.5, np.ones((90, 160))])
        rays = pixels @ (camera.rotation.T @ np.linalg.inv(camera.matrix)).T
        canvas = _panorama_view(self.panorama, camera.position, rays, size)
        for card, texture in zip(self.cards, textures, strict=True):
            if placed := _placed(texture, card.homography(t, camera)):
                paint(canvas, *placed)
        return canvas

    def visible(self, t: float, textures: list[np.ndarray], size: Size) -> float:
        """The share of a grid of points on the quad that is in the picture and behind no occluder."""
        camera, hidden = self.camera(t, size), np.zeros(size[::-1], bool)
        for card, texture in zip(self.cards, textures, strict=True):
            if card.occludes and (placed := _placed(texture, card.homography(t, camera))):
                hidden |= coverage(*placed, size)
        points = self.region[0] + _grid(25, 25).reshape(-1, 2) * (self.region[2] - self.region[0])
        plane = self.target.homography(t, camera)
        pixels = np.round(project(plane, points)).astype(int)
        inside = ((pixels >= 0) & (pixels < size)).all(axis=1) & (points @ plane[2, :2] + plane[2, 2] > 0)
        return float((~hidden[pixels[inside, 1], pixels[inside, 0]]).sum() / len(points))


def room_shot(
    kind: str, photos: Photos, seed: int, *, frames: int = 120, size: Size = (1280, 720), varied: bool = False
) -> Iterator[LabelledFrame]:
    """One of the kinds in FAMILIES. `varied` also draws the lens, a slow optical zoom and the starting angle."""
    builder = _Builder(photos, rng := scene_rng(kind, seed))
    room = builder.build(kind)
    if varied:
        room.path = builder.varied(room.path)

    def plane(t: float) -> np.ndarray:
        return room.target.homography(t, room.camera(t, size))

    clicks = project(plane(0), room.region) + rng.uniform(-CLICK_ERROR_PX, CLICK_ERROR_PX, (4, 2))
    corners = project(np.linalg.inv(plane(0)), clicks)
    gain_rate, gain_phase = rng.uniform(4, 9), rng.uniform(0, 6)
    grain = GRAIN_LEVELS * rng.standard_normal((size[1] + 64, size[0] + 64, 3), np.float32)
    for t in np.linspace(0, 1, frames):
        half = room.shutter / (frames - 1) / 2 if t else 0  # The first frame is sharp.
        blur_px = np.abs(project(plane(t + half), corners) - project(plane(t - half), corners)).max()
        steps = 2 * int(np.clip(blur_px / 2, 0, 6)) + 1
        textures = [card.texture(t, room.camera(t, size)) for card in room.cards]
        total = np.zeros((*size[::-1], 3), np.float32)
        for step in range(steps):
            cv2.accumulate(room.image(t + half * (2 * step + 1 - steps) / steps, textures, size), total)
        gain, (top, left) = 1 + 0.14 * np.sin(gain_rate * t + gain_phase), rng.integers(64, size=2)
        image = blurred(total, 0.6) * np.float32(gain / steps) + grain[top : top + size[1], left : left + size[0]]
        yield LabelledFrame(to_bytes(image), project(plane(t), corners), room.visible(t, textures, size))


class _Builder:
    """Draws one room's photographs, objects and camera path from a random generator."""

    def __init__(self, photos: Photos, rng: np.random.Generator) -> None:
        self.rng, self.photos, self.order = rng, photos, rng.permutation(len(photos))
        self.side = float(rng.choice([-1, 1]))

    def build(self, kind: str) -> Room:
        keys, sided, handheld, panorama = self.keys, self.sided_keys, self.handheld, self.panorama()
        poster = Card.upright(self.glossy(self.photo(800, 600), 55), 1.0, 0.75)
        room = Room(panorama, poster, [poster], handheld())
        orbit = {"yaw": sided(0, 38, 8, -42, -5), "pitch": keys(0, -14, 18, 0), "roll": sided(0, 22, -14)}

        def use(texture: Texture, width: float, height: float, *behind: Card) -> None:
            room.target = Card.upright(texture, width, height)
            room.cards = [*behind, room.target]

        if kind.startswith("screen"):
            use(self.programme(), 1.1, 0.6875, self.bezel(1.1, 0.6875, 0.04, 28))
        match kind:
            case "scale":
                room.path = handheld(zoom=keys(0, 1.5, 0.2, -0.75, 0.1))
            case "rotation":
                room.path = handheld(roll=sided(0, 170, 380, 150))
            case "perspective":
                room.path = handheld(yaw=sided(0, 66, 0, -64), pitch=keys(0, -25, 35, 0))
            case "blur":
                room.path, room.shutter = handheld(4.5), 0.8
            case "occlusion":
                room.cards.append(self.board(-2, -0.5, -0.3, 0.6, 2, 2, 2))
                room.cards.append(self.hand(2, 2, 2, 1, 0.2, -0.2, 0.3, y=0.1))
            case "out_of_view":
                room.path = handheld(pan=self.away(), yaw=sided(0, 0, 35, 30), roll=keys(0, 5, -50, -45))
            case "unconstrained":
                pan, zoom = keys(0, 8, -10, 60, 60, 0, -20, 0), keys(0, 0.8, -0.3, 0.5)
                room.path, room.shutter = handheld(1.3, pan=pan, zoom=zoom, **orbit), 0.6
                room.cards.append(self.hand(2, 0.3, -0.4, -2, -2, -2))
            case "inner":  # A patch of a larger surface, which has no outline.
                use(self.glossy(self.photo(1400, 1050), 55), 2.2, 1.65)
                room.region, room.path = 0.3 + 0.4 * SQUARE, handheld(0.35, pan=self.away(), **orbit)
            case "round":  # The four corners lie on a disc's rim.
                disc = self.photo(700, 700)
                disc[..., 3] = _rounded_alpha(700, 700, 349)
                use(self.glossy(disc, 55), 0.95, 0.95)
                room.region, room.path = 0.1465 + 0.707 * SQUARE, handheld(0.35, pan=self.away(), **orbit)
            case "screen":
                room.path = handheld(0.7, zoom=keys(0, 0.5, -0.2, 0.2), **orbit)
            case "screen_covered":  # A straight edge leaves a smaller quad showing.
                room.cards.append(self.board(-2, -0.7, -0.55, -0.7, -2, -2, -2))
                room.cards.append(self.hand(2, 2, 2, 1, 0.35, 0.1, 0.4, y=0.2))
            case "screen_return":
                pan, yaw = self.away(), sided(0, 0, 32, 28)
                room.path = handheld(pan=pan, yaw=yaw, roll=keys(0, 0, 22, 18), zoom=keys(0, 0, 0.35))
            case "mirror":
                use(_reflection(panorama, 0.7, 0.95, 255), 0.7, 0.95, self.bezel(0.7, 0.95, 0.025, 70))
                room.path = handheld(0.35, zoom=keys(0.1, 0.5, 0.1), **orbit)
            case "glass":
                use(_reflection(panorama, 1.0, 0.75, 70), 1.0, 0.75, self.bezel(1.0, 0.75, 0.02, 190, hollow=True))
                room.path = handheld(0.35, **orbit)
            case "blank":
                paper = np.full((600, 800, 4), (*self.rng.integers(185, 215, 3)[::-1], 255), np.uint8)
                use(self.glossy(paper, 45), 1.0, 0.75)
                room.path = handheld(0.7, pan=sided(0, 5, 28, 5, -8, 0), **orbit)
                room.cards.append(self.hand(2, 2, 2, 0.8, 0.3, -0.3, -1, y=0.25))
            case "box":  # A plain face of a box whose other faces look alike.
                room.cards = self.box()
                room.target = room.cards[-1]
                room.path = handheld(yaw=sided(0, 52, 5, -50), pitch=keys(8, 32, 12, 30), pan=self.away())
            case "twin":  # An identical poster hangs beside the target.
                room.cards.insert(0, Card.upright(poster.texture, 1.0, 0.75, 0, lambda t: 1.15 * self.side * X_AXIS))
                room.path = handheld(0.8, pan=self.away(), zoom=keys(0.2, 0.3))
            case "turned":  # A faint square returns turned, so only its picture tells the corners apart.
                faint = blurred(self.photo(640, 640), 16)
                faint[..., :3] = faint[..., :3] * 0.4 + 120
                use(self.glossy(faint, 40), 0.8, 0.8)
                turn = float(self.rng.choice([95, 180]))
                room.path = handheld(pan=self.away(), roll=sided(0, 0, 0, turn / 2, turn, turn, turn, turn))
            case _:
                raise ValueError(f"there is no room shot {kind!r}")
        return room

    def keys(self, *values: float) -> Curve:
        """A smooth curve through evenly spaced values, each varied a little."""
        varied = np.array(values) * self.rng.uniform(0.88, 1.12, len(values))
        curve = PchipInterpolator(np.linspace(0, 1, len(values)), varied)
        return lambda t: float(curve(np.clip(t, 0, 1)))

    def sided_keys(self, *values: float) -> Curve:
        """The same, mirrored for half of the seeds."""
        return self.keys(*self.side * np.array(values))

    def wobble(self, size: float, slowest: float, fastest: float) -> Curve:
        """A sum of sines, whose rates are in cycles a clip."""
        rates, phases = self.rng.uniform(slowest, fastest, 5) * 2 * np.pi, self.rng.uniform(0, 2 * np.pi, 5)
        return lambda t: size * float(np.sin(rates * t + phases).sum()) / 1.6

    def handheld(self, shake_deg: float = 0.35, **moves: Curve) -> CameraPath:
        sway = {"yaw": 10, "pitch": 6, "roll": 5, "pan": 3, "tilt": 1.5, "zoom": 0.08}
        path = {name: self.wobble(size, 0.2, 1.1) for name, size in sway.items()} | moves
        return path | {name: self.wobble(shake_deg, 4, 14) for name in ("shake_x", "shake_y")}

    def away(self) -> Curve:
        """A pan that loses the target and returns."""
        return self.sided_keys(0, 4, 62, 64, 60, 6, 0, -4)

    def varied(self, path: CameraPath) -> CameraPath:
        def starting_off(curve: Curve, offset_deg: float) -> Curve:
            return lambda t: curve(t) + offset_deg * max(1 - 3 * t, 0) ** 2

        lens = 2 ** self.rng.uniform(-0.35, 0.8)
        path = path | {"lens": lambda t: lens, "optical": self.wobble(0.1 * int(self.rng.integers(2)), 0.2, 0.8)}
        offsets = {"yaw": 25, "pitch": 18, "roll": 20}
        return path | {name: starting_off(path[name], self.rng.uniform(-most, most)) for name, most in offsets.items()}

    def photo(self, width: int, height: int) -> np.ndarray:
        """The next photograph as RGBA, cropped to fill this size."""
        image, self.order = self.photos[self.order[0]], np.roll(self.order, -1)
        scale = max(width / image.shape[1], height / image.shape[0]) * 1.01
        image = cv2.resize(image, None, None, scale, scale, cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
        top, left = (image.shape[0] - height) // 2, (image.shape[1] - width) // 2
        return cv2.cvtColor(image[top : top + height, left : left + width], cv2.COLOR_RGB2RGBA)

    def panorama(self) -> np.ndarray:
        rows = [np.hstack([self.photo(1536, 1024)[..., :3] for _ in range(4)]) for _ in range(3)]
        return np.roll(np.vstack(rows), int(self.rng.integers(1536)), axis=1)

    def glossy(self, image: np.ndarray, levels: float) -> Texture:
        """With a highlight that slides over it as the camera moves."""
        places = np.dstack(np.meshgrid(np.linspace(-1, 1, 48), np.linspace(-1, 1, 36)))
        spot = self.rng.uniform(-0.6, 0.6, 2)

        def texture(t: float, camera: Camera) -> np.ndarray:
            light = to_bytes(levels * np.exp(-np.square(places - spot - 0.9 * camera.position[:2]).sum(2) / 0.22))
            return cv2.add(image, cv2.resize(np.dstack([light, light, light, 0 * light]), image.shape[1::-1]))

        return texture

    def slide(self, xs: tuple[float, ...], y: float = 0.0) -> Shift:
        x = self.sided_keys(*xs)
        return lambda t: np.array([x(t), y, 0.0])

    def hand(self, *xs: float, y: float = 0.0) -> Card:
        shift, alpha = self.slide(xs, y), np.zeros((640, 480), np.uint8)
        cv2.ellipse(alpha, (240, 330), (125, 130), 0, 0, 360, 255, -1)
        cv2.line(alpha, (240, 400), (260, 640), 255, 170)
        for finger, length in enumerate([200, 270, 290, 265, 190]):
            angle = np.radians(-44 + 21 * finger + self.rng.uniform(-4, 4))
            cv2.line(alpha, (240, 330), (int(240 + length * np.sin(angle)), int(330 - length * np.cos(angle))), 255, 52)
        shade = 0.45 + 0.55 * blurred(alpha, 14)[..., None] / 255
        skin = to_bytes(np.array([190, 135, 105]) * self.rng.uniform(0.6, 1.15) * shade)
        return Card.upright(_still(np.dstack([skin, blurred(alpha, 2.5)])), 0.6, 0.8, -0.4, shift)

    def board(self, *xs: float) -> Card:
        return Card.upright(_still(self.photo(500, 800)), 0.8, 1.4, -0.35, self.slide(xs))

    def programme(self) -> Texture:
        """What a television shows: four panning, zooming shots with cuts between them."""
        shots = [(self.photo(1100, 760), self.rng.uniform(-1, 1, 3)) for _ in range(4)]
        alpha = _rounded_alpha(800, 500, 14)

        def texture(t: float, camera: Camera) -> np.ndarray:
            index, progress = divmod(np.clip(t, 0, 0.999) * len(shots), 1)
            image, speeds = shots[int(index)]
            x, y, zoom = (0, 0, 1) + speeds * (190, 130, 0.25) * (progress - 0.5)
            move = np.array([[zoom, 0, 550 - 400 * zoom + x], [0, zoom, 380 - 250 * zoom + y]])
            shown = cv2.warpAffine(image, move, (800, 500), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
            shown[..., 3] = alpha
            return shown

        return texture

    def bezel(self, width: float, height: float, rim: float, grey: int, *, hollow: bool = False) -> Card:
        width, height = width + 2 * rim, height + 2 * rim
        columns, rows, border = (int(length * TEXELS_PER_UNIT) for length in (width, height, rim))
        image = np.dstack([np.full((rows, columns, 3), grey, np.uint8), _rounded_alpha(columns, rows, border)])
        if hollow:
            image[border:-border, border:-border, 3] = 0
        return Card.upright(self.glossy(image, 35), width, height)

    def box(self) -> list[Card]:
        """Its four sides, and then its front."""

        def cardboard(light: float) -> Texture:
            colour = np.array([180, 140, 95]) * light + blurred(self.rng.normal(0, 22, (480, 640)), 2.5)[..., None]
            return _still(cv2.cvtColor(to_bytes(colour), cv2.COLOR_RGB2RGBA))

        front = Card.upright(cardboard(1.0), 0.9, 0.65)
        corner, u, v, depth = front.origin, front.u, front.v, 0.6 * Z_AXIS
        sides = [Card(cardboard(0.86), corner + depth, -depth, v), Card(cardboard(0.88), corner + u, depth, v)]
        return [
            *sides,
            Card(cardboard(1.12), corner + depth, u, -depth),
            Card(cardboard(0.7), corner + v, u, depth),
            front,
        ]


def _still(image: np.ndarray) -> Texture:
    return lambda t, camera: image


def _reflection(panorama: np.ndarray, width: float, height: float, alpha: int) -> Texture:
    points = np.dstack([(_grid(120, 120) - 0.5) * (width, height), np.zeros((120, 120))])
    size = int(width * TEXELS_PER_UNIT), int(height * TEXELS_PER_UNIT)

    def texture(t: float, camera: Camera) -> np.ndarray:
        image = _panorama_view(panorama, points, (points - camera.position) * [1, 1, -1], size)
        return np.dstack([image, np.full(image.shape[:2], alpha, np.uint8)])

    return texture


def _grid(across: int, down: int) -> np.ndarray:
    """(down, across, 2) centres of equal cells of SQUARE."""
    return (np.dstack(np.meshgrid(np.arange(across), np.arange(down))) + 0.5) / (across, down)


def _rounded_alpha(width: int, height: int, radius: int) -> np.ndarray:
    size = np.array([width, height])
    beyond = np.maximum(np.abs(_grid(width, height) - 0.5) * size - (size / 2 - radius), 0)
    return to_bytes(255 * (radius + 0.5 - np.linalg.norm(beyond, axis=2)))


def _panorama_view(panorama: np.ndarray, start: np.ndarray, rays: np.ndarray, size: Size) -> np.ndarray:
    """What a coarse (rows, columns, 3) grid of rays meets on the room's sphere, as a picture of this size."""
    rays = rays / np.linalg.norm(rays, axis=-1, keepdims=True)
    along = (start * rays).sum(-1)
    hit = start + rays * (np.sqrt(along**2 - (start * start).sum(-1) + ROOM_RADIUS**2) - along)[..., None]
    longitude = np.arctan2(hit[..., 0], hit[..., 2])
    # Unwrapped about the middle ray, so that the grid can be interpolated across the seam.
    middle = longitude[longitude.shape[0] // 2, longitude.shape[1] // 2]
    longitude = (longitude - middle + np.pi) % (2 * np.pi) - np.pi + middle
    latitude = np.arcsin(np.clip(hit[..., 1] / ROOM_RADIUS, -1, 1))
    texels = (np.dstack([longitude / 2, latitude]) / np.pi + 0.5) * panorama.shape[1::-1]
    places = cv2.resize(texels.astype(np.float32), size)
    return cv2.remap(panorama, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def _placed(texture: np.ndarray, picture_from_square: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """A card's premultiplied texture, shrunk so as not to alias, and its homography. None if it cannot be seen."""
    depths = SQUARE @ picture_from_square[2, :2] + picture_from_square[2, 2]
    if np.linalg.det(picture_from_square) <= 0 or depths.min() < 0.05:
        return None
    quad = project(picture_from_square, SQUARE)
    sides_px = np.linalg.norm(quad - np.roll(quad, -1, axis=0), axis=1).reshape(2, 2).max(axis=0)
    size = np.clip(1.3 * sides_px, 8, texture.shape[1::-1]).astype(int).tolist()
    shrunk = cv2.cvtColor(cv2.resize(texture, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGBA2mRGBA)
    return shrunk, picture_from_square @ square_from_texels(shrunk)
