"""Holds a rewritten model against its original, on the CPU.

Outputs alone can prove little: on noise, a detector finds nothing however wrong it is. So tensors from inside the model
are compared too. No step may change the values of a tensor and leave it its name.
"""

import zlib
from pathlib import Path
from typing import Any

import numpy
import onnx
import onnxruntime

import convert

MOST_INNER = 16
# A Sigmoid's smallest results come in steps that are nearly as large as this.
NOISE = 1e-6
Values = dict[str, Any]


class CannotCheck(Exception):
    """epbench knows this by its name."""


def difference(job: convert.Job, original: str, rewritten: str) -> float:
    """The largest error, as a share of its tensor's largest value."""
    graphs = [onnx.load(file, load_external_data=False).graph for file in (original, rewritten)]
    had, has = ([name for node in one.node if node.op_type != "Constant" for name in node.output] for one in graphs)
    shared = sorted(set(had).intersection(has) - {""}, key={name: place for place, name in enumerate(had)}.__getitem__)
    inner = shared[:: -(len(shared) // MOST_INNER + 1)]
    samples = [convert.tensors(sample) for sample in job["samples"]]
    # The runtime's optimiser has faults of its own: with a new graph, and with inner tensors as outputs.
    errors = [error for tensors in (inner, []) for error in errors_of(job, original, rewritten, samples, tensors)]
    if not errors:
        raise CannotCheck("with these inputs, all its results are empty or no numbers")
    return max(errors)


def errors_of(job: convert.Job, original: str, rewritten: str, samples: list[Values], inner: list[str]) -> list[float]:
    try:
        reference = open_session(job, original, inner)
        answers = [reference.run(None, samples[0])]
    except Exception as error:
        raise CannotCheck(f"the original does not run on the CPU with these inputs: {error}") from error
    session, errors = open_session(job, rewritten, inner), []
    for feeds in [*samples, *varied(samples[0], reference)]:
        try:
            expected = answers.pop() if answers else reference.run(None, feeds)
        except Exception:
            # The random numbers of both must stay in step, so there is no further call.
            break
        errors += [error_of(*pair) for pair in zip(expected, session.run(None, feeds), strict=True)]
    return [error for error in errors if error is not None]


def open_session(job: convert.Job, file: str, inner: list[str]) -> Any:
    model = onnx.load(file, load_external_data=False)
    outputs = {output.name for output in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner if name not in outputs)
    for node in model.graph.node:
        is_random = node.op_type.startswith(("Random", "Multinomial", "Bernoulli"))
        if is_random and all(attribute.name != "seed" for attribute in node.attribute):
            node.attribute.append(onnx.helper.make_attribute("seed", float(zlib.crc32(node.output[0].encode()) >> 10)))
    options = onnxruntime.SessionOptions()
    options.enable_cpu_mem_arena = False
    if inner:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    for library in job["custom_ops"]:
        options.register_custom_ops_library(library)
    # It stays beside the files of its weights.
    copy = Path(file).with_name("checked.copy")
    copy.write_bytes(model.SerializeToString())
    try:
        return onnxruntime.InferenceSession(copy, options, providers=["CPUExecutionProvider"])
    finally:
        copy.unlink()


def varied(feeds: Values, session: Any) -> list[Values]:
    """A rewrite must also hold for a larger batch with a mask that hides something, and for other sizes."""
    free = {one.name: [not isinstance(size, int) for size in one.shape] for one in session.get_inputs()}
    larger, smaller = dict(feeds), dict(feeds)
    for name, values in feeds.items():
        for axis in numpy.flatnonzero(free[name][: values.ndim]):
            if values.shape[axis] > 1:
                smaller[name] = smaller[name].take(range(values.shape[axis] // 2), axis)
            elif axis == 0:
                larger[name] = values.repeat(2, axis)
        if values.dtype.kind in "ib" and values.ndim > 1 and values.shape[-1] > 1 and (values == 1).all():
            larger[name] = larger[name].copy()
            larger[name][0, ..., -1] = 0
    return [one for one in (larger, smaller) if any(one[name] is not feeds[name] for name in feeds)]


def error_of(expected: Any, actual: Any) -> float | None:
    """`None` if both hold nothing to compare."""
    if isinstance(expected, dict) and isinstance(actual, dict) and expected.keys() == actual.keys():
        return error_of(numpy.array(list(expected.values())), numpy.array([actual[key] for key in expected]))
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return max((error_of(*pair) or 0.0 for pair in zip(expected, actual, strict=True)), default=None)
    expected, actual = numpy.asarray(expected), numpy.asarray(actual)
    if expected.shape != actual.shape:
        return 1.0
    if expected.dtype.kind != "f":
        return float((expected != actual).any()) if expected.size else None
    # A mask is infinite, or as good as that.
    is_number = numpy.abs(expected) < numpy.finfo(expected.dtype).max / 2
    expected, actual = expected[is_number].astype(numpy.float32), actual[is_number].astype(numpy.float32)
    if not expected.size:
        return None
    error = max(numpy.abs(actual - expected).max() - NOISE, 0) / max(numpy.abs(expected).max(), NOISE)
    return float(error) if numpy.isfinite(error) else 1.0
