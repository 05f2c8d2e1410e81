"""One step of the track: refine and score the proposals for a frame, keep the best, and learn from it."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from planetrack.geometry.fit import Gaussian
from planetrack.geometry.quad import corner_error, extent, is_view_of, share_in_picture
from planetrack.measure.frame import Frame
from planetrack.trackers.auto.camera import CameraMotion, is_cut
from planetrack.trackers.auto.config import Config
from planetrack.trackers.auto.hypotheses import Hypothesis, Refiner, best_of
from planetrack.trackers.auto.membership import PlaneFlow
from planetrack.trackers.auto.plane_map import PlaneMap, blur_length
from planetrack.trackers.auto.proposals import Nearby
from planetrack.trackers.auto.repeats import Repeats
from planetrack.trackers.auto.scoring import chance
from planetrack.trackers.auto.search import Proposal
from planetrack.trackers.auto.state import State


class Step:
    """From one state into a neighbouring frame.

    Attributes:
        tried: Every hypothesis that has been scored.
        best: The best of those that may be accepted.
    """

    def __init__(self, state: State, frame: Frame, plane_map: PlaneMap, repeats: Repeats, config: Config) -> None:
        self._state, self._frame, self._map, self._repeats, self._config = state, frame, plane_map, repeats, config
        self.features = features = state.features.followed(frame, state.gap)
        self.tried: list[Hypothesis] = []
        self.best: Hypothesis | None = None
        self._followed: Hypothesis | None = None
        self._nearby: Nearby | None = None
        self._new_refiner = partial(
            Refiner,
            frame=frame,
            plane_map=plane_map,
            outline=state.outline,
            config=config,
            history=state.history,
            shutter_known=state.shutter.known,
            overlay=features.points[features.overlay],
            cut=self._camera.cut if state.lost else is_cut(state.frame, features),
        )
        if not state.lost and is_view_of((predicted := state.forecast.predicted.gaussian).quad, state.quad):
            # A screen's picture is no guide to a hidden side, unless there is little else in view.
            playing = state.history.moving > config.moving and share_in_picture(state.quad, frame.size) > 0.3
            known = state.quad, state.membership, plane_map, config
            flow = PlaneFlow(state.features, features, *known, ignores_inside=playing)
            linked = self._new_refiner(flow=flow, predicted=predicted, previous=chance(state.score.right))
            self._nearby = Nearby(state, features, flow, linked)

    @property
    def score(self) -> float:
        """Log-odds that the best hypothesis so far is right."""
        return -math.inf if self.best is None else self.best.score.right

    @property
    def vanished(self) -> bool:
        """Whether much of the quad's picture or outline has gone since the frame before: it may have jumped."""
        before = 0.0 if self._state.winner is None else self._state.winner.missing
        return self.best is None or self.best.missing > before + self._config.vanishing

    def follow(self) -> None:
        """Try the places near the last, until one is as good as can be expected."""
        if self._nearby is None:
            if self._camera.quad is not None and not self._camera.cut:
                self._consider(self._verified(self._camera.quad, is_outline=False))
            return
        low, high = self._config.settled_score
        for fits in self._nearby:
            self._consider(fits)
            if (
                self.score > min(max(self._state.usual_score - self._config.settled_margin, low), high)
                and not self.vanished
            ):
                break
        self._followed = self.best

    def verify(self, proposals: Iterable[Proposal]) -> None:
        """Try a search's proposals."""
        for quad, is_outline in proposals:
            if is_outline:  # It fits four ways round, and opposite ways have the same shape.
                distance = min(self._shape_distance(quad), self._shape_distance(np.roll(quad, 1, 0)))
                if distance > self._config.max_shape_distance:
                    continue
                turns = [np.roll(quad, shift, 0) for shift in range(4)]
                quad = max(turns, key=lambda turn: 3 * self._agreeing_share(turn) - self._surprise(turn))
            self._consider(self._verified(quad, is_outline))
            if self.score > self._config.settled_score[1] - 1:
                break
        if self.best is not None and self.best.found:
            self.best = self._clear_find(self.best) or self._followed

    def finish(self) -> State:
        """The new state. The map learns from a frame that is sure enough."""
        state, best, config = self._state, self.best, self._config
        if best is not None and self._nearby is not None and not best.found and chance(self.score) > config.lost:
            state = replace(state, shutter=state.shutter.updated(best, state.move_to(best.quad)))
            best = self._polished(best, self._nearby, state.shutter.share * state.move_to(best.quad))
        new = state.advanced(self.features, best) if best is not None and chance(self.score) > config.lost else None
        if new is None or best is None:
            return replace(state, features=self.features, winner=None, camera=self._camera, gap=1)
        if chance(best.score.right) > config.learning:
            textured, shown = best.cues.reference > 0.3, best.cues.inside + best.cues.outline
            self._map.observe(best.matches, best.quad, textured=textured, blurred=best.blurred, shown=shown)
            if self._map.is_due(self._frame, blur_length(new.velocity)):
                odds = np.where(self.features.overlay, -10, new.membership.odds(config))
                error_px = math.hypot(best.drift_px, best.fit.error_px + 0.05)
                features = self.features.points, odds
                self._map.add_keyframe(self._frame, best.quad, best.blur, best.matches, error_px, features)
                if new.confidence > config.tracked and not best.blurred and self._map.keyframes % 8 == 1:
                    new = replace(new, outline=new.outline.completed(self._frame, new.quad))
        return new

    @cached_property
    def _refiner(self) -> Refiner:
        """For places that have no link to the frame before."""
        return self._new_refiner()

    @cached_property
    def _camera(self) -> CameraMotion:
        state = self._state
        return (state.camera or CameraMotion.start(state.motion, state.frame)).step(state.frame, self.features)

    def _consider(self, fits: list[Hypothesis]) -> None:
        """Take in the fits of one proposal, and those of a repeat of it that explains more."""
        if not fits:
            return
        best, followed = best_of(fits), self._followed
        if best.score.right > self._config.hopeless_score and self._may_have_hopped(best):
            ambiguity, other, others = self._repeats.compare(self._map, self._frame, best.quad, best.blur)
            fits = [each.given(ambiguity=ambiguity) for each in fits]
            if other is not None:
                nearby = None if best.found else self._nearby
                again = self._verified(other, is_outline=False) if nearby is None else nearby.refined(other)
                fits += [each.given(ambiguity=others) for each in again]
        if followed is not None:
            reach_px = 4 + 4 * math.hypot(followed.fit.error_px, followed.drift_px)
            apart = [(each, corner_error(each.quad, followed.quad)) for each in fits]
            # A search that ends where the track already is has found nothing new.
            fits = [
                each.given(rival=chance(followed.score.right) * (apart_px > reach_px))
                for each, apart_px in apart
                if apart_px > 2 or followed.score.right < 0
            ]
        self.tried += fits
        if fits := list(filter(self._is_acceptable, fits)):
            self.best = best_of(fits if self.best is None else [self.best, *fits])

    def _clear_find(self, find: Hypothesis) -> Hypothesis | None:
        """The best find, unless another place does as well: following would confirm either, like a box's two faces."""
        # A plane that returns is seldom seen at a much steeper slant than when it left.
        merit = {
            each: each.score.rank - math.log1p((self._camera.squash(each.quad) / self._config.usual_squash) ** 4)
            for each in self.tried
            if each.found
        }

        def rivals(of: Hypothesis) -> list[Hypothesis]:
            return [each for each in merit if corner_error(each.quad, of.quad) > extent(of.quad) / 4]

        best = max([find, *filter(self._is_acceptable, rivals(find))], key=merit.__getitem__)
        return best if all(merit[best] > merit[each] + self._config.find_margin for each in rivals(best)) else None

    def _is_acceptable(self, hypothesis: Hypothesis) -> bool:
        # Following soon confirms any plane. So in another scene, what is found must be recognised as ours at once.
        enough = self._config.tracked if hypothesis.refiner.cut else self._config.found
        return not hypothesis.found or chance(hypothesis.score.right) > enough

    def _may_have_hopped(self, hypothesis: Hypothesis) -> bool:
        period_px = self._repeats.period * extent(hypothesis.quad)
        if hypothesis.found or self._state.history.departure or not self._state.followed:
            return period_px < math.inf
        off_px = corner_error(hypothesis.quad, self._state.forecast.predicted.gaussian.quad)
        return off_px > self._config.hop * period_px + hypothesis.fit.error_px

    def _polished(self, best: Hypothesis, nearby: Nearby, blur: np.ndarray) -> Hypothesis:
        """The winner, measured again if its blur differs much from the one assumed, and at full resolution."""
        if blur_length(blur - best.blur) > 0.01 * extent(best.quad) + 0.3 * blur_length(blur):
            again = best.refiner.refined(best.quad, nearby.guess(best.quad)[0], blur)
            if (
                again
                and (better := best_of(again).given(ambiguity=best.cues.ambiguity)).score.rank > best.score.rank - 1
            ):
                best = better
        return best.refiner.deblurred(best, blur) or best.refiner.finished(best)

    def _verified(self, quad: np.ndarray, is_outline: bool) -> list[Hypothesis]:
        """The fits near a place that has no link to the frame before."""
        refiner, config = self._refiner, self._config
        if not is_view_of(quad, self._state.quad) or share_in_picture(quad, self._frame.size) < 0.2:
            return []
        # A side of an outline may be either edge of a bezel.
        by_segments = config.segment_error + 0.6 * np.abs(refiner.outline.shape.bezel).mean()
        prior = Gaussian.around(quad, extent(quad) * (by_segments if is_outline else config.keypoint_error))
        blur = self._state.shutter.share * self.features.scene_move(quad) / self._state.gap
        enough = config.settled_score[1] - 2
        fits = [] if is_outline else refiner.refined(refiner.aligned(prior, blur), prior, blur)
        if all(each.score.right < enough for each in fits):
            fits += refiner.refined(refiner.located(prior, blur), prior, blur)
        if is_outline and fits and not refiner.cut and (best := best_of(fits)).score.right < enough:
            fits += refiner.relit(Gaussian.around(best.quad, best.fit.error_px + 1), blur)
        surprise = self._surprise(quad)
        return [each.given(surprise=surprise) for each in fits]

    def _shape_distance(self, quad: np.ndarray) -> float:
        return self._state.motion.placed_at(quad, sigma_px=0.006 * extent(quad)).shape_distance

    def _surprise(self, quad: np.ndarray) -> float:
        """Roughly, minus the log-likelihood of a quad's shape, roll and direction."""
        away, rolled = self._camera.deviation(quad)
        return float(
            np.log1p([self._shape_distance(quad) / 4, (rolled / 0.6) ** 2, (away / 0.3) ** 2]) @ [0.5, 0.375, 0.25]
        )

    def _agreeing_share(self, quad: np.ndarray) -> float:
        """The share of the coarser landmarks within a quad that roughly agree with it."""
        level = self._map.level_for(self._frame, quad)
        matches = self._map.match(self._frame, quad, np.zeros((4, 2)), [level + 1, level + 2], inside_only=True)
        return float(matches.agreement(quad, 2.5) @ matches["on_plane"] / (len(matches.table) + 3))
