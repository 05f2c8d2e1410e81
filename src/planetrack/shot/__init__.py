"""A whole clip: tracking it, the track that results, and that track's files."""
