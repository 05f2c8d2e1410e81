"""Edges that cross short colour profiles laid along the four sides of a quad.

Across a side, the picture is modelled as three flat colours: inside, an optional band (a bezel, frame or rim) and
outside, joined by ramps as long as the blur. The colours are free, so the model holds whatever a screen shows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from planetrack.evidence.frame import Frame
from planetrack.geometry.homography import UNIT_SQUARE, local_linear, quad_from_square, warp_points
from planetrack.geometry.quad import extent, sides

SAMPLES = 32
ALONG = np.linspace(0.04, 0.96, SAMPLES)
# How much of a line's lean shows at each sample.
LEAN_SHARE = np.linspace(-1, 1, SAMPLES)
INSIDE, BAND, OUTSIDE = range(3)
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
        """Each probe's share of (4,) mean steps. They follow the perspective, so a band is equally wide all along."""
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
    band_px: np.ndarray,
    gain: float,
    exact: bool = False,
) -> Edges:
    """Search `reach` steps to either side of each probe.

    Args:
        step_px: (4,) spacing of the profiles' samples, on average over each side.
        ramp_px: (4,) how far each side's edges are spread by softness and motion.
        band_px: (4,) where each band's other edge lies: positive outward, 0 for no band.
        gain: What the picture's levels are multiplied by.
        exact: Place each edge without its band, where the two stand clear: a bezel's far edge is seldom in the plane.
    """
    ramp, band = ramp_px / step_px, band_px / step_px
    depth = (_flank(ramp) + 4).astype(int)
    half = int(np.maximum(np.abs(band) + _flank(ramp), depth).max()) + 1
    profiles = profiles_across(frame, probes, step_px, reach + half, gain)
    filters, window, colours_from_parts = _model(ramp, band, half)
    parts, strength, quality = _responses(profiles, filters, window)
    # A lone edge is placed best by its strength. With a band that would favour the stronger of the two edges.
    peaked = np.where((band == 0)[:, None, None], strength, quality)
    here = peaked[..., 1:-1]
    side, sample, place = np.nonzero(
        (here > peaked[..., :-2]) & (here >= peaked[..., 2:]) & (quality[..., 1:-1] > 0.35)
    )
    place += 1
    steps, fitting = _summit(peaked, side, sample, place), quality[side, sample, place]
    sharpness = fitting
    clear = np.abs(band) > _flank(ramp) + ramp / 2
    if exact and clear.any():
        _, strength, quality = _responses(profiles, *_model(ramp, np.zeros(4), half)[:2])
        near = np.clip(place[:, None] + np.arange(-1, 2), 1, 2 * reach - 1)
        own = near[np.arange(len(near)), strength[side[:, None], sample[:, None], near].argmax(1)]
        alone, alone_quality = _summit(strength, side, sample, own), quality[side, sample, own]
        shows = clear[side] & (np.abs(alone - own) <= 0.5) & (alone_quality > 0.6)
        steps = np.where(shows, alone, steps)
        sharpness = np.where(shows, alone_quality, np.where(clear[side], np.minimum(fitting, 0.6), fitting))
    offset_px = (steps - reach) * probes.steps_px(step_px)[side, sample]
    sigma_px = ramp_px[side] * np.sqrt(np.interp(ramp[side], [3, 6], [0.05, 0.11]) ** 2 + 0.25**2 * (1 / sharpness - 1))
    colours = colours_from_parts[side] @ parts[side, :, sample, :, place].transpose(0, 2, 1)
    deeper = profiles[side, :, sample, place + half - depth[side]]
    edges = Edges(side, sample, steps - reach, offset_px, sigma_px, fitting, colours, deeper)
    margin = ramp_px[side] / 2 + 2
    return edges[frame.contains(probes.points[side, sample] + offset_px[:, None] * probes.normal[side], margin)]


def _responses(profiles: np.ndarray, filters: np.ndarray, window: np.ndarray) -> tuple[np.ndarray, ...]:
    """At each place along each profile: the filters' outputs, the contrast that they explain, and its share of all."""
    length = profiles.shape[-1]
    count = length - window.shape[1] + 1
    padded = np.zeros((4, 4, length + count - 1), np.float32)
    padded[:, :3, count - 1 : length], padded[:, 3, count - 1 : length] = filters, window
    slid = sliding_window_view(padded, length, axis=-1)[:, :, ::-1].reshape(4, -1, length).transpose(0, 2, 1)
    parts = (profiles.reshape(4, -1, length) @ slid[..., :-count]).reshape(4, 3, SAMPLES, 3, count)
    energy = np.square(parts).sum(1)
    explained = energy[:, :, 1] + energy[:, :, 2]
    total = np.square(profiles).sum(1) @ slid[..., -count:] - energy[:, :, 0]
    return parts, np.sqrt(explained), explained / (np.maximum(total, explained) + _NOISE**2)


def _summit(values: np.ndarray, side: np.ndarray, sample: np.ndarray, place: np.ndarray) -> np.ndarray:
    """The top of a parabola through each place and its two neighbours."""
    before, here, after = values[side[:, None], sample[:, None], place[:, None] + np.arange(-1, 2)].T
    return place + (after - before) / (2 * np.maximum(2 * here - before - after, 1e-9))


def _flank(ramp: np.ndarray) -> np.ndarray:
    """How many steps from an edge the colours beside it are read."""
    return ramp / 2 + np.maximum(2.0, 0.2 * ramp)


def _model(ramp: np.ndarray, band: np.ndarray, half: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each side: three filters that are orthonormal over a window, that window, and the colours they imply."""
    steps = np.arange(-half, half + 1)
    inner, outer = steps - np.minimum(band, 0)[:, None], steps - np.maximum(band, 0)[:, None]
    window = np.clip(_flank(ramp)[:, None] + 0.5 - np.minimum(np.abs(inner), np.abs(outer)), 0, 1)
    window /= window.sum(1, keepdims=True)
    past_inner, past_outer = (np.clip(0.5 + edge / ramp[:, None], 0, 1) for edge in (inner, outer))
    basis = np.stack([np.ones_like(window), past_inner + past_outer, past_inner - past_outer], axis=1)
    weighted = basis * window[:, None]
    whitening = np.linalg.inv(np.linalg.cholesky(weighted @ basis.transpose(0, 2, 1) + np.diag([0, 0, 1e-4])))
    regions = np.array([[1, 0, 0], [1, 1, 1], [1, 2, 0]])
    return whitening @ weighted, window, regions @ whitening.transpose(0, 2, 1)


def profiles_across(frame: Frame, probes: Probes, step_px: np.ndarray, half: int, gain: float) -> np.ndarray:
    """(4, 3 channels, SAMPLES, 2 * half + 1) colours, from inside to outside."""
    taps = (np.arange(_TAPS)[:, None] - (_TAPS - 1) / 2) / _TAPS
    # As complex numbers, which NumPy spreads along the profiles several times faster than pairs.
    starts = (probes.points[:, :, None] + taps * probes.tangent[:, :, None]).astype(np.float32).view(np.complex64)
    strides = (probes.steps_px(step_px)[..., None] * probes.normal[:, None]).astype(np.float32).view(np.complex64)
    points = starts + (strides * np.arange(-half, half + 1, dtype=np.float32))[:, :, None]
    sampled = frame.colours_at(points[..., None].view(np.float32), float(step_px.min()))
    summed = sampled.reshape(4 * SAMPLES, _TAPS, -1).sum(1, dtype=np.float32).reshape(4, -1, 3)
    return (_OPPONENT * (gain / _TAPS) @ summed.transpose(0, 2, 1)).reshape(4, 3, SAMPLES, -1)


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
