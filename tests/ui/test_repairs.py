"""Repairing a track in the page, and slips of the hand that must lose nothing."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import planetrack
from browsing import await_frame, await_saved, click_points, drag, go_to, on_screen, type_in
from media import write_images
from planetrack import Status, Track
from served import served


@pytest.fixture
def saved(workdir, poster_track):
    track = replace(poster_track, footage=replace(poster_track.footage, path=workdir / "shot.mp4"))
    track.save("shot.track.json")
    return track


def test_points_the_quad_lost_stretches_and_holdouts(page, saved):
    with served("shot.mp4") as client:
        page.goto(client.url)
        go_to(page, 3)
        page.click("#mode-point")
        corners = saved.at(3).corners
        drag(page, corners[1], corners[1] + (2, 0))
        await_saved(page, lambda track: len(track.point_keys) == 1)
        drag(page, corners.mean(0), corners.mean(0) + 1.5)
        [track] = await_saved(page, lambda track: len(track.point_keys) == 2 and track.confidences.all())
        np.testing.assert_allclose(track.at(3).corners[1], corners[1] + (2, 0), atol=0.6)
        assert list(track.keys) == [0] and track.point_keys[0].place == (1, 0)
        page.click("#delete-key")
        await_saved(page, lambda track: not track.point_keys and track.confidences.all())

        page.click("#mode-quad")
        drag(page, corners[2], corners[2] - 20)
        [track] = await_saved(page, lambda track: track.region is not None)
        np.testing.assert_allclose((track.corners - saved.corners)[:, 2], -20, atol=2)

        box = page.locator("#timeline").bounding_box()
        page.mouse.move(box["x"] + 2, box["y"] + 8)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] * 4 / 6, box["y"] + 8, steps=2)
        page.mouse.up()
        page.get_by_role("button", name="Mark 4\N{EN DASH}5 lost").click()
        await_saved(page, lambda track: track.lost_ranges == [(4, 5)])
        go_to(page, 4)
        page.keyboard.press("r")
        expect(page.locator("#error")).to_contain_text("not known on this frame")
        page.keyboard.press("l")
        await_saved(page, lambda track: not track.lost_ranges)

        page.keyboard.press("h")
        click_points(page, [(20, 20), (60, 20), (20, 60), (20, 20)])
        await_saved(page, lambda track: len(track.drawn_holdouts) == 1)
        go_to(page, 1)
        page.wait_for_function("async () => (await import('./details.js')).currentDetails()")
        drag(page, (60, 20), (80, 30))
        [track] = await_saved(page, lambda track: len(track.drawn_holdouts) == 2)
        np.testing.assert_allclose(track.drawn_holdouts[1].positions, [(20, 20), (80, 30), (20, 60)], atol=1)

        page.get_by_text("Options").click()
        page.select_option("#method", "auto")
        await_saved(page, lambda track: track.settings["method"] == "auto")
        page.click("#track")
        [again] = await_saved(page, lambda each: (each.corners[5] != track.corners[5]).any())
        np.testing.assert_array_equal(again.corners[:4], track.corners[:4])
        page.keyboard.press("End")
        page.keyboard.press("b")
        expect(page.locator("#badge")).to_contain_text("blue moves with the plane")
        assert np.mean(client.get("details/5?plane=plane1")["support"]["agreement"]) > 0.5


def test_slips_of_the_hand_change_nothing(page, saved):
    planetrack.save_tracks([replace(saved, name=name) for name in "abc"], "shot.track.json", backup=False)
    with served("shot.mp4") as client:
        page.goto(client.url)
        go_to(page, 2)
        page.keyboard.press("d")
        names = page.get_by_label("Plane's name")
        type_in(names.first, "typed")
        page.keyboard.press("Escape")
        expect(names.first).to_have_value("a")
        names.first.focus()
        for _ in range(10):
            page.keyboard.press("Tab")
        assert page.evaluate("document.activeElement.closest('.plane')?.children[1].value") != "a"
        page.get_by_label("Delete plane").first.dblclick()
        tracks = await_saved(page, lambda *tracks: len(tracks) < 3)
        assert [(each.name, list(each.keys)) for each in tracks] == [("b", [0]), ("c", [0])]

        names.first.click()
        type_in(page.get_by_label("x1"), str(x := round(saved.at(2).corners[0, 0] + 1)))
        box = page.locator("#timeline").bounding_box()
        page.mouse.click(box["x"] + box["width"] * 4.5 / 6, box["y"] + 30)
        track, _ = await_saved(page, lambda track, _: len(track.keys) == 2)
        assert track.keys[2][0, 0] == x

        await_frame(page, 4)
        page.keyboard.press("3")
        lens, corners = page.locator("#magnifier").bounding_box(), [on_screen(page, at) for at in track.at(4).corners]
        middle = np.mean(corners, axis=0)
        assert not (
            lens["x"] < middle[0] < lens["x"] + lens["width"] and lens["y"] < middle[1] < lens["y"] + lens["height"]
        )
        page.keyboard.press("Escape")

        page.click("#render")
        page.get_by_role("button", name="Stabilise", exact=True).click()
        type_in(page.get_by_label("Hold frame"), "99")
        type_in(page.locator("#deliver-output"), "held.mp4")
        page.keyboard.press("Enter")
        expect(page.locator("#deliver-note")).to_contain_text("no frame 99")
        page.reload()
        expect(page.locator("#error")).to_contain_text("The render failed")
        page.click("#render")
        expect(page.get_by_label("Hold frame")).to_have_value("99")
        expect(page.locator("#deliver-output")).to_have_value("held.mp4")


def test_the_work_survives_other_programs_moved_footage_and_a_stopped_server(page, saved):
    Path("shot.mp4").rename("moved.mp4")
    with served() as client:
        page.goto(client.url)
        page.click("#open-first")
        page.get_by_text("shot.track.json").click()
        page.click("#locate")
        page.get_by_text("moved.mp4").click()
        [track] = await_saved(page, lambda track: track.footage.path.name == "moved.mp4")

        replace(track, name="theirs").save("shot.track.json")
        expect(page.locator("#saved")).to_have_text("Not saved")
        page.click("#keep-both")
        await_saved(page, lambda *tracks: [each.name for each in tracks] == ["plane1", "theirs"])

        page.click("#save-as")
        expect(page.locator("#files-path")).to_have_value("shot-copy.track.json")
        page.keyboard.press("Enter")
        expect(page.locator("#saved")).to_have_text("Saved in shot-copy.track.json")
        assert Track.load("shot-copy.track.json", "theirs").count(Status.TRACKED) == 6

        page.click("#export")
        expect(page.locator("#deliver-command")).to_contain_text("shot-copy")
        client.post("open", path="shot.track.json")
        expect(page.locator("#deliver")).to_be_hidden()
        await_frame(page, 0)
        page.mouse.move(*on_screen(page, track.keys[0][0]))
        page.mouse.down()
        page.mouse.move(*on_screen(page, track.keys[0][0] + 3), steps=2)
    page.mouse.up()
    expect(page.locator("#error")).to_contain_text("Your last change may not be in the track file")
    expect(page.locator("#saved")).to_have_text("Not saved")


def test_the_composite_is_the_renders_own_frame_and_takes_clicks(page, saved, workdir):
    write_images(workdir, {"red.png": np.full((90, 160, 3), (255, 0, 0), np.uint8)})
    x, y = saved.at(2).corners.mean(0).round().astype(int).tolist()
    settings = {"occlusion": False, "opacity": 0.5}
    expected = planetrack.preview_frame(saved, "insert", 2, image="red.png", **settings)[y - 4 : y + 4, x - 4 : x + 4]
    with served("shot.mp4") as client:
        client.post("insert", path=str(workdir / "red.png"))
        client.post("render", plane="plane1", kind="insert", output="a.mp4", settings={"occlusion": False}, write=True)
        client.finished_job()
        page.goto(client.url)
        go_to(page, 2)
        page.click("#show-composite")
        expect(page.locator("#badge")).to_have_text("The real composite.")
        with page.expect_response("**/composite"):
            type_in(page.locator("#look").get_by_label("Opacity"), "0.5")
            page.keyboard.press("Enter")
        expect(page.locator("#badge")).to_have_text("The real composite.")
        shown = page.evaluate(f"[...picture.getContext('2d').getImageData({x - 4}, {y - 4}, 8, 8).data]")
        np.testing.assert_allclose(np.reshape(shown, (-1, 4))[:, :3].mean(0), expected.mean((0, 1)), atol=3)

        page.click("#in-front")
        click_points(page, [(x, y)])
        [track] = await_saved(page, lambda track: track.matte_clicks)
        assert track.matte_clicks[0].in_front and np.allclose(track.matte_clicks[0].position, (x, y), atol=1)
        page.click("#render")
        expect(page.locator("#deliver-command")).to_contain_text("--opacity 0.5")
