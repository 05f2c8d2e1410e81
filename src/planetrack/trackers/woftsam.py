"""WOFTSAM: flow from the last good homography, else flow from SAM-H's, else SAM-H's own answer."""

from dataclasses import replace

import numpy as np

from planetrack.measure.frame import Frame
from planetrack.support.options import Options
from planetrack.trackers.base import Estimate, Method, Status
from planetrack.trackers.sam_h import SamH
from planetrack.trackers.woft.flow import Flow, dis_flow
from planetrack.trackers.woft.tracker import FlowAligner

# The mask only has to bring the flow within reach, so it can be smaller than SAM-H's own.
DEFAULT_MASK_SIZE_PX = 448
MEMORIES = 3


class WoftSam(Method):
    """The networks are loaded and run only on frames where the flow fails."""

    def __init__(self, reference: Frame, quad: np.ndarray, options: Options, flow: Flow = dis_flow) -> None:
        self._aligner = FlowAligner(reference, quad, flow)
        self._sam_h = SamH(reference, quad, options, mask_size=DEFAULT_MASK_SIZE_PX, memories=MEMORIES)
        self._quad = quad  # The latest quad that flow found.
        self._last_aligned: Frame | None = None  # Its frame, until SAM-H has been given it.

    def update(self, frame: Frame) -> Estimate:
        aligner = self._aligner
        by_flow = aligner.align(aligner.reference, frame, self._quad)
        if by_flow.quad is None:
            if self._last_aligned is not None:
                self._sam_h.resume(self._last_aligned, self._quad)
                self._last_aligned = None
            by_mask = self._sam_h.update(frame)
            if by_mask.quad is None:
                return by_mask
            by_flow = aligner.align(aligner.reference, frame, by_mask.quad)
            if by_flow.quad is None:
                return replace(by_mask, status=Status.COARSE, confidence=by_mask.confidence / 2)
        self._quad, self._last_aligned = by_flow.quad, frame
        return by_flow
