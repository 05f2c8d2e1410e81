"""Draw a cube on a poster, from a camera, a stream or a file.

    python examples/cube.py 0 poster.png --lens camera.yaml -o cube.mp4

Without `-o` it shows a window, for which OpenCV must be `opencv-python` and not the headless build.
"""

import argparse
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import planetrack

# A cube of side 1 that stands on the plane. The plane's z points into the poster, so the top is at -1.
VERTICES = np.array([(x, y, z) for z in (0, -1) for x, y in [(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)]])
EDGES = [edge for i in range(4) for edge in [(i, (i + 1) % 4), (i + 4, (i + 1) % 4 + 4), (i, i + 4)]]
GREEN = (0, 255, 0)


def draw_cube(image: np.ndarray, pose: planetrack.Pose, lens: planetrack.Lens, side: float) -> None:
    in_camera = (side * VERTICES) @ pose.rotation.T + pose.translation
    if (in_camera[:, 2] > 0).all():
        pixels = lens.distort(in_camera[:, :2] / in_camera[:, 2:] * lens.focal + lens.centre)
        cv2.polylines(image, list(np.rint(pixels[EDGES]).astype(np.int32)), False, GREEN, 2, cv2.LINE_AA)


def with_cubes(source: str, poster: str, lens_file: str | None) -> Iterator[np.ndarray]:
    """The source's RGB images, with the cube drawn wherever the poster is tracked."""
    if (picture := cv2.imread(poster)) is None:
        raise SystemExit(f"cannot read the image {poster}")
    plane_size = picture.shape[1] / picture.shape[0], 1.0  # Any unit will do. In metres, the pose is in metres.
    live = source.isdecimal() or "://" in source
    frames: Any = planetrack.LiveFootage(source) if live else planetrack.Footage(source)
    with frames:
        first = next(frames)
        height, width = first.image.shape[:2]
        guess = planetrack.Lens(size=(width, height), focal=(0.85 * width,) * 2, centre=(width / 2, height / 2))
        with planetrack.Tracker(
            first.image,
            picture=cv2.cvtColor(picture, cv2.COLOR_BGR2RGB),
            lens=lens_file or guess,
            plane_size=plane_size,
            time=first.time,
            mode="live" if live else "causal",
        ) as tracker:
            for frame in chain([first], frames):
                result = tracker.result if frame is first else tracker.update(frame.image, frame.time)
                if result.status is planetrack.Status.TRACKED and result.pose and tracker.lens:
                    draw_cube(frame.image, result.pose, tracker.lens, side=min(plane_size) / 2)
                yield frame.image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", help="a camera's index, a stream's URL or a movie")
    parser.add_argument("poster", help="a front view of the poster, cropped to its edges")
    parser.add_argument("--lens", help="the camera's calibration (default: a guess that suits a webcam)")
    parser.add_argument("-o", "--output", help="a new .mp4 file to write, at 30 frames a second")
    arguments, writer = parser.parse_args(), cv2.VideoWriter()
    if arguments.output and Path(arguments.output).exists():
        parser.error(f"{arguments.output} exists")
    if not arguments.output and not cv2.currentUIFramework():
        parser.error("this build of OpenCV has no windows: give -o cube.mp4")
    try:
        for rgb in with_cubes(arguments.source, arguments.poster, arguments.lens):
            bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
            if not arguments.output:
                cv2.imshow("Press q to stop", bgr)
                if cv2.waitKey(1) == ord("q"):
                    break
            elif writer.isOpened() or writer.open(arguments.output, writer.fourcc(*"mp4v"), 30, bgr.shape[1::-1]):
                writer.write(bgr)
            else:
                raise SystemExit(f"cannot write {arguments.output}")
    except planetrack.PlanetrackError as error:
        raise SystemExit(str(error)) from None
    except KeyboardInterrupt:
        pass  # Ctrl-C ends a recording.
    finally:
        writer.release()


if __name__ == "__main__":
    main()
