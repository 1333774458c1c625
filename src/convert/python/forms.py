"""Changes how a model is written down, and not what it computes. Each step gives the number of places."""

from typing import Any

import numpy
import onnx
import onnx_ir as ir
from onnx_ir.passes import common as passes
from onnxscript import optimizer
from onnxscript.rewriter import rewrite
from onnxscript.rewriter.rules import common as rules

# Providers have kernels for this operator set. Most later versions of an operator only add types.
USUAL_OPSET = 17
# Before this version of the format, each weight had to be listed as an input, and was a constant all the same.
WITH_UNLISTED_WEIGHTS = 4
HALVES = (ir.DataType.FLOAT16, ir.DataType.BFLOAT16)


def weights_as_constants(model: Any) -> int:
    """The runtime folds nothing that a call could replace."""
    listed = [value for value in model.graph.inputs if value.is_initializer()]
    for value in listed:
        model.graph.inputs.remove(value)
    model.ir_version = max(model.ir_version, WITH_UNLISTED_WEIGHTS)
    return len(listed)


def clean_up(model: Any) -> int:
    """Does once what the runtime would do for each session."""

    def nodes() -> int:
        return sum(node.op_type != "Constant" for node in model.graph.all_nodes())

    before = nodes()
    # The runtime needs those nodes to find what it can run in int8.
    optimizer.fold_constants(
        model, onnx_shape_inference=True, should_fold=lambda node: False if "Quantize" in node.op_type.title() else None
    )
    # Not its default rules: one takes minutes on a large graph, and one takes a small epsilon for zero.
    rewrite(model, [rules.reshape_reshape_rule, rules.transpose_transpose_rule, rules.fuse_pad_into_conv_rule])
    passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
    passes.DeduplicateInitializersPass()(model)
    passes.CommonSubexpressionEliminationPass()(model)
    passes.OutputFixPass()(model)
    return max(before - nodes(), 0)


def older_opset(model: Any) -> int:
    """Gives the operator set that it now has, or 0."""
    own: int = model.opset_imports[""]
    nodes = [node for node in model.graph.all_nodes() if node.domain == ""]
    for opset in range(USUAL_OPSET, own):
        if not model.functions and all(is_the_same_in(node, opset, own) for node in nodes):
            model.opset_imports[""] = opset
            return opset
    return 0


def is_the_same_in(node: Any, opset: int, own: int) -> bool:
    """Whether the older version takes all that the node gives it, with the same defaults."""
    try:
        old, new = (onnx.defs.get_schema(node.op_type, version) for version in (opset, own))
    except onnx.defs.SchemaError:
        return False
    if old.since_version == new.since_version:
        return True
    if old.deprecated or not set(node.attributes) <= set(old.attributes) <= set(new.attributes):
        return False
    if any(one.default_value != new.attributes[name].default_value for name, one in old.attributes.items()):
        return False
    known = {kind for constraint in old.type_constraints for kind in constraint.allowed_type_strs}
    added = {kind for constraint in new.type_constraints for kind in constraint.allowed_type_strs} - known
    types = {f"tensor({value.dtype.name.lower()})" for value in [*node.inputs, *node.outputs] if value and value.dtype}
    return len(node.inputs) <= old.max_input and types.isdisjoint(added)


def to_fp32(model: Any) -> int:
    """Its inputs and outputs keep their types."""
    main, count = model.graph, 0
    ends = {value: value.dtype for value in [*main.inputs, *main.outputs] if not value.is_initializer()}

    def widened(tensor: Any) -> Any:
        return ir.tensor(tensor.numpy().astype(numpy.float32), name=tensor.name)

    for graph in model.graphs():
        for value in [*graph.inputs, *graph.initializers.values(), *(one for node in graph for one in node.outputs)]:
            if value.const_value is not None and value.const_value.dtype in HALVES:
                value.const_value, count = widened(value.const_value), count + 1
            if value.dtype in HALVES:
                value.dtype = ir.DataType.FLOAT
        for node in graph:
            for name, one in list(node.attributes.items()):
                if one.type == ir.AttributeType.TENSOR and one.value.dtype in HALVES:
                    node.attributes[name], count = ir.AttrTensor(name, widened(one.value)), count + 1
                elif name in ("to", "dtype") and one.value in HALVES:
                    node.attributes[name], count = ir.AttrInt64(name, ir.DataType.FLOAT), count + 1

    for value, half in ends.items():
        if half in HALVES:
            cast_at_its_end(main, value, half)
            count += 1
    return count


def cast_at_its_end(graph: Any, value: Any, half: Any) -> None:
    name = value.name
    if value.is_graph_input():
        readers = list(value.uses())
        cast = ir.node("Cast", [value], {"to": ir.DataType.FLOAT})
        for node, place in readers:
            node.replace_input_with(place, cast.outputs[0])
        graph.insert_before(graph[0], cast)
        value.dtype, cast.outputs[0].name = half, f"{name}.fp32"
    else:
        cast = ir.node("Cast", [value], {"to": half})
        graph.append(cast)
        graph.outputs[list(graph.outputs).index(value)] = cast.outputs[0]
        value.name, cast.outputs[0].name, cast.outputs[0].dtype = f"{name}.fp32", name, half
