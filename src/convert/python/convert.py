"""Makes a variant of a model. `keep` names the nodes, or the operators, that stay in fp32."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy
import onnx
from onnxruntime import quantization

# Weights that are scaled by channel need this operator set.
PER_CHANNEL_OPSET = 13
Job = dict[str, Any]


class UnknownName(Exception):
    """epbench knows this by its name."""


def prepare(job: Job) -> str:
    """Writes the fp32 model that every variant is made from, and gives its file."""
    if job["method"] == "fp16":
        onnx.shape_inference.infer_shapes_path(gathered(job), "ready.onnx")
    else:
        quantization.quant_pre_process(
            gathered(job),
            "ready.onnx",
            skip_symbolic_shape=True,
            # The runtime fuses a transformer's layers better if they come as they were exported.
            skip_optimization=job["method"] == "int8-dynamic",
            save_as_external_data=job["is_large"],
        )
    return "ready.onnx"


def copied(job: Job) -> str:
    """The tools follow no links, so they get a copy of the model."""
    source = Path(job["source"])
    for file in [source, *map(Path, job["weights"])]:
        copy = Path("original") / file.relative_to(source.parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return str((Path("original") / source.name).rename("original/model.onnx"))


def gathered(job: Job) -> str:
    """The model as the tools can take it: they lose small weights that lie in another file."""
    whole = onnx.load(copied(job))
    is_old = any(used.domain in ("", "ai.onnx") and used.version < PER_CHANNEL_OPSET for used in whole.opset_import)
    if is_old and job["method"] == "int8-static":
        whole = onnx.version_converter.convert_version(whole, PER_CHANNEL_OPSET)
    if whole.ir_version >= 4:
        constants_to_weights(whole.graph)
    for place, node in enumerate(whole.graph.node):
        node.name = node.name or f"{node.op_type}#{place}"
    onnx.save(whole, "whole.onnx", save_as_external_data=job["is_large"], location="whole.data")
    shutil.rmtree("original")
    return "whole.onnx"


def constants_to_weights(graph: Any) -> None:
    """Paddle exports its weights as nodes. Only a weight stays in fp32 with the node that reads it."""
    outputs = {output.name for output in graph.output}
    for place, node in reversed(list(enumerate(graph.node))):
        is_floats = node.op_type == "Constant" and node.attribute[0].t.data_type == onnx.TensorProto.FLOAT
        if is_floats and node.output[0] not in outputs:
            graph.initializer.append(node.attribute[0].t)
            graph.initializer[-1].name = node.output[0]
            del graph.node[place]


def write(job: Job, ready: str, keep: list[str], target: str) -> None:
    graph = onnx.load(ready, load_external_data=False).graph
    known = {name for node in graph.node for name in (node.name, node.op_type)}
    unknown = [name for name in keep if name not in known]
    if unknown and not job["is_one_of_several"]:
        raise UnknownName(", ".join(unknown))
    kept = [node.name for node in graph.node if node.name in keep or node.op_type in keep]
    method = {"fp16": to_fp16, "int8-static": to_static_int8, "int8-dynamic": to_dynamic_int8}[job["method"]]
    method(job, ready, kept, target)


def to_fp16(job: Job, ready: str, kept: list[str], target: str) -> None:
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = onnx.load(ready)
    own_nodes = {node.name for node in model.graph.node}
    half = OnnxModel(
        convert_float_to_float16(model, keep_io_types=True, disable_shape_infer=True, node_block_list=kept)
    )
    if kept:
        skip_round_trips(half, own_nodes)
    # This also sorts the nodes: the converter puts its casts last, which ONNX's checker refuses.
    half.save_model_to_file(target, use_external_data_format=job["is_large"])


def skip_round_trips(half: Any, own_nodes: set[str]) -> None:
    """Between two nodes that stay in fp32, the converter casts to fp16 and back, which would lose what they keep."""
    casts = [node for node in half.model.graph.node if node.op_type == "Cast" and node.name not in own_nodes]
    down = {node.output[0]: node for node in casts if node.attribute[0].i == onnx.TensorProto.FLOAT16}
    for node in casts:
        if node.attribute[0].i == onnx.TensorProto.FLOAT and node.input[0] in down:
            node.input[0] = down[node.input[0]].input[0]
            node.op_type = "Identity"
            del node.attribute[:]
    read = {name for node in half.nodes() for name in node.input}
    half.remove_nodes([node for name, node in down.items() if name not in read])


def tensors(sample: list[dict[str, Any]]) -> dict[str, Any]:
    return {one["name"]: numpy.fromfile(one["file"], one["element"]).reshape(one["dims"]) for one in sample}


def to_static_int8(job: Job, ready: str, kept: list[str], target: str) -> None:
    class Reader:
        left: Iterator[dict[str, Any]] = map(tensors, job["samples"])

        def get_next(self) -> dict[str, Any] | None:
            return next(self.left, None)

    graph = onnx.load(ready, load_external_data=False).graph
    # x86 runs only unsigned values fast throughout, and without VNNI its sums overflow unless weights keep to 7 bits.
    options: Job = {"activation_type": quantization.QuantType.QUInt8, "reduce_range": True, "extra_options": {}}
    if job["symmetric"]:
        options = {"extra_options": {"ActivationSymmetric": True, "QuantizeBias": False}}
    if not any(node.op_type == "Conv" for node in graph.node):
        # A transformer's masks, norms and outliers leave little of the other values in 8 bits.
        weights = {tensor.name for tensor in graph.initializer}
        kept = kept + [node.name for node in graph.node if node.op_type == "MatMul" and weights.isdisjoint(node.input)]
        options["op_types_to_quantize"] = ["MatMul", "Gemm"]
        options["extra_options"]["OpTypesToExcludeOutputQuantization"] = ["MatMul", "Gemm"]
    quantization.quantize_static(
        ready,
        target,
        Reader(),
        per_channel=True,
        nodes_to_exclude=kept,
        use_external_data_format=job["is_large"],
        **options,
    )


def to_dynamic_int8(job: Job, ready: str, kept: list[str], target: str) -> None:
    quantization.quantize_dynamic(
        ready,
        target,
        # Not Conv, which is slower as ConvInteger than in fp32. Gather reads the table of a text model's tokens.
        op_types_to_quantize=["MatMul", "Attention", "LSTM", "Gather", "EmbedLayerNormalization"],
        per_channel=True,
        reduce_range=True,
        nodes_to_exclude=kept,
        use_external_data_format=job["is_large"],
        extra_options={"EnableSubgraph": True},
    )
