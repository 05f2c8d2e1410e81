"""The web page, in real Chromium and Firefox."""

import time
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

import planetrack
from browsing import MARKUP, await_frame, await_saved, click_points, go_to, on_screen, rounding, type_in
from media import LEVEL_STEP, encode, numbered_image, write_images
from planetrack import Footage, Status, Track
from planetrack.demo.scene import Scene
from planetrack.geometry.homography import UNIT_SQUARE
from planetrack.shot.project import Project
from planetrack.ui.job import Job
from served import served

SPOTS = np.array([[788.3, 438.6], [812.7, 437.2], [811.4, 461.9], [787.1, 462.5]])


def is_settled(track, keys):
    return list(track.keys) == keys and len(track) > 1 and track.confidences.min() > 0


def screenshot(page):
    page.evaluate("new Promise(requestAnimationFrame)")
    return cv2.imdecode(np.frombuffer(page.screenshot(), np.uint8), cv2.IMREAD_COLOR)[..., ::-1]


def test_from_a_clip_to_an_export_and_an_insert(page, workdir, poster):
    write_images(workdir, {"red.png": np.full((90, 160, 3), (255, 0, 0), np.uint8)})
    with served() as client:
        page.goto(client.url)
        page.click("#open-first")
        page.get_by_text("shot.mp4").click()
        await_frame(page, 0)
        click_points(page, poster.quad(0) + 1.5)
        page.click("#snap")
        await_saved(page, lambda track: np.abs(track.keys[0] - poster.quad(0)).max() < 0.5)
        page.click("#track")
        expect(page.locator("#summary")).to_have_text("6 tracked")
        before = Track.load("shot.track.json")
        np.testing.assert_allclose(before.corners, [poster.quad(at) for at in range(6)], atol=1)

        go_to(page, 3)
        page.mouse.move(*on_screen(page, before.at(3).corners[1]))
        page.mouse.down()
        page.mouse.move(*on_screen(page, before.at(3).corners[1] + (2, -1)), steps=3)
        expect(page.locator("#magnifier")).to_be_visible()
        page.mouse.up()
        [dragged] = await_saved(page, lambda track: is_settled(track, [0, 3]))
        moves = dragged.keys[3] - before.at(3).corners
        np.testing.assert_allclose(moves, [[0, 0], [2, -1], [0, 0], [0, 0]], atol=0.01 + rounding(page))
        assert 0.3 < dragged.at(2).corners[1, 0] - before.at(2).corners[1, 0] < moves[1, 0]
        page.keyboard.press("Delete")
        await_saved(page, lambda track: is_settled(track, [0]))
        page.keyboard.press("Control+z")
        await_saved(page, lambda track: is_settled(track, [0, 3]))
        page.keyboard.press("Control+Shift+Z")
        await_saved(page, lambda track: is_settled(track, [0]))
        page.click("#undo")
        await_saved(page, lambda track: is_settled(track, [0, 3]))
        page.keyboard.press("d")
        [final] = await_saved(page, lambda each: is_settled(each, [0, 3]) and (each.keys[3] != dragged.keys[3]).any())
        np.testing.assert_allclose(final.keys[3][1] - dragged.keys[3][1], [0.1, 0], atol=1e-3)

        page.click("#export")
        for host, title in [("fusion", "Fusion and Resolve"), ("after-effects", "After Effects"), ("nuke", "Nuke")]:
            page.get_by_role("button", name=title, exact=True).click()
            expect(page.locator("#deliver-command")).to_contain_text(f"--to {host}")
            page.click("#deliver-copy")
            copied = page.evaluate("navigator.clipboard.readText()")
            assert copied.splitlines() == planetrack.export_track(final, host).text.splitlines()
        page.click("#deliver-go")
        expect(page.locator("#deliver-note")).to_contain_text("Wrote")
        assert Path("shot-nuke.nk").read_text() == copied

        page.keyboard.press("Escape")
        page.click("#render")
        page.get_by_role("button", name="Choose a picture…").click()
        page.get_by_text("red.png").click()
        expect(page.locator("#deliver-command")).to_contain_text("red.png")
        page.click("#deliver-go")
        expect(page.locator("#deliver-result video")).to_have_js_property("videoWidth", 480)
        x, y = poster.quad(4).mean(0).astype(int)
        with Footage("shot-insert.mp4") as result:
            np.testing.assert_allclose(result.frame(4).image[y, x], (255, 0, 0), atol=25)  # At the poster's white.


@pytest.fixture(scope="module")
def spots(tmp_path_factory):
    x, y = np.meshgrid(np.arange(1600), np.arange(900))
    image = 255 * sum(np.exp(-((x - at[0]) ** 2 + (y - at[1]) ** 2) / 18) for at in SPOTS)
    green = np.dstack([0 * image, image, 0 * image]).round().astype(np.uint8)
    return write_images(tmp_path_factory.mktemp("spots"), {"spots.1.png": green})


@pytest.mark.parametrize(
    ("browser", "ratio", "aspect"),
    [("chromium", 1, 1), ("chromium", 1.25, 1), ("chromium", 2, Fraction(4, 3)), ("firefox", 1, 1)],
    indirect=["browser"],
)
def test_a_click_lands_on_the_pixel_that_is_shown_under_it(page, spots, ratio, aspect, tmp_path):
    """The spots are found in a screenshot, so the page's own arithmetic has no say in where to click."""
    file = tmp_path / "spots.json"
    project = Project(spots, file, Fraction(aspect))
    project.add(1, UNIT_SQUARE * 20)
    project.close()
    with served(file) as client:
        page.goto(client.url)
        await_frame(page, 1)
        for planes, wheel in enumerate([0, -370, -610, -530], 2):  # From about half size to 10 times.
            page.mouse.move(*np.add(on_screen(page, SPOTS.mean(0)), (0.3, -0.4)))
            page.mouse.wheel(0, wheel * ratio)
            page.mouse.down()
            page.mouse.move(410.6 + 7.3 * planes, 360.2, steps=2)
            page.mouse.up()
            page.click("#add")
            page.evaluate("document.getElementById('overlay').hidden = true")
            seen = screenshot(page).astype(float)[: round(640 * ratio), : round(830 * ratio)]
            light = (seen[..., 1] - seen[..., 0] - 4).clip(0)
            _, labels = cv2.connectedComponents((light > 0).astype(np.uint8))
            brightest = np.bincount(labels.ravel(), light.ravel()).argsort()[-4:]
            moments = [cv2.moments(light * (labels == label)) for label in brightest]
            places = np.array([(each["m10"] / each["m00"], each["m01"] / each["m00"]) for each in moments])
            for place in sorted(places, key=lambda place: np.arctan2(*(place - places.mean(0))[::-1])):
                page.mouse.click(*(place + 0.5) / ratio)
            tracks = await_saved(page, lambda *tracks, planes=planes: len(tracks) == planes, file)
            error = np.abs(tracks[-1].keys[1] - SPOTS).max()
            print(f"ratio {ratio}, zoom {page.inner_text('#zoom')}: {error:.3f} px")
            assert error < 0.1 + rounding(page) / 2


def test_the_viewer_shows_the_frame_that_it_names(page, tmp_path):
    encode(path := tmp_path / "numbered.mp4", map(numbered_image, range(24)))

    def check(frame):
        await_frame(page, frame)
        expect(page.locator("#frame")).to_have_value(str(frame))
        level = page.evaluate("document.getElementById('picture').getContext('2d').getImageData(16, 16, 1, 1).data[1]")
        assert round(level / LEVEL_STEP) - 2 == frame

    with served(path) as client:
        page.goto(client.url)
        check(0)
        for key, frame in [("ArrowRight", 1), ("End", 23), ("ArrowLeft", 22), ("Shift+ArrowLeft", 12), ("Home", 0)]:
            page.keyboard.press(key)
            check(frame)
        box = page.locator("#timeline").bounding_box()
        page.mouse.move(box["x"] + 5, box["y"] + 30)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] * 17.5 / 24, box["y"] + 30, steps=12)
        page.mouse.up()
        check(17)
        page.keyboard.press(" ")
        page.locator('#picture[data-frame="5"], #picture[data-frame="6"], #picture[data-frame="7"]').wait_for()
        page.keyboard.press(" ")
        expect(page.locator("#play")).to_have_attribute("aria-pressed", "false")
        check(paused := int(page.input_value("#frame")))
        page.reload()
        check(paused)


def test_planes_regions_and_methods_outlive_a_restart_and_names_stay_text(page, workdir, poster):
    clip = Path("shot.mp4").rename(f"{MARKUP}.mp4")
    file, quad = f"{MARKUP}.track.json", poster.quad(0)
    with served(clip) as client:
        page.goto(client.url)
        await_frame(page, 0)
        click_points(page, quad[[0, 2, 1, 3]])
        expect(page.locator("#error")).to_contain_text("crossed")
        click_points(page, quad[:2])
        page.reload()
        await_frame(page, 0)
        click_points(page, quad[2:])
        type_in(page.get_by_label("Plane's name"), MARKUP)
        page.keyboard.press("Enter")
        await_saved(page, lambda track: track.name == MARKUP, file)
        page.get_by_text("Options").click()
        page.select_option("#method", "woft")
        page.click("#region")
        click_points(page, [*quad[:3], quad[0]])
        await_saved(page, lambda track: track.region is not None, file)
        page.click("#add")
        page.click("#by-click")
        click_points(page, [quad.mean(0)])
        first, second = await_saved(page, lambda *tracks: len(tracks) == 2, file)
        np.testing.assert_allclose(first.region, quad[:3], atol=0.01 + rounding(page))
        np.testing.assert_allclose(second.keys[0], quad, atol=12)  # The picture, or its bezel.
    expect(page.locator("#error")).to_contain_text("The server has stopped")
    with served(clip) as client:
        page.goto(client.url)
        expect(page.get_by_label("Plane's name").first).to_have_value(MARKUP)
        expect(page.locator("#method")).to_have_value("woft")
        expect(page.locator("#clip-name")).to_have_text(clip.name)
        page.click("#open")
        expect(page.locator("#files-list")).to_contain_text(clip.name)
        assert page.locator("img[src=x]").count() == 0


def test_progress_shows_and_stop_keeps_the_frames_so_far(page, workdir, poster, monkeypatch):
    tracked = Job.tracked

    def wait_for_stop(job, progress):
        tracked(job, progress)
        while progress.done == 3:
            time.sleep(0.02)
            tracked(job, progress)

    monkeypatch.setattr(Job, "tracked", wait_for_stop)
    with served("shot.mp4") as client:
        client.post("add", frame=0, points=poster.quad(0))
        page.goto(client.url)
        page.click("#track")
        expect(page.locator("#summary")).to_contain_text("3 of 6")
        expect(page.locator("#picture")).to_have_attribute("data-frame", "2")
        page.get_by_role("button", name="Stop").click()
        expect(page.locator("#summary")).to_have_text("3 tracked")
        expect(page.locator("#hint")).to_contain_text("not tracked yet")


def test_review_finds_the_lost_stretch_and_holds_the_plane_still(page, workdir):
    scene = Scene("poster", frames=30, size=(480, 270))
    images = [scene.image(at) * (at not in (14, 15)) for at in range(30)]
    write_images(workdir / "plates", {f"shot.{1001 + at}.png": image for at, image in enumerate(images)})
    planetrack.track("plates", scene.quad(0)).save("plates.json")
    assert Track.load("plates.json").at(1015).status is Status.LOST
    write_images(workdir, {"red.png": np.full((90, 160, 3), (255, 0, 0), np.uint8)})
    with served("plates.json") as client:
        page.goto(client.url)
        await_frame(page, 1001)
        page.keyboard.press("g")
        (left, top), (right, bottom) = (
            np.int32(on_screen(page, at)) for at in np.add(scene.quad(0)[::2], [[20], [-20]])
        )

        def change_from(reference):
            return np.abs(screenshot(page)[top:bottom, left:right] - reference).mean()

        reference = screenshot(page)[top:bottom, left:right].astype(float)
        page.keyboard.press("n")
        await_frame(page, 1015)
        expect(page.locator("#verdict")).to_have_text("Lost")
        row = screenshot(page)[-14, round(page.locator("#timeline").bounding_box()["x"]) : -12]
        red, green = (row[:, one] > row[:, 1 - one] + 40.0 for one in (0, 1))
        assert np.flatnonzero(red).mean() / len(row) == pytest.approx(0.5, abs=0.02) and green.mean() > 0.8
        page.keyboard.press("End")
        await_frame(page, 1030)
        moving = change_from(reference)
        page.keyboard.press("v")
        assert change_from(reference) < moving / 4
        page.keyboard.press("p")
        page.get_by_text("red.png").click()
        expect(page.locator("#insert")).to_be_visible()
        expect(page.locator("#files")).to_be_hidden()
        assert change_from(np.array([255.0, 0, 0])) < 1
