"""Where the target's real edges lie, relative to the quad that the user gave.

The offsets are kept in the plane, so a loose click is carried along with it and never snapped away.
"""

from dataclasses import dataclass, replace

import numpy as np

from planetrack.geometry.fit import Gaussian, constraints, fit_quad
from planetrack.geometry.quad import corner_error, width
from planetrack.measure.frame import Frame
from planetrack.measure.outline.bezel import Bezel, likeliest_bezel
from planetrack.measure.outline.edges import SAMPLES, Probes
from planetrack.measure.outline.strips import MIDDLE, Curves, Strips, nearness

# Share of a side along which an edge must run to count as its outline.
MIN_LENGTH = 0.25
# How much more of its edge a side must hold as a curve: if most sides are rounded, and if it alone is.
ROUNDED_GAIN, LONE_GAIN = 1.3, 1.6
# Radii to try for its corners, as shares of its shorter side.
CORNER_RADII = np.array([0.0, 0.12, 0.18, 0.24, 0.31, 0.4])
# What a side's bezel must be worth: this much, and this share of its bare line besides.
MIN_BEZEL_WORTH, MIN_BEZEL_SHARE = 0.05, 0.3
# How much more than its bare lines a whole frame must be worth.
BEZEL_GAIN = 1.55
# How much of a bezel's fainter edge must show, on average.
MIN_SHOWN = 0.13


@dataclass(frozen=True, eq=False)
class OutlineShape:
    present: np.ndarray  # (4,) which sides have an edge at all.
    offsets: np.ndarray  # (4, SAMPLES) of the edge, outward, in units of the quad.
    bezel: np.ndarray  # (4,) from that edge to a second one beside it, likewise; 0 where there is none.
    rounded: bool
    gain: float  # Lifts dark or flat footage to the contrast that the thresholds suit.


def snapped(frame: Frame, quad: np.ndarray) -> tuple[np.ndarray, OutlineShape]:
    """The quad that the target's real edges form, if all four sides have one, and the outline's shape about it."""
    shape = learn_shape(frame, quad)
    if not shape.present.all():
        return quad, shape
    probes = Probes.at(quad, shape.offsets)
    plane, seen = Probes.at(quad, np.zeros((4, SAMPLES))).plane[:, MIDDLE], probes.points[:, MIDDLE]
    normals = probes.normal.repeat(SAMPLES // 2, 0)
    rows = constraints(plane.reshape(-1, 2), seen.reshape(-1, 2), normals, np.full(len(normals), 100.0))
    fit = fit_quad(rows, Gaussian.around(quad, 100.0))
    if fit is None or corner_error(fit.quad, quad) > 0.3 * width(quad):
        return quad, shape
    near, far = (
        probes.offsets_about(fit.quad),
        Probes.at(quad, shape.offsets + shape.bezel[:, None]).offsets_about(fit.quad),
    )
    return fit.quad, replace(shape, offsets=near, bezel=(far - near).mean(1))


def learn_shape(frame: Frame, quad: np.ndarray) -> OutlineShape:
    strips = Strips.of(frame, quad)
    lines = strips.straight(strips.starts)
    worth = strips.support(lines) * nearness(lines.steps)
    bare = lines[(worth * (lines.side == np.arange(4)[:, None])).argmax(1)]
    curves, rounded = _bent(strips, bare)
    support, bezel = strips.support(curves), likeliest_bezel(strips, curves if rounded else lines)
    framed = _framed_sides(bezel, support * nearness(curves.steps))
    present = framed | (support > MIN_LENGTH)
    steps = np.where(framed[:, None], bezel.curves.steps, curves.steps)
    depth = present * strips.step_depth
    return OutlineShape(present, steps * depth[:, None], framed * bezel.width * depth, rounded, strips.gain)


def _bent(strips: Strips, lines: Curves) -> tuple[Curves, bool]:
    """Four lines, bent where their edges are, and whether the target is rounded."""
    radii = CORNER_RADII / strips.step_depth.max()
    tried = strips.bowed(lines[np.tile(np.arange(4), len(radii))], radii.repeat(4))
    curves = tried[4 * strips.support(tried).reshape(-1, 4).sum(1).argmax() + np.arange(4)]
    gained = strips.support(curves) / (strips.support(lines) + 1e-9)
    # Clutter can tempt one side into a curve, but a rounded target is rounded on most.
    rounded = bool(np.count_nonzero(gained > ROUNDED_GAIN) >= 3)
    bent = gained > (1.0 if rounded else LONE_GAIN)
    return Curves(lines.side, np.where(bent[:, None], curves.steps, lines.steps)), rounded


def _framed_sides(bezel: Bezel, bare_worth: np.ndarray) -> np.ndarray:
    """Which sides have a frame: none, all, or all but one that is covered or of another colour."""
    framed = bezel.worth > MIN_BEZEL_SHARE * bare_worth + MIN_BEZEL_WORTH
    # Any plain surface has a strip of one colour along each side. Only a second edge makes it a frame.
    bounded = np.count_nonzero(framed & (bezel.shown > MIN_SHOWN)) >= 2 and bezel.shown @ framed > 4 * MIN_SHOWN
    return framed & (bounded and framed.sum() >= 3 and bezel.worth @ framed > BEZEL_GAIN * bare_worth @ framed)
