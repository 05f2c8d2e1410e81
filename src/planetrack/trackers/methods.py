"""Starting a method by name. Each is imported on use, so that none pays for another's libraries."""

from pkgutil import resolve_name

import numpy as np

from planetrack.measure.frame import Frame
from planetrack.support.errors import InputError
from planetrack.support.options import Options
from planetrack.trackers.base import Method
from planetrack.trackers.woft.flow import Flow

CLASSES = {
    "auto": "planetrack.trackers.auto:Auto",
    "woftsam": "planetrack.trackers.woftsam:WoftSam",
    "woft": "planetrack.trackers.woft.tracker:Woft",
    "sam-h": "planetrack.trackers.sam_h:SamH",
}
FLOW_METHODS = ("woft", "woftsam")
# A black frame or a flat slate still varies by a few levels once it has been compressed.
BLANK_RANGE_LEVELS = 4


def check_flow(flow: Flow | None, options: Options) -> None:
    """Refuse a caller's flow that the method could not use."""
    if flow is not None and options.method not in FLOW_METHODS:
        raise InputError(f"{options.method} takes no flow: choose the method {' or '.join(FLOW_METHODS)}")
    if flow is not None and (isinstance(flow, type) or not callable(flow)):
        raise InputError(f"the flow must be a function of two images, or an object called like one, not {flow!r:.60}")


def start_method(reference: Frame, quad: np.ndarray, options: Options, flow: Flow | None = None) -> Method:
    """Begin to follow a checked quad."""
    if max(map(np.ptp, (reference.grey(0), *reference.chroma(1)))) <= BLANK_RANGE_LEVELS:
        raise InputError("the frame is blank: put the quad on one that shows the target")
    method = resolve_name(CLASSES[options.method])
    return method(reference, quad, options) if flow is None else method(reference, quad, options, flow)
