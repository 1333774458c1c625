"""What the steps of a rewrite need of a graph."""

import math
from typing import Any

import numpy
import onnx_ir as ir


def constant(value: Any, most: float = math.inf) -> Any:
    """Its values in double precision, if they are floats that no call can change, and no more than `most`."""
    if value is None or value.is_graph_input():
        return None
    tensor = ir.convenience.get_const_tensor(value)
    is_wanted = tensor is not None and tensor.dtype.is_floating_point() and tensor.size <= most
    return tensor.numpy().astype(numpy.float64) if is_wanted else None


def weight(graph: Any, values: Any, like: Any) -> Any:
    """Adds a constant with the type of `like`."""
    tensor = ir.tensor(numpy.ascontiguousarray(values, ir.convenience.get_const_tensor(like).dtype.numpy()))
    value = ir.val(f"{like.name}.{len(graph.initializers)}", const_value=tensor)
    graph.register_initializer(value)
    return value


def only_reader(value: Any) -> Any:
    """The one node that reads it, unless it is an output too, or that node lies in a loop or a branch."""
    uses = list(value.uses())
    is_alone = len(uses) == 1 and not value.is_graph_output() and uses[0].node.graph is value.graph
    return uses[0].node if is_alone else None


def take_place(value: Any, old: Any) -> None:
    """`value` gets the readers and the name of `old`."""
    name, value.type, value.shape = old.name, old.type, old.shape
    old.replace_all_uses_with(value, replace_graph_outputs=True)
    value.name = name


def replace(nodes: list[Any], others: list[Any]) -> None:
    """The last node of each list has the result."""
    graph = nodes[-1].graph
    graph.insert_after(nodes[-1], others)
    take_place(others[-1].outputs[0], nodes[-1].outputs[0])
    graph.remove(nodes, safe=True)
