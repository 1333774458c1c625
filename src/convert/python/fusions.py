"""Puts one fast operator in the place of several, or of a slow one. Each step gives the number of places."""

from typing import Any

import numpy
import onnx_ir as ir
from onnxscript.rewriter import RewriteRule, RewriteRuleSet
from onnxscript.rewriter.rules.fusion._layer_norm import layer_normalization_ruleset

# The first operator set in which ReduceSum takes its axes as an input, and the first with LayerNormalization.
SUM_WITH_AXES, WITH_NORM = 13, 17
# A convolution's work grows with the square of a frame, and beyond this a Fourier transform wins.
LONGEST_FRAME = 2048


def transformer_layers(model: Any) -> int:
    """Attention and the normalisations beside it, by ONNX Runtime's own tool. Only its own kernels know the results."""
    from onnxruntime.transformers.fusion_options import FusionOptions
    from onnxruntime.transformers.onnx_model_bert import BertOnnxModel

    options = FusionOptions("bert")
    # That one changes the types of the inputs.
    options.enable_embed_layer_norm = False
    bert = BertOnnxModel(ir.to_proto(model))
    # It can take minutes, and guesses which sizes are equal.
    bert.disable_shape_inference()
    before = sum(bert.get_fused_operator_statistics().values())
    bert.optimize(options)
    count: int = sum(bert.get_fused_operator_statistics().values()) - before
    if count > 0:
        bert.topological_sort()
        model.graph = ir.from_proto(bert.model).graph
        model.opset_imports["com.microsoft"] = 1
    return max(count, 0)


def normalisations(model: Any) -> int:
    count: int = layer_normalization_ruleset.apply_to_model(model) if model.opset_imports[""] >= WITH_NORM else 0
    return count


def slow_operators(model: Any) -> int:
    def sum_of_squares(op: Any, x: Any, squares: Any) -> Any:
        node = squares.producer()
        attributes, axes = dict(node.attributes), list(node.inputs[1:])
        if "axes" in attributes and model.opset_imports[""] >= SUM_WITH_AXES:
            axes = [op.Constant(value_ints=attributes.pop("axes").value)]
        return op.ReduceSum(op.Mul(x, x), *axes, **attributes)

    rules = [
        RewriteRule(
            lambda op, x: op.ReduceSumSquare(x, _allow_other_inputs=True, _outputs=["squares"]), sum_of_squares
        ),
        RewriteRule(lambda op, x: op.STFT(x, _allow_other_inputs=True, _outputs=["spectrum"]), stft_as_conv),
    ]
    count: int = RewriteRuleSet(rules).apply_to_model(model)
    return count


def stft_as_conv(op: Any, x: Any, spectrum: Any) -> Any:
    """Each frequency is two filters: the window times a cosine, and times a sine."""
    node = spectrum.producer()
    given = [*node.inputs[1:], None, None][:3]
    tensors = [None if value is None else ir.convenience.get_const_tensor(value) for value in given]
    is_real = x.shape is not None and (len(x.shape) == 2 or x.shape[-1] == 1)
    if not is_real or x.dtype is None or any(a is not None and b is None for a, b in zip(given, tensors, strict=True)):
        return None
    step, window, length = (None if tensor is None else tensor.numpy() for tensor in tensors)
    if window is None and length is not None:
        window = numpy.ones(length.item())
    if step is None or window is None or len(window) > LONGEST_FRAME:
        return None
    size = len(window)
    bins = size // 2 + 1 if node.attributes.get_int("onesided", 1) else size
    angles = -2 * numpy.pi * numpy.outer(numpy.arange(bins), numpy.arange(size)) / size
    filters = numpy.stack([numpy.cos(angles), numpy.sin(angles)], axis=1).reshape(2 * bins, 1, size) * window
    weights = op.initializer(ir.tensor(filters.astype(x.dtype.numpy())), f"{spectrum.name}.filters")
    signal = op.Reshape(x, op.Constant(value_ints=[0, 1, -1]))
    frames = op.Transpose(op.Conv(signal, weights, strides=[int(step.item())]), perm=[0, 2, 1])
    return op.Reshape(frames, op.Constant(value_ints=[0, 0, bins, 2]))
