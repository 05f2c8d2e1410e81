"""What the renders draw, against known homographies."""

from fractions import Fraction

import cv2
import numpy as np
import pytest

from known_tracks import MOVE, QUAD, SIZE, black, blob_error, blob_insert, blobs_at, blobs_on, sequence, track_of
from media import encode, numbered_image, write_images
from planetrack import InputError, Lens, open_render, render_track
from planetrack.demo.film import rectangle
from planetrack.demo.scene import Scene
from planetrack.geometry.homography import quad_from_square, warp_points
from planetrack.geometry.quad import signed_area
from planetrack.render.colour import SRGB
from planetrack.render.kinds.plot import ACROSS, LEFT, PANEL, RIGHT, plot_track
from planetrack.render.texture import Texture
from planetrack.render.warp import Warp, Window

BARREL = Lens(size=SIZE, focal=(260, 260), centre=(160, 100), coefficients=(-0.25, 0.05, 0, 0))
STEEP = np.array([[20.2, 10.4], [300.7, 80.1], [299.3, 120.8], [22.5, 190.3]])
LENSES = pytest.mark.parametrize("lens", [None, BARREL], ids=["pinhole", "barrel"])


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    return sequence(tmp_path_factory.mktemp("plate"), black(5), first=0)


def drawn(track, kind, frame=0, **options):
    with open_render(track, kind, **{"occlusion": False, "match": False, "shutter": 0} | options) as render:
        return render.frame(frame)


def light(image):
    return SRGB.working.light(image)


def still(folder, image):
    return write_images(folder, {"still.png": image.astype(np.uint8)}) / "still.png"


def through(lens, quad):
    return blobs_on(quad) if lens is None else lens.distort(blobs_on(lens.undistort(quad)))


def corners_of(coverage, near):
    """Where lines through the middle of the soft edges meet."""
    lines = []
    for start, end in zip(near, np.roll(near, -1, 0), strict=True):
        outwards = (end - start)[::-1] * (1, -1) / np.linalg.norm(end - start)
        places, depths = np.linspace(start, end, 40)[6:-6], np.arange(-4, 4.01, 0.25)
        samples = (places[:, None] + depths[:, None] * outwards).astype(np.float32)
        offsets = np.trapezoid(cv2.remap(coverage, samples, None, cv2.INTER_LINEAR), depths) - 4
        lines.append(np.linalg.svd(np.column_stack([places + offsets[:, None] * outwards, np.ones(28)]))[2][-1])
    meetings = np.cross(np.roll(lines, 1, 0), lines)
    return meetings[:, :2] / meetings[:, 2:]


@pytest.mark.parametrize("size", [(24, 16), (300, 180), (2501, 1333)])
@pytest.mark.parametrize("quad", [QUAD, STEEP], ids=["mild", "steep"])
def test_the_inserts_corners_land_on_the_track(plate, tmp_path, quad, size):
    image = drawn(track_of(plate, [quad]), "insert", image=still(tmp_path, np.full(size[::-1], 255)))
    coverage = light(image)[..., 0].copy()
    print("corners", np.linalg.norm(corners_of(coverage, quad) - quad, axis=1).max())
    assert np.linalg.norm(corners_of(coverage, quad) - quad, axis=1).max() < 0.1
    assert coverage.sum() == pytest.approx(signed_area(quad), rel=2e-3)  # Soft edges, mixed in linear light.


@LENSES
@pytest.mark.parametrize("shutter", [0, 1])
def test_the_insert_follows_the_lens_and_blur_does_not_move_it(plate, tmp_path, lens, shutter):
    track = track_of(plate, [QUAD - MOVE, QUAD, QUAD + MOVE], lens=lens)
    image = drawn(track, "insert", 1, image=blob_insert(tmp_path), shutter=shutter)
    assert blob_error(light(image), through(lens, QUAD)) < 0.1


def test_anticlockwise_corners_do_not_mirror_the_insert(plate, tmp_path):
    image = drawn(track_of(plate, [QUAD[[0, 3, 2, 1]]]), "insert", image=blob_insert(tmp_path))
    assert blob_error(light(image), blobs_on(QUAD)) < 0.1


@pytest.mark.parametrize("quad", [QUAD, STEEP], ids=["mild", "steep"])
@pytest.mark.parametrize("period", [2, 3, 4])
def test_detail_too_fine_to_show_becomes_an_even_grey(plate, tmp_path, quad, period):
    stripes = np.tile(255 * (np.arange(2400) % period == 0), (600, 1))
    image = light(drawn(track_of(plate, [quad]), "insert", image=still(tmp_path, stripes)))
    inner = warp_points(quad_from_square(quad), np.random.default_rng(0).uniform(0.1, 0.9, (500, 2)))
    values = image[(*np.rint(inner).astype(int).T[::-1], 0)]
    assert values.mean() == pytest.approx(1 / period, abs=0.01) and values.std() < 0.01


def test_detail_that_can_show_keeps_its_contrast_as_it_slides(plate, tmp_path):
    stripes = still(tmp_path, np.tile(255 * (np.arange(200) % 4 < 2), (100, 1)))
    track = track_of(plate, [rectangle(50 + shift, 50, 200, 100) for shift in (0, 0.25, 0.5)])
    contrasts = [light(drawn(track, "insert", frame, image=stripes))[100, 60:240, 0].std() for frame in range(3)]
    assert min(contrasts) > 0.27 and np.ptp(contrasts) < 0.015


@pytest.mark.parametrize("height", [47, 48, 49, 97, 200])
@pytest.mark.parametrize("shrinking", [0.6, 1.5, 3, 9])
def test_filtering_in_bands_leaves_no_seams(monkeypatch, height, shrinking):
    picture = np.random.default_rng(0).random((height, 60, 3), np.float32)
    warp, window = Warp(np.diag([shrinking, shrinking, 1])), Window(-4, -4, 110, 340)
    picture[..., 2] = 1
    banded = Texture(picture).warped(warp, window)

    monkeypatch.setattr("planetrack.render.texture.BAND_ROWS", 1000)

    np.testing.assert_allclose(banded, Texture(picture).warped(warp, window), atol=1e-5)
    assert banded[..., 2].sum() == pytest.approx(60 * height / shrinking**2, rel=0.02)


@pytest.mark.parametrize("shrinking", [2.05, 2.3, 2.7])
def test_a_movies_frame_aliases_no_more_than_a_still_can_and_does_not_flicker(shrinking):
    def contrasts(period_px, shrinking=shrinking, moving=True):
        wave = 0.5 + 0.5 * np.cos(2 * np.pi * np.arange(1200) / (period_px * shrinking), dtype=np.float32)
        texture = Texture(np.tile(wave, (60, 1)), moving=moving)
        warps = (Warp(np.array([[shrinking, 0, shift], [0, shrinking, 0], [0, 0, 1]])) for shift in (0, 0.5, 1, 1.5))
        return [texture.warped(warp, Window(20, 10, 420, 11)).std() / wave.std() for warp in warps]

    # This is too fine to show. A still does worst where it is first halved.
    assert max(contrasts(1.1)) < max(contrasts(1.1, 2.85, moving=False)) < 0.07
    assert min(contrasts(4)) > 0.6 and np.ptp(contrasts(4)) < 0.02


def test_motion_blur_is_as_long_as_the_move_while_the_shutter_is_open(plate):
    track = track_of(plate, [rectangle(left, 50, 100, 100) for left in (40, 80, 120)])
    row = drawn(track, "matte", 1, shutter=0.5)[100]
    np.testing.assert_allclose(row[60:100], np.interp(np.arange(60, 100), (69.5, 89.5), (0, 1)), atol=0.03)


def test_a_jump_in_the_track_is_not_blurred(plate):
    track = track_of(plate, [rectangle(left, 50, 100, 100) for left in (40, 40, 200, 200)])
    assert drawn(track, "matte", 1, shutter=0.5)[100, 42] > 0.99


def test_grow_moves_each_side_out(plate):
    matte = drawn(track_of(plate, [rectangle(50, 50, 100, 60)]), "matte", grow=2)
    assert matte.sum() == pytest.approx(104 * 64, rel=1e-3)


def test_alpha_mixes_in_linear_light_and_a_lost_or_absent_plane_shows_nothing(plate, tmp_path):
    image = still(tmp_path, np.full((20, 20, 4), (255, 255, 255, 128)))
    track = track_of(plate, [QUAD, None, QUAD + 1000])
    assert drawn(track, "insert", image=image)[100, 150].tolist() == [186] * 3
    assert not drawn(track, "insert", 1, image=image).any() and not drawn(track, "insert", 2, image=image).any()


def test_a_supplied_matte_holds_the_insert_back(plate, tmp_path):
    mattes = sequence(
        tmp_path / "mattes", [np.uint8(255 * (np.indices((100, 160))[1] < x)) for x in (50, 100)], first=0
    )
    white, track = still(tmp_path, np.full((20, 20), 255)), track_of(plate, [QUAD, QUAD])
    rows = [drawn(track, "insert", frame, image=white, matte=mattes, occlusion=True)[100, :, 0] for frame in (0, 1)]
    assert [np.flatnonzero(row > 186).max() for row in rows] == [99, 199]
    with pytest.raises(InputError, match="the matte has 2 frames, and 3 are needed"):
        drawn(track_of(plate, [QUAD] * 3), "matte", matte=mattes)


def test_a_movie_plays_at_its_own_speed_and_holds_its_end(tmp_path, caplog):
    track = track_of(encode(tmp_path / "plate.mp4", black(8), rate=Fraction(50)), [rectangle(0, 0, 192, 128)] * 8)
    movie = encode(tmp_path / "insert.mkv", map(numbered_image, range(3)), rate=Fraction(25))
    with open_render(track, "insert", image=movie, occlusion=False, match=False) as render:
        shown = [round(image[16:48, 16:48].mean() / 6) - 2 for _, image in render.frames()]
    assert shown == [0, 0, 1, 1, 2, 2, 2, 2] and "ends before frame 6" in caplog.text


@LENSES
def test_stabilize_holds_the_plane_where_it_is_in_the_chosen_frame(tmp_path, lens):
    quads = [QUAD, QUAD + 4 * MOVE, 0.7 * QUAD + 20]
    track = track_of(sequence(tmp_path, [blobs_at(through(lens, q), SIZE, 1.6) for q in quads], 0), quads, lens=lens)
    for frame in range(3):
        assert blob_error(drawn(track, "stabilize", frame, hold=1), through(lens, quads[1])) < 0.1


@LENSES
def test_paint_on_the_unwarped_plane_goes_back_where_it_was(tmp_path, lens):
    quads = [QUAD, QUAD + 4 * MOVE]
    images = [blobs_at(through(lens, quad), SIZE, 1.6) for quad in quads]
    track = track_of(sequence(tmp_path / "plate", images), quads, lens=lens)
    flat = render_track(track, "unwarp", tmp_path / "flat/flat.png")
    for frame, quad in enumerate(quads, 1001):
        print("paint", blob_error(light(drawn(track, "insert", frame, image=flat)), through(lens, quad)))
        assert blob_error(light(drawn(track, "insert", frame, image=flat)), through(lens, quad)) < 0.1


@pytest.mark.parametrize(("frames", "plane_size", "aspect"), [(1, None, 16 / 9), (5, None, 16 / 9), (1, (3, 4), 0.75)])
def test_unwarp_finds_the_true_shape(plate, frames, plane_size, aspect):
    scene = Scene(size=SIZE)
    track = track_of(plate, [scene.quad(20 * index) for index in range(frames)], plane_size=plane_size)
    height, width = drawn(track, "unwarp").shape[:2]
    assert width / height == pytest.approx(aspect, rel=0.03)


@LENSES
@pytest.mark.parametrize("warp", ["insert", "stabilize", "unwarp"])
def test_an_st_map_does_what_its_render_does(tmp_path, lens, warp):
    quads = [QUAD, QUAD + 4 * MOVE, None]
    footage = blobs_at(through(lens, quads[1]), SIZE, 1.6)
    track = track_of(sequence(tmp_path / "plate", [footage] * 3, 0), quads, lens=lens)
    source = cv2.imread(blob_insert(tmp_path)) if warp == "insert" else footage

    s, t, _, alpha = cv2.split(drawn(track, "stmap", 1, warp=warp, size=(200, 120)))

    image = cv2.remap(source, s * source.shape[1] - 0.5, (1 - t) * source.shape[0] - 0.5, cv2.INTER_LINEAR)
    places = {"insert": quads[1], "stabilize": QUAD}
    expected = through(lens, places[warp]) if warp in places else blobs_on(rectangle(0, 0, 200, 120))
    assert blob_error(image, expected) < 0.1 and alpha[60, 100] == pytest.approx(1, abs=1e-3)
    assert drawn(track, "stmap", 2, warp=warp)[..., 3].any() == (warp == "stabilize")


def test_the_plot_shades_lost_frames(plate):
    image = plot_track(track_of(plate, [QUAD, QUAD + MOVE, None, QUAD]))
    shades = [tuple(image[ACROSS[0] + 2, int(LEFT + (frame + 0.7) / 4 * (RIGHT - LEFT))]) for frame in range(4)]
    assert [shade == PANEL for shade in shades] == [True, True, False, True]
