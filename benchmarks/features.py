"""Time each way of controlling a track, as a whole process.

    python benchmarks/features.py CLIP [--scale 3] [--repeat 10] [--only plain,planes] [--work FOLDER]

CLIP is a folder with video.mp4 and truth.txt (x1 y1 .. x4 y4 a frame), of a textured target that stays in view. It is
enlarged by --scale, and played there and back until it is --repeat times as long. Needs Linux or macOS.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from harness import cost_of

from planetrack import Footage, Lens, load_tracks
from planetrack.geometry.homography import UNIT_SQUARE, homography_between, quad_from_square, resizing, warp_points
from planetrack.geometry.picture import picture_edges

BARREL = (-0.45, 0.2, 0.001, -0.001, -0.03)
FOCAL_PER_WIDTH = 0.86
L_SHAPE = np.array([[0, 0], [1, 0], [1, 0.6], [0.6, 0.6], [0.6, 1], [0, 1]])
PICTURE_SIZE = (800, 600)
RATE = Fraction(30)


class Shot:
    """The clip at the size and length asked for, and the files that the features read."""

    def __init__(self, clip: Path, scale: int, repeat: int, work: Path) -> None:
        with Footage(clip / "video.mp4") as footage:
            self._images = [picture.image for picture in footage if picture.image is not None]
            self.size = (footage.info.size[0] * scale, footage.info.size[1] * scale)
        count = len(self._images)
        self._order = np.resize([*range(count - 1), *range(count - 1, 0, -1)], count * repeat)
        self.truth = warp_points(resizing(scale), np.loadtxt(clip / "truth.txt").reshape(-1, 4, 2))[self._order]
        focal, centre = FOCAL_PER_WIDTH * self.size[0], ((self.size[0] - 1) / 2, (self.size[1] - 1) / 2)
        self.lens = Lens(size=self.size, focal=(focal, focal), centre=centre, coefficients=BARREL)
        self.folder = work / f"{clip.name}-{scale}-{repeat}"
        self.folder.mkdir(parents=True, exist_ok=True)

    def plain(self) -> Path:
        return self._movie("plain.mp4", lambda image: image)

    def distorted(self) -> Path:
        sources = self.lens.undistorted_pixels()
        return self._movie("barrel.mp4", lambda image: cv2.remap(image, sources, None, cv2.INTER_LINEAR))

    def matte(self) -> Path:
        bar = np.zeros((*self.size[::-1], 3), np.uint8)
        bar[:, 9 * self.size[0] // 20 : self.size[0] // 2] = 255
        return self._movie("matte.mp4", lambda _: bar)

    def calibration(self) -> Path:
        storage = cv2.FileStorage(str(path := self.folder / "lens.yaml"), cv2.FILE_STORAGE_WRITE)
        storage.write("camera_matrix", self.lens.matrix)
        storage.write("distortion_coefficients", np.array(BARREL))
        storage.release()
        return path

    def picture(self) -> Path:
        flat = homography_between(self.truth[0], picture_edges(PICTURE_SIZE))
        image = cv2.warpPerspective(cv2.resize(self._images[0], self.size), flat, PICTURE_SIZE)
        cv2.imwrite(str(path := self.folder / "target.png"), image[..., ::-1])
        return path

    def _movie(self, name: str, change: Callable[[np.ndarray], np.ndarray]) -> Path:
        if not (path := self.folder / name).exists():
            with av.open(scratch := path.with_stem("unfinished"), "w") as movie:
                stream = movie.add_stream("libx264", RATE, {"crf": "20", "preset": "ultrafast"})
                stream.width, stream.height = self.size
                for index in self._order:
                    image = change(cv2.resize(self._images[index], self.size))
                    movie.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
                movie.mux(stream.encode())
            scratch.rename(path)
        return path


def numbers(points: np.ndarray) -> str:
    return ",".join(f"{value:.3f}" for value in points.flat)


def features(shot: Shot) -> dict[str, Callable[[], list[object]]]:
    """Each feature's arguments. `correct` reads the track that `plain` wrote."""
    truth, last, middle = shot.truth, len(shot.truth) - 1, len(shot.truth) // 2
    quad, key = ["--quad", numbers(truth[0])], ["--key", f"{middle}:{numbers(truth[middle])}"]

    def on_target(points: np.ndarray) -> str:
        return numbers(warp_points(quad_from_square(truth[0]), points))

    def planes() -> Iterator[str]:
        for index, corner in enumerate(UNIT_SQUARE):
            yield from ("--plane", f"p{index}", "--quad", on_target(0.8 * UNIT_SQUARE + 0.2 * corner))

    through_lens = ["--quad", numbers(shot.lens.distort(truth[0])), "--plane-size", "4x3", "--lens"]
    return {
        "plain": lambda: [shot.plain(), *quad],
        "no-resume": lambda: [shot.plain(), *quad, "--no-resume"],
        "backwards": lambda: [shot.plain(), "--quad", numbers(truth[last]), "--frame", last],
        "key": lambda: [shot.plain(), *quad, *key],
        "correct": lambda: [shot.folder / "plain.json", *key],
        "region": lambda: [shot.plain(), *quad, "--region", on_target(L_SHAPE)],
        "holdout": lambda: [shot.plain(), *quad, "--holdout", shot.matte()],
        "motion": lambda: [shot.plain(), *quad, "--motion", "affine", "--fill-gaps", 10],
        "pose": lambda: [shot.distorted(), *through_lens, shot.calibration()],
        "picture": lambda: [shot.plain(), "--picture", shot.picture()],
        "plane": lambda: [shot.plain(), *list(planes())[:4]],
        "planes": lambda: [shot.plain(), *planes()],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--scale", type=int, default=1)
    parser.add_argument("--repeat", type=int, default=1)
    parser.add_argument("--only", type=lambda text: text.split(","))
    parser.add_argument("--work", type=Path, help="keep the clips that are made here, for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        shot = Shot(arguments.clip, arguments.scale, arguments.repeat, arguments.work or Path(scratch))
        print("{} frames of {} x {}, on {} cores".format(len(shot.truth), *shot.size, os.cpu_count()))
        print(f"{'feature':10} {'wall s':>7} {'CPU s':>7} {'peak MB':>8} {'lost':>5}")
        for name, words in features(shot).items():
            if name in (arguments.only or [name]):
                output = shot.folder / f"{name}.json"
                wall, processor, peak = cost_of("track", *words(), "-o", output)
                lost = sum(result.corners is None for track in load_tracks(output) for result in track)
                print(f"{name:10} {wall:7.2f} {processor:7.2f} {peak:8.0f} {lost:5}", flush=True)


if __name__ == "__main__":
    main()
