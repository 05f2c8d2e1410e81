"""Where the insert shows: the surface's real outline, a key, and whatever stands in front."""
