"""Real Chromium and Firefox: the fixtures that `conftest.py` offers, and ways to work the page."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import planetrack
from programs import program

PATIENCE_MS = 120_000
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PROGRAMS = {"chromium": ["chromium", "chromium-browser", "google-chrome"], "firefox": ["firefox-esr", "firefox"]}
MARKUP = "<img src=x onerror=document.title='run'>"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    """Firefox is the system's own, which Playwright drives over WebDriver BiDi."""
    path = program(*PROGRAMS[request.param])
    details = {"args": QUIET} if request.param == "chromium" else {"channel": "moz-firefox"}
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright[request.param].launch(executable_path=path, **details)


@pytest.fixture
def ratio():
    return 1


@pytest.fixture
def page(browser, ratio):
    """It fails the test if a script throws, or if anything is asked of another host."""
    faults = []
    settings = {"viewport": {"width": 1101, "height": 761}}
    if browser.browser_type.name == "chromium":
        settings["permissions"] = ["clipboard-read", "clipboard-write"]
    with browser.new_context(device_scale_factor=ratio, **settings) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda each: re.match(r"http://127\.0\.0\.1:|data:", each.url) or faults.append(each.url))
        yield page
    # Playwright adds a style of its own for a screenshot, which Firefox reports the page's policy to have refused.
    assert not [fault for fault in faults if "blocked an inline style" not in str(fault)]


def on_screen(page, point):
    return page.evaluate("async (point) => (await import('./view.js')).toScreen(point)", list(map(float, point)))


def rounding(page):
    """How far off a pointer may be, in the footage's pixels. Firefox's is moved by whole pixels of the window."""
    scale = page.evaluate("async () => (await import('./view.js')).view.scale")
    return 1 / scale if page.context.browser.browser_type.name == "firefox" else 0


def await_frame(page, frame):
    expect(page.locator(f'#picture[data-frame="{frame}"][data-exact="true"]')).to_be_visible()


def type_in(field, text):
    """Key by key: in Firefox, `fill` neither selects a number nor counts as a change."""
    field.click()
    field.page.keyboard.press("ControlOrMeta+a")
    field.page.keyboard.type(str(text))


def go_to(page, frame):
    page.locator("#picture[data-exact=true]").wait_for()
    type_in(page.locator("#frame"), frame)
    page.keyboard.press("Enter")
    await_frame(page, frame)


def click_points(page, points):
    for point in points:
        page.mouse.click(*on_screen(page, point))


def drag(page, start, end):
    page.mouse.move(*on_screen(page, start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, end), steps=3)
    page.mouse.up()


def await_saved(page, wanted, file="shot.track.json"):
    """The file's planes, once they satisfy `wanted` and the page has caught up with them."""
    for _ in range(PATIENCE_MS // 50):
        if Path(file).exists() and wanted(*(tracks := planetrack.load_tracks(file))):
            page.evaluate(
                "async () => (await import('./sync.js')).adopt(await (await import('./api.js')).call('state'))"
            )
            expect(page.locator("#saved")).to_contain_text("Saved in")
            return tracks
        page.wait_for_timeout(50)
    raise AssertionError(f"it was never saved: {page.inner_text('#window')}")
