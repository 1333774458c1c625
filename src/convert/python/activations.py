"""Finds activations that are spelt out, by what they compute. Exporters have too many spellings for patterns."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy
import onnx_ir as ir
from editing import constant, replace

WITH_HARD_SWISH = 14
MOST_NODES = 12
FAR = numpy.logspace(1, 30, 60)
X = numpy.concatenate([-FAR, numpy.linspace(-8, 8, 321), FAR])
erf = numpy.vectorize(math.erf)
HARD_SIGMOID = numpy.clip(X / 6 + 0.5, 0, 1)
OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": numpy.add,
    "Sub": numpy.subtract,
    "Mul": numpy.multiply,
    "Div": numpy.divide,
    "Pow": numpy.power,
    "Min": lambda *some: numpy.min(numpy.broadcast_arrays(*some), axis=0),
    "Max": lambda *some: numpy.max(numpy.broadcast_arrays(*some), axis=0),
    "Clip": lambda x, min=-math.inf, max=math.inf: numpy.clip(x, min, max),
    "Relu": lambda x: numpy.maximum(x, 0),
    "Tanh": numpy.tanh,
    "Erf": erf,
}


@dataclass
class Activation:
    # What it makes of `X`.
    values: Any
    write: Callable[[Any], list[Any]]


def hard(model: Any) -> int:
    def hard_sigmoid(x: Any) -> list[Any]:
        return [ir.node("HardSigmoid", [x], {"alpha": 1 / 6})]

    def hard_swish(x: Any) -> list[Any]:
        if model.opset_imports[""] >= WITH_HARD_SWISH:
            return [ir.node("HardSwish", [x])]
        gate = hard_sigmoid(x)
        return [*gate, ir.node("Mul", [x, gate[0].outputs[0]])]

    return fuse(model.graph, [Activation(HARD_SIGMOID, hard_sigmoid), Activation(X * HARD_SIGMOID, hard_swish)])


def gelu(model: Any) -> int:
    """Only ONNX Runtime's own kernels know these two."""
    by_erf = X / 2 * (1 + erf(X / math.sqrt(2)))
    by_tanh = X / 2 * (1 + numpy.tanh(math.sqrt(2 / math.pi) * (X + 0.044715 * X**3)))
    known = [
        Activation(by_erf, lambda x: [ir.node("Gelu", [x], domain="com.microsoft")]),
        Activation(by_tanh, lambda x: [ir.node("FastGelu", [x], domain="com.microsoft")]),
    ]
    count = fuse(model.graph, known)
    if count:
        model.opset_imports["com.microsoft"] = 1
    return count


def fuse(graph: Any, known: list[Activation]) -> int:
    count = 0
    for last in reversed(list(graph)):
        for source, nodes in stretches(last) if last.graph is not None else ():
            values = computed(source, nodes)
            # The two kinds of GELU differ by ten times as much.
            same = (one for one in known if numpy.allclose(values, one.values, rtol=3e-5, atol=2e-5))
            if (found := next(same, None)) is not None:
                replace(nodes, found.write(source))
                count += 1
                break
    return count


def stretches(last: Any) -> list[tuple[Any, list[Any]]]:
    """The groups of nodes that end in this one, read one tensor, and feed nothing else. The longest is first."""
    found: list[tuple[Any, list[Any]]] = []
    nodes: list[Any] = []
    node = last
    while node is not None and len(nodes) < MOST_NODES and is_elementwise(node):
        nodes.insert(0, node)
        sources = {value for one in nodes for value in one.inputs if value.producer() not in nodes}
        sources = {value for value in sources if constant(value, most=1) is None}
        if len(sources) == 1 and len(nodes) > 1 and keeps_its_form(source := next(iter(sources)), nodes):
            found.append((source, list(nodes)))
        inner = (value for value in sources if all(reader in nodes for reader, _ in value.uses()))
        makers = (value.producer() for value in inner if not value.is_graph_output())
        node = next((maker for maker in makers if maker is not None and is_elementwise(maker)), None)
    return found[::-1]


def is_elementwise(node: Any) -> bool:
    has_old_attributes = node.op_type != "Clip" and node.attributes
    return node.domain == "" and node.op_type in OPERATORS and all(node.inputs) and not has_old_attributes


def keeps_its_form(source: Any, nodes: list[Any]) -> bool:
    """A constant of a higher rank would give the result that rank."""
    numbers = [constant(value, most=1) for node in nodes for value in node.inputs]
    rank = 0 if source.shape is None else len(source.shape)
    is_float = source.dtype in (ir.DataType.FLOAT, ir.DataType.FLOAT16)
    return is_float and all(number is None or number.ndim <= rank for number in numbers)


def computed(source: Any, nodes: list[Any]) -> Any:
    values = {source: X}
    with numpy.errstate(all="ignore"):
        for node in nodes:
            operands = [values[one] if one in values else constant(one).item() for one in node.inputs]
            attributes = {name: one.value for name, one in node.attributes.items()}
            values[node.outputs[0]] = OPERATORS[node.op_type](*operands, **attributes)
    return values[nodes[-1].outputs[0]]
