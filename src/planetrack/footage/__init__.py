"""Frames in: movies and numbered image sequences, streamed as upright RGB pictures."""
