"""Pictures out: overlays drawn from a track, and the movies that hold them."""
