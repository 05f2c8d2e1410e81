"""CLEAR-MOT, for sequences with several planes. The matching and counting are py-motmetrics's."""

from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, fields

import numpy as np

from planetrack.evaluate.dataset import Labels, Quads

MATCH_PX = 50


@dataclass(frozen=True)
class ClearMot:
    """Counts under the library's own names, which add up over sequences."""

    num_objects: int
    num_detections: int
    num_misses: int
    num_false_positives: int
    num_switches: int
    num_fragmentations: int
    mostly_tracked: int
    mostly_lost: int
    distance_px: float  # Summed over the detections.

    @classmethod
    def total(cls, parts: Iterable["ClearMot"]) -> "ClearMot":
        return cls(*(sum(values) for values in zip(*map(astuple, parts), strict=True)))

    def figures(self) -> dict[str, float | None]:
        """The counts, MOTA, recall and precision in per cent, and MOTP in pixels."""
        counts, faults = asdict(self), self.num_misses + self.num_false_positives + self.num_switches
        return {
            "mota": _ratio(100 * (self.num_objects - faults), self.num_objects),
            "motp_px": _ratio(counts.pop("distance_px"), self.num_detections),
            "recall": _ratio(100 * self.num_detections, self.num_objects),
            "precision": _ratio(100 * self.num_detections, self.num_detections + self.num_false_positives),
        } | {name.removeprefix("num_"): count for name, count in counts.items()}


def clear_mot(labels: Labels, result: Quads, length: int) -> ClearMot:
    """Over every row of the first `length` frames, as in the benchmark's kit. Rows are in order of frame."""
    # With pandas and SciPy it takes half a second to import.
    import motmetrics  # type: ignore[import-untyped]

    truth, tally = labels.truth, motmetrics.MOTAccumulator()
    assert labels.identities is not None
    frames = np.union1d(truth.frames, result.frames)
    for frame in frames[frames < length].tolist():
        labelled, found = (slice(*np.searchsorted(each.frames, [frame, frame + 1])) for each in (truth, result))
        offsets = truth.corners[labelled, None] - result.corners[None, found]
        distances = np.hypot(offsets[..., 0], offsets[..., 1]).mean(axis=2)
        distances[distances > MATCH_PX] = np.nan
        tally.update(labels.identities[labelled], result.planes[found], distances, frameid=frame)
    names = [field.name for field in fields(ClearMot)][:-1]
    measured = motmetrics.metrics.create().compute(tally, metrics=[*names, "motp"], return_dataframe=False)
    distance = float(np.nan_to_num(measured["motp"]) * measured["num_detections"])
    return ClearMot(**{name: int(measured[name]) for name in names}, distance_px=distance)


def _ratio(top: float, bottom: float) -> float | None:
    return top / bottom if bottom else None
