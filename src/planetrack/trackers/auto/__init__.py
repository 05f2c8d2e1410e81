"""The default method: texture and outline in one fit, a rigid motion model, and a search when the target is lost."""

from planetrack.trackers.auto.method import Auto

__all__ = ["Auto"]
