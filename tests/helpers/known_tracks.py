"""Tracks with known quads over plain footage, and an insert of blobs whose centres can be measured."""

from pathlib import Path

import numpy as np

from media import write_images
from planetrack import Footage, Result, Status, Track
from planetrack.demo.film import project
from planetrack.geometry.lens import undistorted
from planetrack.trackers.base import LOST, Estimate
from shots import from_square

SIZE = (320, 200)
QUAD = np.array([[61.3, 40.6], [250.2, 52.1], [238.7, 165.4], [70.9, 150.8]])
MOVE = np.array([[3.3, 1.2], [1.1, 4.7], [2.4, -3.9], [4.6, 2.2]])
# In the insert, from 0 to 1. No turn or mirroring of the insert maps them onto one another.
BLOBS = np.array([[0.15, 0.2], [0.8, 0.3], [0.7, 0.8], [0.3, 0.65]])


def track_of(footage: Path, quads, *, first: int | None = None, name: str = "plane1", **fields) -> Track:
    """A quad of None is a lost frame."""
    with Footage(footage) as opened:
        info, times = opened.info, opened.times()
    first, lens = info.first_frame if first is None else first, fields.get("lens")
    reference = next(index for index, quad in enumerate(quads) if quad is not None)
    results = [
        Result.from_estimate(
            LOST if quad is None else Estimate(Status.TRACKED, undistorted(lens, quad), 1.0),
            undistorted(lens, quads[reference]),
            frame,
            None if times is None else times[frame],
            size=info.size,
            lens=lens,
        )
        for frame, quad in enumerate(quads, first)
    ]
    keys = {first + reference: quads[reference]}
    return Track(
        name=name,
        footage=info,
        settings={},
        reference_frame=first + reference,
        keys=keys,
        results=(*results,),
        **fields,
    )


def sequence(folder: Path, images, first: int = 1001, suffix: str = ".png") -> Path:
    return write_images(folder, {f"shot.{number:04}{suffix}": image for number, image in enumerate(images, first)})


def black(count: int, size: tuple[int, int] = SIZE) -> list[np.ndarray]:
    return [np.zeros((*size[::-1], 3), np.uint8)] * count


def blobs_at(centres: np.ndarray, size: tuple[int, int], sigma_px: float) -> np.ndarray:
    pixels = np.stack(np.meshgrid(*map(np.arange, size)), -1)
    glow = sum(np.exp(-np.square(pixels - centre).sum(-1) / (2 * sigma_px**2)) for centre in centres)
    return np.dstack([np.rint(250 * glow).astype(np.uint8)] * 3)


def blob_insert(folder: Path, size: tuple[int, int] = (300, 180)) -> Path:
    return write_images(folder, {"insert_v2.png": blobs_at(BLOBS * size - 0.5, size, size[0] / 110)}) / "insert_v2.png"


def blobs_on(quad: np.ndarray) -> np.ndarray:
    return project(from_square(quad), BLOBS)


def blob_error(image: np.ndarray, expected: np.ndarray, reach_px: int = 10) -> float:
    """The furthest that a blob's centroid lies from its place."""
    errors = []
    for place in expected:
        left, top = np.rint(place).astype(int) - reach_px
        patch = image[top : top + 2 * reach_px + 1, left : left + 2 * reach_px + 1, 1].astype(float)
        assert patch.max() > 0, f"no blob at {place}"
        rows, columns = np.indices(patch.shape)
        centroid = np.array([(patch * columns).sum(), (patch * rows).sum()]) / patch.sum() + (left, top)
        errors.append(np.linalg.norm(centroid - place))
    return max(errors)
