"""What is known of the target's look, and how its texture and its outline are weighed against each other in a frame."""

from dataclasses import dataclass, replace

import numpy as np

from planetrack.evidence.edges import SAMPLES, finest_step_px
from planetrack.evidence.frame import Frame
from planetrack.evidence.outline import Outline, OutlineMatch
from planetrack.evidence.outline_lines import CLUTTER
from planetrack.evidence.outline_shape import OutlineShape
from planetrack.evidence.streak import find_streak
from planetrack.evidence.texture import Texture, TextureMatch
from planetrack.geometry.fit import Belief, Constraints, Fit, fit_quad
from planetrack.geometry.quad import is_view_of

# Trust in the texture runs between the first and the last of these. At the second it is no longer measured at all.
MIN_TRUST, DISTRUSTED, TRUSTED, MAX_TRUST = -1.0, -0.5, 1.0, 2.0
# Frames between checks of the outline while the texture is ample.
CHECK_EVERY = 8
# With this much of every side where the texture puts it, the outline need not be looked for elsewhere.
WHOLE_SIDE = 0.55
# The largest error of a prior, in finest steps, about which the outline is searched at full detail.
FINE_SEARCH_ERROR = 10.0


@dataclass(frozen=True, eq=False)
class Lock:
    """The target as measured in one frame."""

    fit: Fit
    smear: np.ndarray
    texture: TextureMatch | None  # Only if it agrees with the fit.
    outline: OutlineMatch | None
    sides: np.ndarray  # (4,) how much of each side was seen, 0 to 1.
    refutes_texture: bool = False

    @property
    def solid_sides(self) -> int:
        return 0 if self.outline is None else int(_solid(self.sides, self.outline).sum())

    @property
    def texture_share(self) -> float:
        """How much of the texture in the picture was found."""
        return 0.0 if self.texture is None else self.texture.support / max(self.texture.in_view, 0.25)

    @property
    def outline_share(self) -> float:
        return 0.0 if self.outline is None else float(self.sides.sum() / max(self.outline.in_view.sum(), 2))

    @property
    def is_whole(self) -> bool:
        """Whether no side can be on a wrong line."""
        return self.texture_share > 0.4 or self.sides.min() > 0.45

    @property
    def strength(self) -> float:
        # An outline that was not looked at is taken to show as well as the texture.
        return self.texture_share + (self.texture_share if self.outline is None else self.outline_share)


@dataclass(frozen=True, eq=False)
class Target:
    """Immutable; `taught` returns the target with what one more frame showed."""

    texture: Texture
    outline: Outline
    # Earned while the texture moves with the outline, which a reflection or a screen's picture does not.
    trust: float

    @staticmethod
    def learn(frame: Frame, quad: np.ndarray, shape: OutlineShape) -> "Target":
        outline = Outline.learn(frame, quad, shape)
        return Target(Texture(frame, quad), outline, 0.1 if outline.closed else MAX_TRUST)

    @property
    def is_trusted(self) -> bool:
        return self.trust >= TRUSTED

    @property
    def is_distrusted(self) -> bool:
        return self.trust <= DISTRUSTED

    @property
    def is_featureless(self) -> bool:
        return self.texture.is_blank and not self.outline.closed

    def lock(self, frame: Frame, prior: Belief, smear: np.ndarray, off_px: float = np.inf) -> Lock | None:
        """Measure the target near a prior. `smear` is how far each corner moves while the shutter is open.

        `off_px` says how far off the prior most likely is, which lets the coarser work be skipped.
        """
        return self.by_texture(frame, prior, smear, off_px) or self.by_outline(frame, prior, smear)

    def by_texture(self, frame: Frame, prior: Belief, smear: np.ndarray, off_px: float) -> Lock | None:
        """None unless the texture is found. The outline may then overrule it."""
        lock = None if self.is_distrusted else self._texture_near(frame, prior, smear, off_px)
        if lock is None or lock.outline is None or not self._needs_second_opinion(lock):
            return lock
        if lock.sides.min() > WHOLE_SIDE:
            by_outline = _fitted(lock.outline, lock.fit.quad, prior, smear)
        else:
            by_outline = self.by_outline(frame, prior, smear)
        return lock if by_outline is None or by_outline.solid_sides < 3 else self._weighed(lock, by_outline)

    def _is_ample(self, by_texture: Lock) -> bool:
        """Whether the texture needs no help."""
        exact = (
            by_texture.fit.error_px < 0.25 * finest_step_px(by_texture.fit.quad) + 0.04 * np.abs(by_texture.smear).max()
        )
        proven = self.trust >= TRUSTED + 0.5 and not self.outline.colours.plain
        return bool(proven and exact and by_texture.texture_share > 0.55)

    def _needs_second_opinion(self, by_texture: Lock) -> bool:
        assert by_texture.outline is not None
        missing = (by_texture.outline.in_view > 0.3) & ~_solid(by_texture.sides, by_texture.outline)
        # A texture that is mostly there can be wrong only by moving, which leaves two opposite sides behind.
        doubted = missing & np.roll(missing, 2) if by_texture.texture_share > 0.5 else missing
        return self.outline.closed and (not self.is_trusted or bool(doubted.any()))

    def _weighed(self, by_texture: Lock, by_outline: Lock) -> Lock:
        assert by_texture.texture is not None
        # A bare edge may have been traced a little off, beside a background line. A moving picture goes further.
        bare = by_texture.texture_share > 0.6 and not self.outline.colours.framed
        disputed = _disputed_sides(by_texture.texture.fit, by_outline, 2.5 * bare * finest_step_px(by_texture.fit.quad))
        lead = by_outline.outline_share - by_texture.outline_share
        # A side or two may have slipped onto neighbouring lines, but only a moving picture leaves two opposite ones.
        if (disputed & np.roll(disputed, 2)).any() and lead > -0.05:
            return replace(by_outline, refutes_texture=True)
        # The outline also outweighs a sparse texture, which may be that of something in front or behind.
        if by_texture.texture_share < 0.5 and lead > 0.1 and (by_outline.solid_sides == 4 or self.trust < 0.5):
            return replace(by_outline, refutes_texture=not self.is_trusted)
        # While it is on trial, the texture is only compared, lest a slowly moving picture drag the fit.
        if self.is_trusted or by_outline.solid_sides < 4 or by_outline.fit.error_px > 0.5 + by_texture.fit.error_px:
            return by_texture
        compared = not disputed.any() and (self.outline.colours.framed or by_texture.texture_share < 0.7)
        return replace(by_outline, texture=by_texture.texture) if compared else by_texture

    def unslipped(self, frame: Frame, lock: Lock) -> Lock:
        """The same lock, or a clearly better one whose sides lie on the other edge of the target's frame."""
        if lock.texture is not None or lock.outline is None or not self.outline.colours.framed:
            return lock
        # A side that has slipped still shows an edge, unlike one that is covered.
        if not 1.5 * CLUTTER < lock.sides.min() < WHOLE_SIDE:
            return lock
        width_px = np.abs(self.outline.shape.band * lock.outline.depth_px)
        other = self._outline_near(frame, Belief.around(lock.fit.quad, width_px.max()), lock.smear)
        if other is None or not other.is_whole or other.sides.min() < lock.sides.min() + 0.15:
            return lock
        weakest = int(lock.sides.argmin())
        moved_px = np.abs(lock.outline.distances(other.fit.quad)[lock.outline.edges.side == weakest]).mean()
        return other if abs(moved_px - width_px[weakest]) < 0.3 * width_px[weakest] else lock

    def relit(self, frame: Frame, prior: Belief, smear: np.ndarray) -> "Target | None":
        """The target under suddenly changed light, if its whole outline is still near the prior."""
        if not self.outline.closed:
            return None
        lock = replace(self, outline=replace(self.outline, colour_blind=True)).by_outline(frame, prior, smear)
        if lock is None or lock.outline is None or lock.solid_sides < 3 or lock.sides.mean() < 0.4:
            return None
        outline = self.outline.relit(lock.outline, lock.fit.quad)
        return None if outline is None else replace(self, outline=outline)

    def unblurred(self, reference: Frame, quad: np.ndarray, move: np.ndarray) -> "Target":
        """Allow for the reference frame's own motion blur, once the (2,) move to the next frame says where to look."""
        smear = find_streak(reference, quad, move)
        return self if smear is None else replace(self, texture=Texture(reference, quad, smear))

    def lacks_outline(self, lock: Lock) -> bool:
        """Whether a lock rests on texture that is still on trial, which may be the view through a window."""
        return not self.is_trusted and lock.outline_share < 0.55

    def merit(self, lock: Lock) -> float:
        """For choosing among locks in one frame."""
        return lock.strength if self.is_trusted else 2 * lock.outline_share + 0.5 * lock.texture_share

    def is_seen(self, lock: Lock, *, lately: bool = True) -> bool:
        """Whether a lock holds more of the target than chance or a moving picture could explain.

        `lately` says whether the frame before was tracked.
        """
        if lock.texture_share > 0.25 and (self.trust >= 0.5 or lock.solid_sides >= 2):
            return True
        # Where a proven picture is missing, something is in front of it, and may lend its own edges.
        pictured = self.is_trusted and self.texture.richness > 0.5
        if pictured and not (lately or self.outline.colours.plain or self.outline.colours.framed):
            return False
        sides = 3 if pictured else 2
        return bool(self.outline.closed and lock.solid_sides >= sides and lock.sides.sum() > 0.6 * sides)

    def taught(self, frame: Frame, lock: Lock) -> "Target":
        quad = lock.fit.quad
        if lock.refutes_texture:
            change = -0.45 * min(lock.outline_share / 0.7, 1) ** 3
        elif not self.outline.closed:
            change = 0.0
        elif lock.texture is not None:
            borne_out = lock.solid_sides >= 3 or (lock.texture_share > 0.6 and lock.outline_share > 0.22)
            change = 0.12 if borne_out else 0.03
        elif lock.solid_sides == 4 and (not self.is_distrusted or frame.index % 4 == 0):
            change = 0.2 if self.texture.likeness(frame, quad, lock.smear.mean(0), fine=True) > 0.5 else -0.1
        else:
            change = 0.0
        outline = self.outline if lock.outline is None else self.outline.taught(lock.outline, quad)
        return Target(self.texture, outline, float(np.clip(self.trust + change, MIN_TRUST, MAX_TRUST)))

    def _texture_near(self, frame: Frame, prior: Belief, smear: np.ndarray, off_px: float) -> Lock | None:
        texture = self.texture.align(frame, prior, smear.mean(0), off_px=off_px)
        if texture is None or texture.support < 0.05 + 0.12 * texture.in_view:
            return None
        alone = Lock(texture.fit, smear, texture, None, np.zeros(4))
        if not self.outline.shape.present.any():
            return alone
        # What a frame holds may begin to move at any time, and leave the frame behind.
        ample = self._is_ample(alone) and (
            not self.outline.colours.framed or self.outline.is_at(frame, texture.fit.quad, smear)
        )
        if ample and frame.index % CHECK_EVERY:
            return alone
        outline = self.outline.measure(frame, texture.fit.quad, smear)
        if ample:  # Checked, but not used: a fit that changed its evidence every few frames would jitter.
            return Lock(texture.fit, smear, texture, outline, outline.support(texture.fit.quad))
        edges = _on_real_sides(outline, texture.fit.quad, slack=1 + texture.fit.error_px)
        if (
            not self.outline.colours.plain
        ):  # A blurred edge beside texture is biased by it, and says no more than it does.
            edges = edges[np.hypot(*edges.direction.T) > 0.8 / finest_step_px(prior.quad)]
        fit = fit_quad(texture.rows + edges, prior, texture.fit.quad, rounds=2)
        return alone if fit is None else Lock(fit, smear, texture, outline, outline.support(fit.quad))

    def by_outline(self, frame: Frame, prior: Belief, smear: np.ndarray) -> Lock | None:
        lock = self._outline_near(frame, prior, smear)
        # A search that reaches far takes long steps, which pass over thin or faint edges.
        narrowing = FINE_SEARCH_ERROR * finest_step_px(prior.quad) / prior.error_px
        if narrowing < 0.7 and (lock is None or lock.outline_share < 0.6):
            near = self._outline_near(frame, Belief(prior.quad, prior.covariance * narrowing**2), smear)
            return near if lock is None or (near is not None and near.outline_share > lock.outline_share) else lock
        return lock

    def _outline_near(self, frame: Frame, prior: Belief, smear: np.ndarray) -> Lock | None:
        quad = self.outline.locate(frame, prior, smear) if self.outline.shape.present.any() else None
        return None if quad is None else _fitted(self.outline.measure(frame, quad, smear), quad, prior, smear)


def _fitted(outline: OutlineMatch, quad: np.ndarray, prior: Belief, smear: np.ndarray) -> Lock | None:
    """By the edges alone that were measured about a quad."""
    edges = _on_real_sides(outline, quad, slack=1.5)
    fit = fit_quad(edges, prior, quad) if len(edges) else None
    if fit is None or not is_view_of(fit.quad, quad):
        return None
    return Lock(fit, smear, None, outline, outline.support(fit.quad))


def _solid(sides: np.ndarray, outline: OutlineMatch) -> np.ndarray:
    return sides > 0.1 + 0.25 * outline.in_view


def _disputed_sides(by_texture: Fit, by_outline: Lock, slack_px: float) -> np.ndarray:
    """Which well-seen sides lie further from where the texture puts them than the errors of both can explain."""
    assert by_outline.outline is not None
    outline, side = by_outline.outline, by_outline.outline.edges.side
    weight = outline.rows.weight * outline.on(by_outline.fit.quad)
    apart = np.square(outline.distances(by_texture.quad) - outline.distances(by_outline.fit.quad))
    apart_px = np.sqrt(np.bincount(side, weight * apart, 4) / (np.bincount(side, weight, 4) + 1e-9))
    return (apart_px > slack_px + 0.5 * outline.tolerance_px + 1.5 * by_texture.error_px) & (by_outline.sides > 0.35)


def _on_real_sides(outline: OutlineMatch, quad: np.ndarray, slack: float) -> Constraints:
    """The edges near the quad, less those of sides that hold no more than clutter would."""
    side = outline.edges.side
    near = np.abs(outline.distances(quad)) < slack * outline.tolerance_px[side]
    held = np.bincount(side, outline.rows.weight * near, 4) / SAMPLES
    return outline.rows[near & (held > 0.06 + 0.1 * outline.in_view)[side]]
