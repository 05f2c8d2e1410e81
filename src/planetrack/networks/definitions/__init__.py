"""The networks in PyTorch, for inference only, reading the checkpoints that Hugging Face hosts.

A GPU runs these definitions directly; the CPU runs an export of them. The tests hold them to the outputs of the
`transformers` models.
"""

from pathlib import Path

from planetrack.networks.definitions.dino import Dino
from planetrack.networks.definitions.layers import Definition
from planetrack.networks.definitions.sam import Sam
from planetrack.networks.files import DINO, SAM, model_type

DEFINITIONS: dict[str, type[Definition]] = {SAM: Sam, DINO: Dino}


def build(folder: Path, size: int, device: str) -> Definition:
    """The network stored in a folder, for square inputs of `size` px."""
    return DEFINITIONS[model_type(folder)](folder, size, device)
