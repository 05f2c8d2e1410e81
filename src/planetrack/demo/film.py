"""A pinhole camera, compositing, and a clip's files. Images are RGB, with integers at pixel centres."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from planetrack.render.writers.movie import write_movie
from planetrack.support.outputs import atomic_output, make_folder

RATE = 30
SQUARE = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])

Size = tuple[int, int]  # Width and height.
Window = tuple[slice, slice]


class LabelledFrame(NamedTuple):
    image: np.ndarray  # (H, W, 3) uint8.
    quad: np.ndarray  # (4, 2); NaN where the target is not in the shot.
    visible: float  # The share of the target that shows.


@dataclass(frozen=True, eq=False)
class Camera:
    """The world has x right, y down and z away from an unturned camera."""

    size: Size
    focal_px: float
    rotation: np.ndarray  # (3, 3), camera from world.
    position: np.ndarray  # (3,).

    @property
    def matrix(self) -> np.ndarray:
        centre_x, centre_y = (np.array(self.size) - 1) / 2
        return np.array([[self.focal_px, 0, centre_x], [0, self.focal_px, centre_y], [0, 0, 1]])

    @property
    def projection(self) -> np.ndarray:
        """(3, 4), from the world to the picture."""
        return self.matrix @ self.rotation @ np.column_stack([np.eye(3), -self.position])

    def homography(
        self, origin: ArrayLike = (0, 0, 0), u: ArrayLike = (1, 0, 0), v: ArrayLike = (0, 1, 0)
    ) -> np.ndarray:
        """The picture from the plane whose point (x, y) is at origin + x u + y v. The default is the plane z = 0."""
        return self.projection @ np.vstack([np.array([u, v, origin]).T, [0, 0, 1]])


def rotation(*turns_rad: ArrayLike) -> np.ndarray:
    """The product of rotations, each given as its axis times its angle."""
    return reduce(np.matmul, (cv2.Rodrigues(np.array(turn, float))[0] for turn in turns_rad))


def project(homography: np.ndarray, points: ArrayLike) -> np.ndarray:
    """Map (..., 2) points."""
    points = np.asarray(points, float)
    return cv2.perspectiveTransform(points.reshape(1, -1, 2), homography).reshape(points.shape)


def scaling(scale: ArrayLike, shift: ArrayLike = 0.0) -> np.ndarray:
    """The homography that takes a point to point * scale + shift."""
    homography = np.diag([*np.broadcast_to(scale, 2), 1.0])
    homography[:2, 2] = shift
    return homography


def rectangle(left: float, top: float, width: float, height: float) -> np.ndarray:
    """The (4, 2) quad on the outer edges of these pixels."""
    return SQUARE * (width, height) + (left - 0.5, top - 0.5)


def square_from_texels(texture: np.ndarray) -> np.ndarray:
    """The homography that takes a texture's outer edges to SQUARE."""
    texel = 1 / np.array(texture.shape[1::-1])
    return scaling(texel, texel / 2)


def warp_layer(texture: np.ndarray, picture_from_texel: np.ndarray, size: Size) -> tuple[Window, np.ndarray]:
    """The part of a picture that a premultiplied RGBA texture may touch, and the texture's pixels there."""
    low, high = np.zeros(2, int), np.array(size)
    corners = rectangle(-1, -1, texture.shape[1] + 2, texture.shape[0] + 2)
    if (corners @ picture_from_texel[2, :2] + picture_from_texel[2, 2]).min() > 0:  # Wholly in front of the camera.
        seen = project(picture_from_texel, corners)
        low, high = np.clip([seen.min(0) - 1, seen.max(0) + 2], 0, size).astype(int)
    window = slice(low[1], high[1]), slice(low[0], high[0])
    if (low == high).any():
        return window, np.zeros((*(high - low)[::-1], 4), texture.dtype)
    return window, cv2.warpPerspective(texture, scaling(1, -low) @ picture_from_texel, (high - low).tolist())


def paint(canvas: np.ndarray, texture: np.ndarray, picture_from_texel: np.ndarray) -> None:
    """Lay a premultiplied RGBA texture over an RGB canvas. Both are uint8, or float32 from 0 to 255."""
    window, layer = warp_layer(texture, picture_from_texel, (canvas.shape[1], canvas.shape[0]))
    if layer.size:
        behind = cv2.multiply(canvas[window], cv2.merge([255 - layer[..., 3]] * 3), scale=1 / 255)
        canvas[window] = cv2.add(behind, cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB))


def coverage(texture: np.ndarray, picture_from_texel: np.ndarray, size: Size) -> np.ndarray:
    """(H, W) booleans: the pixels that an RGBA texture covers by over half."""
    mask = np.zeros(size[::-1], bool)
    window, layer = warp_layer(texture, picture_from_texel, size)
    mask[window] = layer[..., 3] > 127
    return mask


def film_wall(wall: np.ndarray, picture_from_wall: np.ndarray, size: Size, flags: int = cv2.INTER_LINEAR) -> np.ndarray:
    """A view of a wall that is mirrored beyond its edges."""
    return cv2.warpPerspective(wall, picture_from_wall, size, flags=flags, borderMode=cv2.BORDER_REFLECT)


def blurred(image: np.ndarray, sigma_px: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma_px)


def to_bytes(levels: np.ndarray) -> np.ndarray:
    """Clipped, and rounded down."""
    return np.clip(levels, 0, 255).astype(np.uint8)


def write_video(path: Path, images: Iterable[np.ndarray], crf: int = 16, preset: str = "veryfast") -> None:
    """As H.264, at RATE frames a second."""
    first = next(images := iter(images))
    frames, size = ((image, None) for image in chain([first], images)), (first.shape[1], first.shape[0])
    with atomic_output(path, sole=True) as scratch:
        write_movie(scratch, frames, size=size, rate=Fraction(RATE), h264={"crf": str(crf), "preset": preset})


def write_clip(folder: Path, frames: Iterable[LabelledFrame], crf: int = 16) -> None:
    """Write `video.mp4`, `truth.txt` and `visible.txt`, as `planetrack eval` reads them."""
    rows = []

    def images() -> Iterator[np.ndarray]:
        for image, quad, visible in frames:
            rows.append([*quad.flat, visible])
            yield image

    make_folder(folder)
    write_video(folder / "video.mp4", images(), crf)
    for name, columns in (("visible.txt", np.s_[8:]), ("truth.txt", np.s_[:8])):
        with atomic_output(folder / name) as scratch:
            np.savetxt(scratch, np.array(rows)[:, columns], "%.3f")
