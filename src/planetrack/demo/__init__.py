"""Generated clips with exact truth, for the demo, the tests and the benchmarks.

`film` has what they share: the camera, the compositing and the clip's files. True quads come from that camera alone,
and from none of the tracker's geometry.
"""
