#!/usr/bin/env python3
"""Writes the small models, inputs and images of tests/data. Needs `pip install numpy onnx onnxruntime pillow`."""

import numpy as np
import onnx
import onnxruntime as ort
from common import ROOT
from onnx import TensorProto as Type
from onnx import helper, numpy_helper
from onnx.helper import make_node as node
from onnx.helper import make_tensor_value_info as value
from PIL import Image

MODELS, IMAGES, INPUTS = (ROOT / "tests/data" / folder for folder in ("models", "images", "inputs"))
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
    opset = {"opset-99": 99, "hues": 11, "spectrum": 17, "late-opset": 22}.get(name, 13)
    others = [helper.make_opsetid(step.domain, 1) for step in nodes if step.domain]
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset), *others])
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
    save("conv-beyond-fp16", [conv], x, y, w=w * 1e6)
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
    bare = onnx.load(MODELS / "colours.onnx")
    del bare.metadata_props[:]
    onnx.save(bare, MODELS / "colours-bare.onnx")


def convertible() -> None:
    """The class is the strongest colour. The second has twice the scores, and is a little blind to blue."""
    yolo = {"task": "classify", "imgsz": "[4, 4]", "names": "{0: 'red', 1: 'lime green', 2: 'blue'}"}
    nodes = [node("Conv", ["x", "w"], ["a"]), node("GlobalAveragePool", ["a"], ["b"]), node("Flatten", ["b"], ["y"])]
    ends = [value("x", Type.FLOAT, [1, 3, 4, 4])], [value("y", Type.FLOAT, [1, 3])]
    for name, gains in [("hues", [1.0, 1.0, 1.0]), ("hues-other", [2.0, 2.0, 1.8])]:
        save(name, nodes, *ends, yolo, w=np.diag(gains).astype("float32").reshape(3, 3, 1, 1))


def outlier() -> None:
    """As in a transformer, one channel is far above the others until a second product scales it back."""
    nodes = [
        node("MatMul", ["x", "up"], ["wide"], name="project"),
        node("Mul", ["x", "down"], ["scales"]),
        node("MatMul", ["wide", "scales"], ["y"], name="attend"),
    ]
    x, y = ([value(name, Type.FLOAT, [1, 2])] for name in "xy")
    save("outlier", nodes, x, y, up=np.diag([1000, 1]).astype("f"), down=np.diag([0.001, 1]).astype("f"))


def on_a_device() -> None:
    """A device that only copies gets the first right, and the shape of the second's output."""
    yolo = {"task": "classify", "imgsz": "[1, 1]", "names": "{0: 'red', 1: 'green', 2: 'blue'}"}
    pixel, scores = [value("images", Type.FLOAT, [1, 3, 1, 1])], [value("scores", Type.FLOAT, [1, 3])]
    save("one-pixel", [node("Flatten", ["images"], ["scores"])], pixel, scores, yolo)
    # As with a detector, the size of the output depends on the image. Only the CPU provider has Unique.
    nodes = [node("Unique", ["images"], ["shades"]), node("Neg", ["shades"], ["y"])]
    save("varying-output", nodes, [value("images", Type.FLOAT, [1, 3, 16, 16])], [value("y", Type.FLOAT, ["n"])])


def steered() -> None:
    """Their inputs' values or sizes decide what they do."""
    state = [value("i", Type.INT64, []), value("go", Type.BOOL, []), value("before", Type.FLOAT, None)]
    step = [node("Identity", ["go"], ["again"]), node("Add", ["before", "before"], ["after"])]
    body = helper.make_graph(step, "step", state, [value("again", Type.BOOL, []), value("after", Type.FLOAT, None)])
    nodes = [
        node("Gather", ["words", "input_ids"], ["x"]),
        node("Div", ["steps", "speed"], ["scaled"]),
        node("Cast", ["scaled"], ["count"], to=Type.INT64),
        node("Loop", ["count", "", "x"], ["doubled"], body=body),
        node("Mul", ["doubled", "gain"], ["y"]),
    ]
    scalars = [value(name, Type.FLOAT, []) for name in ("steps", "speed", "gain")]
    ids, y = value("input_ids", Type.INT64, ["sequence"]), [value("y", Type.FLOAT, None)]
    save("loop", nodes, [ids, *scalars], y, words=np.ones(100, "f"))
    nodes = [node("Greater", ["x", "limit"], ["hits"]), node("NonZero", ["hits"], ["found"])]
    x = [value("x", Type.FLOAT, [1, 16])]
    save("detections", nodes, x, [value("found", Type.INT64, None)], limit=np.array(2, "f"))
    nodes = [
        node("Gather", ["words", "input_ids"], ["new"]),
        node("Concat", ["past_key", "new"], ["present_key"], axis=1),
        node("Cast", ["attention_mask"], ["mask"], to=Type.FLOAT),
        node("MatMul", ["mask", "present_key"], ["y"]),
    ]
    inputs = [
        value("input_ids", Type.INT64, ["batch_size", "sequence_length"]),
        value("attention_mask", Type.INT64, ["batch_size", "total_sequence_length"]),
        value("past_key", Type.FLOAT, ["batch_size", "past_sequence_length", 2]),
    ]
    save("decoder", nodes, inputs, [*y, value("present_key", Type.FLOAT, None)], words=np.ones((100, 2), "f"))
    operands = ["x", "x", "x", "keys", "values", "last", "all"]
    attend = node("GroupQueryAttention", operands, ["y", "k", "v"], domain="com.microsoft", num_heads=1, kv_num_heads=1)
    inputs = [value("x", Type.FLOAT, [1, 4, 16]), *(value(name, Type.FLOAT, [1, 1, 8, 16]) for name in operands[3:5])]
    save("attention", [attend], [*inputs, value("last", Type.INT32, [1]), value("all", Type.INT32, [])], y)
    save("custom-op", [node("NegPos", ["x"], ["y", "positive"], domain="ai.onnx.contrib")], x, y)
    lower = node("StringNormalizer", ["text"], ["y"], case_change_action="LOWER", locale="C")
    save("text", [lower], [value("text", Type.STRING, ["n"])], [value("y", Type.STRING, None)])
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(MODELS / "loop.ort")
    ort.InferenceSession(MODELS / "loop.onnx", options)


def judged() -> None:
    x, y = ([value(name, Type.FLOAT, [1, 6, 50])] for name in "xy")
    scale = [node("Sigmoid", ["x"], ["s"]), node("Mul", ["s", "scale"], ["y"])]
    for name, score in [("detector", 0.6), ("detector-no-scores", 0)]:
        save(name, scale, x, y, scale=np.array([640] * 4 + [score] * 2, "f").reshape(6, 1))
    x16, y16 = ([value(name, Type.FLOAT16, [1, 6, 50])] for name in "xy")
    save("detector-fp16", scale, x16, y16, scale=np.array([640] * 4 + [0.6] * 2, "e").reshape(6, 1))
    # Paddle's exporter keeps weights in nodes.
    weights = numpy_helper.from_array(np.array([640] * 4 + [0.6] * 2, "e").reshape(6, 1))
    inside = [node("Constant", [], ["half"], value=weights), node("Cast", ["half"], ["scale"], to=Type.FLOAT)]
    save("detector-fp16-inside", inside + scale, x, y)
    for name, steady in [("random", "Neg"), ("random-other", "Abs")]:
        nodes = [node("RandomNormalLike", ["x"], ["y"]), node(steady, ["x"], ["z"])]
        save(name, nodes, x, [*y, value("z", Type.FLOAT, None)])


def stored_inputs() -> None:
    """For loop.onnx, which doubles a one that many times, and for text.onnx."""
    scalars = {name: np.array(number, "f") for name, number in [("steps", 6), ("speed", 2), ("gain", 1)]}
    given = {"input_ids": np.array([3, 4]), **scalars}
    np.savez_compressed(INPUTS / "loop.npz", allow_pickle=False, **given)
    np.save(INPUTS / "text.npy", np.array(["Ünï", "a, B"]))
    tensors = {f"input_{number}": array for number, array in enumerate(given.values())}
    for name, array in {**tensors, "output_0": np.full(2, 8, "f")}.items():
        onnx.save_tensor(numpy_helper.from_array(array), INPUTS / f"{name}.pb")
    for name, text in [("text-in", "a, B"), ("text-out", "a, b")]:
        onnx.save_tensor(numpy_helper.from_array(np.array([text], object)), INPUTS / f"{name}.pb")


def slow_numbers() -> None:
    x, y = ([value(name, Type.FLOAT, [1, 3, 8, 8])] for name in "xy")
    w = np.resize(np.array([1e-40, 0.5, -0.25, 0.125], "float32"), (4, 3, 3, 3))[:3]
    save("denormal", [node("Conv", ["x", "w"], ["y"], pads=[1] * 4)], x, y, w=w)
    steps = [
        node("DynamicQuantizeLinear", ["x"], ["q", "scale", "zero"]),
        node("ConvInteger", ["q", "w", "zero"], ["c"], pads=[1] * 4),
        node("Cast", ["c"], ["f"], to=Type.FLOAT),
        node("Mul", ["f", "scale"], ["y"]),
    ]
    save("dynamic-int8", steps, x, y, w=np.ones((3, 3, 3, 3), "uint8"))


def of_each_kind() -> None:
    """Pairs whose loss of quality is known."""
    # Twenty words lie in pairs on a circle. The rough one has them in int8, and the third among the first two.
    angles = np.array([0.15 * word - 0.1 * (word % 2) for word in range(20)])
    tokens = [value(name, Type.INT64, ["batch", "length"]) for name in ("input_ids", "attention_mask")]
    states = [value("last_hidden_state", Type.FLOAT, ["batch", "length", 2])]
    look_up = node("Gather", ["table", "input_ids"], ["last_hidden_state"])
    save("embedder", [look_up], tokens, states, table=np.stack([np.cos(angles), np.sin(angles)], 1).astype("f"))
    angles[2] = 0.06
    whole = np.round(127 * np.stack([np.cos(angles), np.sin(angles)], 1)).astype("int8")
    nodes = [node("DequantizeLinear", ["whole", "step"], ["table"]), look_up]
    save("embedder-rough", nodes, tokens, states, whole=whole, step=np.array(1 / 127, "f"))

    nodes = [
        node("Gather", ["table", "input_ids"], ["x"]),
        node("MatMul", ["x", "w"], ["query"]),
        node("Transpose", ["x"], ["key"], perm=[0, 2, 1]),
        node("MatMul", ["query", "key"], ["match"]),
        node("Softmax", ["match"], ["attention"]),
        node("MatMul", ["attention", "x"], ["last_hidden_state"]),
    ]
    states = [value("last_hidden_state", Type.FLOAT, ["batch", "length", 16])]
    table, w = (RANDOM.normal(size=(rows, 16)).astype("f") / 4 for rows in (256, 16))
    save("transformer", nodes, tokens[:1], states, table=table, w=w)
    save("ignores-its-mask", nodes, tokens, states, table=table, w=w)

    # A pixel is chosen if it is red enough.
    image = [value("images", Type.FLOAT, [1, 3, 32, 32])]
    nodes = [node("Conv", ["images", "w", "b"], ["red"]), node("Sigmoid", ["red"], ["y"])]
    w = np.array([10, 0, 0], "f").reshape(1, 3, 1, 1)
    for name, least in [("mask", 5), ("mask-strict", 7)]:
        save(name, nodes, image, [value("y", Type.FLOAT, [1, 1, 32, 32])], w=w, b=np.array([-least], "f"))

    # Each colour has one box, whose score is its mean. The other moves the green box and has a weaker red one.
    nodes = [
        node("ReduceMean", ["images"], ["mean"], axes=[2, 3], keepdims=0),
        node("MatMul", ["mean", "gains"], ["scores"]),
        node("Reshape", ["scores", "shape"], ["rows"]),
        node("Add", ["rows", "boxes"], ["output0"]),
    ]
    yolo = {"task": "detect", "imgsz": "[32, 32]", "names": "{0: 'red', 1: 'green'}"}
    for name, red, across in [("finder", 1.0, 24), ("finder-other", 0.2, 26)]:
        boxes, gains = np.zeros((6, 21), "f"), np.zeros((3, 6, 21), "f")
        boxes[:4, 0], boxes[:4, 1], gains[0, 4, 0], gains[1, 5, 1] = [8, 16, 8, 8], [across, 16, 12, 8], red, 1
        found = [value("output0", Type.FLOAT, [1, 6, 21])]
        save(name, nodes, image, found, yolo, boxes=boxes, gains=gains.reshape(3, -1), shape=np.array([1, 6, 21]))

    # The gain is too large for fp16.
    nodes = [
        node("MatMul", ["x", "down"], ["small"], name="first"),
        node("Mul", ["small", "gain"], ["large"], name="grow"),
        node("MatMul", ["large", "down"], ["y"], name="last"),
    ]
    x, y = ([value(name, Type.FLOAT, [1, 2])] for name in "xy")
    save("overflows", nodes, x, y, down=np.eye(2, dtype="f") / 1024, gain=np.full(2, 2**20, "f"))


def slow_exports() -> None:
    """Each has something for a rewrite to do."""
    x, y = ([value(name, Type.FLOAT, ["batch", 3, "height", "width"])] for name in "xy")
    w = RANDOM.normal(size=(3, 3, 3, 3)).astype("f")
    numbers = {name: np.array(number, "f") for name, number in [("zero", 0), ("three", 3), ("six", 6)]}
    factors = {"gain": np.array([1.5], "f"), "shift": np.array([-0.25], "f")}
    # As Paddle does. The last Conv pads, so the shift before it cannot go into its bias.
    nodes = [
        node("Conv", ["x", "w"], ["a"], pads=[1] * 4),
        node("Mul", ["gain", "a"], ["b"]),
        node("Add", ["b", "shift"], ["c"]),
        node("Add", ["c", "three"], ["d"]),
        node("Clip", ["d", "zero", "six"], ["e"]),
        node("Mul", ["c", "e"], ["f"]),
        node("Div", ["f", "six"], ["g"]),
        node("Mul", ["gain", "g"], ["h"]),
        node("Add", ["h", "shift"], ["i"]),
        node("Conv", ["i", "w"], ["y"], pads=[1] * 4),
    ]
    save("spelt-out", nodes, x, y, {"maker": "tests"}, w=w, **numbers, **factors)
    # It runs only with sizes that epbench would not invent.
    in_fives = [*nodes, node("Reshape", ["y", "fives"], ["z"])], x, [value("z", Type.FLOAT, ["rows", 5])]
    save("spelt-out-in-fives", *in_fives, w=w, fives=np.array([-1, 5]), **numbers, **factors)
    # The CPU computes the shape on purpose.
    nodes = [node("Conv", ["x", "w"], ["a"], pads=[1] * 4), node("Shape", ["a"], ["sizes"])]
    nodes += [node("Gather", ["sizes", "order"], ["turned"]), node("Reshape", ["a", "turned"], ["z"])]
    save("computes-a-shape", nodes, x, [value("z", Type.FLOAT, None)], w=w, order=np.array([0, 1, 3, 2]))
    conv, listed = node("Conv", ["x", "w"], ["y"], pads=[1] * 4), [*x, value("w", Type.FLOAT, w.shape)]
    save("listed-weights", [conv], listed, y, w=w)
    save("listed-nan", [conv], listed, y, w=w * np.nan)
    # The product of its weights and its gain is too large for a float.
    faint = [
        node("Mul", ["x", "faint"], ["s"]),
        node("Relu", ["s"], ["r"]),
        node("Conv", ["r", "w"], ["a"], pads=[1] * 4),
    ]
    gains = {"faint": np.array(1e-30, "f"), "gain": np.array([1e20], "f")}
    listed.append(value("gain", Type.FLOAT, [1]))
    save("cannot-be-folded", [*faint, node("Mul", ["a", "gain"], ["y"])], listed, y, w=w * np.float32(1e20), **gains)
    x16, y16 = ([value(name, Type.FLOAT16, ["batch", 3, "height", "width"])] for name in "xy")
    save("conv-fp16", [conv], x16, y16, w=w.astype("e"))

    def heads(name: str, order: list[int]) -> list[onnx.NodeProto]:
        split = [node("MatMul", ["x", f"to_{name}"], [name]), node("Reshape", [name, "split"], [f"{name}4"])]
        return [*split, node("Transpose", [f"{name}4"], [f"{name}_heads"], perm=order)]

    nodes = [*heads("q", [0, 2, 1, 3]), *heads("k", [0, 2, 3, 1]), *heads("v", [0, 2, 1, 3])]
    nodes += [
        node("MatMul", ["q_heads", "k_heads"], ["match"]),
        node("Div", ["match", "root"], ["scaled"]),
        node("Add", ["scaled", "bias"], ["scores"]),
        node("Softmax", ["scores"], ["shares"]),
        node("MatMul", ["shares", "v_heads"], ["mixed"]),
        node("Transpose", ["mixed"], ["z"], perm=[0, 2, 1, 3]),
    ]
    inputs = [value("x", Type.FLOAT, ["batch", "length", 8]), value("bias", Type.FLOAT, ["batch", 1, 1, "length"])]
    weights = {f"to_{name}": RANDOM.normal(size=(8, 8)).astype("f") for name in "qkv"}
    weights |= {"split": np.array([0, 0, -1, 4]), "root": np.array(3, "f")}
    save("spelt-out-attention", nodes, inputs, [value("z", Type.FLOAT, None)], **weights)

    nodes = [node("STFT", ["x", "step", "window"], ["z"]), node("ReduceSumSquare", ["z"], ["y"], axes=[3], keepdims=0)]
    ends = [value("x", Type.FLOAT, [1, 400, 1])], [value("y", Type.FLOAT, [1, 22, 33])]
    save("spectrum", nodes, *ends, step=np.array(16), window=np.hanning(64).astype("f"))
    nodes = [
        node("ReduceMean", ["x", "last"], ["mean"], keepdims=1),
        node("Sub", ["x", "mean"], ["centred"]),
        node("Pow", ["centred", "two"], ["squares"]),
        node("ReduceMean", ["squares", "last"], ["variance"], keepdims=1),
        node("Add", ["variance", "epsilon"], ["padded"]),
        node("Sqrt", ["padded"], ["spread"]),
        node("Div", ["centred", "spread"], ["normal"]),
        node("Mul", ["normal", "scale"], ["scaled"]),
        node("Conv", ["scaled", "w"], ["y"], pads=[1] * 4),
    ]
    numbers = {"last": np.array([-1]), "two": np.array(2, "f"), "epsilon": np.array(1e-5, "f")}
    ends = [value("x", Type.FLOAT, [1, 3, 8, 8])], [value("y", Type.FLOAT, [1, 3, 8, 8])]
    save("late-opset", nodes, *ends, w=w, scale=np.arange(8, dtype="f"), **numbers)


def images() -> None:
    """Seen upright, each is red above and blue below."""
    image = Image.new("RGB", (32, 32), "blue")
    image.paste("red", (0, 0, 32, 16))
    image.save(IMAGES / "progressive.jpg", progressive=True)
    image.convert("CMYK").save(IMAGES / "cmyk.jpg")
    image.convert("RGBA").save(IMAGES / "alpha.png")
    image.convert("P").save(IMAGES / "palette.png")
    image.convert("P").save(INPUTS / "palette.tiff")
    image.save(IMAGES / "plain.webp")
    image.save(IMAGES / "UPPER.BMP")
    image.save(IMAGES / "really-png.jpg", "PNG")
    exif = Image.Exif()
    exif[274] = 6
    image.rotate(90).save(IMAGES / "rotated.jpg", exif=exif)


if __name__ == "__main__":
    for folder in (MODELS, IMAGES, INPUTS):
        folder.mkdir(exist_ok=True)
    convolutions()
    other_inputs()
    classifiers()
    convertible()
    outlier()
    on_a_device()
    steered()
    judged()
    stored_inputs()
    slow_numbers()
    of_each_kind()
    slow_exports()
    images()
