"""A model's files: its weights, from the user's folder or Hugging Face, and the ONNX graphs that ship with planetrack.

The graphs hold no weights. Each kind of network has an archive, written by `scripts/export_graphs.py`, with
`SIZE/GRAPH.onnx` for each size of input and a manifest: the `architecture` that they fit, and each one's `weights`.
"""

import hashlib
import json
import logging
import re
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from planetrack.support.errors import ModelError

log = logging.getLogger(__name__)

# Kinds of network, as the `model_type` of their config.
SAM = "sam2_video"
DINO = "dinov2_with_registers"
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
MANIFEST = "manifest.json"
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# The commits of the default models, so that a change on the hub cannot change a result.
REVISIONS = {
    "facebook/sam2.1-hiera-tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
    "facebook/dinov2-with-registers-small": "0d9846e56b43a21fa46d7f3f5070f0506a5795a9",
}
# All that the definitions take from a config, with dots between the levels.
SETTINGS = {
    SAM: (
        "sigmoid_bias_for_mem_enc",
        "sigmoid_scale_for_mem_enc",
        "vision_config.backbone_config.blocks_per_stage",
        "vision_config.backbone_config.global_attention_blocks",
        "vision_config.backbone_config.num_attention_heads_per_stage",
        "vision_config.backbone_config.window_size_per_stage",
    ),
    DINO: ("num_attention_heads", "patch_size"),
}


def model_folder(model: str, kind: str) -> Path:
    """The folder that holds a model of this kind, named by its folder or as `owner/name` on Hugging Face."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        if not HUB_NAME.fullmatch(model):
            raise ModelError(f"the model {model!r} is neither a folder nor a Hugging Face name such as owner/name")
        folder = _cached(model) or _download(model)
    if model_type(folder) != kind:
        raise ModelError(f"the model {model!r} is of type {model_type(folder)!r}, where {kind!r} is needed")
    architecture(folder)  # Refuses a damaged config or weights.
    return folder.resolve()


def _read_config(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / CONFIG_FILE).read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise ModelError(f"the model folder {folder} has no readable {CONFIG_FILE}") from error


def model_type(folder: Path) -> str:
    return str(_read_config(folder).get("model_type"))


def read_settings(folder: Path) -> dict[str, Any]:
    """The config's `SETTINGS`, each under the last part of its name."""
    config, paths = _read_config(folder), [name.split(".") for name in SETTINGS[model_type(folder)]]
    try:
        return {path[-1]: reduce(getitem, path, config) for path in paths}
    except (KeyError, TypeError) as error:
        raise ModelError(f"the {CONFIG_FILE} in {folder} lacks a setting: {error}") from error


def architecture(folder: Path) -> str:
    """A digest of a model's settings and its tensors' shapes and types: all but the weights' values."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(folder / WEIGHTS_FILE, "np") as file:  # Reads the header, and holds it against the length.
            tensors = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
            layout = {name: (tensor.get_dtype(), tensor.get_shape()) for name, tensor in tensors.items()}
    except (OSError, SafetensorError) as error:
        raise ModelError(f"the weights {folder / WEIGHTS_FILE} are missing or damaged") from error
    return hashlib.sha256(json.dumps([read_settings(folder), layout], sort_keys=True).encode()).hexdigest()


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


def _cached(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    config, weights = (
        try_to_load_from_cache(name, file, revision=REVISIONS.get(name)) for file in (CONFIG_FILE, WEIGHTS_FILE)
    )
    return Path(weights).parent if isinstance(config, str) and isinstance(weights, str) else None


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    log.info("downloading %s (once)", name)
    try:
        hf_hub_download(name, CONFIG_FILE, revision=REVISIONS.get(name))
        return Path(hf_hub_download(name, WEIGHTS_FILE, revision=REVISIONS.get(name))).parent
    except Exception as error:  # The hub, its HTTP client and its storage client share no base class.
        raise ModelError(
            f"cannot download the model {name!r} ({type(error).__name__}): "
            "check the name and the connection, or name a folder that holds it"
        ) from error
