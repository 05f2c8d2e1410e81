"""Exporting a network's graphs to ONNX: `python -m planetrack.networks.export MODEL_FOLDER SIZE OUTPUT_FOLDER`.

It is a program of its own so that the process that tracks never holds PyTorch in memory.
"""

import io
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import onnx
import torch
from torch import Tensor

from planetrack.networks.definitions import build
from planetrack.networks.definitions.layers import Graph
from planetrack.networks.quantise import quantise

OPSET = 20  # The first with GELU as one operator.


class _Module(torch.nn.Module):
    def __init__(self, method: Callable[..., tuple[Tensor, ...]]) -> None:
        super().__init__()
        self.method = method

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self.method(*inputs)


def export(folder: Path, size: int, output: Path) -> None:
    definition = build(folder, size, "cpu")
    for name, graph in definition.graphs().items():
        model = _trace(getattr(definition, name), graph)
        if graph.quantised:
            quantise(model, scores=graph.quantised_scores)
        onnx.save(model, output / f"{name}.onnx")


def _trace(method: Callable[..., tuple[Tensor, ...]], graph: Graph) -> onnx.ModelProto:
    buffer = io.BytesIO()
    # The tracing exporter is several times quicker than its successor. It warns of that successor, and of every
    # size that the definitions fix on purpose.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            _Module(method),
            tuple(graph.inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(graph.inputs),
            dynamic_axes={name: {0: f"{name}_count"} for name in graph.varying},
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())


if __name__ == "__main__":
    export(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
