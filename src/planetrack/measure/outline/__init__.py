"""The target's outline: its shape in the reference frame, and its edges in every other."""
