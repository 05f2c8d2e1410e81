"""The three trackers that a programmer would write with OpenCV, as baselines.

    python benchmarks/peers.py sift|ecc|lk VIDEO x1,y1,..,x4,y4 OUT.csv

It imports nothing of planetrack, so a peer's time as a whole process is its own.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import av
import cv2
import numpy as np

# From the previous image, this image and the last homography, this image's homography from the first, or None if lost.
Step = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray | None]

RANSAC_PX = 3
MIN_MATCHES, MIN_FLOW_POINTS = 10, 8
LOWE_RATIO = 0.75
ECC_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)


def mask_of(quad: np.ndarray, image: np.ndarray) -> np.ndarray:
    return cv2.fillPoly(np.zeros_like(image), [quad.astype(np.int32)], 255)


def sift(first: np.ndarray, quad: np.ndarray) -> Step:
    """Match keypoints to the first frame's, afresh in every frame."""
    detector = cv2.SIFT.create()
    known, known_descriptors = detector.detectAndCompute(first, mask_of(quad, first))

    def step(previous: np.ndarray, image: np.ndarray, last: np.ndarray) -> np.ndarray | None:
        found, descriptors = detector.detectAndCompute(image, None)
        if min(len(known), len(found)) < MIN_MATCHES:
            return None
        nearest = cv2.BFMatcher().knnMatch(known_descriptors, descriptors, k=2)
        matches = [best for best, second in nearest if best.distance < LOWE_RATIO * second.distance]
        if len(matches) < MIN_MATCHES:
            return None
        source = np.array([known[match.queryIdx].pt for match in matches], np.float32)
        target = np.array([found[match.trainIdx].pt for match in matches], np.float32)
        homography, inliers = cv2.findHomography(source, target, cv2.USAC_MAGSAC, RANSAC_PX)
        return homography if homography is not None and inliers.sum() >= MIN_MATCHES else None

    return step


def ecc(first: np.ndarray, quad: np.ndarray) -> Step:
    """Align the first frame's pixels directly, starting from the last homography."""
    x, y, width, height = cv2.boundingRect(np.maximum(quad, 0))
    template, first_from_template = first[y : y + height, x : x + width], np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])

    def step(previous: np.ndarray, image: np.ndarray, last: np.ndarray) -> np.ndarray | None:
        start = last @ first_from_template
        start = (start / start[2, 2]).astype(np.float32)
        try:
            _, image_from_template = cv2.findTransformECC(template, image, start, cv2.MOTION_HOMOGRAPHY, ECC_STOP)
        except cv2.error:  # It did not converge.
            return None
        return image_from_template @ np.linalg.inv(first_from_template)

    return step


def lk(first: np.ndarray, quad: np.ndarray) -> Step:
    """Chain Lucas-Kanade motion from frame to frame."""

    def step(previous: np.ndarray, image: np.ndarray, last: np.ndarray) -> np.ndarray | None:
        mask = mask_of(cv2.perspectiveTransform(quad, last), previous)
        points = cv2.goodFeaturesToTrack(previous, 300, 0.01, 7, mask=mask)
        if points is None:
            return None
        moved, found, _ = cv2.calcOpticalFlowPyrLK(previous, image, points, None, maxLevel=4)
        if found.sum() < MIN_FLOW_POINTS:
            return None
        image_from_previous, _ = cv2.findHomography(points[found > 0], moved[found > 0], cv2.RANSAC, RANSAC_PX)
        return None if image_from_previous is None else image_from_previous @ last

    return step


PEERS = {"sift": sift, "ecc": ecc, "lk": lk}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("video")
    parser.add_argument("quad", help="if it starts with a minus sign, put -- before all the arguments")
    parser.add_argument("output", type=Path, help="a table that `planetrack eval --results` reads")
    arguments = parser.parse_args()
    quad = np.array(arguments.quad.split(","), np.float32).reshape(4, 1, 2)
    rows, last = ["frame,status,x1,y1,x2,y2,x3,y3,x4,y4"], np.eye(3)
    with av.open(arguments.video) as container:
        for index, frame in enumerate(container.decode(video=0)):
            image = frame.to_ndarray(format="gray")
            if index == 0:
                step, previous = PEERS[arguments.peer](image, quad), image
            found = step(previous, image, last) if index else last
            previous, last = image, last if found is None else found
            corners = ",".join(f"{value:.3f}" for value in cv2.perspectiveTransform(quad, last).flat)
            rows.append(f"{index},{'lost' if found is None else 'tracked'},{corners}")
    arguments.output.write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    main()
