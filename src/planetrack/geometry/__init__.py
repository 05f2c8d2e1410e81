"""Homographies, quads, lines and fits: pure functions of arrays."""
