"""The scores of several trackers on one data set, and the figures that follow from them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from planetrack import __version__
from planetrack.evaluate import ORACLE
from planetrack.evaluate.clear_mot import ClearMot
from planetrack.evaluate.dataset import Dataset
from planetrack.evaluate.redrawn import Move, summarise_moves
from planetrack.evaluate.runs import Entry
from planetrack.evaluate.scores import CURVE_PX, Reliability, Score

JSON_VERSION = 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Summary:
    """One tracker on some sequences. Curves are in per cent at each of CURVE_PX, and None if nothing was scored."""

    sequences: int
    count: int  # Of scored quads.
    pooled: np.ndarray | None  # Every frame weighs the same.
    by_sequence: np.ndarray | None  # Every sequence weighs the same.
    clear_mot: ClearMot | None
    reliability: Reliability | None

    @classmethod
    def of(cls, scores: list[Score]) -> "Summary":
        counted = [each for each in scores if each.count]
        count = sum(each.count for each in counted)
        return cls(
            sequences=len(scores),
            count=count,
            pooled=100 * np.sum([each.within for each in counted], axis=0) / count if count else None,
            by_sequence=100 * np.mean([each.within / each.count for each in counted], axis=0) if count else None,
            clear_mot=ClearMot.total(each.clear_mot for each in scores),
            reliability=Reliability.total(each.reliability for each in scores),
        )


def precision(curve: np.ndarray | None, limit_px: float) -> float | None:
    return None if curve is None else float(curve[np.searchsorted(CURVE_PX, limit_px)])


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation:
    dataset: Dataset  # Only the sequences that were scored.
    entries: tuple[Entry, ...]
    scores: Mapping[str, Mapping[str, Score]]  # By entry and sequence.
    speeds: Mapping[str, float]  # Frames a second, of one worker, for the methods that were run.
    failures: Mapping[str, Mapping[str, str]]  # The reason, by entry and sequence. All their frames count as missed.
    notes: tuple[str, ...]  # What was left out or cut short.
    moves: tuple[Move, ...] | None  # Of the redrawn labels, if any were asked for.
    first_labels: int  # How many there are, redrawn or not.

    @property
    def names(self) -> list[str]:
        """The entries' and, if there are several, the oracle's."""
        return [entry.name for entry in self.entries] + [ORACLE] * (len(self.entries) > 1)

    @cached_property
    def challenges(self) -> dict[str, list[str]]:
        """The sequences of each challenge that has any."""
        sequences = self.dataset.sequences
        groups = {
            name: [each.name for each in sequences if name in each.challenges] for name in self.dataset.challenges
        }
        return {name: members for name, members in groups.items() if members}

    def summary(self, name: str, sequences: list[str] | None = None) -> Summary:
        """An entry's or the oracle's, by default over all sequences."""
        chosen = [each.name for each in self.dataset.sequences] if sequences is None else sequences
        return Summary.of([self._oracle(each) if name == ORACLE else self.scores[name][each] for each in chosen])

    def as_json(self) -> dict[str, Any]:
        """Plain lists and numbers, as they stand in `scores.json`."""
        redrawn = self.moves and summarise_moves(self.moves) | {"labels": [asdict(move) for move in self.moves]}
        return {
            "version": JSON_VERSION,
            "planetrack": __version__,
            "dataset": self.dataset.name,
            "notes": list(self.notes),
            "curve_px": CURVE_PX.tolist(),
            "redrawn": redrawn or None,
            "trackers": {name: self._tracker_json(name) for name in self.names},
        }

    def _oracle(self, sequence: str) -> Score:
        """The best entry on this sequence, chosen anew at each limit."""
        candidates = [scores[sequence] for scores in self.scores.values()]
        return Score(count=candidates[0].count, within=np.max([each.within for each in candidates], axis=0))

    def _tracker_json(self, name: str) -> dict[str, Any]:
        options = next((entry.options for entry in self.entries if entry.name == name), None)
        return {
            "settings": options and asdict(options),
            "frames_per_second": self.speeds.get(name),
            "failures": dict(self.failures.get(name, {})),
            "all": self._group_json(self.summary(name)),
            "challenges": {each: self._group_json(self.summary(name, some)) for each, some in self.challenges.items()},
            "sequences": {
                each.name: self._counts_json(summary) | self._precisions(summary.pooled)
                for each in self.dataset.sequences
                for summary in [self.summary(name, [each.name])]
            },
        }

    def _group_json(self, summary: Summary) -> dict[str, Any]:
        return {"sequences": summary.sequences, **self._counts_json(summary)} | {
            way: self._precisions(curve) | {"curve": None if curve is None else curve.round(4).tolist()}
            for way, curve in (("pooled", summary.pooled), ("by_sequence", summary.by_sequence))
        }

    def _counts_json(self, summary: Summary) -> dict[str, Any]:
        clear_mot = {"clear_mot": summary.clear_mot.figures()} if summary.clear_mot else {}
        return {"scored": summary.count} | clear_mot | (summary.reliability.figures() if summary.reliability else {})

    def _precisions(self, curve: np.ndarray | None) -> dict[str, Any]:
        return {f"p@{limit}": precision(curve, limit) for limit in self.dataset.rules.limits_px}
