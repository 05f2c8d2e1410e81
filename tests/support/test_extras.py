"""What a plain install, with none of the extras, can do and what it says of the rest."""

import subprocess
import sys
from pathlib import Path

import pytest

from planetrack.support.extras import EXTRAS

TRAINING = Path(__file__).parents[2] / "training"
# These come with an extra, or with the tools for development.
OPTIONAL = [*(module for modules in EXTRAS.values() for module in modules), "onnx", "ray", "transformers"]
NEED_AN_EXTRA = (
    "planetrack.demo.rooms",
    "planetrack.evaluate.plots",
    "planetrack.networks.definitions",
    "planetrack.networks.torch_runtime",
)


def without_extras(code):
    program = f"import sys; sys.modules.update(dict.fromkeys({OPTIONAL}))\n{code}"
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)


def test_every_other_module_imports():
    done = without_extras(f"""
import importlib, pathlib, planetrack
package = pathlib.Path(planetrack.__file__).parent
for file in package.rglob("[!_]*.py"):
    name = ".".join(file.relative_to(package.parent).with_suffix("").parts)
    if not name.startswith({NEED_AN_EXTRA}):
        importlib.import_module(name)
""")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("line", "extra"),
    [
        ("eval . -o out", "eval"),
        ("demo --device cuda -o out", "torch"),
        ("render matte track.json --device cuda -o out.mov", "torch"),
        ("track shot.mp4 --quad 136,64,340,75,333,184,134,184 --method woftsam --device cuda -o out.csv", "torch"),
    ],
)
def test_a_command_names_its_extra_before_any_work(line, extra, workdir, poster_track):
    poster_track.save("track.json")
    done = without_extras(f"from planetrack.cli import main; sys.exit(main({line.split()}))")
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
    assert f'pip install ".[{extra}]"' in done.stderr and not list(workdir.glob("out*"))


def test_training_names_its_extra():
    done = without_extras(f"sys.path.insert(0, {str(TRAINING)!r}); import train")
    assert done.stderr == 'training needs the torch extra: run pip install ".[torch]" in a clone of planetrack\n'
