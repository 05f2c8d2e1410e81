"""What a frame says about where the plane is: texture, edges, keypoints and masks."""
