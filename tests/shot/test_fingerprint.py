"""A track is refused on footage whose frames no longer line up with it."""

import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import planetrack
from known_tracks import QUAD, SIZE, sequence, track_of
from media import encode
from planetrack import Footage, InputError, Lens, Track
from planetrack.demo.film import rectangle
from planetrack.shot.fingerprint import fingerprint_of
from planetrack.shot.project import Project
from shots import picture

FRAMES = 30
WALL = picture(3, (400, 260))


def shot(times, speed=0.1, left=20.0, ball=2):
    """A wall that drifts by `speed` px a frame, with a ball that rolls across it."""
    images = []
    for time in times:
        image = cv2.getRectSubPix(WALL, SIZE, (left + 160 + speed * time, 130))
        images.append(cv2.circle(image, (160 + ball * time, 150), 14, (250, 240, 30), -1) if ball else image)
    return images


def graded(images):
    vignette = 1 - np.square(np.linspace(-0.6, 0.6, SIZE[0]))[:, None]
    return [(255 * (image / 255) ** (0.6, 0.7, 0.9) * vignette).astype(np.uint8) for image in images]


@pytest.fixture(scope="module")
def tracked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tracked")
    planetrack.track(encode(folder / "plate.mp4", shot(range(FRAMES))), QUAD).save(folder / "a.json")
    return folder


@pytest.fixture
def work(tracked, workdir):
    shutil.copytree(tracked, workdir, dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("images", "reason"),
    [
        (lambda: shot(range(-12, FRAMES)), r"what was frame \d+ now looks like frame"),
        (lambda: graded(shot(range(-12, FRAMES))), "now looks like frame"),
        (lambda: shot([*range(20), *range(24, FRAMES + 4)]), "what was frame 2. now looks like frame"),
        (lambda: shot(range(FRAMES), left=22), "moved or scaled|looks like"),
        (lambda: [picture(4, SIZE)] * FRAMES, "frame 0 shows something else"),
        (lambda: shot(range(20)), "it ends at frame 19"),
    ],
)
def test_other_footage_is_refused(work, images, reason):
    with pytest.raises(InputError, match=f"other.mp4 is not the footage that 'plane1' was tracked on: .*({reason})"):
        Track.load("a.json", footage=encode(Path("other.mp4"), images()))


def test_another_take_of_a_small_target_before_a_fixed_camera_is_refused(workdir):
    rolling, resting = shot(range(FRAMES), speed=0), shot([0] * FRAMES)
    takes = [sequence(Path("rolling"), rolling, first=0), sequence(Path("resting"), resting, first=0)]
    track = track_of(takes[0], [rectangle(146 + 2 * time, 136, 28, 28) for time in range(FRAMES)])
    with Footage(takes[0]) as clip:
        replace(track, fingerprint=fingerprint_of(clip, *track.span)).save("a.json")
    with pytest.raises(InputError, match="things in it move differently"):
        Track.load("a.json", footage=takes[1])


def test_every_route_notices(work, run):
    project = Project(Path("a.json"))
    encode(Path("new.mp4"), shot(range(-12, FRAMES))).replace("plate.mp4")
    before = set(Path().iterdir())

    for command in (
        "render insert a.json --image shot.mp4 -o out.mp4",
        "render plot a.json -o out.png",
        "export a.json --to nuke -o out.nk",
        "track a.json -o out.json",
        "track a.json --preview out.mp4",
        "track plate.mp4 --quad 5,5,50,5,50,35,5,35 --holdout a.json -o out.json",
    ):
        code, _, error = run(command)
        assert code == 1 and "is not the footage that 'plane1' was tracked on" in error
    for opening in (lambda: project.tracked(project["plane1"]), lambda: Project(Path("a.json"))):
        with pytest.raises(InputError, match="is not the footage"):
            opening()
    project.close()
    assert set(Path().iterdir()) == before


def test_a_regraded_transcoded_and_longer_plate_is_taken(work, run):
    encode(Path("graded.mkv"), graded(shot(range(FRAMES + 9))), options={"crf": "30"})
    sequence(Path("frames"), shot(range(FRAMES)), first=0, suffix=".jpg")
    for plate in ("graded.mkv", "frames"):
        assert run(f"render stabilize a.json --footage {plate} -o out.mp4")[0] == 0
    assert run("track a.json --footage graded.mkv -o b.json")[0] == 0
    assert Track.load("b.json").fingerprint.thumbnails == Track.load("a.json").fingerprint.thumbnails


def test_a_plane_placed_in_the_page_and_an_imported_pin_know_their_footage(work, run):
    project = Project(Path("plate.mp4"))
    project.add(5, QUAD)
    project.close()
    assert run("export a.json --to nuke -o a.nk")[0] == run("import a.nk --footage plate.mp4 -o b.json")[0] == 0
    for file in ("plate.track.json", "b.json"):
        with pytest.raises(InputError, match="is not the footage"):
            Track.load(file, footage=encode(Path("other.mp4"), shot(range(-12, FRAMES))))


def test_a_still_shot_may_be_faded_and_grained_anew(workdir):
    def grained(seed):
        noise = np.random.default_rng(seed).normal(0, 3, (8, *SIZE[::-1], 1))
        return (shot(range(8), speed=0, ball=0) + noise).clip(0, 255)

    track = planetrack.track(sequence(Path("one"), grained(1).astype(np.uint8)), QUAD)
    faded = (grained(2) * np.linspace(0.3, 1, 8)[:, None, None, None]).astype(np.uint8)
    assert planetrack.retrack(track, footage=sequence(Path("two"), faded)).footage.path.name == "two"


@pytest.mark.parametrize(
    "lens", [None, Lens(size=SIZE, focal=(300, 300), centre=(160, 100), coefficients=(-0.05, 0, 0, 0))]
)
def test_no_frame_is_decoded_for_the_fingerprint_or_to_check_an_untouched_file(work, monkeypatch, lens):
    passes, frames = [], Footage.frames
    monkeypatch.setattr(Footage, "frame", lambda *_: pytest.fail("a frame was read again"))
    monkeypatch.setattr(Footage, "frames", lambda *args, **details: passes.append(args) or frames(*args, **details))
    track = planetrack.track("plate.mp4", QUAD, lens=lens)
    planetrack.export_track(track, "nuke")
    assert len(passes) == 1 and [frame for frame, _ in track.fingerprint.thumbnails] == [0, 6, 12, 17, 23, 29]


def test_a_track_with_no_fingerprint_gains_one(work, run):
    replace(track := Track.load("a.json"), fingerprint=None).save("old.json")
    assert run("track old.json -o new.json")[0] == 0 and Track.load("new.json").fingerprint == track.fingerprint
