"""Planar tracking: four corners in one frame, the homography of that plane in all the others."""
