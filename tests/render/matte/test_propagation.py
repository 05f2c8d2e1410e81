"""Carrying a mask to the next frame, and its soft edge, against drawn fingers."""

import numpy as np
import pytest

from filmed import BOX, INSIDE, X, Y, finger, picture, stored, wall_with
from known_tracks import SIZE
from planetrack.demo.film import rectangle
from planetrack.render.canvas import Canvas
from planetrack.render.colour import SRGB
from planetrack.render.matte.edge import visible_share
from planetrack.render.matte.propagation import Appearance, Colours, Labelled, propagate, refine, signed_distance
from planetrack.render.placement import Moment
from planetrack.render.warp import Window

EVERYWHERE = np.ones(X.shape, bool)


def covered(tip_x, tip_y=100, radius=14):
    return np.hypot(np.minimum(X - tip_x, 0), Y - tip_y) < radius


def colours(face, *tip):
    return Colours(np.sqrt(finger(wall_with(face), *tip)), 1.0)


@pytest.mark.parametrize("plays", [False, True])
def test_a_mask_follows_a_finger_that_moves_by_half_its_width(plays):
    previous = Labelled(colours(picture(2), 220, 80), covered(220, 80))
    appearance = Appearance([previous], EVERYWHERE)
    for step in range(1, 6):
        now = colours(picture(2 + plays * step), *(tip := (220 - 12 * step, 80 + 8 * step)))
        assert not previous.rests_in(now)
        previous = Labelled(now, propagate(previous, now, appearance)[0])
    assert (previous.mask != covered(*tip))[INSIDE].sum() < 0.1 * covered(*tip)[INSIDE].sum()


@pytest.mark.parametrize("radius", [12, 16])
def test_a_rough_mask_is_refined_onto_the_edge(radius):
    rough, truth = Labelled(colours(picture(2), 190), covered(190, radius=radius)), covered(190)
    assert (refine(rough, Appearance([rough], EVERYWHERE)) != truth).sum() < 0.6 * (rough.mask != truth).sum()


def test_the_edge_is_on_the_fingers_own_and_softer_where_it_moves():
    canvas, quad = Canvas(BOX[2:], 10, None, SRGB.working), rectangle(*BOX)
    moment = Moment(0, stored(finger(0 * wall_with(0) + 0.02, 190)), quad, np.zeros((4, 2)))
    now, before = (signed_distance(covered(190, y, 13)[40:160, 70:250]) for y in (100, 90))
    still, moving = (
        visible_share(now, each, canvas, moment, Window(0, 0, *SIZE), 0.8)[60:140, 220] for each in (None, before)
    )
    assert (1 - still).sum() == pytest.approx(28, abs=1.2)
    assert (np.abs(moving - 0.5) < 0.4).sum() > 2 * (np.abs(still - 0.5) < 0.4).sum()
