"""Running a network through PyTorch: the path for GPUs, and for models that the shipped graphs do not fit."""

from pathlib import Path

import numpy as np
import torch

from planetrack.networks.definitions import build
from planetrack.support.errors import ModelError


class TorchNetwork:
    def __init__(self, folder: Path, size: int, device: str) -> None:
        self._device = device
        self._definition = build(folder, size, device)

    def run(self, graph: str, **inputs: np.ndarray) -> list[np.ndarray]:
        # Autocast keeps norms and sums in single precision. MPS, where half precision is untried, goes without.
        half = self._device.startswith("cuda")
        try:
            with torch.inference_mode(), torch.autocast("cuda", torch.float16, enabled=half):
                tensors = {name: torch.tensor(array, device=self._device) for name, array in inputs.items()}
                return [output.float().cpu().numpy() for output in getattr(self._definition, graph)(**tensors)]
        except torch.cuda.OutOfMemoryError as error:
            raise ModelError(f"{self._device} is out of memory: use a smaller mask size, or the cpu device") from error
