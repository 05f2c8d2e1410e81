"""First-frame labels that are drawn again: their files, one for each sequence, and an editor with undo."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from planetrack.evaluate.dataset import Dataset, Sequence, Start, listed
from planetrack.footage.reader import Footage
from planetrack.geometry.quad import checked_quad, corner_error, is_convex
from planetrack.shot.quad_file import load_quads
from planetrack.support.errors import FootageError, InputError, OutputError
from planetrack.support.outputs import atomic_output, check_outputs, make_folder

Step = tuple[int, np.ndarray | None]  # A label's index, and a quad that it had.


@dataclass(frozen=True, kw_only=True)
class Move:
    """How far one label moved."""

    sequence: str
    plane: int
    distance_px: float  # The root mean square of the corners'.
    corners_px: tuple[float, ...]

    @classmethod
    def between(cls, sequence: str, plane: int, original: np.ndarray, redrawn: np.ndarray) -> "Move":
        corners = tuple(np.hypot(*(redrawn - original).T).tolist())
        return cls(sequence=sequence, plane=plane, distance_px=corner_error(redrawn, original), corners_px=corners)


def label_name(sequence: str, plane: int, several_planes: bool) -> str:
    return f"{sequence}, plane {plane}" if several_planes else sequence


def summarise_moves(moves: Iterable[Move]) -> dict[str, float]:
    """Of one move or more."""
    distances = [move.distance_px for move in moves]
    return {"mean_px": float(np.mean(distances)), "median_px": float(np.median(distances)), "max_px": max(distances)}


def describe_moves(moves: list[Move], labels: int) -> str:
    if not moves:
        return f"0 of {labels} first-frame labels redrawn."
    mean, median, most = summarise_moves(moves).values()
    return (
        f"{len(moves)} of {labels} first-frame labels redrawn. "
        f"They moved by a mean of {mean:.2f} px, a median of {median:.2f} px, and at most {most:.2f} px."
    )


def read_redrawn(folder: Path, sequence: Sequence, starts: Mapping[int, Start]) -> dict[int, np.ndarray]:
    """The (4, 2) quads of those planes that were redrawn."""
    path, redrawn = sequence.file_in(folder), {}
    if not path.exists():
        return {}
    planes = {_plane_name(plane): plane for plane in starts}
    for name, by_frame in load_quads(path).items():
        plane = next(iter(starts)) if name is None and len(starts) == 1 else planes.get(str(name).lower())
        if plane is None or plane in redrawn or len(by_frame) > 1:
            form = "eight numbers" if len(starts) == 1 else f"a line for each plane, starting with {listed(planes)}"
            raise InputError(f"{path} is not a redrawn first frame: give {form}")
        redrawn[plane] = np.reshape(list(by_frame.values()), (4, 2))
        if not is_convex(redrawn[plane]):
            raise InputError(f"{path}: the quad is crossed or dented: give the corners in the label's order")
    return redrawn


def write_redrawn(folder: Path, sequence: Sequence, quads: Mapping[int, np.ndarray], *, named: bool) -> None:
    """With no quads, the file is removed. Lines are `named` where the benchmark has several planes."""
    check_outputs([path := sequence.file_in(folder)], [sequence.label_file])
    lines = [
        " ".join([*[_plane_name(plane)] * named, *(f"{value:.4f}" for value in quad.ravel())]) + "\n"
        for plane, quad in sorted(quads.items())
    ]
    if lines:
        with atomic_output(path) as scratch:
            scratch.write_text("".join(lines))
        return
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"cannot remove {path}: {error.strerror}") from error


def in_order_of(original: np.ndarray, quad: np.ndarray) -> np.ndarray:
    """The quad's corners, starting from whichever and running whichever way lies nearest to the original's."""
    orders = (np.roll(corners, shift, axis=0) for corners in (quad, quad[::-1]) for shift in range(4))
    return min(orders, key=lambda order: corner_error(order, original))


def _plane_name(plane: int) -> str:
    return f"plane{plane}"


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
        self._restore(self.past, self.future)

    def redo(self) -> None:
        self._restore(self.future, self.past)

    def moves(self) -> dict[int, Move]:
        return {
            index: Move.between(label.sequence.name, label.plane, label.start.quad, self.redrawn[index])
            for index, label in enumerate(self.labels)
            if index in self.redrawn
        }

    def summary(self) -> str:
        return describe_moves(list(self.moves().values()), len(self.labels))

    def _restore(self, source: list[Step], target: list[Step]) -> None:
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
