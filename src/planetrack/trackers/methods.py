"""Starting a method by name. Each is imported on use, so that none pays for another's libraries."""

from pkgutil import resolve_name

import cv2
import numpy as np

from planetrack.errors import InputError
from planetrack.evidence.frame import Frame
from planetrack.options import Options
from planetrack.trackers.base import Method

CLASSES = {
    "auto": "planetrack.trackers.auto:Auto",
    "woftsam": "planetrack.trackers.woftsam:WoftSam",
    "woft": "planetrack.trackers.woft:Woft",
    "sam-h": "planetrack.trackers.sam_h:SamH",
}
# A black frame or a flat slate still varies by a few levels once it has been compressed.
BLANK_RANGE_LEVELS = 4


def start_method(reference: Frame, quad: np.ndarray, options: Options) -> Method:
    """Begin to follow a checked quad."""
    if max(np.ptp(channel) for channel in cv2.split(reference.image)) <= BLANK_RANGE_LEVELS:
        raise InputError("the frame is blank: put the quad on one that shows the target")
    return resolve_name(CLASSES[options.method])(reference, quad, options)
