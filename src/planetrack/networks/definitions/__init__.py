"""The networks in PyTorch, for inference only, reading the checkpoints that Hugging Face hosts.

The architectures are Meta's SAM 2.1 and DINOv2. The names and shapes of the weights follow the layout of Hugging Face's
`transformers` (Apache-2.0): `Sam2VideoModel` and `Dinov2WithRegistersModel`.

A GPU runs these definitions directly; the CPU runs an export of them, which `scripts/export_graphs.py` must make again
after any change here. The tests hold them to the outputs of the `transformers` models.
"""

from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor

from planetrack.networks.definitions.dino import Dino
from planetrack.networks.definitions.layers import Definition
from planetrack.networks.definitions.sam import Sam
from planetrack.networks.files import DINO, SAM, WEIGHTS_FILE, model_type, read_settings
from planetrack.networks.positions import position_tables

DEFINITIONS: dict[str, type[Definition]] = {SAM: Sam, DINO: Dino}


def build(folder: Path, size: int, device: str) -> Definition:
    """The network stored in a folder, for square inputs of `size` px."""
    definition = DEFINITIONS[model_type(folder)](read_tensors(folder, size), read_settings(folder), size)
    for name, tensor in definition.weights.tensors.items():
        definition.weights[name] = tensor.contiguous().to(device)
    return definition


def read_tensors(folder: Path, size: int) -> dict[str, Tensor]:
    """What a definition starts from: the weights that it uses, and the tables of positions."""
    used = DEFINITIONS[model_type(folder)].used
    with safe_open(folder / WEIGHTS_FILE, "pt") as file:
        weights = {name: file.get_tensor(name).float() for name in file.keys() if name.startswith(used)}  # noqa: SIM118
    return weights | {name: torch.from_numpy(table) for name, table in position_tables(size).items()}
