"""Writes the small models that the benchmarks time."""

from pathlib import Path

import onnx
from common import WORK
from onnx import TensorProto, helper


def save(name: str, nodes: list[onnx.NodeProto], dims: list[int], weights: list[onnx.TensorProto]) -> Path:
    """A chain of nodes whose input and output have one shape."""
    ends = [
        [helper.make_tensor_value_info(end, TensorProto.FLOAT, dims)]
        for end in (nodes[0].input[0], nodes[-1].output[0])
    ]
    graph = helper.make_graph(nodes, name, ends[0], ends[1], weights)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), WORK / name)
    return WORK / name
