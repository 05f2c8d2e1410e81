"""Finding a model's files: in the user's folder, in the Hugging Face cache, or by downloading them."""

import json
import logging
import re
from pathlib import Path
from typing import Any

from planetrack.errors import ModelError

log = logging.getLogger(__name__)

# Kinds of network, as the `model_type` of their config.
SAM = "sam2_video"
DINO = "dinov2_with_registers"
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def model_folder(model: str, kind: str) -> Path:
    """The folder that holds a model of this kind, named by its folder or as `owner/name` on Hugging Face."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        if not HUB_NAME.fullmatch(model):
            raise ModelError(f"the model {model!r} is neither a folder nor a Hugging Face name such as owner/name")
        folder = _cached(model) or _download(model)
    if model_type(folder) != kind:
        raise ModelError(f"the model {model!r} is of type {model_type(folder)!r}, where {kind!r} is needed")
    _check_weights(folder / WEIGHTS_FILE)
    return folder.resolve()


def read_config(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / CONFIG_FILE).read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise ModelError(f"the model folder {folder} has no readable {CONFIG_FILE}") from error


def model_type(folder: Path) -> str:
    return str(read_config(folder).get("model_type"))


def _check_weights(path: Path) -> None:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "np"):  # Reads the header alone, and holds it against the file's length.
            pass
    except (OSError, SafetensorError) as error:
        raise ModelError(f"the weights {path} are missing or damaged") from error


def _cached(name: str) -> Path | None:
    # The cache's layout is read directly: importing the hub's own look-up takes a fifth of a second.
    from huggingface_hub.constants import HF_HUB_CACHE

    repository = Path(HF_HUB_CACHE) / f"models--{name.replace('/', '--')}"
    try:
        folder = repository / "snapshots" / (repository / "refs" / "main").read_text().strip()
        return folder if (folder / CONFIG_FILE).is_file() and (folder / WEIGHTS_FILE).is_file() else None
    except (OSError, ValueError):
        return None


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    log.info("downloading %s (once)", name)
    try:
        hf_hub_download(name, CONFIG_FILE)
        return Path(hf_hub_download(name, WEIGHTS_FILE)).parent
    except Exception as error:  # The hub, its HTTP client and its storage client share no base class.
        raise ModelError(
            f"cannot download the model {name!r} ({type(error).__name__}): "
            "check the name and the connection, or name a folder that holds it"
        ) from error
