"""How much each piece of evidence counts in a fit, and how much of it agrees with the result."""

import math

import numpy as np

from planetrack.geometry.fit import COLUMNS, DIRECTION, WEIGHT
from planetrack.geometry.ranks import kth_smallest
from planetrack.support.compiled import compiled

# The kinds of constraint. Landmarks and features each have two: inside the quad, and outside it.
LANDMARKS, OUTLINE, FEATURES = 0, 2, 3


@compiled
def nearness(distance: np.ndarray, good: np.ndarray, reach: float) -> np.ndarray:
    """A weight that falls with distance from the quad, counted from the nearest few points that are `good`."""
    start, weight = max(kth_smallest(distance, good, 6, 0.0), 0.0), np.empty(len(distance))
    for i in range(len(distance)):
        weight[i] = 1 / (1 + (max(distance[i] - start, 0.0) / (reach + start)) ** 2) ** 2
    return weight


@compiled
def landmark_trust(
    landmarks: np.ndarray, table: np.ndarray, reach: float, faint_gradient: float, ignores_inside: bool
) -> np.ndarray:
    """How far each landmark can be relied on, whether or not it was found."""
    distance, good = np.empty(len(table)), np.empty(len(table), np.bool_)
    for i in range(len(table)):
        distance[i], good[i] = landmarks[i]["distance"], table[i]["quality"] * table[i]["on_plane"] > 0.3
    trust = nearness(distance, good, reach)
    for i in range(len(table)):
        # A codec holds faint noise still from frame to frame, whatever the surface does.
        trust[i] *= table[i]["on_plane"] / (1 + (faint_gradient**2 / table[i]["contrast"]) ** 2)
        trust[i] *= not (ignores_inside and landmarks[i]["inside"])
    return trust


@compiled
def landmark_weights(
    landmarks: np.ndarray,
    table: np.ndarray,
    trust: np.ndarray,
    keyframes: int,
    outlined: float,
    parallax: float,
    config: tuple[float, float, float, float],
) -> np.ndarray:
    """Their weights in a fit. `outlined` is how much the outline has to say, 0 to 1."""
    outside_weight, later_weight, least_odds, proven_odds = config
    weight, added, found, within = np.empty(len(table)), np.empty(len(table)), np.empty(len(table), np.bool_), 0.0
    first = float(keyframes)
    for i in range(len(table)):
        weight[i], added[i] = trust[i] * table[i]["quality"], landmarks[i]["added"]
        found[i], within, first = weight[i] > 0.05, within + weight[i] * landmarks[i]["inside"], min(first, added[i])
    oldest = keyframes + 1 - kth_smallest(added, found, 8, first)
    # The less there is to go by in and around the quad, the more the surroundings count.
    outside_weight = 1 - (1 - outside_weight) * max(min(within / 30, 1.0), outlined)
    for i in range(len(table)):
        landmark = landmarks[i]
        # A new landmark agrees with the track wherever it lies. Only time shows that it is on the plane.
        weight[i] *= min((keyframes + 1 - added[i]) / oldest, 1.0) * (landmark["odds"] > least_odds)
        weight[i] *= later_weight if landmark["drift"] > 0 else 1.0
        if not landmark["inside"]:  # Surroundings that have shown parallax must prove themselves one by one.
            weight[i] *= outside_weight * (1 - 0.9 * min(2 * parallax, 1.0) * (landmark["odds"] < proven_odds))
    return weight


@compiled
def landmark_shares(
    landmarks: np.ndarray, table: np.ndarray, trust: np.ndarray, agreement: np.ndarray, outside_weight: float
) -> tuple[float, ...]:
    """The cues `reference`, `inside`, `outside` and `known_outside`; the most that the first and the third could be;
    and the shares that were found elsewhere: of all landmarks, of those outside, and of those inside."""
    agreeing, most, count = np.zeros(4), np.zeros(4), np.zeros(4)
    found, astray = np.zeros(3), np.zeros(3)
    for i in range(len(table)):
        row, inside, first = table[i], landmarks[i]["inside"], landmarks[i]["drift"] == 0
        groups = (
            inside and first,
            inside and row["last"],
            row["last"] and not inside,
            row["last"] and first and not inside,
        )
        for group in range(4):
            weight = groups[group] * trust[i] * row["cornerness"]
            agreeing[group] += weight * agreement[i]
            most[group], count[group] = most[group] + weight, count[group] + groups[group]
        weights = trust[i] * (1.0 if inside else outside_weight), 0.0 if inside else row["cornerness"], 1.0 * inside
        for group in range(3):
            found[group] += weights[group] * row["quality"]
            astray[group] += weights[group] * (row["quality"] - agreement[i])
    # A few landmarks prove little.
    reference, inner, outer = (
        most[0] + 3 + 0.08 * count[0],
        most[1] + 3 + 0.08 * count[1],
        most[2] + 3 + 0.08 * count[2],
    )
    shares = agreeing[0] / reference, agreeing[1] / inner, agreeing[2] / outer, agreeing[3] / outer
    elsewhere = astray[0] / (found[0] + 2), astray[1] / (found[1] + 3), astray[2] / (found[2] + 5)
    return shares + (most[0] / reference, most[2] / outer) + elsewhere  # noqa: RUF005


@compiled
def stacked(
    by_landmarks: np.ndarray,
    landmarks: np.ndarray,
    extent_px: float,
    by_edges: np.ndarray,
    by_features: np.ndarray,
    feature_distance: np.ndarray,
    feature_drift_px: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Those of all the constraints that count at all, with each one's kind and how far it may have drifted."""
    most, count = len(by_landmarks) + len(by_edges) + len(by_features), 0
    rows, kind, drift_px = np.empty((most, COLUMNS)), np.empty(most, np.int64), np.zeros(most)
    for part, own in enumerate((by_landmarks, by_edges, by_features)):
        for k in range(len(own)):
            if own[k, WEIGHT] <= 0:
                continue
            for column in range(COLUMNS):
                rows[count, column] = own[k, column]
            if part == 0:
                landmark = landmarks[k // 2]
                kind[count], drift_px[count] = LANDMARKS + (not landmark["inside"]), landmark["drift"] * extent_px
            elif part == 1:
                kind[count] = OUTLINE
            else:
                kind[count], drift_px[count] = FEATURES + (feature_distance[k // 2] > 0), feature_drift_px
            count += 1
    return rows[:count], kind[:count], drift_px[:count]


@compiled
def reweighted(rows: np.ndarray, kind: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, float]:
    """The constraints with a share of their weight for each kind, and their total weight."""
    rows, total = rows.copy(), 0.0
    for k in range(len(rows)):
        rows[k, WEIGHT] *= shares[kind[k]]
        total += rows[k, WEIGHT]
    return rows, total


@compiled
def built_up_drift(
    rows: np.ndarray, residuals: np.ndarray, drift_px: np.ndarray, pixel: float, before_px: float
) -> float:
    """How far a fit has drifted: about as far as the least drifted of the sharp rows that it rests on."""
    squares, total = 0.1 * before_px**2, 0.1
    for i in range(len(rows)):
        if rows[i, DIRECTION] ** 2 + rows[i, DIRECTION + 1] ** 2 > (0.5 / pixel) ** 2:
            share = rows[i, WEIGHT] / (1 + (residuals[i] / 3) ** 2) ** 2 / (drift_px[i] ** 2 + 0.3**2)
            squares, total = squares + share * drift_px[i] ** 2, total + share
    return math.sqrt(squares / total)


@compiled
def isotropy(table: np.ndarray, agreement: np.ndarray) -> float:
    """How evenly the agreeing landmarks fix both directions: 1 for corners, and 0 for edges that are all parallel."""
    xx, xy, yy = 1e-9, 0.0, 1e-9
    for i in range(len(table)):
        x, y, along = table[i]["axis"][0], table[i]["axis"][1], (table[i]["sigma"][0] / table[i]["sigma"][1]) ** 2
        xx, yy = xx + agreement[i] * (x * x + along * y * y), yy + agreement[i] * (y * y + along * x * x)
        xy += agreement[i] * x * y * (1 - along)
    return 1 - math.sqrt((xx - yy) ** 2 + 4 * xy * xy) / (xx + yy)
