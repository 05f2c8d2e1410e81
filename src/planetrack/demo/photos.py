"""The pictures that the benchmarks' scenes are made of: any folder of photographs, or drawings where there is none."""

import zlib
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from planetrack.demo.film import to_bytes
from planetrack.demo.pictures import DAY, SUNSET, collage, landscape
from planetrack.support.errors import InputError

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp")
MAX_SIDE_PX = 1536
DRAWINGS, DRAWING_SIZE = 32, (768, 512)


class Photos:
    """A sequence of (H, W, 3) uint8 RGB pictures, in order of file name."""

    def __init__(self, folder: Path | None = None) -> None:
        self._paths = sorted(path for path in folder.glob("*") if path.suffix.lower() in SUFFIXES) if folder else []
        if folder and not self._paths:
            raise InputError(f"{folder} holds no photographs ({', '.join(SUFFIXES)})")

    def __len__(self) -> int:
        return len(self._paths) or DRAWINGS

    def __getitem__(self, index: int) -> np.ndarray:
        if not self._paths:
            return _drawing(range(DRAWINGS)[index])
        data = np.fromfile(path := self._paths[index], np.uint8)
        if (image := cv2.imdecode(data, cv2.IMREAD_COLOR) if data.size else None) is None:
            raise InputError(f"cannot read the photograph {path}")
        if (scale := MAX_SIDE_PX / max(image.shape)) < 1:
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)

    @cached_property
    def detailed(self) -> list[int]:
        """The indexes of the quarter that have the most detail all over, so that any part of one can be tracked."""
        ranked = np.argsort([-_least_detail(self[index]) for index in range(len(self))])
        return sorted(ranked[: max(len(self) // 4, 1)].tolist())


def scene_rng(name: str, seed: int) -> np.random.Generator:
    """Each scene has its own random numbers, so adding one changes no other."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def _least_detail(image: np.ndarray) -> float:
    """The lower quartile, over 8 x 8 blocks, of the mean absolute Laplacian in grey levels."""
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (256, 256), interpolation=cv2.INTER_AREA)
    blocks = cv2.resize(np.abs(cv2.Laplacian(grey, cv2.CV_32F)), (8, 8), interpolation=cv2.INTER_AREA)
    return float(np.percentile(blocks, 25))


def _drawing(index: int) -> np.ndarray:
    """A collage or, one time in four, a landscape, mottled at three scales as real surfaces are."""
    rng, colours = np.random.default_rng(index), DAY if index % 8 else SUNSET
    image = collage(rng, DRAWING_SIZE) if index % 4 else landscape(index, 0, DRAWING_SIZE, colours)
    noise = (rng.standard_normal((2 * cells, 3 * cells), np.float32) for cells in (4, 24, 110))
    mottle = np.sum([cv2.resize(each, DRAWING_SIZE, interpolation=cv2.INTER_CUBIC) for each in noise], axis=0)
    return to_bytes(image * (0.85 + rng.uniform(0.02, 0.09) * mottle[..., None]))
