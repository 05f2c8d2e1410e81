"""The work on a picture that does not depend on where any plane is, and so can be done ahead on another core."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from planetrack.footage.reader import Picture
from planetrack.measure.features import Features
from planetrack.measure.frame import Frame
from planetrack.measure.patches import smoothed
from planetrack.trackers.optics import Optics


@dataclass(frozen=True, eq=False, kw_only=True)
class Prepared(Picture):
    measured: Frame  # Its image, with what has been derived from it.


def prepared(pictures: Iterable[Picture], optics: Optics, *, with_features: bool) -> Iterator[Picture]:
    """The pictures undistorted. A plane that starts on the first then finds its features and pyramid ready."""
    features = None
    for picture in pictures:
        if picture.image is None:
            yield picture
            continue
        frame = optics.frame(picture.image)
        if with_features:
            features = Features.detect(frame) if features is None else features.followed(frame)
            for level in range(features.level):
                smoothed(frame, level)
        yield Prepared(picture.frame, picture.time, frame.image, measured=frame)
