"""The work on a picture that does not depend on where any plane is, and so can be done ahead on another core."""

from collections.abc import Iterable, Iterator

from planetrack.footage.reader import Picture, PlanarPicture
from planetrack.measure.features import Features
from planetrack.measure.frame import Frame
from planetrack.measure.patches import smoothed
from planetrack.trackers.optics import Optics


def prepared(
    pictures: Iterable[Picture], optics: Optics, *, with_features: bool
) -> Iterator[tuple[Picture, Frame | None]]:
    """Each picture with its undistorted frame. A plane that starts on the first finds its features ready."""
    features = None
    for picture in pictures:
        if (image := picture.planes if isinstance(picture, PlanarPicture) else picture.image) is None:
            yield picture, None
            continue
        frame = optics.frame(image)
        frame.time = picture.time
        if with_features:
            features = Features.detect(frame) if features is None else features.followed(frame)
            for level in range(features.level):
                smoothed(frame, level)
        yield picture, frame
