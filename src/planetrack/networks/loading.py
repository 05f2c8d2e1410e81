"""Getting a network: checked before the long work, loaded once in a process, and shared."""

import threading
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np

from planetrack.networks.devices import check_device, resolve_device
from planetrack.networks.files import DINO, SAM, has_graphs, model_folder
from planetrack.support.errors import ModelError
from planetrack.support.extras import require_extra
from planetrack.support.options import Options

_loading = threading.Lock()


class Network(Protocol):
    def run(self, graph: str, **inputs: np.ndarray) -> list[np.ndarray]:
        """Run one of the methods of the network's definition. Any thread may call this at any time."""


def check_networks(options: Options) -> None:
    """Fail now if the device or a model cannot be had. This downloads what is missing, and loads nothing."""
    check_device(options.device)
    _runnable_folder(options.sam_model, SAM)
    _runnable_folder(options.dino_model, DINO)


def load_network(model: str, kind: str, size: int, device: str) -> Network:
    """The process's one copy of a model, for square inputs of `size` px."""
    with _loading:
        return _load(model, kind, size, resolve_device(device))


@cache
def _load(model: str, kind: str, size: int, device: str) -> Network:
    folder = _runnable_folder(model, kind)
    if device == "cpu" and has_graphs(folder):
        from planetrack.networks.onnx_runtime import OnnxNetwork

        return OnnxNetwork(folder, size)
    from planetrack.networks.torch_runtime import TorchNetwork

    return TorchNetwork(folder, size, device)


def _runnable_folder(model: str, kind: str) -> Path:
    folder = model_folder(model, kind)
    if not has_graphs(folder):
        require_extra("torch", f"the model {model!r} is not built like the default one, so it", ModelError)
    return folder
