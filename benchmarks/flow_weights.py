"""Compare the learned flow weights with hand-made ones, under each of two fits. Prints Markdown tables.

A clip is a folder holding video.mp4, truth.txt and visible.txt, as for speed.py. Its parent folder is its group.

Sections:
  pairs  one flow from the first frame to every fourth labelled one, pre-warped by the truth put a few pixels off
  clips  woft through the whole clip
  cost   CPU time of each step, for one flow

Errors are over the frames that show at least half of the target. A lost frame's is infinite.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice, product
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from harness import Clip, find_clips

from planetrack.footage.reader import Footage
from planetrack.geometry.fit import Gaussian, constraints, fit_quad
from planetrack.geometry.homography import UNIT_SQUARE, local_linear, warp_points
from planetrack.geometry.quad import corner_error, extent, is_view_of
from planetrack.measure.frame import Frame
from planetrack.support.options import Options
from planetrack.trackers.base import Status
from planetrack.trackers.woft.flow import Flow, dis_flow, even_contrast
from planetrack.trackers.woft.flow_vectors import Vectors
from planetrack.trackers.woft.tracker import MIN_WEIGHT, FlowAligner, Woft

T = TypeVar("T")
PAIR_STRIDE = 4
# How far off a pair's pre-warp is in each coordinate, as a share of the target's size.
PREWARP_ERROR = 0.01
# A hand-made weight is the fourth power of the correlation of the patches that a vector joins, or 0 if under this.
MIN_HAND_MADE = 0.3
# A vector's error in crop pixels, as the robust fit is told.
VECTOR_ERROR_PX = 0.15


def farneback(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """A flow that the model was not trained on."""
    return cv2.calcOpticalFlowFarneback(even_contrast(source), even_contrast(target), None, 0.5, 4, 15, 3, 5, 1.1, 0)


class Variant(FlowAligner):
    """The aligner with either kind of weight and either fit."""

    def __init__(self, reference: Frame, quad: np.ndarray, flow: Flow, fit: str, weights: str) -> None:
        super().__init__(reference, quad, flow)
        self._robust, self._learned = fit == "robust", weights == "learned"

    def weights(self, vectors: Vectors) -> np.ndarray:
        if self._learned:
            return super().weights(vectors)
        weights = (vectors.equations.features[:, :1].clip(0, 1) * vectors.equations.usable) ** 4
        return np.repeat(weights * (weights > MIN_HAND_MADE), 2, 1)

    def fit(self, vectors: Vectors, weights: np.ndarray) -> np.ndarray:
        """The robust fit starts from RANSAC's consensus, and lowers the weights of the vectors that stay far off."""
        if not self._robust:
            return super().fit(vectors, weights)
        plane, canvas, prewarp = self.sampler.plane, self.sampler.canvas, vectors.prewarp
        kept, step_px = weights.max(1) > MIN_WEIGHT, canvas.step_px(prewarp)
        if kept.sum() < 8:
            return prewarp
        consensus, _ = cv2.findHomography(plane[kept], vectors.seen[kept], cv2.RANSAC, max(step_px, 1), maxIters=200)
        start = prewarp if consensus is None else warp_points(consensus, UNIT_SQUARE)
        if not is_view_of(start, prewarp):
            return prewarp
        directions = vectors.equations.axes @ local_linear(
            np.linalg.inv(canvas.frame_from_canvas(prewarp)), vectors.seen
        )
        directions *= min(step_px, 1) / VECTOR_ERROR_PX
        scaled = weights.ravel() / weights.max()
        rows = constraints(plane.repeat(2, 0), vectors.seen.repeat(2, 0), directions.reshape(-1, 2), scaled)
        fit = fit_quad(rows, Gaussian.around(start, 100.0), rounds=6)
        return prewarp if fit is None else fit.quad


def frames_of(clip: Clip) -> Iterator[Frame]:
    with Footage(clip.video) as footage:
        yield from (Frame(each.image, index) for index, each in enumerate(footage) if each.image is not None)


# For each fit and kind of weight, a row a frame: the corner error, the visible share, and whether it is called tracked.
Outcomes = dict[tuple[str, str], list[tuple[float, float, bool]]]
Groups = dict[str, list[Clip]]


def pairs(clip: Clip, flow: Flow, outcomes: Outcomes) -> None:
    frames, rng = frames_of(clip), np.random.default_rng(0)
    reference = next(frames)
    variants = {kind: Variant(reference, clip.truth[0], flow, *kind) for kind in outcomes}
    first = next(iter(variants.values()))
    for frame in islice((frame for frame in frames if clip.visible[frame.index] >= 0.5), 0, None, PAIR_STRIDE):
        truth = clip.truth[frame.index]
        prewarp = truth + rng.normal(0, PREWARP_ERROR * extent(truth), (4, 2))
        vectors = first.sampler.vectors(first.reference, frame, prewarp)
        for kind, variant in variants.items():
            outcomes[kind].append((corner_error(variant.fit(vectors, variant.weights(vectors)), truth), 1.0, False))


def clips(clip: Clip, flow: Flow, outcomes: Outcomes) -> None:
    frames = frames_of(clip)
    reference = next(frames)
    trackers = {kind: Woft(reference, clip.truth[0], Options(), flow) for kind in outcomes}
    for kind, tracker in trackers.items():
        tracker.aligner = Variant(reference, clip.truth[0], flow, *kind)
    for frame in frames:
        for kind, tracker in trackers.items():
            found = tracker.update(frame)
            error = np.inf if found.quad is None else corner_error(found.quad, clip.truth[frame.index])
            outcomes[kind].append((error, clip.visible[frame.index], found.status is Status.TRACKED))


def figures(outcome: list[tuple[float, float, bool]]) -> list[str]:
    errors, visible, tracked = np.array(outcome).T
    scored, claimed = errors[visible >= 0.5], (tracked > 0) & (visible >= 0)
    wrong = f"{100 * np.mean(((errors > 5) | (visible == 0))[claimed]):.1f}" if claimed.any() else ""
    return [
        str(len(scored)),
        f"{np.median(scored):.3f}",
        *(f"{100 * np.mean(scored <= px):.1f}" for px in (1, 5)),
        wrong,
    ]


def compare(section: Callable[[Clip, Flow, Outcomes], None], groups: Groups, flow: Flow, fits: list[str]) -> None:
    print(f"\n| {section.__name__} | Fit | Weights | Frames | Median, px | p@1 | p@5 | Wrong |\n{'| --- ' * 8}|")
    for group, members in groups.items():
        outcomes: Outcomes = {kind: [] for kind in product(fits, ("hand-made", "learned"))}
        for clip in members:
            section(clip, flow, outcomes)
        for kind, outcome in outcomes.items():
            print("|", " | ".join([group, *kind, *figures(outcome)]), "|", flush=True)


def cost(clip: Clip, flow: Flow) -> None:
    spent: dict[str, list[float]] = defaultdict(list)

    def timed(name: str, step: Callable[..., T], *inputs: object) -> T:
        start = time.thread_time()
        output = step(*inputs)
        spent[name].append(time.thread_time() - start)
        return output

    reference, *frames = islice(frames_of(clip), 40)
    aligner = FlowAligner(reference, clip.truth[0], lambda *views: timed("flow", flow, *views))
    for frame in (frame for frame in frames if clip.visible[frame.index] >= 0.5):
        vectors = timed(
            "crop, flow and features", aligner.sampler.vectors, aligner.reference, frame, clip.truth[frame.index]
        )
        timed("fit", aligner.fit, vectors, timed("model", aligner.weights, vectors))
    print("\n| Step | Median, ms |\n| --- | --- |")
    for name, times in spent.items():
        print(f"| {name} | {1000 * np.median(times):.2f} |")


def main() -> None:
    flows: dict[str, Flow] = {"dis": dis_flow, "farneback": farneback}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, help="searched for clips")
    parser.add_argument("--only", choices=("pairs", "clips", "cost"), help="one section")
    parser.add_argument("--fit", choices=("plain", "robust"), help="one fit: weighted least squares, or the robust one")
    parser.add_argument("--flow", choices=flows, default="dis", help="the optical flow (default: dis)")
    parser.add_argument("--each", action="store_true", help="a group for each clip")
    arguments = parser.parse_args()
    found = [clip for folder in arguments.folders for clip in find_clips(folder)]
    groups: Groups = defaultdict(list)
    for clip in found:
        groups[clip.folder.name if arguments.each else "/".join(clip.folder.parts[-3:-1])].append(clip)
    cv2.setNumThreads(1)
    for section in (pairs, clips):
        if arguments.only in (None, section.__name__):
            compare(section, groups, flows[arguments.flow], [arguments.fit] if arguments.fit else ["plain", "robust"])
    if arguments.only in (None, "cost"):
        cost(found[0], flows[arguments.flow])


if __name__ == "__main__":
    main()
