"""Moving an ONNX graph's large matrix products to 8-bit integers, which a CPU multiplies twice as fast.

Each becomes one of ONNX Runtime's operators that takes integers on the right and scales its left input as it runs.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

RUNTIME_DOMAIN = "com.microsoft"
# The right input keeps to 7 bits, because AVX2 sums pairs of products in 16 bits, which 8 would overflow.
LIMIT = 63
# Narrower layers gain little.
MIN_CHANNELS = 96


def quantise(model: onnx.ModelProto, *, scores: bool) -> None:
    """Convert each wide linear layer and, with `scores`, each product of queries and keys."""
    graph = model.graph
    makers = {node.output[0]: node for node in graph.node}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {name: node.attribute[0].t for name, node in makers.items() if node.op_type == "Constant"}
    nodes: list[onnx.NodeProto] = []
    for node in graph.node:
        if node.op_type == "MatMul":
            right = node.input[1]
            if right in constants and len(constants[right].dims) == 2 and min(constants[right].dims) >= MIN_CHANNELS:
                nodes += _integer_weights(node, numpy_helper.to_array(constants[right]))
            elif scores and right in makers and _is_keys(makers[right]):
                nodes += _integer_keys(node, makers[right])
        elif node.op_type == "Add" and node.input[1] in constants and len(constants[node.input[1]].dims) == 1:
            _fuse_bias(node, makers.get(node.input[0]))
        nodes.append(node)
    used = {name for node in nodes for name in node.input}
    kept = [node for node in nodes if node.op_type == "Constant" and node.output[0] in used]
    kept += [node for node in nodes if node.op_type != "Constant"]
    tensors = [tensor for tensor in graph.initializer if tensor.name in used]
    graph.CopyFrom(helper.make_graph(kept, graph.name, graph.input, graph.output, tensors))
    model.opset_import.append(helper.make_opsetid(RUNTIME_DOMAIN, 1))


def _is_keys(node: onnx.NodeProto) -> bool:
    """Of all right inputs, only the keys come from a transposition that moves the last axis."""
    return node.op_type == "Transpose" and node.attribute[0].ints[-1] != len(node.attribute[0].ints) - 1


def _integer_weights(product: onnx.NodeProto, weights: np.ndarray) -> list[onnx.NodeProto]:
    """Convert a product with constant weights, scaled by output channel. Returns the nodes that must precede it."""
    scales = np.abs(weights).max(0).clip(1e-12) / LIMIT
    integers, scale = _convert(product)
    return [_constant(integers, np.round(weights / scales).astype(np.int8)), _constant(scale, scales)]


def _integer_keys(product: onnx.NodeProto, transpose: onnx.NodeProto) -> list[onnx.NodeProto]:
    """Convert a product with transposed keys, scaled as they come. Returns the nodes that must precede it."""
    keys = transpose.input[0]
    integers, scale = _convert(product)
    sizes, largest, limit, zero, rows = (f"{integers}_{name}" for name in ("sizes", "largest", "limit", "zero", "rows"))
    return [
        _constant(limit, np.array(LIMIT, np.float32)),
        _constant(zero, np.array(0, np.int8)),
        helper.make_node("Abs", [keys], [sizes]),
        helper.make_node("ReduceMax", [sizes], [largest], keepdims=0),
        helper.make_node("Div", [largest, limit], [scale]),
        helper.make_node("QuantizeLinear", [keys, scale, zero], [rows]),
        helper.make_node("Transpose", [rows], [integers], perm=transpose.attribute[0].ints),
    ]


def _fuse_bias(addition: onnx.NodeProto, product: onnx.NodeProto | None) -> None:
    """Have a converted product add its bias as it writes, which saves a pass. Only the addition may read it."""
    if product is not None and product.domain == RUNTIME_DOMAIN:
        product.input.extend(["", addition.input.pop()])  # The blank is the integers' zero point.
        addition.op_type = "Identity"


def _convert(product: onnx.NodeProto) -> list[str]:
    """Change the operator, and return the names of its two new inputs: the integers and their scale."""
    product.op_type, product.domain = "DynamicQuantizeMatMul", RUNTIME_DOMAIN
    product.input[1:] = [f"{product.output[0]}_integers", f"{product.output[0]}_scale"]
    return product.input[1:]


def _constant(name: str, value: np.ndarray) -> onnx.NodeProto:
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(value))
