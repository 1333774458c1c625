"""Calls ONNX Runtime's own converters. Its arguments are their folder, and a job's JSON file."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# Weights that are scaled by channel need this operator set.
PER_CHANNEL_OPSET = 13
Job = dict[str, Any]


def to_fp16(job: Job) -> None:
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    onnx.shape_inference.infer_shapes_path(job["source"], job["spare"])
    model = onnx.load(job["spare"], load_external_data=False)
    onnx.load_external_data_for_model(model, str(Path(job["source"]).parent))
    half = OnnxModel(convert_float_to_float16(model, keep_io_types=True, disable_shape_infer=True))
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

    source, model = job["source"], onnx.load(job["source"], load_external_data=False)
    if any(used.domain in ("", "ai.onnx") and used.version < PER_CHANNEL_OPSET for used in model.opset_import):
        source = job["spare"] + ".newer"
        onnx.save(onnx.version_converter.convert_version(onnx.load(job["source"]), PER_CHANNEL_OPSET), source)
    quantization.quant_pre_process(
        source, job["spare"], skip_symbolic_shape=True, save_as_external_data=job["is_large"]
    )
    # Around a transformer's masks and norms, 8 bits leave nothing of the values.
    has_convolutions = any(node.op_type == "Conv" for node in model.graph.node)
    quantization.quantize_static(
        job["spare"],
        job["target"],
        Reader(),
        op_types_to_quantize=None if has_convolutions else ["MatMul", "Gemm"],
        per_channel=True,
        use_external_data_format=job["is_large"],
        extra_options={"ActivationSymmetric": True, "QuantizeBias": False} if job["symmetric"] else {},
    )


def main() -> None:
    sys.path.insert(0, sys.argv[1])
    job = json.loads(Path(sys.argv[2]).read_bytes())
    try:
        {"fp16": to_fp16, "int8": to_int8}[job["precision"]](job)
    except Exception as error:
        Path(job["error"]).write_text(f"{type(error).__name__}: {error}", encoding="utf-8", errors="replace")
        raise


if __name__ == "__main__":
    main()
