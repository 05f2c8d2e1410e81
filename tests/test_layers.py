import ast
from pathlib import Path

import pytest

import planetrack

# Each may import only from itself and from those before it.
LAYERS = [
    *("support", "geometry", "footage", "networks", "measure", "detect", "trackers", "shot", "export", "render"),
    *("demo", "workers", "evaluate", "batch", "ui", "cli"),
]
PACKAGE = Path(planetrack.__file__).parent
PARTS = sorted(path for path in PACKAGE.iterdir() if not path.name.startswith("_") and path.is_dir())


def layers_imported_by(file: Path) -> set[str]:
    names = []
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file} has a relative import"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("planetrack.")} - {"__version__"}


@pytest.mark.parametrize("part", PARTS, ids=lambda part: part.stem)
def test_imports_run_one_way(part):
    allowed = set(LAYERS[: LAYERS.index(part.stem) + 1])
    for file in part.rglob("*.py"):
        assert layers_imported_by(file) <= allowed, file
