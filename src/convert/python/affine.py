"""Folds a constant Mul, Add, Sub, Div or BatchNormalization into the weights beside it.

onnxscript's rules take only one Mul and one Add of single numbers, and only at a Conv with a bias.
"""

from dataclasses import dataclass
from typing import Any

import numpy
import onnx_ir as ir
from editing import constant, only_reader, take_place, weight

CONVOLUTIONS = ("Conv", "ConvTranspose")


@dataclass
class Chain:
    """Nodes in a row that make `source * scale + shift`. Those two broadcast as the nodes' constants did."""

    source: Any
    nodes: list[Any]
    scale: Any
    shift: Any

    @property
    def result(self) -> Any:
        return self.nodes[-1].outputs[0]

    def by_channel(self, rank: int, axis: int, channels: int) -> tuple[Any, Any] | None:
        """The scale and the shift of each channel. `None` if they vary along another axis."""
        shape = [channels if index == axis % rank else 1 for index in range(rank)]
        try:
            return numpy.broadcast_to(self.scale, shape).ravel(), numpy.broadcast_to(self.shift, shape).ravel()
        except ValueError:
            return None


def fold(model: Any) -> int:
    """Gives the number of nodes that are gone."""
    graph, before = model.graph, len(model.graph)
    for node in list(graph):
        chain = chain_from(node) if node.graph is not None else None
        if chain is not None and (into_maker(chain) or into_readers(chain) or into_one_node(chain)):
            graph.remove(chain.nodes, safe=True)
    return before - len(graph)


def chain_from(node: Any) -> Chain | None:
    chain = None
    while node is not None and (link := as_link(node)) is not None:
        if chain is not None:
            if link.source is not chain.result:
                break
            scale, shift = chain.scale * link.scale, chain.shift * link.scale + link.shift
            link = Chain(chain.source, [*chain.nodes, node], scale, shift)
        chain, node = link, only_reader(node.outputs[0])
    return chain if chain is not None and numpy.isfinite(chain.scale + chain.shift).all() else None


def as_link(node: Any) -> Chain | None:
    if node.domain != "" or len(node.outputs) != 1:
        return None
    values = [constant(value) for value in node.inputs]
    if node.op_type == "BatchNormalization":
        rank = rank_of(node.inputs[0])
        if rank is None or any(one is None or one.ndim != 1 for one in values[1:]):
            return None
        gamma, beta, mean, variance = (one.reshape(-1, *[1] * (rank - 2)) for one in values[1:])
        scale = gamma / numpy.sqrt(variance + node.attributes.get_float("epsilon", 1e-5))
        return Chain(node.inputs[0], [node], scale, beta - mean * scale)
    if node.op_type not in ("Mul", "Div", "Add", "Sub") or (values[0] is None) == (values[1] is None):
        return None
    place = int(values[0] is not None)
    source, number, one = node.inputs[place], values[1 - place], numpy.float64(1)
    if node.op_type == "Div" and (place == 1 or not number.all()):
        return None
    if node.op_type in ("Mul", "Div"):
        return Chain(source, [node], number if node.op_type == "Mul" else 1 / number, 0 * one)
    sign = -one if node.op_type == "Sub" else one
    return Chain(source, [node], sign, number) if place == 1 else Chain(source, [node], one, sign * number)


def rank_of(value: Any) -> int | None:
    maker = value.producer()
    if maker is not None and maker.op_type in CONVOLUTIONS and maker.inputs[1].shape is not None:
        return len(maker.inputs[1].shape)
    return None if value.shape is None else len(value.shape)


def weights_of(node: Any) -> tuple[Any, Any] | None:
    """Its weights and its bias, if both are constant."""
    if node is None or node.domain != "" or node.op_type not in (*CONVOLUTIONS, "Gemm", "MatMul"):
        return None
    has_bias = len(node.inputs) > 2 and node.inputs[2] is not None
    weights, bias = constant(node.inputs[1]), constant(node.inputs[2]) if has_bias else numpy.float64(0)
    return None if weights is None or bias is None else (weights, bias)


def set_weights(node: Any, *values: Any) -> None:
    """New tensors, since another node may read the old ones."""
    like = node.inputs[1]
    node.resize_inputs(1 + len(values))
    for place, one in enumerate(values, 1):
        node.replace_input_with(place, weight(node.graph, one, like))


def into_maker(chain: Chain) -> bool:
    maker = chain.source.producer()
    found = weights_of(maker) if only_reader(chain.source) is chain.nodes[0] else None
    if found is None:
        return False
    weights, bias = found
    if maker.op_type == "MatMul":
        return into_product(chain, maker, weights)
    # The weights' axis that has the channels of the result.
    axis = {"Conv": 0, "ConvTranspose": 1, "Gemm": 1 - maker.attributes.get_int("transB", 0)}[maker.op_type]
    is_grouped = maker.op_type == "ConvTranspose" and maker.attributes.get_int("group", 1) > 1
    factors = None if is_grouped else chain.by_channel(weights.ndim, 1, weights.shape[axis])
    if factors is None:
        return False
    scale, shift = factors
    beta = maker.attributes.pop("beta", None)
    bias = bias * (1 if beta is None else beta.value) * scale + shift
    set_weights(maker, numpy.moveaxis(numpy.moveaxis(weights, axis, -1) * scale, -1, axis), bias)
    take_place(chain.source, chain.result)
    return True


def into_product(chain: Chain, product: Any, weights: Any) -> bool:
    """A MatMul has no bias, so a shift stays as one Add."""
    rank = rank_of(chain.source) or 1
    factors = chain.by_channel(rank, -1, weights.shape[1]) if weights.ndim == 2 else None
    if factors is None or len(chain.nodes) <= int(factors[1].any()):
        return False
    scale, shift = factors
    set_weights(product, weights * scale)
    if shift.any():
        add = ir.node("Add", [renamed(chain.source), weight(product.graph, shift, product.inputs[1])])
        product.graph.insert_after(product, add)
        take_place(add.outputs[0], chain.result)
    else:
        take_place(chain.source, chain.result)
    return True


def into_readers(chain: Chain) -> bool:
    """A convolution pads with zeros that were never shifted, so one that pads can take only a scale."""
    folded = []
    for reader, place in chain.result.uses():
        found = weights_of(reader) if reader.op_type == "Conv" and place == 0 else None
        if found is None or reader.graph is not chain.nodes[0].graph:
            return False
        weights, bias = found
        groups = reader.attributes.get_int("group", 1)
        factors = factors_before(chain, reader)
        is_padded = any(reader.attributes.get_ints("pads", ())) or "SAME" in reader.attributes.get_string(
            "auto_pad", ""
        )
        if factors is None or (is_padded and factors[1].any()):
            return False
        # For each filter, the factors of the channels that it reads.
        scale, shift = (one.reshape(groups, -1).repeat(len(weights) // groups, axis=0) for one in factors)
        by_tap = weights.reshape(*weights.shape[:2], -1)
        bias = bias + (by_tap.sum(axis=2) * shift).sum(axis=1)
        folded.append((reader, (by_tap * scale[..., None]).reshape(weights.shape), bias))
    if not folded or chain.result.is_graph_output():
        return False
    for reader, weights, bias in folded:
        set_weights(reader, weights, bias)
        reader.replace_input_with(0, chain.source)
    return True


def factors_before(chain: Chain, conv: Any) -> tuple[Any, Any] | None:
    """`None` also where the chain may be what gives its source the rank or the channels that the Conv takes."""
    weights, shape = conv.inputs[1].shape, chain.source.shape
    channels = weights[1] * conv.attributes.get_int("group", 1)
    fits = shape is not None and len(shape) == len(weights) and shape[1] == channels
    return chain.by_channel(len(weights), 1, channels) if fits else None


def into_one_node(chain: Chain) -> bool:
    """The CPU keeps its fast layout of channels through a BatchNormalization, and leaves it for a Mul or an Add."""
    conv = next((node for node, place in chain.result.uses() if node.op_type == "Conv" and place == 0), None)
    factors = factors_before(chain, conv) if conv is not None and weights_of(conv) is not None else None
    if conv is None or factors is None or len(chain.nodes) < 2:
        return False
    graph, (scale, shift) = chain.nodes[0].graph, factors
    parts = [weight(graph, one, conv.inputs[1]) for one in (scale, shift, 0 * scale, 0 * scale + 0.5)]
    # It divides by the root of the variance plus epsilon, which is one.
    node = ir.node("BatchNormalization", [chain.source, *parts], {"epsilon": 0.5})
    graph.insert_after(chain.nodes[-1], node)
    take_place(node.outputs[0], chain.result)
    return True


def renamed(value: Any) -> Any:
    """The check compares tensors of one name, so one whose values change needs another."""
    value.name = f"{value.name}.scaled"
    return value
