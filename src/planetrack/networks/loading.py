"""Getting a network: checked before the long work, loaded once in a process, and shared."""

import logging
import threading
from functools import cache
from typing import Protocol

import numpy as np

from planetrack.networks.devices import resolve_device
from planetrack.networks.files import DINO, SAM, model_folder
from planetrack.networks.onnx_cache import ExportError, exported
from planetrack.options import Options

log = logging.getLogger(__name__)

_loading = threading.Lock()


class Network(Protocol):
    def run(self, graph: str, **inputs: np.ndarray) -> list[np.ndarray]:
        """Run one of the methods of the network's definition. Any thread may call this at any time."""


def check_networks(options: Options, *, dino: bool = True) -> None:
    """Fail now if the device or a model cannot be had. This downloads what is missing, and loads nothing."""
    if options.device != "auto":
        resolve_device(options.device)
    model_folder(options.sam_model, SAM)
    if dino:
        model_folder(options.dino_model, DINO)


def load_network(model: str, kind: str, size: int, device: str) -> Network:
    """The process's one copy of a model, for square inputs of `size` px."""
    with _loading:
        return _load(model, kind, size, resolve_device(device))


@cache
def _load(model: str, kind: str, size: int, device: str) -> Network:
    folder = model_folder(model, kind)
    if device == "cpu":
        from planetrack.networks.onnx_runtime import OnnxNetwork

        try:
            return OnnxNetwork(exported(folder, size))
        except ExportError as error:
            log.warning("running a network through PyTorch, which is slower, as it could not be exported: %s", error)
    from planetrack.networks.torch_runtime import TorchNetwork

    return TorchNetwork(folder, size, device)
