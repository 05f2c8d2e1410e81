"""Moving an ONNX graph's large matrix products to 8-bit integers, which a CPU multiplies twice as fast."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

RUNTIME_DOMAIN = "com.microsoft"
# Weights keep to 7 bits, because AVX2 sums pairs of products in 16 bits, which 8 would overflow.
WEIGHT_LIMIT = 63
# Narrower layers gain little, and are the ones nearest to the pixels.
MIN_CHANNELS = 128


def quantise(model: onnx.ModelProto) -> None:
    """Give each wide linear layer integer weights, scaled by output channel. Its input is scaled as it runs."""
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    for node in graph.node:
        tensor = constants.get(node.input[1]) if node.op_type == "MatMul" else None
        if tensor is None or len(tensor.dims) != 2 or min(tensor.dims) < MIN_CHANNELS:
            continue
        weights = numpy_helper.to_array(tensor)
        scales = np.abs(weights).max(0).clip(1e-12) / WEIGHT_LIMIT
        names = [f"{node.output[0]}_weights", f"{node.output[0]}_scales"]
        graph.initializer.extend(
            map(numpy_helper.from_array, (np.round(weights / scales).astype(np.int8), scales), names)
        )
        node.op_type, node.domain = "DynamicQuantizeMatMul", RUNTIME_DOMAIN
        node.input[1:] = names
    model.opset_import.append(helper.make_opsetid(RUNTIME_DOMAIN, 1))
    _drop_unused_constants(graph)


def _drop_unused_constants(graph: onnx.GraphProto) -> None:
    used = {name for node in graph.node for name in node.input}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used:
            del graph.initializer[index]
    for index in reversed(range(len(graph.node))):
        if graph.node[index].op_type == "Constant" and graph.node[index].output[0] not in used:
            del graph.node[index]
