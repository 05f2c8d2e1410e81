"""Edges that cross short colour profiles laid along the four sides of a quad.

Across a side, the picture is modelled as three flat colours: inside, an optional bezel (a bezel, frame or rim) and
outside, joined by ramps as long as the blur. The colours are free, so the model holds whatever a screen shows.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from planetrack.geometry.homography import UNIT_SQUARE, local_linear, quad_from_square, warp_points
from planetrack.geometry.quad import extent, sides
from planetrack.measure.frame import Frame
from planetrack.support.compiled import compiled

SAMPLES = 32
ALONG = np.linspace(0.04, 0.96, SAMPLES)
# How much of a line's lean shows at each sample.
LEAN_SHARE = np.linspace(-1, 1, SAMPLES)
INSIDE, BEZEL, OUTSIDE = range(3)
# The ramp of a sharp edge, in steps.
SHARP_RAMP = 2.6
# Each profile is the mean of this many, side by side.
_TAPS = 3
# Grey levels of contrast that count as noise.
_NOISE = 1.5
# Brightness and two colour differences. Video keeps colour at half resolution, so that counts for less.
_OPPONENT = np.array([[0.299, 0.587, 0.114], [0.35, -0.293, -0.057], [-0.15, -0.293, 0.443]], np.float32)
_ON_SIDES = UNIT_SQUARE[:, None] + ALONG[:, None] * sides(UNIT_SQUARE)[:, None]
_DIFFERENCES = np.gradient(np.eye(SAMPLES), axis=0)
_OUTWARD = (sides(UNIT_SQUARE) @ np.array([[0.0, -1.0], [1.0, 0.0]]))[:, None]


@dataclass(frozen=True, eq=False)
class Probes:
    """Where the profiles cross the outline, for a clockwise quad. Arrays are (4, SAMPLES, ...)."""

    plane: np.ndarray
    points: np.ndarray
    normal: np.ndarray  # (4, 2) outward, of the straight side.
    depth_px: np.ndarray  # Frame pixels along the normal for each unit of the plane.

    @staticmethod
    def at(quad: np.ndarray, offsets: np.ndarray) -> "Probes":
        """`offsets` puts each probe that far outside its side, in units of the quad."""
        frame_from_square = quad_from_square(quad)
        plane = _ON_SIDES + offsets[..., None] * _OUTWARD
        tangent = sides(quad)
        normal = tangent[:, ::-1] * [1, -1] / np.hypot(*tangent.T)[:, None]
        depth_px = np.einsum("si,snij,sj->sn", normal, local_linear(frame_from_square, plane), _OUTWARD[:, 0])
        return Probes(plane, warp_points(frame_from_square, plane), normal, np.maximum(depth_px, 1.0))

    @cached_property
    def tangent(self) -> np.ndarray:
        """From each probe towards the next, along the outline."""
        return _DIFFERENCES @ self.points

    def offsets_about(self, quad: np.ndarray) -> np.ndarray:
        """The offsets that put the probes of another quad, much like this one, on the same curves."""
        plane = warp_points(np.linalg.inv(quad_from_square(quad)), self.points) - UNIT_SQUARE[:, None]
        along, across = np.vecdot(plane, sides(UNIT_SQUARE)[:, None]), np.vecdot(plane, _OUTWARD)
        return np.array([np.interp(ALONG, *side) for side in zip(along, across, strict=True)])

    def steps_px(self, step_px: np.ndarray) -> np.ndarray:
        """Each probe's share of (4,) mean steps. They follow the perspective, so a bezel is equally wide all along."""
        return step_px[:, None] * self.depth_px / self.depth_px.mean(1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Edges:
    """Every place where a profile fits the model better than beside it. Arrays have a row for each."""

    side: np.ndarray
    sample: np.ndarray
    steps: np.ndarray  # Outward from the probe, in steps of the side's profiles.
    offset_px: np.ndarray
    sigma_px: np.ndarray
    quality: np.ndarray  # Share of the profile's variance that the model explains.
    colours: np.ndarray  # (N, 3 regions, 3 channels)
    deeper: np.ndarray  # (N, 3) the colour a little further in.

    def __getitem__(self, rows: np.ndarray) -> "Edges":
        return Edges(*(column[rows] for column in vars(self).values()))


def finest_step_px(quad: np.ndarray) -> float:
    """The profile spacing that gives all the precision that a target of this size needs."""
    return max(1.0, extent(quad) / 520)


def opponent(rgb: np.ndarray) -> np.ndarray:
    """(..., 3) colours in the space of `Edges.colours`."""
    return rgb @ _OPPONENT.T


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
) -> Edges:
    """Search `reach` steps to either side of each probe.

    Args:
        step_px: (4,) spacing of the profiles' samples, on average over each side.
        ramp_px: (4,) how far each side's edges are spread by softness and motion.
        bezel_px: (4,) where each bezel's other edge lies: positive outward, 0 for no bezel.
        gain: What the picture's levels are multiplied by.
        exact: Place each edge without its bezel, where the two stand clear: a bezel's far edge is seldom in the plane.
    """
    half, depth, models = _models(*np.round(np.concatenate([ramp_px / step_px, bezel_px / step_px]) * 8).tolist())
    profiles = profiles_across(frame, probes, step_px, reach + half, gain)
    table = _fit_profiles(profiles, *models, depth, ramp_px / step_px, bezel_px / step_px, exact)
    side, sample, steps = table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2] - reach
    offset_px = steps * probes.steps_px(step_px)[side, sample]
    kept = frame.contains(probes.points[side, sample] + offset_px[:, None] * probes.normal[side], ramp_px[side] / 2 + 2)
    colours = table[:, 5:14].reshape(-1, 3, 3)
    edges = Edges(side, sample, steps, offset_px, ramp_px[side] * table[:, 3], table[:, 4], colours, table[:, 14:])
    return edges if kept.all() else edges[kept]


@lru_cache(256)
def _models(*eighths: float) -> tuple[int, np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """For four ramps and four bezel, in eighths of a step: the filters' reach, where to read the deeper colour, and
    the filters with and without the bezel, with the colours that the first imply."""
    ramp, bezel = np.reshape(eighths, (2, 4)) / 8
    depth = (_flank(ramp) + 4).astype(int)
    half = int(np.maximum(np.abs(bezel) + _flank(ramp), depth).max()) + 1
    (*has_bezel, colours_from_parts), (*bare, _) = _model(ramp, bezel, half), _model(ramp, np.zeros(4), half)
    filters = np.array(
        [np.concatenate([each, window[:, None]], axis=1) for each, window in (has_bezel, bare)], np.float32
    )
    return half, depth, (filters, np.ascontiguousarray(colours_from_parts))


@compiled
def _fit_profiles(
    profiles: np.ndarray,
    filters: np.ndarray,
    colours_from_parts: np.ndarray,
    depth: np.ndarray,
    ramp: np.ndarray,
    bezel: np.ndarray,
    exact: bool,
) -> np.ndarray:
    """For each edge: side, sample, place in steps, deviation in ramps, quality, colours (9), deeper colour (3)."""
    count = profiles.shape[2] - filters.shape[3] + 1
    table, rows = np.empty((4 * SAMPLES * (count // 2 + 1), 17)), 0
    parts, fits = np.empty((2, count, 3, 3)), np.empty((2, 2, count))
    for side in range(4):
        # Where a bezel's two edges stand clear, the near one is placed alone: the far edge is seldom in the plane.
        clear = exact and abs(bezel[side]) > ramp[side] + max(2.0, 0.2 * ramp[side])
        least = 0.05 + 0.02 * min(max(ramp[side] - 3, 0), 3)
        for sample in range(SAMPLES):
            for model in range(1 + clear):
                _respond(profiles[side, sample], filters[model, side], parts[model], fits[model])
            # A lone edge is placed best by its strength. With a bezel that would favour the stronger of the two edges.
            quality, peaked = fits[0, 1], fits[0, int(bezel[side] != 0)]
            for place in range(1, count - 1):
                if not (peaked[place - 1] < peaked[place] >= peaked[place + 1] and quality[place] > 0.35):
                    continue
                steps, sharpness = _summit(peaked, place), quality[place]
                if clear:
                    own, sharpness = place, min(sharpness, 0.6)
                    for near in range(max(place - 1, 1), min(place + 2, count - 1)):
                        own = near if fits[1, 0, near] > fits[1, 0, own] else own
                    alone = _summit(fits[1, 0], own)
                    if abs(alone - own) <= 0.5 and fits[1, 1, own] > 0.6:
                        steps, sharpness = alone, fits[1, 1, own]
                row, rows = table[rows], rows + 1
                row[0], row[1], row[2], row[4] = side, sample, steps, quality[place]
                row[3] = math.sqrt(least**2 + 0.25**2 * (1 / sharpness - 1))
                for channel in range(3):
                    row[14 + channel] = profiles[side, sample, place + filters.shape[3] // 2 - depth[side], channel]
                    for region in range(3):
                        row[5 + 3 * region + channel] = 0
                        for part in range(3):
                            share = colours_from_parts[side, region, part]
                            row[5 + 3 * region + channel] += share * parts[0, place, part, channel]
    return table[:rows]


@compiled
def _respond(profile: np.ndarray, filters: np.ndarray, parts: np.ndarray, fits: np.ndarray) -> None:
    """At each place along a profile: the filters' outputs, the contrast that they explain, and its share of all."""
    for place in range(len(parts)):
        explained = total = 0.0
        for channel in range(3):
            mean = first = second = squares = 0.0
            for k in range(filters.shape[1]):
                value = profile[np.uint64(place + k), channel]
                mean, squares = mean + filters[0, k] * value, squares + filters[3, k] * value * value
                first, second = first + filters[1, k] * value, second + filters[2, k] * value
            parts[place, 0, channel], parts[place, 1, channel], parts[place, 2, channel] = mean, first, second
            explained, total = explained + first * first + second * second, total + squares - mean * mean
        fits[0, place], fits[1, place] = math.sqrt(explained), explained / (max(total, explained) + _NOISE**2)


@compiled
def _summit(values: np.ndarray, place: int) -> float:
    """The top of the parabola through a place and its two neighbours."""
    before, here, after = values[place - 1], values[place], values[place + 1]
    return place + (after - before) / (2 * max(2 * here - before - after, 1e-9))


def _flank(ramp: np.ndarray) -> np.ndarray:
    """How many steps from an edge the colours beside it are read."""
    return ramp / 2 + np.maximum(2.0, 0.2 * ramp)


def _model(ramp: np.ndarray, bezel: np.ndarray, half: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each side: three filters that are orthonormal over a window, that window, and the colours they imply."""
    steps = np.arange(-half, half + 1)
    inner, outer = steps - np.minimum(bezel, 0)[:, None], steps - np.maximum(bezel, 0)[:, None]
    window = np.clip(_flank(ramp)[:, None] + 0.5 - np.minimum(np.abs(inner), np.abs(outer)), 0, 1)
    window /= window.sum(1, keepdims=True)
    past_inner, past_outer = (np.clip(0.5 + edge / ramp[:, None], 0, 1) for edge in (inner, outer))
    basis = np.stack([np.ones_like(window), past_inner + past_outer, past_inner - past_outer], axis=1)
    weighted = basis * window[:, None]
    whitening = np.linalg.inv(np.linalg.cholesky(weighted @ basis.transpose(0, 2, 1) + np.diag([0, 0, 1e-4])))
    regions = np.array([[1, 0, 0], [1, 1, 1], [1, 2, 0]])
    return whitening @ weighted, window, regions @ whitening.transpose(0, 2, 1)


def profiles_across(frame: Frame, probes: Probes, step_px: np.ndarray, half: int, gain: float) -> np.ndarray:
    """(4, SAMPLES, 2 * half + 1, 3) colours, from inside to outside."""
    level = frame.level_for(float(step_px.min()))
    strides = probes.steps_px(step_px)[..., None] * probes.normal[:, None]
    lines = (probes.points + 0.5) / 2**level - 0.5, probes.tangent / 2**level / _TAPS, strides / 2**level
    sampled = cv2.remap(
        frame.colour(level), _places(*lines, half), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    summed = sampled.reshape(_TAPS, -1, 3).sum(0, dtype=np.float32)
    return (summed @ (_OPPONENT.T * np.float32(gain / _TAPS))).reshape(4, SAMPLES, -1, 3)


@compiled
def _places(middles: np.ndarray, asides: np.ndarray, strides: np.ndarray, half: int) -> np.ndarray:
    """The points that the profiles' taps read, a line in each row."""
    places = np.empty((_TAPS * 4 * SAMPLES, 2 * half + 1, 2), np.float32)
    for row in range(len(places)):
        tap, side, sample = row // (4 * SAMPLES) - (_TAPS - 1) / 2, row // SAMPLES % 4, row % SAMPLES
        for axis in range(2):
            middle = middles[side, sample, axis] + tap * asides[side, sample, axis]
            for step in range(2 * half + 1):
                places[row, step, axis] = middle + (step - half) * strides[side, sample, axis]
    return places


def line_votes(edges: Edges, score: np.ndarray, reach: int, lean: int) -> np.ndarray:
    """A Hough vote along each side, for lines whose ends lie up to `lean` steps to either side of their middles.

    Returns the (4, 2 * lean + 1, 2 * reach + 1) mean scores by lean and middle.
    """
    votes = np.zeros((4, SAMPLES, 2 * (reach + lean) + 1), np.float32)
    votes[edges.side, edges.sample, np.rint(edges.steps).astype(int) + reach + lean] = score
    votes[..., 1:-1] = np.maximum(votes[..., 1:-1], 0.7 * np.maximum(votes[..., :-2], votes[..., 2:]))
    starts = np.rint(np.arange(-lean, lean + 1)[:, None] * LEAN_SHARE).astype(int) + lean
    return sliding_window_view(votes, 2 * reach + 1, axis=-1)[:, np.arange(SAMPLES), starts].mean(2)


def best_per_sample(edges: Edges, score: np.ndarray) -> np.ndarray:
    """The rows of each probe's highest positive score."""
    order = np.argsort(-score, kind="stable")[: np.count_nonzero(score > 0)]
    return order[np.unique((edges.side * SAMPLES + edges.sample)[order], return_index=True)[1]]
