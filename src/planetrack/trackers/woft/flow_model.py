"""The model that weighs flow vectors, and the least-squares fit that it was trained through.

Both are written once, in what NumPy and PyTorch have in common: `xp` is either module, and arrays may have a leading
batch axis. Tracking passes NumPy, so it never imports PyTorch.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load_file

from planetrack.geometry.homography import UNIT_SQUARE

Array = Any  # NumPy's or PyTorch's.

PARAMETERS_FILE = Path(__file__).with_name("flow_weights.safetensors")
VECTORS = 500
# Where the vectors start, in the quad's unit square.
PLACES = np.random.default_rng(0).uniform(0.02, 0.98, (VECTORS, 2))
WIDTH, CONTEXT_WIDTH, ROUNDS = 40, 12, 2
# The weight of the pre-warp on each unknown, where a vector's is at most 1. It regularises the fit.
PRIOR_WEIGHT = 1e-3
_RESIDUAL_FEATURES = 12
_CORNERS = np.column_stack([2 * UNIT_SQUARE - 1, np.ones(4)])
_GRID = (np.mgrid[:7, :7].reshape(2, -1).T + 0.5) / 7
_NEARNESS = np.exp(-np.square(_GRID[:, None] - PLACES).sum(-1) / (2 * 0.07**2)).astype(np.float32)
_TO_GRID, _FROM_GRID = (each / each.sum(1, keepdims=True) for each in (_NEARNESS, _NEARNESS.T.copy()))


class Equations(NamedTuple):
    """Two linear equations for each vector, one along each of its axes, and what the model knows of them."""

    rows: Array  # (N, 2, 8)
    offsets: Array  # (N, 2) the flow along each axis, in the view's pixels.
    corrections: Array  # (N, 2) as in `Description`.
    features: Array  # (N, F)
    usable: Array  # (N, 1) 1 for a vector with both ends in their pictures, else 0.

    @property
    def axes(self) -> Array:
        """(N, 2, 2) unit directions in the view: the rows' columns for the two translations."""
        return self.rows[..., 2:6:3]


def layer_shapes(features: int) -> dict[str, tuple[int, int]]:
    """Each layer's inputs and outputs. Its parameters are a matrix with one more row, for the bias."""
    shapes = {"look": (features, WIDTH), "first": (WIDTH, 2)}
    for round_ in range(ROUNDS):
        shapes |= {
            f"{round_}.tell": (WIDTH + _RESIDUAL_FEATURES, CONTEXT_WIDTH),
            f"{round_}.near": (WIDTH + _RESIDUAL_FEATURES + CONTEXT_WIDTH, WIDTH),
            f"{round_}.all": (CONTEXT_WIDTH, WIDTH),
            f"{round_}.weigh": (WIDTH, 2),
        }
    return shapes


@cache
def shipped_parameters() -> dict[str, np.ndarray]:
    return load_file(PARAMETERS_FILE)


def equation_rows(places: np.ndarray, offsets: np.ndarray, axes: np.ndarray, half_size: np.ndarray) -> np.ndarray:
    """The direct linear transform's (N, 2, 8) rows, for vectors at (N, 2) places from -1 to 1 across the quad.

    The unknowns are a homography's entries less the identity's, scaled so that all are in the view's pixels.
    """
    homogeneous = np.column_stack([places, np.ones(len(places))])[:, None]
    ends = np.vecdot(axes, (places * half_size + offsets)[:, None])[..., None] / half_size.mean()
    return np.concatenate([axes[..., :1] * homogeneous, axes[..., 1:] * homogeneous, -ends * places[:, None]], -1)


def corner_moves(unknowns: Array, half_size: Array, xp: ModuleType = np) -> Array:
    """(4, 2) pixels by which a solution moves the corners of a quad of this (2,) half width and height."""
    corners = xp.asarray(_CORNERS, dtype=unknowns.dtype)
    affine = corners @ unknowns[..., :6].reshape(*unknowns.shape[:-1], 2, 3).mT
    depth = corners[:, :2] @ (unknowns[..., 6:] / half_size.mean(-1)[..., None])[..., None]
    return (affine - depth * corners[:, :2] * half_size[..., None, :]) / (1 + depth)


def solve(equations: Equations, weights: Array, xp: ModuleType = np) -> Array:
    """The (8,) unknowns, by least squares with (N, 2) weights."""
    return xp.linalg.solve(*_normal_equations(equations, weights, xp))[..., 0]


def standard_error(equations: Equations, weights: np.ndarray) -> float:
    """A solution's rough error in the view's pixels, from how much weight there is, where, and how well it fits."""
    typical = _residuals(equations, weights, np)[2].item()
    return float(np.sqrt(typical * abs(np.trace(np.linalg.inv(_normal_equations(equations, weights, np)[0])))))


def weigh(parameters: Mapping[str, Array], equations: Equations, xp: ModuleType = np) -> list[Array]:
    """(N, 2) weights from 0 to 1 for the equations, after each round. The last are the best.

    The first go by each vector's own features. Each round then fits a homography, and weighs again knowing how far
    each vector is from it, and what its neighbours and all the others are like.
    """

    def layer(name: str, inputs: Array) -> Array:
        return inputs @ parameters[name][:-1] + parameters[name][-1]

    def weights_of(logits: Array) -> Array:
        return equations.usable / (1 + xp.exp(-logits.clip(-30, 30)))

    state = layer("look", equations.features).clip(min=0)
    weights = [weights_of(layer("first", state))]
    for round_ in range(ROUNDS):
        inputs = xp.concatenate([state, _residual_features(equations, weights[-1], xp)], -1)
        messages = layer(f"{round_}.tell", inputs).clip(min=0) * equations.usable
        everywhere = messages.sum(-2)[..., None, :] / (equations.usable.sum(-2)[..., None] + 1)
        local = layer(f"{round_}.near", xp.concatenate([inputs, _nearby(messages, xp)], -1))
        state = state + (local + layer(f"{round_}.all", everywhere)).clip(min=0)
        weights.append(weights_of(layer(f"{round_}.weigh", state)))
    return weights


def _normal_equations(equations: Equations, weights: Array, xp: ModuleType) -> tuple[Array, Array]:
    batch = weights.shape[:-2]
    rows = equations.rows.reshape(*batch, -1, 8)
    weighted = rows.mT * weights.reshape(*batch, 1, -1)
    normal = weighted @ rows + PRIOR_WEIGHT * xp.eye(8, dtype=rows.dtype)
    return normal, weighted @ equations.offsets.reshape(*batch, -1, 1)


def _residuals(equations: Equations, weights: Array, xp: ModuleType) -> tuple[Array, Array, Array]:
    """Each equation's (N, 2) residual at the solution, their squares, and the (1, 1) weighted mean of those."""
    rows, unknowns = equations.rows.reshape(*weights.shape[:-2], -1, 8), solve(equations, weights, xp)
    residual = equations.offsets - (rows @ unknowns[..., None]).reshape(weights.shape)
    squared = residual * residual
    typical = (weights * squared).sum((-2, -1))[..., None, None] / (weights.sum((-2, -1))[..., None, None] + 1e-6)
    return residual, squared, typical


def _residual_features(equations: Equations, weights: Array, xp: ModuleType) -> Array:
    """(N, 12) features of each vector's residual from the homography that these weights give."""
    residual, squared, typical = _residuals(equations, weights, xp)
    axes = equations.axes
    nearby = _nearby(xp.concatenate([((weights * residual)[..., None] * axes).sum(-2), weights], -1), xp)
    support = nearby[..., 2:] + 1e-4
    shared = (axes * nearby[..., None, :2]).sum(-1) / support.sum(-1)[..., None]
    features = [
        xp.log(squared + 1e-3) / 2 + 1,
        xp.log((squared + 1e-3) / (typical + 1e-3)) / 2,
        xp.log((residual + equations.corrections) ** 2 + 1e-3) / 2 + 1,
        xp.tanh(residual * equations.corrections * 30),
        xp.tanh(residual * shared * 30),
        xp.log(support) / 2 + 2,
    ]
    return xp.concatenate(features, -1)


def _nearby(values: Array, xp: ModuleType) -> Array:
    """(N, C) means of each vector's neighbourhood, by way of a coarse grid, which is cheaper than every pair."""
    return xp.asarray(_FROM_GRID) @ (xp.asarray(_TO_GRID) @ values)
