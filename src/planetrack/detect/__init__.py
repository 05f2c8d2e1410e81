"""Where a target might be: keypoints, line segments and masks."""
