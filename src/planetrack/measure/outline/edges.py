"""Edges that cross short colour profiles laid along the four sides of a quad.

Across a side, the picture is modelled as three flat colours: inside, an optional bezel and outside, joined by ramps as
long as the blur. The colours are free, so the model holds whatever a screen shows.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from planetrack.geometry.homography import UNIT_SQUARE, homography_to, project, quad_from_square, warp_points
from planetrack.geometry.quad import extent, sides
from planetrack.measure.frame import Frame, is_visible
from planetrack.measure.patches import interpolate
from planetrack.support.compiled import compiled, compiled_inner, compiled_nogil

SAMPLES = 32
ALONG = np.linspace(0.04, 0.96, SAMPLES)
# How much of a line's lean shows at each sample.
LEAN_SHARE = np.linspace(-1, 1, SAMPLES)
INSIDE, BEZEL, OUTSIDE = range(3)
# The ramp of a sharp edge, in steps.
SHARP_RAMP = 2.6
# A profile's brightness is the mean of this many lines, side by side.
_TAPS = 3
# Grey levels of contrast that count as noise.
_NOISE = 1.5
# Colours are Y, (R - Y) / 2 and (B - Y) / 2. Video keeps the last two at half resolution, so they count for less.
_OPPONENT = np.array([[0.299, 0.587, 0.114], [0.35, -0.293, -0.057], [-0.15, -0.293, 0.443]], np.float32)
_CHROMA_SCALES = 0.701, 0.886  # The same from Cr and Cb.
_ON_SIDES = UNIT_SQUARE[:, None] + ALONG[:, None] * sides(UNIT_SQUARE)[:, None]
_OUTWARD = sides(UNIT_SQUARE) @ np.array([[0.0, -1.0], [1.0, 0.0]])

# A place where a profile fits the model better than beside it.
EDGE = np.dtype(
    [
        ("side", np.int64),
        ("sample", np.int64),
        ("plane", float, 2),  # Its probe, in the quad's unit square.
        ("seen", float, 2),  # Frame pixels.
        ("normal", float, 2),  # Outward from the outline there.
        ("steps", float),  # Outward from the probe, in steps of the side's profiles.
        ("offset_px", float),
        ("sigma_px", float),
        ("quality", float),  # Share of the profile's variance that the model explains.
        ("score", float),  # How much it looks like the outline, 0 to 1.
        ("colours", float, (3, 3)),  # Of the three regions.
        ("deeper", float, 3),  # The colour a little further in.
    ]
)


@dataclass(frozen=True, eq=False)
class Probes:
    """Where the profiles cross the outline, for a clockwise quad."""

    plane: np.ndarray  # (4, SAMPLES, 2)
    points: np.ndarray  # (4, SAMPLES, 2)
    normal: np.ndarray  # (4, 2) outward, of the straight side.
    depth_px: np.ndarray  # (4,) frame pixels along the normal for each unit of the plane, on average.
    # (4, SAMPLES) each probe's own depth over that. Steps follow it, so a bezel is equally wide all along a side.
    stretch: np.ndarray

    @staticmethod
    def at(quad: np.ndarray, offsets: np.ndarray) -> "Probes":
        """`offsets` puts each probe that far outside its side, in units of the quad."""
        return Probes(*_probes(quad, offsets))

    def offsets_about(self, quad: np.ndarray) -> np.ndarray:
        """The offsets that put the probes of another quad, much like this one, on the same curves."""
        plane = warp_points(np.linalg.inv(quad_from_square(quad)), self.points) - UNIT_SQUARE[:, None]
        along, across = np.vecdot(plane, sides(UNIT_SQUARE)[:, None]), np.vecdot(plane, _OUTWARD[:, None])
        return np.array([np.interp(ALONG, *side) for side in zip(along, across, strict=True)])


@compiled
def _probes(quad: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, ...]:
    h, plane, points = homography_to(quad), np.empty((4, SAMPLES, 2)), np.empty((4, SAMPLES, 2))
    normal, depth_px, stretch = np.empty((4, 2)), np.zeros(4), np.empty((4, SAMPLES))
    for side in range(4):
        out_u, out_v = _OUTWARD[side, 0], _OUTWARD[side, 1]
        from_x, from_y, _ = project(h, UNIT_SQUARE[side, 0], UNIT_SQUARE[side, 1])
        to_x, to_y, _ = project(h, UNIT_SQUARE[(side + 1) % 4, 0], UNIT_SQUARE[(side + 1) % 4, 1])
        length = math.hypot(to_x - from_x, to_y - from_y)
        normal[side, 0], normal[side, 1] = (to_y - from_y) / length, (from_x - to_x) / length
        for sample in range(SAMPLES):
            u = plane[side, sample, 0] = _ON_SIDES[side, sample, 0] + offsets[side, sample] * out_u
            v = plane[side, sample, 1] = _ON_SIDES[side, sample, 1] + offsets[side, sample] * out_v
            x, y, _ = project(h, u, v)
            further_x, further_y, _ = project(h, u + 1e-6 * out_u, v + 1e-6 * out_v)
            points[side, sample, 0], points[side, sample, 1] = x, y
            stretch[side, sample] = max(
                ((further_x - x) * normal[side, 0] + (further_y - y) * normal[side, 1]) * 1e6, 1
            )
            depth_px[side] += stretch[side, sample] / SAMPLES
        for sample in range(SAMPLES):
            stretch[side, sample] /= depth_px[side]
    return plane, points, normal, depth_px, stretch


@compiled_inner
def _tangent(points: np.ndarray, side: int, sample: int) -> tuple[float, float]:
    """From one probe towards the next."""
    before, after = max(sample - 1, 0), min(sample + 1, SAMPLES - 1)
    x, y = points[side, after, 0] - points[side, before, 0], points[side, after, 1] - points[side, before, 1]
    return x / (after - before), y / (after - before)


def finest_step_px(quad: np.ndarray) -> float:
    """The profile spacing that gives all the precision that a target of this size needs."""
    return max(1.0, extent(quad) / 520)


def opponent(rgb: np.ndarray) -> np.ndarray:
    """(..., 3) colours in the space of the edges' own."""
    return rgb @ _OPPONENT.T


def profiles_across(frame: Frame, probes: Probes, step_px: np.ndarray, half: int, gain: float) -> np.ndarray:
    """(3 channels, 4 sides, 2 * half + 1 steps from inside to outside, SAMPLES)."""
    level = frame.level_for(min(step_px.tolist()))
    coarser = frame.chroma_level(level)
    lines = probes.points, probes.normal, probes.stretch, step_px
    return _profiles(frame.grey(level), *frame.chroma(coarser), 0.5**level, 0.5**coarser, *lines, half, float(gain))


@compiled_nogil
def _profiles(
    grey: np.ndarray,
    red: np.ndarray,
    blue: np.ndarray,
    scale: float,
    chroma_scale: float,
    points: np.ndarray,
    normal: np.ndarray,
    stretch: np.ndarray,
    step_px: np.ndarray,
    half: int,
    gain: float,
) -> np.ndarray:
    profiles, lines = np.empty((3, 4, 2 * half + 1, SAMPLES), np.float32), (points, normal, stretch, step_px)
    channels = (
        (scale, _TAPS, gain, 0),
        (chroma_scale, 1, gain * _CHROMA_SCALES[0], 128),
        (chroma_scale, 1, gain * _CHROMA_SCALES[1], 128),
    )
    for index, image in enumerate((grey, red, blue)):
        _sample(image, lines, channels[index], profiles[index])
    return profiles


@compiled
def _sample(image: np.ndarray, lines: tuple[np.ndarray, ...], channel: tuple[Any, ...], out: np.ndarray) -> None:
    """Fill one channel of the profiles, from an image that has `scale` pixels for each of the frame's."""
    (points, normal, stretch, step_px), (scale, taps, gain, zero) = lines, channel
    steps = out.shape[1]
    at, pixels = np.empty((2, steps * SAMPLES), np.float32), np.empty(steps * SAMPLES, np.uint32)
    middles, strides = np.empty((2, SAMPLES), np.float32), np.empty((2, SAMPLES), np.float32)
    for side in range(4):
        values = out[side].reshape(steps * SAMPLES)
        for k in range(len(values)):
            values[k] = -gain * zero
        for tap in range(taps):
            for sample in range(SAMPLES):
                along, out_px = _tangent(points, side, sample), step_px[side] * stretch[side, sample]
                for axis in range(2):
                    middle = points[side, sample, axis] + 0.5 + (tap - (taps - 1) / 2) / taps * along[axis]
                    middles[axis, sample] = middle * scale - 0.5
                    strides[axis, sample] = out_px * normal[side, axis] * scale
            for axis in range(2):
                for step in range(steps):
                    away, row = np.float32(step - steps // 2), np.uint64(step * SAMPLES)
                    for sample in range(SAMPLES):
                        at[axis, row + np.uint64(sample)] = middles[axis, sample] + away * strides[axis, sample]
            interpolate(image, at[0], at[1], gain / taps, values, pixels)


def find_edges(
    frame: Frame,
    probes: Probes,
    *,
    step_px: np.ndarray,
    reach: int,
    ramp_px: np.ndarray,
    bezel_px: np.ndarray,
    gain: float,
    exact: bool = False,
) -> np.ndarray:
    """The EDGE rows within `reach` steps of each probe, in the order of the probes.

    Args:
        step_px: (4,) spacing of the profiles' samples, on average over each side.
        ramp_px: (4,) how far each side's edges are spread by softness and motion.
        bezel_px: (4,) where each bezel's other edge lies: positive outward, 0 for no bezel.
        gain: What the picture's levels are multiplied by.
        exact: Place each edge without its bezel where the two stand clear, as the far edge is seldom in the plane.
    """
    ramp, bezel = ramp_px / step_px, bezel_px / step_px
    half = _half_window(ramp, bezel)
    profiles = profiles_across(frame, probes, step_px, reach + half, gain)
    edges = np.empty(4 * SAMPLES * reach, EDGE)
    edges = edges[: _find(profiles, half, ramp, bezel, exact, edges)]
    geometry = probes.plane, probes.points, probes.normal, probes.stretch
    return edges[: _place(edges, *geometry, step_px, ramp_px, frame.size, frame.mask)]


@compiled
def _flank(ramp: float) -> float:
    """How many steps from an edge the colours beside it are read."""
    return ramp / 2 + max(2.0, 0.2 * ramp)


@compiled
def _half_window(ramp: np.ndarray, bezel: np.ndarray) -> int:
    half = 0
    for side in range(4):
        half = max(half, int(max(abs(bezel[side]), 4.0) + _flank(ramp[side])) + 1)
    return half


@compiled_nogil
def _find(profiles: np.ndarray, half: int, ramp: np.ndarray, bezel: np.ndarray, exact: bool, edges: np.ndarray) -> int:
    """Fill what the profiles alone tell of each edge, with its deviation in ramps. Return how many there are."""
    places, count = profiles.shape[2] - 2 * half, 0
    for side in range(4):
        clear = exact and abs(bezel[side]) > ramp[side] + max(2.0, 0.2 * ramp[side])
        basis, window = _model(ramp[side], bezel[side], half)
        parts, strength, quality = _responses(profiles, side, basis, window)
        bare_strength, bare_quality = strength, quality
        if clear:
            bare, bare_window = _model(ramp[side], 0.0, half)
            _, bare_strength, bare_quality = _responses(profiles, side, bare, bare_window)
        # A lone edge is placed best by its strength. With a bezel that would favour the stronger of the two edges.
        peaked, depth = quality if bezel[side] else strength, int(_flank(ramp[side]) + 4)
        least = 0.05 + 0.02 * min(max(ramp[side] - 3, 0), 3)
        for sample in range(SAMPLES):
            for place in range(1, places - 1):
                is_peak = peaked[place - 1, sample] < peaked[place, sample] >= peaked[place + 1, sample]
                if not (is_peak and quality[place, sample] > 0.35):
                    continue
                steps, sharpness = _summit(peaked, place, sample), quality[place, sample]
                if clear:
                    own, sharpness = place, min(sharpness, 0.6)
                    for near in range(max(place - 1, 1), min(place + 2, places - 1)):
                        own = near if bare_strength[near, sample] > bare_strength[own, sample] else own
                    alone = _summit(bare_strength, own, sample)
                    if abs(alone - own) <= 0.5 and bare_quality[own, sample] > 0.6:
                        steps, sharpness = alone, bare_quality[own, sample]
                edge, count = edges[count], count + 1
                edge["side"], edge["sample"], edge["steps"] = side, sample, steps - places // 2
                edge["quality"] = edge["score"] = quality[place, sample]
                edge["sigma_px"] = math.sqrt(least**2 + 0.25**2 * (1 / sharpness - 1))
                for channel in range(3):
                    edge["deeper"][channel] = profiles[channel, side, place + half - depth, sample]
                    for region in range(3):
                        colour = 0.0
                        for part in range(3):
                            colour += basis[part, len(window) + region] * parts[place, channel, part, sample]
                        edge["colours"][region, channel] = colour
    return count


@compiled
def _model(ramp: float, bezel: float, half: int) -> tuple[np.ndarray, np.ndarray]:
    """Three profiles that span the model, and the window under which they are orthonormal.

    Each has three more values at its end: its level in the three regions.
    """
    length, total = 2 * half + 1, 0.0
    basis, window = np.empty((3, length + 3)), np.empty(length)
    for k in range(length + 3):
        inner, outer = k - half - min(bezel, 0.0), k - half - max(bezel, 0.0)
        if k < length:
            window[k] = min(max(_flank(ramp) + 0.5 - min(abs(inner), abs(outer)), 0.0), 1.0)
            total += window[k]
            inner, outer = min(max(0.5 + inner / ramp, 0.0), 1.0), min(max(0.5 + outer / ramp, 0.0), 1.0)
        else:
            inner, outer = 1.0 * (k - length >= BEZEL), 1.0 * (k - length >= OUTSIDE)
        basis[0, k], basis[1, k], basis[2, k] = 1.0, inner + outer, inner - outer
    for k in range(length):
        window[k] /= total
    for i in range(3):  # Gram-Schmidt. Without a bezel the third is 0, and the constant keeps it so.
        for j in range(i + 1):
            product = 0.0
            for k in range(length):
                product += window[k] * basis[i, k] * basis[j, k]
            for k in range(length + 3):
                basis[i, k] = (
                    basis[i, k] - product * basis[j, k] if j < i else basis[i, k] / math.sqrt(product + 1e-4 * (i == 2))
                )
    return basis, window


@compiled
def _responses(profiles: np.ndarray, side: int, basis: np.ndarray, window: np.ndarray) -> tuple[np.ndarray, ...]:
    """At each place along one side's profiles: the basis's weights, the contrast that they explain, and its share."""
    places = profiles.shape[2] - len(window) + 1
    parts = np.zeros((places, 3, 4, SAMPLES), np.float32)  # The fourth is the mean square.
    strength, quality = np.empty((places, SAMPLES)), np.empty((places, SAMPLES))
    for place in range(places):
        for channel in range(3):
            for k in range(len(window)):
                weight = np.float32(window[k])
                first, second = np.float32(weight * basis[1, k]), np.float32(weight * basis[2, k])
                for sample in range(SAMPLES if weight else 0):
                    value = profiles[channel, side, place + k, sample]
                    parts[place, channel, 0, sample] += weight * value
                    parts[place, channel, 1, sample] += first * value
                    parts[place, channel, 2, sample] += second * value
                    parts[place, channel, 3, sample] += weight * value * value
        for sample in range(SAMPLES):
            explained = total = 0.0
            for channel in range(3):
                explained += parts[place, channel, 1, sample] ** 2 + parts[place, channel, 2, sample] ** 2
                total += parts[place, channel, 3, sample] - parts[place, channel, 0, sample] ** 2
            strength[place, sample] = math.sqrt(explained)
            quality[place, sample] = explained / (max(total, explained) + _NOISE**2)
    return parts, strength, quality


@compiled_inner
def _summit(values: np.ndarray, place: int, sample: int) -> float:
    """The top of the parabola through a place and its two neighbours."""
    before, here, after = values[place - 1, sample], values[place, sample], values[place + 1, sample]
    return place + (after - before) / (2 * max(2 * here - before - after, 1e-9))


@compiled
def _place(
    edges: np.ndarray,
    plane: np.ndarray,
    points: np.ndarray,
    normal: np.ndarray,
    stretch: np.ndarray,
    step_px: np.ndarray,
    ramp_px: np.ndarray,
    size: tuple[int, int],
    mask: np.ndarray,
) -> int:
    """Give the edges their places in the frame, move those that show to the front, and return their number."""
    count = 0
    for i in range(len(edges)):
        edge = edges[i]
        side, sample = edge["side"], edge["sample"]
        edge["offset_px"] = edge["steps"] * step_px[side] * stretch[side, sample]
        edge["sigma_px"] *= ramp_px[side]
        for axis in range(2):
            edge["plane"][axis] = plane[side, sample, axis]
            edge["seen"][axis] = points[side, sample, axis] + edge["offset_px"] * normal[side, axis]
        x, y = _tangent(points, side, sample)
        edge["normal"][0], edge["normal"][1] = y / math.sqrt(x * x + y * y), -x / math.sqrt(x * x + y * y)
        if is_visible(size, mask, edge["seen"][0], edge["seen"][1], ramp_px[side] / 2 + 2):
            edges[count], count = edge, count + 1
    return count


@compiled
def line_votes(edges: np.ndarray, reach: int, lean: int) -> np.ndarray:
    """A Hough vote along each side, for lines whose ends lie up to `lean` steps to either side of their middles.

    Returns the (4, 2 * lean + 1, 2 * reach + 1) mean scores by lean and middle.
    """
    scores = np.zeros((4, SAMPLES, 2 * (reach + lean) + 1), np.float32)
    for i in range(len(edges)):
        side, sample, at = edges[i]["side"], edges[i]["sample"], round(edges[i]["steps"]) + reach + lean
        for near in range(at - 1, at + 2):
            scores[side, sample, near] = max(scores[side, sample, near], edges[i]["score"] * (1 if near == at else 0.7))
    votes = np.zeros((4, 2 * lean + 1, 2 * reach + 1), np.float32)
    for side in range(4):
        for leaning in range(2 * lean + 1):
            for sample in range(SAMPLES):
                start = np.uint64(round((leaning - lean) * LEAN_SHARE[sample]) + lean)
                for middle in range(2 * reach + 1):
                    score = scores[side, sample, start + np.uint64(middle)]
                    votes[side, leaning, middle] += score / np.float32(SAMPLES)
    return votes


@compiled
def best_per_probe(edges: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """Each probe's edge of highest positive merit."""
    best, count, most = np.empty(4 * SAMPLES, EDGE), 0, 0.0
    for i in range(len(edges)):
        if merit[i] <= 0:
            continue
        last = best[max(count - 1, 0)]
        if not count or last["side"] != edges[i]["side"] or last["sample"] != edges[i]["sample"]:
            count, most = count + 1, 0.0
        if merit[i] > most:
            best[count - 1], most = edges[i], merit[i]
    return best[:count]
