"""SAM-H: a homography from the corners of a segmenter's mask."""

from planetrack.trackers.sam_h.tracker import SamH

__all__ = ["SamH"]
