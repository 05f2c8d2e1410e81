"""What every method takes and returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from planetrack.geometry.lens import Lens
from planetrack.measure.frame import Frame


class Status(StrEnum):
    TRACKED = "tracked"  # Measured in this frame, and believed right.
    COARSE = "coarse"  # A guess: near the target, but not to be trusted to a few pixels.
    LOST = "lost"  # The target is gone, or cannot be found.


@dataclass(frozen=True, eq=False)
class Estimate:
    status: Status
    quad: np.ndarray | None  # (4, 2), convex, in the reference quad's order; None exactly when LOST.
    confidence: float  # 0 to 1.


LOST = Estimate(Status.LOST, None, 0.0)


def given(quad: np.ndarray) -> Estimate:
    """A quad from the user, which is taken to be exact."""
    return Estimate(Status.TRACKED, quad, 1.0)


@dataclass(frozen=True, eq=False)
class Support:
    """What a method was holding on to in one frame."""

    landmarks: np.ndarray  # (N, 2) where each was seen.
    agreement: np.ndarray  # (N,) how well each moved with the plane, 0 to 1.
    edges: np.ndarray  # (M, 2) the points of the outline that were seen where the quad puts them.


class Method(ABC):
    """Follows one plane. Built as `Method(reference: Frame, quad, options)` from a checked quad."""

    lens: Lens | None = None  # Strong distortion that the shot itself has shown, if any.
    lens_is_settled = False  # Whether more frames would tell no more of it.

    @abstractmethod
    def update(self, frame: Frame) -> Estimate:
        """Find the plane in the next frame."""

    def revisions(self) -> dict[int, Estimate]:
        """Better estimates for earlier frames, by `Frame.index`, found since the last call."""
        return {}

    def support(self) -> Support | None:
        """What held the plane in the latest frame, if the method can tell."""
        return None

    def close(self) -> None:  # noqa: B027
        """No more frames will come: stop any work in the background, and make the last revisions ready."""
