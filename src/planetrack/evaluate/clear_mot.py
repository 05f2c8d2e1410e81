"""CLEAR-MOT, for sequences with several planes, by the rules of MPOT-3K's own kit."""

from collections import defaultdict
from dataclasses import asdict, dataclass

import numpy as np

from planetrack.evaluate.dataset import Counts, Labels, Quads, ratio

MATCH_PX = 200
# An instance is mostly lost or mostly tracked if it is matched in under or over this share of its frames.
MOSTLY_LOST, MOSTLY_TRACKED = 0.2, 0.8


@dataclass(frozen=True)
class ClearMot(Counts):
    num_objects: int
    num_detections: int
    num_misses: int
    num_false_positives: int
    num_switches: int
    num_fragmentations: int
    mostly_tracked: int
    mostly_lost: int
    distance_px: float  # Summed over the detections.

    def figures(self) -> dict[str, float | None]:
        """The counts, MOTA, recall and precision in per cent, and MOTP in pixels."""
        counts, faults = asdict(self), self.num_misses + self.num_false_positives + self.num_switches
        return {
            "mota": ratio(100 * (self.num_objects - faults), self.num_objects),
            "motp_px": ratio(counts.pop("distance_px"), self.num_detections),
            "recall": ratio(100 * self.num_detections, self.num_objects),
            "precision": ratio(100 * self.num_detections, self.num_detections + self.num_false_positives),
        } | {name.removeprefix("num_"): count for name, count in counts.items()}


def clear_mot(labels: Labels, result: Quads, length: int) -> ClearMot:
    """Over the first `length` frames, up to the last that has a label. Rows are in order of frame."""
    assert labels.instances is not None
    truth = labels.instances.where(labels.instances.frames < length)
    result = result.where(result.frames <= min(labels.instances.frames.max(), length - 1))
    pairs, latest, present = dict[int, int](), dict[int, int](), list[int]()
    matched: dict[int, list[int]] = defaultdict(list)  # Each instance's frames.
    switches, distance_px, before = 0, 0.0, -1
    for frame in np.unique(truth.frames).tolist():
        if frame != before + 1:
            pairs, present = {}, []
        labelled, found = (slice(*np.searchsorted(each.frames, [frame, frame + 1])) for each in (truth, result))
        instances, planes = truth.planes[labelled].tolist(), result.planes[found].tolist()
        distances = np.linalg.norm(truth.corners[labelled, None] - result.corners[None, found], axis=3).mean(axis=2)
        kept = np.equal.outer([pairs.get(instance, -1) for instance in instances], planes)
        pairs = {}
        for row, column in _matches(distances, kept):
            instance, plane = instances[row], planes[column]
            # An instance that was absent from the frame before may come back as any plane.
            switches += instance in present and latest.get(instance, plane) != plane
            pairs[instance] = latest[instance] = plane
            matched[instance].append(frame)
            distance_px += float(distances[row, column])
        present, before = instances, frame
    names, counts = np.unique(truth.planes, return_counts=True)
    shares = np.array([len(matched.get(name, ())) for name in names.tolist()]) / counts
    detections = sum(map(len, matched.values()))
    return ClearMot(
        num_objects=len(truth.frames),
        num_detections=detections,
        num_misses=len(truth.frames) - detections,
        num_false_positives=len(result.frames) - detections,
        num_switches=switches,
        num_fragmentations=sum(int((np.diff(frames) > 1).sum()) for frames in matched.values()),
        mostly_tracked=int((shares > MOSTLY_TRACKED).sum()),
        mostly_lost=int((shares < MOSTLY_LOST).sum()),
        distance_px=distance_px,
    )


def _matches(distances: np.ndarray, kept: np.ndarray) -> list[tuple[int, int]]:
    """Rows and columns. The pairs that are `kept` from the frame before stand while near, and the rest are assigned."""
    from scipy.optimize import linear_sum_assignment  # type: ignore[import-untyped]  # It is slow to import.

    near = distances <= MATCH_PX
    kept = kept & near
    allowed = kept | (near & ~kept.any(axis=0) & ~kept.any(axis=1, keepdims=True))
    # A pair that is not allowed costs more than all the others together.
    rows, columns = linear_sum_assignment(np.where(allowed, distances, MATCH_PX * (distances.size + 1)))
    return [pair for pair in zip(rows.tolist(), columns.tolist(), strict=True) if allowed[pair]]
