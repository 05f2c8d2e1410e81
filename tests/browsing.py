"""Real Chromium: the fixtures that `conftest.py` offers, and ways to work the page."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright
from programs import program

PATIENCE_MS = 120_000
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = "<img src=x onerror=document.title='run'>"


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def ratio():
    return 1


@pytest.fixture
def page(browser, ratio):
    """It fails the test if a script throws, or if anything is asked of another host."""
    faults = []
    settings = {"viewport": {"width": 1101, "height": 761}, "permissions": ["clipboard-read", "clipboard-write"]}
    with browser.new_context(device_scale_factor=ratio, **settings) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda each: re.match(r"http://127\.0\.0\.1:|data:", each.url) or faults.append(each.url))
        yield page
    assert not faults


def on_screen(page, point):
    return page.evaluate("async (point) => (await import('./view.js')).toScreen(point)", list(map(float, point)))


def await_frame(page, frame):
    expect(page.locator(f'#picture[data-frame="{frame}"][data-exact="true"]')).to_be_visible()


def go_to(page, frame):
    page.fill("#frame", str(frame))
    page.keyboard.press("Enter")
    await_frame(page, frame)


def click_points(page, points):
    for point in points:
        page.mouse.click(*on_screen(page, point))
