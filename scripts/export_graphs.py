"""Write the ONNX graphs that ship in the package. Run it after any change to `planetrack.networks.definitions`.

    python scripts/export_graphs.py

It traces each graph of the default models at each size of input, and needs the `dev-torch` extra. The trace
starts from the checkpoint's own tensors, which are then left out, so the graphs hold no weights.
"""

import io
import json
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import onnx
import torch
from torch import Tensor
from tqdm import tqdm

from planetrack.networks.definitions import DEFINITIONS, build, read_tensors
from planetrack.networks.definitions.layers import Graph
from planetrack.networks.files import (
    DINO,
    MANIFEST,
    SAM,
    architecture,
    archive_path,
    graph_member,
    model_folder,
    model_type,
    read_settings,
)
from planetrack.support.options import MASK_SIZES_PX, Options
from planetrack.support.outputs import atomic_output
from planetrack.trackers.sam_h.appearance import CROP_SIZE_PX

OPSET = 20  # The first with GELU as one operator.


class Method(torch.nn.Module):
    """One method of a definition, as a function of its own arguments and then of the checkpoint's tensors."""

    def __init__(self, folder: Path, size: int, name: str, tensor_names: list[str]) -> None:
        super().__init__()
        self.folder, self.size, self.name, self.tensor_names = folder, size, name, tensor_names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        count = len(inputs) - len(self.tensor_names)
        checkpoint = dict(zip(self.tensor_names, inputs[count:], strict=True))
        definition = DEFINITIONS[model_type(self.folder)](checkpoint, read_settings(self.folder), self.size)
        return getattr(definition, self.name)(*inputs[:count])


def write_archive(folder: Path, sizes: Iterable[int], path: Path) -> None:
    members, weights = {}, {}
    for size in tqdm(sizes, model_type(folder), disable=None):
        checkpoint = read_tensors(folder, size)
        for name, graph in build(folder, size, "cpu").graphs().items():
            model = trace(Method(folder, size, name, list(checkpoint)), graph, checkpoint)
            weights[name] = leave_out_weights(model.graph, checkpoint)
            compact(model.graph)
            members[graph_member(size, name)] = model.SerializeToString()
    members[MANIFEST] = json.dumps({"architecture": architecture(folder), "weights": weights}).encode()
    with atomic_output(path) as draft, ZipFile(draft, "w") as archive:
        for member, content in members.items():
            archive.writestr(ZipInfo(member), content, ZIP_DEFLATED, 9)  # Undated, so that a rerun changes nothing.


def trace(method: Method, graph: Graph, checkpoint: dict[str, Tensor]) -> onnx.ModelProto:
    inputs, buffer = graph.inputs | checkpoint, io.BytesIO()
    torch.onnx.register_custom_op_symbolic("aten::_upsample_bicubic2d_aa", antialiased_bicubic, OPSET)
    # The tracing exporter is several times quicker than its successor. It warns of that successor, and of every
    # size that the definitions fix on purpose.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            method,
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            dynamic_axes={name: {0: f"{name}_count"} for name in graph.varying},
            opset_version=OPSET,
            do_constant_folding=False,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())


def antialiased_bicubic(graph: Any, image: Any, size: Any, *_: Any) -> Any:
    """The one operator of the definitions that the exporter lacks."""
    unused = graph.op("Constant", value_t=torch.empty(0))
    cubic = {"mode_s": "cubic", "cubic_coeff_a_f": -0.5, "antialias_i": 1, "exclude_outside_i": 1}
    leading = graph.op("Shape", image, end_i=2)
    return graph.op("Resize", image, unused, unused, graph.op("Concat", leading, size, axis_i=0), **cubic)


def leave_out_weights(graph: onnx.GraphProto, checkpoint: dict[str, Tensor]) -> list[str]:
    """Turn the inputs that are weights into constants whose values are stored elsewhere. Returns their names."""
    weights = [value for value in graph.input if value.name in checkpoint]
    for value in weights:
        tensor = graph.initializer.add(name=value.name, dims=checkpoint[value.name].shape)
        tensor.data_type, tensor.data_location = onnx.TensorProto.FLOAT, onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="checkpoint")
        graph.input.remove(value)
    return [value.name for value in weights]


def compact(graph: onnx.GraphProto) -> None:
    """Keep one copy of each constant, and number the inner values in place of their long names."""
    kept = {"", *(value.name for value in (*graph.output, *graph.initializer))}
    names: dict[str, str] = {}
    constants: dict[bytes, str] = {}
    nodes = []
    for node in graph.node:
        if node.op_type == "Constant":
            value = node.attribute[0].SerializeToString()
            if value in constants:
                names[node.output[0]] = constants[value]
                continue
            constants[value] = f"v{len(names)}"
        for name in node.output:
            if name not in kept:
                names[name] = f"v{len(names)}"
        node.ClearField("name")
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
        nodes.append(node)
    graph.CopyFrom(onnx.helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))


if __name__ == "__main__":
    write_archive(model_folder(Options.dino_model, DINO), [CROP_SIZE_PX], archive_path(DINO))
    write_archive(model_folder(Options.sam_model, SAM), MASK_SIZES_PX, archive_path(SAM))
