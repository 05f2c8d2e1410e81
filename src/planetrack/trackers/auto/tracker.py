"""The default method: when to follow, when to search, and what to report."""

from dataclasses import replace

import numpy as np

from planetrack.geometry.homography import on_quad, quad_from_square, warp_points
from planetrack.geometry.quad import is_convex, share_in_picture, signed_area
from planetrack.measure.bars import Bars
from planetrack.measure.features import Features
from planetrack.measure.frame import Frame
from planetrack.measure.outline.model import Outline
from planetrack.measure.outline.shape import snapped
from planetrack.support.options import Options
from planetrack.trackers.auto.clock import Clock
from planetrack.trackers.auto.config import Config
from planetrack.trackers.auto.distortion import Distortion
from planetrack.trackers.auto.hypotheses import History, Hypothesis
from planetrack.trackers.auto.membership import Membership
from planetrack.trackers.auto.motion_filter import MotionFilter
from planetrack.trackers.auto.plane_map import PlaneMap
from planetrack.trackers.auto.repeats import Repeats
from planetrack.trackers.auto.scoring import chance
from planetrack.trackers.auto.search import BackgroundSearch, Search, View
from planetrack.trackers.auto.smoother import Smoother, at_mid_exposure
from planetrack.trackers.auto.state import State
from planetrack.trackers.auto.step import Step
from planetrack.trackers.base import LOST, Estimate, Method, Status, Support


class Auto(Method):
    """It follows the clockwise quad of the real edges near the user's, whose corners ride on that plane.

    Attributes:
        state: The track after the latest frame.
        tried: That frame's hypotheses.
    """

    def __init__(self, reference: Frame, quad: np.ndarray, options: Options, config: Config | None = None) -> None:
        self._config = config = config or Config()
        self._bars = Bars(reference)
        reference = self._bars.held_out(reference)
        own, shape = snapped(reference, quad if signed_area(quad) > 0 else quad[::-1])
        self._quad, self._corners = quad, warp_points(np.linalg.inv(quad_from_square(own)), quad)
        outline, features = Outline.learn(reference, own, shape), Features.detect(reference)
        self.state = State(
            features=features,
            membership=Membership.unknown(features, config),
            motion=MotionFilter.start(own, reference.size, outlined=outline.clean),
            outline=outline,
            history=History(outline=0.9 * float(outline.usual.mean())),
        )
        self.tried: list[Hypothesis] = []
        self._map, self._repeats = PlaneMap(reference, own, config), Repeats(reference, own)
        self._distortion = Distortion(own, reference.size)
        self._search = (BackgroundSearch if options.mode == "live" else Search)(View(reference, own), config)
        self._clock = None if options.mode == "file" else Clock(reference.time)
        self._smoother = Smoother(self.state, self._followed, config) if options.mode == "file" else None

    def update(self, frame: Frame) -> Estimate:
        before, config, frame = self.state, self._config, self._bars.held_out(frame)
        if self._clock is not None and (gap := self._clock.gap(frame.time)) > 1:
            before = replace(before, gap=gap)
        step = Step(before, frame, self._map, self._repeats, config)
        step.follow()
        if frame.index == 1 and step.best and self._map.allow_for_blur((step.best.quad - before.quad).mean(0)):
            step = Step(before, frame, self._map, self._repeats, config)
            step.follow()
        if before.lost and step.best is not None:
            self._search.rest()  # The scene is back, so a search is worth while at once.
        if in_doubt := step.best is None or self._is_doubtful(step.best):
            step.verify(self._search.proposals(before, step.features, lost=step.score < 0))
        state, self.tried = step.finish(), step.tried
        if not in_doubt or not (state.lost or state.followed):
            self._search.rest()
        sure = state.confidence > config.tracked and state.history.drift_px < 1
        if sure and share_in_picture(state.quad, frame.size) > 0.8:
            self._search.remember(View(frame, state.quad))
        self.state = state = state if self._smoother is None else self._smoother.add(state)
        if state.winner is None:
            return LOST
        acceleration = (state.velocity - before.velocity) * (state.followed and before.followed) / before.gap
        corners = self.users_corners(at_mid_exposure(state.quad, acceleration, state.shutter.share))
        if state.confidence > config.learning:
            self._distortion.observe(state.winner.matches, state.quad)
            self.lens, self.lens_is_settled = self._distortion.lens, self._distortion.is_settled
            bent = self._distortion.corrected(self._quad, state.winner.matches)
            corners = corners if bent is None else bent
        return self._estimate(corners, state.confidence)

    def revisions(self) -> dict[int, Estimate]:
        revised = {} if self._smoother is None else self._smoother.revisions()
        return {index: self._estimate(self.users_corners(new.quad), new.confidence) for index, new in revised.items()}

    def support(self) -> Support | None:
        if (winner := self.state.winner) is None:
            return None
        edges = np.zeros((0, 2)) if winner.edges is None else winner.edges.on(winner.quad)["seen"]
        found = winner.matches["quality"] > 0
        return Support(winner.matches["seen"][found], winner.matches.agreement(winner.quad)[found], edges)

    def close(self) -> None:
        self._search.close()
        if self._smoother is not None:
            self._smoother.finish()

    def users_corners(self, own: np.ndarray) -> np.ndarray:
        return on_quad(own, self._corners)

    def _is_doubtful(self, best: Hypothesis) -> bool:
        """Also for a quad that should show and does not: it may have moved by itself, or have drifted while away."""
        return chance(best.score.right) < self._config.doubtful or (not best.seen and best.missing > 0.4)

    def _followed(self, state: State, frame: Frame) -> State:
        step = Step(state, frame, self._map, self._repeats, self._config)
        step.follow()
        return step.finish()

    def _estimate(self, corners: np.ndarray, confidence: float) -> Estimate:
        if confidence < self._config.coarse or not is_convex(corners):
            return LOST
        # No footage shows where a quad lies once it has left the picture, so the score has never been checked there.
        if share_in_picture(corners, self.state.frame.size) < self._config.min_tracked_share:
            confidence = min(confidence, self._config.tracked)
        return Estimate(Status.TRACKED if confidence > self._config.tracked else Status.COARSE, corners, confidence)
