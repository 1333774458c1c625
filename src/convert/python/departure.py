"""Finds the nodes at which a variant departs from its original, and which of them to keep in fp32.

Both models run on one sample on the CPU, with every tensor as an output. A node departs by the error that it adds to
that of its inputs. The worst are kept in fp32, the variant is made again, and so on.
"""

import time
from dataclasses import dataclass
from typing import Any

import numpy
import onnx
import onnxruntime

import convert

MOST_STEPS = 6
MOST_KEPT = 24
# A node departs if it adds this share of the most error that any node adds.
NOTABLE = 0.25
# The search ends at this share of the first error. A list that leaves more than half of it is not offered.
ENOUGH, WORTHWHILE = 0.05, 0.5
LARGEST_FP16 = 65504.0
Values = dict[str, Any]


@dataclass
class Attempt:
    keep: list[str]
    # Of the outputs.
    error: float
    # The nodes in their order, each with the error of its inputs and that of its outputs.
    departing: list[tuple[Any, float, float]]


def search(job: convert.Job, ready: str) -> dict[str, Any]:
    deadline = time.monotonic() + job["seconds"]
    graph = onnx.load(ready).graph
    names = [name for node in graph.node for name in node.output if name]
    feeds = convert.tensors(job["failing"])
    expected = run(ready, {name: name for name in names}, feeds)

    def attempt(keep: list[str]) -> Attempt:
        convert.write(job, ready, keep, "attempt.onnx")
        made = {name for node in onnx.load("attempt.onnx").graph.node for name in node.output}
        # The nodes of a QDQ model read a tensor after it has been rounded.
        read_as = {name: f"{name}_DequantizeLinear_Output" for name in expected}
        read_as = {name: rounded if rounded in made else name for name, rounded in read_as.items()}
        actual = run("attempt.onnx", {name: own for name, own in read_as.items() if own in made}, feeds)
        errors = {name: distance(expected[name], values) for name, values in actual.items()}
        error = max((errors.get(output.name, 0.0) for output in graph.output), default=0.0)
        return Attempt(keep, error, departing(graph, errors))

    attempts = [attempt(job["keep"])]
    while len(attempts) <= MOST_STEPS and attempts[-1].error > ENOUGH * attempts[0].error:
        keep = to_keep(graph, attempts[-1], expected if job["method"] == "fp16" else {})
        if keep == attempts[-1].keep or (len(attempts) > 1 and time.monotonic() > deadline):
            break
        attempts.append(attempt(keep))

    first = attempts[0]
    least = min(one.error for one in attempts)
    best = next(one for one in attempts if one.error <= 1.5 * least)
    helps = best.error < WORTHWHILE * first.error
    nodes = [{"name": node.name, "op": node.op_type, "before": was, "after": now} for node, was, now in first.departing]
    return {"nodes": nodes, "error": first.error, "keep": best.keep if helps else [], "error_if_kept": best.error}


def run(file: str, wanted: dict[str, str], feeds: Values) -> Values:
    """The tensors of floats among `wanted`, which gives each its name in this model."""
    model = onnx.load(file)
    outputs = {output.name for output in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in wanted.values() if name not in outputs)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    found = zip(wanted, session.run(list(wanted.values()), feeds), strict=True)
    return {name: one for name, one in found if isinstance(one, numpy.ndarray) and one.dtype.kind == "f" and one.size}


def distance(expected: Any, actual: Any) -> float:
    """The error as a share of the values, up to 1. Each channel counts alike, or boxes would hide their scores."""
    # A mask is infinite, or as good as that.
    is_number = numpy.abs(expected) < 1e30
    if expected.shape != actual.shape or not numpy.isfinite(actual[is_number]).all():
        return 1.0
    expected, actual = (numpy.where(is_number, one, 0).astype(numpy.float64) for one in (expected, actual))
    axes = tuple(axis for axis in range(expected.ndim) if axis != 1 or expected.ndim < 3)
    errors, sizes = (numpy.sqrt(numpy.square(one).sum(axis=axes)).ravel() for one in (actual - expected, expected))
    if not sizes.any():
        return float(errors.any())
    by_channel = numpy.minimum(errors[sizes > 0] / sizes[sizes > 0], 1).mean()
    return float(min(max(by_channel, numpy.linalg.norm(errors) / numpy.linalg.norm(sizes)), 1))


def departing(graph: Any, errors: dict[str, float]) -> list[tuple[Any, float, float]]:
    # The worst on the way counts, so that an error which shrinks and grows again is blamed once.
    worst: dict[str, float] = {}
    steps = []
    for node in graph.node:
        before = max((worst.get(name, 0.0) for name in node.input), default=0.0)
        after = max((errors.get(name, 0.0) for name in node.output), default=0.0)
        # A mean may be near zero, where any error is a large share of it.
        after = 0.0 if node.op_type == "ReduceMean" and after < 1 else after
        worst.update(dict.fromkeys(node.output, 0.0 if node.op_type == "Shape" else max(before, after)))
        steps.append((node, before, after))
    most = max((after - before for _, before, after in steps), default=0.0)
    return [(node, before, after) for node, before, after in steps if after - before >= NOTABLE * most > 0][:MOST_KEPT]


def to_keep(graph: Any, last: Attempt, fp16_values: Values) -> list[str]:
    """A tensor is rounded unless the node that makes it stays in fp32, and those that read it too."""
    too_large = {name for name, one in fp16_values.items() if LARGEST_FP16 < numpy.abs(one).max() < 1e30}
    keep = last.keep + [node.name for node, _, _ in last.departing]
    for node, _, _ in last.departing:
        if node.name in last.keep:
            keep += [other.name for other in graph.node if neighbours(node, other)]
    keep += [node.name for node in graph.node if too_large.intersection([*node.input, *node.output])]
    return list(dict.fromkeys(keep))[: max(MOST_KEPT, len(last.keep))]


def neighbours(one: Any, other: Any) -> bool:
    return any(name in other.input for name in one.output) or any(name in other.output for name in one.input)
