"""The manual: its examples run, its commands parse, and its generated pages are current."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from urllib.request import urlopen

import pytest

import planetrack
from planetrack.cli import demo, main, parse_arguments

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
RUN = [
    ROOT / "README.md",
    *(DOCS / f"{name}.md" for name in ("tutorial", "when-a-track-fails", "library", "methods")),
    *sorted(DOCS.glob("jobs/*.md")),
]
# `.ci/run install` runs these for real. Here the `samples` fixture runs the demo once, without its render.
INSTALLING = ("python3 -m venv", "pip install", "planetrack demo")
# Renders are the slow part, so one that names no range is cut to this.
SHORT_RANGE = ("--range", "0-2")
QUAD = "271,128,679,150,666,369,267,369"


def blocks_of(page: Path) -> list[tuple[str, str, str]]:
    """Each fenced block's language, file name if it has one, and text."""
    return re.findall(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands_in(block: str) -> Iterator[list[str]]:
    lines = block.replace("\\\n", "").splitlines()
    return filter(None, (shlex.split(re.sub(r"(^| )#.*", "", line)) for line in lines))


def page_name(page: Path) -> str:
    return page.stem


@pytest.fixture(scope="module")
def samples(tmp_path_factory) -> Path:
    """A folder as the tutorial leaves it."""
    folder = tmp_path_factory.mktemp("samples")
    made = folder / "planetrack-demo"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(demo, "render_to_file", lambda *_: None)
        assert main(["demo", "-o", str(made)]) == 0
    shutil.copy(made / "demo-clip.mp4", folder / "shot.mp4")
    shutil.copy(made / "demo-card.png", folder / "advert.png")
    planetrack.Track.load(made / "demo-track.json", footage=folder / "shot.mp4").save(folder / "track.json")
    return folder


def run_command(words: list[str]) -> None:
    if " ".join(words).startswith(INSTALLING):
        return
    if words[0] != "planetrack":
        subprocess.run([sys.executable if word == "python" else word for word in words], check=True)
    elif words[1] == "ui":
        check_page_is_served(words)
    else:
        short = words[1] == "render" and words[2] != "plot" and "--range" not in words
        assert main([*words[1:], *SHORT_RANGE * short]) == 0, words
        for flag, name in pairwise(words):
            if flag in ("-o", "--preview"):
                check_output(name)


def check_page_is_served(words: list[str]) -> None:
    with subprocess.Popen([sys.executable, "-m", *words, "--no-browser"], stdout=subprocess.PIPE, text=True) as server:
        try:
            with urlopen(server.stdout.readline().split()[1]) as page:
                assert b"<title>planetrack" in page.read()
        finally:
            server.terminate()


def check_output(name: str) -> None:
    path = Path(name)
    written = list(path.parent.glob(f"{path.stem.replace('.####', '')}*{path.suffix}"))
    assert written, name
    assert all(each.stat().st_size for each in written), name
    if path.suffix == ".json":
        for track in planetrack.load_tracks(path):
            assert track.count(planetrack.Status.TRACKED) > len(track) / 2, name


@pytest.mark.parametrize("page", RUN, ids=page_name)
def test_examples_run_in_order(page, samples, tmp_path, monkeypatch, capsys):
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    for name in ("docs", "benchmarks"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    assert blocks_of(page)
    for language, title, text in blocks_of(page):
        if title:
            Path(title).write_text(text)
        elif language == "python":
            capsys.readouterr()
            exec(compile(text, page.name, "exec"), names)
            assert bool(capsys.readouterr().out) == ("print(" in text)
        elif language == "sh":
            for words in commands_in(text):
                run_command(words)


@pytest.mark.parametrize("page", sorted({*DOCS.glob("*.md"), *ROOT.glob("*.md")} - {*RUN}), ids=page_name)
def test_commands_on_other_pages_parse(page):
    """These name footage that we do not have. A synopsis, with its [options], is left out."""
    for language, _, text in blocks_of(page):
        for words in commands_in(text.replace("QUAD", QUAD)) if language == "sh" else ():
            if words[0] == "planetrack" and not any(word.startswith("[") for word in words):
                assert parse_arguments(words[1:]).command == words[1]


def test_the_references_are_current():
    for path, text in runpy.run_path(str(DOCS / "tools/reference.py"))["pages"]().items():
        assert path.read_text("utf-8") == text, "run: python docs/tools/reference.py"
