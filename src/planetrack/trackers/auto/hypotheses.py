"""Refining a proposed quad against the map and the outline, and scoring what comes of it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from planetrack.geometry.fit import COLUMNS, Fit, Gaussian, fit_quad
from planetrack.geometry.quad import corner_error, extent, is_view_of, share_in_picture
from planetrack.measure.features import nearest
from planetrack.measure.frame import Frame
from planetrack.measure.landmarks import Matches
from planetrack.measure.outline.model import Outline, OutlineMatch
from planetrack.trackers.auto.config import Config
from planetrack.trackers.auto.evidence import (
    built_up_drift,
    isotropy,
    landmark_shares,
    landmark_trust,
    landmark_weights,
    reweighted,
    stacked,
)
from planetrack.trackers.auto.membership import PlaneFlow
from planetrack.trackers.auto.plane_map import PlaneMap
from planetrack.trackers.auto.scoring import Cues, Score

# The kinds of evidence may disagree, as a scrolling page does with its bezel. Each row weighs them for one fit:
# landmarks inside the quad, landmarks outside, the outline, features inside and features outside.
SUBSETS = np.array([[1, 1, 0.4, 1, 1], [1, 0, 0.4, 0, 0], [0, 1, 1, 0, 1], [0, 0, 1, 0, 0], [1, 0, 0, 0, 0]])
# A find has no link to the frame before, which counts as a departure from it of this much.
FIND_DEPARTURE = 2.5
_NO_ROWS = np.zeros((0, COLUMNS))


@dataclass(frozen=True, kw_only=True)
class History:
    """What earlier frames say of the next one's cues."""

    reference: float = 0.5  # What the cues of these names have lately been, with the quad in view.
    outline: float = 0.5
    parallax: float = 0.0  # How much of the surroundings has been seen to move otherwise than the quad.
    moving: float = 0.0  # How much of the picture within a whole outline has been seen to move.
    departure: float = 0.0  # That of a break in the track, until the quad's repeats have been ruled out.
    travel_px: float = 0.0  # How far the quad has moved with nothing seen within it or on its outline.
    drift_px: float = 0.0  # The error that has built up since the evidence was tied to the reference frame.


@dataclass(frozen=True, eq=False)
class Hypothesis:
    refiner: "Refiner"
    prior: Gaussian
    fit: Fit
    cues: Cues
    drift_px: float
    moving: float  # Share of the landmarks within the quad that were found elsewhere.
    blur: np.ndarray  # (4, 2) the motion blur that it was measured with.
    matches: Matches
    edges: OutlineMatch | None

    @property
    def quad(self) -> np.ndarray:
        return self.fit.quad

    @property
    def found(self) -> bool:
        """Whether it comes from a search, and not from following."""
        return self.refiner.flow is None

    @property
    def missing(self) -> float:
        """How much less of the quad's picture and outline shows than usual."""
        return self.cues.missing_reference + self.cues.missing_outline

    @property
    def departure(self) -> float:
        """How far it breaks with its features and its prediction, or an earlier frame did that may have hopped."""
        own = FIND_DEPARTURE if self.found else self.cues.missing_flow + self.cues.jump / 2
        return max(own, self.refiner.history.departure)

    @property
    def blurred(self) -> bool:
        """Whether motion blur is too heavy for small residuals to mean anything."""
        return self.refiner.plane_map.is_blurred(self.refiner.frame, self.quad, self.blur)

    @property
    def whole(self) -> bool:
        """Whether so much agrees that no side can be on a wrong line."""
        return max(self.cues.reference, self.cues.weakest_side, self.cues.known_outside) > 0.35

    @property
    def isotropy(self) -> float:
        """Near 0 if it rests on parallel edges alone, such as a railing's shadows, and could slide along them."""
        if self.refiner.outline.clean and self.cues.pinned > 0.5:
            return 1.0
        return isotropy(self.matches.table, self.matches.agreement(self.quad))

    @property
    def seen(self) -> bool:
        """Whether the quad itself shows, and is not only carried by its surroundings."""
        return max(self.cues.reference, self.cues.pinned) > 0.25

    @cached_property
    def score(self) -> Score:
        return self.refiner.config.model(self.cues)

    def given(self, **cues: float) -> "Hypothesis":
        new = self.cues._replace(**cues)
        return replace(self, cues=new._replace(hop=min(new.ambiguity, 1) ** 2 * self.departure))


def best_of(hypotheses: list[Hypothesis]) -> Hypothesis:
    """A later one must be clearly better: the first fit of a proposal uses all the evidence, and is the steadiest."""
    best = hypotheses[0]
    for each in hypotheses[1:]:
        best = each if each.score.rank > best.score.rank + each.refiner.config.switch_margin else best
    return best


@dataclass(frozen=True, eq=False, kw_only=True)
class Refiner:
    """All that is known of one frame before the plane is placed in it."""

    frame: Frame
    plane_map: PlaneMap
    outline: Outline
    config: Config
    history: History
    overlay: np.ndarray  # (N, 2) places that are fixed to the picture.
    cut: bool
    shutter_known: bool
    # The rest link it to the frame before, and are left out for a search's finds.
    flow: PlaneFlow | None = None
    predicted: Gaussian | None = None
    previous: float = 0.0  # The chance that that frame's quad was the right one.

    def aligned(self, prior: Gaussian, blur: np.ndarray) -> np.ndarray:
        """A quad that may be a tenth of its size off, brought within reach of `refined` by the coarser landmarks."""
        quad, level = prior.quad, self._level(prior.quad, blur)
        for finer in (level + 2, level + 1):
            matches = self.plane_map.match(self.frame, quad, blur, [finer, finer + 1])
            weight = self._trust(matches) * np.where(matches.landmarks["inside"], 1, self.config.outside_weight)
            fit = fit_quad(matches.rows(weight * matches["quality"], 0.2 * 2**finer), prior, quad)
            quad = fit.quad if fit is not None and is_view_of(fit.quad, quad) else quad
        return quad

    def located(self, prior: Gaussian, blur: np.ndarray) -> np.ndarray | None:
        """The same by the outline's edges."""
        usable = self.outline.shape.present.any() and share_in_picture(prior.quad, self.frame.size) > 0
        return self.outline.locate(self.frame, prior, blur) if usable else None

    def refined(self, quad: np.ndarray | None, prior: Gaussian, blur: np.ndarray) -> list[Hypothesis]:
        """The distinct fits near a quad that is within a few pixels."""
        if quad is None:
            return []
        if self.shutter_known or self._level(quad, blur) == self._level(quad, 0 * blur):
            return self._converged(quad, prior, blur)
        # A jump may be a fast move, or a gap between sharp pictures.
        tries = [self._converged(quad, prior, each) for each in (0 * blur, blur)]
        return max(tries, key=lambda fits: best_of(fits).score.rank if fits else -math.inf)

    def _converged(self, quad: np.ndarray, prior: Gaussian, blur: np.ndarray) -> list[Hypothesis]:
        fits, right = list[Hypothesis](), -math.inf
        for _ in range(3):
            again = self._fitted(quad, prior, blur)
            if not again or (best := best_of(again)).score.right < right - 1:
                break
            fits, right, moved_px, quad = again, best.score.right, corner_error(best.quad, quad), best.quad
            if moved_px < 1.2 * 2 ** self._level(quad, blur) + best.fit.error_px or right < self.config.hopeless_score:
                break
        return fits

    def relit(self, prior: Gaussian, blur: np.ndarray) -> list[Hypothesis]:
        """A faded outline may only have changed colour: a lamp, a cloud, the camera's white balance."""
        blind = replace(self, outline=replace(self.outline, colour_blind=True))
        if not self.outline.closed or (quad := blind.located(prior, blur)) is None:
            return []
        edges = blind.outline.measure(self.frame, quad, blur)
        outline = self.outline.relit(edges, quad) if sorted(edges.support(quad))[1] > 0.35 else None
        return [] if outline is None else replace(self, outline=outline).refined(quad, prior, blur)

    def finished(self, hypothesis: Hypothesis) -> Hypothesis:
        """With the landmarks of the picture's own resolution added to the fit."""
        quad, blur, fit = hypothesis.quad, hypothesis.blur, hypothesis.fit
        working, finest = self._level(quad, blur), self.plane_map.finest_level(self.frame, blur)
        if finest >= working or hypothesis.cues.inside < 0.2:
            return hypothesis
        matches = self.plane_map.match(self.frame, quad, blur, [finest], inside_only=True)
        scatter_px = (self.plane_map.scatter_px - self.config.least_scatter_px) * 2**working
        finer = fit_quad(matches.rows(2 * self._trust(matches) * matches.agreement(quad, 2), scatter_px), fit, rounds=2)
        if finer is None:
            return hypothesis
        gradient = finer.gradient + fit.gradient - fit.information @ (finer.quad - quad).ravel()
        both = replace(finer, information=finer.information + fit.information, gradient=gradient)
        return replace(hypothesis, fit=both)

    def deblurred(self, hypothesis: Hypothesis, blur: np.ndarray) -> Hypothesis | None:
        """Under heavy motion blur, the whole of the reference's picture says more than its landmarks do."""
        if not self.plane_map.is_blurred(self.frame, hypothesis.quad, blur) or self.history.reference < 0.25:
            return None
        prior = Gaussian(hypothesis.quad, hypothesis.prior.covariance)
        match = self.plane_map.texture.align(self.frame, prior, blur.mean(0), off_px=2 * hypothesis.fit.error_px)
        return None if match is None or match.support < 0.4 * match.in_view else replace(hypothesis, fit=match.fit)

    def _level(self, quad: np.ndarray, blur: np.ndarray) -> int:
        return self.plane_map.level_for(self.frame, quad, blur)

    def _trust(self, matches: Matches) -> np.ndarray:
        config, ignores_inside = self.config, self.flow is not None and self.flow.ignores_inside
        limits = config.outside_reach, config.faint_gradient
        trust = landmark_trust(matches.landmarks, matches.table, *limits, ignores_inside)
        if len(self.overlay):
            # A landmark that has not moved since the reference frame, while the scene has, is of an overlay too.
            unmoved = (matches.landmarks["drift"] == 0) & (matches.residuals(self.plane_map.reference_quad) < 0.2)
            trust *= self._is_clear(matches["seen"].copy(), 8 * matches["pixel"]) & ~unmoved
        return trust

    def _is_clear(self, points: np.ndarray, reach_px: np.ndarray | float) -> np.ndarray:
        """Which of (N, 2) points lie away from all that is fixed to the picture."""
        apart_px = np.abs(points - self.overlay[nearest(points, self.overlay)]).max(1)
        return apart_px > reach_px + 0.02 * max(self.frame.size)

    def _edges(self, quad: np.ndarray, blur: np.ndarray) -> OutlineMatch | None:
        edges = self.outline.measure(self.frame, quad, blur) if self.outline.shape.present.any() else None
        if edges is None or not len(self.overlay) or self.outline.clean:
            return edges
        table = edges.edges
        unmoved = np.abs(edges.residuals(self.plane_map.reference_quad)) * edges.tolerance_px[table["side"]] < 0.3
        table["score"] *= self._is_clear(table["seen"].copy(), 8) & ~unmoved
        return edges

    def _fitted(self, start: np.ndarray, prior: Gaussian, blur: np.ndarray) -> list[Hypothesis]:
        level, is_sure = self._level(start, blur), self.previous > self.config.sure
        matches = self.plane_map.match(self.frame, start, blur, [level, level + 1], is_sure=is_sure)
        edges = self._edges(start, blur)
        trust, fits = self._trust(matches), list[Hypothesis]()
        all_rows, kind, drift_px = self._constraints(start, level, matches, trust, edges)
        # A rounded outline fits at any turn, so the rest must always have some say.
        for subset in np.maximum(SUBSETS, 0.03) if self.outline.shape.rounded else SUBSETS:
            rows, weight = reweighted(all_rows, kind, subset)
            if fits and weight < 0.5:
                continue
            fit = fit_quad(rows, prior, start)
            if fit is None or not is_view_of(fit.quad, start):
                continue
            if any(corner_error(fit.quad, other.quad) < self.config.distinct_px * 2**level for other in fits):
                continue
            built_up_px = built_up_drift(rows, fit.residuals, drift_px, 2.0**level, self._drift_px)
            agreement, outside_weight = matches.agreement(fit.quad), self.config.outside_weight
            *shares, moving = landmark_shares(matches.landmarks, matches.table, trust, agreement, outside_weight)
            cues = self._cues(fit, shares, edges, built_up_px)
            fits.append(Hypothesis(self, prior, fit, cues, built_up_px, moving, blur, matches, edges))
            if len(fits) == 1 and cues.astray < 0.1 and cues.missing_outline < 0.1 * self.history.outline + 1e-3:
                break  # Nothing disagrees.
        return fits

    @property
    def _drift_px(self) -> float:
        return 0.0 if self.flow is None else self.history.drift_px

    def _constraints(
        self, start: np.ndarray, level: int, matches: Matches, trust: np.ndarray, edges: OutlineMatch | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows of all the evidence, with each one's kind and how far it may have drifted."""
        config, history, landmarks = self.config, self.history, matches.landmarks
        outlined = min(2 * history.outline, 1.0) * share_in_picture(start, self.frame.size)
        limits = config.outside_weight, config.later_weight, config.least_odds, config.proven_odds
        keyframes = self.plane_map.keyframes
        weight = landmark_weights(landmarks, matches.table, trust, keyframes, outlined, history.parallax, limits)
        by_landmarks, by_edges = matches.rows(weight, self.plane_map.scatter_px * 2**level), _NO_ROWS
        if edges is not None:
            by_edges = edges.rows(start, min(extent(start) / config.outline_extent_px, 1) * self.outline.usual**3)
        by_features = (_NO_ROWS, np.zeros(0)) if self.flow is None else (self.flow.rows, self.flow.distance)
        return stacked(by_landmarks, landmarks, extent(start), by_edges, *by_features, self._drift_px + 0.01)

    def _cues(self, fit: Fit, shares: list[float], edges: OutlineMatch | None, drift_px: float) -> Cues:
        quad, history = fit.quad, self.history
        reference, within, outside, known_outside, most_reference, most_outside, astray, parallax = shares
        sides = [0.0] * 4 if edges is None else [min(each, 1.0) for each in edges.support(quad).tolist()]
        in_view = 0.0 if edges is None else sum(edges.in_view.tolist()) / 4
        outline, pinned = sum(sides) / max(4 * in_view, 3), min(max(sides[::2]), max(sides[1::2]))
        flow, most_flow = (0.0, 0.0) if self.flow is None else self.flow.share(quad)
        jump = 0.0 if self.predicted is None else math.log1p(fit.distance(self.predicted) / 8) / 2
        own = max(reference, pinned)
        return Cues(
            reference=reference,
            inside=within,
            outside=outside,
            known_outside=known_outside,
            outline=outline,
            pinned=pinned,
            weakest_side=min(sides),
            flow=flow,
            carried=self.previous * max(flow, within, outside, pinned),
            proven=reference * history.reference,
            bare=max(reference, 0.6 * within) * (1 - history.outline * in_view),
            missing_reference=max(history.reference * most_reference - reference, 0),
            missing_outline=max(history.outline * in_view - outline, 0),
            missing_outside=most_outside - outside,
            missing_flow=most_flow - flow,
            astray=astray,
            parallax=max(parallax, history.parallax) * max(1 - 2 * own, 0),
            jump=jump,
            error=math.log1p(min(fit.error_px / 2, 100)),
            drift=math.log1p(drift_px / 2),
            travel=math.log1p(history.travel_px / 50) * max(1 - 4 * own, 0),
            cut=self.cut,
        )
