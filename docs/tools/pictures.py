"""Remake docs/images/ from our own generated clips: python docs/tools/pictures.py DEMO_FOLDER [NAME ...]

DEMO_FOLDER is what `planetrack demo` wrote. The screenshots need the `dev` extra, and Chromium on the PATH.
"""

import runpy
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

import planetrack
from planetrack.demo.scene import Scene

TOOLS = Path(__file__).resolve().parent
IMAGES = TOOLS.with_name("images")
GREEN, RED, BLUE, WHITE = (70, 230, 110), (255, 80, 70), (70, 140, 255), (255, 255, 255)
PATIENCE_MS = 300_000


def save(name: str, *images: np.ndarray) -> None:
    """Side by side."""
    Image.fromarray(np.hstack(images)).save(IMAGES / f"{name}.webp", quality=80, method=6)


def frame_of(path: str, number: int) -> np.ndarray:
    with planetrack.Footage(path) as footage:
        return footage.frame(number).image.copy()


def demo_track() -> planetrack.Track:
    return planetrack.Track.load("demo/demo-track.json")


def animation() -> None:
    def panel(image: np.ndarray) -> np.ndarray:
        return cv2.resize(image[30:520, 112:847], (390, 260), interpolation=cv2.INTER_AREA)

    with planetrack.open_render(demo_track(), "overlay") as overlay:
        pairs = ((overlay.preview(at), frame_of("demo/demo-insert.mp4", at)) for at in range(0, 84, 2))
        first, *rest = (Image.fromarray(np.hstack([panel(each) for each in pair])) for pair in pairs)
    first.save(IMAGES / "demo.webp", save_all=True, append_images=rest, duration=66, quality=50, method=6)


def screen() -> None:
    save("replace", *(frame_of(f"demo/demo-{name}.mp4", 48)[40:, 180:820] for name in ("clip", "insert")))
    planetrack.render_track(demo_track(), "plot", IMAGES / "plot.png")


def van() -> None:
    runpy.run_path(str(TOOLS / "van.py"), run_name="__main__")
    quads = {
        "back": [145, 23, 430, 26, 429, 288, 145, 290],
        "plate": [233, 248, 344, 248, 344, 276, 233, 276],
        "sign": [457, 96, 570, 97, 570, 134, 457, 134],
    }
    back, *private = planetrack.track_planes("van.mp4", [planetrack.Plane(quads[name], name=name) for name in quads])
    back = planetrack.with_shape(back, "logo", 0, [(216, 146), (354, 146), (354, 198), (216, 198)])
    save("remove", frame_of("van.mp4", 25), planetrack.preview_frame(back, "remove", 25, shape="logo"))
    save("blur", frame_of("van.mp4", 25), planetrack.preview_frame(private, "blur", 25))


def pose() -> None:
    matrix, quad = np.array([[816, 0, 479.5], [0, 816, 269.5], [0, 0, 1]]), [729, 105, 858, 113, 843, 298, 716, 296]
    track = planetrack.track("shot.mp4", quad, frames=(0, 110), lens=(matrix, np.zeros(5)), plane_size=(0.3, 0.4))
    images = []
    for result in track.at(0), track.at(110):
        image = frame_of("shot.mp4", result.frame)[..., ::-1].copy()  # OpenCV colours the axes for BGR.
        cv2.drawFrameAxes(image, matrix, None, result.pose.rvec, result.pose.translation, 0.25, 4)
        images.append(cv2.resize(image[..., ::-1], (640, 360), interpolation=cv2.INTER_AREA))
    save("pose", *images)


def method() -> None:
    def panel(scene: Scene, last: int) -> np.ndarray:
        scene.write(Path("scene.mp4"))
        found = []
        track = planetrack.track(
            "scene.mp4", scene.quad(0), frames=(0, last), mode="causal", progress=lambda at: found.append(at.support())
        )
        image, support = cv2.convertScaleAbs(scene.image(last), alpha=0.7), found[-1]
        cv2.polylines(image, [np.int32(track.at(last).corners * 16)], True, WHITE, 1, cv2.LINE_AA, 4)
        agrees = support.agreement > 0.5
        for points, colour in (
            (support.landmarks[~agrees], RED),
            (support.landmarks[agrees], GREEN),
            (support.edges, BLUE),
        ):
            for point in np.int32(points * 16).tolist():
                cv2.circle(image, point, 44, colour, -1, cv2.LINE_AA, 4)
        return image[40:480, 150:810]

    details = {"frames": 60, "size": (960, 540), "covered": (10, 50)}
    save("method", panel(Scene("poster", **details), 27), panel(Scene("screen", cover="board", **details), 19))


def web_page() -> None:
    command = [sys.executable, "-m", "planetrack", "ui", "shot.mp4", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
            page = browser.new_page(viewport={"width": 1200, "height": 750})
            page.set_default_timeout(PATIENCE_MS)
            expect.set_options(timeout=PATIENCE_MS)
            page.goto(server.stdout.readline().split()[1])
            follow_the_tutorial(page)
        finally:
            server.terminate()


def follow_the_tutorial(page: Page) -> None:
    def on_screen(x: float, y: float) -> list[float]:
        return page.evaluate("async (point) => (await import('./view.js')).toScreen(point)", [x, y])

    def shoot(name: str) -> None:
        page.wait_for_timeout(2000)  # For the picture to be drawn.
        page.screenshot(path="screenshot.png")
        save(name, np.asarray(Image.open("screenshot.png").convert("RGB")))

    def press(name: str) -> None:
        page.get_by_role("button", name=name, exact=True).click()

    page.locator("#picture[data-exact=true]").wait_for()
    for corner in (272, 129), (678, 151), (665, 368):
        page.mouse.click(*on_screen(*corner))
    page.mouse.move(*on_screen(268, 368))
    shoot("tutorial-corners")
    page.mouse.click(*on_screen(268, 368))
    with page.expect_response("**/snap"):
        press("Snap to edges")
    press("Track")
    expect(page.locator("#summary")).to_contain_text("tracked")
    press("Next doubtful")
    shoot("tutorial-track")
    page.fill("#frame", "40")
    page.keyboard.press("Enter")
    press("Grip")
    shoot("ui")
    press("Grip")
    press("Composite")
    page.locator("#files-list").get_by_text("advert.png").click()
    expect(page.locator("#badge")).to_contain_text("The real composite")
    shoot("tutorial-composite")


if __name__ == "__main__":
    makers = {each.__name__: each for each in (animation, screen, van, pose, method, web_page)}
    demo = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(demo, "demo")
        shutil.copy("demo/demo-clip.mp4", "shot.mp4")
        shutil.copy("demo/demo-card.png", "advert.png")
        for name in sys.argv[2:] or makers:
            makers[name]()
