"""The default method: features from frame to frame, a map of the plane, several proposals and one score."""

from planetrack.trackers.auto.tracker import Auto

__all__ = ["Auto"]
