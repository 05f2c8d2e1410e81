import os
import shutil
from collections.abc import Iterator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import pytest
from hypothesis import settings

import planetrack
from planetrack.cli import main
from planetrack.demo.scene import Scene
from planetrack.support.extras import has_extra

if TYPE_CHECKING:
    from loopback_ray import LoopbackRay

pytest_plugins = ["browsing"]
settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")

# The reasons to skip that CI accepts, as it cannot install what they lack.
EXCUSES = ("needs a CUDA device", "the benchmark kit is not at hand")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not has_extra("torch"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("torch")])
        items[:] = [item for item in items if not item.get_closest_marker("torch")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, a test or a module that is skipped fails."""
    report = yield
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[-1]
        if not reason.endswith(EXCUSES):
            report.outcome, report.longrepr = "failed", f"CI must run this test. {reason}"
    return report


pytest_make_collect_report = pytest_runtest_makereport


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
    return planetrack.track(poster_movie, poster.quad(0))


@pytest.fixture
def workdir(poster_movie: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """The current folder, holding the poster's clip as `shot.mp4`."""
    shutil.copy(poster_movie, tmp_path / "shot.mp4")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(workdir, capsys):
    """Run a command line, and give its exit code and what it wrote to standard output and standard error."""

    def run(line):
        try:
            code = main(line.split())
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def ray_cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator["LoopbackRay"]:
    """A real cluster with two CPUs, in a network namespace. Its workers can import the modules in `helpers`.

    Only a child process can reach it:
    `subprocess.run(ray_cluster.inside(sys.executable, "-m", "planetrack", ..., "--ray", ray_cluster.address))`.
    """
    loopback_ray = pytest.importorskip("loopback_ray", reason="the test cluster runs on Linux only")
    if not (find_spec("ray") and loopback_ray.can_isolate()):
        pytest.skip("Ray is not installed, or a network namespace cannot be made")
    environment = {
        "PYTHONPATH": f"{Path(__file__).with_name('helpers')}:{Path(planetrack.__file__).parents[1]}",
        "PLANETRACK_CACHE": str(tmp_path_factory.mktemp("cache")),
    }
    with closing(loopback_ray.LoopbackRay(2, environment)) as cluster:
        yield cluster
