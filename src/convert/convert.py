"""Calls ONNX Runtime's own converters. Its arguments are their folder, and a job's JSON file.

It runs in a folder of its own, which is then removed.
"""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# Weights that are scaled by channel need this operator set.
PER_CHANNEL_OPSET = 13
Job = dict[str, Any]


def gathered(job: Job) -> str:
    """The model as the tools can take it: they follow no links, and lose small weights that lie in another file."""
    import onnx

    source = Path(job["source"])
    for file in [source, *map(Path, job["weights"])]:
        copy = Path("original") / file.relative_to(source.parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    whole = onnx.load(Path("original") / source.name, format="protobuf")
    is_old = any(used.domain in ("", "ai.onnx") and used.version < PER_CHANNEL_OPSET for used in whole.opset_import)
    if is_old and job["precision"] == "int8":
        whole = onnx.version_converter.convert_version(whole, PER_CHANNEL_OPSET)
    onnx.save(whole, "whole.onnx", save_as_external_data=job["is_large"], location="whole.data")
    shutil.rmtree("original")
    return "whole.onnx"


def to_fp16(job: Job) -> None:
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    onnx.shape_inference.infer_shapes_path(gathered(job), "ready.onnx")
    half = OnnxModel(convert_float_to_float16(onnx.load("ready.onnx"), keep_io_types=True, disable_shape_infer=True))
    # This also sorts the nodes: the converter puts its casts last, which ONNX's checker refuses.
    half.save_model_to_file(job["target"], use_external_data_format=job["is_large"])


def samples(job: Job) -> Iterator[dict[str, Any]]:
    import numpy

    for sample in job["samples"]:
        yield {one["name"]: numpy.fromfile(one["file"], one["element"]).reshape(one["dims"]) for one in sample}


def to_int8(job: Job) -> None:
    import onnx
    from onnxruntime import quantization

    class Reader:
        left = samples(job)

        def get_next(self) -> dict[str, Any] | None:
            return next(self.left, None)

    is_large = job["is_large"]
    quantization.quant_pre_process(
        gathered(job), "ready.onnx", skip_symbolic_shape=True, save_as_external_data=is_large
    )
    graph = onnx.load("ready.onnx", load_external_data=False).graph
    # x86 runs only unsigned values fast throughout, and without VNNI its sums overflow unless weights keep to 7 bits.
    options: Job = {"activation_type": quantization.QuantType.QUInt8, "reduce_range": True, "extra_options": {}}
    if job["symmetric"]:
        options = {"extra_options": {"ActivationSymmetric": True, "QuantizeBias": False}}
    if not any(node.op_type == "Conv" for node in graph.node):
        # A transformer's masks, norms and outliers leave little of the other values in 8 bits.
        weights = {tensor.name for tensor in graph.initializer}
        products = [node for node in graph.node if node.op_type == "MatMul" and node.name]
        options["nodes_to_exclude"] = [node.name for node in products if weights.isdisjoint(node.input)]
        options["op_types_to_quantize"] = ["MatMul", "Gemm"]
        options["extra_options"]["OpTypesToExcludeOutputQuantization"] = ["MatMul", "Gemm"]
    quantization.quantize_static(
        "ready.onnx", job["target"], Reader(), per_channel=True, use_external_data_format=is_large, **options
    )


def keep_temporary_paths_relative() -> None:
    """On Windows, onnx's C++ cannot write to a path that is not ASCII, such as a temporary folder of José's."""
    make_folder = tempfile.mkdtemp

    def relative(suffix: str | None = None, prefix: str | None = None, dir: str | None = None) -> str:
        return os.path.relpath(make_folder(suffix, prefix, dir))

    tempfile.mkdtemp = relative  # type: ignore[assignment]


def main() -> None:
    keep_temporary_paths_relative()
    sys.path.insert(0, sys.argv[1])
    job = json.loads(Path(sys.argv[2]).read_bytes())
    try:
        {"fp16": to_fp16, "int8": to_int8}[job["precision"]](job)
    except Exception as error:
        Path(job["error"]).write_text(f"{type(error).__name__}: {error}", encoding="utf-8", errors="replace")
        raise


if __name__ == "__main__":
    main()
