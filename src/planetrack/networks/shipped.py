"""The ONNX graphs that ship with planetrack. They hold no weights: those are read from the model's own file.

Each kind of network has an archive, written by `scripts/export_graphs.py`. It holds `SIZE/GRAPH.onnx` for each size
of input, and a manifest: the `architecture` that the graphs fit, and the `weights` that each graph reads.
"""

import json
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from planetrack.networks.files import architecture, model_type

MANIFEST = "manifest.json"


def archive_path(kind: str) -> Path:
    return Path(__file__).with_name("graphs") / f"{kind}.zip"


def graph_member(size: int, graph: str) -> str:
    return f"{size}/{graph}.onnx"


def read_graph(kind: str, size: int, graph: str) -> tuple[bytes, list[str]]:
    """A serialised graph, and the names of the weights and tables of positions that it needs."""
    return _read(kind, graph_member(size, graph)), _manifest(kind)["weights"][graph]


def has_graphs(folder: Path) -> bool:
    """Whether the graphs fit this model, as they do the default one and any that is fine-tuned from it."""
    return architecture(folder) == _manifest(model_type(folder))["architecture"]


def _manifest(kind: str) -> dict[str, Any]:
    return json.loads(_read(kind, MANIFEST))


def _read(kind: str, member: str) -> bytes:
    with ZipFile(archive_path(kind)) as archive:
        return archive.read(member)
