"""Puts one operator in the place of attention, as PyTorch spells it out.

ONNX Runtime's own tool knows only older exports, and onnxscript's rule needs sizes that these do not show.
"""

import math
from typing import Any

import onnx_ir as ir
from editing import constant
from onnxscript.rewriter import RewriteRule, RewriteRuleSet
from onnxscript.rewriter.pattern import ANY_VALUE, OrValue

HEADS_FIRST, HEADS_FIRST_AND_TURNED = [0, 2, 1, 3], [0, 2, 3, 1]


def fuse(model: Any) -> int:
    count: int = RewriteRuleSet([RewriteRule(spelt_out, fused)]).apply_to_model(model)
    return count


def spelt_out(op: Any, q: Any, k: Any, v: Any, shape: Any, mask: Any, by_q: Any, by_k: Any, by_qk: Any) -> Any:
    def heads(x: Any, shape: Any, order: list[int]) -> Any:
        return op.Transpose(op.Reshape(x, shape), perm=order)

    def scaled(x: Any, by: Any, name: str) -> Any:
        return OrValue([op.Mul(x, by), op.Div(x, by), x], tag_var=f"{name}_power", tag_values=[1, -1, 0])

    queries, keys = heads(q, shape, HEADS_FIRST), heads(k, ANY_VALUE, HEADS_FIRST_AND_TURNED)
    scores = scaled(op.MatMul(scaled(queries, by_q, "q"), scaled(keys, by_k, "k")), by_qk, "qk")
    weights = op.Softmax(OrValue([op.Add(scores, mask), scores]), _outputs=["weights"])
    return op.Transpose(op.MatMul(weights, heads(v, ANY_VALUE, HEADS_FIRST)), perm=HEADS_FIRST)


def fused(op: Any, q: Any, k: Any, v: Any, shape: Any, mask: Any, weights: Any, **found: Any) -> Any:
    heads = number_of_heads(q, shape)
    powers = {name: found[f"{name}_power"] for name in ("q", "k", "qk")}
    scales = [(constant(found[f"by_{name}"], most=1), power) for name, power in powers.items() if power]
    is_by_row = weights.producer().attributes.get_int("axis", -1) in (-1, 3)
    if heads is None or not is_by_row or any(scale is None for scale, _ in scales):
        return None
    masks = []
    if mask is not None:
        # It takes a mask only with a row for each query.
        one, rows = op.Constant(value_ints=[1]), op.Gather(op.Shape(q), op.Constant(value_ints=[1]))
        masks = [None, None, op.Expand(mask, op.Concat(one, one, rows, one, axis=0))]
    scale = float(math.prod(scale.item() ** power for scale, power in scales))
    result = op.MultiHeadAttention(q, k, v, *masks, num_heads=heads, scale=scale, _domain="com.microsoft", _version=1)
    return op.Reshape(result, op.Constant(value_ints=[0, 0, heads, -1]))


def number_of_heads(queries: Any, shape: Any) -> int | None:
    """`shape` splits the last axis of `queries` into heads. It may leave either of those two sizes open."""
    maker = shape.producer()
    sizes: list[int] = []
    for part in maker.inputs if maker is not None and maker.op_type == "Concat" else [shape]:
        tensor = ir.convenience.get_const_tensor(part)
        sizes += [-1] if tensor is None else tensor.numpy().tolist()
    if len(sizes) != 4:
        return None
    width = queries.shape[-1] if queries.shape else None
    return sizes[2] if sizes[2] > 0 else width // sizes[3] if isinstance(width, int) and sizes[3] > 0 else None
