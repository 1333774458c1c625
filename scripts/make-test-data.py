#!/usr/bin/env python3
"""Writes the small models and images of tests/data. Needs `pip install numpy onnx pillow`."""

import numpy as np
import onnx
from common import ROOT
from onnx import TensorProto as Type
from onnx import helper, numpy_helper
from onnx.helper import make_node as node
from onnx.helper import make_tensor_value_info as value
from PIL import Image

MODELS, IMAGES = ROOT / "tests/data/models", ROOT / "tests/data/images"
RANDOM = np.random.default_rng(1)


def save(
    name: str,
    nodes: list[onnx.NodeProto],
    inputs: list[onnx.ValueInfoProto],
    outputs: list[onnx.ValueInfoProto],
    metadata: dict[str, str] | None = None,
    /,
    **weights: np.ndarray,
) -> None:
    tensors = [numpy_helper.from_array(array, key) for key, array in weights.items()]
    graph = helper.make_graph(nodes, name, inputs, outputs, tensors)
    opset = 99 if name == "opset-99" else 13
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset)])
    helper.set_model_props(model, metadata or {})
    external = name == "external"
    if external:
        (MODELS / "external.bin").unlink(missing_ok=True)
    onnx.save(model, MODELS / f"{name}.onnx", save_as_external_data=external, location="external.bin", size_threshold=0)


def convolutions() -> None:
    x, y = ([value(name, Type.FLOAT, ["batch", 3, "height", "width"])] for name in "xy")
    conv, w = node("Conv", ["x", "w"], ["y"], pads=[1] * 4), RANDOM.normal(size=(3, 3, 3, 3)).astype("float32")
    save("conv", [conv], x, y, w=w)
    save("external", [conv], x, y, w=w)
    save("opset-99", [conv], x, y, w=w)
    save("conv-other-weights", [conv], x, y, w=w[::-1].copy())
    save("conv-nan", [conv], x, y, w=w * np.nan)
    # Only the CPU provider has Hardmax.
    first = node("Conv", ["x", "w"], ["c"], pads=[1] * 4)
    save("partly-cpu", [first, node("Hardmax", ["c"], ["y"])], x, y, w=w)
    # TensorFlow names its inputs so.
    colon = [value("input:0", Type.FLOAT, ["batch", 3, "height", "width"])]
    save("colon-name", [node("Conv", ["input:0", "w"], ["y"], pads=[1] * 4)], colon, y, w=w)
    around = [first, node("Erf", ["c"], ["e"]), node("Conv", ["e", "w"], ["y"], pads=[1] * 4)]
    small_x, small_y = ([value(name, Type.FLOAT, ["batch", 3, 8, 8])] for name in "xy")
    save("erf-between", around, small_x, small_y, w=w)
    save("erf-between-any-size", around, x, y, w=w)
    save("only-cpu", [node("Hardmax", ["x"], ["y"])], x, y)
    save("unknown-op", [node("Frobnicate", ["x"], ["y"])], x, y)
    steps = [node("QuantizeLinear", ["x", "s"], ["q"]), node("DequantizeLinear", ["q", "s"], ["d"])]
    save("quantised", [*steps, node("Conv", ["d", "w"], ["y"], pads=[1] * 4)], x, y, w=w, s=np.array(1 / 255, "f"))
    names = ["x", *(f"c{i}" for i in range(7)), "y"]
    chain = [node("Conv", [a, "w"], [b], pads=[1] * 4) for a, b in zip(names, names[1:], strict=False)]
    save("conv-eight-times", chain, x, y, w=w)


def other_inputs() -> None:
    kinds = {"f16": Type.FLOAT16, "f64": Type.DOUBLE, "u8": Type.UINT8, "i32": Type.INT32, "flag": Type.BOOL}
    inputs = [value(name, kind, [2, 3]) for name, kind in kinds.items()] + [value("scalar", Type.FLOAT, [])]
    outputs = [value(f"{i.name}_out", i.type.tensor_type.elem_type, None) for i in inputs] + [
        value("z", Type.FLOAT, [1])
    ]
    nodes = [node("Identity", [i.name], [f"{i.name}_out"]) for i in inputs] + [node("Add", ["scalar", "listed"], ["z"])]
    save("types", nodes, [*inputs, value("listed", Type.FLOAT, [1])], outputs, listed=np.ones(1, "float32"))
    tokens = [value(name, Type.INT64, ["batch", "sequence"]) for name in ("input_ids", "token_type_ids")]
    lookups = [node("Gather", ["words", "input_ids"], ["a"]), node("Gather", ["kinds", "token_type_ids"], ["b"])]
    words, types = np.ones((100, 2), "float32"), np.ones((2, 2), "float32")
    save(
        "tokens",
        [*lookups, node("Add", ["a", "b"], ["y"])],
        tokens,
        [value("y", Type.FLOAT, None)],
        words=words,
        kinds=types,
    )


def classifiers() -> None:
    """The class is the strongest colour of the image's top half."""
    top = {"zero": np.array([0]), "half": np.array([8]), "gain": np.array(4, "float32")}
    for name, dims, rows, axes in [("colours", [1, 3, 16, 16], 2, [2, 3]), ("colours-nhwc", [1, 16, 16, 3], 1, [1, 2])]:
        nodes = [
            node("Slice", ["images", "zero", "half", "rows"], ["top"]),
            node("ReduceMean", ["top"], ["mean"], axes=axes, keepdims=0),
            node("Mul", ["mean", "gain"], ["scores"]),
        ]
        yolo = {"task": "classify", "imgsz": "[16, 16]", "names": "{0: 'red', 1: \"Jo's green\", 2: 'blue'}"}
        nodes += [node("Softmax", ["scores"], ["output0"])] if name == "colours" else []
        ends = [value("images", Type.FLOAT, dims)], [value(nodes[-1].output[0], Type.FLOAT, [1, 3])]
        save(name, nodes, *ends, yolo if name == "colours" else None, rows=np.array([rows]), **top)


def on_a_device() -> None:
    """A device that only copies gets the first right, and the shape of the second's output."""
    yolo = {"task": "classify", "imgsz": "[1, 1]", "names": "{0: 'red', 1: 'green', 2: 'blue'}"}
    pixel, scores = [value("images", Type.FLOAT, [1, 3, 1, 1])], [value("scores", Type.FLOAT, [1, 3])]
    save("one-pixel", [node("Flatten", ["images"], ["scores"])], pixel, scores, yolo)
    # As with a detector, the size of the output depends on the image. Only the CPU provider has Unique.
    nodes = [node("Unique", ["images"], ["shades"]), node("Neg", ["shades"], ["y"])]
    save("varying-output", nodes, [value("images", Type.FLOAT, [1, 3, 16, 16])], [value("y", Type.FLOAT, ["n"])])


def images() -> None:
    """Seen upright, each is red above and blue below."""
    image = Image.new("RGB", (32, 32), "blue")
    image.paste("red", (0, 0, 32, 16))
    image.save(IMAGES / "progressive.jpg", progressive=True)
    image.convert("CMYK").save(IMAGES / "cmyk.jpg")
    image.convert("RGBA").save(IMAGES / "alpha.png")
    image.convert("P").save(IMAGES / "palette.png")
    image.save(IMAGES / "plain.webp")
    image.save(IMAGES / "UPPER.BMP")
    image.save(IMAGES / "really-png.jpg", "PNG")
    exif = Image.Exif()
    exif[274] = 6
    image.rotate(90).save(IMAGES / "rotated.jpg", exif=exif)


if __name__ == "__main__":
    for folder in (MODELS, IMAGES):
        folder.mkdir(exist_ok=True)
    convolutions()
    other_inputs()
    classifiers()
    on_a_device()
    images()
