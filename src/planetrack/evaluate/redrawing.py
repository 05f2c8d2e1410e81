"""A data set's first-frame labels, open for redrawing: every change is saved at once, and can be undone."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from planetrack.evaluate.dataset import Dataset, Sequence, Start
from planetrack.evaluate.redrawn import Move, describe_moves, in_order_of, label_name, read_redrawn, write_redrawn
from planetrack.footage.reader import Footage
from planetrack.geometry.quad import checked_quad
from planetrack.support.errors import FootageError
from planetrack.support.outputs import check_outputs, make_folder

Step = tuple[int, np.ndarray | None]  # A label's index, and a quad that it had.


@dataclass(frozen=True, eq=False)
class FirstLabel:
    name: str
    sequence: Sequence
    plane: int
    start: Start  # As the benchmark has it.


class Redrawing:
    """Use it from one thread at a time. It opens on the first label that is not redrawn yet.

    Attributes:
        labels: Those of the sequences that have frames.
        redrawn: Quads by their index in `labels`.
        index, frame, image: The label that is open, and its frame's number in the footage and picture.
    """

    def __init__(self, dataset: Dataset, folder: Path) -> None:
        self.dataset, self.folder = dataset.with_frames(), folder.absolute()
        self.labels: list[FirstLabel] = []
        self.redrawn: dict[int, np.ndarray] = {}
        self.past: list[Step] = []
        self.future: list[Step] = []
        make_folder(self.folder)
        for sequence in self.dataset.sequences:
            check_outputs([sequence.file_in(self.folder)], [sequence.label_file])
            starts = sequence.labels().starts
            saved = read_redrawn(self.folder, sequence, starts)
            for plane, start in starts.items():
                if plane in saved:
                    self.redrawn[len(self.labels)] = saved[plane]
                name = label_name(sequence.name, plane, dataset.rules.several_planes)
                self.labels.append(FirstLabel(name, sequence, plane, start))
        self.open(next((index for index in range(len(self.labels)) if index not in self.redrawn), 0))

    def open(self, index: int) -> None:
        label = self.labels[index]
        assert label.sequence.footage is not None
        with Footage(label.sequence.footage) as clip:
            image = clip.frame(frame := clip.info.first_frame + label.start.frame).image
        if image is None:
            raise FootageError(f"the frame of the label {label.name} is missing")
        self.index, self.frame, self.image = index, frame, image

    def put(self, corners: ArrayLike | None) -> None:
        """Redraw the open label, whose order of corners is kept however they are given. None restores the original."""
        quad = None
        if corners is not None:
            size = self.image.shape[1], self.image.shape[0]
            quad = in_order_of(self.labels[self.index].start.quad, checked_quad(corners, size))
        self.past.append(self._save(self.index, quad))
        self.future.clear()

    def undo(self) -> None:
        self._travel(self.past, self.future)

    def redo(self) -> None:
        self._travel(self.future, self.past)

    def moves(self) -> dict[int, Move]:
        return {
            index: Move.between(label.sequence.name, label.plane, label.start.quad, self.redrawn[index])
            for index, label in enumerate(self.labels)
            if index in self.redrawn
        }

    def summary(self) -> str:
        return describe_moves(list(self.moves().values()), len(self.labels))

    def _travel(self, source: list[Step], target: list[Step]) -> None:
        """The label that changes is opened, so that no change goes unseen."""
        if source:
            self.open(source[-1][0])
            target.append(self._save(*source[-1]))
            source.pop()

    def _save(self, index: int, quad: np.ndarray | None) -> Step:
        """It returns the step that takes this back."""
        sequence = self.labels[index].sequence
        redrawn = {at: each for at, each in (self.redrawn | {index: quad}).items() if each is not None}
        planes = {self.labels[at].plane: each for at, each in redrawn.items() if self.labels[at].sequence is sequence}
        write_redrawn(self.folder, sequence, planes, named=self.dataset.rules.several_planes)
        before, self.redrawn = self.redrawn.get(index), redrawn
        return index, before
