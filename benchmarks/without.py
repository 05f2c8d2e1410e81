"""Run a planetrack command with one part of the default method switched off, to measure what that part adds.

python benchmarks/without.py PART track VIDEO --quad QUAD -o OUT.csv
"""

import sys
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from planetrack.cli import main
from planetrack.evidence.frame import Frame
from planetrack.evidence.outline_shape import OutlineShape, learn_shape
from planetrack.geometry.fit import Belief

AUTO = "planetrack.trackers.auto."


def no_outline(frame: Frame, quad: np.ndarray) -> OutlineShape:
    return replace(learn_shape(frame, quad), present=np.zeros(4, bool))


def no_bands(frame: Frame, quad: np.ndarray) -> OutlineShape:
    return replace(learn_shape(frame, quad), band=np.zeros(4))


def loose_prior(_: object, quad: np.ndarray) -> Belief:
    return Belief.around(quad, 8.0)


PARTS: dict[str, dict[str, object]] = {
    "texture": {"planetrack.evidence.texture.Texture.align": lambda *_, **__: None},
    "outline": {"planetrack.evidence.outline_shape.learn_shape": no_outline},
    "colours": {"planetrack.evidence.outline_colours.OutlineColours.score": lambda *_: 1.0},
    "bands": {"planetrack.evidence.outline_shape.learn_shape": no_bands},
    "blur": {AUTO + "exposure.Exposure.taught": lambda exposure, *_: replace(exposure, shutter=0.001)},
    "rigidity": {AUTO + "motion.JOLTS": np.full((1, 8), 2000), AUTO + "follower.Follower._prior_at": loose_prior},
    "keypoints": {AUTO + "search.keypoint_proposals": lambda *_: []},
    "segments": {AUTO + "search.segment_proposals": lambda *_: []},
    "twins": {AUTO + "search.may_be_twin": lambda *_: False},
}

if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in PARTS:
        sys.exit(f"{__doc__}\nPART is one of: {', '.join(PARTS)}")
    for name, stand_in in PARTS[sys.argv[1]].items():
        patch(name, stand_in).start()
    sys.exit(main(sys.argv[2:]))
