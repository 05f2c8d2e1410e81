"""Finding what stands in front of the plane: a cheap watch on its look, the segmenter, and a finer edge."""
