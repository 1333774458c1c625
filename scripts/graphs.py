"""Writes the small models that the benchmarks time."""

from pathlib import Path

import numpy as np
import onnx
from common import WORK
from onnx import TensorProto, helper, numpy_helper


def save(name: str, nodes: list[onnx.NodeProto], dims: list[int], weights: list[onnx.TensorProto]) -> Path:
    """A chain of nodes whose input and output have one shape."""
    ends = [
        [helper.make_tensor_value_info(end, TensorProto.FLOAT, dims)]
        for end in (nodes[0].input[0], nodes[-1].output[0])
    ]
    graph = helper.make_graph(nodes, name, ends[0], ends[1], weights)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), WORK / name)
    return WORK / name


def chain(length: int) -> Path:
    """Convolutions that pass their input on, so outputs agree. They share a kernel, so time follows the length."""
    kernel = np.zeros((32, 32, 3, 3), np.float32)
    kernel[range(32), range(32), 1, 1] = 1
    nodes = [helper.make_node("Conv", [f"x{i}", "w"], [f"x{i + 1}"], pads=[1] * 4) for i in range(length)]
    weights = [numpy_helper.from_array(kernel, "w")]
    return save(f"chain-{length}.onnx", nodes, [1, 32, 16, 16], weights)
