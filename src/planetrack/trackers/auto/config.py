"""The numbers that the default method decides by. Level pixels are those of the pyramid level in use."""

from dataclasses import dataclass, field

from planetrack.trackers.auto.scoring import ScoreModel


@dataclass(frozen=True, kw_only=True)
class Config:
    model: ScoreModel = field(default_factory=ScoreModel.shipped)

    # The map.
    working_extent_px: float = 140.0  # The quad is matched on the coarsest level where it is at least this large.
    max_blur_px: float = 14.0  # A level is too fine where motion blur is longer than this, in level pixels.
    max_defocus: float = 1.3  # And where the focus differs from the reference's by more variance than this.
    cells_across: float = 8.0  # One landmark is used in each cell of the quad. More is steadier and slower.
    least_far_cells: float = 24.0  # The same over the rest of the picture, while the quad shows well,
    most_far_cells: float = 150.0  # and while it is blank, covered or out of view.
    min_gradient: float = 0.5  # Grey levels a pixel. Fainter landmarks would be compression noise.
    keyframe_frames: int = 12  # The map grows after this many frames,
    keyframe_move: float = 0.1  # or a move of this share of the picture.
    max_landmarks: int = 5000
    # Log-odds that a landmark moves with the plane: at first, and their change when it agrees or is found elsewhere.
    inside_odds: float = 1.5
    outside_odds: float = 0.0
    new_odds: float = -1.0
    agreeing_odds: float = 0.12
    disagreeing_odds: float = -0.7
    least_odds: float = -1.2  # Under this it is left out of the fit, where it alone might place a hidden side.
    odds_limit: float = 3.5
    proven_odds: float = 2.0  # Above this a landmark outlasts an occluder:
    proven_misses: int = 30  # it is dropped after this many frames without agreeing,
    unproven_misses: int = 4  # and not this many.

    # The fit. The reference frame's landmarks within the quad have weight 1.
    later_weight: float = 0.6
    outside_weight: float = 0.2  # While there is enough to go by within the quad or on its outline.
    faint_gradient: float = 1.2  # A landmark of this many grey levels a pixel counts half.
    outside_reach: float = 0.5  # The weight falls to a quarter over this many quad sizes.
    feature_weight: float = 0.04  # More would carry each frame's error into the next.
    outline_extent_px: float = 200.0  # On a smaller quad the outline's probes overlap, and count for less.
    least_scatter_px: float = 0.08  # Limits to what no homography explains of a real surface, in level pixels.
    most_scatter_px: float = 0.6
    tolerance_px: float = 0.6  # A landmark this far off half agrees, in level pixels.
    slip_px: float = 1.0  # A feature that has moved this far over the plane is half believed, in level pixels.
    moving: float = 0.27  # Once this share of the picture in a whole outline is seen to move, it is left out.
    distinct_px: float = 0.4  # Fits closer than this are one hypothesis, in level pixels.
    shake: float = 0.004  # How far the picture may jump without warning, as a share of its diagonal.
    keypoint_error: float = 0.04  # How far off a search's proposals may be, as shares of the quad's size.
    segment_error: float = 0.012

    # Which proposals are tried.
    settled_score: tuple[float, float] = (1.5, 5.0)  # No more are tried past a score between these log-odds,
    settled_margin: float = 2.0  # which is this far under the recent scores.
    hopeless_score: float = -2.5  # Under this a fit is not worth improving.
    missing_outline: float = 0.1  # With this much of the usual outline missing, it is looked for further off.
    vanishing: float = 0.3  # With this much more of the picture and outline missing at once, all are tried.
    hop: float = 0.3  # A quad this share of a pattern's period from its prediction is compared with its repeats.
    max_shape_distance: float = 25.0  # An outline further than this from the plane's true shape is not verified.
    search_frames: int = 5  # Between searches of the whole picture, after the first few.

    # Decisions, by the chance that the quad is the right one, however uncertain its corners.
    switch_margin: float = 0.3  # Log-odds by which a later hypothesis must outrank an earlier, steadier one.
    find_margin: float = 0.7  # And by which a find must outrank any in another place.
    usual_squash: float = 0.35  # How much a lost plane may be foreshortened when it returns, from 0 to 1.
    lost: float = 0.1
    learning: float = 0.5  # The map and the outline learn from frames above this.
    found: float = 0.6  # What a search's find needs.
    sure: float = 0.95  # After such a frame, landmarks that are long missing are looked for less often.
    doubtful: float = 0.65  # Below this, the whole picture is searched.
    # And by the chance that it is within 5 px, which is the confidence.
    tracked: float = 0.8
    min_isotropy: float = 0.1  # Under this a quad is at most coarse, until it has twice as much.
    min_tracked_share: float = 0.05  # Of the quad, that must lie in the picture.
    coarse: float = 0.03  # Below this, the quad is too uncertain to report.
