import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import planetrack
from planetrack.demo.scene import Scene

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def checkpoints(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Path:
    """Where this test's unfinished runs are kept, in place of the user's cache."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("planetrack.shot.checkpoint.cache_folder", lambda: folder)
    return folder / "resume"


@pytest.fixture(scope="session")
def poster() -> Scene:
    """A short, easy shot that every method can hold."""
    return Scene("poster", frames=6, size=(480, 270))


@pytest.fixture(scope="session")
def poster_movie(poster: Scene, tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("poster") / "poster.mp4"
    poster.write(path)
    return path


@pytest.fixture(scope="session")
def poster_track(poster: Scene, poster_movie: Path) -> planetrack.Track:
    return planetrack.track(poster_movie, poster.quad(0), method="woft")


@pytest.fixture
def workdir(poster_movie: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """The current folder, holding the poster's clip as `shot.mp4`."""
    shutil.copy(poster_movie, tmp_path / "shot.mp4")
    monkeypatch.chdir(tmp_path)
    return tmp_path
