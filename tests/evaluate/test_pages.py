"""The report, and redrawing first-frame labels, over HTTP and in real Chromium."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from browsing import MARKUP, await_frame, click_points, on_screen, rounding
from labelled import clip, mpot_with_a_latecomer, path_of, planartrack, poster_frames, pot, write_frames, write_rows
from planetrack import OutputError, evaluate_dataset
from planetrack.cli import main
from planetrack.evaluate.layouts import open_dataset
from planetrack.evaluate.redrawn import Redrawing
from served import Client, serving

DATA = Path("data")
TRUE = path_of()[0].reshape(4, 2)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def redrawing(folder="redrawn"):
    return Redrawing(open_dataset(DATA), Path(folder))


def saved(name):
    return np.loadtxt(f"redrawn/{name}.txt").reshape(4, 2)


def test_the_report_shows_the_worst_frames_and_names_stay_text(page, capsys):
    names = [MARKUP, "$\\frac{$ {{ 7 * 7 }} \x1b[31m"]
    for name in names:
        clip(DATA / name / name, path_of())
        write_rows(Path(MARKUP, f"{name}.txt"), path_of() + np.array([0, 1, 2, 30, 3, 4])[:, None])
    write_frames(DATA / MARKUP / MARKUP / "video", poster_frames(), 4, first=1000)
    assert main(["eval", "data", "--results", MARKUP, "-o", "out"]) == 0
    assert "\x1b" not in capsys.readouterr().out

    page.set_content(Path("out/report.html").read_text())

    assert page.locator("img").evaluate_all("all => all.map((each) => each.naturalWidth > 0)") == [True, True]
    assert page.locator("table").last.locator("tbody th").all_text_contents() == sorted(names)
    for caption, pictures in (("frame 1003 · 42.4 px", 1), ("frame 4 (the first is 1) · 42.4 px", 0)):
        worst = page.locator("figure", has_text=caption)
        assert (worst.count(), worst.locator("image").count()) == (1, pictures)
    assert page.locator("h3").text_content() == MARKUP


def test_labels_are_redrawn_in_the_page_and_then_used(page):
    for name in ("V01_1", "V01_2", "V01_3"):
        pot(DATA, name, path_of() + np.eye(6)[0, :, None] * np.tile([1.2, 1.6], 4), images=poster_frames())
    with serving(redrawing()) as client:
        page.goto(client.url)
        await_frame(page, 1)
        expect(page.locator("#track")).to_be_hidden()
        page.mouse.move(*on_screen(page, TRUE[2] + (1.2, 1.6)))
        page.mouse.down()
        page.mouse.move(*on_screen(page, TRUE[2]))
        expect(page.locator("#magnifier")).to_be_visible()
        page.mouse.up()
        expect(page.locator("#labels button").first).to_contain_text(" px")
        np.testing.assert_allclose(saved("V01_1")[2], TRUE[2], atol=0.05 + rounding(page))
        moved = f"{np.linalg.norm(saved('V01_1') - TRUE - (1.2, 1.6)) / 2:.2f} px"
        expect(page.locator("#labels button").first).to_contain_text(moved)
        page.keyboard.press("e")
        expect(page.locator("#labels button").first).not_to_contain_text(moved)
        np.testing.assert_allclose(saved("V01_1"), TRUE, atol=0.5)

        page.keyboard.press("Enter")
        expect(page.locator("#clip-name")).to_have_text("V01_2")
        await_frame(page, 1)
        page.keyboard.press("c")
        click_points(page, TRUE[[2, 1, 0, 3]])
        expect(page.locator("#labels-summary")).to_contain_text("2 of 3")
        np.testing.assert_allclose(saved("V01_2"), TRUE, atol=0.1 + rounding(page))

        page.locator("#labels button").last.click()
        expect(page.locator("#clip-name")).to_have_text("V01_3")
        page.click("#accept")
        expect(page.locator("#labels button").last).to_contain_text("0.00 px")
        page.keyboard.press("Delete")
        slack = rounding(page)
        expect(page.locator("#labels-summary")).to_contain_text("2 of 3")
    assert sorted(path.stem for path in Path("redrawn").iterdir()) == ["V01_1", "V01_2"]
    assert redrawing().index == 2
    write_rows(Path("a/V01_2.txt"), path_of())
    evaluation = evaluate_dataset(DATA, "out", results=["a"], sequences=["V01_2"], first_frames="redrawn")
    assert evaluation.moves[0].distance_px == pytest.approx(2, abs=0.1 + slack)


def test_each_plane_is_redrawn_on_its_own_frame_and_edits_can_be_undone():
    planes = mpot_with_a_latecomer(DATA / "test" / "lib1-4")
    first, late = planes[1][0].reshape(4, 2), planes[7][2].reshape(4, 2)
    with serving(redrawing()) as client:
        client.post("key", plane="lib1-4, plane 1", frame=1, points=first + np.array([3, 4]))
        assert client.post("label", index=1)["clip"]["first"] == 3
        assert "no longer the open label" in client.post("key", plane="lib1-4, plane 1", frame=1, points=first)["error"]
        assert "crossed" in client.post("key", plane="lib1-4, plane 7", frame=3, points=late[[0, 2, 1, 3]])["error"]
        assert "no label 2" in client.post("label", index=2)["error"]
        client.post("key", plane="lib1-4, plane 7", frame=3, points=late + np.array([0, 1]))
        assert [move.distance_px for move in redrawing().moves().values()] == pytest.approx([5, 1], abs=1e-3)
        client.post("undo")
        assert (client.post("undo")["clip"]["number"], list(Path("redrawn").iterdir())) == (0, [])
        assert [label["moved"] for label in client.post("redo")["redraw"]["labels"]] == [pytest.approx(5), None]
        assert client.send("/api/state", headers={"X-Token": None}).status == 403


def test_redrawing_never_writes_over_the_benchmarks_labels():
    planartrack(DATA, "Seq_00001", path_of()[:1], images=poster_frames()[:1])
    with pytest.raises(OutputError, match="another input"):
        redrawing("data/annos")


def test_the_command_serves_the_page_and_ends_with_how_far_labels_moved():
    pot(DATA, "V01_1", path_of(), images=poster_frames()[:1])
    command = [sys.executable, "-m", "planetrack", "eval", "data", "--redraw", "redrawn", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            Client(server.stdout.readline().split()[1]).post(
                "key", plane="V01_1", frame=1, points=TRUE + np.array([3, 4])
            )
        finally:
            server.send_signal(signal.SIGTERM)
        assert "1 of 1 first-frame labels redrawn. They moved by a mean of 5.00 px" in server.stdout.read()
    assert server.returncode == 0
