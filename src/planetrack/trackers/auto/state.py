"""The track after one frame, and how a winning hypothesis carries it into the next."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np

from planetrack.geometry.quad import extent, is_view_of, share_in_picture
from planetrack.measure.features import Features
from planetrack.measure.frame import Frame
from planetrack.measure.outline.model import Outline
from planetrack.trackers.auto.camera import CameraMotion
from planetrack.trackers.auto.hypotheses import History, Hypothesis
from planetrack.trackers.auto.membership import Membership
from planetrack.trackers.auto.motion_filter import MotionFilter
from planetrack.trackers.auto.plane_map import blur_length
from planetrack.trackers.auto.scoring import Score, chance
from planetrack.trackers.auto.shutter import Shutter

UNCONFIRMED = 0.3  # The most confidence that a find has until it is confirmed.
BEYOND_DOUBT = 0.9
SURE = Score(12.0, 12.0, 12.0)


@dataclass(frozen=True, eq=False, kw_only=True)
class State:
    """Immutable, so that a copy can be followed backwards."""

    features: Features
    membership: Membership
    motion: MotionFilter  # While lost, as it last was.
    outline: Outline
    history: History
    shutter: Shutter = field(default_factory=Shutter)
    velocity: np.ndarray = field(default_factory=lambda: np.zeros((4, 2)))  # The corners' last move.
    usual_score: float = 4.0  # What recent frames have scored for being right.
    confirmed: bool = True  # False after a find or a slide, until a frame shows that no side is on a wrong line.
    winner: Hypothesis | None = None  # None in the reference frame, and while lost.
    camera: CameraMotion | None = None  # Only while lost.
    lowest_before: float = 1.0  # `reliability` in the frame before.
    gap: int = 1  # Frame periods until the next frame: more than one if some were dropped.

    @property
    def frame(self) -> Frame:
        return self.features.frame

    @property
    def quad(self) -> np.ndarray:
        return self.motion.gaussian.quad

    @cached_property
    def forecast(self) -> MotionFilter:
        """The filter one period before the next frame."""
        return reduce(lambda motion, _: motion.predicted, range(self.gap - 1), self.motion)

    @property
    def lost(self) -> bool:
        return self.camera is not None

    @property
    def followed(self) -> bool:
        """Whether it continues the frame before, so that its velocity is known."""
        return self.winner is not None and not self.winner.found

    @property
    def score(self) -> Score:
        return SURE if self.winner is None else self.winner.score

    @cached_property
    def confidence(self) -> float:
        return 0.0 if self.lost else min(chance(self.score.near), 1.0 if self.confirmed else UNCONFIRMED)

    @property
    def reliability(self) -> float:
        """The lowest confidence since the track was last beyond doubt: an error made then may have lasted."""
        return self.confidence if self.confidence > BEYOND_DOUBT else min(self.confidence, self.lowest_before)

    def move_to(self, quad: np.ndarray) -> np.ndarray:
        """The corners' speed at the middle of the next exposure, if that finds them at this quad."""
        move = (quad - self.quad) / self.gap
        return move + (move - self.velocity) / 2 * self.followed

    def reversed(self) -> "State":
        """The same moment, with time running the other way."""
        features = replace(self.features, velocities=-self.features.velocities)
        return replace(self, features=features, motion=self.motion.reversed(), velocity=-self.velocity)

    def advanced(self, features: Features, best: Hypothesis) -> "State | None":
        """The next frame's state; None if the filter can make nothing of this hypothesis."""
        refiner, config = best.refiner, best.refiner.config
        if refiner.flow is None:
            velocity = features.scene_move(best.quad) / self.gap
            motion = self.motion.placed_at(best.quad, sigma_px=best.fit.error_px).moving(velocity.mean(0))
            membership = Membership.unknown(features, config)
        else:
            motion = self.forecast.corrected(best.fit, (refiner.plane_map.scatter_px / config.least_scatter_px) ** 2)
            velocity = (motion.gaussian.quad - self.quad) / self.gap
            membership = refiner.flow.membership(motion.gaussian.quad)
        if not is_view_of(motion.gaussian.quad, self.quad) or motion.gaussian.error_px > extent(motion.gaussian.quad):
            return None
        slides = best.isotropy < config.min_isotropy * (1 if self.confirmed else 2)
        outline, gain = refiner.outline, best.score.right - self.usual_score
        if best.edges is not None and chance(best.score.near) > config.learning:
            outline = outline.updated(best.edges, best.quad)
        return replace(
            self,
            features=features,
            membership=membership,
            motion=motion,
            outline=outline,
            history=self._history(best, self.gap * blur_length(velocity)),
            velocity=velocity,
            usual_score=self.usual_score + (0.5 if gain > 0 else 0.2) * gain,
            confirmed=((self.confirmed and not best.found) or best.whole) and not slides,
            winner=best,
            camera=None,
            lowest_before=1.0 if best.found else self.reliability,
            gap=1,
        )

    def _history(self, best: Hypothesis, move_px: float) -> History:
        before, cues, frame = self.history, best.cues, best.refiner.frame
        in_view = share_in_picture(best.quad, frame.size) > 0.9
        # At first the history is only a guess. After that, a quad that is covered teaches nothing.
        rate = in_view * chance(best.score.right) * max(0.06 * best.seen, (frame.index < 8) / (1 + frame.index))
        apart = cues.missing_outside / (cues.missing_outside + cues.outside + 0.05)
        moving_rate = (cues.weakest_side > 0.6 and not best.blurred) * (0.3 if best.moving > before.moving else 0.03)
        return History(
            moving=before.moving + moving_rate * (best.moving - before.moving),
            reference=before.reference + rate * (cues.reference - before.reference),
            outline=before.outline + rate * (cues.outline - before.outline),
            departure=best.departure if best.departure > 0.7 and cues.ambiguity > 0.55 else 0.0,
            travel_px=(before.travel_px + move_px) * (not best.seen),
            parallax=before.parallax
            + best.seen * (0.3 if apart > before.parallax else 0.01) * (apart - before.parallax),
            drift_px=math.hypot(best.drift_px, 0.3 * min(best.fit.error_px, best.drift_px + 0.1)),
        )


def remeasured(first: State, second: State, third: State) -> tuple[State, State]:
    """The last two of three states again, now that the third tells how the second's frame was really blurred."""
    if second.winner is None or third.winner is None or not (second.followed and third.followed):
        return second, third
    # The slope, at the second frame, of the cubic through it, the next one and the two before.
    before = first.velocity if first.followed else second.velocity
    blur = third.shutter.share * (2 * third.velocity + 5 * second.velocity - before) / 6
    if (winner := second.winner.refiner.deblurred(second.winner, blur)) is None:
        return second, third
    second = replace(second, motion=first.motion.corrected(winner.fit, second.motion.looseness))
    motion = second.motion.corrected(third.winner.fit, third.motion.looseness)
    return second, replace(third, motion=motion, velocity=motion.gaussian.quad - second.quad)
