"""Generated clips with exact truth, for the demo, the tests and the benchmarks.

`film` has what they share: the camera, the compositing and the clip's files. The truth comes from that camera alone,
and from none of the tracker's geometry.
"""
