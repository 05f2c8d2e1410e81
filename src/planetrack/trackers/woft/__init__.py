"""WOFT: a homography from weighted optical flow."""
