"""First-frame labels that were drawn again: a folder with a file for each sequence. Later frames keep theirs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from planetrack.evaluate.dataset import Sequence, Start, listed
from planetrack.geometry.quad import corner_error, is_convex
from planetrack.shot.quad_file import load_quads
from planetrack.support.errors import InputError, OutputError
from planetrack.support.outputs import atomic_output, check_outputs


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
